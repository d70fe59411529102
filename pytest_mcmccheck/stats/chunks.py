"""Statistics of a large matrix, computed in chunks so that temporary arrays stay small."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..core.parameters import Array

MAX_CHUNK_VALUES = 2_000_000


def iter_slices(length: int, chunk_length: int) -> Iterator[slice]:
    """Consecutive slices of at most ``chunk_length`` items that cover ``range(length)``."""
    for start in range(0, length, chunk_length):
        yield slice(start, min(start + chunk_length, length))


def map_column_chunks(
    function: Callable[[slice], Sequence[Array]], shape: tuple[int, ...]
) -> Sequence[Array]:
    """Apply a column-wise ``function`` to slices of the columns of a matrix of this ``shape``.

    ``function`` returns arrays with the columns on the last axis, along which they are joined.
    """
    row_count, column_count = shape
    if row_count * column_count <= MAX_CHUNK_VALUES:
        return function(slice(0, column_count))
    outputs: list[Array] = []
    for columns in iter_slices(column_count, max(1, MAX_CHUNK_VALUES // row_count)):
        parts = function(columns)
        outputs = outputs or [
            np.empty((*part.shape[:-1], column_count), part.dtype) for part in parts
        ]
        for output, part in zip(outputs, parts, strict=True):
            output[..., columns] = part
    return outputs


class RunningMoments:
    """The mean and variance along the first axis of all chunks added so far."""

    def __init__(self) -> None:
        self._row_count = 0
        self.mean: Array = np.zeros(())
        self.variance: Array = np.zeros(())

    def add_rows(self, rows: Array) -> None:
        """Merge the moments of one chunk."""
        self._row_count += len(rows)
        weight, difference = len(rows) / self._row_count, rows.mean(axis=0) - self.mean
        between_chunks = (1 - weight) * weight * difference**2
        self.variance = (1 - weight) * self.variance + weight * rows.var(axis=0) + between_chunks
        self.mean = self.mean + weight * difference
