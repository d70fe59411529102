"""The findings that are specific to a baseline: changed inputs, quantities or efficiency."""

import math
from dataclasses import replace

from ...core.findings import Assessment, Finding, Sensitivity, Severity, create_explanation
from ...core.formatting import MAX_LISTED_ROWS
from ...draws.container import Draws
from ...draws.fingerprint import compute_fingerprints
from .analysis import EfficiencyAnalysis
from .summary import Baseline


def check_comparable(draws: Draws, baseline: Baseline) -> Finding | None:
    """A failure, if ``draws`` and ``baseline`` have different inputs or quantities."""
    current, stored = compute_fingerprints(draws.inputs), baseline.inputs
    if changes := {
        name: "added" if name not in stored else "changed" if name in current else "removed"
        for name in sorted({*current, *stored})
        if current.get(name) != stored.get(name)
    }:
        return Finding("inputs_changed", details={"changes": changes})
    names = set(draws.names)
    added = [name for name in draws.names if name not in baseline.quantities]
    removed = [name for name in baseline.quantities if name not in names]
    if added or removed:
        details = {"added": added, "removed": removed}
        return Finding("quantities_changed", (*added, *removed), details=details)
    return None


def diagnose_efficiency(analysis: EfficiencyAnalysis) -> Assessment:
    """The failure ``slowdown`` if a test is rejected, and otherwise no findings."""
    if not (tests := analysis.rejected_tests):
        return Assessment()
    listed = [analysis.efficiencies[:, test.index].tolist() for test in tests[:MAX_LISTED_ROWS]]
    finding = Finding(
        "slowdown",
        tuple(test.quantity for test in tests),
        effect_size=tests[0].effect_size,
        p_value=tests[0].adjusted_p_value,
        details={"efficiencies": listed, "slowdown": analysis.slowdown},
    )
    return Assessment([finding])


def add_efficiency_power(
    passed: Assessment, analysis: EfficiencyAnalysis, baseline: Baseline
) -> Assessment:
    """``passed`` with its minimum detectable slowdown; inconclusive if an ESS is missing."""
    rows = baseline.quantities.items()
    if names := tuple(name for name, row in rows if "ess_bulk" not in row and row.get("sd") != 0):
        finding = Finding("ess_not_recorded", names, severity=Severity.INCONCLUSIVE)
        return replace(passed, findings=[finding, *passed.findings], sensitivity=None)
    if not analysis.tests:
        return passed
    slowdown = analysis.compute_detectable_slowdown()
    passed = replace(passed, figures={**passed.figures, "detectable_slowdown": slowdown})
    if slowdown == math.inf:
        explanation = create_explanation("slowdown_undetectable")
        return replace(passed, findings=[*passed.findings, explanation])
    sensitivity = Sensitivity("slowdown of the median quantity", "times", slowdown)
    if primary := passed.sensitivity:
        sensitivity = replace(primary, secondary=(*primary.secondary, sensitivity))
    return replace(passed, sensitivity=sensitivity)
