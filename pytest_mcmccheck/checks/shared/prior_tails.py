"""Draws from the tails of the prior, where a formula may take a branch that typical draws miss."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ...core.errors import InputError
from ...core.model import Replicas
from ...core.parameters import Array, Layout, iter_points, stack_params
from ...core.tree_utils import map_arrays

# A tail with 0.2% of the prior's mass contains one of this many draws with probability 99.3%.
PRIOR_DRAW_COUNT = 2500
MAX_BATCH_VALUES = 2**19


def iter_prior_batches(first: Replicas, rng: Generator) -> Iterator[tuple[Replicas, Array]]:
    """Further batches like ``first``, each with its points as a matrix (replica, column)."""
    layout = Layout.from_batch(first.params)
    for _ in range(PRIOR_DRAW_COUNT // first.count):
        try:
            replicas = first.model.simulate_replicas(rng, first.count)
            points = layout.flatten_params(replicas.params, "simulate")
        except InputError:  # A vague prior's extreme draw can overflow the simulation of the data.
            continue
        yield replicas, points


class RunningMaxima:
    """The largest finite value so far in each column of a stream of matrices."""

    def __init__(self) -> None:
        self.maxima = np.array(-np.inf)

    def update(self, values: Array) -> tuple[Array, Array]:
        """The columns whose maximum ``values`` raises, and the row of each new maximum."""
        values = np.where(np.isfinite(values), values, -np.inf)
        batch_maxima = values.max(axis=0)
        columns = np.flatnonzero(batch_maxima > self.maxima)
        self.maxima = np.maximum(self.maxima, batch_maxima)
        return columns, values[:, columns].argmax(axis=0)


def simulate_extreme_replicas(first: Replicas, rng: Generator) -> Replicas:
    """Replicas with the smallest and largest values of the parameters in many prior draws.

    There are at most as many as in ``first``. If the columns are too many for that, they are
    searched in groups. A batch's data cannot be split by replica, so all its draws are returned.
    """
    layout = Layout.from_batch(first.params)
    if first.model.batched:
        sizes = [first.count * len(layout.names)]
        map_arrays(lambda array: sizes.append(np.size(array)), first.data)
        count = min(PRIOR_DRAW_COUNT, MAX_BATCH_VALUES * first.count // sum(sizes))
        try:
            return first.model.simulate_replicas(rng, max(count, first.count))
        except InputError:
            return first
    group_starts = _get_group_starts(layout, first.count // 2)
    maxima, extremes = RunningMaxima(), {}
    for replicas, points in iter_prior_batches(first, rng):
        values = np.hstack([np.fmax.reduceat(x, group_starts, axis=1) for x in (points, -points)])
        pairs = [*zip(iter_points(replicas.params), replicas.data, strict=True)]
        for column, row in zip(*maxima.update(values), strict=True):
            extremes[column] = pairs[row]
    if not extremes:
        return first
    params, data = zip(*extremes.values(), strict=True)
    return replace(first, count=len(data), params=stack_params(params, "simulate"), data=list(data))


def _get_group_starts(layout: Layout, max_count: int) -> Array:
    """The first column of each group. The smallest variables are split into single columns."""
    spans = [range(span.start, span.stop) for span in layout.columns.values()]
    spans = sorted(filter(None, spans), key=len)
    starts = {0, *(span.start for span in spans[: max_count - 1])}
    for span in spans:
        if len(starts) + len(span) - 1 <= max_count:
            starts.update(span)
    return np.array(sorted(starts))
