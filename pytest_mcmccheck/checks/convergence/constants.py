"""Quantities that never move: constant by design, or parameters that are never updated."""

from collections.abc import Sequence

import numpy as np

from ...core.findings import Finding, Severity, create_warning
from ...core.formatting import MAX_LISTED_ROWS
from ...core.model import Model
from ...core.parameters import Array
from ...draws.container import Draws
from ...draws.diagnostics import Diagnostics
from ..shared.constants import find_exempt_columns, select_points
from ..shared.pinned import find_pinned_columns
from .analysis import get_names


def diagnose_constants(draws: Draws, table: Diagnostics, constants: Sequence[str]) -> list[Finding]:
    """An inconclusive finding for the unexplained constants, and a warning for the others."""
    if not len(columns := np.flatnonzero(table.constant)):
        return []
    unexplained = np.setdiff1d(columns, find_exempt_columns(draws, constants))
    if draws.log_prob is not None:
        model = Model(log_prob=draws.log_prob, batched=True)
        unexplained = np.setdiff1d(unexplained, find_pinned_columns(draws, unexplained, model))
    findings = []
    if len(unexplained):
        values = select_points(draws, 1)[0, unexplained[:MAX_LISTED_ROWS]]
        finding = Finding(
            "unexplained_constant",
            get_names(table, unexplained),
            severity=Severity.INCONCLUSIVE,
            suggestions={"constants": [*constants, *_abbreviate_names(draws, unexplained)]},
            details={"values": values.tolist()},
        )
        findings.append(finding)
    if len(explained := np.setdiff1d(columns, unexplained)):
        findings.append(create_warning("constant_quantities", get_names(table, explained)))
    return findings


def _abbreviate_names(draws: Draws, columns: Array) -> list[str]:
    """The quantities' names, or a variable's name in place of many of its elements."""
    names = []
    for variable in draws.variables:
        elements = np.intersect1d(columns, draws.positions[variable])
        is_long = len(elements) > MAX_LISTED_ROWS
        names += [variable] if is_long else [draws.names[index] for index in elements]
    return names
