"""Snapshots of a fit's input data, so that fits of different data are never compared.

A snapshot is an array, a :class:`SparseInput` or a dict of snapshots, whatever container the data
came in. Comparisons read nothing else.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.formatting import format_count, format_names
from ..core.parameters import Array


@dataclass(frozen=True, eq=False)
class SparseInput:
    """A graph or other sparse matrix: its non-zero entries, and its areas' ids if it has any."""

    shape: tuple[int, ...]
    entries: Mapping[tuple[int, int], float]
    ids: tuple[str, ...] | None = None


type Snapshot = Array | SparseInput | dict[str, "Snapshot"]


def snapshot_inputs(inputs: Mapping[str, Any]) -> dict[str, Snapshot]:
    """Return a copy of the inputs as snapshots."""
    if not isinstance(inputs, Mapping):
        raise InputError(
            f'inputs must be a dict such as {{"counts": y}}, not a {type(inputs).__name__}'
        )
    return {str(name): _create_snapshot(value) for name, value in inputs.items()}


def format_input_differences(a: Mapping[str, Snapshot], b: Mapping[str, Snapshot]) -> list[str]:
    """Return a line for each input that both fits record and that differs between them."""
    return [line for name in a if name in b for line in _iter_differences(name, a[name], b[name])]


def _create_snapshot(value: Any) -> Snapshot:
    if isinstance(value, SparseInput):
        return value
    if hasattr(value, "tocoo"):
        return _create_sparse_input(value)
    for attribute in ("id_order", "unique_ids", "ids"):  # libpysal's W, its Graph, and any other
        if hasattr(value, attribute) and hasattr(value, "sparse"):
            return _create_sparse_input(value.sparse, getattr(value, attribute))
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        return snapshot_inputs(dict(value))
    if is_dataclass(value) and not isinstance(value, type):
        return snapshot_inputs({field.name: getattr(value, field.name) for field in fields(value)})
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    try:
        array = np.array(value)
    except ValueError:  # rows of unequal length, such as lists of neighbours
        return {str(index): _create_snapshot(row) for index, row in enumerate(value)}
    if array.dtype.kind == "O":
        array = np.array([_convert_to_scalar(item) for item in array.flat]).reshape(array.shape)
    return array


def _convert_to_scalar(item: Any) -> Any:
    """Return a number or a string that identifies ``item``, without a memory address."""
    if isinstance(item, int | float | str | np.generic):
        return item
    if hasattr(item, "dist") and hasattr(item, "kwds"):  # a frozen SciPy distribution
        return f"{item.dist.name}{item.args}{sorted(item.kwds.items())}"
    if hasattr(item, "__qualname__"):
        return item.__qualname__
    if " at 0x" in str(item):
        return f"{type(item).__qualname__}{getattr(item, '__dict__', '')}"
    return str(item)


def _create_sparse_input(matrix: Any, ids: Any = None) -> SparseInput:
    from scipy.sparse import coo_array

    coo = coo_array(matrix, dtype=float, copy=True)
    coo.sum_duplicates()
    coo.eliminate_zeros()
    weights = coo.data
    # libpysal standardises a graph's rows in place, which leaves it the same graph.
    if np.allclose(weights * np.bincount(coo.row)[coo.row], 1):
        weights = np.ones_like(weights)
    indices = zip(coo.row.tolist(), coo.col.tolist(), strict=True)
    entries = dict(zip(indices, weights.tolist(), strict=True))
    ids = None if ids is None else tuple(map(str, ids))
    has_default_ids = ids == tuple(map(str, range(coo.shape[0])))
    return SparseInput(coo.shape, entries, None if has_default_ids else ids)


def _iter_differences(name: str, a: Snapshot, b: Snapshot) -> Iterator[str]:
    if isinstance(a, dict) and isinstance(b, dict):
        for side, keys in (("a", a.keys() - b.keys()), ("b", b.keys() - a.keys())):
            if keys:
                yield f"{name}: only {side} has {format_names(sorted(keys))}"
        yield from (f"{name}.{line}" for line in format_input_differences(a, b))
    elif isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        yield from _iter_array_differences(name, a, b)
    elif isinstance(a, SparseInput) or isinstance(b, SparseInput):
        if (graph_a := _as_sparse(a)) and (graph_b := _as_sparse(b)):
            yield from _iter_graph_differences(name, graph_a, graph_b)
        else:
            yield f"{name}: a graph in one fit, and something else in the other"
    else:
        array_a, array_b = (_stack_columns(x) if isinstance(x, dict) else x for x in (a, b))
        if array_a is None or array_b is None:
            yield f"{name}: a dict in one fit, and an array in the other"
        else:
            yield from _iter_array_differences(name, array_a, array_b)


def _as_sparse(value: Snapshot) -> SparseInput | None:
    if isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "biuf":
        return _create_sparse_input(value)
    return value if isinstance(value, SparseInput) else None


def _stack_columns(table: dict[str, Snapshot]) -> Array | None:
    """Return a data frame's columns as a matrix, or ``None`` if their shapes differ."""
    columns = [column for column in table.values() if isinstance(column, np.ndarray)]
    is_matrix = len(columns) == len(table) and len({column.shape for column in columns}) == 1
    return np.stack(columns, axis=-1) if is_matrix else None


def _iter_array_differences(name: str, a: Array, b: Array) -> Iterator[str]:
    if a.shape != b.shape:
        yield f"{name}: shape {a.shape} in a, {b.shape} in b"
        return
    if a.dtype.kind == b.dtype.kind == "f":
        narrower_dtype = min(a.dtype, b.dtype, key=lambda dtype: dtype.itemsize)
        with np.errstate(over="ignore"):
            a, b = a.astype(narrower_dtype), b.astype(narrower_dtype)
    indices = np.argwhere((a != b) & ((a == a) | (b == b)))  # NaN equals NaN here
    if a.ndim == 0 and len(indices):
        yield f"{name}: {a} in a, {b} in b"
    elif len(indices):
        examples = [f"{i.tolist()} is {a[*i]} in a and {b[*i]} in b" for i in indices[:3]]
        count = format_count(len(indices), "entry differs", "entries differ")
        yield f"{name}: {count} of {a.size:,}: {'; '.join(examples)}"


def _iter_graph_differences(name: str, a: SparseInput, b: SparseInput) -> Iterator[str]:
    if a.ids and b.ids and set(a.ids) != set(b.ids):
        for side, ids in (("a", set(a.ids) - set(b.ids)), ("b", set(b.ids) - set(a.ids))):
            if ids:
                count = format_count(len(ids), "area")
                yield f"{name}: {count} only in {side}: {format_names(sorted(ids))}"
        return
    if a.shape != b.shape:
        yield f"{name}: shape {a.shape} in a, {b.shape} in b"
        return
    edges_a, edges_b = _get_edges(a, a.ids or b.ids), _get_edges(b, b.ids or a.ids)
    shared = list(edges_a.keys() & edges_b.keys())
    is_equal = np.isclose(
        [edges_a[e] for e in shared], [edges_b[e] for e in shared], rtol=1e-6, atol=0
    )
    for description, edges in (
        ("only in a", edges_a.keys() - edges_b.keys()),
        ("only in b", edges_b.keys() - edges_a.keys()),
        ("of another weight", {shared[index] for index in np.flatnonzero(~is_equal)}),
    ):
        if undirected := sorted((i, j) for i, j in edges if i <= j or (j, i) not in edges):
            pairs = format_names([f"{i} – {j}" for i, j in undirected])
            yield f"{name}: {format_count(len(undirected), 'edge')} {description}: {pairs}"


def _get_edges(graph: SparseInput, ids: Sequence[Any] | None) -> dict[tuple[Any, Any], float]:
    ids = ids or range(max(graph.shape))
    return {(ids[i], ids[j]): weight for (i, j), weight in graph.entries.items()}
