"""Ranks and normal scores, which make a statistic invariant to scale and robust to heavy tails."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from ..core.parameters import Array


def compute_normal_scores(series: Array) -> Array:
    """Each value replaced by the normal quantile of its rank among its quantity's values."""
    return sort_and_score(series)[1]


def sort_and_score(series: Array) -> tuple[Array, Array]:
    """Each quantity's sorted values, and their normal scores in the shape of ``series``.

    Tied values share the score of their average rank.
    """
    rows = series.reshape(len(series), -1)
    size = rows.shape[1]
    sorted_rows, order = _sort_rows(rows)
    table = _compute_score_table(size)
    scores = np.empty(rows.size)
    scores[order] = table[::2]
    is_repeat = np.zeros(rows.shape, dtype=bool)
    np.equal(sorted_rows[:, 1:], sorted_rows[:, :-1], out=is_repeat[:, 1:])
    ties = np.flatnonzero(is_repeat | np.roll(is_repeat, -1))
    starts = np.flatnonzero(~is_repeat.take(ties))
    lengths = np.diff(starts, append=len(ties))
    scores[order.take(ties)] = np.repeat(table[2 * (ties[starts] % size) + lengths - 1], lengths)
    return sorted_rows, scores.reshape(series.shape)


def compute_medians(series: Array) -> Array:
    """Each quantity's median, shaped to broadcast against the series, which must be finite."""
    size = series[0].size
    # np.median partitions at three indices, and NumPy has SIMD code only for one.
    rows = np.partition(series.reshape(-1, size), size // 2, axis=1)
    return ((rows[:, : (size + 1) // 2].max(axis=1) + rows[:, size // 2]) / 2)[:, None, None]


def _sort_rows(rows: Array) -> tuple[Array, Array]:
    """Each row sorted, and the index of each sorted value in the flattened ``rows``.

    NumPy's sort is three times as fast as its argsort. The bits of non-negative floats sort as
    integers do, so the index replaces the lowest bits of the key. That can misorder only near-ties,
    which are then detected and sorted again.
    """
    size = rows.shape[1]
    index_mask = (1 << (size - 1).bit_length()) - 1
    with np.errstate(all="ignore"):
        order = np.subtract(rows, rows.min(axis=1, keepdims=True), dtype=np.float64).view(np.int64)
    order &= ~index_mask
    order |= np.arange(size)
    order.sort(axis=1)
    order &= index_mask
    order += np.arange(0, rows.size, size)[:, None]
    sorted_rows = rows.take(order)
    for row in np.flatnonzero(~(sorted_rows[:, 1:] >= sorted_rows[:, :-1]).all(axis=1)):
        values = sorted_rows[row]
        misordered = np.flatnonzero(np.sort(values) != values)
        reordered = misordered[np.argsort(values[misordered])]
        values[misordered], order[row, misordered] = values[reordered], order[row, reordered]
    return sorted_rows, order


@lru_cache(maxsize=4)
def _compute_score_table(size: int) -> Array:
    """Blom's scores for the ranks 1, 1.5, 2, ... size."""
    ranks = np.arange(2, 2 * size + 1) / 2
    return ndtri((ranks - 3 / 8) / (size + 1 / 4))
