"""Central predictive intervals, and the distribution of the number of observations outside them."""

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from ..core.parameters import Array


def compute_band_statistics(observed: Array, predictive: Array, level: float) -> Array:
    """Six rows with a column for each point.

    They are the central band's two edges; the fractions of the draws strictly outside the edges,
    below the observation and above it; and the number of draws.
    """
    draws = np.array(predictive.T, dtype=float, order="C")
    draws.sort(axis=1)
    lower, upper = np.quantile(draws, _get_edge_levels(level), axis=1)
    fractions = (mask.mean(axis=1) for mask in _compute_masks(observed, draws, lower, upper))
    return np.array([lower, upper, *fractions, np.full(len(draws), len(predictive))])


def compute_weighted_band_statistics(
    observed: Array, predictive: Array, weights: Array, level: float
) -> Array:
    """The same under ``weights`` whose columns sum to 1. The last row is the weights' ESS."""
    order = predictive.T.argsort(axis=1)
    draws, mass = (np.take_along_axis(array.T, order, axis=1) for array in (predictive, weights))
    cdf = mass.cumsum(axis=1)[:, :-1]
    indices = [np.count_nonzero(cdf < edge, axis=1) for edge in _get_edge_levels(level)]
    lower, upper = draws[np.arange(len(draws)), indices]
    masks = _compute_masks(observed, draws, lower, upper)
    fractions = (np.vecdot(mass, mask).clip(0, 1) for mask in masks)
    return np.array([lower, upper, *fractions, 1 / np.vecdot(mass, mass)])


def _get_edge_levels(level: float) -> Array:
    # Rounding keeps 0.025 from becoming 0.025000000000000022, which would move an edge off a count.
    return np.round([(1 - level) / 2, (1 + level) / 2], 15)


def _compute_masks(observed: Array, draws: Array, lower: Array, upper: Array) -> tuple[Array, ...]:
    outside = (draws < lower[:, None]) | (draws > upper[:, None])
    return outside, draws < observed[:, None], draws > observed[:, None]


def compute_poisson_binomial_pmf(probabilities: Array) -> Array:
    """P(X = 0), P(X = 1), ... for the number X of independent events with these probabilities."""
    pmf = np.ones(1)
    for probability, trials in zip(*np.unique(probabilities, return_counts=True), strict=True):
        k = np.arange(trials + 1)
        log_choose = gammaln(trials + 1) - gammaln(k + 1) - gammaln(trials - k + 1)
        binomial = np.exp(log_choose + xlogy(k, probability) + xlog1py(trials - k, -probability))
        # Dropping the tails that have underflowed keeps the cost far below points².
        pmf = np.trim_zeros(np.convolve(pmf, np.trim_zeros(binomial, "b")), "b")
    return np.pad(pmf, (0, len(probabilities) + 1 - len(pmf)))


def compute_poisson_binomial_tails(probabilities: Array) -> Array:
    """P(X ≥ 0), P(X ≥ 1), ..., P(X ≥ n + 1) for n such events."""
    tails = np.cumsum(compute_poisson_binomial_pmf(probabilities)[::-1])[::-1]
    return np.append(np.minimum(tails, 1), 0)
