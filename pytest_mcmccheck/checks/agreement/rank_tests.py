"""Two-sample tests on the normal scores z of the joint ranks.

Each test compares the mean of a feature: z for location, |z| for spread, and an indicator for each
5% tail. Ranks make the tests invariant to scale and robust to heavy tails.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ...core.findings import create_warning
from ...core.parameters import Array
from ...draws.container import BLOCK_VALUES, Draws
from ...draws.matching import Pairing, get_variable_name
from ...stats.constancy import is_constant, is_negligible_range
from ...stats.diagnostics import rescale_series
from ...stats.mcse import MIN_CHAIN_LENGTH, MeanEstimate, estimate_mean, studentize
from ...stats.point_mass import compute_nonmodal_features, find_point_masses
from ...stats.power import SD_SLOPE_FACTOR, compute_variance_slope
from ...stats.ranks import sort_and_score
from ...stats.two_sample import (
    TAIL_PROBABILITY,
    Marginals,
    WelchTest,
    compare_means,
    summarize_marginals,
)
from ...stats.unvisited_tails import UnvisitedTails
from .dependence_tests import add_dependence_tests
from .measurements import (
    LARGE_SD_RATIO,
    MAX_TAIL_ESS_RATIO,
    Discrepancy,
    Measurements,
    is_large_shift,
)

# Pairs are tested within partitions of the quantities, which bounds the correlation matrices.
MAX_PARTITION_QUANTITIES = 1024
MAX_PARTITION_VALUES = 2**24
MAX_POOLED_VARIABLES = 8
MEAN_ABS_NORMAL = np.sqrt(2 / np.pi)
NORMAL_DENSITY_AT_TAIL = np.exp(-(ndtri(TAIL_PROBABILITY) ** 2) / 2) / np.sqrt(2 * np.pi)


class _PooledScores:
    """Running sums over a group of quantities: of z and |z| at each draw, and of their effects."""

    def __init__(self, draw_count: int) -> None:
        self.count = 0
        self.features = np.zeros((2, draw_count))
        self.effect_sizes = np.zeros(2)
        self.tail_weight = 0.0

    def add(self, scores: Array, effect_sizes: Array, tail_weight: Array) -> None:
        self.count += len(scores)
        self.features += scores.sum(axis=0), np.abs(scores).sum(axis=0)
        self.effect_sizes += np.clip(effect_sizes, -LARGE_SD_RATIO, LARGE_SD_RATIO).sum(axis=1)
        self.tail_weight += tail_weight.sum()


class RankComparison:
    """Tests the paired quantities in blocks. A row of scores has a's draws, then b's."""

    def __init__(self, a: Draws, b: Draws, pairing: Pairing, tolerance: float) -> None:
        self.measurements = Measurements(tolerance)
        self.samples = (a, b)
        self.names = np.array(pairing.names, dtype=object)
        self.indices = np.array([pairing.in_a, pairing.in_b], dtype=int)
        self.draw_counts = (a.n_chains * a.n_draws, b.n_chains * b.n_draws)
        self.block_size = max(1, BLOCK_VALUES // sum(self.draw_counts))
        self.is_float32 = _is_float32(a)[self.indices[0]] | _is_float32(b)[self.indices[1]]
        variables = Counter(map(get_variable_name, pairing.names))
        largest = variables.most_common(MAX_POOLED_VARIABLES) if len(variables) > 1 else []
        self.pools = {name: _PooledScores(sum(self.draw_counts)) for name in [None, *dict(largest)]}

    def run_tests(self, joint_groups: Sequence[Sequence[int]]) -> Measurements:
        """Test each quantity, their averages, and the pairs within each of ``joint_groups``."""
        size = max(2, min(MAX_PARTITION_QUANTITIES, MAX_PARTITION_VALUES // sum(self.draw_counts)))
        for group in joint_groups:
            for start in range(0, len(group), size):
                self._test_partition(group[start : start + size])
            if len(group) > size:
                self.measurements.warnings.append(create_warning("pairs_partitioned", size=size))
        ungrouped = sorted(set(range(len(self.names))).difference(*joint_groups))
        for start in range(0, len(ungrouped), self.block_size):
            self._test_marginals(ungrouped[start : start + self.block_size])
        self._test_pools()
        return self.measurements

    def _test_partition(self, partition: Sequence[int]) -> None:
        names: list[str] = []
        scores = np.empty((len(partition), sum(self.draw_counts)), dtype=np.float32)
        for start in range(0, len(partition), self.block_size):
            block_names, block = self._test_marginals(partition[start : start + self.block_size])
            scores[len(names) : len(names) + len(block)] = block
            names += list(block_names)
        if len(names) > 1:
            add_dependence_tests(
                self.measurements, names, scores[: len(names)], self.draw_counts, self._compare
            )

    def _test_marginals(self, block: Sequence[int]) -> tuple[Array, Array]:
        """Test each quantity of ``block``. Return the names and scores of those that vary."""
        measurements = self.measurements
        names, series = self._remove_constants(np.asarray(block))
        if not len(names):
            return names, np.empty((0, sum(self.draw_counts)))
        joined = np.hstack([values.reshape(len(names), -1) for values in series])
        scaled, exponent = rescale_series(joined[:, None])
        a, b = map(summarize_marginals, np.hsplit(scaled[:, 0], [self.draw_counts[0]]))
        moments = np.ldexp([a.mean, a.sd, b.mean, b.sd], exponent)
        measurements.moments.update(zip(names, moments.T.tolist(), strict=True))
        ordered, scores = sort_and_score(joined)
        scores -= scores.mean(axis=1, keepdims=True)
        scores /= scores.std(axis=1, keepdims=True)

        is_heavy_tailed = a.is_heavy_tailed | b.is_heavy_tailed
        is_robust = is_heavy_tailed & (a.robust_sd > 0) & (b.robust_sd > 0)
        shift, sd_change, tail_shifts = _compute_effect_sizes(a, b, is_robust)
        bulk, folded = self._estimate_means(scores), self._estimate_means(np.abs(scores))
        # A given effect changes the ranks less if the tails are heavy.
        tail_weight = (a.tail_weight + b.tail_weight) / 2
        slope = compute_variance_slope(scores)
        unvisited = UnvisitedTails(joined, self.draw_counts[0], is_heavy_tailed)
        test = unvisited.widen_test(compare_means(*bulk, self.draw_counts), scores)
        error = test.standard_error * np.where(is_heavy_tailed, np.sqrt(tail_weight), 1)
        measurements.add_tests(
            "location", "mean", names, test, shift, error, is_robust=is_robust, variance_slope=slope
        )
        test = unvisited.widen_test(compare_means(*folded, self.draw_counts), np.abs(scores))
        error, slope = test.standard_error * tail_weight / MEAN_ABS_NORMAL, SD_SLOPE_FACTOR * slope
        measurements.add_tests(
            "spread", "sd", names, test, sd_change, error, is_robust=is_robust, variance_slope=slope
        )
        for sign, side, tail_shift in zip((-1, 1), ("lower", "upper"), tail_shifts, strict=True):
            in_tail = sign * scores > -ndtri(TAIL_PROBABILITY)
            self._test_tail(f"{side} tail", names, in_tail, tail_shift, bulk, unvisited)
        modes = find_point_masses(ordered)
        for row in np.flatnonzero(~np.isnan(modes)):
            self._test_nonmodal(
                names[row], scaled[row, 0], exponent[row], joined[row] != modes[row]
            )

        ess = np.fmin([side.geyer_ess for side in bulk], [side.geyer_ess for side in folded])
        for ess_by_name, values in zip(measurements.ess, ess, strict=True):
            ess_by_name.update(zip(names[values > 0], values[values > 0], strict=True))
        if min(self.draw_counts) >= MIN_CHAIN_LENGTH:
            min_ess = np.nan_to_num(np.fmin(*ess), nan=1)
            measurements.large_discrepancies += _find_large_discrepancies(names, a, b, min_ess)
        variables = np.array([*map(get_variable_name, names)], dtype=object)
        for variable, pool in self.pools.items():
            rows = slice(None) if variable is None else variables == variable
            pool.add(scores[rows], np.stack([shift, sd_change])[:, rows], tail_weight[rows])
        return names, scores

    def _remove_constants(self, block: Array) -> tuple[Array, list[Array]]:
        """The names and series of the quantities that vary. Constants are compared by value."""
        series = [*map(Draws.series, self.samples, self.indices[:, block], strict=True)]
        names, is_float32 = self.names[block], self.is_float32[block]
        with np.errstate(over="ignore"):
            for values in series:  # so that equal values tie whatever their precision
                values[is_float32] = values[is_float32].astype(np.float32)
        minima = np.array([values.min(axis=(1, 2)) for values in series])
        maxima = np.array([values.max(axis=(1, 2)) for values in series])
        rtol = 8 * np.where(is_float32, np.finfo(np.float32).eps, np.finfo(float).eps)
        is_equal = is_negligible_range(minima.min(axis=0), maxima.max(axis=0), rtol)
        is_unequal = is_negligible_range(minima, maxima, rtol).all(axis=0) & ~is_equal
        is_unequal &= min(self.draw_counts) >= MIN_CHAIN_LENGTH
        self.measurements.constants += list(names[is_equal])
        self.measurements.deterministic_failures += [
            Discrepancy(names[index], "constant", "value", None, tuple(minima[:, index].tolist()))
            for index in np.flatnonzero(is_unequal)
        ]
        varies = ~(is_equal | is_unequal)
        return names[varies], [values[varies] for values in series]

    def _test_tail(
        self,
        tail: str,
        names: Array,
        in_tail: Array,
        shift: Array,
        bulk: Sequence[MeanEstimate],
        unvisited: UnvisitedTails,
    ) -> None:
        a, b = (
            replace(
                estimate,
                ess=np.fmin(estimate.ess, MAX_TAIL_ESS_RATIO * bulk_estimate.ess),
                dof=np.minimum(estimate.dof, MAX_TAIL_ESS_RATIO * bulk_estimate.dof),
            )
            for estimate, bulk_estimate in zip(self._estimate_means(in_tail), bulk, strict=True)
        )
        test = unvisited.widen_test(compare_means(a, b, self.draw_counts), in_tail)
        probabilities = a.mean, b.mean
        # A discrete quantile can jump by a whole step at any change, so take the smaller effect.
        probit_shift = np.subtract(*ndtri(np.clip(probabilities, 1e-12, 1 - 1e-12)))
        effect = np.minimum(np.abs(shift), np.abs(probit_shift))
        error = test.standard_error / NORMAL_DENSITY_AT_TAIL
        self.measurements.add_tests("tails", tail, names, test, effect, error, values=probabilities)

    def _test_nonmodal(self, name: str, scaled: Array, exponent: int, is_nonmodal: Array) -> None:
        """Test the draws away from a point mass, if both samples have some and they vary."""
        self.measurements.point_masses.append(name)
        count_a = np.count_nonzero(is_nonmodal[: self.draw_counts[0]])
        subsamples = np.split(scaled[is_nonmodal], [count_a])
        # Two programs may reach one discrete value with different rounding errors.
        rounded = scaled.round(12)
        if not min(map(len, subsamples)) or is_constant(rounded[is_nonmodal]):
            return
        features = compute_nonmodal_features(rounded, is_nonmodal)
        moments = np.array([[values.mean(), values.std()] for values in subsamples])
        for index, statistic in enumerate(("nonmodal mean", "nonmodal sd")):
            test, (a, b) = self._compare(features[[index]]), moments[:, [index]]
            # The root mean square change of all draws, in sd, that would remove the difference.
            effect = (a - b) * np.sqrt(is_nonmodal.mean()) / scaled.std()
            values = np.ldexp(a, exponent), np.ldexp(b, exponent)
            self.measurements.add_tests(
                "nonmodal", statistic, [name], test, effect, np.zeros(1), values=values
            )

    def _test_pools(self) -> None:
        """Test the average over all quantities, and over each large variable."""
        add_tests = self.measurements.add_tests
        for variable, pool in self.pools.items():
            if pool.count < 2:
                continue
            name = [f"all {pool.count:,} " + (f"of {variable}" if variable else "quantities")]
            shift, sd_change = pool.effect_sizes[:, None] / pool.count
            test, folded_test = map(self._compare, pool.features[:, None] / pool.count)
            add_tests("location", "mean", name, test, shift, test.standard_error, is_pooled=True)
            error = folded_test.standard_error * pool.tail_weight / pool.count / MEAN_ABS_NORMAL
            add_tests("spread", "sd", name, folded_test, sd_change, error, is_pooled=True)

    def _estimate_means(self, features: Array) -> tuple[MeanEstimate, MeanEstimate]:
        parts = np.hsplit(features, [self.draw_counts[0]])
        a, b = (
            estimate_mean(np.array(part, float).reshape(-1, fit.n_chains, fit.n_draws), fit.walkers)
            for fit, part in zip(self.samples, parts, strict=True)
        )
        return a, b

    def _compare(self, features: Array) -> WelchTest:
        return compare_means(*self._estimate_means(features), self.draw_counts)


def _is_float32(draws: Draws) -> Array:
    flags = [values.dtype == np.float32 for values in draws.variables.values()]
    return np.repeat(flags, [len(draws.labels[name]) for name in draws.variables])


def _compute_effect_sizes(a: Marginals, b: Marginals, is_robust: Array) -> tuple[Array, ...]:
    """The shift in sd, the ratio of sds less 1, and the shifts of both tail quantiles in sd."""
    sd_a, sd_b = np.where(is_robust, [a.robust_sd, b.robust_sd], [a.sd, b.sd])
    unit = np.where(sd_b > 0, sd_b, sd_a)
    shift = np.where(is_robust, a.median - b.median, a.mean - b.mean)
    tail_shifts = a.tail_quantiles - b.tail_quantiles
    return studentize(shift, unit), studentize(sd_a - sd_b, sd_b), studentize(tail_shifts, unit)


def _find_large_discrepancies(
    names: Array, a: Marginals, b: Marginals, ess: Array
) -> list[Discrepancy]:
    shift = studentize(a.mean - b.mean, np.maximum(a.sd, b.sd))
    discrepancies = [
        Discrepancy(names[index], "location", "mean", float(shift[index]))
        for index in np.flatnonzero(is_large_shift(shift, ess / 2))
    ]
    sd_change = studentize(a.sd - b.sd, b.sd)
    for wide, narrow in ((a, b), (b, a)):
        is_large = (wide.sd > LARGE_SD_RATIO * narrow.sd) & (narrow.robust_sd > 0)
        is_large &= wide.robust_sd > LARGE_SD_RATIO * narrow.robust_sd
        discrepancies += [
            Discrepancy(names[index], "large_sd_ratio", "sd", float(sd_change[index]))
            for index in np.flatnonzero(is_large)
        ]
    return discrepancies
