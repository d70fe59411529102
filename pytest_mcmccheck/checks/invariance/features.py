"""The test functions of a point and its data, whose means an invariant kernel preserves."""

import math
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum, auto
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv

from ...core.parameters import Array
from ...stats.chunks import RunningMoments
from ...stats.regression import compute_sample_whitening, compute_whitening
from .pilot import PriorMarginals
from .residuals import ResidualModel, Residuals
from .tails import TailCounts

MAX_PAIRS = 28
MAX_WHITENED_COLUMNS = 200
MAX_SHAPE_COLUMNS = 12
MAX_PAIRED_ROWS = 16
# The names of the features that involve every parameter.
LOG_PROB, ALL_PARAMETERS = "log_prob", "all parameters"


class Kind(StrEnum):
    """The property of the distribution that a feature measures."""

    MEAN = auto()
    SD = auto()
    CORRELATION = auto()
    SHRINKAGE = auto()
    SHAPE = auto()
    FREQUENCY = auto()
    LOG_DENSITY = auto()
    ROW_CORRELATION = auto()
    ROW_DISTANCE = auto()
    TAILS = auto()
    RANGE = auto()


class FeatureGroup(NamedTuple):
    """Features of one kind. ``weight`` is their total prior weight, or an array with each one's."""

    kind: Kind
    weight: float | Array
    names: Sequence[str]
    values: Array


class Features:
    """A bounded set of features, selected on a pilot. Call ``fit_scale`` before computing them.

    The first are the residuals of the free columns, and the next their squares.

    Attributes:
        names: The parameters that each feature involves.
        kinds: The property that it measures.
        weights: Its prior probability of being the one that detects an error. They sum to 1.
    """

    def __init__(self, model: ResidualModel, pilot: Iterable[Residuals]) -> None:
        self._layout, self._free_columns = model.layout, np.flatnonzero(model.is_free)
        self._is_conditional = model.is_conditional
        names = self._layout.names
        self._column_names = [names[column] for column in self._free_columns]
        # A scalar parameter is nearly as likely to be wrong as a whole vector.
        sizes = [model.is_free[span].sum() for span in self._layout.columns.values()]
        weights = np.repeat(np.maximum(sizes, 1) ** -0.8, sizes)
        self._column_weights = weights / weights.sum()
        # Only the leading columns have features that are fitted to single draws.
        columns = self._free_columns[:MAX_WHITENED_COLUMNS]
        points, values, replica_count = [], [], 0
        scatter: dict[str, Array] = {}
        for residuals in pilot:
            points.append(residuals.points[0][:, columns])
            values.append(residuals.values[0][:, columns])
            replica_count += residuals.points.shape[1]
            for name, matrix in self._iter_matrices(residuals.values):
                rows = matrix.reshape(-1, matrix.shape[-1])
                scatter[name] = scatter.get(name, 0) + rows.T @ rows
        self._row_whitening = {
            name: compute_whitening(scatter[name] / (replica_count * matrix.shape[-2]))
            for name, matrix in self._iter_matrices(residuals.values)
        }
        self._has_joint_features = 1 < len(self._free_columns) <= MAX_WHITENED_COLUMNS
        if self._has_joint_features:
            self._fit_dependence(np.vstack(values))
        self._fit_marginals(np.vstack(points), np.vstack(values), model.prior)
        self._tails = TailCounts(model, np.vstack(values))
        self._moments = RunningMoments()

    def fit_scale(self, residuals: Residuals) -> None:
        """Update the means and sds that standardise the features with a chunk of the pilot."""
        groups = [group for group in self._iter_groups(residuals) if group.names]
        self._moments.add_rows(np.concatenate([group.values[0] for group in groups], axis=-1))
        self.names = [name for group in groups for name in group.names]
        self.kinds = [group.kind for group in groups for _ in group.names]
        weights = [
            weight if np.ndim(weight) else np.full(len(names), weight / len(names))
            for _, weight, names, _ in groups
        ]
        self.weights = np.hstack(weights) / np.hstack(weights).sum()

    def compute_values(self, residuals: Residuals) -> Array:
        """The standardised features, shaped ``(state, run, feature)``."""
        values = [group.values for group in self._iter_groups(residuals) if group.names]
        sd = np.maximum(np.sqrt(self._moments.variance), 0.1)
        return (np.concatenate(values, axis=-1) - self._moments.mean) / sd

    def _fit_dependence(self, values: Array) -> None:
        """Select the columns with a high variance inflation factor, and the strongest pairs."""
        self._whitening = compute_sample_whitening(values)
        precision = self._whitening @ self._whitening
        self._collinear = np.flatnonzero(np.diag(precision) * values.var(axis=0) > 1.5)
        self._partial_coefficients = (precision / np.sqrt(np.diag(precision)))[:, self._collinear]
        pairs = np.array(list(combinations(range(len(precision)), 2))).T
        self._pairs = pairs[:, np.sort(np.argsort(-np.abs(precision[*pairs]))[:MAX_PAIRS])]

    def _fit_marginals(self, points: Array, values: Array, prior: PriorMarginals) -> None:
        """``points`` and their residuals ``values`` hold the leading free columns."""
        margin = 1e-5 * (np.abs(prior.low) + np.abs(prior.high)) + 1e-5 * (prior.high == prior.low)
        self._range = prior.low - margin, prior.high + margin
        self._levels, self._quantiles = {}, {}
        for index, column in enumerate(self._free_columns[: 4 * MAX_SHAPE_COLUMNS]):
            levels = np.unique(points[:, index])
            if prior.is_discrete[column] and len(levels) > 2:
                self._levels[index] = levels
            elif not prior.is_discrete[column] and len(self._free_columns) <= MAX_SHAPE_COLUMNS:
                self._quantiles[index] = np.quantile(values[:, index], np.linspace(0, 1, 41))

    def _iter_groups(self, residuals: Residuals) -> Iterator[FeatureGroup]:
        values = residuals.values[..., self._free_columns]
        names, weights = self._column_names, self._column_weights
        yield FeatureGroup(Kind.MEAN, 2.5 * weights, names, values)
        yield FeatureGroup(Kind.SD, 2 * weights, names, _clip_squares(values))
        if residuals.log_density is not None:
            log_density = residuals.log_density[..., None]
            yield FeatureGroup(Kind.LOG_DENSITY, 2, [LOG_PROB], log_density)
            yield FeatureGroup(Kind.SHAPE, 0.3, [LOG_PROB], _clip_squares(log_density))
        if self._is_conditional:
            means = _clip_values(residuals.means[:, self._free_columns])
            yield FeatureGroup(Kind.SHRINKAGE, 0.6 * weights, names, values * means)
        if self._has_joint_features:
            yield from self._iter_joint_groups(values)
        yield from self._iter_marginal_groups(residuals.points, values)
        tail_counts = self._tails.compute_values(residuals)
        yield FeatureGroup(Kind.TAILS, 1, self._tails.names, tail_counts)
        for name, matrix in self._iter_matrices(residuals.values):
            yield from self._iter_pooled_groups(name, matrix)

    def _iter_joint_groups(self, values: Array) -> Iterator[FeatureGroup]:
        names, whitened = self._column_names, _clip_values(values @ self._whitening)
        partial_names = [f"{names[index]} given the rest" for index in self._collinear]
        partial_residuals = _clip_values(values @ self._partial_coefficients)
        yield FeatureGroup(Kind.MEAN, 0.5, partial_names, partial_residuals)
        yield FeatureGroup(Kind.SD, 1, partial_names, _clip_squares(partial_residuals))
        yield FeatureGroup(Kind.SD, 1, [ALL_PARAMETERS], _sum_columns(_clip_squares(whitened)))
        first, second = self._pairs
        pairs = [f"{names[i]} and {names[j]}" for i, j in self._pairs.T]
        yield FeatureGroup(Kind.CORRELATION, 1, pairs, whitened[..., first] * whitened[..., second])
        squares = _clip_squares(whitened) - 1
        yield FeatureGroup(Kind.SHAPE, 0.3, pairs, squares[..., first] * squares[..., second])
        if len(names) <= 5:
            coskewness = whitened[..., np.r_[first, second]] * squares[..., np.r_[second, first]]
            yield FeatureGroup(Kind.SHAPE, 0.5, pairs * 2, coskewness)

    def _iter_marginal_groups(self, points: Array, values: Array) -> Iterator[FeatureGroup]:
        names, weights = self._column_names, self._column_weights
        for index, levels in self._levels.items():
            midpoints = (levels[1:] + levels[:-1]) / 2
            nearest = np.searchsorted(midpoints, points[..., self._free_columns[index]])
            labels = [f"{names[index]} = {level:g}" for level in levels]
            indicators = nearest[..., None] == np.arange(len(levels))
            yield FeatureGroup(Kind.FREQUENCY, 4 * weights[index], labels, indicators)
        for index, quantiles in self._quantiles.items():
            cdf = np.interp(values[..., [index]], quantiles, np.linspace(0, 1, len(quantiles)))
            tails = np.exp(-30 * np.concatenate([cdf, 1 - cdf], axis=-1))
            basis = np.concatenate([tails, np.cos(np.pi * cdf * np.arange(3, 7))], axis=-1)
            yield FeatureGroup(Kind.SHAPE, 0.8 * weights[index], [names[index]] * 6, basis)
        is_outside = (points < self._range[0]) | (points > self._range[1])
        columns = self._layout.columns
        indicators = np.stack([is_outside[..., span].any(axis=-1) for span in columns.values()], -1)
        yield FeatureGroup(Kind.RANGE, 0.2, list(columns), indicators)

    def _iter_matrices(self, values: Array) -> Iterator[tuple[str, Array]]:
        """Each array variable as ``(state, run, row, column)``; a vector has one column."""
        for name, span in self._layout.columns.items():
            if np.ptp(np.searchsorted(self._free_columns, [span.start, span.stop])) > 1:
                row_count, *row_shape = self._layout.shapes[name]
                width = math.prod(row_shape)
                width = width if row_count > 1 and width <= MAX_WHITENED_COLUMNS else 1
                yield name, values[..., span].reshape(*values.shape[:2], -1, width)

    def _iter_pooled_groups(self, name: str, matrix: Array) -> Iterator[FeatureGroup]:
        """Sums over the rows, which detect a small error common to all walkers or elements."""
        row_count, width = matrix.shape[-2:]
        weight = min(1, row_count * width / 6) / len(self._row_whitening)
        pooled = [f"{name} (pooled)"]
        whitened = _clip_values(matrix @ self._row_whitening[name])
        squares = _clip_squares(whitened)
        yield FeatureGroup(Kind.MEAN, weight, pooled, _sum_columns(_sum_rows(matrix)))
        yield FeatureGroup(Kind.SD, 2 * weight, pooled, _sum_columns(_sum_rows(squares)))
        # NumPy's cosine has vector instructions in single precision only.
        cosines = np.cos(2 * whitened, dtype=np.float32).astype(float)
        yield FeatureGroup(Kind.SHAPE, 0.2 * weight, pooled, _sum_columns(_sum_rows(cosines)))
        row_products = _sum_row_products(whitened)
        yield FeatureGroup(Kind.ROW_CORRELATION, weight, [name], _sum_columns(row_products))
        adjacent_products = _sum_rows(whitened[..., 1:, :] * whitened[..., :-1, :])
        for products in (adjacent_products, _sum_row_products(squares - 1)):
            yield FeatureGroup(Kind.ROW_CORRELATION, 0.15 * weight, [name], _sum_columns(products))
        if row_count > 2:
            yield from _iter_distance_groups(name, whitened, weight)
        if width == 1:
            return
        columns = [f"{name}[:,{index}]" for index in range(width)]
        yield FeatureGroup(Kind.MEAN, weight, columns, _sum_rows(matrix))
        yield FeatureGroup(Kind.SD, weight, columns, _sum_rows(_clip_squares(matrix)))
        yield FeatureGroup(Kind.ROW_CORRELATION, 0.3 * weight, columns, row_products)
        first, second = np.triu_indices(min(width, 8), 1)
        pairs = [f"{columns[i]} and {columns[j]}" for i, j in zip(first, second, strict=True)]
        products = _sum_rows(whitened[..., first] * whitened[..., second])
        yield FeatureGroup(Kind.CORRELATION, 0.5 * weight, pairs, products)


def _iter_distance_groups(name: str, matrix: Array, weight: float) -> Iterator[FeatureGroup]:
    """Features of the rows' relative positions, on which ensemble moves depend."""
    row_count, width = matrix.shape[-2:]
    names = [f"{name} (between rows)"]
    first, second = np.triu_indices(min(row_count, MAX_PAIRED_ROWS), 1)
    differences = matrix[..., first, :8] - matrix[..., second, :8]
    distances = np.einsum("...i,...i->...", differences, differences)
    yield FeatureGroup(Kind.SD, 0.3 * weight, names, _sum_columns(np.log(distances + 0.01)))
    # The 10% quantile of the squared distance between two standard normal rows.
    bandwidth = 4 * gammaincinv(differences.shape[-1] / 2, 0.1)
    proximity = _sum_columns(np.exp(-distances / bandwidth))
    yield FeatureGroup(Kind.ROW_DISTANCE, 0.5 * weight, names, proximity)
    if width < row_count and width <= MAX_SHAPE_COLUMNS:
        centred = matrix - _sum_rows(matrix)[..., None, :] / row_count
        log_volume = np.linalg.slogdet(centred.mT @ centred + 0.01 * np.eye(width))[1]
        yield FeatureGroup(Kind.SD, 0.5 * weight, names, log_volume[..., None])


def _clip_values(values: Array) -> Array:
    return np.clip(values, -4, 4)


def _clip_squares(values: Array) -> Array:
    return np.minimum(values**2, 10)


def _sum_columns(values: Array) -> Array:
    return np.einsum("...i->...", values)[..., None]


def _sum_rows(matrix: Array) -> Array:
    # Along short axes einsum is several times as fast as sum.
    return np.einsum("...ij->...j", matrix)


def _sum_row_products(matrix: Array) -> Array:
    """For each column, the sum of the products of all pairs of different rows, over their count."""
    return (_sum_rows(matrix) ** 2 - _sum_rows(matrix**2)) / matrix.shape[-2]
