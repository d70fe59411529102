"""The split of the draws into a test set and a pilot set."""

from typing import NamedTuple

import numpy as np

from ...core.parameters import Array, Layout, Params
from ...draws.container import Draws
from ...stats.directions import SampleSubspace, estimate_location_and_scale

# The pilot's fraction of the run: the first up to SMALL_MODEL_COLUMNS columns, then the second.
PILOT_FRACTIONS, SMALL_MODEL_COLUMNS = (0.1, 0.2), 10
MAX_PILOT_DRAWS = 2000
MAX_SAMPLE_VALUES = 10**7
# The gap before the pilot, in autocorrelation times and as a fraction of the run.
GAP_AUTOCORRELATION_TIMES, MAX_GAP_FRACTION = 2, 0.1
MIN_DRAWS_PER_CHAIN = 64


def get_layout(draws: Draws) -> Layout:
    """The form in which ``log_prob`` takes a point of these draws."""
    return Layout.from_batch(_select_batch(draws, np.arange(1), np.arange(1)))


def _select_batch(draws: Draws, chains: Array, steps: Array) -> Params:
    arrays = {name: values[chains, steps] for name, values in draws.variables.items()}
    return next(iter(arrays.values())) if draws.is_single_array else arrays


def select_rows(draws: Draws, rows: Array) -> Array:
    """The draws at ``rows``, which count through chain after chain, as a matrix (draw, column)."""
    batch = _select_batch(draws, *np.divmod(rows, draws.n_draws))
    return Layout.from_batch(batch).flatten_params(batch)


def select_evenly(draws: Draws, start: int, stop: int, count: int) -> Array:
    """Up to ``count`` evenly spaced draws of each chain, from the steps ``start`` to ``stop``."""
    steps = np.linspace(start, stop - 1, min(count, stop - start)).round().astype(np.intp)
    return select_rows(
        draws, np.add.outer(np.arange(draws.n_chains) * draws.n_draws, steps).ravel()
    )


class Sample:
    """Evenly spaced draws of every chain, as matrices (draw, column) with chain after chain.

    Proposals that are tuned on their own starting points inflate the type I error rate in many
    dimensions, so the end of the run is held out as a pilot.

    Attributes:
        points: The draws to probe, about ``max_count`` at most.
        pilot: The held-out draws, and their ``location`` and ``scale`` in each column.
        overview: Draws of the whole run. They give only its structure: constraints, bounds, modes.
        run_fraction: The fraction of the run that ``points`` span.
    """

    def __init__(
        self, draws: Draws, overview: Array, max_count: int, autocorrelation_time: float
    ) -> None:
        self.layout, self.overview = get_layout(draws), overview
        self.chain_count, self.walkers = draws.n_chains, draws.walkers
        length, column_count = draws.n_draws, len(draws.names)
        pilot_start = int((1 - PILOT_FRACTIONS[column_count > SMALL_MODEL_COLUMNS]) * length)
        max_count = min(max_count, MAX_SAMPLE_VALUES // column_count)
        pilot_count = min(MAX_PILOT_DRAWS, max_count)
        self.pilot = select_evenly(draws, pilot_start, length, -(-pilot_count // draws.n_chains))
        gap = min(GAP_AUTOCORRELATION_TIMES * autocorrelation_time, MAX_GAP_FRACTION * length)
        stop = pilot_start - int(gap)
        count = max(max_count // draws.n_chains, MIN_DRAWS_PER_CHAIN)
        self.points = select_evenly(draws, 0, stop, count)
        self.location, self.scale = estimate_location_and_scale(self.pilot)
        if (is_still := self.scale == 0).any():
            self.scale[is_still] = estimate_location_and_scale(overview[:, is_still])[1]
            self.scale[self.scale == 0] = 1
        self.run_fraction = stop / length

    def standardize_columns(self, points: Array, columns: Array) -> Array:
        """These ``columns`` of ``points``, as z-scores."""
        return (points[:, columns] - self.location[columns]) / self.scale[columns]


class ContinuousSpace(NamedTuple):
    """The continuous free ``columns``, their span, and those of them that get directions."""

    columns: Array
    subspace: SampleSubspace
    tested_columns: Array
