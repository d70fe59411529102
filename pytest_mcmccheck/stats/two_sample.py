"""Welch's test for two sets of chains, and the marginal summaries that give it an effect size."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..core.parameters import Array
from .mcse import MeanEstimate, compute_welch_error, studentize

TAIL_PROBABILITY = 0.05
# A distribution is heavy-tailed if its sd exceeds this multiple of its robust sd.
HEAVY_TAIL_RATIO = 2.5


@dataclass(frozen=True)
class WelchTest:
    """Welch's t, its degrees of freedom, and the standard error of the difference in means.

    ``reference_fraction`` is the second sample's part of the squared standard error.
    """

    t: Array
    dof: Array
    standard_error: Array
    reference_fraction: Array | float = 0


def compare_means(a: MeanEstimate, b: MeanEstimate, draw_counts: tuple[int, int]) -> WelchTest:
    """Test whether a feature has the same mean in two samples.

    A sample that happens to miss the tail of a skewed feature underestimates its variance. Bounding
    each variance below by that of the combined sample keeps the type I error rate there.
    """
    weight = draw_counts[0] / sum(draw_counts)
    difference = a.mean - b.mean
    combined_variance = weight * a.variance + (1 - weight) * b.variance
    combined_variance += weight * (1 - weight) * difference**2
    # A feature that is constant in one sample takes its autocorrelation time from the other.
    max_iat = np.fmax(np.fmax(draw_counts[0] / a.ess, draw_counts[1] / b.ess), 1)
    variance_a, variance_b = (
        np.maximum(estimate.variance, combined_variance)
        / np.where(np.isnan(estimate.ess), draw_count / max_iat, estimate.ess)
        for estimate, draw_count in zip((a, b), draw_counts, strict=True)
    )
    standard_error, dof = compute_welch_error(variance_a, a.dof, variance_b, b.dof)
    fraction = studentize(variance_b, standard_error**2)
    return WelchTest(studentize(difference, standard_error), dof, standard_error, fraction)


@dataclass(frozen=True)
class Marginals:
    """Summary statistics of each quantity in one sample.

    Attributes:
        robust_sd: Half the width of the central 68% interval, which is the sd of a normal.
        tail_quantiles: The 5% and 95% quantiles, shaped (2, quantity).
        tail_weight: The power of z at which central intervals widen: 1 for a normal, and no less.
    """

    mean: Array
    sd: Array
    median: Array
    robust_sd: Array
    tail_quantiles: Array
    tail_weight: Array

    @property
    def is_heavy_tailed(self) -> Array:
        """Whether the median and robust sd should replace the mean and sd."""
        return (self.sd > HEAVY_TAIL_RATIO * self.robust_sd) & (self.robust_sd > 0)


def summarize_marginals(series: Array) -> Marginals:
    """Summarize each quantity of ``series``, shaped (quantity, draw)."""
    ordered = np.sort(series, axis=1)

    def get_quantile(level: float) -> Array:
        return ordered[:, round(level * (ordered.shape[1] - 1))]

    inner, robust_sd, outer = (
        (get_quantile(ndtr(z)) - get_quantile(ndtr(-z))) / 2 for z in (0.5, 1, 2)
    )
    width_ratio = np.divide(outer, inner, out=np.ones(len(series)), where=inner > 0)
    tail_weight = np.maximum(np.log(width_ratio) / np.log(4), 1)
    tails = np.stack([get_quantile(TAIL_PROBABILITY), get_quantile(1 - TAIL_PROBABILITY)])
    sd = (ordered - ordered[:, :1]).std(axis=1)
    return Marginals(ordered.mean(axis=1), sd, get_quantile(0.5), robust_sd, tails, tail_weight)
