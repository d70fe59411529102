"""Unconstrained, standardized coordinates: the log or logit of the distance from a bound."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from ..core.parameters import Array
from .directions import estimate_location_and_scale


@dataclass(frozen=True)
class Coordinates:
    """A map from each column x to a z-score. The bounds of an untransformed column are infinite.

    Every method takes the columns on the last axis. A value that is not strictly within its bounds
    has no coordinate, and gives NaN.
    """

    lower: Array
    upper: Array
    location: Array
    scale: Array

    @classmethod
    def fit(cls, sample: Array, lower: Array, upper: Array) -> Self:
        """The coordinates in which ``sample`` has median 0 and a central 68% of ±1."""
        unscaled = cls(lower, upper, np.zeros(len(lower)), np.ones(len(lower)))
        z = unscaled.to_z(sample)
        location, scale = estimate_location_and_scale(np.where(np.isnan(z), 0, z))
        return replace(unscaled, location=location, scale=np.where(scale > 0, scale, 1))

    def to_z(self, x: Array) -> Array:
        """The z-scores of ``x``."""
        is_bounded, log_below, log_above = self._compute_log_distances(x)
        values = x.copy()
        values[..., is_bounded] = log_below - log_above
        return (values - self.location) / self.scale

    def from_z(self, z: Array) -> Array:
        """The inverse of ``to_z``."""
        x, is_bounded = self.location + self.scale * z, self.is_bounded
        u, lower, upper = x[..., is_bounded], self.lower[is_bounded], self.upper[is_bounded]
        with np.errstate(all="ignore"):
            one_sided = np.where(np.isfinite(lower), lower + np.exp(u), upper - np.exp(-u))
            two_sided = lower + (upper - lower) * expit(u)
        x[..., is_bounded] = np.where(np.isfinite(upper - lower), two_sided, one_sided)
        return x

    @property
    def is_bounded(self) -> Array:
        """Whether each column is transformed."""
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def compute_log_jacobians(self, x: Array) -> Array:
        """log dx/dz of the bounded columns alone, up to a constant."""
        _, log_below, log_above = self._compute_log_distances(x)
        return log_below + log_above

    def transform_scores(self, x: Array, scores: Array) -> Array:
        """The gradient of the log density of z, from the gradient ``scores`` of that of x."""
        is_bounded, log_below, log_above = self._compute_log_distances(x)
        lower, upper = self.lower[is_bounded], self.upper[is_bounded]
        below, above = np.exp(log_below), np.exp(log_above)
        width = np.where(np.isfinite(upper - lower), upper - lower, 1)
        jacobian_slopes = above * np.isfinite(lower) - below * np.isfinite(upper)
        scores = scores.copy()
        scores[..., is_bounded] = (
            scores[..., is_bounded] * below * above + jacobian_slopes
        ) / width
        return scores * self.scale

    def _compute_log_distances(self, x: Array) -> tuple[Array, Array, Array]:
        """The bounded columns, and their log distances from each bound; 0 if that is infinite."""
        is_bounded = self.is_bounded
        x, lower, upper = x[..., is_bounded], self.lower[is_bounded], self.upper[is_bounded]
        with np.errstate(all="ignore"):
            x = np.where((lower < x) & (x < upper), x, np.nan)
            log_below = np.where(np.isfinite(lower), np.log(x - lower), 0)
            return is_bounded, log_below, np.where(np.isfinite(upper), np.log(upper - x), 0)
