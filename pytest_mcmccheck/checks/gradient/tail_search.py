"""A search of many prior draws for one at which ``grad`` is wrong, with one difference at each."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...core.parameters import Array
from ...core.protocols import Gradient
from ...stats.finite_difference import NOISE_SAFETY_FACTOR
from ..shared.pointwise_density import PointwiseDensity, get_relative_tolerance
from ..shared.prior_tails import RunningMaxima, iter_prior_batches
from .analysis import GradientComparison, compute_step_lengths, draw_step_factors, evaluate_gradient

# Every draw of the first batches is screened, for a branch that depends on the data.
FULLY_SCREENED_BATCH_COUNT = 10
MAX_CANDIDATE_COUNT = 3
MAX_STEP_SIZE = 0.1
# A kink or a large third derivative seldom affects a second difference with this relative step.
RETRY_STEP_RATIO = 0.25


@dataclass(frozen=True)
class Candidate:
    """A batch with a suspected error at ``rows``, the largest of which is ``error`` tolerances."""

    error: float
    density: PointwiseDensity
    gradients: Array
    rows: Array


class TailSearch:
    """Screens each draw that sets a new minimum or maximum of some coordinate.

    A single central difference has no error bound, so a candidate is no evidence by itself.

    Attributes:
        draw_count: The number of prior draws searched so far.
    """

    def __init__(
        self, grad: Gradient, comparison: GradientComparison, rng: np.random.Generator
    ) -> None:
        self.grad, self.comparison, self.rng = grad, comparison, rng
        self.draw_count = comparison.density.replicas.count
        self.noise = np.median(comparison.noise[comparison.density.valid_rows])
        # This step balances the rounding error of a central difference and its truncation error.
        self.step_size = min(max(self.noise, comparison.eps) ** (1 / 3), MAX_STEP_SIZE)

    def find_candidates(self) -> list[Candidate]:
        """The batches with the largest suspected errors, the largest first."""
        return heapq.nlargest(MAX_CANDIDATE_COUNT, self._iter_candidates(), lambda x: x.error)

    def _iter_candidates(self) -> Iterator[Candidate]:
        first, maxima = self.comparison.density, RunningMaxima()
        for index, (replicas, points) in enumerate(iter_prior_batches(first.replicas, self.rng)):
            self.draw_count += replicas.count
            rows = np.unique(maxima.update(np.hstack([points, -points]))[1])
            if index < FULLY_SCREENED_BATCH_COUNT or replicas.model.batched:
                rows = np.arange(replicas.count)
            rows = rows[np.isfinite(points[rows]).all(axis=1)]
            if len(rows):
                density = PointwiseDensity(
                    replicas, first.layout, points, np.full(len(points), np.nan)
                )
                density.values[rows] = density.evaluate_probes(points[rows], rows)
                if len(density.valid_rows) and (candidate := self._screen_batch(density)):
                    yield candidate

    def _screen_batch(self, density: PointwiseDensity) -> Candidate | None:
        _, gradients, _ = evaluate_gradient(self.grad, density)
        rows, errors = density.valid_rows, np.full(len(density.points), np.inf)
        for step_size in (self.step_size, RETRY_STEP_RATIO * self.step_size):
            new_errors = self._compute_errors(density, gradients[rows], rows, step_size)
            errors[rows] = np.minimum(errors[rows], new_errors)
            if not len(rows := rows[new_errors > 1]):
                return None
        # A non-finite entry with no finite difference beside it may be an overflow at a pole.
        is_usable = np.isfinite(gradients).all(axis=1) | np.isin(np.arange(len(errors)), rows)
        density = replace(density, values=np.where(is_usable, density.values, np.nan))
        return Candidate(errors[rows].max(), density, gradients, rows)

    def _compute_errors(
        self, density: PointwiseDensity, gradients: Array, rows: Array, step_size: float
    ) -> Array:
        """The error of a central difference in tolerances; 0 if a probe leaves the support."""
        comparison, points = self.comparison, density.points[rows]
        is_finite = np.isfinite(gradients)
        gradients = gradients if is_finite.all() else np.where(is_finite, gradients, 0)
        direction = compute_step_lengths(points, gradients, comparison.scales, comparison.eps)
        direction *= draw_step_factors(self.rng, points.shape[1:])
        forward, backward = (
            density.round_points(points + step * direction) for step in (step_size, -step_size)
        )
        change = density.evaluate_probes(forward, rows) - density.evaluate_probes(backward, rows)
        residual = change - np.vecdot(gradients, forward - backward)
        magnitude = np.maximum(np.linalg.norm(gradients * direction, axis=1), 1)
        noise = np.maximum(self.noise, comparison.value_eps * np.abs(density.values[rows]))
        tolerance = 2 * step_size * get_relative_tolerance(comparison.eps) * magnitude
        errors = np.abs(residual) / (tolerance + NOISE_SAFETY_FACTOR * noise)
        return np.where(np.isfinite(errors), np.where(is_finite.all(axis=1), errors, np.inf), 0)

    def create_comparison(self, candidate: Candidate) -> GradientComparison:
        """The comparison with error bounds at the screened points of a candidate."""
        first = self.comparison
        return GradientComparison(
            candidate.density, first.columns, candidate.gradients, first.eps, self.rng, first
        )
