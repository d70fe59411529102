"""The standardised residual of each parameter about its replica's estimated posterior mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.errors import InputError
from ...core.formatting import format_names
from ...core.parameters import Array, Layout
from ...stats import regression
from ...stats.chunks import map_column_chunks
from ...stats.constancy import is_negligible_range
from .curvature import estimate_tolerances
from .pilot import Pilot, PilotSample, PriorMarginals
from .runs import Runs

# Residuals are clipped here, so that heavy tails cannot dominate.
MAX_RESIDUAL = 4.0
# Differences below this fraction of an sd may be rounding error, as in float32.
ROUNDING_TOLERANCE = 1e-5
# Values around zero may be the rounding error of other elements only if their range is below this.
MAX_NOISE_RANGE = 1e-9
MAX_FIXED_PREDICTORS = 256
# A regression with more slopes than this uses the leading principal components of its design.
MAX_SLOPES = 8_000_000
# Score residuals are used where the regression's conditional sd is over this multiple of theirs.
MAX_SD_RATIO = 4
MAX_SCORE_COLUMNS = 24
SCORE_PROBE_REPLICAS = 50
# This quantile of those replicas is two standard errors below their median.
MEDIAN_LOWER_BOUND = 0.5 - SCORE_PROBE_REPLICAS**-0.5
# The finite-difference step, as a fraction of the prior's interquartile range.
RELATIVE_STEP = 0.01


@dataclass(frozen=True)
class Residuals:
    """Runs in the coordinates of the features. Arrays are shaped ``(state, run, column)``.

    Attributes:
        points: As the kernel returned them.
        transformed: After the normalizing transform, in prior sds.
        values: About the fitted posterior mean, in fitted posterior sds; 0 unless free.
        means: That fitted mean, with no state axis.
        log_density: The residual of the log density, with no column axis.
    """

    points: Array
    transformed: Array
    values: Array
    means: Array
    log_density: Array | None


class ResidualModel:
    """Regressions of each parameter's mean and log sd on the data and the fixed parameters.

    Attributes:
        is_fixed: Which columns are named in ``fixed``.
        is_free: Which are neither fixed nor constant in the target.
        is_conditional: Whether the posterior differs between replicas.
        sd_inflation: Each column's marginal posterior sd in units of its residual. It exceeds 1
            for a score residual, which is in conditional sds.
    """

    def __init__(self, pilot: PilotSample, fixed: Sequence[str]) -> None:
        self.layout, self.prior = pilot.layout, PriorMarginals.from_points(pilot.points)
        self.is_fixed = _find_fixed_columns(fixed, self.layout)
        self.is_free = ~self.is_fixed & ~_find_constant_columns(self.prior, self.layout)
        if not self.is_free.any():
            raise InputError(
                "no parameter is left to test: each is in fixed, or the same in every draw. "
                "simulate must draw from the rng that it is given."
            )
        self._score_columns: list[int] = []
        self.sd_inflation = np.ones(len(self.is_free))
        self._transform = regression.NormalizingTransform.fit(pilot.points)
        self._summaries = pilot.summaries
        predictors = self._join_predictors(pilot.summary_values, pilot.points)
        self._predictor_transform = regression.NormalizingTransform.fit(predictors)
        self._predictor_range = np.quantile(predictors, [0.001, 0.999], axis=0)
        self.is_conditional = bool(np.isfinite(self._predictor_transform.scale).any())
        self._components: Array | None = None
        design = self._build_design(predictors)
        target_count = len(self.is_free) + (pilot.log_densities is not None)
        if design.shape[1] * target_count > MAX_SLOPES:
            self._components = regression.compute_principal_axes(design, MAX_SLOPES // target_count)
            design = self._build_design(predictors)
        self._fit_regressions(pilot, design, target_count)

    def _fit_regressions(self, pilot: PilotSample, design: Array, target_count: int) -> None:
        ridge = regression.Ridge(design)

        def fit_columns(columns: slice) -> tuple[Array, ...]:
            transformed = self._transform.select_columns(columns)(pilot.points[:, columns])
            log_densities = pilot.log_densities if columns.stop == target_count else None
            targets = _append_log_densities(transformed, log_densities)
            mean_fit = ridge.fit(targets)
            errors = targets - _predict_linear(mean_fit, design)
            mean_error = np.abs(errors).mean(axis=0) + ROUNDING_TOLERANCE
            log_sd_fit = ridge.fit(np.log(np.abs(errors) + 0.3 * mean_error))
            log_sds = _predict_linear(log_sd_fit, design)
            scaled = errors / np.exp(log_sds)
            limit = np.quantile(np.abs(scaled), 0.99, axis=0)
            sd = np.maximum(np.clip(scaled, -2 * limit, 2 * limit).std(axis=0), 0.1)
            return *mean_fit, *log_sd_fit, log_sds.min(axis=0), log_sds.max(axis=0), sd

        fit = map_column_chunks(fit_columns, (len(design), target_count))
        self._mean_fit, self._log_sd_fit = fit[:2], fit[2:4]
        self._log_sd_range, self._sd_factor = fit[4:6], fit[6]

    def compute_residuals(self, runs: Runs) -> Residuals:
        """Map every state of a run by the same function of that run's data."""
        transformed, (means, sds) = self._transform(runs.points), self._predict_moments(runs)
        values = (_append_log_densities(transformed, runs.log_densities) - means) / sds
        for column in self._score_columns:
            values[..., column] = np.nan_to_num(self._compute_scores(runs, column)[0])
        values, width = np.clip(values, -MAX_RESIDUAL, MAX_RESIDUAL), len(self.is_free)
        log_density = None if runs.log_densities is None else values[..., width]
        values = values[..., :width] * self.is_free
        return Residuals(runs.points, transformed, values, means[:, :width], log_density)

    def use_score_residuals(self, pilot: Pilot) -> None:
        """Use score residuals where ``log_prob`` shows a conditional far narrower than the fit."""
        columns = np.flatnonzero(self.is_free & ~self.prior.is_integer & ~self.prior.is_discrete)
        if not 0 < len(columns) <= MAX_SCORE_COLUMNS:
            return
        values = np.vstack([self.compute_residuals(runs).values[0][:, columns] for runs in pilot])
        conditional_sds = 1 / np.linalg.norm(regression.compute_sample_whitening(values), axis=0)
        sd_ratios, tolerances = [], []
        for runs in pilot.simulate_chunks(SCORE_PROBE_REPLICAS):
            try:
                sds = np.vstack([self._compute_scores(runs, i)[1] for i in columns.tolist()]).T
            except InputError:
                # A density on a simplex, say, may raise at a point that is moved along one axis.
                return
            tolerances.append(self._estimate_tolerances(runs, columns, sds))
            fitted_sds = self._predict_moments(runs)[1][:, columns]
            shifted = runs.points[0].copy()
            shifted[:, columns] += sds
            score_sds = (self._transform(shifted) - self._transform(runs.points[0]))[:, columns]
            ratios = fitted_sds / np.maximum(score_sds, 1e-100)
            sd_ratios.append(np.where(np.isfinite(sds), ratios, 0))
        sd_ratio = np.median(np.vstack(sd_ratios), axis=0)
        is_narrower = sd_ratio * conditional_sds > MAX_SD_RATIO
        self._score_columns = columns[is_narrower].tolist()
        tolerance = np.quantile(np.vstack(tolerances), MEDIAN_LOWER_BOUND, axis=0)
        inflation = np.clip(tolerance, 1e-200, 1) ** -0.5
        # The regression's sd is an upper bound on the marginal sd.
        self.sd_inflation[self._score_columns] = np.minimum(inflation, sd_ratio)[is_narrower]

    def _estimate_tolerances(self, runs: Runs, columns: Array, sds: Array) -> Array:
        """Steps of one conditional sd are well above the rounding error of ``log_prob``."""
        steps = np.minimum(np.nan_to_num(sds), self._get_max_steps(runs, columns)[0])
        compute_log_ratios = partial(self._compute_log_ratios, runs, columns)
        try:
            with np.errstate(all="ignore"):
                return estimate_tolerances(lambda offsets: compute_log_ratios(offsets)[0], steps)
        except InputError:
            # A joint constraint may reject a move along two axes. The regression's bound applies.
            return np.zeros_like(steps)

    def _compute_scores(self, runs: Runs, column: int) -> tuple[Array, Array]:
        """The score residuals and conditional sds, as ``(state, run)``; NaN where undefined.

        A score residual is −slope / √(−curvature) of ``log_prob``: for a normal conditional, the
        distance from the mode in sds. The two calls for each point stay within the pilot's range.
        """
        steps = self._get_max_steps(runs, column)
        with np.errstate(all="ignore"):
            down, up = (self._compute_log_ratios(runs, column, x) for x in (-steps, steps))
            root = np.where(up + down < 0, np.sqrt(-up - down), np.nan)
            return (down - up) / 2 / root, steps / root

    def _get_max_steps(self, runs: Runs, columns: int | Array) -> Array:
        values, prior = runs.points[..., columns], self.prior
        margin = np.minimum(values - prior.low[columns], prior.high[columns] - values)
        return np.clip(margin / 4, 0, RELATIVE_STEP * np.ptp(prior.quartiles[:, columns], axis=0))

    def _compute_log_ratios(self, runs: Runs, columns: int | Array, offsets: Array) -> Array:
        points = runs.points.copy()
        points[..., columns] += offsets
        batches = map(self.layout.unflatten_params, points)
        log_densities = [runs.replicas.compute_log_densities(batch) for batch in batches]
        return np.array(log_densities) - np.asarray(runs.log_densities)

    def _predict_moments(self, runs: Runs) -> tuple[Array, Array]:
        """The posterior mean and sd of each transformed column, and last of the log density."""
        summary_values = self._summaries.compute_values(runs.replicas)
        design = self._build_design(self._join_predictors(summary_values, runs.points[0]))
        log_sds = np.clip(_predict_linear(self._log_sd_fit, design), *self._log_sd_range)
        return _predict_linear(self._mean_fit, design), self._sd_factor * np.exp(log_sds)

    def _join_predictors(self, summary_values: Array, points: Array) -> Array:
        fixed_columns = np.flatnonzero(self.is_fixed)[:MAX_FIXED_PREDICTORS]
        return np.hstack([summary_values, points[:, fixed_columns]])

    def _build_design(self, predictors: Array) -> Array:
        """Each predictor transformed; also raw if that is nonlinear, and squared if few."""
        transformed = np.clip(self._predictor_transform(predictors), -6, 6)
        low, high = self._predictor_range
        is_nonlinear = (self._predictor_transform.transform_indices > 0) & (high > low)
        offsets = np.clip(predictors, low, high) - low
        raw = 6 * offsets[:, is_nonlinear] / (high - low)[is_nonlinear]
        squares = transformed**2 / 2 if transformed.shape[1] <= 64 else transformed[:, :0]
        design = np.hstack([transformed, raw, squares])
        return design if self._components is None else design @ self._components


def _append_log_densities(values: Array, log_densities: Array | None) -> Array:
    if log_densities is None:
        return values
    return np.concatenate([values, np.clip(log_densities[..., None], -1e100, 1e100)], axis=-1)


def _predict_linear(fit: Sequence[Array], design: Array) -> Array:
    return design @ fit[0] + fit[1]


def _find_constant_columns(prior: PriorMarginals, layout: Layout) -> Array:
    """Columns that are constant up to rounding, such as the spatial effect of an isolated area."""
    is_constant, ranges = is_negligible_range(prior.low, prior.high, 1e-14), prior.high - prior.low
    # One array may also hold a mass of 1e30, an angle and a flux of 1e-20, all of them real.
    is_near_zero = (prior.low <= 0) & (prior.high >= 0) & (ranges < MAX_NOISE_RANGE)
    for columns in layout.columns.values():
        is_negligible = ranges[columns] <= 1e-15 * ranges[columns].max(initial=0)
        is_constant[columns] |= is_negligible & is_near_zero[columns]
    return is_constant


def _find_fixed_columns(fixed: Sequence[str], layout: Layout) -> Array:
    elements = layout.names
    is_fixed = np.zeros(len(elements), dtype=bool)
    for name in fixed:
        if name not in layout.shapes and name not in elements:
            names = format_names(list(dict.fromkeys([*layout.shapes, *elements])))
            raise InputError(f"fixed names {name!r}, which is not one of the parameters: {names}")
        is_fixed[layout.columns[name] if name in layout.shapes else elements.index(name)] = True
    return is_fixed
