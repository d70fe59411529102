"""Randomized ranks of true values among draws, exact tests of their uniformity, and their power.

A rank whose ties and bin width are filled by a uniform variate is exactly uniform. Its normal score
is then exactly standard normal, and the null distributions hold at any sample size.
"""

from functools import lru_cache

import numpy as np
from scipy.special import chdtr, chdtrc, chdtri, gammaln, log_ndtr, ndtr, ndtri, smirnov

from ..core.parameters import Array
from .constancy import is_constant
from .power import POWER

ALPHA_WEIGHTS = {"bias": 0.35, "spread": 0.35, "data": 0.2, "shape": 0.1}
# Caps the tolerance, so that beside a parameter of 1e30 a count of 1 does not tie with 0.
MAX_ZERO_TOLERANCE = 1e-9
_SHIFTS = np.linspace(0, 4, 41)
_SD_RATIOS = np.geomspace(1 / 8, 8, 61)


def compute_randomized_ranks(
    rng: np.random.Generator, true_values: Array, draws: Array, mask: Array
) -> Array:
    """The rank in (0, 1) of each true value in its row of ``draws``, where ``mask`` is true."""
    # A value constrained to zero may carry the rounding error of the other values.
    zero_tolerance = min(1e-13 * np.median(np.abs(true_values)), MAX_ZERO_TOLERANCE)
    tolerance = np.where(true_values == 0, zero_tolerance, 4 * np.spacing(np.abs(true_values)))
    is_tied = np.abs(draws - true_values[:, None]) <= tolerance[:, None]
    below_count = (mask & ~is_tied & (draws < true_values[:, None])).sum(axis=1)
    width = (mask & is_tied).sum(axis=1) + 1
    return (below_count + width * rng.random(len(true_values))) / (mask.sum(axis=1) + 1)


def compute_p_values(ranks: Array, covariates: Array) -> dict[str, Array]:
    """Two-sided p-values for each column of ``ranks``, which is shaped (simulation, quantity).

    ``bias`` is a z-test of the normal scores' mean, ``spread`` a chi-squared test of their
    variance, ``data`` a z-test of their slope on ``covariates``, and ``shape`` a Kolmogorov-Smirnov
    test. The covariates may be any function of the data, of which correct ranks are independent.
    """
    count = len(ranks)
    scores = ndtri(ranks)
    sum_of_squares = count * scores.var(axis=0)
    deviations = np.sort(ranks, axis=0) - np.arange(count)[:, None] / count
    ks_distance = np.maximum(deviations.max(axis=0), 1 / count - deviations.min(axis=0))
    one_sided = {
        "bias": ndtr(-np.abs(scores.sum(axis=0)) / np.sqrt(count)),
        "spread": np.fmin(chdtr(count - 1, sum_of_squares), chdtrc(count - 1, sum_of_squares)),
        "data": ndtr(-np.abs(compute_slope_z(scores, covariates))),
        "shape": smirnov(count, ks_distance),
    }
    return {test: np.minimum(2 * p_values, 1) for test, p_values in one_sided.items()}


def compute_slope_z(scores: Array, covariates: Array) -> Array:
    """The z statistic of each column's slope on its covariate; 0 where that is constant."""
    centred = (covariates - covariates.mean(axis=0)) * ~is_constant(covariates, axis=0)
    norms = np.linalg.norm(centred, axis=0)
    return (centred * scores).sum(axis=0) / np.where(norms > 0, norms, 1)


def estimate_shift(score_mean: float, draw_count: int) -> float:
    """The absolute bias, in sd of a normal posterior, that gives the scores this mean."""
    return float(np.interp(abs(score_mean), _tabulate_score_moments(draw_count)[0], _SHIFTS))


def estimate_sd_ratio(score_variance: float, draw_count: int) -> float:
    """The ratio of the fit's sd to a normal posterior's that gives the scores this variance."""
    return float(np.interp(-score_variance, -_tabulate_score_moments(draw_count)[1], _SD_RATIOS))


def compute_min_detectable_shifts(simulations: Array, draw_counts: Array, alpha: float) -> Array:
    """For each quantity, the shift at which the bias test has 90% power; inf if ranks saturate."""
    score_means = _compute_bias_z(alpha) / np.sqrt(simulations)
    shifts = np.empty(len(draw_counts))
    for draw_count in np.unique(draw_counts).tolist():
        mask, table = draw_counts == draw_count, _tabulate_score_moments(draw_count)[0]
        shifts[mask] = np.interp(score_means[mask], table, _SHIFTS, right=np.inf)
    return shifts


def compute_required_simulations(shift: float, draw_count: int, alpha: float) -> float:
    """The number of simulations at which the bias test has 90% power against ``shift``."""
    score_mean = np.interp(shift, _SHIFTS, _tabulate_score_moments(draw_count)[0])
    return float(_compute_bias_z(alpha) / score_mean) ** 2


def _compute_bias_z(alpha: float) -> float:
    return float(ndtri(POWER) - ndtri(alpha * ALPHA_WEIGHTS["bias"] / 2))


def compute_min_detectable_sd_ratios(
    simulations: int, draw_count: int, alpha: float
) -> tuple[float, float]:
    """The sd ratios below and above 1 at which the spread test has 90% power."""
    tail, dof = alpha * ALPHA_WEIGHTS["spread"] / 2, simulations - 1
    return (
        estimate_sd_ratio(chdtri(dof, tail) / chdtri(dof, POWER), draw_count),
        estimate_sd_ratio(chdtri(dof, 1 - tail) / chdtri(dof, 1 - POWER), draw_count),
    )


@lru_cache(maxsize=128)
def _tabulate_score_moments(draw_count: int) -> tuple[Array, Array]:
    """The normal scores' mean at each of ``_SHIFTS``, and variance at each of ``_SD_RATIOS``."""
    edges = ndtri(np.linspace(0, 1, draw_count + 2)).clip(-40, 40)
    density = np.exp(-(edges**2) / 2) / np.sqrt(2 * np.pi) * (draw_count + 1)
    first_moments, second_moments = -np.diff(density), 1 - np.diff(edges * density)
    # Given the true value, its rank among standard normal draws is binomial.
    grid, rank = np.linspace(-8, 8, 321)[:, None], np.arange(draw_count + 1)
    log_choose = gammaln(draw_count + 1) - gammaln(rank + 1) - gammaln(draw_count - rank + 1)
    pmf = np.exp(log_choose + rank * log_ndtr(grid) + (draw_count - rank) * log_ndtr(-grid))
    true_values = ndtri((np.arange(500) + 0.5) / 500)
    means = np.interp(true_values + _SHIFTS[:, None], grid[:, 0], pmf @ first_moments)
    squares = np.interp(true_values / _SD_RATIOS[:, None], grid[:, 0], pmf @ second_moments)
    return means.mean(axis=1), squares.mean(axis=1)
