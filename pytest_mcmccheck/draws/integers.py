"""Integers beyond 2**53, whose differences can be lost in conversion to float64."""

import numpy as np

from ..core.errors import InputError
from ..core.parameters import Array

MAX_EXACT_INTEGER = 2**53
# Rounding error is negligible if a quantity's range is at least this fraction of its magnitude.
MIN_RELATIVE_RANGE = 2**-32


def subtract_origin(values: Array) -> tuple[Array, Array]:
    """Return draws (chain, draw, *shape) minus each quantity's origin, and the origins as floats.

    The origin is the minimum if there are integers beyond 2**53, and otherwise zero.
    """
    if not _has_large_integers(values):
        return values, np.zeros(values[0, 0].size)
    minima = values.min(axis=(0, 1), keepdims=True)
    # Unsigned subtraction wraps around, so it is exact over the whole range of either type.
    return values.astype(np.uint64) - minima.astype(np.uint64), minima.ravel().astype(np.float64)


def validate_float_precision(values: Array, name: str) -> None:
    """Raise if float64 cannot represent the variation of the draws (chain, draw, *shape)."""
    if _has_large_integers(values):
        offsets, origins = subtract_origin(values)
        ranges, magnitudes = offsets.max(axis=(0, 1)).ravel(), np.abs(origins)
        is_narrow = (ranges > 0) & (ranges < MIN_RELATIVE_RANGE * magnitudes)
        if (is_narrow & (magnitudes >= MAX_EXACT_INTEGER)).any():
            raise InputError(
                f"{name} has integers beyond 2**53 whose differences are below the precision of "
                "float64. Subtract a common offset first."
            )


def _has_large_integers(values: Array) -> bool:
    if values.dtype.kind not in "iu" or values.itemsize < 8:
        return False
    return max(int(values.max()), -int(values.min())) > MAX_EXACT_INTEGER
