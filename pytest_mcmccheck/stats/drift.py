"""The drift of features: their mean change in one transition from the target distribution.

These statistics are approximate. They select the scores of an e-process, and never reject.
"""

import math
from collections import Counter

import numpy as np

from ..core.parameters import Array

# The prior variance of a z-score's mean under the alternative, a barely detectable drift.
ALTERNATIVE_VARIANCE = 9.0


class DriftEstimator:
    """Running sums for each feature's mean of after − slope · before, over all transitions.

    ``before`` is a control variate. A slope of 1 gives the paired difference, which suits a slow
    kernel. For a fast one that has twice the variance of ``after`` alone, whose true mean is known
    from reference draws. The slope that minimises the variance lies between the two.

    Args:
        means: Each feature's mean in the reference draws. Its sd is about 1.
        reference_count: The number of those independent draws.
    """

    def __init__(self, means: Array, reference_count: int) -> None:
        self._means, self._reference_count = means, reference_count
        self.transition_count = 0
        self._run_sums = np.zeros((5, len(means)))
        self._step_sums = np.zeros((3, len(means)))
        self._run_counts_by_length: Counter[int] = Counter()

    def update(self, features: Array) -> None:
        """Add runs whose ``features`` are shaped ``(state, run, feature)``."""
        centred = features - self._means
        before, after = centred[:-1], centred[1:]
        self.transition_count += after.shape[0] * after.shape[1]
        self._run_counts_by_length[len(after)] += after.shape[1]
        # The transitions of one run are dependent, so the variance comes from whole runs.
        a, b = after.sum(axis=0), before.sum(axis=0)
        self._run_sums += [a.sum(axis=0), b.sum(axis=0), *_sum_products(a, b)]
        self._step_sums += _sum_products(after, before)

    def estimate_drift(self) -> tuple[Array, Array]:
        """Each feature's drift, and its standard error."""
        count, reference_count = self.transition_count, self._reference_count
        slope = self._estimate_slope()
        a, b, aa, ab, bb = self._run_sums
        # Under invariance aa and bb have one mean. A rare indicator that happens to be rarer still
        # after the step would otherwise get a tiny variance, and a huge z-score.
        pooled = (1 + slope**2) * (aa + bb) / 2
        # A pseudo-observation of one sd accounts for rare moves that have not occurred yet.
        squares = np.maximum(np.maximum(aa + slope**2 * bb, pooled) - 2 * slope * ab, 0) + 1
        standard_error = np.sqrt(squares / count**2 + (1 - slope) ** 2 / reference_count)
        return (a - slope * b) / count, standard_error

    def compute_unit_drifts(self, gaps: Array) -> Array:
        """The drift of each leading feature if its mean at stationarity is wrong by one sd.

        After t steps the error is 1 − (1 − gap)ᵗ. The first step therefore drifts by the spectral
        gap, and the later steps of a run by less, as the run approaches the wrong distribution.
        """
        slope = self._estimate_slope()[: len(gaps)]
        decay_sum = sum(
            run_count * np.polyval(np.ones(length), 1 - gaps)
            for length, run_count in self._run_counts_by_length.items()
        )
        mean_decay = decay_sum / self.transition_count
        return np.minimum(gaps, gaps * mean_decay + (1 - slope) * (1 - mean_decay))

    def _estimate_slope(self) -> Array:
        count, reference_count = self.transition_count, self._reference_count
        aa, ab, bb = self._step_sums
        # The lag-1 autocorrelation, shrunk towards 1/2 while there are few transitions.
        autocorrelation = (ab + 1) / (np.sqrt(aa * bb) + 2)
        return (autocorrelation * reference_count + count) / (reference_count + count)

    @property
    def z_scores(self) -> Array:
        """Each feature's drift in standard errors."""
        return np.divide(*self.estimate_drift())


def _sum_products(a: Array, b: Array) -> list[Array]:
    """The sums of a², ab and b² over all axes but the last."""
    a, b = a.reshape(-1, a.shape[-1]), b.reshape(-1, b.shape[-1])
    return [np.einsum("ij,ij->j", *pair) for pair in ((a, a), (a, b), (b, b))]


def compute_log_odds(z_scores: Array, weights: Array) -> Array:
    """The log of each feature's prior weight times its Bayes factor for a nonzero drift."""
    shrinkage = ALTERNATIVE_VARIANCE / (1 + ALTERNATIVE_VARIANCE)
    return np.log(weights) + (shrinkage * z_scores**2 - math.log1p(ALTERNATIVE_VARIANCE)) / 2


def compute_score_coefficients(z_scores: Array, weights: Array) -> Array:
    """Two unit-norm columns that weight the features: by their odds, and by tempered odds."""
    log_odds = compute_log_odds(z_scores, weights)
    odds = np.exp((log_odds - log_odds.max())[:, None] / [1, max(2, log_odds.max() / 2)])
    return np.sign(z_scores)[:, None] * odds / np.linalg.norm(odds, axis=0)
