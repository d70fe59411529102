"""Tests of the extreme tails of chains, on the peaks of their excursions.

The draws of one excursion are dependent, and a chain on a heavy tail makes rare, long ones. The
peaks of different excursions are nearly independent, however long those last.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, pdtrc

from ..core.parameters import Array

EXCURSION_LEVEL = 0.9
# The ranks of the peaks that are compared with a bound on the tail probability.
OUTLIER_RANKS = np.array([1, 2, 4, 8, 16])
# The numbers of peaks that are tested for a hard edge.
EDGE_PEAK_COUNTS = (16, 64, 256)
HILL_PEAK_COUNT = 32
# The Hill estimate for a normal tail. Ties or a bounded support can make an estimate far smaller.
MIN_EXTREME_VALUE_INDEX = 0.08
SPACING_VALUE_COUNT = 32


def find_peaks(chains: Array, autocorrelation_time: float) -> Array:
    """The maximum of each excursion above the 90% quantile, in descending order.

    An excursion ends once its chain has spent ``autocorrelation_time`` draws at or below the
    median (runs declustering). ``chains`` is shaped (chain, draw).
    """
    values, min_gap = chains.ravel(), max(1, round(autocorrelation_time))
    median, threshold = np.sort(values)[[len(values) // 2, int(EXCURSION_LEVEL * len(values))]]
    indices = np.flatnonzero((values >= threshold) & (values > median))
    clock = np.cumsum(values <= median)[indices] + min_gap * (indices // chains.shape[1])
    starts = np.flatnonzero(np.diff(clock, prepend=-min_gap) >= min_gap)
    return -np.sort(-np.maximum.reduceat(values[indices], starts)) if len(starts) else np.empty(0)


def estimate_resolution(chains: Array) -> float:
    """The least spacing of the largest distinct values, which bounds their rounding error."""
    return float(np.diff(np.unique(chains)[-SPACING_VALUE_COUNT:]).min(initial=np.inf))


def compute_exceedance_p_values(expected_counts: Array) -> Array:
    """For each of ``OUTLIER_RANKS``, on the first axis, the p-value of a peak of that rank.

    ``expected_counts`` bounds the expected number of draws beyond that peak. For rank 1 it is a
    union bound, which holds under any dependence. The others take the excursions to be Poisson.
    """
    ranks = OUTLIER_RANKS.reshape(-1, *[1] * (expected_counts.ndim - 1))
    p_values = np.where(ranks == 1, expected_counts, pdtrc(ranks - 1, expected_counts))
    return np.fmin(len(ranks) * p_values, 1)


class Gap(NamedTuple):
    """The ``peak_count`` highest peaks are at least ``ratio`` times as high as any other."""

    p_value: float
    peak_count: int
    ratio: float


def find_gap(peaks: Array, floor: float, margin: float) -> Gap:
    """The most significant gap in ``peaks`` above ``floor``, the other sample's maximum.

    In a Pareto tail, k times the kth log spacing is exponential with the extreme value index as its
    mean (Rényi's representation). Its ratio to Hill's estimate from lower peaks has an F
    distribution. Lighter tails have smaller spacings. ``margin`` is added below each gap. The other
    sample's peaks are not pooled in, since those of another kernel decay at another rate.
    """
    best = Gap(1, 0, 1)
    for count in range(1, min(int((peaks > floor).sum()), len(peaks) - 2) + 1):
        log_ratio = np.log(peaks[count - 1]) - np.log(max(peaks[count], floor) + margin)
        if log_ratio > 0:
            # Outliers raise the ranks of the peaks just below them, which would inflate the index.
            last = min(3 * count + HILL_PEAK_COUNT, len(peaks) - 1)
            first = max(count, last - count - HILL_PEAK_COUNT)
            dof, ranks = last - first, np.arange(first + 1, last + 1)
            spacings = -np.diff(np.log(peaks[first : last + 1])) * ranks
            index = max(spacings.mean(), MIN_EXTREME_VALUE_INDEX)
            # The weights 1 / (k (k + 1)) of the choice of k sum to 1.
            p_value = count * (count + 1) * (1 + count * log_ratio / index / dof) ** -dof
            best = min(best, Gap(float(p_value), count, float(np.exp(min(log_ratio, 300)))))
    return best


def compute_edge_p_value(
    samples: tuple[Array, Array], peaks: tuple[Array, Array], edge: float, margin: float
) -> float:
    """The p-value of the first sample's never passing ``edge``, where the second one does.

    Values are distances from the median. Of the excursions that pass a lower level u, a fraction f
    should pass ``edge``, so all of n stop short with probability (1 - f)ⁿ. For independent draws,
    f is the reference's. It is reduced for the two ways in which a correct chain enters a region
    more seldom and stays longer: a random walk's excursions last as the square of their height, and
    a proposal hits a dense region in proportion to its width.
    """
    (sample, reference), (sample_peaks, reference_peaks) = samples, peaks
    beyond_count, p_value = np.count_nonzero(reference_peaks > edge), 1.0
    if not beyond_count or not len(sample_peaks):
        return p_value
    for rank in {min(count, len(sample_peaks)) for count in EDGE_PEAK_COUNTS}:
        if (level := sample_peaks[rank - 1] - margin) <= 0:
            continue
        peak_count = np.count_nonzero(sample_peaks >= level)
        total_count = np.count_nonzero(reference_peaks >= level)
        peak_fraction = beyond_count / (total_count + 1)
        draw_fraction = np.count_nonzero(reference > edge) / np.count_nonzero(reference >= level)
        duration = np.count_nonzero(sample >= level) / peak_count
        duration_at_edge = 1 + (duration - 1) * min(edge / level, 1e100) ** 2
        fraction = min(
            min(peak_fraction, draw_fraction) * duration / duration_at_edge,
            (reference_peaks[0] - edge) / (reference_peaks[0] - level),
        )
        # As many independent draws would stop short as often. The beta integral over the
        # uncertain f is then the exact probability of the observed order of the peaks.
        effective_count = (peak_count - 1) * np.log1p(-fraction) / np.log1p(-peak_fraction)
        shape = total_count - beyond_count + 1
        log_p = betaln(beyond_count, shape + effective_count) - betaln(beyond_count, shape)
        p_value = min(p_value, len(EDGE_PEAK_COUNTS) * float(np.exp(log_p)))
    return p_value
