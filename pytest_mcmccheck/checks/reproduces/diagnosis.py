"""Findings of the posterior predictive check, with the likely cause of a misfit."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.findings import Finding, Severity, create_warning
from ...core.parameters import Array
from ...stats.constancy import is_constant
from .analysis import BUILT_IN, Analysis, PredictiveStatistic, compute_sds

# Enough draws to estimate each point's mean and variance.
MAX_MOMENT_DRAWS = 1000
# From this variance ratio on, overdispersion is preferred to zero inflation or an outlier.
MIN_OVERDISPERSION = 1.5


def diagnose(analysis: Analysis, observed: Array, predictive: Array, level: float) -> list[Finding]:
    """A failure if any statistic is outside its interval, and any warning."""
    statistics = analysis.sort_statistics()
    rejected = {
        name: statistic
        for name, statistic in statistics.items()
        if analysis.tail_counts[name] <= analysis.critical_count
    }
    findings = []
    if rejected:
        code, details = _find_cause(observed, predictive, rejected)
        details |= {"level": level, "statistics": rejected, "statistic_count": len(statistics)}
        p_value = min(statistic.p for statistic in rejected.values())
        findings.append(Finding(code, tuple(rejected), p_value=p_value, details=details))
    elif is_constant(analysis.table, axis=0).all():
        findings.append(Finding("constant_statistics", severity=Severity.INCONCLUSIVE))
    if analysis.rounded_names and not rejected:
        findings.append(create_warning("rounded_data", analysis.rounded_names))
    if _is_near_threshold(analysis):
        findings.append(create_warning("near_threshold", [*statistics][:1]))
    return findings


def _is_near_threshold(analysis: Analysis) -> bool:
    """Whether new replicates could change the verdict."""
    # A tail count is about Poisson, so its square root has an sd of 1/2.
    min_count, threshold = min(analysis.tail_counts.values()), analysis.critical_count + 0.5
    # Data beyond every replicate are near the threshold only if the replicates come close.
    low, median, high = np.quantile(analysis.table[1:], [0, 0.5, 1], axis=0)
    observed = analysis.table[0]
    is_far = (observed > high + (high - median) / 2) | (observed < low - (median - low) / 2)
    return abs(math.sqrt(min_count) - math.sqrt(threshold)) < 1.2 and not is_far.any()


def _find_cause(
    observed: Array, predictive: Array, rejected: Mapping[str, PredictiveStatistic]
) -> tuple[str, dict[str, Any]]:
    """The code and details of the misfit that best explains the ``rejected`` statistics."""
    built_in = {name: statistic for name, statistic in rejected.items() if name in BUILT_IN}
    too_high = {name for name, statistic in built_in.items() if statistic.is_too_high}
    too_low = built_in.keys() - too_high
    if not built_in:
        return "custom_statistic", {}
    sample = predictive[:: -(-len(predictive) // MAX_MOMENT_DRAWS)]
    mean, sd = sample.mean(axis=0, dtype=float), compute_sds(sample.T)
    if "zeros" in too_high and not _is_overdispersed(observed, mean, sd, observed != 0):
        return "zero_inflation", {}
    if "maximum" in too_high or "minimum" in too_low:
        point = int(observed.argmax() if "maximum" in too_high else observed.argmin())
        mask = np.arange(len(observed)) != point
        imputed = np.where(mask, observed, np.median(sample[:, point]))[None]
        is_explained = all(
            statistic.lower <= BUILT_IN[name](imputed)[0] <= statistic.upper
            for name, statistic in built_in.items()
        )
        if is_explained and not _is_overdispersed(observed, mean, sd, mask):
            return "outlier", {"point": point, "value": observed[point]}
    if "mean" in built_in:
        return "wrong_mean", {}
    if too_high & {"spread", "maximum", "zeros"} or "minimum" in too_low:
        return "overdispersed", {}
    return "underdispersed" if "spread" in too_low else "tails_too_heavy", {}


def _is_overdispersed(observed: Array, mean: Array, sd: Array, mask: Array) -> bool:
    """Whether the points in ``mask`` vary too much about their regression on the model's means.

    The regression allows for a fit that the other points have biased.
    """
    mask = mask & (sd > 0)
    if np.count_nonzero(mask) < 3:
        return False
    design = np.column_stack([np.full(len(mean), sd.max()), mean])[mask]
    sd = sd[mask]
    coefficients = np.linalg.lstsq(design / sd[:, None], observed[mask] / sd)[0]
    variance_ratio = np.mean(((observed[mask] - design @ coefficients) / sd) ** 2)
    return not variance_ratio < MIN_OVERDISPERSION
