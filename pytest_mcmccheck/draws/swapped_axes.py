"""Detection, from its values, of an array whose draws are not on axis 1.

In a (chain, draw, ...) array, a value is at least as close to the next draws of its chain as to the
same draw of another chain, and the chains are exchangeable. Swapped axes violate one of these
properties, and would make a slowly mixing chain look like independent draws. Distances are compared
by a sign test on a fixed random sample of the values.
"""

import numpy as np

from ..core.errors import InputError
from ..core.parameters import Array
from .axes import format_axes_advice, format_default_layout

SAMPLE_SIZE = 4000
MIN_VALUE_COUNT = 1000
# A shorter first axis is not a plausible draw axis.
MIN_DRAW_AXIS_LENGTH = 16
# The fraction of pairs in which a distance must be the smaller one. Equal distributions give 0.5.
SIGN_TEST_THRESHOLD = 0.62


def detect_swapped_axes(values: Array, label: str) -> tuple[str, ...]:
    """Raise if the axes are clearly swapped. Return a note if they may be."""
    if values.ndim < 2 or values.shape[1] < 3 or values.size < MIN_VALUE_COUNT:
        return ()
    chain_count, draw_count = values.shape[:2]
    longest_axis = int(np.argmax(values.shape))
    has_many_chains = chain_count >= MIN_DRAW_AXIS_LENGTH
    if not has_many_chains and values.shape[longest_axis] == draw_count:
        return ()
    indices = np.random.default_rng(0).integers(values.shape, size=(SAMPLE_SIZE, values.ndim)).T

    def compute_distances(axis: int, lag: int | None = None) -> Array:
        """Return the distances at ``lag`` along ``axis``; by default at half its length."""
        shifted, length = indices.copy(), values.shape[axis]
        shifted[axis] = (shifted[axis] + (length // 2 if lag is None else lag)) % length
        with np.errstate(all="ignore"):
            return np.abs(values[*indices].astype(float) - values[*shifted].astype(float))

    def is_closer_than_draws(distances: Array) -> bool:
        # Two lags, since an antithetic chain's next draw is more distant than an independent one.
        return all(_is_smaller(distances, compute_distances(1, lag)) for lag in (1, 2))

    def is_autocorrelated(axis: int) -> bool:
        # Lag 2 distinguishes autocorrelation from chains that come in identical pairs.
        lag_1, lag_2, distant = (compute_distances(axis, lag) for lag in (1, 2, None))
        is_local = _is_smaller(lag_1, distant) and _is_smaller(lag_2, distant)
        return is_local and is_closer_than_draws(lag_1)

    def format_message(evidence: str, draw_axis: int) -> str:
        layout = format_default_layout(values.shape, label)
        return f"{layout}, but {evidence}. {format_axes_advice(draw_axis)}"

    if has_many_chains and is_autocorrelated(0):
        raise InputError(format_message("adjacent chains are correlated like successive draws", 0))
    between_chains = compute_distances(0)
    are_chains_similar = chain_count > 1 and is_closer_than_draws(between_chains)
    if values.shape[longest_axis] > draw_count:
        between_elements = compute_distances(longest_axis)
        # Elements that differ as much as chains do could be the draws of one quantity.
        is_stationary = chain_count == 1 or not (
            _is_smaller(between_elements, between_chains)
            or _is_smaller(between_chains, between_elements)
        )
        if is_stationary and are_chains_similar:
            evidence = "each draw has its own location or scale in every chain, like a quantity"
            raise InputError(format_message(evidence, longest_axis))
        if is_stationary and (
            is_autocorrelated(longest_axis) or is_closer_than_draws(between_elements)
        ):
            return (format_message(f"axis {longest_axis} looks more like draws", longest_axis),)
    if has_many_chains and are_chains_similar:
        return (format_message("all chains have the same trajectory", 0),)
    return ()


def _is_smaller(first: Array, second: Array) -> bool:
    fraction = 0.5 + (np.mean(first < second) - np.mean(first > second)) / 2
    return bool(fraction > SIGN_TEST_THRESHOLD)
