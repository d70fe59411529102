"""The elements of a matrix that are constant because of its type."""

import numpy as np

from ..core.parameters import Array

# Text files keep as few as six significant digits.
TOLERANCE = 1e-5


def find_structural_elements(values: Array, is_constant: Array) -> Array:
    """Which elements belong to a whole pattern of constants, in matrices that otherwise move.

    The patterns are a triangle of zeros, a unit diagonal, the zero diagonal of a symmetric,
    antisymmetric or triangular matrix, and the leading 1 of a correlation's Cholesky factor.

    Args:
        values: A few draws, shaped ``(draw, ..., row, column)``, with exact zeros for noise.
        is_constant: Whether each element is constant in all draws, shaped ``(..., row, column)``.
    """
    row_count, column_count = is_constant.shape[-2:]
    if min(row_count, column_count) < 2:
        return np.zeros_like(is_constant)
    if row_count < column_count:
        return find_structural_elements(values.mT, is_constant.mT).mT

    def holds_on(condition: Array, pattern: Array) -> Array:
        return (condition | ~pattern).all(axis=(-2, -1), keepdims=True)

    rows, columns = np.indices((row_count, column_count))
    diagonal = rows == columns
    is_zero = is_constant & (values[0] == 0)
    is_one = is_constant & (np.abs(values[0] - 1) <= TOLERANCE)
    is_structural = diagonal & holds_on(is_one, diagonal)
    triangles, allows_zero_diagonal = [(rows < columns, -1)], np.zeros_like(diagonal)
    if row_count == column_count:
        triangles.append((rows > columns, -2))
        is_mirrored = np.isclose(np.abs(values), np.abs(values.mT), rtol=TOLERANCE, atol=0)
        allows_zero_diagonal = holds_on(is_mirrored.all(axis=0), ~diagonal)
    for triangle, axis in triangles:
        is_triangular = holds_on(is_zero, triangle)
        if triangle.sum() == 1:
            # One zero is no pattern, unless the diagonal is that of a Cholesky factor.
            is_triangular &= holds_on((values > 0).all(axis=0), diagonal)
        elif row_count == column_count:
            allows_zero_diagonal = allows_zero_diagonal | is_triangular
        with np.errstate(over="ignore"):
            squared_norms = np.square(values).sum(axis=axis, keepdims=True)
        has_unit_norm = (np.abs(squared_norms - 1) <= 10 * TOLERANCE).all(axis=0)
        leading_one = (rows + columns == 0) & holds_on(has_unit_norm, diagonal)
        is_structural |= is_triangular & (triangle | leading_one)
    is_structural |= diagonal & allows_zero_diagonal & holds_on(is_zero, diagonal)
    return is_structural & is_constant & ~is_constant.all(axis=(-2, -1), keepdims=True)
