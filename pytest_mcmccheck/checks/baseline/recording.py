"""Creating a baseline that is converged and precise enough for later comparisons."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from numpy.random import Generator

from ...core import context
from ...core.findings import Assessment, EarlyExit, Finding, Severity, create_warning
from ...core.protocols import Refit
from ...draws.container import Draws
from ..convergence.api import assess_convergence
from ..shared.refits import MAX_POOLED_RUNS, merge_runs, run_refit, validate_same_layout
from ..shared.resolution import INSUFFICIENT_POWER
from .storage import write_baseline
from .summary import Baseline, create_baseline

# The baseline's Monte Carlo error recurs in every comparison, so it should be the smaller one.
RECORDED_RUN_COUNT = 4


def create_checked_baseline(
    draws: Draws, compare: Callable[[Baseline], Assessment], refit: Refit | None, rng: Generator
) -> Baseline | Assessment:
    """A baseline of ``draws`` and refits, or the reason for not recording one.

    ``compare`` tests ``draws`` against a baseline. With ``refit``, a later comparison can pool
    runs, so one run need not have the power for ``min_effect``.
    """
    runs, run_count = [draws], RECORDED_RUN_COUNT
    while True:
        if refit is not None:
            context.get_context().progress("refitting to record a baseline")
            refits = (run_refit(refit, draws, rng) for _ in range(run_count - len(runs)))
            runs += [validate_same_layout(run, draws) for run in refits]
        pooled = merge_runs(runs)
        if refit is not None and (not_recorded := check_convergence(pooled)):
            return not_recorded
        baseline = create_baseline(pooled)
        self_test = replace(compare(baseline), figures={}, sensitivity=None)
        if (problem := self_test.deciding_finding) is None:
            return baseline
        if refit is None or problem.code != INSUFFICIENT_POWER:
            break
        fit_factor, _, common_factor = problem.details["factors"]
        required_count = min(common_factor * RECORDED_RUN_COUNT, MAX_POOLED_RUNS)
        if run_count == RECORDED_RUN_COUNT and 1 < common_factor <= MAX_POOLED_RUNS:
            run_count = math.ceil(required_count)
        elif 1 < fit_factor <= MAX_POOLED_RUNS:
            return baseline
        else:
            break
    return _add_refusal("not_recorded_imprecise", self_test, problem)


def check_convergence(draws: Draws) -> Assessment | None:
    """The reason for not recording ``draws``; ``None`` if they have converged."""
    try:
        convergence = assess_convergence(draws)
    except EarlyExit as early_exit:
        convergence = early_exit.assessment
    if (cause := convergence.deciding_finding) is None:
        return None
    return _add_refusal("not_recorded_unconverged", convergence, cause)


def _add_refusal(code: str, assessment: Assessment, cause: Finding) -> Assessment:
    finding = Finding(code, cause.quantities, severity=cause.severity, details={"cause": cause})
    return replace(assessment, findings=[finding, *assessment.findings])


def record_baseline(baseline: Baseline, path: Path, change: Finding | None) -> Assessment:
    """Write the file. ``change``, the reason for replacing an old one, becomes a warning."""
    write_baseline(path, baseline)
    findings = [replace(change, severity=Severity.WARNING)] if change else []
    if constants := [name for name, row in baseline.quantities.items() if row.get("sd") == 0]:
        findings.append(create_warning("recorded_constant", constants))
    counts = {"quantity_count": len(baseline.quantities), "draw_count": baseline.draws}
    details = {"path": str(path), "change": change, **counts}
    return Assessment(findings, {"written": True}, details=details)
