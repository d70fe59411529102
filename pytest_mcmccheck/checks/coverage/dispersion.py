"""One-sided chi-square tests for overdispersion and underdispersion, and their power."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtr, chdtrc, chdtri

from ...stats.power import POWER
from ...stats.residuals import compute_relative_information
from ..shared.likelihood import Likelihood

# Above this mean leverage, the fit can absorb a wrong variance.
MAX_LEVERAGE = 0.2
# A pass must rule out a band that is this many times too wide, at this significance level.
MAX_WIDTH_RATIO, WIDTH_ALPHA = 3, 0.01
# A larger minimum detectable variance ratio is reported as infinite.
MAX_DETECTABLE_RATIO = 100
# Fitted by simulation (benchmarks/false_alarms): the chi-square overstates the power for counts, so
# the detectable ratio is multiplied by the margin, and the information raised to the exponent.
RATIO_MARGIN, INFORMATION_EXPONENT = 1.1, 1.25


@dataclass(frozen=True)
class Dispersion:
    """The variance of the data about the fit, as a ratio to the model's.

    Attributes:
        over_ratio: The ratio that is tested for overdispersion. In sample it comes from the
            likelihood, whose tails reach beyond any draws.
        under_ratio: The ratio that is tested for underdispersion, from the predictive draws.
        dof: The degrees of freedom of the chi-square with the ratio's variance. In sample, the
            number of points less their summed leverage.
        upper_tail_dof: Those of the chi-square with the ratio's skew, for its upper tail.
        information: The fraction of the Fisher information on scale that discreteness leaves.
        max_square: The largest squared residual that one point can add to ``over_ratio``.
        leverage: The mean leverage, from 0 to 1 for a fit that interpolates the data.
    """

    over_ratio: float
    under_ratio: float
    dof: float
    upper_tail_dof: float
    information: float
    max_square: float
    leverage: float = 0

    @property
    def has_high_leverage(self) -> bool:
        return self.leverage > MAX_LEVERAGE

    # The chi-square is exact for a linear Gaussian fit. For others its error grows with the
    # leverage, so a ratio within the leverage of 1 is no evidence, however many points there are.
    @property
    def p_too_narrow(self) -> float:
        if self.over_ratio < 1 + self.leverage:
            return 1.0
        excess = (self.over_ratio - 1) * np.sqrt(self.dof * self.upper_tail_dof)
        return float(chdtrc(self.upper_tail_dof, self.upper_tail_dof + excess))

    @property
    def p_too_wide(self) -> float:
        if self.under_ratio > 1 - self.leverage:
            return 1.0
        return float(chdtr(self.dof, self.under_ratio * self.dof))

    def get_worst_case(self) -> Dispersion:
        """For leave-one-out, whose two ratios are bounds: each test with its worse bound."""
        return replace(self, over_ratio=self.under_ratio, under_ratio=self.over_ratio)

    def compute_detectable_ratios(self, threshold: float) -> tuple[float, float]:
        """The variance ratios, low and high, that give p < ``threshold`` with about 90% power."""
        low = chdtri(self.dof, 1 - threshold) / self.dof
        excess = chdtri(self.upper_tail_dof, threshold) - self.upper_tail_dof
        high = 1 + excess / np.sqrt(self.dof * self.upper_tail_dof)
        low = min(low, 1 - self.leverage) * self.dof / chdtri(self.dof, 1 - POWER)
        high = max(high, 1 + self.leverage) * self.dof / chdtri(self.dof, POWER)
        # Discreteness attenuates a true ratio, and so does the censoring at max_square.
        ratios = np.geomspace(1, MAX_DETECTABLE_RATIO, 200)
        attenuated = ratios ** (self.information**INFORMATION_EXPONENT)
        cutoff = self.max_square / attenuated
        censored = attenuated * chdtr(3, cutoff) + self.max_square * chdtrc(1, cutoff)
        high = np.interp(high, censored, ratios, right=np.inf)
        return max(0, 1 - (1 - low) / self.information) / RATIO_MARGIN, float(high) * RATIO_MARGIN


@dataclass(frozen=True)
class ResidualScatter:
    """The sum of squares of the rank residuals about their mean, and its degrees of freedom.

    It is a chi-square for a correct band, and falls with the square of a band's excess width.
    """

    squares: float
    dof: float

    @property
    def variance(self) -> float:
        return self.squares / max(self.dof, 1)

    @property
    def rules_out_wide_band(self) -> bool:
        """An equivalence test: whether the band is less than ``MAX_WIDTH_RATIO`` times too wide."""
        return bool(chdtrc(self.dof, self.squares * MAX_WIDTH_RATIO**2) < WIDTH_ALPHA)

    @property
    def rules_out_low_leverage(self) -> bool:
        """A leverage of h gives in-sample residuals a variance of (1 − h) / (1 + h)."""
        min_variance = (1 - MAX_LEVERAGE) / (1 + MAX_LEVERAGE)
        return bool(chdtr(self.dof, self.squares / min_variance) < WIDTH_ALPHA)


def estimate_likelihood_information(likelihood: Likelihood, rng: np.random.Generator) -> float:
    """The relative information on scale, from simulated values so that the data do not bias it."""
    if not likelihood.is_discrete:
        return 1.0
    sample = likelihood[rng.integers(len(likelihood.parameters["loc"]), size=4000)]
    values = sample.family.rvs(**sample.parameters, random_state=rng)
    return compute_relative_information(*sample.compute_cdf_interval(values))[1]
