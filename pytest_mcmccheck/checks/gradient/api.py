"""``assert_gradient``: compare a gradient with finite differences of the log density."""

import numpy as np

from ...core import context
from ...core.findings import Assessment, Finding, Sensitivity, Severity, create_explanation
from ...core.formatting import MAX_LISTED_ROWS
from ...core.global_state import seed_global_rngs, suppressed_warnings
from ...core.model import Model
from ...core.protocols import Gradient, LogProb, Simulate
from ..shared.assertion import assertion
from ..shared.pointwise_density import PointwiseDensity, infer_precision
from .analysis import MAX_RESOLUTION, GradientComparison, evaluate_gradient
from .diagnosis import diagnose_mismatch, diagnose_untestable_gradient, find_non_finite_gradient
from .messages import TEMPLATES
from .tail_search import TailSearch

POINT_COUNT = 24


@assertion("gradient", TEMPLATES)
def assert_gradient(
    grad: Gradient,
    log_prob: LogProb,
    simulate: Simulate,
    *,
    batched: bool = False,
    rng: int | np.random.Generator | None = None,
) -> Assessment:
    """Check that ``grad`` is the gradient of ``log_prob``, at simulated points.

    The derivatives of ``log_prob`` are finite differences over many step sizes, each with an error
    bound from rounding, curvature and kinks, so there is no tolerance to tune. Many coordinates
    are compared at once along random directions, and bisected only if those differ. The extremes
    of many further prior draws are screened, for a branch that is wrong only in a tail.

    Args:
        grad: ``grad(params, data)``, in the form of ``params``. Integer parameters are not tested:
            their entries may hold anything, or be absent.
        log_prob: ``log_prob(params, data)``.
        simulate: ``simulate(rng) -> (params, data)``: one draw of the prior and its data.
        batched: Whether all three work on a leading axis of replicas.
        rng: A seed or Generator.

    Raises:
        CheckFailed: A coordinate differs, or is NaN or inf where the density is finite.
        Inconclusive: Rounding or the support leaves some coordinate without a comparison.
    """
    rng = context.get_rng(rng)
    model = Model(log_prob=log_prob, simulate=simulate, batched=batched)
    # Probes leave the support on purpose, so their warnings are irrelevant.
    with seed_global_rngs(rng), suppressed_warnings, np.errstate(all="ignore"):
        density = PointwiseDensity.from_replicas(model.simulate_replicas(rng, POINT_COUNT))
        columns, gradients, raw_arrays = evaluate_gradient(grad, density)
        eps = max(density.precision, infer_precision(*raw_arrays))
        if finding := diagnose_untestable_gradient(density, columns, gradients):
            return _assess_untestable(finding)
        return _assess_comparison(
            grad, GradientComparison(density, columns, gradients, eps, rng), rng
        )


def _assess_untestable(finding: Finding) -> Assessment:
    wrong_names = finding.quantities[:MAX_LISTED_ROWS]
    return Assessment([finding], {"wrong": wrong_names} if wrong_names else {})


def _assess_mismatch(findings: list[Finding], figures: dict[str, int]) -> Assessment:
    wrong = {"wrong": findings[0].quantities} if findings[0].code == "gradient_mismatch" else {}
    return Assessment(findings, figures | wrong)


def _assess_comparison(
    grad: Gradient, comparison: GradientComparison, rng: np.random.Generator
) -> Assessment:
    density, names = comparison.density, comparison.density.layout.names
    mismatches, resolutions = comparison.compare_all_columns()
    figures = {
        "points": len({point.tobytes() for point in density.points[density.valid_rows]}),
        "coordinates": len(comparison.columns),
    }
    if mismatches:
        findings = diagnose_mismatch(comparison, mismatches)
        return _assess_mismatch([*findings, *density.warnings], figures)
    search = TailSearch(grad, comparison, rng)
    for candidate in search.find_candidates():
        if finding := find_non_finite_gradient(candidate.density, candidate.gradients):
            return _assess_untestable(finding)
        tail_comparison = search.create_comparison(candidate)
        if mismatches := tail_comparison.compare_groups(candidate.rows)[0]:
            findings = diagnose_mismatch(tail_comparison, mismatches, is_rare=True)
            return _assess_mismatch([*findings, *density.warnings], figures)
    figures["prior_draws"] = search.draw_count
    if unresolved := tuple(names[index] for index in np.flatnonzero(resolutions > MAX_RESOLUTION)):
        finding = Finding("unresolved_derivative", unresolved, severity=Severity.INCONCLUSIVE)
        return Assessment([finding, *density.warnings], figures)
    detectable_error = float(2 * resolutions.max())
    discrete = [names[index] for index in np.flatnonzero(resolutions == 0)]
    findings = [create_explanation("discrete_parameters", discrete)] if discrete else []
    return Assessment(
        [*findings, *density.warnings],
        figures | {"detectable_error": detectable_error},
        sensitivity=Sensitivity("relative error", "", detectable_error),
        details=figures,
    )
