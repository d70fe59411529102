"""Summaries and orderings of the table of diagnostics."""

from typing import Any

import numpy as np

from ...core.parameters import Array
from ...draws.diagnostics import Diagnostics

# Enough quantities to show how a row moves, at a cost that does not grow with the model.
MAX_PROBED_QUANTITIES = 16


def summarize_diagnostics(table: Diagnostics) -> dict[str, Any]:
    """The worst value of each diagnostic, for ``Result.figures``."""
    return {
        "rhat": np.fmax.reduce(table.rhat),
        "ess_bulk": np.fmin.reduce(table.ess_bulk),
        "ess_tail": np.fmin.reduce(table.ess_tail),
        "tau": np.fmax.reduce(table.tau),
        "slowest": table.names[compute_min_ess(table).argmin()],
        "quantities": len(table.names),
        "constant": get_names(table, np.flatnonzero(table.constant)),
    }


def compute_min_ess(table: Diagnostics) -> Array:
    """The smaller of each quantity's bulk and tail ESS; inf for a constant, which needs none."""
    min_ess = np.nan_to_num(np.fmin(table.ess_bulk, table.ess_tail), nan=1)
    return np.where(table.constant, np.inf, min_ess)


def select_top_indices(table: Diagnostics, scores: Array, max_count: int) -> Array:
    """The indices of the non-constant quantities with the highest ``scores``, highest first."""
    order = np.argsort(-scores, kind="stable")
    return order[~table.constant[order]][:max_count]


def select_spaced_indices(table: Diagnostics) -> Array:
    """The indices of a few non-constant quantities, evenly spaced over the model."""
    indices = np.flatnonzero(~table.constant)
    return indices[:: -(-len(indices) // MAX_PROBED_QUANTITIES)]


def get_names(table: Diagnostics, indices: Array) -> tuple[str, ...]:
    return tuple(table.names[index] for index in indices)
