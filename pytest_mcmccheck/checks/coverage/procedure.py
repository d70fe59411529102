"""The order of the coverage tests, and the fallbacks for high leverage and rounded data."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...core.extras import find_missing_modules
from ...core.findings import Assessment, Severity, create_warning
from ...core.parameters import Array
from ...stats.importance import compute_pareto_k_threshold
from ...stats.rounding import Grid, estimate_unmodelled_grid
from ..shared.likelihood import Likelihood, iter_column_blocks
from . import analysis, diagnosis, plot
from .analysis import Band, Method
from .dispersion import Dispersion
from .messages import format_outside_count


@dataclass(frozen=True, eq=False)
class CoverageTest:
    """The validated arguments of ``assert_band_coverage``, and any grid that rounded the draws."""

    observed: Array
    predictive: Array
    method: Method
    likelihood: Likelihood | None
    log_likelihood: Array | None
    level: float
    spreads: float
    alpha: float | None
    rng: np.random.Generator
    grid: Grid | None = None

    def assess(self) -> Assessment:
        """The assessment. Rounded data that do not pass are compared with rounded draws."""
        assessment = self._assess_method()
        if assessment.deciding_finding is None:
            return assessment
        grid = estimate_unmodelled_grid(self.observed, self.predictive)
        if not (grid and grid.is_certain):
            return assessment
        predictive = analysis.round_predictive(self.predictive, grid)
        assessment = replace(self, predictive=predictive, grid=grid)._assess_method()
        return replace(assessment, findings=[*assessment.findings, create_warning("rounded_data")])

    def _assess_method(self) -> Assessment:
        if self.method is Method.LEAVE_ONE_OUT:
            return self._assess_leave_one_out()
        band, dispersion = analysis.compute_band(self.observed, self.predictive, self.level), None
        if self.method is Method.HELD_OUT:
            band, dispersion = analysis.analyze_held_out(band, self.predictive, self.rng)
        elif self.likelihood:
            dispersion = analysis.estimate_in_sample_dispersion(
                band, self.likelihood, self.grid, self.rng
            )
        assessment = self._assess_band(band, dispersion)
        finding = assessment.deciding_finding
        if finding and finding.code == "high_leverage":
            return self._fall_back_to_leave_one_out(assessment)
        return assessment

    def _fall_back_to_leave_one_out(self, in_sample: Assessment) -> Assessment:
        """The leave-one-out assessment if it has a verdict, or else ``in_sample``."""
        figures = {key: in_sample.figures[key] for key in ("leverage", "blind")}
        # For normal points the Pareto k of the weights equals the leverage.
        if figures["leverage"] > compute_pareto_k_threshold(len(self.predictive)):
            return in_sample
        if missing_modules := find_missing_modules({"arviz": "arviz"}):
            (high_leverage,) = in_sample.findings
            details = {**high_leverage.details, "missing_modules": missing_modules}
            return replace(in_sample, findings=[replace(high_leverage, details=details)])
        blocks = iter_column_blocks(*self.predictive.shape)
        if not all(np.isfinite(self._get_log_likelihood(columns)).all() for columns in blocks):
            return in_sample
        # The rule of expected + spreads would fail a further 3% of correct models.
        alpha = self.alpha or 4 * diagnosis.DEFAULT_DISPERSION_THRESHOLD
        assessment = replace(self, alpha=alpha)._assess_leave_one_out()
        finding = assessment.deciding_finding
        if finding and finding.severity is Severity.INCONCLUSIVE:
            return in_sample
        return replace(assessment, figures={**assessment.figures, **figures})

    def _assess_leave_one_out(self) -> Assessment:
        return self._assess_band(
            *analysis.analyze_leave_one_out(
                self.observed, self.predictive, self._get_log_likelihood, self.level, self.rng
            )
        )

    def _get_log_likelihood(self, columns: slice) -> Array:
        if self.log_likelihood is not None:
            return self.log_likelihood[:, columns]
        assert self.likelihood
        return self.likelihood[:, columns].compute_log_density(self.observed[columns])

    def _assess_band(self, band: Band, dispersion: Dispersion | None) -> Assessment:
        scatter = analysis.compute_residual_scatter(band, dispersion, self.rng)
        assessment = diagnosis.assess_coverage(band, dispersion, scatter, self.spreads, self.alpha)
        if assessment.figures["allowed"] is None:  # Too few draws to locate the edges.
            return assessment
        title = format_outside_count(assessment.figures)
        plot_data = partial(plot.extract_plot_data, band, self.likelihood, title)
        return replace(assessment, plot_data=plot_data)
