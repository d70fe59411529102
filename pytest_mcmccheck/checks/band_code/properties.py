"""One call of the band function, and the properties that must hold on every call."""

import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ...core.callbacks import call_user_function
from ...core.errors import InputError
from ...core.findings import Finding
from ...core.global_state import seed_global_rngs
from ...core.parameters import Array, as_real_array
from ...stats.band_edges import EDGE_NAMES
from .case import BandCase

type BandFunction = Callable[..., Any]

# The property that each finding code violates, as figures["property"] names it.
PROPERTY_BY_CODE = {
    "exception": "runs",
    "input_modified": "untouched",
    **dict.fromkeys(["no_return_value", "non_numeric", "wrong_shape", "wrong_axis"], "shape"),
    "non_finite_edge": "finite",
    "crossed_edges": "ordered",
    "outside_support": "support",
    "not_nested": "nested",
    "wrong_tail_probability": "shares",
}


class PropertyViolation(Exception):
    """The band function violated a property. The arguments are those of its ``finding``."""

    def __init__(
        self, code: str, *quantities: str, effect_size: float | None = None, **details: Any
    ) -> None:
        self.finding = Finding(code, quantities, effect_size=effect_size, details=details)


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for one call."""
    return int(rng.integers(2**63))


def call_band(band: BandFunction, case: BandCase, order: Array, seed: int, level: float) -> Array:
    """The finite edges, shaped (edge, point), that ``band`` returns for the rows ``order``."""
    rows = case.samples[order]
    samples, x = rows.copy(), case.x.copy()
    arguments = np.random.default_rng(seed), samples, case.model, x, level
    try:
        with seed_global_rngs(np.random.default_rng([seed, 1])):
            return_value = call_user_function("band", band, *arguments)
    except InputError as error:
        # The input is valid, so an exception is a failure. An error with no cause reports None.
        if error.__cause__ is not None:
            raise _create_exception_violation(error.__cause__, case, level) from None
        return_value = None
    _check_unmodified("samples", samples, rows)
    _check_unmodified("x", x, case.x)
    edges = _convert_edges(return_value, case)
    if (is_non_finite := ~np.isfinite(edges)).any():
        edge, point = np.argwhere(is_non_finite)[0]
        label, value = case.get_point_label(point), edges[edge, point]
        raise PropertyViolation("non_finite_edge", label, edge=EDGE_NAMES[edge], value=value)
    return edges


def check_order_and_support(edges: Array, case: BandCase) -> None:
    """Raise ``PropertyViolation`` if the edges cross, or lie outside the likelihood's support."""
    (lower, upper), tolerance = edges, case.get_tolerance(edges)
    if (is_crossed := lower > upper + tolerance).any():
        point = int(is_crossed.argmax())
        label = case.get_point_label(point)
        raise PropertyViolation("crossed_edges", label, lower=lower[point], upper=upper[point])
    low, high = case.curves.support
    if (is_outside := (edges < low - tolerance) | (edges > high + tolerance)).any():
        edge, point = np.argwhere(is_outside)[0]
        raise PropertyViolation(
            "outside_support",
            case.get_point_label(point),
            edge=EDGE_NAMES[edge],
            value=edges[edge, point],
            support=(low[point], high[point]),
        )


def _create_exception_violation(
    error: BaseException, case: BandCase, level: float
) -> PropertyViolation:
    # The frames would keep the arrays of the band function alive during shrinking.
    traceback.clear_frames(error.__traceback__)
    source = ""
    # The first frame is call_user_function, and the next is in the user's file.
    if frames := traceback.extract_tb(error.__traceback__)[1:]:
        frame = [frame for frame in frames if frame.filename == frames[0].filename][-1]
        source = f"{Path(frame.filename).name}:{frame.lineno}: {frame.line}"
    return PropertyViolation(
        "exception",
        error_type=type(error).__name__,
        summary=f"{type(error).__name__}: {error}".splitlines()[0].removesuffix(": "),
        source=source,
        shape=case.samples.shape,
        level=level,
    )


def _check_unmodified(name: str, argument: Array, original: Array) -> None:
    if np.array_equal(argument, original):
        return
    change = "changed"
    if argument.shape == original.shape:
        for axis in range(argument.ndim):
            if np.array_equal(np.sort(argument, axis), np.sort(original, axis)):
                is_ascending = (np.diff(argument, axis=axis) >= 0).all(axis=axis).any()
                change = "sorted" if is_ascending else "reordered"
    raise PropertyViolation("input_modified", argument=name, change=change)


def _convert_edges(return_value: Any, case: BandCase) -> Array:
    if return_value is None:
        raise PropertyViolation("no_return_value")
    try:
        edges = as_real_array(return_value, "the return value of band")
    except InputError as error:
        raise PropertyViolation("non_numeric", error_text=str(error)) from None
    draw_count, expected = len(case.samples), (2, case.point_count)
    if edges.shape != expected:
        code = "wrong_axis" if edges.shape in ((2, draw_count), (2,)) else "wrong_shape"
        raise PropertyViolation(code, shape=edges.shape, expected=expected, draw_count=draw_count)
    return edges if edges.dtype.kind == "f" else edges.astype(float)
