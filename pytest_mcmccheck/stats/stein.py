"""Regression of each coordinate on terms whose mean is zero by Stein's identity.

For a vector field h and the score s = ∇log p, the term h·s + div h has mean zero under p. For a
normal distribution, a constant h gives any coordinate minus its mean exactly. A hierarchical model
also needs fields that scale a variable, and weights that depend on its scale parameters.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..core.parameters import Array
from .directions import MAX_Z
from .regression import Ridge

# When a variable is scaled, each element carries along this many others that it covaries with.
NEIGHBOUR_COUNT = 8
SCALE_COLUMN_COUNT = 2
# A scale parameter's weight is tanh(z / WEIGHT_BOUND).
WEIGHT_BOUND = 3
MAX_MAGNITUDE = 1e100


class SteinRegression:
    """For each column, the field whose Stein term predicts it best in the training draws.

    Args:
        z: The standardized draws, shaped (draw, column).
        scores: The gradient of their log density, projected.
        groups: The columns of each variable that may be scaled.
        project: The projection onto the directions in which the draws can move.
    """

    def __init__(
        self, z: Array, scores: Array, groups: Sequence[slice], project: Callable[[Array], Array]
    ) -> None:
        self._groups, self._project, count = groups, project, z.shape[1]
        targets, identity = np.clip(z, -MAX_Z, MAX_Z), project(np.eye(count))
        # The first fit, on the plain scalings, estimates the covariances with little noise.
        self._matrices, self._scale_columns = [identity], np.arange(0)
        covariances = _fit_slopes(self._compute_terms(z, scores)[0], targets)[:count]

        blocks = [scores[:, group] for group in groups] or [scores]
        spreads = np.log([np.vecdot(block, block) + 1e-300 for block in blocks])
        associations = np.abs((spreads - spreads.mean(axis=1, keepdims=True)) @ targets).max(axis=0)
        self._scale_columns = np.argsort(-associations)[:SCALE_COLUMN_COUNT]
        # A scaling must leave its scale parameter, and any other scalar, where it is.
        is_carried = np.zeros(count, dtype=bool)
        for group in groups:
            is_carried[group] = True
        is_carried[self._scale_columns[0]] = False
        covariances = (covariances + covariances.T) * is_carried * (1 - np.eye(count))
        thresholds = np.sort(abs(covariances))[:, -min(NEIGHBOUR_COUNT, count), None]
        self._matrices.append(project(covariances * (abs(covariances) >= thresholds)))
        terms, entries = self._compute_terms(z, scores)
        self._slopes = _fit_slopes(terms, targets)

        terms = self._weight_fitted_terms(z, terms, entries)
        terms -= terms.mean(axis=1, keepdims=True)
        gram, products = (
            np.einsum("adc,bdc->cab", terms, terms),
            np.einsum("adc,dc->ca", terms, targets),
        )
        self._multipliers = np.matvec(np.linalg.pinv(gram, hermitian=True), products)

    def predict(self, z: Array, scores: Array) -> Array:
        """The Stein term of each column's field, which is about that column minus its mean."""
        terms = self._weight_fitted_terms(z, *self._compute_terms(z, scores))
        return np.einsum("adc,ca->dc", terms, self._multipliers)

    def compute_field(self, z: Array, column: int) -> Array:
        """The field for one column, at each draw."""
        constants, slopes = np.split(self._slopes[:, column], [z.shape[1]])
        weights, _ = self._compute_weights(z)
        factors = iter(slopes.reshape(-1, len(weights)) @ weights)
        field = self._project(constants) + np.zeros(z.shape)
        for index in self._scale_columns:
            field += np.outer(next(factors), self._matrices[0][index])
        for matrix in self._matrices:
            scaled = np.zeros(z.shape)
            for group in self._groups:
                scaled[:, group] = next(factors)[:, None] * z[:, group]
            field += scaled @ matrix
        return (self._multipliers[column] @ weights)[:, None] * field

    def _compute_weights(self, z: Array) -> tuple[Array, Array]:
        """The constant 1 and each scale parameter's weight, and the latter's derivatives."""
        weights = np.tanh(z[:, self._scale_columns].T / WEIGHT_BOUND)
        return np.vstack([np.ones(len(z)), weights]), (1 - weights**2) / WEIGHT_BOUND

    def _compute_terms(self, z: Array, scores: Array) -> tuple[Array, Array]:
        """The scores and each weighted field's term, and those fields in the scale columns.

        The fields move one scale column, or are a variable's z times one of the matrices.
        """
        columns, identity = self._scale_columns, self._matrices[0]
        plain = [(scores[:, index], identity[index, columns, None]) for index in columns]
        for matrix in self._matrices:
            products = scores if matrix is identity else scores @ matrix.T
            for group in self._groups:
                term = np.vecdot(z[:, group], products[:, group]) + np.diag(matrix)[group].sum()
                plain.append((term, (z[:, group] @ matrix[group][:, columns]).T))
        (weights, derivatives), terms = self._compute_weights(z), [scores]
        entries: list[Array] = []
        for term, field in plain:
            rows = weights * term
            rows[1:] += derivatives * field
            terms.append(rows.T)
            entries.extend(weights[:, None] * field)
        return np.clip(np.hstack(terms), -MAX_MAGNITUDE, MAX_MAGNITUDE), np.array(entries)

    def _weight_fitted_terms(self, z: Array, terms: Array, entries: Array) -> Array:
        """The term of each column's fitted field under each weight: (weight, draw, column)."""
        weights, derivatives = self._compute_weights(z)
        weighted = weights[..., None] * (terms @ self._slopes)
        constants, slopes = np.split(self._slopes, [z.shape[1]])
        for index, column in enumerate(self._scale_columns):
            components = self._matrices[0][column] @ constants + entries[:, index].T @ slopes
            weighted[index + 1] += derivatives[index, :, None] * components
        return weighted


def _fit_slopes(terms: Array, targets: Array) -> Array:
    sd = terms.std(axis=0)
    sd[sd == 0] = np.inf
    return Ridge(terms / sd).fit(targets)[0] / sd[:, None]
