"""Finding, restoring and replacing the arrays in users' nested containers and objects."""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import fields, is_dataclass
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .parameters import Array

type Path = tuple[Any, ...]

# Nested objects are traversed to this depth only, since a compiled model may hold thousands.
MAX_OBJECT_DEPTH = 3
SCALAR_TYPES = (int, float, np.number, np.bool_)


def _iter_nodes(
    data: Any, path: Path = (), ancestor_ids: tuple[int, ...] = (), depth: int = 0
) -> Iterator[tuple[Path, Any]]:
    """``data`` and, recursively, its items and attributes. ``ancestor_ids`` breaks cycles."""
    if isinstance(data, str | type | ModuleType) or id(data) in ancestor_ids:
        return
    yield path, data
    children: Any
    if isinstance(data, Mapping):
        children = data.items()
    elif isinstance(data, list | tuple):
        children = () if _is_scalar_list(data) else enumerate(data)
    elif isinstance(data, SCALAR_TYPES) or hasattr(data, "__array__") or depth == MAX_OBJECT_DEPTH:
        return
    else:
        names = [field.name for field in fields(data)] if is_dataclass(data) else ()
        slots = {name: getattr(data, name, None) for name in names}
        children, depth = getattr(data, "__dict__", slots).items(), depth + 1
    for key, child in children:
        yield from _iter_nodes(child, (*path, key), (*ancestor_ids, id(data)), depth)


def _as_array(node: Any) -> Array | None:
    """``node`` as an array of numbers, sharing its memory if it can."""
    if not (isinstance(node, SCALAR_TYPES) or hasattr(node, "__array__") or _is_scalar_list(node)):
        return None
    try:
        array = np.asarray(node)
    except TypeError, ValueError, RuntimeError:
        # Tensors on a GPU or with gradients cannot be converted, nor can ragged arrays.
        return None
    return array if array.dtype.kind in "biuf" else None


def _is_scalar_list(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(item, SCALAR_TYPES) for item in data)


def snapshot_data(data: Any) -> Callable[[], None]:
    """A function that undoes all later writes to ``data``.

    A copy would be simpler, but data may hold compiled models, or be a key to a kernel's cache.
    """
    actions: list[Callable[[], Any]] = []
    for _, node in _iter_nodes(data):
        if isinstance(node, list):
            actions.append(partial(node.__setitem__, slice(None), node.copy()))
        elif hasattr(type(node), "iloc"):
            actions.append(partial(_restore_pandas, node, node.copy()))
        elif (array := _as_array(node)) is not None:
            if array.flags.writeable:
                actions.append(partial(np.copyto, array, array.copy()))
        elif isinstance(attributes := getattr(node, "__dict__", node), dict):
            actions.append(partial(attributes.update, attributes.copy()))

    def restore() -> None:
        for action in actions:
            action()

    return restore


def _restore_pandas(frame: Any, snapshot: Any) -> None:
    if not frame.equals(snapshot):
        vars(frame).update(vars(snapshot.copy()))


def find_arrays(data: Any) -> dict[Path, Array]:
    """Each number, array and list of numbers in the data, by its path of keys."""
    return {
        path: array for path, node in _iter_nodes(data) if (array := _as_array(node)) is not None
    }


def count_values(data: Any, shared_with: Any = None) -> int:
    """The number of values in ``data``, counting a buffer once, or not at all if it is shared."""
    shared, buffers = _index_buffers(shared_with), _index_buffers(data)
    return sum(array.size for key, array in buffers.items() if key not in shared)


def _index_buffers(data: Any) -> dict[tuple[int, int], Array]:
    return {(array.ctypes.data, array.size): array for array in find_arrays(data).values()}


def map_arrays(function: Callable[[Any], Any], data: Any) -> Any:
    """A copy of ``data`` with ``function`` applied to each array, number or list of numbers.

    Dicts, sequences, dataclasses and namespaces are traversed. Other objects are not copied.
    """
    if isinstance(data, type):
        return data
    if isinstance(data, dict):
        mapped: Any = copy(data)
        mapped.update({key: map_arrays(function, value) for key, value in data.items()})
        return mapped
    if is_dataclass(data) or isinstance(data, SimpleNamespace):
        mapped = copy(data)
        for name in [field.name for field in fields(data)] if is_dataclass(data) else vars(data):
            object.__setattr__(mapped, name, map_arrays(function, getattr(data, name, None)))
        return mapped
    is_number_list = isinstance(data, list) and all(isinstance(item, int | float) for item in data)
    if is_number_list or hasattr(data, "shape") or isinstance(data, int | float):
        return function(data)
    if isinstance(data, tuple | list):
        return getattr(data, "_make", type(data))([map_arrays(function, item) for item in data])
    return data
