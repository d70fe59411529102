"""Tests of the most extreme draws, to which ranks and 5% tails are insensitive.

Each test is of the peaks of excursions. A vectorised lower bound of its p-value screens the
quantities, so a family has entries only for those that may be significant.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ...core.parameters import Array
from ...draws.container import BLOCK_VALUES, Draws
from ...draws.matching import Pairing
from ...stats import excursions
from ...stats.excursions import OUTLIER_RANKS, estimate_resolution, find_peaks
from ...stats.two_sample import summarize_marginals
from .measurements import ALPHA_WEIGHTS, Aspect, DifferenceTests, Discrepancy, Measurements

# The tail probabilities at values shaped (side, rank, paired quantity), the lower side first.
type TailBound = Callable[[Array], Array]

SCREENING_LEVEL = 0.01
# A posterior may have a rare, distant component that one run happens to miss, which also leaves a
# gap. By the plausibility of that, a significant gap fails, is inconclusive or is ignored.
MAX_FAILING_PLAUSIBILITY, MAX_INCONCLUSIVE_PLAUSIBILITY = 1e-4, 1e-2
MAX_INCONCLUSIVE_P_VALUE = 1e-4
# Radians, degrees, turns and hours. A draw that wraps around the period is not an outlier.
PERIODS = np.array([2 * np.pi, np.pi, 360, 180, 1, 24])
MAX_WRAP_DISTANCE_SD, MAX_WRAP_FRACTION = 3, 0.05
# Two sds within this ratio are taken as equal in the search for outliers against a table.
TABLE_SD_RATIO = 1.1


class _Row(NamedTuple):
    """One test. ``sign`` is positive if ``a`` reaches further than ``b``."""

    name: str
    p_value: float
    sign: int
    effect_size: float
    values: tuple[float, float]


def add_bound_tests(
    measurements: Measurements, sample: Draws, pairing: Pairing, compute_bound: TailBound
) -> None:
    """Test for draws where the reference's tail probability, or a bound on it, is too small."""
    draw_count, signs = sample.n_chains * sample.n_draws, np.array([-1, 1])[:, None, None]
    ranks = np.minimum(OUTLIER_RANKS, draw_count)
    extremes = np.full((2, len(ranks), len(pairing.names)), np.nan)
    for block in _iter_blocks(measurements, pairing, draw_count):
        ordered = np.sort(sample.series(np.take(pairing.in_a, block)).reshape(len(block), -1))
        extremes[..., block] = ordered[:, ranks - 1].T, ordered[:, -ranks].T

    def compute_p_values(values: Array) -> Array:
        expected_counts = draw_count * compute_bound(values).swapaxes(0, 1)
        return excursions.compute_exceedance_p_values(expected_counts)

    levels, summaries = np.full(extremes.shape, np.nan), {}
    for index in np.flatnonzero(compute_p_values(extremes).min(axis=(0, 1)) < SCREENING_LEVEL):
        (chains,) = sample.series([pairing.in_a[index]])
        summaries[index] = median, unit = _compute_location_and_scale(chains)
        time = draw_count / measurements.ess[0].get(pairing.names[index], 1)
        for side, sign in enumerate(signs.flat):
            peaks = find_peaks(sign * chains, time)
            peaks = peaks[ranks[ranks <= len(peaks)] - 1]
            allowance = measurements.tolerance / (1 + measurements.tolerance)
            margin = estimate_resolution(sign * chains) + allowance * (peaks - sign * median + unit)
            levels[side, : len(peaks), index] = sign * (peaks - margin)
    rows, p_values = [], compute_p_values(levels).min(axis=0) if summaries else np.empty(0)
    for index, (median, unit) in summaries.items():
        side = int(p_values[:, index].argmin())
        value = extremes[side, 0, index]
        p_value, effect = 2 * p_values[side, index], abs(value - median) / unit
        rows.append(_Row(pairing.names[index], p_value, 1, effect, (value, np.nan)))
    _add_family(measurements, "outlier", "tail probability", rows)


def add_two_sample_tests(
    measurements: Measurements, fits: tuple[Draws, Draws], pairing: Pairing, *, is_b_exact: bool
) -> None:
    """Test each side for outliers beyond a gap, and for a tail that ends at a hard edge."""
    draw_counts = np.array([fit.n_chains * fit.n_draws for fit in fits])
    gap_rows: list[_Row] = []
    edge_rows: list[_Row] = []
    for block in _iter_blocks(measurements, pairing, draw_counts.sum()):
        columns = np.take([pairing.in_a, pairing.in_b], block, axis=1)
        series = [*map(Draws.series, fits, columns, strict=True)]
        ordered = [np.sort(values.reshape(len(block), -1)) for values in series]
        for side in (0,) if is_b_exact else (0, 1):
            own, other = ordered[side], ordered[1 - side]
            fraction = draw_counts[side] / draw_counts.sum()
            outside_counts = ((other < own[:, :1]) | (other > own[:, -1:])).sum(axis=1)
            may_have_edge = (1 - fraction) ** outside_counts < SCREENING_LEVEL
            may_have_gap = _screen_gaps(own, other, fraction, len(measurements.moments))
            for row in np.flatnonzero(may_have_edge | may_have_gap):
                name, order = pairing.names[block[row]], slice(None, None, 1 - 2 * side)
                times = draw_counts / [ess.get(name, np.nan) for ess in measurements.ess]
                pair = _SamplePair(
                    name,
                    [values[row] for values in series][order],
                    np.nan_to_num(times, nan=1)[order],
                    1 - 2 * side,
                    measurements,
                )
                edge_rows += pair.test_edges() if may_have_edge[row] else []
                gap_rows += pair.test_gap() if may_have_gap[row] else []
    side_count = 1 if is_b_exact else 2
    _add_family(measurements, "outlier", "gap", gap_rows, side_count)
    _add_family(measurements, "range", "range", edge_rows, side_count)


class _SamplePair:
    """One quantity's chains on the side under test, and on the other. ``sign`` is 1 to test a."""

    def __init__(
        self,
        name: str,
        chains: Sequence[Array],
        autocorrelation_times: Array,
        sign: int,
        measurements: Measurements,
    ) -> None:
        self.name, self.chains, self.times, self.sign = name, chains, autocorrelation_times, sign
        self.measurements = measurements
        self.median, self.unit = _compute_location_and_scale(chains[1])
        self.resolutions = [
            np.max([estimate_resolution(direction * x) for x in chains if x.min() < x.max()] or 0)
            for direction in (-1, 1)
        ]

    def _get_tolerance(self, distance: float) -> float:
        return self.measurements.tolerance * (distance + self.unit)

    def test_edges(self) -> list[_Row]:
        """The test of the lower tail, the upper tail and both."""
        own, other = self.chains
        views = zip(
            (np.negative, np.positive, np.abs),
            [*self.resolutions, max(self.resolutions)],
            strict=True,
        )
        p_value = 1.0
        for view, resolution in views:
            samples = view(own - self.median), view(other - self.median)
            edge = samples[0].max() + resolution / 2
            edge += self._get_tolerance(edge)
            if samples[1].max() > edge:
                peaks = find_peaks(samples[0], self.times[0]), find_peaks(samples[1], self.times[1])
                view_p_value = excursions.compute_edge_p_value(samples, peaks, edge, resolution / 2)
                p_value = min(p_value, 3 * view_p_value)
        limits = own.min(), own.max()
        missing_mass = float(np.mean((other < limits[0]) | (other > limits[1])))
        return [_Row(self.name, p_value, -self.sign, missing_mass, limits)]

    def test_gap(self) -> list[_Row]:
        """The test for a gap in the distances from the median, unless it is only suspicious."""
        own, other = self.chains
        if _wraps_around(max(own.max(), other.max()) - min(own.min(), other.min()), self.unit):
            return []
        distances = [np.abs(values - self.median) for values in self.chains]
        floor = distances[1].max()
        margin = max(self.resolutions) + self._get_tolerance(floor)
        gap = excursions.find_gap(find_peaks(distances[0], self.times[0]), floor, margin)
        quantity_count = len(self.measurements.moments)
        fraction = own.size / (own.size + other.size)
        plausibility = _compute_plausibility(fraction, gap.peak_count, gap.ratio, quantity_count)
        values = own.flat[distances[0].argmax()], other.flat[distances[1].argmax()]
        effect = float(self.sign * distances[0].max() / self.unit)
        if _is_suspicious(gap, plausibility, quantity_count):
            discrepancy = Discrepancy(self.name, "outlier", "gap", effect, values)
            self.measurements.suspected_outliers.append(discrepancy)
        row = _Row(self.name, gap.p_value, self.sign, effect, values)
        return [row] if plausibility <= MAX_FAILING_PLAUSIBILITY else []


def find_gaps_against_table(measurements: Measurements, sample: Draws, pairing: Pairing) -> None:
    """Record outliers that raise an sd above the table's, which the other draws already reach.

    They inflate the standard error of the sd as much as the sd, so its test cannot reject them.
    """
    quantity_count, draw_count = len(measurements.moments), sample.n_chains * sample.n_draws
    for name, index in zip(pairing.names, pairing.in_a, strict=True):
        _, sd, _, reference_sd = measurements.moments.get(name, [np.nan] * 4)
        if not sd > (TABLE_SD_RATIO + measurements.tolerance) * reference_sd > 0:
            continue
        (chains,) = sample.series([index])
        distances = np.abs(chains - np.median(chains)) / reference_sd
        peaks = find_peaks(distances, draw_count / measurements.ess[0][name])
        gap = excursions.find_gap(peaks, 0, estimate_resolution(distances))
        plausibility = _compute_plausibility(0.5, gap.peak_count, gap.ratio, quantity_count)
        if (
            _is_suspicious(gap, plausibility, quantity_count)
            and not _wraps_around(np.ptp(chains), reference_sd)
            and np.mean(distances[distances < peaks[gap.peak_count - 1]] ** 2) > TABLE_SD_RATIO**-2
        ):
            values = chains.flat[distances.argmax()], np.nan
            discrepancy = Discrepancy(name, "outlier", "gap", distances.max(), values)
            measurements.suspected_outliers.append(discrepancy)


def _wraps_around(span: float, unit: float) -> bool:
    """Whether draws that cover ``span``, with the sd ``unit``, reach both ends of a period."""
    shortfalls = PERIODS * (1 + 1e-6) - span
    max_shortfalls = np.minimum(MAX_WRAP_DISTANCE_SD * unit, MAX_WRAP_FRACTION * PERIODS)
    return bool(((shortfalls >= 0) & (shortfalls < max_shortfalls)).any())


def _is_suspicious(gap: excursions.Gap, plausibility: float, quantity_count: int) -> bool:
    is_significant = gap.p_value * quantity_count <= MAX_INCONCLUSIVE_P_VALUE
    return is_significant and plausibility <= MAX_INCONCLUSIVE_PLAUSIBILITY


def _compute_plausibility(fraction: float, count: Any, ratio: Any, quantity_count: int) -> Any:
    """How well a rare component of the posterior explains ``count`` peaks beyond a gap.

    It is the probability that all fall in the sample with this ``fraction`` of the draws, times
    Chebyshev's bound for a component ``ratio`` times further out, over all the quantities.
    """
    return quantity_count * fraction**count / ratio / ratio


def _screen_gaps(own: Array, other: Array, fraction: float, quantity_count: int) -> Array:
    """Whether each row of sorted draws may have a gap that a rare component does not explain."""
    median = other[:, [other.shape[1] // 2]]
    floor = np.abs(other[:, [0, -1]] - median).max(axis=1)
    distances = np.abs(own - median)
    counts = (distances > floor[:, None]).sum(axis=1)
    plausibility = _compute_plausibility(
        fraction, counts, distances.max(axis=1) / floor, quantity_count
    )
    return (floor > 0) & (counts > 0) & (plausibility <= MAX_INCONCLUSIVE_PLAUSIBILITY)


def _compute_location_and_scale(chains: Array) -> tuple[float, float]:
    """The median, and the sd or, for a heavy tail, the robust sd."""
    marginals = summarize_marginals(chains.reshape(1, -1))
    (sd,), (robust_sd,) = marginals.sd, marginals.robust_sd
    # The sd underflows or overflows at an extreme scale.
    is_robust = marginals.is_heavy_tailed[0] or not 0 < sd < np.inf
    return marginals.median[0], robust_sd if is_robust else sd


def _iter_blocks(measurements: Measurements, pairing: Pairing, draw_count: int) -> Iterator[Array]:
    """The indices in ``pairing`` of the quantities that vary, in blocks."""
    indices = np.flatnonzero([name in measurements.moments for name in pairing.names])
    size = max(1, BLOCK_VALUES // draw_count)
    return (indices[start : start + size] for start in range(0, len(indices), size))


def _add_family(
    measurements: Measurements,
    aspect: Aspect,
    statistic: str,
    rows: Sequence[_Row],
    side_count: int = 1,
) -> None:
    if not measurements.moments:
        return
    rows = [row for row in rows if row.p_value < SCREENING_LEVEL]
    p_values = np.array([side_count * row.p_value for row in rows])
    values = np.reshape([row.values for row in rows], (-1, 2))
    family = DifferenceTests(
        name=statistic,
        quantities=[row.name for row in rows],
        statistics=-ndtri(np.maximum(p_values / 2, 1e-300)) * [row.sign for row in rows],
        p_values=p_values,
        effect_sizes=np.array([row.effect_size for row in rows]),
        weight=ALPHA_WEIGHTS[aspect],
        group=aspect,
        hypothesis_count=len(measurements.moments),
        is_exact=aspect == "outlier",
        aspect=aspect,
        dof=np.full(len(rows), np.inf),
        standard_errors=np.zeros(len(rows)),
        is_pooled=False,
        values=(values[:, 0], values[:, 1]),
    )
    measurements.families.append(family)
