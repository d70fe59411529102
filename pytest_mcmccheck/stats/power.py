"""Power analysis: the minimum detectable effect of a t-test."""

import numpy as np
from scipy.special import ndtri, stdtrit

from ..core.parameters import Array

POWER = 0.9
# These three are fitted by simulation; benchmarks/false_alarms measures the resulting power.
# The power formula is linear in the effect, which understates it by up to this factor.
POWER_MARGIN = 1.15
# The ESS of an event falls as its probability rises, so its squared MCSE outgrows its variance.
VARIANCE_SLOPE_FACTOR = 1.3
# The variance slope of a count's sd, as a multiple of that of its mean.
SD_SLOPE_FACTOR = 10


def compute_noncentrality(dof: Array | float, alpha: float) -> Array:
    """The effect, in standard errors, that a two-sided t-test detects with 90% power."""
    critical_value = -stdtrit(dof, alpha / 2)
    # The sd of t under the alternative includes the noise of the estimated standard error.
    sd = np.sqrt(1 + critical_value**2 / (2 * dof))
    return POWER_MARGIN * (critical_value + ndtri(POWER) * sd)


def compute_variance_slope(scores: Array) -> Array:
    """The relative increase in a mean's squared MCSE for each sd that the mean shifts.

    The variance of a count or an indicator changes with its mean, at the rate of its skewness.
    ``scores`` are normal scores, shaped (quantity, draw), whose only skewness comes from ties.
    """
    centred = scores - scores.mean(axis=1, keepdims=True)
    squares = centred * centred
    skew = np.einsum("qd,qd->q", squares, centred) / scores.shape[1] / squares.mean(axis=1) ** 1.5
    return VARIANCE_SLOPE_FACTOR * np.abs(skew)


def adjust_for_variance_slope(effect_size: Array, slope: Array | float) -> Array:
    """The effect d that solves d = effect_size · √(1 + slope · d)."""
    half = effect_size * slope / 2
    return effect_size * (half + np.hypot(half, 1))
