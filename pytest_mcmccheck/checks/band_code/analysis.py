"""Sequential tests on repeated calls, which distinguish a biased edge from Monte Carlo error.

Correct code takes a standard quantile of at least ``min_subsample`` draws, which bounds the
probability that one call's error in tail probability exceeds a threshold. Pilot calls select an
edge and a threshold. On new calls, a test martingale tests whether it is exceeded more often than
the bound allows. By Ville's inequality, its e-value reaches 1 / α with probability at most α.
"""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, rel_entr

from ...core.findings import Finding
from ...core.parameters import Array
from ...stats.band_edges import EDGE_NAMES, INWARD, OUTWARD, compute_exceedance_probability
from .case import BandCase
from .properties import (
    BandFunction,
    PropertyViolation,
    call_band,
    check_order_and_support,
    draw_seed,
)

# Correct code uses this many draws or more, or else thins by at most this factor.
MIN_SUBSAMPLE_SIZE, MAX_THINNING = 100, 20
# Quantile rules differ by up to this many ranks.
MAX_RANK_DIFFERENCE = 2
SHORT_PILOT_CALLS, FULL_PILOT_CALLS, MAX_TEST_CALLS = 8, 24, 400
# The pilot's log likelihood ratio that starts a test, and the log e-value that abandons one.
MIN_PILOT_LOG_LR, FUTILITY_LOG_E_VALUE = 1.2, -4
# A loose bound on how often bands from independent subsamples at two levels cross.
MAX_CROSSING_PROBABILITY = 0.75
# Code with a hard-coded seed is allowed the Monte Carlo error of this many draws.
FIXED_SEED_DRAW_COUNT = 500
# A fixed subsample may favour one half of drifting rows, and so err by this fraction of a tail.
DRIFT_TOLERANCE = 0.6


def iter_alpha_spending(alpha: float) -> Iterator[float]:
    """An infinite series of significance levels, one for each test, that sums to ``alpha``."""
    return (alpha / (index * (index + 1)) for index in count(1))


class Exceedance(NamedTuple):
    """The event that an edge's error exceeds ``threshold``, with its statistics in the pilot."""

    side: int
    edge: int
    point: int
    threshold: float
    null_probability: float
    frequency: float
    log_lr: float


class BandPropertyTest:
    """Tests one band function on one case.

    Attributes:
        tolerance: The error in tail probability that is not counted as bias.
        has_fixed_seed: Whether the band function draws its noise from a hard-coded seed.
        pilot_errors: For each pilot call, the errors shaped (side, edge, tested point).
    """

    def __init__(
        self, band: BandFunction, case: BandCase, rng: np.random.Generator, alphas: Iterator[float]
    ) -> None:
        self.band, self.case, self.rng, self.alphas = band, case, rng, alphas
        draw_count = len(case.samples)
        self.min_subsample = min(max(draw_count // MAX_THINNING, 1), MIN_SUBSAMPLE_SIZE)
        self.standard_error = math.sqrt(case.tail * (1 - case.tail) / draw_count)
        drift_tolerance = case.example.drifting * DRIFT_TOLERANCE * case.tail
        self.tolerance = MAX_RANK_DIFFERENCE / draw_count + drift_tolerance
        self.has_fixed_seed = False
        self.pilot_errors: list[Array] = []

    def find_violation(self, *, full_pilot: bool, vary_level: bool) -> Finding | None:
        """The first violated property, if any. A short pilot stops once the errors are small."""
        try:
            self._test_properties(full_pilot, vary_level)
        except PropertyViolation as violation:
            return violation.finding
        return None

    def _test_properties(self, full_pilot: bool, vary_level: bool) -> None:
        case, errors, points = self.case, self.pilot_errors, self.case.curves.tested_points
        order, seed = case.draw_row_order(self.rng), draw_seed(self.rng)
        edges = self._call_band(order, seed)
        errors.append(case.compute_tail_errors(edges, points))
        if vary_level:
            self._test_nesting(edges, order, seed)
        if not full_pilot and errors[0].max() < self.tolerance + 2.5 * self.standard_error:
            return
        while len(errors) < (FULL_PILOT_CALLS if full_pilot else SHORT_PILOT_CALLS):
            if not full_pilot and np.min(errors, axis=0).max() <= self.tolerance:
                return
            errors.append(case.compute_tail_errors(self._call_band(), points))
        self._adjust_for_fixed_seed()
        for exceedance in self._select_exceedances()[: 3 if full_pilot else 1]:
            self._test_exceedance(exceedance)

    def compute_min_detectable_errors(self) -> Array:
        """The error in tail probability that a full pilot detects at 90% power: (edge, point)."""
        errors = np.array(self.pilot_errors)
        # Three sd, because an edge that moves inwards also has a larger Monte Carlo error.
        margins = self.tolerance - errors.mean(axis=0) + 3 * errors.std(axis=0, ddof=1)
        return np.maximum(margins.max(axis=0), 0) + 1 / len(self.case.samples)

    def _call_band(
        self, order: Array | None = None, seed: int | None = None, level: float | None = None
    ) -> Array:
        """The edges, by default for a new row order, a new seed and the case's level."""
        order = self.case.draw_row_order(self.rng) if order is None else order
        seed = draw_seed(self.rng) if seed is None else seed
        edges = call_band(self.band, self.case, order, seed, level or self.case.level)
        check_order_and_support(edges, self.case)
        return edges

    def _test_nesting(self, edges: Array, order: Array, seed: int) -> None:
        """Test that the same call at a higher level gives a wider band."""
        level = self.case.level
        other_level = 0.5 if level > 0.6 else 0.95

        def find_crossings(edges: Array, order: Array, seed: int) -> Array:
            widening = (self._call_band(order, seed, other_level) - edges) * [[-1], [1]]
            return np.sign(other_level - level) * widening < -self.case.get_tolerance(edges)

        if not (crossings := find_crossings(edges, order, seed)).any():
            return
        edge, point = np.argwhere(crossings)[0]

        def sample_crossing() -> bool:
            order, seed = self.case.draw_row_order(self.rng), draw_seed(self.rng)
            return bool(find_crossings(self._call_band(order, seed), order, seed)[edge, point])

        if self._run_binomial_test(sample_crossing, MAX_CROSSING_PROBABILITY, 0.99):
            label, levels = self.case.get_point_label(point), sorted([level, other_level])
            raise PropertyViolation("not_nested", label, edge=EDGE_NAMES[edge], levels=levels)

    def _adjust_for_fixed_seed(self) -> None:
        """Widen the tolerance if the noise has a fixed seed, whose error never averages out.

        Such code, unlike an exact calculation, changes with the row order but not with ``rng``.
        """
        if self.case.curves.noise is None or not np.ptp(self.pilot_errors, axis=0).max() > 1e-6:
            return
        order = self.case.draw_row_order(self.rng)
        edges = self._call_band(order)
        if all(np.array_equal(edges, self._call_band(order)) for _ in range(SHORT_PILOT_CALLS)):
            self.has_fixed_seed = True
            inflation = math.sqrt(max(len(self.case.samples) / FIXED_SEED_DRAW_COUNT, 1))
            self.tolerance -= ndtri(next(self.alphas) / 100) * (self.standard_error * inflation)

    def _select_exceedances(self) -> list[Exceedance]:
        """Each edge's threshold of highest likelihood ratio, if high enough, the highest first."""
        errors = np.sort(self.pilot_errors, axis=0) - self.tolerance
        call_count, tail = len(errors), self.case.tail
        # The thresholds are 0 and a little under each error, so that new calls exceed them too.
        thresholds = np.concatenate([np.maximum(0.8 * errors, 0), np.zeros_like(errors[:1])])
        counts = (errors[:, None] > thresholds).sum(axis=0)
        bounds = [
            compute_exceedance_probability(thresholds[:, side], side, tail, self.min_subsample)
            for side in (INWARD, OUTWARD)
        ]
        null, observed = np.stack(bounds, axis=1).clip(1e-3, 1 - 1e-9), counts / call_count
        log_lr = call_count * (rel_entr(observed, null) + rel_entr(1 - observed, 1 - null))
        log_lr[(observed <= null) | (counts < 3)] = 0
        exceedances = []
        for side, edge, column in np.argwhere(log_lr.max(axis=0) > MIN_PILOT_LOG_LR):
            index = log_lr[:, side, edge, column].argmax(), side, edge, column
            point = self.case.curves.tested_points[column]
            frequency = counts[index] / (call_count + 0.25)
            statistics = thresholds[index], null[index], frequency, log_lr[index]
            exceedances.append(Exceedance(side, edge, point, *statistics))
        return sorted(exceedances, key=lambda exceedance: -exceedance.log_lr)

    def _test_exceedance(self, exceedance: Exceedance) -> None:
        side, edge, point, threshold, null_probability, frequency, _ = exceedance
        # The error and the edge's value, in each call that exceeds the threshold.
        events: list[tuple[float, float]] = []

        def sample_exceedance() -> bool:
            edges = self._call_band()
            error = self.case.compute_tail_errors(edges, np.array([point]))[side, edge, 0]
            if is_exceeded := bool(error - self.tolerance > threshold):
                events.append((error, edges[edge, point]))
            return is_exceeded

        if call_count := self._run_binomial_test(sample_exceedance, null_probability, frequency):
            median_error, value = sorted(events)[len(events) // 2]
            raise PropertyViolation(
                "wrong_tail_probability",
                self.case.get_point_label(point),
                effect_size=float(median_error if side == INWARD else -median_error),
                edge=EDGE_NAMES[edge],
                value=value,
                tail=self.case.tail,
                event_count=len(events),
                call_count=call_count,
                is_predictive=self.case.curves.noise is not None,
                has_fixed_seed=self.has_fixed_seed,
            )

    def _run_binomial_test(
        self, sample_event: Callable[[], bool], null_probability: float, prior_estimate: float
    ) -> int | None:
        """The number of calls that rejected P(event) ≤ ``null_probability``, or else ``None``."""
        log_threshold = -math.log(next(self.alphas))
        log_e_value, event_count = 0.0, 0
        for index in range(MAX_TEST_CALLS):
            prior_count = prior_estimate * SHORT_PILOT_CALLS
            estimate = (event_count + prior_count) / (index + SHORT_PILOT_CALLS)
            if estimate <= null_probability or log_e_value < FUTILITY_LOG_E_VALUE:
                break
            if sample_event():
                event_count += 1
                log_e_value += math.log(estimate / null_probability)
            else:
                log_e_value += math.log((1 - estimate) / (1 - null_probability))
            if log_e_value >= log_threshold:
                return index + 1
        return None
