"""Construction of draws from arrays and dicts of arrays, to which every source is reduced."""

from collections.abc import Mapping
from typing import Any

from ..core.errors import InputError
from ..core.formatting import format_names
from ..core.parameters import DEFAULT_VARIABLE_NAME, Array, as_real_array, get_element_names
from .axes import Axes, standardize_axes
from .container import Draws
from .limits import get_declared_shape, validate_shapes
from .swapped_axes import detect_swapped_axes


def from_array(source: Any, axes: Axes = None) -> Draws:
    """Return draws whose points are plain arrays."""
    return from_mapping({DEFAULT_VARIABLE_NAME: source}, axes, is_single_array=True)


def from_mapping(
    source: Mapping[Any, Any], axes: Axes = None, *, is_single_array: bool = False
) -> Draws:
    """Return draws whose points are dicts of arrays. They are read-only views, not copies."""
    if len(set(map(str, source))) < len(source):
        raise InputError(
            f"variable names must differ as strings: {format_names([*map(repr, source)])}"
        )
    source = {str(key): values for key, values in source.items()}
    validate_shapes(map(get_declared_shape, source.values()), 2 if axes is None else len(axes))
    labels = {name: "the array of draws" if is_single_array else repr(name) for name in source}
    arrays = {name: as_real_array(values, labels[name]) for name, values in source.items()}
    variables: dict[str, Array] = {}
    label_by_shape: dict[tuple[int, ...], str] = {}
    for name, values in arrays.items():
        values = standardize_axes(values, axes, labels[name])
        label_by_shape.setdefault(values.shape[:3], labels[name])
        if values.size:
            variables[name] = values.reshape(-1, *values.shape[2:])
            variables[name].flags.writeable = False
    if len(label_by_shape) > 1:
        sizes = [f"{label} has {c * w} x {d}" for (c, w, d), label in label_by_shape.items()]
        raise InputError(f"the variables differ in chains x draws: {format_names(sizes)}")
    if not variables:
        raise InputError("there are no draws: the input is empty")
    ((_, walker_count, _),) = label_by_shape
    largest = max(variables, key=lambda name: arrays[name].size)
    notes = detect_swapped_axes(arrays[largest], labels[largest]) if axes is None else ()
    names = {name: get_element_names(name, values.shape[2:]) for name, values in variables.items()}
    return Draws(
        variables, names, walkers=walker_count, is_single_array=is_single_array, notes=notes
    )
