"""The chain, walker and draw axes of an array."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.formatting import format_count, format_suggestion
from ..core.parameters import Array

type Axes = Sequence[str] | None

AXES = ("chain", "walker", "draw")
AXIS_SYNONYMS = dict.fromkeys(("step", "iteration", "iter", "sample"), "draw")


def parse_axis_name(name: object) -> str | None:
    """Return the member of ``AXES`` that the name of a dimension or index denotes, if any."""
    normalized = str(name).lower().strip(" ._").removesuffix("_id").removesuffix("s")
    return normalized if normalized in AXES else AXIS_SYNONYMS.get(normalized)


def validate_axes(axes: Any) -> tuple[str, ...]:
    """Return the ``axes`` argument as a tuple."""
    names = tuple(axes) if isinstance(axes, Iterable) and not isinstance(axes, str) else (axes,)
    if "draw" not in names or sum(axis in names for axis in AXES) != len(names):
        raise InputError(
            f'axes must name "draw", and may name "chain" and "walker", each once; not {axes!r}'
        )
    return names


def standardize_axes(values: Array, axes: Axes, label: str) -> Array:
    """Return a view of ``values`` as (chain, walker, draw, *shape)."""
    shape = values.shape
    if axes is None:
        axes = ("draw",) if values.ndim < 2 else ("chain", "draw")
        if values.ndim > 1 and shape[0] > shape[1] > 0:
            longest_axis = int(np.argmax(shape))
            advice = format_axes_advice(longest_axis if longest_axis > 1 else 0)
            raise InputError(f"{format_default_layout(shape, label)}. {advice}")
    if values.ndim < len(axes):
        raise InputError(f"{label} has shape {shape}, too few axes for {tuple(axes)}")
    missing_axes = [axis for axis in AXES if axis not in axes]
    padded = values[(np.newaxis,) * len(missing_axes)]
    return np.moveaxis(padded, [[*missing_axes, *axes].index(axis) for axis in AXES], range(3))


def format_default_layout(shape: tuple[int, ...], label: str) -> str:
    """Describe how an array of this shape is read without ``axes``."""
    chains, draws = format_count(shape[0], "chain"), format_count(shape[1], "draw")
    return f"{label} has shape {shape}, which is read as {chains} of {draws}"


def format_axes_advice(draw_axis: int) -> str:
    """Describe the fix for an array whose draws may lie along ``draw_axis`` instead of axis 1."""
    if draw_axis:
        return (
            f"If its axes are swapped and the draws lie along axis {draw_axis}, pass "
            f"np.moveaxis(values, {draw_axis}, 1). If the layout is correct, pass "
            f"{format_suggestion('axes', ('chain', 'draw'), 'mc.as_draws')}."
        )
    return (
        f"If its axes are swapped, pass {format_suggestion('axes', ('draw',), 'mc.as_draws')} for "
        f"one chain, {format_suggestion('axes', ('draw', 'chain'))} for several, or "
        f"{format_suggestion('axes', ('draw', 'walker'))} for an ensemble. If the layout is "
        f"correct, pass {format_suggestion('axes', ('chain', 'draw'))}."
    )
