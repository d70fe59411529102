"""The grid to which values were rounded, estimated from their ties and gaps.

The step is estimated locally, so any smooth monotone transform after the rounding is allowed for,
as in the logarithm of values with one decimal.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..core.parameters import Array

# Two values are one step apart about twice as often as they are tied. So a window with this many
# tied values almost always has a gap of one step.
WINDOW_TIE_COUNT = 3
# This many distinct values are not all whole steps apart by chance.
MIN_LATTICE_VALUES = 5
MAX_SAMPLE_VALUES = 2**14


@dataclass(frozen=True, eq=False)
class Grid:
    """The distinct values of some data, with each gap between them divided into equal steps.

    Attributes:
        knots: The distinct values, sorted.
        step_counts: The number of steps in each gap.
        is_certain: Whether the values are clearly rounded. Otherwise there is only a tie or an
            exact zero, and the step is an upper bound.
        point_masses: The knots that the model produces exactly, as a hurdle model does 0.
    """

    knots: Array
    step_counts: Array
    is_certain: bool
    point_masses: tuple[float, ...] = ()

    @property
    def steps(self) -> Array:
        """The step in each gap."""
        return np.diff(self.knots) / self.step_counts

    def round_values(self, values: Array) -> Array:
        """The nearest grid values. Those that would be beyond the knots or a point mass stay."""
        gap = self._find_gaps(values, "right")
        start, step, step_count = self.knots[gap], self.steps[gap], self.step_counts[gap]
        with np.errstate(all="ignore"):
            multiple = np.rint((values - start) / step)
            rounded = np.where(multiple == step_count, self.knots[gap + 1], start + multiple * step)
        is_kept = (multiple < 0) | (multiple > step_count) | np.isin(rounded, self.point_masses)
        return np.where(is_kept, values, rounded)

    def compute_cell_edges(self, values: Array) -> tuple[Array, Array]:
        """The interval that rounds to each of these grid values."""
        below, above = (self.steps[self._find_gaps(values, side)] for side in ("left", "right"))
        return values - below / 2, values + above / 2

    def _find_gaps(self, values: Array, side: str) -> Array:
        indices = np.searchsorted(self.knots, values, side)  # type: ignore[call-overload]
        return np.clip(indices - 1, 0, len(self.step_counts) - 1)


def estimate_grid(values: Array) -> Grid | None:
    """The grid of ``values``, or ``None`` if they show no sign of rounding.

    A gap's step is the smallest gap in a window on each side of it, and of those two the larger,
    since the step may change. A single repeated value, such as a code for missing data, completes
    no window. The step is then the smallest of all gaps, which explains almost no ties.
    """
    knots, counts = _count_distinct_values(values)
    if len(knots) < 3:
        return None
    gaps, tied_indices = np.diff(knots), np.flatnonzero(counts > 1)
    with np.errstate(all="ignore"):
        multiples = gaps / gaps.min()
        is_lattice = len(knots) >= MIN_LATTICE_VALUES and bool(
            (np.abs(multiples - np.rint(multiples)) < 1e-3).all()
        )
    if not (len(tied_indices) or is_lattice or 0 in knots):
        return None
    # The tied values divide the gaps into segments.
    starts = np.union1d(0, tied_indices[tied_indices < len(gaps)])
    minima = np.pad(np.minimum.reduceat(gaps, starts), WINDOW_TIE_COUNT)
    windows = sliding_window_view(minima, WINDOW_TIE_COUNT + 1).min(axis=1)
    steps = np.maximum(windows[: len(starts)], windows[WINDOW_TIE_COUNT:]).clip(gaps.min())
    steps = gaps.min() if is_lattice else steps.repeat(np.diff(starts, append=len(gaps)))
    with np.errstate(over="ignore"):
        # Under a transform the smallest gap nearby is less than the step, so round mostly down.
        step_counts = np.floor(gaps / steps + 0.25).clip(1, 2**52)
    return Grid(knots, step_counts, is_lattice or len(tied_indices) >= WINDOW_TIE_COUNT)


def estimate_unmodelled_grid(observed: Array, predictive: Array) -> Grid | None:
    """The grid of ``observed``, unless the (draws, points) of ``predictive`` are discrete too."""
    sample = predictive[:: -(-predictive.size // MAX_SAMPLE_VALUES)]
    if sample.dtype.kind != "f" or (sample == np.rint(sample)).all():
        return None
    if (grid := estimate_grid(observed)) is None:
        return None
    point_masses = grid.knots[np.isin(grid.knots, sample)]
    if 2 * len(point_masses) > len(grid.knots):
        return None
    return replace(grid, point_masses=tuple(point_masses.tolist()))


def _count_distinct_values(values: Array) -> tuple[Array, Array]:
    """The distinct values and their counts. Those equal up to floating-point error are merged."""
    rtol = float(np.finfo(values.dtype if values.dtype.kind == "f" else float).eps) ** (2 / 3)
    ordered = np.sort(values, axis=None).astype(float)
    with np.errstate(over="ignore"):
        tolerance = rtol * np.minimum(np.abs(ordered[1:]), ordered[-1] - ordered[0])
        starts = np.flatnonzero(np.append(True, np.diff(ordered) > tolerance))
    return ordered[starts], np.diff(starts, append=len(ordered))
