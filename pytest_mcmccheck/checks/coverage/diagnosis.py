"""From the number of points outside the band, and the dispersion, to findings."""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from ...core.findings import Assessment, Finding, Sensitivity, Severity, create_warning
from ...core.formatting import MAX_LISTED_ROWS
from ...stats.bands import compute_poisson_binomial_tails
from ...stats.importance import compute_pareto_k_threshold
from ...stats.power import POWER
from .analysis import Band, Method
from .dispersion import Dispersion, ResidualScatter

# The p-value threshold of each one-sided dispersion test when alpha is None.
DEFAULT_DISPERSION_THRESHOLD = 1e-4
WARNING_PROBABILITY = 0.05


def assess_coverage(
    band: Band,
    dispersion: Dispersion | None,
    scatter: ResidualScatter,
    spreads: float,
    alpha: float | None,
) -> Assessment:
    """Test the count and the dispersion. A pass holds wherever the unreliable points may lie."""
    testable = dispersion if dispersion and not dispersion.has_high_leverage else None
    if alpha is None:
        max_count = int(band.expected_count + spreads * band.count_sd)
        threshold = DEFAULT_DISPERSION_THRESHOLD
    else:
        # The count has half of alpha, and each one-sided dispersion test a quarter.
        max_count = int(np.count_nonzero(band.count_tails > (alpha / 2 if testable else alpha))) - 1
        threshold = alpha / 4
    count, unreliable_count = len(band.outside_points), len(band.unreliable_points)
    figures = _get_figures(band, dispersion, max_count)
    summary: dict[str, Any] = figures | {"level": band.level, "method": band.method}
    details = summary | {"spreads": spreads, "alpha": alpha, "rows": _get_outside_rows(band)}
    warnings = _warn_near_threshold(band, max_count, testable, threshold)
    if unreliable_count:
        warnings.append(create_warning("high_pareto_k", **summary))

    if testable and (finding := _test_dispersion(testable, threshold, details)):
        return Assessment([finding, *warnings], figures, alpha=alpha)
    if count > max_count:
        # Edges estimated from m draws leave out about 2 / m more of new points than of the draws.
        bias = float(np.sum(2 / band.ess[band.is_reliable]))
        if bias > band.count_sd / 2 > 0 and count <= max_count + bias:
            required_count = int(np.ceil(2 * bias * band.draw_count / band.count_sd))
            return assess_too_few_draws(band, required_count)
        if alpha is None and figures["tail"] > 0.001:
            warnings.append(create_warning("high_type_i_error", **summary))
        finding = Finding(
            "too_many_outside", effect_size=count, p_value=figures["tail"], details=details
        )
        return Assessment([finding, *warnings], figures, alpha=alpha)
    if testable and unreliable_count:
        worst_case = _test_dispersion(testable.get_worst_case(), threshold, details)
        if worst_case or count + unreliable_count > max_count:
            finding = Finding("unreliable_weights", severity=Severity.INCONCLUSIVE, details=summary)
            return Assessment([finding], figures)

    sensitivity = None
    if testable:
        low, high = testable.compute_detectable_ratios(threshold)
        if sensitivity := _create_variance_sensitivity(low, high):
            figures["detectable_variance"] = [low, high]
    if code := _find_lack_of_power(band, dispersion, scatter, max_count, bool(sensitivity)):
        details |= {"residual_variance": scatter.variance}
        finding = Finding(code, severity=Severity.INCONCLUSIVE, details=details)
        return Assessment([finding], figures, alpha=alpha)
    if not testable:
        if 1 - band.count_tails[count + 1] < WARNING_PROBABILITY / 2:
            warnings.append(create_warning("too_few_outside"))
        # The Poisson mean that exceeds max_count with 90% power, on the square-root scale.
        fraction = min(1, (np.sqrt(max_count + 0.75) + ndtri(POWER) / 2) ** 2 / len(band.observed))
        figures["detectable_share"] = fraction
        sensitivity = Sensitivity("fraction outside", "%", float(fraction))
    details |= figures
    return Assessment(warnings, figures, alpha=alpha, sensitivity=sensitivity, details=details)


def assess_too_few_draws(band: Band, required_count: int) -> Assessment:
    """The assessment when the draws cannot locate the band's edges."""
    figures = _get_figures(band, None, None)
    details = {"level": band.level, "draws": band.draw_count, "required_count": required_count}
    finding = Finding("too_few_draws", severity=Severity.INCONCLUSIVE, details=figures | details)
    return Assessment([finding], figures)


def _find_lack_of_power(
    band: Band,
    dispersion: Dispersion | None,
    scatter: ResidualScatter,
    max_count: int,
    can_detect_variance: bool,
) -> str | None:
    """The code for why tests that did not fail do not amount to a pass, if they do not."""
    if dispersion and dispersion.has_high_leverage:
        return "high_leverage"
    if band.expected_count == 0 and not can_detect_variance:
        return "band_covers_all_draws"
    if max_count >= len(band.observed):
        return "too_few_points"
    # A count that is near its expected value has not been suppressed by leverage.
    is_count_low = len(band.outside_points) <= band.expected_count / 2
    if not dispersion and is_count_low and scatter.rules_out_low_leverage:
        return "too_wide_or_high_leverage"
    return None if scatter.rules_out_wide_band else "unresolved_width"


def _test_dispersion(
    dispersion: Dispersion, threshold: float, details: dict[str, Any]
) -> Finding | None:
    for code, ratio, p_value in (
        ("overdispersed", dispersion.over_ratio, dispersion.p_too_narrow),
        ("underdispersed", dispersion.under_ratio, dispersion.p_too_wide),
    ):
        if p_value < threshold:
            details = details | {"threshold": threshold}
            return Finding(code, effect_size=ratio, p_value=p_value, details=details)
    return None


def _warn_near_threshold(
    band: Band, max_count: int, dispersion: Dispersion | None, threshold: float
) -> list[Finding]:
    """Warnings that new predictive draws could change the verdict."""
    warnings = []
    tail = (1 - band.level) / 2
    # A point is outside if the fraction of draws that reach it is below tail. That fraction has a
    # Monte Carlo error, both in these draws and in new ones.
    fractions = 1 - np.maximum(band.fractions_below, band.fractions_above)
    probabilities = ndtr((tail - fractions) / np.sqrt(2 * tail * (1 - tail) / band.ess))
    probabilities = np.where(fractions > 0, probabilities.round(3), 1)[band.is_reliable]
    tails = compute_poisson_binomial_tails(probabilities)
    p_failure = float(tails[min(max_count, len(probabilities)) + 1])
    p_change = 1 - p_failure if len(band.outside_points) > max_count else p_failure
    if p_change > WARNING_PROBABILITY:
        warnings.append(create_warning("count_near_threshold", probability=p_change))
    if dispersion and 1 / 5 < min(dispersion.p_too_narrow, dispersion.p_too_wide) / threshold < 5:
        warnings.append(create_warning("dispersion_near_threshold", threshold=threshold))
    return warnings


def _create_variance_sensitivity(low: float, high: float) -> Sensitivity | None:
    increase = Sensitivity("variance increase", "%", high - 1) if high < np.inf else None
    decrease = Sensitivity("variance decrease", "%", float(1 - low)) if low > 0.01 else None
    if increase and decrease:
        return Sensitivity(increase.effect, "%", increase.worst, secondary=(decrease,))
    return increase or decrease


def _get_figures(band: Band, dispersion: Dispersion | None, allowed: int | None) -> dict[str, Any]:
    figures = {
        "outside": len(band.outside_points),
        "points": len(band.observed),
        "expected": band.expected_count,
        "spread": band.count_sd,
        "tail": float(band.count_tails[len(band.outside_points)]),
        "allowed": allowed,
        "chance_outside": [band.outside_probabilities.min(), band.outside_probabilities.max()],
    }
    if band.pareto_k is not None:
        figures |= {
            "untrusted": band.unreliable_points.tolist(),
            "largest_k": band.pareto_k.max(),
            "k_limit": compute_pareto_k_threshold(band.draw_count),
        }
    if dispersion and band.method is Method.IN_SAMPLE:
        figures |= {"leverage": dispersion.leverage, "blind": dispersion.has_high_leverage}
    if dispersion and not dispersion.has_high_leverage:
        figures |= {
            "dispersion": dispersion.over_ratio,
            "p_too_narrow": dispersion.p_too_narrow,
            "p_too_wide": dispersion.p_too_wide,
        }
    return figures


def _get_outside_rows(band: Band) -> list[tuple[int, float, float, float]]:
    """The index, the value and the band's edges of the points that lie farthest outside."""
    return [
        (point, band.observed[point], band.lower[point], band.upper[point])
        for point in band.outside_points[:MAX_LISTED_ROWS].tolist()
    ]
