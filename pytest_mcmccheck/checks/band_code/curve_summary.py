"""A bounded summary of an example's curves, which are evaluated in chunks of draws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.errors import InputError
from ...core.parameters import Array
from ...stats.chunks import iter_slices
from ..shared.likelihood import Likelihood

MAX_CURVE_VALUES = 4_000_000

# Maps a slice of the draws to their curves, shaped (draws, points).
type CurveFunction = Callable[[slice], Array]
# Maps curves and their draws to the distribution of new data, or to None for a credible band.
type NoiseFunction = Callable[[Array, Array], Likelihood | None]


def get_chunk_length(point_count: int) -> int:
    """How many curves of ``point_count`` points are in memory at once."""
    return MAX_CURVE_VALUES // point_count


@dataclass(frozen=True, eq=False)
class CurveSummary:
    """Every draw at the tested points, and a few statistics of the draws at every point.

    Attributes:
        tested_points: The indices of the points at which tail probabilities are measured.
        values: The curves at those points, shaped (draws, tested points).
        noise: The distribution of new data around ``values``; ``None`` for a credible band.
        quartiles: The five-number summary at every point, shaped (5, points). At untested
            points it is that of a random subsample of one chunk's length.
        support: The minimum and maximum of new data at every point.
    """

    tested_points: Array
    values: Array
    noise: Likelihood | None
    quartiles: Array
    support: tuple[Array, Array]

    @property
    def is_discrete(self) -> bool:
        """Whether new data are counts."""
        return self.noise is not None and self.noise.is_discrete

    @classmethod
    def from_chunks(
        cls,
        get_curves: CurveFunction,
        get_noise: NoiseFunction,
        samples: Array,
        tested_points: Array,
        point_count: int,
    ) -> Self:
        """Evaluate the curves and the noise of all ``samples``."""
        draw_count, chunk_length = len(samples), get_chunk_length(point_count)
        is_chunked = draw_count > chunk_length
        in_subsample = np.ones(draw_count, dtype=bool)
        if is_chunked:
            in_subsample = np.random.default_rng(0).permutation(draw_count) < chunk_length
        tested_curves, subsample, likelihoods = [], [], []
        low, high = np.full(point_count, np.inf), np.full(point_count, -np.inf)
        for rows in iter_slices(draw_count, chunk_length):
            curves = get_curves(rows)
            tested_curves.append(curves[:, tested_points])
            subsample.append(curves[in_subsample[rows]])
            if (noise := get_noise(curves, samples[rows])) is None:
                continue
            if is_chunked and not rows.start:
                _validate_rowwise(noise, get_noise, curves, samples)
            likelihoods.append(noise[:, tested_points])
            lower_bounds, upper_bounds = noise.call("support")
            low = np.minimum(low, lower_bounds.min(axis=0))
            high = np.maximum(high, upper_bounds.max(axis=0))
        values = np.vstack(tested_curves)
        quartiles = _compute_quartiles(np.vstack(subsample))
        if is_chunked:
            quartiles[:, tested_points] = _compute_quartiles(values)
        if not likelihoods:
            unbounded = np.array(-np.inf), np.array(np.inf)
            return cls(tested_points, values, None, quartiles, unbounded)
        return cls(tested_points, values, _stack_likelihoods(likelihoods), quartiles, (low, high))


def _compute_quartiles(curves: Array) -> Array:
    return np.quantile(curves, [0, 0.25, 0.5, 0.75, 1], axis=0).astype(curves.dtype)


def _stack_likelihoods(chunks: list[Likelihood]) -> Likelihood:
    parameters = {
        name: np.vstack([chunk.parameters[name] for chunk in chunks])
        for name in chunks[0].parameters
    }
    return Likelihood(chunks[0].family, parameters)


def _validate_rowwise(
    noise: Likelihood, get_noise: NoiseFunction, curves: Array, samples: Array
) -> None:
    """Reject noise that pools the draws, since its chunks would define another distribution."""
    rows = slice(len(curves) // 2)
    subset_noise = get_noise(curves[rows], samples[rows])
    assert subset_noise is not None
    for name, values in subset_noise.parameters.items():
        if not np.allclose(values, noise.parameters[name][rows], atol=0):
            raise InputError(
                f"noise computes a draw's {name} from other draws. That is supported up to "
                f"{MAX_CURVE_VALUES:,} curve values, and this example has {len(samples):,} draws "
                f"of {curves.shape[1]:,} points. Use each draw's own curve alone, or a shorter x."
            )
