"""ArviZ's netCDF files, read through h5py, since importing xarray adds 50% to a pytest run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....core.errors import InputError
from ....core.parameters import Array, get_labelled_names
from ...arrays import from_mapping
from ...container import Draws
from ...limits import validate_shapes
from ..objects.alignment import Coordinates, align_dimension
from ..objects.xarray import ENSEMBLE_LIBRARIES
from ..sampler_statistics import (
    DEPTH_LIMIT_NAMES,
    STATISTIC_BY_SPELLING,
    get_depth_limit,
    normalize_statistics,
)

LEADING_AXES = ("chain", "draw")
# How netCDF names a dimension that has no coordinate values.
NO_COORDINATES = "This is a netCDF dimension but not a netCDF variable"


def read_netcdf_groups(posterior: Any, sample_stats: Any | None) -> Draws:
    """Return the posterior group with its labels, and the statistics that checks use."""
    variables = _find_variables(posterior)
    if not variables:
        raise InputError("its posterior has no variable with the dimensions chain and draw")
    stats = {name: x for name, x in (sample_stats or {}).items() if name in STATISTIC_BY_SPELLING}
    for name, dataset in stats.items():
        if missing := [axis for axis in LEADING_AXES if axis not in _get_dimensions(dataset)]:
            raise InputError(f"the sampler statistic {name!r} lacks the dimension {missing[0]!r}")
    validate_shapes(map(_get_shape, (*variables.values(), *stats.values())), len(LEADING_AXES))
    _validate_draw_order(posterior)
    is_ensemble = _decode_text(posterior.attrs.get("inference_library")) in ENSEMBLE_LIBRARIES
    arrays = {name: _read_values(dataset) for name, dataset in variables.items()}
    draws = from_mapping(arrays, ("walker", "draw") if is_ensemble else LEADING_AXES)
    attributes = {
        name: [*map(_decode_text, np.ravel(group.attrs[name]))]
        for group in filter(None, (posterior, sample_stats))
        for name in DEPTH_LIMIT_NAMES
        if name in group.attrs
    }
    variable = next(iter(variables.values()))
    aligned = {name: _read_aligned(dataset, variable) for name, dataset in stats.items()}
    return replace(
        draws,
        labels={
            name: get_labelled_names(name, _read_labels(variables[name]))
            for name in draws.variables
        },
        stats=normalize_statistics(aligned, get_depth_limit(attributes)),
    )


def _read_aligned(statistic: Any, variable: Any) -> Array:
    """Return the values of ``statistic`` for the chains and draws that ``variable`` has."""
    indices = [
        align_dimension(axis, _read_coordinates(variable, axis), _read_coordinates(statistic, axis))
        for axis in LEADING_AXES
    ]
    return _read_values(statistic)[np.ix_(*indices)]


def _read_coordinates(dataset: Any, axis: str) -> Coordinates:
    index = _get_dimensions(dataset).index(axis)
    scale = dataset.dims[index][0]
    return scale[...] if _has_coordinates(scale) else int(dataset.shape[index])


def _find_variables(group: Any) -> dict[str, Any]:
    variables = {
        name: member
        for name, member in group.items()
        if hasattr(member, "dims") and "draw" in _get_dimensions(member)
    }
    for name, dataset in variables.items():
        if "chain" not in _get_dimensions(dataset):
            raise InputError(f"{name!r} has draws, but lacks the dimension 'chain'")
    return variables


def _validate_draw_order(posterior: Any) -> None:
    """Shuffled draws would appear independent, and concatenated runs as one chain."""
    numbers = posterior.get("draw")
    if numbers is not None and _has_coordinates(numbers) and (numbers[1:] <= numbers[:-1]).any():
        raise InputError(
            "the values of 'draw' repeat or are out of order. Sort by them, or join runs along "
            "'chain'."
        )


def _get_shape(dataset: Any) -> tuple[int, ...]:
    dimensions = _get_dimensions(dataset)
    sizes = sorted(
        zip(dimensions, dataset.shape, strict=True), key=lambda x: x[0] not in LEADING_AXES
    )
    return tuple(size for _, size in sizes)


def _get_dimensions(dataset: Any) -> list[str]:
    return [axis[0].name.rpartition("/")[2] if len(axis) else "" for axis in dataset.dims]


def _read_values(dataset: Any) -> Array:
    """Return the values as (chain, draw, *shape), decoded as xarray would decode them."""
    values, attributes = dataset[...], dataset.attrs
    if _decode_text(attributes.get("dtype")) == "bool":
        values = values.astype(bool)
    for attribute in {"_FillValue", "missing_value"}.intersection(attributes):
        if (missing := np.isin(values, attributes[attribute])).any():
            values = np.where(missing, np.nan, values)
    if "scale_factor" in attributes or "add_offset" in attributes:
        values = values * attributes.get("scale_factor", 1.0) + attributes.get("add_offset", 0.0)
    dimensions = _get_dimensions(dataset)
    return np.moveaxis(values, [dimensions.index(name) for name in LEADING_AXES], (0, 1))


def _read_labels(dataset: Any) -> list[Sequence[object]]:
    axes = zip(_get_dimensions(dataset), dataset.dims, dataset.shape, strict=True)
    return [_read_axis_labels(axis, size) for name, axis, size in axes if name not in LEADING_AXES]


def _read_axis_labels(axis: Any, size: int) -> Sequence[object]:
    # Dates are stored as offsets, which would make worse labels than indices.
    if len(axis) and _has_coordinates(axis[0]) and "calendar" not in axis[0].attrs:
        labels = [_decode_text(label) for label in axis[0][...]]
        if len(set(labels)) == size:
            return labels
    return range(size)


def _has_coordinates(dimension: Any) -> bool:
    return not _decode_text(dimension.attrs.get("NAME")).startswith(NO_COORDINATES)


def _decode_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
