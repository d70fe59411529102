"""Beta-binomial tests of the number of curves beyond each edge of a band."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import betabinom

from ...core.parameters import Array
from ...stats import band_edges
from ...stats.band_edges import INWARD, OUTWARD
from ..shared.likelihood import iter_column_blocks


@dataclass(frozen=True, eq=False)
class Analysis:
    """A band against its curves.

    Attributes:
        expected_edges: The curves' own quantiles, shaped (edge, point) as ``edges`` is.
        counts: The curves beyond each edge, then beyond or on it: (side, edge, point).
        is_rejected: For each of those counts, whether the edge is too far in or too far out.
        allowed_tails: The smallest and the largest fraction of the curves that pass.
        matches_quantile_rule: Whether a standard rule could give these edges from these curves.
    """

    edges: Array
    curves: Array
    level: float
    expected_edges: Array
    counts: Array
    is_rejected: Array
    allowed_tails: tuple[float, float]
    matches_quantile_rule: bool


def analyze_band(
    edges: Array, curves: Array, level: float, band_draw_count: float, alpha: float
) -> Analysis:
    (curve_count, point_count), tail = curves.shape, (1 - level) / 2
    counts, expected_edges = np.empty((2, 2, point_count), np.intp), np.empty((2, point_count))
    ranks = np.array([tail, 1 - tail]) * (curve_count - 1)
    weights = ranks[:, None] % 1
    for columns in iter_column_blocks(curve_count, point_count):
        # One sort of contiguous columns is faster than a selection for each quantile.
        block = np.array(curves[:, columns], order="F")
        block.sort(axis=0)
        tolerance = band_edges.compute_rounding_tolerance(edges, block)
        counts[..., columns] = band_edges.count_outside(edges[:, columns], block, tolerance)
        below, above = block[np.floor(ranks).astype(int)], block[np.ceil(ranks).astype(int)]
        expected_edges[:, columns] = (1 - weights) * below + weights * above
    # Each point has two edges, each with two one-sided tests.
    test_alpha = alpha / (4 * point_count)
    inner_pmf, outer_pmf = (
        betabinom.pmf(np.arange(curve_count + 1), curve_count, rank, band_draw_count + 1 - rank)
        for rank in band_edges.get_quantile_rank_bounds(band_draw_count, tail)
    )
    max_count = curve_count - int(np.count_nonzero(np.cumsum(inner_pmf[::-1]) <= test_alpha))
    min_count = int(np.count_nonzero(np.cumsum(outer_pmf) <= test_alpha))
    is_rejected = np.array([counts[INWARD] > max_count, counts[OUTWARD] < min_count])
    allowed_tails = min_count / curve_count, max_count / curve_count
    inner_rank, outer_rank = band_edges.get_quantile_rank_bounds(curve_count, tail)
    matches = bool(counts[INWARD].max() < inner_rank and counts[OUTWARD].min() >= outer_rank)
    return Analysis(
        edges, curves, level, expected_edges, counts, is_rejected, allowed_tails, matches
    )
