"""Whether values are constant, exactly or up to rounding error."""

from typing import Any

import numpy as np

from ..core.parameters import Array


def is_constant(values: Array, axis: int | tuple[int, ...] | None = None, rtol: Any = 0) -> Any:
    """Whether the range along ``axis`` is at most ``rtol`` times the largest magnitude there."""
    return is_negligible_range(values.min(axis=axis), values.max(axis=axis), rtol)


def is_negligible_range(minimum: Any, maximum: Any, rtol: Any = 0) -> Any:
    """The same from the extremes. It is false where one of them is NaN."""
    if not np.any(rtol):
        return minimum == maximum
    # Halved, so that the range cannot overflow.
    with np.errstate(under="ignore"):
        return maximum / 2 - minimum / 2 <= rtol * np.maximum(maximum / 2, -(minimum / 2))


def is_cancellation_residual(values: Array, precision_bits: int) -> bool:
    """Whether the values lie on a coarse grid, as differences of nearly equal floats do.

    Such a difference keeps few of its ``precision_bits``. Scaling it or writing it as text hides
    that, but it still takes few distinct values, of both signs and zero. A continuous parameter
    of any scale does neither.
    """
    values = values.ravel()
    nonzero = values[values != 0]
    if not len(nonzero):
        return False
    leading_bits = np.ldexp(np.frexp(nonzero)[0], precision_bits // 3)
    if np.mean(leading_bits == leading_bits.round()) > 0.5:
        return True
    # A repeat of the previous value may be a rejected proposal.
    arrivals = nonzero[np.r_[True, nonzero[1:] != nonzero[:-1]]]
    surrounds_zero = len(nonzero) < len(values) and nonzero.min() < 0 < nonzero.max()
    return bool(surrounds_zero and len(np.unique(arrivals)) <= len(arrivals) / 2)
