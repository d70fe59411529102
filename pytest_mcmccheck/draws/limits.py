"""Size limits, which reject an input that cannot fit in memory before anything is allocated."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ..core.errors import InputError

# Each of these needs tens of gigabytes, or minutes of computation.
MAX_VALUES = 10**10
MAX_DRAWS = 5 * 10**8
MAX_QUANTITIES = 10**7


def validate_size(value_count: int, label: str) -> None:
    """Raise if the input called ``label`` has more than ``MAX_VALUES`` values."""
    _validate_count(value_count, MAX_VALUES, "values", label)


def validate_shapes(
    shapes: Iterable[tuple[int, ...]], leading_ndim: int, label: str = "the input"
) -> None:
    """Apply all limits to variables whose first ``leading_ndim`` axes index the draws."""
    sizes = [(math.prod(x[:leading_ndim]), math.prod(x[leading_ndim:])) for x in shapes]
    draw_count = max((count for count, _ in sizes), default=0)
    quantity_count = sum(count for _, count in sizes)
    validate_size(draw_count * quantity_count, label)
    _validate_count(draw_count, MAX_DRAWS, "draws", label)
    _validate_count(quantity_count, MAX_QUANTITIES, "quantities", label)


def get_declared_shape(values: Any) -> tuple[int, ...]:
    """Return the shape that ``values`` would have as an array, without loading or copying them."""
    if isinstance(values, list | tuple | range):
        return (len(values), *get_declared_shape(values[0])) if values else (0,)
    shape = getattr(values, "shape", ())
    # A lazy array reports an unknown length as NaN or None.
    return (
        tuple(n if isinstance(n, int) else 1 for n in shape) if isinstance(shape, Sequence) else ()
    )


def _validate_count(count: int, limit: int, noun: str, label: str) -> None:
    if count > limit:
        raise InputError(
            f"{label} is too large to check: {count:,} {noun}, over the limit of {limit:,}. "
            "Check its shape, or pass a subset."
        )
