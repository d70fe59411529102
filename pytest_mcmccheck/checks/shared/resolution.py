"""The resolution that a pass needs: a minimum detectable shift of ``min_effect`` in each quantity.

A test that could not have detected a large error in a quantity says nothing about that quantity.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.findings import Finding, Sensitivity, Severity
from ...core.formatting import MAX_LISTED_ROWS, format_count, format_names, format_table
from ...core.parameters import Array
from ...core.rendering import Message, Templates
from ...core.validation import resolve_setting

INSUFFICIENT_POWER = "insufficient_power"
COVERED = "covered_by_other_check"


def summarize_shifts(
    names: Sequence[str], shifts: Array, secondary: Sequence[Sensitivity] = ()
) -> Sensitivity:
    """The sensitivity from each quantity's minimum detectable shift in sd, inf if it has none."""
    shifts = np.where(np.isnan(shifts), np.inf, shifts)
    is_tested = np.isfinite(shifts)
    worst_index = int(np.where(is_tested, shifts, -np.inf).argmax())
    has_several = len(names) > 1 and is_tested.any()
    return Sensitivity(
        "mean shift",
        "sd",
        float(shifts[worst_index]),
        median=float(np.median(shifts[is_tested])) if has_several else None,
        worst_quantity=names[worst_index] if has_several else None,
        untested=tuple(names[index] for index in np.flatnonzero(~is_tested).tolist()),
        secondary=tuple(secondary),
        by_quantity=dict(zip(names, shifts.tolist(), strict=True)),
    )


def check_resolution(
    sensitivity: Sensitivity,
    min_effect: float | None = None,
    suggestions: Mapping[str, Any] | None = None,
    **details: Any,
) -> Finding | None:
    """The finding ``insufficient_power``, with every quantity whose shift exceeds ``min_effect``.

    The assessment that holds it must otherwise be that of a pass, since the suite removes the
    finding if other checks cover those quantities. ``details`` are for the remedy.
    """
    min_effect = resolve_setting("min_effect", min_effect)
    shifts = sensitivity.by_quantity
    names = [name for name, shift in shifts.items() if not shift <= min_effect]
    if not names:
        return None
    names.sort(key=shifts.__getitem__, reverse=True)
    listed_shifts = [shifts[name] for name in names[:MAX_LISTED_ROWS]]
    return Finding(
        INSUFFICIENT_POWER,
        tuple(names),
        severity=Severity.INCONCLUSIVE,
        effect_size=listed_shifts[0],
        suggestions=suggestions or {},
        details={"shifts": listed_shifts, "min_effect": min_effect, **details},
    )


def restrict_finding(
    finding: Finding, names: Sequence[str], shifts: Mapping[str, float]
) -> Finding:
    """That finding for some of its quantities."""
    listed_shifts = [shifts.get(name, np.inf) for name in names[:MAX_LISTED_ROWS]]
    details = {**finding.details}
    if "shifts" in details:
        details["shifts"] = listed_shifts
    if "untested" in details:  # The remedy names these.
        details["untested"] = tuple(filter(set(names).__contains__, details["untested"]))
    return replace(finding, quantities=tuple(names), effect_size=listed_shifts[0], details=details)


def format_insufficient_power(
    finding: Finding, remedy: str, *, shifts: Sequence[float], min_effect: float
) -> Message:
    """The text of that finding. Each check's template supplies its own ``remedy``."""
    rows = [
        (name, f"{shift:.3g} sd" if np.isfinite(shift) else "no power")
        for name, shift in zip(finding.quantities, shifts, strict=False)
    ]
    count = format_count(len(finding.quantities), "quantity", "quantities")
    lines = [
        f"no error was found, but the minimum detectable shift exceeds min_effect={min_effect:g} "
        f"sd in {count}",
        *format_table(rows, len(finding.quantities)),
        remedy,
    ]
    return Message(f"too little power for {format_names(finding.quantities)}", "\n".join(lines))


def _format_default_remedy(
    finding: Finding, *, shifts: Sequence[float], min_effect: float, **_: Any
) -> Message:
    remedy = "Run longer, or give the subject another correctness check that covers them."
    return format_insufficient_power(finding, remedy, shifts=shifts, min_effect=min_effect)


def _format_covered(finding: Finding, *, check: str) -> Message:
    names = format_names(finding.quantities)
    return Message(
        f"{check} covers {names}",
        f"This check has too little power for {names}, which {check} covers with a minimum "
        f"detectable shift of {finding.effect_size:.2g} sd.",
    )


TEMPLATES: Templates = {INSUFFICIENT_POWER: _format_default_remedy, COVERED: _format_covered}
