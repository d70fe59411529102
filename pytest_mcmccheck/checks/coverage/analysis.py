"""The predictive band and the dispersion of the data: in sample, held out or leave-one-out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from ...core.parameters import Array
from ...stats import bands
from ...stats.importance import compute_pareto_k_threshold, leave_one_out_weights
from ...stats.residuals import RESOLUTION, compute_quantile_residuals, estimate_scale_information
from ...stats.rounding import Grid
from ..shared.likelihood import Likelihood, iter_column_blocks
from .dispersion import Dispersion, ResidualScatter, estimate_likelihood_information

# Enough posterior draws to estimate each point's residual and leverage.
MAX_LEVERAGE_DRAWS = 1000
# Neighbours predict each other, which correlates their leave-one-out residuals. For pairs, chains
# and maps (any diagonally dominant precision) that at most doubles the variance of their squares.
LEAVE_ONE_OUT_DOF_PER_POINT = 0.5
# The most that the mean residual, of expected square 1, adds to a test for underdispersion.
MAX_MEAN_SQUARE = 4


class Method(StrEnum):
    """How the observations relate to the fit. The value is the band's name in messages."""

    IN_SAMPLE = "predictive"
    HELD_OUT = "held-out"
    LEAVE_ONE_OUT = "leave-one-out"


@dataclass(frozen=True, eq=False)
class Band:
    """A central predictive band and the observations' ranks. See ``compute_band_statistics``.

    Attributes:
        pareto_k: For leave-one-out, the Pareto k of each point's weights.
        row_counts: For held-out points, how many values of each predictive row are outside.
    """

    observed: Array
    draw_count: int
    level: float
    lower: Array
    upper: Array
    outside_probabilities: Array
    fractions_below: Array
    fractions_above: Array
    ess: Array
    pareto_k: Array | None = None
    row_counts: Array | None = None

    @property
    def method(self) -> Method:
        if self.pareto_k is not None:
            return Method.LEAVE_ONE_OUT
        return Method.IN_SAMPLE if self.row_counts is None else Method.HELD_OUT

    @cached_property
    def is_reliable(self) -> Array:
        """For each point, whether its Pareto k, if any, is within the threshold."""
        if self.pareto_k is None:
            return np.ones(len(self.observed), dtype=bool)
        return self.pareto_k <= compute_pareto_k_threshold(self.draw_count)

    @property
    def unreliable_points(self) -> Array:
        return np.flatnonzero(~self.is_reliable)

    @cached_property
    def outside_points(self) -> Array:
        """The reliable points outside, the farthest first. A point on an edge is inside."""
        distance = np.maximum(self.lower - self.observed, self.observed - self.upper)
        points = np.flatnonzero((distance > 0) & self.is_reliable)
        width = (self.upper - self.lower)[points]
        return points[np.argsort(width / distance[points], kind="stable")]

    @property
    def expected_count(self) -> float:
        """How many new points would fall outside: for counts, less than 1 − level of them."""
        return float(self.outside_probabilities.sum())

    @property
    def count_sd(self) -> float:
        probabilities = self.outside_probabilities
        row_variance = 0 if self.row_counts is None else self.row_counts.var()
        return float(np.sqrt(max(probabilities @ (1 - probabilities), row_variance)))

    @cached_property
    def count_tails(self) -> Array:
        """The probability that at least 0, 1, 2, ... new points fall outside."""
        tails = bands.compute_poisson_binomial_tails(self.outside_probabilities)
        if self.method is Method.LEAVE_ONE_OUT:
            # Points that predict each other fall outside together, at worst always in pairs.
            pairs = bands.compute_poisson_binomial_tails(np.sort(self.outside_probabilities)[::-2])
            return np.append(np.maximum(tails[:-1], pairs.repeat(2)[1 : len(tails)]), 0)
        if self.row_counts is None:
            return tails
        # Held-out points share the fit's error, so they fall outside together, as in the rows.
        frequencies = np.bincount(self.row_counts, minlength=len(tails))
        return np.maximum(tails, np.cumsum(frequencies[::-1])[::-1] / self.draw_count)

    def compute_rank_residuals(self, uniform: Array) -> Array:
        """The quantile residual of each observation, ranked as one more of its draws."""
        weight = self.ess / (self.ess + 1)
        lower, upper = self.fractions_below * weight, 1 - self.fractions_above * weight
        return compute_quantile_residuals(lower, upper, uniform)


def compute_band(observed: Array, predictive: Array, level: float) -> Band:
    """The band of equally weighted draws."""
    statistics = [
        bands.compute_band_statistics(observed[columns], predictive[:, columns], level)
        for columns in iter_column_blocks(*predictive.shape)
    ]
    return Band(observed, len(predictive), level, *np.concatenate(statistics, axis=1))


def round_predictive(predictive: Array, grid: Grid) -> Array:
    """A copy of the draws, rounded to ``grid``."""
    rounded = np.empty(predictive.shape)
    for columns in iter_column_blocks(*predictive.shape):
        rounded[:, columns] = grid.round_values(predictive[:, columns])
    return rounded


def compute_residual_scatter(
    band: Band, dispersion: Dispersion | None, rng: Generator
) -> ResidualScatter:
    """The scatter of the reliable points, corrected for the leverage if that is known."""
    residuals = band.compute_rank_residuals(rng.random(len(band.observed)))[band.is_reliable]
    leverage, count = dispersion.leverage if dispersion else 0, len(residuals)
    squares = count * float(residuals.var()) * (1 + leverage) if count else 0
    return ResidualScatter(squares, min(count * (1 - leverage), count - 1))


def _sum_capped_squares(residuals: Array) -> float:
    """The sum of squares, with the part from the mean capped.

    A skewed band that is far too wide puts all points at one quantile, which is not the median.
    """
    mean_square = float(residuals.sum()) ** 2 / max(len(residuals), 1)
    return float(residuals @ residuals) - max(mean_square - MAX_MEAN_SQUARE, 0)


def estimate_in_sample_dispersion(
    band: Band, likelihood: Likelihood, grid: Grid | None, rng: Generator
) -> Dispersion:
    """Compare the squared residuals with a chi-square on the residual degrees of freedom.

    Under one posterior draw, an observation's quantile residual is standard normal. Its variance
    over the draws is the point's leverage h, which leaves 1 − h for the square of its mean.
    """
    observed, draw_count = band.observed, band.draw_count
    rows = np.linspace(0, draw_count - 1, min(draw_count, MAX_LEVERAGE_DRAWS)).astype(int)
    uniform = rng.random(len(observed))
    residuals, leverage = np.empty((2, len(observed)))
    for columns in iter_column_blocks(len(rows), len(observed)):
        interval = likelihood[rows, columns].compute_cdf_interval(observed[columns], grid)
        z = compute_quantile_residuals(*interval, uniform[columns])
        residuals[columns], leverage[columns] = z.mean(axis=0), np.minimum(z.var(axis=0), 1)
    # The predictive draws have 1 + h times the variance of the noise.
    rank_residuals = band.compute_rank_residuals(uniform) * np.sqrt(1 + leverage)
    dof = max(len(observed) - float(leverage.sum()), 1.0)
    return Dispersion(
        over_ratio=float(residuals @ residuals) / dof,
        under_ratio=max(_sum_capped_squares(rank_residuals), 0) / dof,
        dof=dof,
        upper_tail_dof=dof,
        information=estimate_likelihood_information(likelihood[draw_count // 2], rng),
        max_square=float(ndtri(RESOLUTION)) ** 2,
        leverage=float(leverage.mean()),
    )


def analyze_held_out(band: Band, predictive: Array, rng: Generator) -> tuple[Band, Dispersion]:
    """Rank the data among the predictive rows, with which a correct model makes them exchangeable.

    The rows show the dependence between the points. Their mean squared normal scores give the
    variance and skew of the chi-square that the data's is compared with.
    """
    draw_count, point_count = predictive.shape
    scores = ndtri((np.arange(draw_count + 1) + 0.5) / (draw_count + 1)) ** 2
    scores /= scores.mean()
    ratios, row_counts = np.zeros(draw_count + 1), np.zeros(draw_count, dtype=np.intp)
    for columns in iter_column_blocks(draw_count, point_count):
        block = predictive[:, columns]
        row_counts += ((block < band.lower[columns]) | (block > band.upper[columns])).sum(axis=1)
        values = np.column_stack([band.observed[columns], block.T])
        order = np.lexsort((rng.random(values.shape), values))
        ratios += np.bincount(order.ravel(), np.tile(scores, len(order))) / point_count
    # The data count among the rows, which guards against a tail that the rows happen to lack.
    ratio, deviations = float(ratios[0]), np.minimum(ratios, 2 * ratios[1:].max() - 1) - 1
    variance = float(np.mean(deviations**2))
    dof = 2 / max(variance, 2 / point_count)
    skew = max(float(np.mean(deviations**3)) / variance**1.5, np.sqrt(8 / dof))
    information = estimate_scale_information(predictive)
    dispersion = Dispersion(ratio, ratio, dof, 8 / skew**2, information, float(scores[0]))
    return replace(band, row_counts=row_counts), dispersion


def analyze_leave_one_out(
    observed: Array,
    predictive: Array,
    get_log_likelihood: Callable[[slice], Array],
    level: float,
    rng: Generator,
) -> tuple[Band, Dispersion]:
    """Reweight each point's draws to those of a fit without it.

    A point with unreliable weights may lie anywhere. Each one-sided dispersion test gives it the
    residual that favours the model most; ``Dispersion.get_worst_case`` gives it the opposite.
    """
    draw_count, point_count = predictive.shape
    statistics, pareto_k = [], np.empty(point_count)
    for columns in iter_column_blocks(draw_count, point_count):
        weights, pareto_k[columns] = leave_one_out_weights(get_log_likelihood(columns))
        block = observed[columns], predictive[:, columns]
        statistics.append(bands.compute_weighted_band_statistics(*block, weights, level))
    band = Band(observed, draw_count, level, *np.concatenate(statistics, axis=1))
    band = replace(band, pareto_k=pareto_k)
    residuals = band.compute_rank_residuals(rng.random(len(observed)))[band.is_reliable]
    max_square = float(ndtri(0.5 / (draw_count + 1))) ** 2
    min_ratio = float(residuals @ residuals) / point_count
    max_squares = _sum_capped_squares(residuals) + len(band.unreliable_points) * max_square
    max_ratio = max(max_squares, 0) / point_count
    dof = max(LEAVE_ONE_OUT_DOF_PER_POINT * point_count, 1)
    information = estimate_scale_information(predictive)
    return band, Dispersion(min_ratio, max_ratio, dof, dof, information, max_square)
