"""Single-step min-p adjustment from a table of resampled statistics, which may have ties."""

import numpy as np

from ..core.parameters import Array


def count_tail_values(table: Array) -> Array:
    """For each entry, how many in its column are at least as extreme on its side, itself too."""
    counts = np.empty(table.shape, dtype=np.intp)
    for index, column in enumerate(table.T):
        ordered = np.sort(column)
        lower_counts = np.searchsorted(ordered, column, side="right")
        counts[:, index] = np.minimum(lower_counts, len(column) - np.searchsorted(ordered, column))
    return counts


def compute_min_count_cdf(counts: Array) -> Array:
    """The fraction of rows with a tail count of at most 0, 1, 2, ... in any column.

    If the rows are exchangeable, that is the exact adjusted p-value of each count, however the
    columns are tied or correlated.
    """
    return np.bincount(counts.min(axis=1), minlength=len(counts) + 1).cumsum() / len(counts)
