"""Quantile residuals (Dunn and Smyth, 1996), and exact tests that they are independent normals.

A value's cdf interval runs from P(X < value) to P(X ≤ value). Its length is the point mass.
"""

import numpy as np
from scipy.special import betainc, betaincc, chdtr, chdtrc, ndtr, ndtri

from ..core.parameters import Array
from .multiplicity import adjust_bonferroni

# The smallest probability that can be subtracted from 1.
RESOLUTION = 2.0**-53
MIN_POINT_MASS = 1e-9
# The residuals at which the empirical cdf is compared with the normal cdf.
ECDF_GRID = np.arange(-4, 4.25, 0.5)


def compute_quantile_residuals(lower: Array, upper: Array, uniform: Array | float) -> Array:
    """Normal scores of values whose cdf intervals run from ``lower`` to ``upper``.

    ``uniform`` randomizes within each interval, so that the scores of discrete values are exactly
    standard normal too.
    """
    return ndtri(np.clip(lower + uniform * (upper - lower), RESOLUTION, 1 - RESOLUTION))


def compute_relative_information(lower: Array, upper: Array) -> tuple[float, float]:
    """The fractions of the Fisher information on location and on scale that discreteness leaves.

    Both are 1 for continuous values, and near 0 for counts that are nearly always zero.
    """
    has_mass = upper - lower > MIN_POINT_MASS
    if not has_mass.any():
        return 1.0, 1.0
    first, second = _compute_residual_moments(lower, upper)
    location = np.where(has_mass, first**2, 1).mean()
    scale = np.where(has_mass, (second - 1) ** 2 / 2, 1).mean()
    return float(np.clip(location, RESOLUTION, 1)), float(np.clip(scale, RESOLUTION, 1))


def compute_dispersion_response(
    lower: Array, upper: Array, standardized: Array, skew: Array, excess_kurtosis: Array
) -> float:
    """The fraction of a change in the variance of counts, at a fixed mean, that residuals show.

    Such a change tilts the probabilities by the quadratic in the ``standardized`` values that is
    orthogonal to them. Binary values allow no such change.
    """
    with np.errstate(all="ignore"):
        quadratic = standardized**2 - skew * standardized - 1
        variance = excess_kurtosis + 2 - skew**2
        responses = (_compute_residual_moments(lower, upper)[1] - 1) * quadratic / variance
    is_defined = np.isfinite(responses) & (variance > 1e-6) & (upper - lower > MIN_POINT_MASS)
    return float(np.clip(np.where(is_defined, responses, 0).mean(), RESOLUTION, 1))


def _compute_residual_moments(lower: Array, upper: Array) -> tuple[Array, Array]:
    """The first two moments of each value's residual, which is a normal truncated to (a, b)."""
    a, b = compute_quantile_residuals(lower, upper, 0), compute_quantile_residuals(lower, upper, 1)
    mass = np.maximum(upper - lower, MIN_POINT_MASS)
    pdf_a, pdf_b = (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) for z in (a, b))
    return (pdf_a - pdf_b) / mass, 1 + (a * pdf_a - b * pdf_b) / mass


def estimate_scale_information(predictive: Array) -> float:
    """The relative information on scale, from the ties in a sample of (draws, points)."""
    draw_count, point_count = predictive.shape
    sample = predictive[:: -(-draw_count // 256), :: -(-point_count // 64)]
    lower, upper = (sample[:, None] > sample).mean(axis=1), (sample[:, None] >= sample).mean(axis=1)
    return compute_relative_information(lower, upper)[1]


def compute_normal_p_value(z: Array | float) -> Array:
    """The two-sided p-value of a standard normal."""
    return 2 * ndtr(-np.abs(z))


def compute_chi_square_p_value(squares: Array | float, dof: float) -> Array:
    """The two-sided p-value of a sum of squares."""
    return 2 * np.minimum(chdtr(dof, squares), chdtrc(dof, squares))


def compute_binomial_p_value(count: Array | int, trials: int, p: Array | float) -> Array:
    """The two-sided p-value of a count."""
    lower_tail = np.where(count < trials, betaincc(count + 1, np.maximum(trials - count, 1), p), 1)
    upper_tail = np.where(count > 0, betainc(np.maximum(count, 1), trials - count + 1, p), 1)
    return 2 * np.minimum(lower_tail, upper_tail)


class MarginalSums:
    """The sums and sums of squares of ``count`` draws or points, each of ``length`` residuals."""

    def __init__(self, count: int, length: int) -> None:
        self.length = length
        self.sums, self.squares = np.zeros((2, count))
        # Adjacent residuals within one draw or point, and how many such pairs have equal signs.
        self.pair_count = self.same_sign_count = 0

    def add(self, index: slice, z: Array) -> None:
        """Add residuals with a row for each draw or point in ``index``."""
        self.sums[index] += z.sum(axis=1)
        self.squares[index] += (z**2).sum(axis=1)
        signs = z > 0
        self.same_sign_count += int(np.count_nonzero(signs[:, 1:] == signs[:, :-1]))
        self.pair_count += signs[:, 1:].size

    def compute_moment_p_values(self) -> Array:
        """For each draw or point, the p-value of its mean and variance."""
        mean_p_values = compute_normal_p_value(self.sums / np.sqrt(self.length))
        variance_p_values = compute_chi_square_p_value(self.squares, self.length)
        return adjust_bonferroni(np.minimum(mean_p_values, variance_p_values), 2)

    def compute_dependence_p_values(self) -> Array:
        """A sign test of adjacent residuals, and a chi-square test of the variance of the sums."""
        sign_p_value = compute_binomial_p_value(self.same_sign_count, self.pair_count, 0.5)
        squares = self.sums @ self.sums / self.length
        return np.array([sign_p_value, compute_chi_square_p_value(squares, len(self.sums))])


class ResidualAccumulator:
    """Sufficient statistics of a (draws, points) array of residuals that arrives in tiles."""

    def __init__(self, draw_count: int, point_count: int) -> None:
        self.size = draw_count * point_count
        self.by_draw = MarginalSums(draw_count, point_count)
        self.by_point = MarginalSums(point_count, draw_count)
        self.ecdf_counts = np.zeros(len(ECDF_GRID), dtype=np.int64)
        self.max_residual = self.offset_products = self.offset_squares = 0.0

    def add(self, rows: slice, columns: slice, z: Array, offsets: Array) -> None:
        """Add a tile. ``offsets`` is how far each draw's distribution lies from the average."""
        self.by_draw.add(rows, z)
        self.by_point.add(columns, z.T)
        self.ecdf_counts += [np.count_nonzero(z < value) for value in ECDF_GRID]
        self.max_residual = max(self.max_residual, float(np.abs(z).max()))
        self.offset_products += float((offsets * z).sum())
        self.offset_squares += float((offsets**2).sum())

    @property
    def mean(self) -> float:
        """The mean residual, which should be 0."""
        return float(self.by_point.sums.sum() / self.size)

    @property
    def mean_square(self) -> float:
        """The mean squared residual, which should be 1."""
        return float(self.by_point.squares.sum() / self.size)

    @property
    def slope(self) -> float:
        """Of residuals on offsets: 0 if values follow their own draw, near −1 if they ignore it."""
        return self.offset_products / self.offset_squares if self.offset_squares else 0.0

    def compute_ecdf_p_values(self) -> Array:
        """For each value of ``ECDF_GRID``, the p-value of the number of residuals below it."""
        return compute_binomial_p_value(self.ecdf_counts, self.size, ndtr(ECDF_GRID))

    def compute_p_values(self) -> dict[str, float]:
        """The exact or conservative p-value of each test, adjusted for its own comparisons."""
        tests = {
            "location": compute_normal_p_value(self.mean * np.sqrt(self.size)),
            "dispersion": compute_chi_square_p_value(self.mean_square * self.size, self.size),
            "shape": self.compute_ecdf_p_values(),
            "extreme": adjust_bonferroni(compute_normal_p_value(self.max_residual), self.size),
            "alignment": compute_normal_p_value(self.slope * np.sqrt(self.offset_squares)),
            "across draws": self.by_point.compute_dependence_p_values(),
            "across points": self.by_draw.compute_dependence_p_values(),
            "one point": self.by_point.compute_moment_p_values(),
            "one draw": self.by_draw.compute_moment_p_values(),
        }
        return {name: float(adjust_bonferroni(np.min(p), np.size(p))) for name, p in tests.items()}
