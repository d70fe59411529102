"""The arguments of the band function for one example, and the distribution behind the band."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.parameters import Array
from ...stats.band_edges import compute_edge_errors, compute_rounding_tolerance, count_outside
from ...strategies import BandExample
from ..shared.likelihood import Likelihood
from .curve_summary import CurveSummary

# A root finder stops about this close to the integer quantile of a count.
COUNT_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class BandCase:
    """The arguments that ``example`` generates, with the model and the noise at each row."""

    example: BandExample
    samples: Array
    model: Callable[..., Any]
    x: Array
    level: float
    curves: CurveSummary
    _tolerances: dict[np.dtype[Any], Array] = field(default_factory=dict, init=False)
    _cdf_cache: dict[tuple[int, float], float] = field(default_factory=dict, init=False)

    @property
    def tail(self) -> float:
        """The nominal probability beyond each edge."""
        return (1 - self.level) / 2

    @property
    def point_count(self) -> int:
        """The length of one curve."""
        return self.curves.quartiles.shape[1]

    def get_point_label(self, point: int) -> str:
        """The name of the point at this index, such as ``x = 2.5``."""
        return f"x = {self.x[point]:g}" if self.x.ndim == 1 else f"point {point}"

    def get_tolerance(self, edges: Array) -> Array:
        """The rounding tolerance at each point, for edges of this dtype."""
        if edges.dtype not in self._tolerances:
            # The five-number summary has the same quartiles as the curves.
            tolerance = compute_rounding_tolerance(edges, self.curves.quartiles)
            minimum = COUNT_TOLERANCE if self.curves.is_discrete else 0
            self._tolerances[edges.dtype] = np.maximum(tolerance, minimum)
        return self._tolerances[edges.dtype]

    def compute_tail_errors(self, edges: Array, points: Array) -> Array:
        """The errors in tail probability at these tested points, shaped (side, edge, point)."""
        columns, noise = self.curves.tested_points.searchsorted(points), self.curves.noise
        tolerance, edges = self.get_tolerance(edges)[points], edges[:, points].astype(float)
        if noise is None:
            counts = count_outside(edges, self.curves.values[:, columns], tolerance)
            return compute_edge_errors(counts / len(self.samples), self.tail)
        strict = self._compute_cdf(noise, edges - tolerance, columns)
        inclusive = self._compute_cdf(noise, edges + tolerance, columns)
        tails = np.array([[strict[0], 1 - inclusive[1]], [inclusive[0], 1 - strict[1]]])
        return compute_edge_errors(tails, self.tail)

    def _compute_cdf(self, noise: Likelihood, values: Array, columns: Array) -> Array:
        """The predictive cdf. It is cached, since repeated calls return the same counts."""
        values = np.floor(values) if noise.is_discrete else values
        keys = list(zip(np.tile(columns, 2).tolist(), values.ravel().tolist(), strict=True))
        if new_keys := [key for key in dict.fromkeys(keys) if key not in self._cdf_cache]:
            new_columns, new_values = zip(*new_keys, strict=True)
            cdf = noise[:, list(new_columns)].call("cdf", np.array(new_values)).mean(axis=0)
            self._cdf_cache.update(zip(new_keys, cdf, strict=True))
        return np.reshape([self._cdf_cache[key] for key in keys], values.shape)

    def draw_row_order(self, rng: np.random.Generator) -> Array:
        """A permutation of the rows, so that code that thins them takes a new subsample."""
        order = rng.permutation(len(self.samples))
        if self.example.drifting:
            # Each half is shuffled on its own, which preserves the trend.
            return order[np.argsort(order >= len(order) // 2, kind="stable")]
        return order
