"""Readers of pandas objects: a row for each draw, and a column for each quantity."""

from dataclasses import replace
from typing import Any

import numpy as np

from ....core.errors import InputError
from ....core.formatting import format_names
from ....core.parameters import DEFAULT_VARIABLE_NAME, Array
from ...axes import parse_axis_name
from ...container import Draws
from ...limits import validate_shapes
from ..tables.column_roles import CHAIN, WALKER, has_role
from ..tables.columns import convert_columns

SOURCE_NAME = "the data frame"


def read_series(series: Any) -> Draws:
    """Return one quantity. Without a name, it is treated as a plain array."""
    frame = series.to_frame(DEFAULT_VARIABLE_NAME if series.name is None else series.name)
    return replace(read_frame(frame), is_single_array=series.name is None)


def read_frame(frame: Any) -> Draws:
    """Return the draws of a frame, whose columns or index may label chains and draws."""
    validate_shapes([frame.shape], 1, SOURCE_NAME)
    if frame.columns.nlevels > 1:
        raise InputError(f"{SOURCE_NAME} has several levels of column names; flatten them")
    names = frame.columns.map(str)
    if not names.is_unique:
        repeated = format_names(names[names.duplicated()])
        raise InputError(f"{SOURCE_NAME} repeats column names: {repeated}")
    column_axes = {parse_axis_name(name) for name in names}
    levels = {
        axis: frame.index.get_level_values(index)
        for index, name in enumerate(frame.index.names)
        if (axis := parse_axis_name(name))
    }
    if frame.index.nlevels > max(1, len(levels)):
        raise InputError(
            f"the levels of the index are {list(frame.index.names)}, but can only be 'chain', "
            "'walker' and 'draw'. Name them with rename_axis, and unstack any other."
        )
    columns = {name: _convert_column(frame.iloc[:, index]) for index, name in enumerate(names)}
    columns |= {axis: level.to_numpy() for axis, level in levels.items() if axis not in column_axes}
    if not levels and "draw" not in column_axes and frame.index.dtype.kind in "iu":
        has_chains = any(has_role(name, CHAIN, WALKER) for name in names)
        columns = _sort_by_index(columns, frame.index, has_chains)
    return convert_columns(columns, SOURCE_NAME)


def _convert_column(column: Any) -> Array:
    """Return a column as an array, with NaN for pandas' missing values among numbers."""
    column = column.infer_objects()
    if column.dtype.kind in "biuf" and column.hasnans:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    return column.to_numpy()


def _sort_by_index(columns: dict[str, Array], index: Any, has_chains: bool) -> dict[str, Array]:
    """Return the rows in index order, since shuffled draws would appear independent."""
    if index.is_unique:
        order = slice(None) if index.is_monotonic_increasing else index.argsort()
        return {name: values[order] for name, values in columns.items()}
    if not has_chains:
        raise InputError(
            f"the index of {SOURCE_NAME} repeats, as if chains were concatenated. Pass a list of "
            "frames or add a 'chain' column; if it is one chain, call reset_index(drop=True)."
        )
    return columns
