"""Split R-hat, and its sampling distribution for stationary chains."""

import numpy as np
from scipy.special import chdtrc, chdtri

from ..core.parameters import Array
from .autocorrelation import compute_conservative_ess, split_chains
from .ranks import compute_medians, compute_normal_scores

# Removing its mean and trend can give half of a slow chain or walker this large an ESS estimate.
MAX_SPURIOUS_ESS = 20


def compute_split_rhat(scores: Array, walkers: int = 1) -> Array:
    """The ratio of the pooled sd to the sd within half-chains; NaN if constant.

    An ensemble counts as one chain that holds the draws of all its walkers. ``scores`` must be
    centred and of order 1, as normal scores are.
    """
    halves = split_chains(scores)
    shape = (len(halves), -1, walkers, 2)
    size = halves.shape[2] * walkers
    means = halves.sum(axis=2).reshape(shape).sum(axis=2) / size
    squares = np.einsum("qcd,qcd->qc", halves, halves).reshape(shape).sum(axis=2) / size
    within = np.maximum(squares - means**2, 0).mean(axis=(1, 2)) * size / (size - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt((size - 1) / size + means.var(axis=(1, 2), ddof=1) / within)


def compute_rhat_p_value(
    rhat: Array | float, ess: Array, chain_count: int, draw_count: int
) -> Array:
    """The probability that stationary chains with this ``ess`` reach this ``rhat``.

    The half-chains' means have variance ``2 * chain_count / ess`` in units of the pooled variance,
    so the excess of R-hat squared over 1 is approximately a scaled chi-square.
    """
    half_count = 2 * chain_count
    excess = np.square(rhat) - 1 + 2 / draw_count
    return chdtrc(half_count - 1, np.maximum(excess, 0) * ess * (half_count - 1) / half_count)


def compute_disagreement_p_value(series: Array, rhat: Array, walkers: int = 1) -> Array:
    """The p-value of each R-hat, given only the autocorrelation within the half-chains.

    The usual ESS falls when chains disagree or have a trend, so a test based on it would have no
    power for either. Here each half-chain's mean and linear trend are removed first.
    """
    quantity_count, row_count, draw_count = series.shape
    trend = np.linspace(-1, 1, draw_count // 2)
    ess_estimates = []
    for values in (series, np.abs(series - compute_medians(series))):
        halves = split_chains(compute_normal_scores(values))
        halves = halves.reshape(quantity_count, -1, walkers, 2, draw_count // 2)
        centred = halves - halves.mean(axis=(2, 4), keepdims=True)
        slope = centred.mean(axis=2, keepdims=True) @ trend / (trend @ trend)
        centred -= slope[..., None] * trend
        rows = centred.reshape(quantity_count, row_count, -1)
        ess_estimates.append(compute_conservative_ess(rows, walkers))
    chain_count = row_count // walkers
    ess = np.nan_to_num(np.fmin(*ess_estimates), nan=row_count * draw_count)
    ess = np.maximum(ess - MAX_SPURIOUS_ESS * 2 * row_count, 1e-9)
    return compute_rhat_p_value(rhat, ess, chain_count, draw_count * walkers)


def compute_ess_for_rhat(rhat: float, probability: float, chain_count: int) -> float:
    """The ESS at which stationary chains exceed ``rhat`` with this ``probability``."""
    half_count = 2 * chain_count
    return chdtri(half_count - 1, probability) * half_count / (half_count - 1) / (rhat**2 - 1)
