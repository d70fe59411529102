"""The draws of the prior on which the residuals and features are fitted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.errors import InputError
from ...core.model import Model
from ...core.parameters import Array, Layout
from ...stats.chunks import iter_slices, map_column_chunks
from .chunking import ReplicaSize
from .runs import Runs, simulate_runs
from .summary_statistics import SummaryStatistics

PILOT_REPLICAS = 2000
# A pilot of several chunks selects its summary statistics on this many earlier replicas.
SELECTION_REPLICAS = 100
MAX_DISCRETE_LEVELS = 12
# Each tail threshold has this many of the pilot's draws beyond it: 0.1% to 1.6%.
TAIL_DRAW_COUNTS = np.array([2, 5, 13, 32])


@dataclass(frozen=True)
class PilotSample:
    """A whole pilot, with summary statistics in place of its data. Rows are replicas."""

    layout: Layout
    points: Array
    log_densities: Array | None
    summaries: SummaryStatistics
    summary_values: Array


class Pilot:
    """Passes over ``PILOT_REPLICAS`` draws of the prior, one chunk in memory at a time.

    A pilot of one chunk is simulated once. A larger one is simulated anew for each pass, since
    no fit needs the same draws as another.
    """

    def __init__(self, model: Model, size: ReplicaSize, rng: np.random.Generator) -> None:
        self._model, self._size, self._rng = model, size, rng
        is_one_chunk = size.chunk_length >= PILOT_REPLICAS
        self._cached = list(self.simulate_chunks(PILOT_REPLICAS)) if is_one_chunk else []

    def simulate_chunks(self, replica_count: int) -> Iterator[Runs]:
        """Fresh draws, whether or not the pilot is cached."""
        for count in self._size.iter_chunk_lengths(replica_count):
            yield simulate_runs(self._model, self._rng, count, 0)

    def __iter__(self) -> Iterator[Runs]:
        return iter(self._cached or self.simulate_chunks(PILOT_REPLICAS))

    def map_chunks[T](self, function: Callable[[Runs], T]) -> Callable[[], Iterator[T]]:
        """A function that starts a pass over ``function`` of each chunk, cached if the pilot is."""
        results = [function(runs) for runs in self._cached]
        return lambda: iter(results or map(function, self))

    def collect_sample(self) -> PilotSample:
        """Join the chunks of one pass."""
        selection = self._cached or self.simulate_chunks(SELECTION_REPLICAS)
        summaries = SummaryStatistics(runs.replicas for runs in selection)
        points = np.empty((PILOT_REPLICAS, self._size.parameter_count))
        log_densities, summary_values = [], []
        row_slices = iter_slices(PILOT_REPLICAS, self._size.chunk_length)
        for rows, runs in zip(row_slices, self, strict=True):
            if runs.points.shape[-1] != points.shape[1]:
                raise InputError("simulate must return parameters of the same shapes every time")
            points[rows] = runs.points[0]
            summary_values.append(summaries.compute_values(runs.replicas))
            if runs.log_densities is not None:
                log_densities.append(runs.log_densities[0])
        return PilotSample(
            Layout.from_batch(runs.replicas.params),
            points,
            np.concatenate(log_densities) if log_densities else None,
            summaries,
            np.vstack(summary_values),
        )


def get_tail_thresholds(ordered: Array) -> Array:
    """The lower and upper order statistics of sorted columns, shaped ``(2, threshold, column)``."""
    return ordered[np.stack([TAIL_DRAW_COUNTS, -1 - TAIL_DRAW_COUNTS])]


@dataclass(frozen=True)
class PriorMarginals:
    """The distribution of each column of the pilot's points.

    Attributes:
        low, high: The minimum and maximum.
        quartiles: The first and third quartile, shaped ``(2, column)``.
        tail_thresholds: See ``get_tail_thresholds``.
        is_discrete: Whether the column takes at most ``MAX_DISCRETE_LEVELS`` values.
        is_binary: Whether it takes at most two.
        is_integer: Whether all its values are integers.
    """

    low: Array
    high: Array
    quartiles: Array
    tail_thresholds: Array
    is_discrete: Array
    is_binary: Array
    is_integer: Array

    @classmethod
    def from_points(cls, points: Array) -> Self:
        """Summarise a matrix shaped ``(replica, column)``."""

        def summarise_columns(columns: slice) -> tuple[Array, ...]:
            ordered = np.sort(points[:, columns], axis=0)
            level_count = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0)
            return (
                *ordered[[0, -1]],
                np.quantile(ordered, [0.25, 0.75], axis=0),
                get_tail_thresholds(ordered),
                level_count <= MAX_DISCRETE_LEVELS,
                level_count <= 2,
                (ordered == np.floor(ordered)).all(axis=0),
            )

        return cls(*map_column_chunks(summarise_columns, points.shape))
