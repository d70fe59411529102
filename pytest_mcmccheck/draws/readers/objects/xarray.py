"""Readers of xarray objects, by dimension name."""

import math
from dataclasses import replace
from typing import Any

from ....core.errors import InputError
from ....core.formatting import format_names
from ....core.parameters import DEFAULT_VARIABLE_NAME, get_labelled_names
from ...arrays import from_mapping
from ...axes import AXES, parse_axis_name
from ...container import Draws
from ...limits import validate_shapes, validate_size

# ArviZ calls their walkers chains.
ENSEMBLE_LIBRARIES = ("emcee", "zeus")


def read_data_array(array: Any) -> Draws:
    """Return one variable. Without a name, it is treated as a plain array."""
    dataset = array.to_dataset(name=DEFAULT_VARIABLE_NAME if array.name is None else array.name)
    return replace(
        convert_dataset(dataset.assign_attrs(array.attrs)), is_single_array=array.name is None
    )


def convert_dataset(dataset: Any) -> Draws:
    """Return every variable that has draws, with its coordinates as labels."""
    validate_size(sum(array.size for array in dataset.data_vars.values()), "the dataset")
    dataset = unstack_chains(dataset)
    leading = find_leading_dimensions(dataset)
    axes = list(leading)
    if dataset.attrs.get("inference_library") in ENSEMBLE_LIBRARIES and "walker" not in axes:
        axes = ["walker" if axis == "chain" else axis for axis in axes]
    arrays, omitted = {}, []
    for name, array in dataset.data_vars.items():
        if leading["draw"] not in array.dims:
            omitted.append(name)
        elif missing := [dim for dim in leading.values() if dim not in array.dims]:
            raise InputError(f"{name!r} lacks the dimension {missing[0]!r}, which others have")
        else:
            arrays[str(name)] = array.transpose(*leading.values(), ...)
    validate_shapes((array.shape for array in arrays.values()), len(axes))
    if (draw_index := dataset.indexes.get(leading["draw"])) is not None:
        if not draw_index.is_unique:
            raise InputError(
                f"the values of {leading['draw']!r} repeat, as if runs were concatenated. "
                "Join them along 'chain', or renumber the draws if they are one run."
            )
        # Shuffled draws would appear independent.
        if draw_index.dtype.kind in "iuf" and not draw_index.is_monotonic_increasing:
            arrays = {name: array.sortby(leading["draw"]) for name, array in arrays.items()}
    draws = from_mapping(arrays, axes)
    labels = {name: _get_labels(name, arrays[name], len(axes)) for name in draws.variables}
    note = f"omitted, since they have no draw dimension: {format_names(omitted)}"
    return replace(draws, labels=labels, notes=(note,) if omitted else ())


def find_leading_dimensions(dataset: Any) -> dict[str, Any]:
    """Return the dimension for each of the axes chain, walker and draw that ``dataset`` has."""
    dimensions = {}
    # Exact names take precedence, since a model may have a dimension called "step" or "chains".
    for axis in AXES:
        matches = [axis] if axis in dataset.dims else []
        if not ("draw" in dataset.dims and "chain" in dataset.dims) or axis == "walker":
            matches += [dim for dim in dataset.dims if parse_axis_name(dim) == axis]
        if matches:
            dimensions[axis] = matches[0]
    if "draw" not in dimensions:
        raise InputError(
            f"no dimension is called 'draw'; there are: {format_names([*dataset.dims]) or 'none'}. "
            "Rename them to 'chain' and 'draw', or pass plain arrays."
        )
    return dimensions


def unstack_chains(dataset: Any) -> Any:
    """Undo the stacking of chains and draws into one dimension by ``az.extract``."""
    for dimension in dataset.dims:
        index = dataset.indexes.get(dimension)
        if index is not None and index.nlevels > 1 and "draw" in map(parse_axis_name, index.names):
            shape = index.remove_unused_levels().levshape
            if not index.is_unique or len(index) != math.prod(shape):
                raise InputError(
                    f"{dimension!r} holds a subset of the draws, which is no longer a set of "
                    "chains. Pass the whole fit, or call az.extract without num_samples."
                )
            return dataset.unstack(dimension)
    return dataset


def _get_labels(name: str, array: Any, leading_ndim: int) -> tuple[str, ...]:
    axes = [[*map(str, array[dimension].to_numpy())] for dimension in array.dims[leading_ndim:]]
    distinct = [axis if len(set(axis)) == len(axis) else range(len(axis)) for axis in axes]
    return get_labelled_names(name, distinct)
