"""The user's log density and its gradient, as functions of the rows of a matrix."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ...core.global_state import suppressed_warnings
from ...core.model import Model, probe_log_densities
from ...core.parameters import Array, Layout, iter_points
from ...core.protocols import Gradient
from ...stats.chunks import iter_slices
from ..shared.gradients import call_gradient, stack_gradients

# A batched log_prob builds arrays of points × data, so the batch size is limited.
BATCH_SIZE = 1024


@dataclass(frozen=True)
class UserGradient:
    """``grad`` with its further ``arguments``: the data, or nothing."""

    function: Gradient
    arguments: tuple[Any, ...]
    batched: bool

    def evaluate(self, points: Array, layout: Layout) -> tuple[Array, Array]:
        """``grad`` as a matrix, and whether it has each column. Any other column is 0."""
        gradients, has_column = np.zeros(points.shape), np.zeros(points.shape[1], dtype=bool)
        for rows in iter_slices(len(points), BATCH_SIZE):
            batch = layout.unflatten_params(points[rows])
            with suppressed_warnings, np.errstate(all="ignore"):
                outputs = [
                    call_gradient(self.function, layout, params, *self.arguments)
                    for params in ([batch] if self.batched else iter_points(batch))
                ]
            leading_shape = (rows.stop - rows.start,) * self.batched
            for name, span in layout.columns.items():
                values = stack_gradients(outputs, name, leading_shape + layout.shapes[name])
                if values is not None:
                    gradients[rows, span] = values.reshape(rows.stop - rows.start, -1)
                    has_column[span] = True
        return gradients, has_column


@dataclass
class LogDensity:
    """``model.log_prob`` with its further ``arguments``: the data, or nothing.

    Attributes:
        bounds: For each periodic column, the one period that is treated as its support.
        call_count: The number of points evaluated so far.
        undefined_count: The number of probes that gave NaN or raised.
        first_error: The text of the first exception at a probe.
    """

    model: Model
    arguments: tuple[Any, ...]
    layout: Layout
    grad: UserGradient | None = None
    bounds: dict[int, tuple[float, float]] = field(default_factory=dict)
    call_count: int = 0
    undefined_count: int = 0
    first_error: str = ""

    def evaluate_draws(self, points: Array) -> Array:
        """The log density where it must be defined, so that an exception is an InputError."""
        with suppressed_warnings, np.errstate(all="ignore"):
            return np.concatenate([self._evaluate(batch) for batch in self._split_batches(points)])

    def evaluate_probes(self, points: Array) -> Array:
        """The log density of points that may be outside the support, where it is −inf."""
        batches = [np.empty(0)]
        for batch in self._split_batches(points):
            values, error = probe_log_densities(partial(self._evaluate, batch), len(batch))
            self.first_error = self.first_error or str(error or "")
            self.undefined_count += int(np.isnan(values).sum())
            batches.append(np.where(np.isfinite(values), values, -np.inf))
        values = np.concatenate(batches)
        for column, (lower, upper) in self.bounds.items():
            values[(points[:, column] < lower) | (points[:, column] > upper)] = -np.inf
        return values

    def _split_batches(self, points: Array) -> list[Array]:
        self.call_count += len(points)
        return [points[start : start + BATCH_SIZE] for start in range(0, len(points), BATCH_SIZE)]

    def _evaluate(self, points: Array, index: slice = np.s_[:]) -> Array:
        batch = self.layout.unflatten_params(points[index])
        return self.model.compute_log_densities(batch, *self.arguments)
