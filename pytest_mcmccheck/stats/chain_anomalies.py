"""Statistics of single rows (chains or walkers): holding times, offsets, and shared draws.

A *hold* is a run of equal successive draws, and its length is the holding time.
"""

import numpy as np

from ..core.parameters import Array

BATCH_COUNT = 20
# The interquartile range of a standard normal.
NORMAL_IQR = 1.349
MAX_CORRELATED_ROWS = 1024
MAX_OVERLAP_ROWS, MIN_OVERLAP_LENGTH = 16, 32
# Rejections cannot explain a hold of this many mean holding times and this fraction of a row.
MAX_HOLD_RATIO, MAX_HOLD_FRACTION = 50, 0.05


def find_longest_hold(has_moved: Array) -> tuple[int, int]:
    """The first draw and the length of the longest hold, given which steps moved."""
    edges = np.flatnonzero(np.concatenate([[True], has_moved, [True]]))
    lengths = np.diff(edges)
    return int(edges[lengths.argmax()]), int(lengths.max())


def compute_holding_time_limit(has_moved: Array) -> Array:
    """The holding time that rejections cannot explain. ``has_moved`` is (..., row, step)."""
    draw_count = has_moved.shape[-1] + 1
    mean_holding_time = draw_count / (1 + np.quantile(has_moved.sum(axis=-1), 0.75, axis=-1))
    return np.maximum(MAX_HOLD_RATIO * mean_holding_time, MAX_HOLD_FRACTION * draw_count)


def find_stuck_rows(series: Array) -> Array:
    """For each quantity, the row with its longest hold if that reaches the limit, or else -1.

    A value that the draws return to, such as a count or a point mass at zero, is exempt.
    """
    rows = np.full(len(series), -1)
    # Any hold that reaches the limit contains two of these draws.
    thinned = series[:, :, :: max(1, int(MAX_HOLD_FRACTION * series.shape[2] / 2))]
    candidates = np.flatnonzero((thinned[:, :, 1:] == thinned[:, :, :-1]).any(axis=(1, 2)))
    if not len(candidates):
        return rows
    has_moved = series[candidates, :, 1:] != series[candidates, :, :-1]
    steps = np.arange(1, series.shape[2], dtype=np.int32)
    lengths = (steps - np.maximum.accumulate(has_moved * steps, axis=2)).max(axis=2) + 1
    for index in np.flatnonzero(lengths.max(axis=1) >= compute_holding_time_limit(has_moved)):
        row, values, moves = lengths[index].argmax(), series[candidates[index]], has_moved[index]
        is_held_value = values == values[row, find_longest_hold(moves[row])[0]]
        arrivals, departures = is_held_value[:, 1:] & moves, is_held_value[:, :-1] & moves
        if min(arrivals.sum(), departures.sum()) < 2:
            rows[candidates[index]] = row
    return rows


def find_overlapping_rows(values: Array) -> tuple[int, int] | None:
    """Two rows of one quantity that share a sequence of distinct non-integers, at any offset."""
    paths = [row[np.insert(row[1:] != row[:-1], 0, True)] for row in values[:MAX_OVERLAP_ROWS]]
    for first, path in enumerate(paths):
        segment = path[len(path) // 2 :][:MIN_OVERLAP_LENGTH]
        if len(np.unique(segment[segment != np.round(segment)])) == MIN_OVERLAP_LENGTH:
            for second, other_path in enumerate(paths):
                if second != first and segment.tobytes() in other_path.tobytes():
                    return min(first, second), max(first, second)
    return None


def compute_median_offsets(values: Array) -> Array:
    """Each row's median minus the median of those, in robust within-row sds."""
    lower, medians, upper = np.quantile(values, [0.25, 0.5, 0.75], axis=1)
    robust_sd = np.median(upper - lower) / NORMAL_IQR
    return (medians - np.median(medians)) / robust_sd if robust_sd else np.zeros(len(values))


def find_most_correlated_rows(series: Array) -> tuple[tuple[int, int], float, float]:
    """The two rows whose step signs agree most, their correlation, and its batch-means t statistic.

    It uses steps because the positions of slow, independent chains are often spuriously correlated.
    """
    series = series[:, :MAX_CORRELATED_ROWS]
    after, before = series[:, :, 1:], series[:, :, :-1]
    signs = (after > before).astype(np.float32) - (after < before)
    products = np.tensordot(signs, signs, axes=([0, 2], [0, 2]))
    norms = np.sqrt(np.maximum(products.diagonal(), 1))
    correlations = np.triu(products / np.outer(norms, norms), 1) - np.tri(len(norms)) * 2
    first, second = map(int, np.unravel_index(correlations.argmax(), correlations.shape))
    agreement = (signs[:, first] * signs[:, second]).sum(axis=0)
    batch_sums = np.array([batch.sum() for batch in np.array_split(agreement, BATCH_COUNT)])
    standard_error = max(batch_sums.std(ddof=1), 1) / np.sqrt(BATCH_COUNT)
    return (first, second), float(correlations[first, second]), batch_sums.mean() / standard_error
