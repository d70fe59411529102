"""Sequential SBC: run the refits in stages, and test their ranks after each stage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core import context
from ...core.errors import InputError
from ...core.findings import Assessment
from ...core.global_state import seed_global_rngs
from ...core.parameters import Array, iter_points, stack_params
from ...draws.container import Draws
from ...stats.chunks import map_column_chunks
from ...stats.constancy import is_constant
from ...stats.multiplicity import adjust_bonferroni
from ...stats.uniformity import ALPHA_WEIGHTS, compute_p_values
from .data import PosteriorMeanRegression, summarize_data
from .refit import SBCSimulator, SimulationRanks, SimulationTask, validate_quantity_count

FIRST_STAGE_SIMULATIONS = 20
# The fraction of alpha that the interim analyses split equally. The final one has the rest.
INTERIM_ALPHA_WEIGHT = 0.3
PILOT_SIMULATIONS = 200
# The limit on simulations times quantities. Each rank is stored with its true value and ESS.
MAX_RANKS = 10_000_000

MIN_MEDIAN_ESS = 20
# At most MAX_LOW_ESS_FRACTION of the refits may have an ESS under MIN_REFIT_ESS.
MIN_REFIT_ESS, MAX_LOW_ESS_FRACTION = 8, 0.1
# A constant discrete quantity can differ from its true value by chance, but in fewer refits.
MIN_STUCK_REFITS = 3
# An interim analysis stops for low ESS only if these thresholds are missed by this factor.
INTERIM_ESS_MARGIN = 1.5
# A quantity is continuous if its true values are nearly all distinct, beyond rounding error.
MIN_DISTINCT_FRACTION, ROUNDING_RTOL = 0.9, 1e-13


@dataclass(frozen=True)
class RankStatistics:
    """The arrays of ``SimulationRanks``, and the predicted means, shaped (simulation, quantity)."""

    names: tuple[str, ...]
    true_values: Array
    ranks: Array
    ess: Array
    is_wrong_constant: Array
    draw_counts: Array
    predictions: Array

    @classmethod
    def from_refits(
        cls, refits: Sequence[SimulationRanks], regression: PosteriorMeanRegression
    ) -> Self:
        """Stack the refits, and predict each quantity from each refit's data."""
        names = refits[0].names
        for refit in refits:
            validate_quantity_count(len(refit.names), len(names))
        predictions = regression.predict([refit.data_summary for refit in refits])
        # The log density has no prediction.
        predictions = np.pad(predictions, [(0, 0), (0, len(names) - predictions.shape[1])])
        arrays = {
            field: np.array([getattr(refit, field) for refit in refits])
            for field in ("true_values", "ranks", "ess", "is_wrong_constant", "draw_counts")
        }
        return cls(names, predictions=predictions, **arrays)

    @cached_property
    def p_values(self) -> dict[str, Array]:
        """Each test's unadjusted p-value for each quantity."""

        def test_columns(columns: slice) -> list[Array]:
            p_values = compute_p_values(self.ranks[:, columns], self.predictions[:, columns])
            return [p_values[test] for test in ALPHA_WEIGHTS]

        arrays = map_column_chunks(test_columns, self.ranks.shape)
        return dict(zip(ALPHA_WEIGHTS, arrays, strict=True))

    @cached_property
    def min_weighted_p_values(self) -> Array:
        """Each quantity's smallest ratio of p-value to alpha weight. It orders the quantities."""
        return np.min([p / ALPHA_WEIGHTS[test] for test, p in self.p_values.items()], axis=0)

    @cached_property
    def is_varying(self) -> Array:
        """Whether each quantity took more than one value in any refit."""
        return (self.ess > 1).any(axis=0)

    @cached_property
    def is_structural(self) -> Array:
        """Whether a quantity is the same in every simulation, so that it is not a parameter."""
        return is_constant(self.true_values, axis=0, rtol=ROUNDING_RTOL)

    @cached_property
    def is_stuck(self) -> Array:
        """Whether a quantity is constant in a refit although its posterior is not a point mass.

        That of a continuous quantity never is. A chain that stays at the true value ties with it at
        every draw, which would give uniform ranks.
        """
        gaps = np.diff(np.sort(self.true_values, axis=0), axis=0)
        is_continuous = (gaps > 0).mean(axis=0) > MIN_DISTINCT_FRACTION
        is_continuous &= ~self.is_structural
        return self.is_wrong_constant | (is_continuous & (self.ess == 1))

    @cached_property
    def median_ess(self) -> Array:
        """Each quantity's median ESS over the refits that have one; NaN if none has."""
        defined_counts = np.count_nonzero(~np.isnan(self.ess), axis=0)
        return np.sort(self.ess, axis=0)[defined_counts // 2, np.arange(len(self.names))]

    @cached_property
    def has_low_ess(self) -> Array:
        """Whether a refit has too few effective draws of a quantity for an informative rank."""
        return np.where(self.ess > 1, self.ess < MIN_REFIT_ESS, self.is_stuck)

    def detect_insufficient_ess(self, margin: float = 1) -> Array:
        """Whether each quantity fails an ESS threshold by more than the factor ``margin``."""
        stuck = ~self.is_varying & (self.is_stuck.sum(axis=0) >= MIN_STUCK_REFITS * margin)
        low_median = self.is_varying & (self.median_ess < MIN_MEDIAN_ESS / margin)
        often_low = self.has_low_ess.mean(axis=0) > MAX_LOW_ESS_FRACTION * margin**3
        return stuck | low_median | often_low

    def get_names(self, mask: Array) -> list[str]:
        """The names of the quantities in ``mask``."""
        return [self.names[index] for index in np.flatnonzero(mask)]

    def compute_median_draw_count(self, index: int) -> int:
        """The median number of draws among which the quantity at ``index`` was ranked."""
        return int(np.median(self.draw_counts[:, index]))


@dataclass(frozen=True)
class Analysis:
    """The last stage that ran.

    Attributes:
        statistics: The ranks of all refits so far.
        p_value: The smallest p-value, adjusted for tests, quantities and stages.
        alpha_weight: This stage's fraction of alpha.
        max_r_squared: The best cross-validated R² of any quantity on the data; ``None`` if there
            are no data, or if the log density is ranked and tests the dependence on them.
    """

    statistics: RankStatistics
    p_value: float
    alpha_weight: float
    max_r_squared: float | None


def run_sbc(
    simulator: SBCSimulator, simulations: int, alpha: float, rng: np.random.Generator
) -> Analysis | Assessment:
    """Run stages until a rejection, low ESS or the last. An invalid refit gives its Assessment."""
    seeds = rng.integers(2**63, size=simulations).tolist()
    test_context = context.get_context()
    refits: list[SimulationRanks] = []
    regression, median_ess = None, None
    for count, alpha_weight in plan_interim_analyses(simulations).items():
        indices = range(len(refits), count)
        tasks = [SimulationTask(index + 1, seeds[index], median_ess) for index in indices]
        test_context.progress(f"refit {len(refits) + 1} of {simulations}")
        for refit in test_context.map(simulator.run_simulation, tasks):
            if isinstance(refit, Assessment):
                return refit
            _validate_rank_count(simulations, len(refit.names))
            refits.append(_deduplicate_labels(refit, refits[0]) if refits else refit)
            test_context.progress(f"refit {min(len(refits) + 1, simulations)} of {simulations}")
        regression = regression or _fit_pilot_regression(simulator, rng, refits[0].template)
        statistics = RankStatistics.from_refits(refits, regression)
        median_ess = statistics.median_ess
        min_p_value = statistics.min_weighted_p_values.min()
        p_value = float(adjust_bonferroni(min_p_value, len(statistics.names), alpha_weight))
        if p_value <= alpha or statistics.detect_insufficient_ess(INTERIM_ESS_MARGIN).any():
            break
    max_r_squared = None
    if regression and refits[0].has_data and simulator.model.log_prob is None:
        max_r_squared = regression.r_squared.max()
    return Analysis(statistics, p_value, alpha_weight, max_r_squared)


def plan_interim_analyses(simulations: int) -> dict[int, float]:
    """The simulation counts at which the ranks are tested, each with its fraction of alpha."""
    stages = range((simulations * 2 // (3 * FIRST_STAGE_SIMULATIONS)).bit_length())
    weights = {
        FIRST_STAGE_SIMULATIONS * 2**stage: INTERIM_ALPHA_WEIGHT / len(stages) for stage in stages
    }
    return weights | {simulations: 1 - sum(weights.values())}


def _validate_rank_count(simulations: int, quantity_count: int) -> None:
    if simulations * quantity_count > MAX_RANKS:
        raise InputError(
            f"{simulations:,} simulations of {quantity_count:,} quantities give "
            f"{simulations * quantity_count:,} ranks, and the limit of assert_calibrated is "
            f"{MAX_RANKS:,}. Select fewer with quantities=, or lower simulations=."
        )


def _deduplicate_labels(refit: SimulationRanks, first: SimulationRanks) -> SimulationRanks:
    """The refit without its own copy of the names, which take more memory than its ranks."""
    names = first.names if len(refit.names) == len(first.names) else refit.names
    return replace(refit, names=names, template=first.template)


def _fit_pilot_regression(
    simulator: SBCSimulator, rng: np.random.Generator, template: Draws
) -> PosteriorMeanRegression:
    """Regress the quantities on the data, in further simulations that are not fitted."""
    points: list[Any] = []
    summaries = []
    with seed_global_rngs(rng):
        for _ in range(PILOT_SIMULATIONS):
            replica, data = simulator.simulate_replica(rng)
            points.extend(iter_points(replica.params))
            summaries.append(summarize_data(data, replica.params))
    true_values = simulator.compute_true_values(stack_params(points, "simulate"), template)
    return PosteriorMeanRegression.fit(summaries, np.nan_to_num(true_values.T))
