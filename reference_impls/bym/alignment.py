"""Aligning values with the graph's order of areas."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import pytest_mcmccheck as mc

from .graph import AreaGraph, Array, format_ids


def align_to_graph(graph: AreaGraph, values: Any, label: str, axis: int = 0) -> Array:
    """A read-only copy of ``values`` with one entry for each area along ``axis``.

    Dicts and pandas objects are matched to the graph by their labels, never by position. Anything
    else has no labels, and must already be in the order of ``graph.ids``.
    """
    if isinstance(values, Mapping):
        array = _as_float_array(list(values.values()), label)[_match_labels(graph, values, label)]
    elif hasattr(values, "iloc"):
        array = _as_float_array(values, label)[_match_labels(graph, values.index, label)]
    else:
        array = _as_float_array(values, label)
    if array.ndim not in (1, 2) or array.shape[axis] != len(graph):
        raise mc.InputError(
            f"{label} has shape {array.shape}, but the graph has {len(graph)} areas"
        )
    validate_areas(graph, np.moveaxis(np.isfinite(array), axis, -1), f"{label} must be finite")
    array.flags.writeable = False
    return array


def validate_areas(graph: AreaGraph, is_valid: Array, message: str) -> None:
    """Raise ``message`` with the ids of the areas, on the last axis, that are not valid."""
    invalid_areas = np.flatnonzero(~is_valid.reshape(-1, len(graph)).all(axis=0))
    if invalid_areas.size:
        raise mc.InputError(
            f"{message}; see area {format_ids([graph.ids[area] for area in invalid_areas])}"
        )


def _as_float_array(values: Any, label: str) -> Array:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise mc.InputError(f"{label} must be numbers: {error}") from None


def _match_labels(graph: AreaGraph, labels: Any, label: str) -> list[int]:
    rows = {str(name): row for row, name in enumerate(labels)}
    if missing := [name for name in graph.ids if name not in rows]:
        raise mc.InputError(
            f"{label} has no entry labelled {format_ids(missing)}; its labels are "
            f"{format_ids(list(rows))}. Label it by area id, or pass a plain array in the order "
            "of graph.ids."
        )
    if len(labels) != len(graph):
        raise mc.InputError(f"{label} has {len(labels)} entries for the graph's {len(graph)} areas")
    return [rows[name] for name in graph.ids]
