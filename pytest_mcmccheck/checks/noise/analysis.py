"""Impossible values, quantile residuals and the power of their tests."""

from typing import Any

import numpy as np
from scipy.special import chdtri, ndtr, ndtri

from ...core.parameters import Array
from ...stats.multiplicity import adjust_bonferroni
from ...stats.power import POWER, POWER_MARGIN
from ...stats.residuals import (
    ECDF_GRID,
    ResidualAccumulator,
    compute_dispersion_response,
    compute_quantile_residuals,
    compute_relative_information,
)
from ...stats.reuse import BIN_COUNT, Reuse, find_reuse
from ...stats.rounding import Grid, estimate_grid
from ..shared.likelihood import Likelihood, iter_tiles

# The likely cause and the sensitivity are computed from a sample of about this size.
MAX_SAMPLE_VALUES, MAX_SAMPLE_POINTS = 2**17, 2**10
# The mean probability of a grid's cells at a step of about half a normal's sd.
MAX_CELL_PROBABILITY = 0.15


def get_sample_index(draw_count: int, point_count: int) -> tuple[slice, slice]:
    """Evenly spaced draws and points."""
    point_step = -(-point_count // MAX_SAMPLE_POINTS)
    draw_step = -(-draw_count * (point_count // point_step) // MAX_SAMPLE_VALUES)
    return slice(None, None, draw_step), slice(None, None, point_step)


def count_impossible_values(
    values: Array, likelihood: Likelihood
) -> tuple[dict[str, int], dict[str, tuple[float, int, int]]]:
    """For each kind of value of zero probability, its count and the first (value, draw, point)."""
    counts, examples = {"outside_support": 0, "not_whole": 0}, {}
    for rows, columns in iter_tiles(*values.shape):
        tile, tile_likelihood = values[rows, columns], likelihood[rows, columns]
        low, high = tile_likelihood.call("support")
        if is_float := tile.dtype.kind == "f":
            # The limits get the same rounding as the values.
            low, high = np.asarray(low, tile.dtype), np.asarray(high, tile.dtype)
        masks = {"outside_support": (tile < low) | (tile > high)}
        if likelihood.is_discrete and is_float and (is_fractional := tile % 1 != 0).any():
            masks["not_whole"] = is_fractional & (tile_likelihood.call("pmf", tile) == 0)
        for kind, mask in masks.items():
            counts[kind] += int(np.count_nonzero(mask))
            if kind not in examples and mask.any():
                draw, point = np.argwhere(mask)[0] + (rows.start, columns.start)
                examples[kind] = float(values[draw, point]), int(draw), int(point)
    return counts, examples


def analyze_residuals(
    values: Array, likelihood: Likelihood, alpha: float, rng: np.random.Generator
) -> tuple[ResidualAccumulator, Reuse | None, bool]:
    """The residuals' statistics and reuse, and whether they allow for rounded values.

    They do so only if that turns a rejection at ``alpha`` into a pass.
    """

    def is_rejected(statistics: tuple[ResidualAccumulator, Reuse | None]) -> bool:
        p_values = compute_p_values(*statistics).values()
        return bool(adjust_bonferroni(min(p_values), len(p_values)) < alpha)

    unrounded = accumulate_residuals(values, likelihood, rng)
    index = get_sample_index(*values.shape)
    if is_rejected(unrounded) and (grid := _estimate_fine_grid(values[index], likelihood[index])):
        rounded = accumulate_residuals(values, likelihood, rng, grid)
        if not is_rejected(rounded):
            return *rounded, True
    return *unrounded, False


def accumulate_residuals(
    values: Array, likelihood: Likelihood, rng: np.random.Generator, grid: Grid | None = None
) -> tuple[ResidualAccumulator, Reuse | None]:
    """The statistics of the residuals, and the most significant reuse of their random numbers."""
    residuals, bins = ResidualAccumulator(*values.shape), np.empty(values.shape, np.uint8)
    for rows, columns in iter_tiles(*values.shape):
        tile, tile_likelihood = values[rows, columns], likelihood[rows, columns]
        lower, upper = tile_likelihood.compute_cdf_interval(tile, grid)
        uniform = rng.random(tile.shape)
        z = compute_quantile_residuals(lower, upper, uniform)
        scores = lower + uniform * (upper - lower)
        bins[rows, columns] = np.fmin(BIN_COUNT * scores, BIN_COUNT - 1)
        residuals.add(rows, columns, z, _compute_offsets(tile_likelihood))
    return residuals, find_reuse(bins, residuals.by_draw.sums)


def compute_p_values(residuals: ResidualAccumulator, reuse: Reuse | None) -> dict[str, float]:
    """The p-value of each test, by its name."""
    return residuals.compute_p_values() | {"reuse": reuse.p_value if reuse else 1.0}


def _estimate_fine_grid(sample: Array, likelihood: Likelihood) -> Grid | None:
    """The grid to which continuous values were rounded, if that keeps nearly all their noise."""
    grid = None if likelihood.is_discrete else estimate_grid(sample)
    if not (grid and grid.is_certain):
        return None
    lower, upper = likelihood.compute_cdf_interval(sample, grid)
    return grid if (upper - lower).mean() < MAX_CELL_PROBABILITY else None


def _compute_offsets(likelihood: Likelihood) -> Array:
    """How many noise sds each draw's distribution lies above the average one at its point.

    They come from each draw's cdf at one fixed value, so they need no mean or variance.
    """
    medians = {name: np.median(array, axis=0) for name, array in likelihood.parameters.items()}
    # Any central value suffices, if it is the same for all draws.
    location = Likelihood(likelihood.family, medians).call("median")
    cdf = np.nan_to_num(likelihood.call("cdf", location), nan=0.5)
    offsets = -ndtri(np.clip(cdf, 1e-4, 1 - 1e-4))
    offsets -= offsets.mean(axis=0)
    return np.where(np.abs(offsets) > 1e-9, offsets, 0)


def summarize_residuals(residuals: ResidualAccumulator) -> dict[str, tuple[Any, ...]]:
    """The statistics of each test, by the test's name."""
    index = residuals.compute_ecdf_p_values().argmin()
    statistics: dict[str, tuple[Any, ...]] = {
        "location": (residuals.mean,),
        "dispersion": (residuals.mean_square,),
        "shape": (residuals.ecdf_counts[index] / residuals.size, ndtr(ECDF_GRID[index])),
        "extreme": (residuals.max_residual,),
        "alignment": (1 + residuals.slope,),
    }
    for dependence_test, moment_test, margin in (
        ("across draws", "one point", residuals.by_point),
        ("across points", "one draw", residuals.by_draw),
    ):
        same_sign_fraction = margin.same_sign_count / max(margin.pair_count, 1)
        statistics[dependence_test] = margin.sums @ margin.sums / residuals.size, same_sign_fraction
        index = margin.compute_moment_p_values().argmin()
        moments = margin.sums[index] / margin.length, margin.squares[index] / margin.length
        statistics[moment_test] = index, *moments
    return statistics


def compute_detectable_effects(
    sample: Array, likelihood: Likelihood, size: int, test_alpha: float
) -> tuple[float, float, float]:
    """For ``size`` values: the detectable shift and sd error, and the information on location."""
    interval = likelihood.compute_cdf_interval(sample)
    location_information, scale_information = compute_relative_information(*interval)
    response, margin, tail = np.sqrt(scale_information), 1.0, test_alpha / 2
    if likelihood.is_discrete and scale_information < 1:
        mean, variance, *higher_moments = likelihood.call("stats", moments="mvsk")
        with np.errstate(all="ignore"):
            standardized = (sample - mean) / np.sqrt(variance)
            response = compute_dispersion_response(*interval, standardized, *higher_moments)
        # A shift of counts also changes their variance and skew, which the formulas omit.
        margin = POWER_MARGIN
    shift = margin * (ndtri(POWER) - ndtri(tail)) / np.sqrt(size * location_information)
    sd_error = margin * (np.sqrt(chdtri(size, tail) / chdtri(size, POWER)) - 1) / response
    return float(shift), float(sd_error), location_information
