"""Normalizing transforms, whitening and ridge regression."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from ..core.parameters import Array
from .chunks import map_column_chunks

# The transforms take each column's quantiles at these normal scores. Index 5 is the median.
NORMAL_SCORES = np.linspace(-2.5, 2.5, 11)
# Transformed values are clipped here, so that their squares stay finite.
MAX_ABS_SCORE = 1e3
TINY = 1e-300
DEFAULT_PENALTIES = np.logspace(-8, 3, 12)


def _identity(x: Array, _: Array) -> Array:
    return x


def _log(x: Array, quantiles: Array) -> Array:
    # Counts may be zero, and get an offset of 0.5.
    return np.log(np.maximum(x + 0.5 * (quantiles[0] <= 0), TINY))


def _logit(x: Array, _: Array) -> Array:
    return np.log(np.maximum(x, TINY)) - np.log(np.maximum(1 - x, 1e-16))


def _asinh(x: Array, quantiles: Array) -> Array:
    return np.arcsinh((x - quantiles[5]) / np.maximum(quantiles[6] - quantiles[4], TINY))


TRANSFORMS = (_identity, _log, _logit, _asinh)


@dataclass(frozen=True)
class NormalizingTransform:
    """For each column, the one of ``TRANSFORMS`` that is nearest to normal, then standardization.

    Rank normalization would fit better, but its sampling noise would dominate a posterior that is
    far narrower than its prior. Constant columns and NaN become 0.
    """

    transform_indices: Array
    quantiles: Array
    location: Array
    scale: Array

    @classmethod
    def fit(cls, sample: Array) -> Self:
        """Fit the transforms to the columns of a finite matrix."""
        return cls(*map_column_chunks(lambda chunk: _fit_columns(sample[:, chunk]), sample.shape))

    def select_columns(self, columns: slice) -> Self:
        """The transforms of these columns alone."""
        return type(self)(*(field[..., columns] for field in vars(self).values()))

    def __call__(self, values: Array) -> Array:
        """Transform ``values``, whose columns are on the last axis."""
        with np.errstate(all="ignore"):
            transformed = _apply_transforms(values, self.transform_indices, self.quantiles)
            scores = (transformed - self.location) / self.scale
        return np.where(np.isnan(scores), 0, np.clip(scores, -MAX_ABS_SCORE, MAX_ABS_SCORE))


def _fit_columns(sample: Array) -> tuple[Array, Array, Array, Array]:
    """The fields of a ``NormalizingTransform``."""
    quantiles = np.quantile(sample, ndtr(NORMAL_SCORES), axis=0)
    low, high = sample.min(axis=0), sample.max(axis=0)
    losses = np.array([_compute_qq_loss(transform, quantiles) for transform in TRANSFORMS])
    losses[0] -= 0.01
    losses[1, low < 0] = losses[2, (low <= 0) | (high >= 1)] = np.inf
    losses[1:, quantiles[6] == quantiles[4]] = np.inf
    indices = losses.argmin(axis=0)
    transformed = _apply_transforms(sample, indices, quantiles)
    median = np.median(transformed, axis=0)
    max_deviation = np.abs(transformed - median).max(axis=0)
    # Dividing first keeps the squares of huge and tiny numbers finite.
    scaled = (transformed - median) / np.where(max_deviation > 0, max_deviation, 1)
    scale = np.where(max_deviation > 0, max_deviation * scaled.std(axis=0), np.inf)
    return indices, quantiles, median + max_deviation * scaled.mean(axis=0), scale


def _apply_transforms(values: Array, transform_indices: Array, quantiles: Array) -> Array:
    transformed = values.copy()
    for index in set(transform_indices.tolist()) - {0}:
        columns = transform_indices == index
        transformed[..., columns] = TRANSFORMS[index](values[..., columns], quantiles[:, columns])
    return transformed


def _compute_qq_loss(transform: Callable[[Array, Array], Array], quantiles: Array) -> Array:
    """One minus the correlation in a normal Q-Q plot of the transformed quantiles."""
    with np.errstate(all="ignore"):
        transformed = transform(quantiles, quantiles)
        centred = (transformed - transformed.mean(axis=0)) / np.ptp(transformed, axis=0)
        projection = NORMAL_SCORES @ centred / np.linalg.norm(centred, axis=0)
    return np.nan_to_num(1 - projection / np.linalg.norm(NORMAL_SCORES), nan=1)


def compute_sample_whitening(sample: Array) -> Array:
    """The symmetric matrix that whitens the centred rows of ``sample``."""
    return compute_whitening(sample.T @ sample / len(sample))


def compute_whitening(covariance: Array) -> Array:
    """The inverse square root of ``covariance``. A floor hides rounding error in a constraint."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-5)) @ eigenvectors.T


def compute_principal_axes(design: Array, count: int) -> Array:
    """The ``count`` directions in which the rows of ``design`` vary most, as columns."""
    return np.linalg.eigh(np.cov(design, rowvar=False))[1][:, -count:].copy()


class Ridge:
    """Ridge regressions on one design, with penalties by generalized cross-validation (GCV)."""

    def __init__(self, design: Array) -> None:
        self._mean = design.mean(axis=0)
        self._centred = design - self._mean
        eigenvalues, self._eigenvectors = np.linalg.eigh(self._centred.T @ self._centred)
        self._eigenvalues = np.maximum(eigenvalues, 0)

    def fit(self, targets: Array) -> tuple[Array, Array]:
        """The slopes and intercepts for each column of ``targets``."""
        slopes, _ = self.cross_validate(targets, DEFAULT_PENALTIES)
        return slopes, targets.mean(axis=0) - self._mean @ slopes

    def cross_validate(self, targets: Array, penalties: Array) -> tuple[Array, Array]:
        """Each column's slopes and GCV mean squared error, at the best of ``penalties`` per row."""
        count = len(targets)
        projected = self._eigenvectors.T @ (self._centred.T @ (targets - targets.mean(axis=0)))
        inverse = 1 / (self._eigenvalues + count * penalties[:, None])
        explained = (2 * inverse - self._eigenvalues * inverse**2) @ projected**2
        residual_dof = count - 1 - inverse @ self._eigenvalues
        errors = (count * targets.var(axis=0) - explained) / residual_dof[:, None] ** 2
        slopes = self._eigenvectors @ (inverse[errors.argmin(axis=0)].T * projected)
        return slopes, count * errors.min(axis=0)
