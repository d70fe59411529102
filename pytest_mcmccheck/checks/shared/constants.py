"""Which constant quantities are constant by design. Any other may be a parameter never updated.

``draws.rounding`` defines constancy up to rounding error, and removes rounding noise about zero.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ...core.errors import InputError
from ...core.formatting import format_names
from ...core.parameters import Array
from ...draws.container import Draws
from ...draws.readers.tables.array_elements import gather_elements
from ...draws.rounding import compute_extremes, find_constant_mask
from ...draws.selection import as_names
from ...stats.matrix_structure import find_structural_elements

# The number of draws on which a matrix must be symmetric, or have a positive diagonal.
PATTERN_DRAW_COUNT = 32


def find_exempt_columns(draws: Draws, constants: str | Sequence[str] = ()) -> Array:
    """The indices of the constant quantities that are structural or declared.

    A quantity is declared if it or its variable is in ``constants`` or ``draws.constants``; one
    that moves is never exempt. It is structural if it belongs to a matrix's pattern, or if it
    varies by rounding error, which shows that it is an identity of quantities that move.

    Raises:
        InputError: ``constants`` has a name that the draws lack.
    """
    is_exempt = np.zeros(len(draws.names), dtype=bool)
    for name in (*validate_constants(draws, constants), *draws.constants):
        is_exempt[list(draws.positions.get(name, ()))] = True
    minima, maxima = compute_extremes(draws)
    is_constant = find_constant_mask(draws, minima, maxima)
    is_exempt |= minima < maxima
    if (is_constant & ~is_exempt).any():
        is_zero = is_constant & (minima < maxima) & (np.abs(maxima) < 0.5)
        values = np.where(is_zero, 0, select_points(draws, PATTERN_DRAW_COUNT))
        for indices in _iter_matrix_indices(draws, is_constant):
            is_exempt[indices] |= find_structural_elements(values[:, indices], is_constant[indices])
    return np.flatnonzero(is_constant & is_exempt)


def find_unexplained_constants(draws: Draws, constants: str | Sequence[str] = ()) -> Array:
    """The indices of the constant quantities that are neither structural nor declared."""
    columns = np.flatnonzero(find_constant_mask(draws, *compute_extremes(draws)))
    return np.setdiff1d(columns, find_exempt_columns(draws, constants))


def validate_constants(draws: Draws, constants: str | Sequence[str]) -> list[str]:
    """``constants`` as a list, each the name of a variable or a quantity."""
    names = as_names(constants, "constants must name variables or quantities")
    if unknown := [name for name in names if name not in draws and name not in draws.constants]:
        raise InputError(
            f"constants names {format_names(unknown)}, but the draws have "
            f"{format_names(draws.names)}"
        )
    return names


def select_points(draws: Draws, max_count: int) -> Array:
    """Up to ``max_count`` draws, evenly spaced over all chains, as a matrix (draw, quantity)."""
    total_count = draws.n_chains * draws.n_draws
    indices = np.linspace(0, total_count - 1, min(max_count, total_count)).astype(np.intp)
    chains, steps = np.divmod(indices, draws.n_draws)
    blocks = [x[chains, steps].reshape(len(indices), -1) for x in draws.variables.values()]
    return np.concatenate(blocks, axis=1, dtype=np.float64)


def _iter_matrix_indices(draws: Draws, is_constant: Array) -> Iterator[Array]:
    """The quantity indices of each stack of matrices with a constant, as (..., row, column)."""
    arrays = []
    flat_indices: dict[str, Array] = {}
    for name, values in draws.variables.items():
        indices = np.reshape(draws.positions[name], values.shape[2:])
        if indices.ndim >= 2:
            arrays.append(indices)
        else:
            # A matrix may be stored flat, under labels such as L[1,2].
            flat_indices |= {draws.names[i]: i for i in indices.flat if "," in draws.names[i]}
    arrays += gather_elements(flat_indices)[0].values()
    for indices in arrays:
        if indices.ndim >= 2 and is_constant[indices].any():
            yield indices
            # R and JAGS stack matrices on the last axis.
            if indices.ndim > 2:
                yield np.moveaxis(indices, (0, 1), (-2, -1))
