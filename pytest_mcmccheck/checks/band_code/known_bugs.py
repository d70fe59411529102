"""Identifying a bug: compute the band of each known bug, and select the nearest to the user's."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtri

from ...core.findings import Finding, create_explanation
from ...core.parameters import Array
from ...stats.band_edges import compute_central_interval
from .analysis import MIN_SUBSAMPLE_SIZE
from .case import BandCase
from .curve_summary import CurveFunction, CurveSummary
from .domain import InputDomain, UnsupportedExampleError, evaluate_curves, evaluate_points
from .properties import BandFunction, call_band, draw_seed

CALL_COUNT = 16
REPLICATES_PER_DRAW = 8
# A bug matches if its distance from the user's band is under this fraction of the correct band's.
MAX_DISTANCE_RATIO = 0.4
# The box of the parameters' percentiles has 2^d corners.
MAX_CORNER_DIMENSIONS = 8


@dataclass
class ObservedBand:
    """The user's edges, shaped (call, edge, tested point), and draws of the true distribution."""

    case: BandCase
    edges: Array
    values: Array

    @property
    def mean_edges(self) -> Array:
        """The mean over the calls, sorted in case the edges are crossed."""
        return np.sort(self.edges.mean(axis=0), axis=0)

    def compute_tails(self, edges: Array) -> Array:
        """The fraction of ``values`` beyond each edge, with ties counted as half."""
        lower, upper = edges[..., :1, :], edges[..., 1:, :]
        signs = np.sign(lower - self.values), np.sign(self.values - upper)
        return (np.stack(signs, axis=-3).mean(axis=-2) + 1) / 2

    def compute_distance(self, edges: Array) -> float:
        """The mean squared difference of ``edges`` from ``mean_edges``, in sd of ``values``."""
        edges, sd = np.sort(edges, axis=0), self.values.std(axis=0)
        differences = (edges - self.mean_edges)[:, sd > 0] / sd[sd > 0]
        if self.case.curves.noise is None:
            # In the short tail of a skewed posterior, a small distance spans many curves.
            tails = self.compute_tails(np.array([self.mean_edges, edges]))
            z_scores = ndtri(tails.clip(1e-3, 1 - 1e-3))
            differences = np.hstack([differences, z_scores[1] - z_scores[0]])
        return float(np.sum(differences**2) / max(differences.size, 1))

    def compute_mean_band(self, values: Array, tail: float) -> Array:
        """The band of each replicate in ``values``, averaged as ``mean_edges`` is."""
        replicates = values.reshape(-1, len(self.case.samples), values.shape[-1])
        return compute_central_interval(replicates.swapaxes(0, 1), tail).mean(axis=1)

    def is_too_noisy(self) -> bool:
        """Whether the edges vary between calls as those of a too small subsample do."""
        tails = np.array([self.compute_tails(edges) for edges in self.edges])
        mean, variance = tails.mean(axis=0), tails.var(axis=0, ddof=1).mean()
        has_high_variance = variance * MIN_SUBSAMPLE_SIZE > 1.5 * np.mean(mean * (1 - mean))
        # A small subsample also biases the edges inwards, by no more than their Monte Carlo error.
        return bool(has_high_variance and np.mean((mean - self.case.tail) ** 2) < 4 * variance)


def match_known_bug(
    band: BandFunction, domain: InputDomain, rng: np.random.Generator
) -> Finding | None:
    """The known bug that ``band`` shows on large examples, if any."""
    cases = [domain.make_large_case(), *domain.make_low_count_cases()]
    with np.errstate(all="ignore"):
        observations = [_observe_band(band, case, rng) for case in cases]
        return (
            _detect_ignored_argument(band, cases[0], domain, rng)
            or _find_nearest_bug(observations, domain, rng)
            or (create_explanation("small_subsample") if observations[0].is_too_noisy() else None)
        )


def _observe_band(band: BandFunction, case: BandCase, rng: np.random.Generator) -> ObservedBand:
    edges = [
        call_band(band, case, case.draw_row_order(rng), draw_seed(rng), case.level)
        for _ in range(CALL_COUNT)
    ]
    tested_edges = np.array(edges, dtype=float)[..., case.curves.tested_points]
    return ObservedBand(case, tested_edges, _draw_values(case.curves, rng))


def _draw_values(curves: CurveSummary, rng: np.random.Generator) -> Array:
    """The curves at the tested points, or for a predictive band, replicates of new data there."""
    if (noise := curves.noise) is None:
        return curves.values
    shape = (REPLICATES_PER_DRAW, *curves.values.shape)
    values = noise.family.rvs(**noise.parameters, size=shape, random_state=rng)
    return values.reshape(-1, shape[-1]).astype(float)


def _detect_ignored_argument(
    band: BandFunction, case: BandCase, domain: InputDomain, rng: np.random.Generator
) -> Finding | None:
    order, seed = case.draw_row_order(rng), draw_seed(rng)
    edges = call_band(band, case, order, seed, case.level)
    if np.array_equal(edges, call_band(band, case, order[:1].repeat(len(order)), seed, case.level)):
        return create_explanation("samples_ignored")
    if domain.level is None and np.array_equal(edges, call_band(band, case, order, seed, 0.5)):
        return create_explanation("level_ignored")
    return None


def _find_nearest_bug(
    observations: list[ObservedBand], domain: InputDomain, rng: np.random.Generator
) -> Finding | None:
    first = observations[0]
    tail = float(first.compute_tails(first.mean_edges).mean())
    # Keyed by code and index, since a bug may have several variants.
    distances: dict[tuple[str, int], float] = defaultdict(float)
    correct_distance = noise_distance = 0.0
    for observed in observations:
        correct_band = observed.compute_mean_band(observed.values, observed.case.tail)
        correct_distance += observed.compute_distance(correct_band)
        noise_distance += float(np.mean([*map(observed.compute_distance, observed.edges)]))
        other_level = "wrong_level", observed.compute_mean_band(observed.values, tail)
        for index, (code, edges) in enumerate([*_iter_bugs(observed, domain, rng), other_level]):
            distances[code, index] += observed.compute_distance(edges)
    (code, _), distance = min(
        distances.items(), key=lambda item: np.nan_to_num(item[1], nan=np.inf)
    )
    # A distance within the Monte Carlo error of mean_edges identifies nothing.
    noise_floor = 3 * noise_distance / CALL_COUNT
    max_distance = min(MAX_DISTANCE_RATIO**2 * correct_distance + noise_floor, correct_distance / 2)
    if not distance < max_distance or correct_distance < 3 * noise_floor:
        return None
    if code != "wrong_level":
        return create_explanation(code)
    coverage, level = 1 - 2 * tail, first.case.level
    if abs(coverage - level) < 0.002 or first.is_too_noisy():
        return None
    return create_explanation(code, coverage=coverage, level=level)


def _iter_bugs(
    observed: ObservedBand, domain: InputDomain, rng: np.random.Generator
) -> Iterator[tuple[str, Array]]:
    """Each bug's code and band. The band is NaN if the bug leaves the model's or noise's domain."""
    case, values, tail = observed.case, observed.values, observed.case.tail
    samples, points, noise = case.samples, case.curves.tested_points, case.curves.noise

    def evaluate_rows(rows: Array) -> Array:
        try:
            return evaluate_points(case.model, rows, case.x, points)
        except UnsupportedExampleError:
            return np.full((len(rows), len(points)), np.nan)

    def compute_band(rows: Array, get_curves: CurveFunction | None = None) -> Array:
        get_curves = get_curves or (lambda chunk: evaluate_curves(case.model, rows[chunk], case.x))
        try:
            curves = CurveSummary.from_chunks(
                get_curves, domain.get_noise, rows, points, case.point_count
            )
        except UnsupportedExampleError:
            return np.full((2, len(points)), np.nan)
        return observed.compute_mean_band(_draw_values(curves, rng), tail)

    offsets = np.outer([1, -1], ndtri(tail) * values.std(axis=0))
    yield "normal_approximation", values.mean(axis=0) + offsets
    yield "fraction_as_percentile", np.percentile(values, [tail, 1 - tail], axis=0)
    yield "shortest_interval", _compute_shortest_interval(values, case.level)
    limits = compute_central_interval(samples, tail)
    yield "parameter_percentiles", evaluate_rows(limits)
    if samples.shape[1] <= MAX_CORNER_DIMENSIONS:
        corners = evaluate_rows(np.array(list(product(*limits.T))))
        yield "parameter_percentiles", compute_central_interval(corners, 0)
    yield "independent_parameters", compute_band(rng.permuted(samples, axis=0))
    if noise is None:
        normal_rows = rng.normal(samples.mean(axis=0), samples.std(axis=0), samples.shape)
        yield "independent_parameters", compute_band(normal_rows)
        return
    yield "missing_noise", compute_central_interval(case.curves.values, tail)
    median = np.broadcast_to(case.curves.quartiles[2], (len(samples), case.point_count))
    yield "median_curve_only", compute_band(samples, lambda chunk: median[chunk])
    mean, variance = noise.call("stats")
    gaussian = rng.normal(mean, variance**0.5, (REPLICATES_PER_DRAW, *mean.shape))
    if noise.family.name != "norm":
        code = "gaussian_noise_for_counts" if noise.is_discrete else "gaussian_noise"
        clipped = gaussian.clip(*(limit[points] for limit in case.curves.support))
        for variant in (gaussian, clipped, clipped.round()):
            yield code, observed.compute_mean_band(variant, tail)


def _compute_shortest_interval(values: Array, level: float) -> Array:
    ordered = np.sort(values, axis=0)
    span = int(level * len(ordered))
    start = (ordered[span:] - ordered[: len(ordered) - span]).argmin(axis=0)
    return np.take_along_axis(ordered, np.array([start, start + span]), axis=0)
