"""Exact tests for random numbers that are reused within a (draws, points) array of residuals.

The input is each residual's uniform score in ``BIN_COUNT`` bins, so a correct array is independent
and uniform. Products of signs over pairs that form no cycle are then independent fair signs, and
their sum is binomial at every lag and for every pair of rows or columns.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import xlogy

from ..core.parameters import Array
from .multiplicity import adjust_bonferroni
from .residuals import compute_binomial_p_value

BIN_COUNT = 256
BLOCK_VALUES = 2**17
# The tests of the flattened array and of all pairs take this many values, rows and columns.
MAX_FLAT_VALUES, MAX_PAIRED_COUNT, MAX_PAIR_LENGTH = 2**18, 2**10, 2**11
# The bins of this many points identify a draw.
KEY_POINT_COUNT = 4
# In draws. They divide the usual chain lengths.
BLOCK_LENGTHS = (1, 2, 5, 10, 25)


class Reuse(NamedTuple):
    """The most significant comparison of one test.

    Attributes:
        kind: The test, such as ``"draw lag"``.
        indices: The lag, the lag and the point or block length, or the two draws or points.
        fraction: The fraction of pairs with equal signs; for ``"repeated draws"``, of draws.
        p_value: Adjusted for the number of comparisons.
    """

    kind: str
    indices: tuple[int, ...]
    fraction: float
    p_value: float


def find_reuse(bins: Array, draw_sums: Array) -> Reuse | None:
    """The most significant reuse, if there is a pair. ``draw_sums`` sums each draw's residuals."""
    tests = [*_test_draw_lags(bins), *_test_flat_lags(bins), *_test_repeated_draws(bins)]
    tests += [*_test_pairs("point pair", bins.T), *_test_pairs("draw pair", bins)]
    tests += _test_block_lags(draw_sums)
    if not tests:
        return None
    best = min(tests, key=lambda test: test.p_value)
    return best._replace(p_value=float(adjust_bonferroni(best.p_value, len(tests))))


def _test_draw_lags(bins: Array) -> Iterator[Reuse]:
    """Every lag between draws, over all points and in each. Chains of n draws show at lag n."""
    draw_count, point_count = bins.shape
    if draw_count < 2:
        return
    pair_counts, width = np.arange(draw_count - 1, 0, -1), max(1, BLOCK_VALUES // draw_count)
    totals, candidates = np.zeros(draw_count - 1), []
    for start in range(0, point_count, width):
        sums = _sum_lagged_products(_get_signs(bins[:, start : start + width].T))
        totals += sums.sum(axis=0, dtype=float)
        scores = np.abs(sums) / np.sqrt(pair_counts, dtype=np.float32)
        point, lag = np.unravel_index(scores.argmax(), scores.shape)
        candidates.append((scores[point, lag], sums[point, lag], int(lag), start + int(point)))
    yield _test_lags("draw lag", totals, pair_counts * point_count)
    _, total, index, point_index = max(candidates)
    comparison_count = len(totals) * point_count
    indices = index + 1, point_index
    yield _test_signs("point's draw lag", indices, total, pair_counts[index], comparison_count)


def _test_flat_lags(bins: Array) -> Iterator[Reuse]:
    """Every lag in row-major order, in which generators fill arrays: streams that overlap."""
    if min(bins.shape) > 1:
        signs = _get_signs(bins.flat[:MAX_FLAT_VALUES])
        yield _test_lags("flat lag", _sum_lagged_products(signs), np.arange(len(signs) - 1, 0, -1))


def _test_block_lags(draw_sums: Array) -> Iterator[Reuse]:
    """Every lag between sums over blocks of draws.

    A Poisson or gamma generator uses a varying number of variates for each value. Equal streams
    then drift apart by some values, but their block sums stay correlated.
    """
    for length in BLOCK_LENGTHS:
        if (count := len(draw_sums) // length) > 1:
            sums = draw_sums[: count * length].reshape(count, length).sum(axis=1)
            products = _sum_lagged_products(np.where(sums > 0, 1.0, -1.0))
            test = _test_lags("block lag", products, np.arange(count - 1, 0, -1))
            yield test._replace(indices=(length * test.indices[0], length))


def _test_pairs(kind: str, bins: Array) -> Iterator[Reuse]:
    """Every pair of rows."""
    signs = _get_signs(bins[:MAX_PAIRED_COUNT, :MAX_PAIR_LENGTH])
    count, length = signs.shape
    if count > 1:
        sums = signs @ signs.T
        np.fill_diagonal(sums, 0)
        first, second = divmod(int(np.abs(sums).argmax()), count)
        total = sums[first, second]
        yield _test_signs(kind, (first, second), total, length, math.comb(count, 2))


def _test_repeated_draws(bins: Array) -> Iterator[Reuse]:
    """The number of draws that repeat an earlier one's bins, which needs few points.

    Draw i does so with probability at most i / keys, so a Poisson's Chernoff bound applies.
    """
    columns = bins[:, :KEY_POINT_COUNT]
    keys = columns @ BIN_COUNT ** np.arange(columns.shape[1], dtype=np.int64)
    count = len(keys) - len(np.unique(keys))
    if expected := math.comb(len(keys), 2) / BIN_COUNT ** columns.shape[1]:
        log_bound = count - expected - xlogy(count, count / expected) if count > expected else 0
        yield Reuse("repeated draws", (), count / len(keys), math.exp(log_bound))


def _get_signs(bins: Array) -> Array:
    return 2 * (bins >= BIN_COUNT // 2).astype(np.float32, order="C") - 1


def _sum_lagged_products(signs: Array) -> Array:
    """The sums at lags 1, 2, ... along the last axis."""
    length = signs.shape[-1]
    size = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(signs, size)
    return np.rint(fft.irfft(spectrum.real**2 + spectrum.imag**2, size)[..., 1:length])


def _test_lags(kind: str, sums: Array, pair_counts: Array) -> Reuse:
    index = int((np.abs(sums) / np.sqrt(pair_counts)).argmax())
    return _test_signs(kind, (index + 1,), sums[index], pair_counts[index], len(sums))


def _test_signs(
    kind: str, indices: tuple[int, ...], total: float, pair_count: int, comparison_count: int
) -> Reuse:
    equal_count = (int(total) + int(pair_count)) // 2
    p_value = compute_binomial_p_value(equal_count, int(pair_count), 0.5)
    adjusted = float(adjust_bonferroni(p_value, comparison_count))
    return Reuse(kind, indices, equal_count / int(pair_count), adjusted)
