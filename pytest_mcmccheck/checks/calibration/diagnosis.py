"""From the ranks to findings: the verdict, the kind of miscalibration and its size."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ...core.findings import Assessment, Finding, Severity, create_warning
from ...core.formatting import MAX_LISTED_ROWS
from ...stats import uniformity
from ...stats.multiplicity import adjust_bonferroni
from ..shared.resolution import check_resolution
from .analysis import Analysis, RankStatistics
from .power import compute_sensitivity, count_required_simulations
from .refit import LOG_DENSITY

# After a rejection, quantities with an adjusted p-value under this are listed too.
REPORT_P_THRESHOLD = 0.2
WARNING_P_THRESHOLD = 0.001
MIN_R_SQUARED = 0.2
RANK_BIN_COUNT = 50
MAX_REPORTED_QUANTITIES = 12


class RankDiagnosis(NamedTuple):
    """The kind of error in one quantity. The effect is a mean shift in sd, or a ratio of sds."""

    code: str
    effect_size: float | None = None


def assess_ranks(analysis: Analysis, alpha: float, min_effect: float) -> Assessment:
    """Insufficient ESS takes precedence over a rejection, since it makes the ranks non-uniform."""
    statistics, p_value = analysis.statistics, analysis.p_value
    figures = {"p": p_value, **_collect_metrics(statistics)}
    if statistics.detect_insufficient_ess().any():
        return Assessment([_diagnose_low_ess(statistics)], figures)
    if p_value <= alpha:
        return Assessment(_diagnose_rejection(statistics, p_value, alpha), figures)
    warnings = _collect_warnings(analysis)
    if not statistics.is_varying.any():
        constant = Finding("constant_draws", statistics.names, severity=Severity.INCONCLUSIVE)
        return Assessment([constant, *warnings], figures)
    simulations, quantity_count = statistics.ranks.shape
    sensitivity = compute_sensitivity(analysis, alpha)
    decrease, increase = (entry.worst for entry in sensitivity.secondary)
    figures["detectable_shift"] = sensitivity.worst
    figures["detectable_ratios"] = (1 - decrease, 1 + increase)
    required_count = count_required_simulations(statistics, alpha, min_effect)
    finding = check_resolution(
        sensitivity,
        min_effect,
        {"simulations": required_count} if required_count else None,
        constants=statistics.get_names(~statistics.is_varying & ~statistics.is_structural),
    )
    return Assessment(
        [finding, *warnings] if finding else warnings,
        figures,
        sensitivity=sensitivity,
        details={"simulations": simulations, "quantity_count": quantity_count, "p_value": p_value},
    )


def _collect_metrics(statistics: RankStatistics) -> dict[str, Any]:
    """The sizes, and the p-values and rank histograms of the most significant quantities."""
    order = np.argsort(statistics.min_weighted_p_values)[:MAX_REPORTED_QUANTITIES]
    indices = {statistics.names[index]: index for index in order}
    varying_ess = statistics.median_ess[statistics.is_varying]
    return {
        "simulations": len(statistics.ranks),
        "quantities": len(statistics.names),
        "least_ess": varying_ess.min() if varying_ess.size else 1.0,
        "p_values": {
            name: {test: p_values[index] for test, p_values in statistics.p_values.items()}
            for name, index in indices.items()
        },
        "rank_counts": {
            name: np.histogram(statistics.ranks[:, index], RANK_BIN_COUNT, (0, 1))[0]
            for name, index in indices.items()
        },
    }


def _diagnose_low_ess(statistics: RankStatistics) -> Finding:
    ess = np.nan_to_num(statistics.median_ess, nan=1)
    order = np.argsort(ess)
    indices = order[statistics.detect_insufficient_ess()[order]]
    listed = indices[:MAX_LISTED_ROWS]
    return Finding(
        "low_ess" if statistics.is_varying[indices[0]] else "stuck_quantity",
        tuple(statistics.names[index] for index in indices),
        severity=Severity.INCONCLUSIVE,
        details={
            "simulations": len(statistics.ranks),
            "median_ess": [float(ess[i]) if statistics.is_varying[i] else None for i in listed],
            "low_ess_fractions": statistics.has_low_ess[:, listed].mean(axis=0).tolist(),
        },
    )


def _diagnose_rejection(statistics: RankStatistics, p_value: float, alpha: float) -> list[Finding]:
    """The failure, and the kind of error in its first quantity, which selects the likely cause."""
    p_values = adjust_bonferroni(statistics.min_weighted_p_values, len(statistics.names))
    order = np.argsort(statistics.min_weighted_p_values)
    indices = [index for index in order if p_values[index] < max(REPORT_P_THRESHOLD, alpha)]
    # A parameter is more informative than the log density.
    indices.sort(key=lambda index: statistics.names[index] == LOG_DENSITY)
    diagnoses = {statistics.names[index]: _diagnose_ranks(statistics, index) for index in indices}
    details = {
        "alpha": alpha,
        "simulations": len(statistics.ranks),
        "diagnoses": [*diagnoses.values()][:MAX_LISTED_ROWS],
        "p_values": p_values[indices[:MAX_LISTED_ROWS]].tolist(),
    }
    code, effect_size = next(iter(diagnoses.values()))
    affected = tuple(name for name, diagnosis in diagnoses.items() if diagnosis.code == code)
    return [
        Finding("miscalibrated", tuple(diagnoses), p_value=p_value, details=details),
        Finding(code, affected, severity=Severity.EXPLANATION, effect_size=effect_size),
    ]


def _diagnose_ranks(statistics: RankStatistics, index: int) -> RankDiagnosis:
    scores = ndtri(statistics.ranks[:, index])
    p_values = {test: p_values[index] for test, p_values in statistics.p_values.items()}
    if statistics.names[index] == LOG_DENSITY:
        if p_values["bias"] > REPORT_P_THRESHOLD:
            return RankDiagnosis("joint_error")
        return RankDiagnosis("high_log_density" if scores.mean() < 0 else "low_log_density")
    # Every error changes the ECDF, so the shape test decides only if it is far more significant.
    test = min(("bias", "spread", "data"), key=p_values.__getitem__)
    if p_values[test] > max(p_values["shape"] ** 0.5, 1e-4):
        return RankDiagnosis("wrong_shape")
    if test == "data":
        (slope_z,) = uniformity.compute_slope_z(scores[:, None], statistics.predictions[:, [index]])
        return RankDiagnosis("over_shrinkage" if slope_z > 0 else "under_shrinkage")
    draw_count = statistics.compute_median_draw_count(index)
    if test == "bias":
        # The true values rank high among draws that are too low.
        shift = uniformity.estimate_shift(scores.mean(), draw_count)
        return RankDiagnosis("bias", -shift if scores.mean() > 0 else shift)
    sd_ratio = uniformity.estimate_sd_ratio(scores.var(ddof=1), draw_count)
    return RankDiagnosis("underdispersed" if sd_ratio < 1 else "overdispersed", sd_ratio)


def _collect_warnings(analysis: Analysis) -> list[Finding]:
    statistics, names = analysis.statistics, analysis.statistics.names
    warnings = []
    if analysis.max_r_squared is not None and analysis.max_r_squared < MIN_R_SQUARED:
        warnings.append(create_warning("data_dependence_untested"))
    if constants := statistics.get_names(~statistics.is_varying):
        warnings.append(create_warning("compared_by_value", constants))
    if analysis.p_value < WARNING_P_THRESHOLD:
        name = names[statistics.min_weighted_p_values.argmin()]
        warnings.append(
            Finding("near_threshold", (name,), severity=Severity.WARNING, p_value=analysis.p_value)
        )
    if refit_count := int(statistics.has_low_ess.any(axis=1).sum()):
        warnings.append(create_warning("some_low_ess", refit_count=refit_count))
    return warnings
