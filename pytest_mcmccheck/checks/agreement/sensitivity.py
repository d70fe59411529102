"""A comparison's minimum detectable effects, and the draws that ``min_effect`` needs."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.findings import Finding, Sensitivity
from ...core.parameters import Array
from ...draws.exact import SAMPLE_SIZE_RATIO, ExactSample
from ...stats.multiplicity import compute_bonferroni_factors
from ...stats.power import adjust_for_variance_slope, compute_noncentrality
from ..shared.resolution import check_resolution, summarize_shifts
from .analysis import AgreementAnalysis

# The next run's MCSE is an estimate too, so a plan aims at a variance this many times lower.
VARIANCE_MARGIN = 1.2


class ShiftPower(NamedTuple):
    """The power of one test for a shift, beyond the tolerance.

    Attributes:
        first_order: The minimum detectable shift if the MCSE did not depend on the shift.
        slope, bias: ``variance_slope`` and ``discretization_bias`` of the test's family.
        reference_fraction: The part of the squared MCSE that more draws of ``a`` do not reduce.
        is_point_mass: Whether over a third of the draws tie.
    """

    first_order: float
    slope: float
    bias: float
    reference_fraction: float
    is_point_mass: bool

    def compute_shift(self) -> float:
        """The minimum detectable shift in sd.

        Ties alone never raise it above 1. The sd of a rare event is so small that 1 sd more makes
        it many times as frequent, so from there on the unit is the sd of the shifted distribution.
        """
        adjusted = float(adjust_for_variance_slope(np.array(self.first_order), self.slope))
        return min(
            adjusted + self.bias, max(1, self.first_order if self.is_point_mass else adjusted)
        )

    def compute_variance_ratio(self, min_effect: float) -> float:
        """The squared MCSE at which that shift is ``min_effect``, relative to the present one."""
        effect, slope = max(min_effect - self.bias, 0), self.slope
        if min_effect >= 1:
            effect, slope = min_effect, 0 if self.is_point_mass else slope
        return effect**2 / (1 + slope * effect) / self.first_order**2


class DrawFactors(NamedTuple):
    """How many times more draws reach ``min_effect``, in ``a`` alone, ``b`` alone or both."""

    a: float
    b: float
    both: float


def compute_shift_powers(analysis: AgreementAnalysis) -> dict[str, ShiftPower]:
    """Each quantity's best test of location, or of a tail if the reference has no location."""
    measurements, inputs = analysis.measurements, analysis.inputs
    families, point_masses = measurements.families, set(measurements.point_masses)
    # The sample of a distribution grows with the draws, up to a limit on memory.
    grows = isinstance(inputs.reference, ExactSample) and (
        inputs.reference.draws.n_draws
        >= SAMPLE_SIZE_RATIO * inputs.sample.n_chains * inputs.sample.n_draws
    )
    powers: dict[str, ShiftPower] = {}
    factors = compute_bonferroni_factors(families)
    for aspect in ("location", "tails"):
        covered = set(powers)
        for family, factor in zip(families, factors, strict=True):
            if family.aspect != aspect or family.is_pooled or family.is_exact:
                continue
            if covered.issuperset(family.quantities):
                continue
            noncentrality = compute_noncentrality(family.dof, analysis.alpha / factor)
            columns: tuple[Array, ...] = np.broadcast_arrays(
                noncentrality * family.standard_errors,
                family.variance_slope,
                family.discretization_bias,
                0 if grows else family.reference_fraction,
            )
            for name, row in zip(family.quantities, np.transpose(columns).tolist(), strict=True):
                power = ShiftPower._make([*row, name in point_masses])
                if name in covered or not 0 < power.first_order < math.inf:
                    continue
                if name not in powers or _get_rank(power) < _get_rank(powers[name]):
                    powers[name] = power
    return powers


def _get_rank(power: ShiftPower) -> tuple[float, float]:
    return power.compute_shift(), power.bias


def compute_draw_factors(analysis: AgreementAnalysis, min_effect: float) -> DrawFactors:
    """The factors for the quantities that have a test of a shift; inf where none suffices."""
    factors = [DrawFactors(1, 1, 1)]
    for power in compute_shift_powers(analysis).values():
        if power.compute_shift() > min_effect:
            ratio = power.compute_variance_ratio(min_effect) / VARIANCE_MARGIN
            fixed_fractions = power.reference_fraction, 1 - power.reference_fraction, 0
            factors.append(
                DrawFactors._make(
                    (1 - fixed) / (ratio - fixed) if ratio > fixed else math.inf
                    for fixed in fixed_fractions
                )
            )
    return DrawFactors._make(np.max(factors, axis=0).tolist())


def check_power(
    analysis: AgreementAnalysis, sensitivity: Sensitivity, min_effect: float
) -> Finding | None:
    """``insufficient_power``, if a minimum detectable shift exceeds the tolerance by too much."""
    bound = min_effect + analysis.measurements.tolerance
    if max(sensitivity.by_quantity.values()) <= bound:
        return None
    return check_resolution(
        sensitivity,
        bound,
        factors=tuple(compute_draw_factors(analysis, min_effect)),
        untested=sensitivity.untested,
        labels=analysis.inputs.labels,
    )


def compute_sensitivity(analysis: AgreementAnalysis) -> tuple[Sensitivity | None, dict[str, Any]]:
    """The minimum detectable effects, as a ``Sensitivity`` and as figures."""
    measurements, compute = analysis.measurements, analysis.compute_detectable_effects
    shifts, sd_changes, tail_shifts = compute("location"), compute("spread"), compute("tails")
    for name in measurements.point_masses:
        sd_changes.pop(name, None)
    secondary: list[Sensitivity] = []
    figures: dict[str, Any] = {}
    if shifts:
        entry = _summarize_effects("mean shift", "sd", shifts)
        figures |= {"detectable_shift": entry.worst, "typical_detectable_shift": entry.median}
        figures["hardest"] = entry.worst_quantity
    if sd_changes:
        secondary.append(entry := _summarize_effects("sd increase", "%", sd_changes))
        figures |= {"detectable_spread": entry.worst, "typical_detectable_spread": entry.median}
    if tail_shifts:
        figures["detectable_tail_shift"] = max(tail_shifts.values())
    if not measurements.point_masses and (pooled := compute("spread", is_pooled=True)):
        figures["detectable_shared_spread"] = effect = next(iter(pooled.values()))
        secondary.append(Sensitivity("increase of all sds", "%", effect))
    if not (names := list(measurements.moments)):
        return None, figures
    powers = compute_shift_powers(analysis)
    values = [powers[name].compute_shift() if name in powers else math.inf for name in names]
    return summarize_shifts(names, np.add(values, measurements.tolerance), secondary), figures


def _summarize_effects(effect: str, unit: str, effects: dict[str, float]) -> Sensitivity:
    name, median = max(effects, key=effects.__getitem__), float(np.median([*effects.values()]))
    return Sensitivity(effect, unit, effects[name], median=median, worst_quantity=name)
