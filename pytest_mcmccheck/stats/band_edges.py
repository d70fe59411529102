"""Bounds on the Monte Carlo error of a correct band's edges.

Every standard quantile rule puts an edge of tail probability p between the order statistics of rank
mp − 1 and mp + 2 of its m draws, counted from that tail's end. The probability beyond an order
statistic is Beta distributed, which bounds the error of any such rule.
"""

import numpy as np
from scipy.special import betainc, betaincc

from ..core.parameters import Array

# The first axis of counts, tail probabilities and errors: an edge too far in, then one too far out.
INWARD, OUTWARD = 0, 1
EDGE_NAMES = ("lower", "upper")


def get_quantile_rank_bounds(draw_count: Array | float, tail: float) -> tuple[Array, Array]:
    """The innermost and outermost rank that a quantile rule gives an edge."""
    return np.minimum(draw_count * tail + 2, draw_count), np.maximum(draw_count * tail - 1, 1)


def compute_rounding_tolerance(edges: Array, curves: Array) -> Array:
    """For each point, the distance from an edge that floating-point rounding can explain."""
    low, median, high = np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
    epsilon = max(np.finfo(x.dtype if x.dtype.kind == "f" else float).eps for x in (edges, curves))
    return max(8 * float(epsilon), 1e-12) * np.abs(median) + 1e-5 * (high - low)


def count_outside(edges: Array, curves: Array, tolerance: Array) -> Array:
    """How many curves lie beyond each edge, then beyond or on it: (2, edge, point)."""
    lower, upper = edges
    return np.array(
        [
            [(curves < lower - tolerance).sum(axis=0), (curves > upper + tolerance).sum(axis=0)],
            [(curves <= lower + tolerance).sum(axis=0), (curves >= upper - tolerance).sum(axis=0)],
        ]
    )


def compute_edge_errors(tail_probabilities: Array, tail: float) -> Array:
    """How much more than ``tail`` lies beyond each edge, then how much less beyond or on it.

    An edge on a count, or on tied draws, is right if ``tail`` lies between its two tail
    probabilities, and then neither error is positive.
    """
    return np.array([tail_probabilities[INWARD] - tail, tail - tail_probabilities[OUTWARD]])


def compute_exceedance_probability(error: Array, side: int, tail: float, min_draws: float) -> Array:
    """The maximum probability that a quantile of ``min_draws`` or more errs by over ``error``."""
    counts = np.geomspace(min_draws, max(min_draws, 10 / tail) * 10, 24)
    rank = get_quantile_rank_bounds(counts, tail)[side]
    error = np.asarray(error)[..., None]
    if side == INWARD:
        return betaincc(rank, counts + 1 - rank, np.minimum(tail + error, 1)).max(axis=-1)
    return betainc(rank, counts + 1 - rank, np.maximum(tail - error, 0)).max(axis=-1)


def compute_central_interval(values: Array, tail: float) -> Array:
    """The quantiles of each column that leave ``tail`` on either side: (edge, point)."""
    return np.quantile(values, [tail, 1 - tail], axis=0)
