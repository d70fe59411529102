"""The records that a comparison accumulates: families of t-tests, and per-quantity summaries."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from ...core.findings import Finding
from ...core.parameters import Array
from ...stats.multiplicity import TestFamily
from ...stats.two_sample import WelchTest

# "nonmodal" is the distribution of the draws that are not at a point mass. "outlier" is a
# draw too far out, and "range" a tail that ends too soon.
type Aspect = Literal["location", "spread", "dependence", "tails", "nonmodal", "outlier", "range"]

ALPHA_WEIGHTS = {
    "location": 0.3,
    "spread": 0.25,
    "tails": 0.1,
    "dependence": 0.15,
    "pooled": 0.2,
    "outlier": 0.05,
    "range": 0.05,
}
LARGE_SD_RATIO = 10
# A chain that seldom visits a tail cannot show how long it stays there, so the ESS of a tail is
# capped at this multiple of the bulk ESS, which is the ratio in a slowly mixing normal chain.
MAX_TAIL_ESS_RATIO = 2.5
# A shift and a scaling, each within `tolerance`, move a 5% quantile by this multiple of it.
TAIL_TOLERANCE_FACTOR = 1 + ndtri(0.95)


@dataclass(frozen=True, kw_only=True, eq=False)
class DifferenceTests(TestFamily):
    """t-tests of ``a`` minus ``b``. An effect is in sd, a ratio of sds less 1, or a correlation.

    The tests of extremes have a z statistic. An outlier's effect is its distance in sd, negative
    if it is in ``b``, and its ``values`` are it and the other side's most extreme draw. A range's
    effect is the fraction of the other side's draws outside it, and its ``values`` are its limits.

    Attributes:
        aspect: The property of the distribution that the statistic measures.
        dof: The degrees of freedom.
        standard_errors: Those of the effect sizes.
        values: The statistic in ``a`` and in ``b``, if messages give these instead of the effect.
        is_pooled: Whether each test is of an average over many quantities.
        is_robust: For each effect, whether it uses the median and robust sd.
        variance_slope: The relative increase in the squared standard error per unit of effect.
        discretization_bias: An effect that ties can hide at any sample size.
        reference_fraction: The part of the squared standard error that comes from ``b``.
    """

    aspect: Aspect
    dof: Array
    standard_errors: Array
    is_pooled: bool
    values: tuple[Array, Array] | None = None
    is_robust: Array | None = None
    variance_slope: Array | float = 0
    discretization_bias: float = 0
    reference_fraction: Array | float = 0


class Discrepancy(NamedTuple):
    """One row of a failure message.

    Attributes:
        kind: An aspect; or ``"constant"``, ``"support"`` or ``"large_sd_ratio"``.
        effect_size: As in ``DifferenceTests``; for ``"support"``, the number of draws outside it.
        values: The statistic in ``a`` and in ``b``, or the bounds of the support.
    """

    quantity: str
    kind: str
    statistic: str
    effect_size: float | None
    values: tuple[float, ...] = ()
    z: float | None = None


@dataclass
class Measurements:
    """Everything that one comparison measured.

    Attributes:
        tolerance: The allowed difference, in sd.
        families: The hypothesis tests.
        ess: For ``a`` and for ``b``, the ESS of each quantity that varies.
        moments: For each such quantity, the mean and sd in ``a``, then in ``b``; NaN if unknown.
        pairs: The two quantities of each tested pair, by its name in ``families``.
        constants: The quantities that have the same single value in both.
        point_masses: The quantities with over a third of their draws at one value.
        deterministic_failures: Discrepancies that have no sampling error.
        large_discrepancies: Those that are significant even if the standard errors are unreliable.
        suspected_outliers: Outliers that a rare component of the posterior could explain.
        warnings: What the comparison omitted.
    """

    tolerance: float
    families: list[DifferenceTests] = field(default_factory=list)
    ess: tuple[dict[str, float], dict[str, float]] = field(default_factory=lambda: ({}, {}))
    moments: dict[str, list[float]] = field(default_factory=dict)
    pairs: dict[str, tuple[str, str]] = field(default_factory=dict)
    constants: list[str] = field(default_factory=list)
    point_masses: list[str] = field(default_factory=list)
    deterministic_failures: list[Discrepancy] = field(default_factory=list)
    large_discrepancies: list[Discrepancy] = field(default_factory=list)
    suspected_outliers: list[Discrepancy] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    def add_tests(
        self,
        aspect: Aspect,
        statistic: str,
        quantities: Iterable[str],
        test: WelchTest,
        effect_sizes: Array,
        standard_errors: Array,
        *,
        is_pooled: bool = False,
        **fields: Any,
    ) -> None:
        """Add a family whose null hypothesis is that each effect is within the tolerance."""
        abs_t = np.abs(test.t)
        if self.tolerance:
            margin = self.tolerance * (TAIL_TOLERANCE_FACTOR if aspect == "tails" else 1)
            with np.errstate(divide="ignore", invalid="ignore"):
                errors = np.fmax(standard_errors, np.abs(effect_sizes) / abs_t)
                abs_t = np.fmin(abs_t, np.maximum(np.abs(effect_sizes) - margin, 0) / errors)
        group = "pooled" if is_pooled else "tails" if aspect == "nonmodal" else aspect
        family = DifferenceTests(
            name=statistic,
            quantities=list(quantities),
            statistics=test.t,
            p_values=2 * stdtr(test.dof, -abs_t),
            effect_sizes=effect_sizes,
            weight=ALPHA_WEIGHTS[group],
            group=group,
            aspect=aspect,
            dof=test.dof,
            standard_errors=standard_errors,
            is_pooled=is_pooled,
            reference_fraction=test.reference_fraction,
            **fields,
        )
        self.families.append(family)


def is_large_shift(shift: Any, ess: Any) -> Any:
    """Whether a shift, in sd of the wider sample, exceeds what a wrong MCSE could explain."""
    return (np.abs(shift) > 3) & (np.abs(shift) * np.sqrt(ess) > 6)
