"""Summary statistics of each replica's data, the predictors of its posterior."""

from collections.abc import Iterable
from itertools import islice, permutations
from typing import Any

import numpy as np

from ...core.model import Replicas
from ...core.parameters import Array
from ...core.tree_utils import Path, find_arrays

MAX_COLUMNS = 256
MAX_REGRESSIONS = 4
MAX_COVARIATES = 20


def _group_arrays(replicas: Replicas) -> dict[Path, Any]:
    """For each array in the data, its value in each replica."""
    if replicas.model.batched:
        arrays = find_arrays(replicas.data).items()
        return {path: array for path, array in arrays if array.shape[:1] == (replicas.count,)}
    if all(data is replicas.data[0] for data in replicas.data):
        replica_arrays = [find_arrays(replicas.data[0])] * replicas.count
    else:
        replica_arrays = [find_arrays(data) for data in replicas.data]
    paths = dict.fromkeys(path for arrays in replica_arrays for path in arrays)
    return {path: [arrays.get(path, np.empty(0)) for arrays in replica_arrays] for path in paths}


class SummaryStatistics:
    """A set of summary statistics, selected on a pilot sample.

    An array that differs between replicas gives its moments and size, and its elements if its shape
    is always the same. A vector also gives its least-squares fit to any array of as many rows.
    Anything else in the data is ignored, which can only reduce the power.
    """

    def __init__(self, chunks: Iterable[Replicas]) -> None:
        first_arrays: dict[Path, Array] = {}
        shapes: dict[Path, set[tuple[int, ...]]] = {}
        varying_paths: set[Path] = set()
        for replicas in chunks:
            for path, arrays in _group_arrays(replicas).items():
                first = first_arrays.setdefault(path, arrays[0])
                shapes.setdefault(path, set()).update(array.shape for array in arrays)
                if any(
                    array is not first and not np.array_equal(array, first, equal_nan=True)
                    for array in arrays
                ):
                    varying_paths.add(path)
        paths = [path for path in shapes if path in varying_paths][: MAX_COLUMNS // 4]
        self._shapes = {
            path: shapes[path].pop() if len(shapes[path]) == 1 else None for path in paths
        }

    def compute_values(self, replicas: Replicas) -> Array:
        """A finite matrix with a row for each replica."""
        arrays_by_path = _group_arrays(replicas) if self._shapes else {}
        columns, stacks = [np.empty((replicas.count, 0))], []
        with np.errstate(all="ignore"):
            for path, shape in self._shapes.items():
                arrays = arrays_by_path.get(path, [np.empty(0)] * replicas.count)
                if shape is None:
                    columns.append(
                        np.vstack([_compute_moments(array.reshape(1, -1)) for array in arrays])
                    )
                    continue
                if isinstance(arrays, list) or arrays.shape[1:] != shape:
                    arrays = [item if item.shape == shape else np.zeros(shape) for item in arrays]
                stacks.append(_zero_overflows(np.asarray(arrays, dtype=float)))
                columns += self._summarise_stack(stacks[-1])
            pairs = (pair for pair in permutations(stacks, 2) if _is_regression(*pair))
            columns += [_fit_least_squares(*pair) for pair in islice(pairs, MAX_REGRESSIONS)]
        return _zero_overflows(np.hstack(columns))

    def _summarise_stack(self, values: Array) -> list[Array]:
        flat = values.reshape(len(values), -1)
        if flat.shape[1] <= 1:
            return [flat]
        max_width = MAX_COLUMNS // len(self._shapes)
        parts = [flat, *(values.mean(axis=axis) for axis in (1, 2) if values.ndim == 3)]
        return [_compute_moments(flat), *(_bin_columns(part, max_width) for part in parts)]


def _zero_overflows(values: Array) -> Array:
    return np.where(np.abs(values) < 1e100, values, 0)


def _is_regression(x: Array, y: Array) -> bool:
    if y.ndim != 2 or x.shape[:2] != y.shape:
        return False
    return x[0, 0].size < min(y.shape[1] - 1, MAX_COVARIATES)


def _fit_least_squares(x: Array, y: Array) -> Array:
    """Each replica's slopes, intercept and residual sd."""
    design = np.concatenate([x.reshape(*y.shape, -1), np.ones((*y.shape, 1))], axis=-1)
    gram = design.mT @ design
    # A small ridge penalty handles an x that already has a column of ones.
    gram += np.eye(gram.shape[-1]) * (1e-9 * gram + 1e-100)
    coefficients = np.linalg.solve(gram, design.mT @ y[..., None])
    return np.column_stack(
        [coefficients[..., 0], (y - (design @ coefficients)[..., 0]).std(axis=1)]
    )


def _compute_moments(rows: Array) -> Array:
    if rows.size == 0:
        return np.zeros((len(rows), 6))
    rows = rows.astype(float)
    means = [part.mean(axis=1) for part in (rows, rows**2, np.log(np.abs(rows) + (rows == 0)))]
    size = np.full(len(rows), rows.shape[1])
    return np.column_stack([*means, rows.std(axis=1), np.median(rows, axis=1), size])


def _bin_columns(rows: Array, max_width: int) -> Array:
    """Sums of adjacent columns, if there are more than ``max_width``."""
    width = rows.shape[1]
    starts = np.arange(max_width) * width // max_width
    return rows if width <= max_width else np.add.reduceat(rows, starts, axis=1)
