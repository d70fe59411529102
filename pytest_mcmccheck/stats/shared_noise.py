"""A test of each quantity for random numbers that its chains share.

Shared random numbers make two chains step in the same direction at the same time. The statistic is
the sum of the products of their step signs; positions would not do, since those of slow,
independent chains are often spuriously correlated.
"""

import numpy as np
from scipy import fft

from ..core.parameters import Array
from .multiplicity import adjust_bonferroni

MAX_ROW_COUNT = 64
# Signs are centred in windows of this many steps, which removes a trend that all chains follow.
WINDOW_LENGTH = 25
# A smaller correlation can come from an ensemble's own moves, and hardly changes the ESS.
MIN_CORRELATION = 0.1
# A sum under this many naive standard errors is never significant, and needs no FFT.
MIN_Z_SCORE = 3


def compute_shared_noise_tests(series: Array) -> dict[str, Array]:
    """Test each quantity of a series (quantity, chain, draw) with at least two chains.

    One test pools all neighbouring chains, and one takes the most correlated pair. They hold for
    discrete, sparse and slowly mixing quantities, and suit ``draws.blockwise.map_blocks``.

    Returns:
        ``p_value``, conservative, and adjusted for the pairs but not for the number of quantities;
        ``rows``, the most correlated pair, shaped (quantity, 2); and its ``correlation``.
    """
    series = series[:, :MAX_ROW_COUNT]
    after, before = series[:, :, 1:], series[:, :, :-1]
    signs = (after > before).astype(np.float32) - (after < before)
    centred = _centre_windows(signs)
    products = centred @ centred.mT
    norms = np.sqrt(np.maximum(np.diagonal(products, axis1=1, axis2=2), 1))
    pairs = np.column_stack(np.triu_indices(series.shape[1], 1))
    first, second = pairs.T
    correlations = products[:, first, second] / (norms[:, first] * norms[:, second])
    best, is_neighbor = correlations.argmax(axis=1), second - first == 1
    max_correlations, step_count = correlations.max(axis=1), signs.shape[2]
    p_values = np.ones(len(series))
    pooled_correlations = correlations[:, is_neighbor].mean(axis=1)
    for index in np.flatnonzero(_is_candidate(pooled_correlations, step_count * is_neighbor.sum())):
        p_values[index] = _compute_tail_bound(signs[index], pairs[is_neighbor])
    for index in np.flatnonzero(_is_candidate(max_correlations, step_count)):
        p_value = _compute_tail_bound(signs[index], pairs[best[[index]]])
        p_values[index] = min(p_values[index], p_value * len(pairs))
    return {
        "p_value": adjust_bonferroni(p_values, 2),
        "rows": pairs[best],
        "correlation": max_correlations.astype(np.float64),
    }


def _centre_windows(signs: Array) -> Array:
    starts = np.arange(0, signs.shape[-1], WINDOW_LENGTH)
    lengths = np.diff(starts, append=signs.shape[-1])
    means = np.add.reduceat(signs, starts, axis=-1) / lengths.astype(signs.dtype)
    return signs - np.repeat(means, lengths, axis=-1)


def _is_candidate(correlations: Array, product_count: int) -> Array:
    return correlations >= max(MIN_CORRELATION, MIN_Z_SCORE / np.sqrt(product_count))


def _compute_tail_bound(signs: Array, pairs: Array) -> float:
    """Bennett's bound on the sum of sign products over these pairs of rows, if independent.

    Its Poisson tail suits rare moves. The variance is Bartlett's, over all lags, and correlated
    products count as one larger term.
    """
    first, second = signs[pairs.T].astype(np.float64)
    step_count = signs.shape[1]
    # Chains may move at the same steps by design or by chance. Only half of those steps disagree.
    coincidence_counts = 2 * (first * second < 0).sum(axis=1)
    first, second = _centre_windows(first), _centre_windows(second)
    first_lags, second_lags = (
        fft.irfft(np.abs(fft.rfft(rows)) ** 2, step_count) for rows in (first, second)
    )
    naive_variances = np.maximum(first_lags[:, 0] * second_lags[:, 0], 1) / step_count
    inflations = np.maximum((first_lags * second_lags).mean(axis=1) / naive_variances, 1)
    variance = inflations @ np.maximum(naive_variances, coincidence_counts)
    # A rare value comes with two steps: one to it and one back.
    term_size = max(2, inflations.max())
    ratio = max(term_size * (first * second).sum() / variance, 0)
    return float(np.exp(-variance / term_size**2 * ((1 + ratio) * np.log1p(ratio) - ratio)))
