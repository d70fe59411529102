"""The standard diagnostics of a block of quantities, from two sorts and five FFTs."""

import numpy as np
from scipy.special import betaincinv

from ..core.parameters import Array
from .autocorrelation import compute_autocorrelation_time, compute_ess, split_chains
from .ranks import compute_normal_scores, sort_and_score
from .rhat import compute_split_rhat

TAIL_PROBABILITIES = (0.05, 0.95)
# The normal CDF at -1 and 1, rounded as in R's posterior.
ONE_SD_PROBABILITIES = (0.1586553, 0.8413447)


def rescale_series(series: Array) -> tuple[Array, Array]:
    """The series divided by a power of two that brings it within 1, and that power's exponent.

    The division is exact, so ties stay ties, and squares neither overflow nor underflow.
    """
    _, exponent = np.frexp(np.maximum(series.max(axis=(1, 2)), -series.min(axis=(1, 2))))
    exponent = np.maximum(exponent, -1022)
    return series * np.ldexp(1.0, -exponent)[:, None, None], exponent


def compute_diagnostics(series: Array, walkers: int = 1) -> dict[str, Array]:
    """Mean, sd, R-hat, ESS, MCSE and autocorrelation time of each quantity of a finite series."""
    series, exponent = rescale_series(series)
    quantity_count, row_count, draw_count = series.shape
    even_series = split_chains(series).reshape(quantity_count, row_count, -1)
    sorted_values, scores = sort_and_score(even_series)
    if draw_count % 2:
        sorted_values = np.sort(series.reshape(quantity_count, -1), axis=1)
    size = row_count * draw_count
    median = (sorted_values[:, (size - 1) // 2] + sorted_values[:, size // 2]) / 2
    folded = compute_normal_scores(np.abs(even_series - median[:, None, None]))
    ess_bulk = compute_ess(scores, walkers)
    ess_tails = [
        _compute_quantile_ess(even_series, sorted_values, probability, walkers)
        for probability in TAIL_PROBABILITIES
    ]
    return {
        "rhat": np.fmax(compute_split_rhat(scores, walkers), compute_split_rhat(folded, walkers)),
        "ess_bulk": ess_bulk,
        "ess_tail": np.fmin(*ess_tails),
        # An ensemble's time is that of one walker, whatever the dependence between walkers. They
        # are not split, since the estimate from many short rows is too long.
        "tau": scores[0].size / ess_bulk if walkers == 1 else compute_autocorrelation_time(scores),
        **_compute_moment_diagnostics(series, exponent, walkers),
    }


def compute_quantile_diagnostics(
    series: Array, probability: float, walkers: int = 1
) -> dict[str, Array]:
    """The ESS and MCSE of one quantile of each quantity.

    The fraction of draws below the true quantile is approximately Beta distributed; the MCSE is
    half the distance between the order statistics one sd either side in that distribution.
    """
    sorted_values = np.sort(series.reshape(len(series), -1), axis=1)
    size = sorted_values.shape[1]
    ess = _compute_quantile_ess(series, sorted_values, probability, walkers)
    beta_shapes = np.outer([probability, 1 - probability], np.nan_to_num(ess)) + 1
    low, high = (size * betaincinv(*beta_shapes, level) for level in ONE_SD_PROBABILITIES)
    ranks = np.clip([np.floor(low), np.ceil(high)], 1, size).astype(np.intp)
    lower, upper = np.take_along_axis(sorted_values, ranks.T - 1, axis=1).T
    return {"ess": ess, "mcse": upper / 2 - lower / 2}


def _compute_quantile_ess(
    series: Array, sorted_values: Array, probability: float, walkers: int
) -> Array:
    quantile = sorted_values[:, int((sorted_values.shape[1] - 1) * probability + 1e-9)]
    # A discrete quantity's quantile can be its maximum, which would make the indicator constant.
    quantile = np.where(quantile == sorted_values[:, -1], np.nextafter(quantile, -np.inf), quantile)
    return compute_ess((series <= quantile[:, None, None]).astype(np.float64), walkers)


def _compute_moment_diagnostics(series: Array, exponent: Array, walkers: int) -> dict[str, Array]:
    size = series[0].size
    mean = series.mean(axis=(1, 2))
    centred = series - mean[:, None, None]
    squares = centred * centred
    variance = squares.mean(axis=(1, 2))
    sd = np.sqrt(variance * size / (size - 1))
    variance_of_squares = np.einsum("qcd,qcd->q", squares, squares) / size - variance**2
    ess_mean, ess_sd = compute_ess(centred, walkers), compute_ess(squares, walkers)
    with np.errstate(divide="ignore", invalid="ignore"):
        mcse_sd = np.sqrt(np.maximum(variance_of_squares, 0) / ess_sd / variance) / 2
    scaled = {"mean": mean, "sd": sd, "mcse_mean": sd / np.sqrt(ess_mean), "mcse_sd": mcse_sd}
    unscaled = {name: np.ldexp(value, exponent) for name, value in scaled.items()}
    return {"ess_mean": ess_mean, "ess_sd": ess_sd, **unscaled}
