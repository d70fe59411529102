"""Directional derivatives of ``log_prob``, compared with those that ``grad`` implies."""

from functools import partial

import numpy as np

from ...core.errors import InputError
from ...core.parameters import Array
from ...core.protocols import Gradient
from ...stats.finite_difference import STEP_SIZES, estimate_derivative, estimate_rounding_noise
from ..shared.gradients import call_gradient, stack_gradients
from ..shared.pointwise_density import PointwiseDensity, get_relative_tolerance, infer_precision
from .sawtooth import is_sawtooth

# More columns than this are compared in GROUP_COUNT groups.
MAX_UNGROUPED_COLUMNS = 8
GROUP_COUNT = 4
# A comparison counts if it resolves an error of this fraction of the typical gradient.
MAX_RESOLUTION = 0.1
POINTS_PER_RETRY = 3
MAX_UNRESOLVED_COLUMNS = 10

# Columns whose directional derivative differs, and the rows at which it does.
type Mismatch = tuple[Array, Array]


def evaluate_gradient(
    grad: Gradient, density: PointwiseDensity
) -> tuple[Array, Array, list[Array]]:
    """The continuous columns, ``grad`` as a matrix (replica, column), and its raw arrays."""
    layout, batched = density.layout, density.replicas.model.batched
    point_count, column_count = density.points.shape

    outputs = density.map_replicas(partial(call_gradient, grad, layout))
    gradients, is_continuous = np.zeros(density.points.shape), np.zeros(column_count, dtype=bool)
    raw_arrays = []
    for name, span in layout.columns.items():
        expected = (point_count,) * batched + layout.shapes[name]
        if (values := stack_gradients(outputs, name, expected)) is None:
            if (density.points[density.valid_rows, span] % 1).any():
                raise InputError(f"grad returned nothing for {name!r}")
            continue
        rows = np.arange(point_count) if batched else density.valid_rows
        gradients[rows, span], is_continuous[span] = values.reshape(len(rows), -1), True
        raw_arrays.append(values)
    return np.flatnonzero(is_continuous), gradients, raw_arrays


def estimate_scales(points: Array, gradients: Array, columns: Array) -> Array:
    """Each column's typical distance over which the density changes; 0 unless in ``columns``."""
    median = np.median(points, axis=0)
    prior_sd = np.median(np.abs(points - median), axis=0) * 1.5
    prior_sd = np.where(prior_sd > 0, prior_sd, np.where(median == 0, 1, np.abs(median)))
    scales = np.zeros(len(median))
    # The posterior may be far narrower than the prior, and then its gradient is large.
    scales[columns] = np.minimum(prior_sd, 1 / np.median(np.abs(gradients), axis=0))[columns]
    return scales


def compute_step_lengths(points: Array, gradients: Array, scales: Array, eps: float) -> Array:
    """The density's local scale at each entry, and at least a few units in its last place."""
    return np.maximum(
        np.minimum(scales, 1 / np.abs(gradients)), 16 * eps * (scales > 0) * abs(points)
    )


def draw_step_factors(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Random signs and sizes near 1, so that errors in several columns cannot cancel."""
    return rng.uniform(0.7, 1, shape) * rng.choice([-1, 1], shape)


class GradientComparison:
    """Comparisons along random directions, in units where the gradient is about 1.

    Attributes:
        columns, gradients: From :func:`evaluate_gradient`.
        eps: The largest machine epsilon of the model and of ``grad``.
        scales: From :func:`estimate_scales`.
        steps: A step on the density's local scale, with a random sign and size, for each entry.
        value_eps: The machine epsilon of the log density.
        noise: Its rounding error near each point.

    The points may be too few or too extreme for an estimate of ``scales`` and ``noise``. The
    comparison at ``typical`` points then supplies the first, and a lower bound of the second.
    """

    def __init__(
        self,
        density: PointwiseDensity,
        columns: Array,
        gradients: Array,
        eps: float,
        rng: np.random.Generator,
        typical: GradientComparison | None = None,
    ) -> None:
        self.density, self.columns, self.gradients, self.eps = density, columns, gradients, eps
        rows, points = density.valid_rows, density.points
        self.is_in_tail = typical is not None
        self.scales: Array = (
            typical.scales if typical else estimate_scales(points[rows], gradients[rows], columns)
        )
        lengths = compute_step_lengths(points, gradients, self.scales, eps)
        self.steps = lengths * draw_step_factors(rng, points.shape)
        noise = np.zeros(len(points))
        noise[rows] = estimate_rounding_noise(
            lambda offset: density.evaluate_probes(points[rows] + offset * self.steps[rows], rows)
        )
        self.value_eps: float = typical.value_eps if typical else infer_precision(density.values)
        noise = np.maximum(noise, self.value_eps * np.abs(density.values) / 2)
        self.noise: Array = np.maximum(noise, np.nanmedian(typical.noise) if typical else 0)

    def compute_residuals(self, columns: Array, rows: Array, step_size: float) -> Array:
        """The change of the log density along ``columns``, minus what ``grad`` implies."""
        density, start = self.density, self.density.points[rows]
        nominal_step, probes = step_size * self.steps[rows][:, columns], start.copy()
        probes[:, columns] += nominal_step
        # Rounding changes the step, so the linear prediction uses the actual one.
        step = (density.round_points(probes) - start)[:, columns]
        changes = density.evaluate_probes(probes, rows) - density.values[rows]
        residuals = changes - (self.gradients[rows][:, columns] * step).sum(axis=1)
        is_accurate = (np.abs(step / nominal_step - 1) < 0.25).mean(axis=1) > 0.5
        return np.where(is_accurate & np.isfinite(residuals), residuals, np.nan)

    def compare_derivatives(self, columns: Array, rows: Array) -> tuple[Array, Array]:
        """The numerical derivative along ``columns`` minus that of ``grad``, and its tolerance."""
        forward, backward = (
            np.array([self.compute_residuals(columns, rows, sign * size) for size in STEP_SIZES])
            for sign in (1, -1)
        )
        difference, error_bound = estimate_derivative(forward, backward, self.noise[rows])
        magnitude = np.linalg.norm((self.gradients[rows] * self.steps[rows])[:, columns], axis=1)
        tolerance = error_bound + get_relative_tolerance(self.eps) * np.maximum(magnitude, 1)
        # An error at most points is no rounding artifact of a tail.
        is_mismatch = np.abs(difference) > tolerance
        for index in np.flatnonzero(is_mismatch & (self.is_in_tail or is_mismatch.mean() < 0.5)):
            evaluate = partial(self.compute_residuals, columns, rows[[index]])
            residuals = forward[:, index], backward[:, index]
            if is_sawtooth(evaluate, *residuals, difference[index], self.noise[rows[index]]):
                difference[index] = 0
        return difference, tolerance

    def has_mismatch(self, columns: Array, rows: Array) -> bool:
        """Whether the derivatives differ by more than the tolerance at any of ``rows``."""
        difference, tolerance = self.compare_derivatives(columns, rows)
        return bool((np.abs(difference) > tolerance).any())

    def compare_groups(self, rows: Array) -> tuple[list[Mismatch], Array]:
        """The mismatches, and the smallest error resolved in each column (0 if it is discrete)."""
        count = len(self.columns)
        resolutions = np.zeros(self.gradients.shape[1])
        mismatches: list[Mismatch] = []
        group_count = count if count <= MAX_UNGROUPED_COLUMNS else GROUP_COUNT
        for group in np.array_split(self.columns, group_count):
            difference, tolerance = self.compare_derivatives(group, rows)
            resolutions[group] = np.quantile(tolerance, 0.25, method="lower")
            if (np.abs(difference) > tolerance).any():
                mismatches.append((group, rows[[np.nanargmax(np.abs(difference) / tolerance)]]))
        return mismatches, resolutions

    def compare_all_columns(self) -> tuple[list[Mismatch], Array]:
        """The same at every point, with the columns of an unresolved group compared singly."""
        rows = self.density.valid_rows
        mismatches, resolutions = self.compare_groups(rows)
        # Kinks and support boundaries in many columns inflate a group's tolerance, so retry singly.
        unresolved_count = 0
        for column in np.flatnonzero(resolutions > MAX_RESOLUTION).tolist():
            if mismatches or unresolved_count >= MAX_UNRESOLVED_COLUMNS:
                break
            for subset in np.array_split(np.roll(rows, column), len(rows) // POINTS_PER_RETRY):
                difference, tolerance = self.compare_derivatives(np.array([column]), subset)
                resolutions[column] = tolerance.min()
                if (np.abs(difference) > tolerance).any():
                    mismatches.append((np.array([column]), subset))
                if resolutions[column] <= MAX_RESOLUTION:
                    break
            else:
                unresolved_count += 1
        return mismatches, resolutions
