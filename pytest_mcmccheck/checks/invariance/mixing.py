"""Whether a kernel mixes, and how fast. The identity kernel is invariant, but must not pass."""

import numpy as np

from ...core.parameters import Array
from .pilot import PriorMarginals
from .residuals import ROUNDING_TOLERANCE, Residuals

MAX_PERIOD = 4
# An aperiodic kernel could return to an earlier value fewer times than this at random.
MIN_RETURN_COUNT = 6


class TransitionStatistics:
    """Running counts of how each column moves.

    Args:
        variances: Those of each residual and its square, shaped ``(2, column)``.

    Attributes:
        move_counts: The number of transitions that changed each column.
    """

    def __init__(self, prior: PriorMarginals, variances: Array) -> None:
        self._is_discrete, self._variances = prior.is_discrete, variances
        width = variances.shape[1]
        # Of two consecutive moves, the second either returns to the first value or advances.
        self.move_counts, self._return_counts, self._advance_counts = np.zeros((3, width), int)
        # By lag: the pairs of states, and for each column those of them that differ.
        self._pair_counts = np.zeros(MAX_PERIOD + 1, int)
        self._change_counts = np.zeros((MAX_PERIOD + 1, width), int)
        self._squared_jump_sums: dict[int, Array] = {}
        self._jump_counts: dict[int, int] = {}

    def update(self, residuals: Residuals) -> None:
        """Add a block of runs."""
        points = residuals.transformed
        has_moved = _detect_changes(points, 1)
        self.move_counts += has_moved.sum(axis=(0, 1))
        has_moved_twice, has_advanced = has_moved[1:] & has_moved[:-1], _detect_changes(points, 2)
        self._return_counts += (has_moved_twice & ~has_advanced).sum(axis=(0, 1))
        self._advance_counts += (has_moved_twice & has_advanced).sum(axis=(0, 1))
        for lag in range(2, min(len(points), MAX_PERIOD + 1)):
            self._change_counts[lag] += _detect_changes(points, lag).sum(axis=(0, 1))
            self._pair_counts[lag] += points[lag:, :, 0].size
        values = stack_with_squares(residuals.values)
        for lag in {1, len(values) - 1}:
            jumps = ((values[lag:] - values[:-lag]) ** 2).reshape(-1, *values.shape[2:])
            self._squared_jump_sums[lag] = self._squared_jump_sums.get(lag, 0) + jumps.sum(axis=0)
            self._jump_counts[lag] = self._jump_counts.get(lag, 0) + len(jumps)

    def detect_periodicity(self) -> Array:
        """Which columns alternate between two values, or repeat with a fixed period."""
        returns, advances = self._return_counts, self._advance_counts
        alternates = (returns >= MIN_RETURN_COUNT) & (advances == 0) & ~self._is_discrete
        repeats = (self._change_counts[self._pair_counts >= MIN_RETURN_COUNT] == 0).any(axis=0)
        return alternates | (repeats & (returns + advances >= MIN_RETURN_COUNT))

    def estimate_spectral_gaps(self) -> Array:
        """One minus the autocorrelation of each residual and of its square, as ``(2, column)``.

        A feature's drift is this fraction of its error at stationarity. The estimate is the smaller
        of those from lag 1 and from the longest lag.
        """
        max_lag = max(self._jump_counts)
        twice_variances = 2 * np.maximum(self._variances, 1e-12)
        short_gap, long_gap = (
            self._squared_jump_sums[lag] / self._jump_counts[lag] / twice_variances
            for lag in (1, max_lag)
        )
        # The root magnifies sampling noise, so use a lower bound, and only if it is large.
        correlation = 1 - long_gap * np.exp(10 / np.sqrt(self._jump_counts[max_lag]))
        correlation = np.where(correlation > 0.4, correlation, 0) ** (1 / max_lag)
        return np.clip(np.minimum(short_gap, 1 - correlation), 1e-12, 1)


def _detect_changes(points: Array, lag: int) -> Array:
    return np.abs(points[lag:] - points[:-lag]) > ROUNDING_TOLERANCE


def stack_with_squares(residuals: Array) -> Array:
    """The residuals and their squares, on a new axis before the columns."""
    return np.stack([residuals, residuals**2], axis=-2)
