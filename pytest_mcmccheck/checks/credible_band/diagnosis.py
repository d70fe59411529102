"""What a wrong band does match: another level, or the output of a common bug."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from ...core.findings import Finding
from ...core.formatting import MAX_LISTED_ROWS
from ...core.parameters import Array
from ...stats.band_edges import EDGE_NAMES, INWARD, OUTWARD, compute_central_interval
from ...stats.constancy import is_constant
from .analysis import Analysis

# Integer percentages, and the probabilities within 1, 2 and 3 normal sds.
COMMON_LEVELS = np.array([*np.arange(1, 100) / 100, *(2 * ndtr([1, 2, 3]) - 1)])
# A match by rank alone needs this many distinct curves on the edges, and between the two levels.
MIN_MATCHING_CURVES = 12
# The cause is found from a sample of the points, and the curves' span from a sample of the curves.
MAX_SAMPLE_POINTS, MAX_SAMPLE_CURVES = 200, 1000


def diagnose_band(analysis: Analysis) -> Finding | None:
    """A failure if an edge is rejected, or if the band is exactly that of another level."""
    sample = np.s_[:, :: -(-analysis.curves.shape[1] // MAX_SAMPLE_POINTS)]
    edges, curves = analysis.edges[sample].astype(float), analysis.curves[sample].astype(float)
    if not analysis.matches_quantile_rule and (level := _match_level(edges, curves, analysis)):
        cause = Finding("wrong_level", effect_size=level)
    elif analysis.is_rejected.any():
        cause = _find_cause(edges, curves, analysis)
    else:
        return None
    # The square root stabilizes the variance of a count.
    fractions = analysis.counts / len(curves)
    errors = np.sqrt(fractions) - np.sqrt((1 - analysis.level) / 2)
    is_rejected = analysis.is_rejected
    errors = np.abs(errors) * is_rejected if is_rejected.any() else errors * [[[1]], [[-1]]]
    row_count, rows = int(np.count_nonzero(errors > 0)), []
    for index in np.argsort(-errors, axis=None)[: min(row_count, MAX_LISTED_ROWS)]:
        side, edge, point = np.unravel_index(index, errors.shape)
        values = analysis.edges[edge, point], analysis.expected_edges[edge, point]
        rows.append((f"{EDGE_NAMES[edge]}[{point}]", *values, fractions[side, edge, point]))
    names = tuple(row[0] for row in rows)
    return replace(cause, quantities=names, details={"rows": rows, "row_count": row_count})


def _match_level(edges: Array, curves: Array, analysis: Analysis) -> float | None:
    """Another common level whose band matches ``edges`` too closely for a coincidence."""
    curve_count, counts = len(curves), analysis.counts
    distances = np.abs(curves - edges[:, None])
    # An edge that equals one curve's value can match by coincidence, but many curves cannot.
    is_interpolated = distances.min(axis=1).any()
    has_many_curves = len(np.unique(distances.argmin(axis=1))) >= MIN_MATCHING_CURVES
    actual_level = 1 - 2 * counts[INWARD].mean() / curve_count
    for level in COMMON_LEVELS[np.argsort(np.abs(COMMON_LEVELS - actual_level))[:3]]:
        tail, difference = (1 - level) / 2, abs(level - analysis.level)
        if difference <= 0.005:
            continue
        errors = np.abs(compute_central_interval(curves, tail) - edges)
        matches_values = is_interpolated and (errors <= 1e-10 * np.ptp(curves, axis=0)).all()
        matches_ranks = has_many_curves and (np.abs(counts - curve_count * tail) < 2.5).all()
        if matches_values or (
            matches_ranks and curve_count * difference / 2 >= MIN_MATCHING_CURVES
        ):
            return float(level)
    return None


def _find_cause(edges: Array, curves: Array, analysis: Analysis) -> Finding:
    # In units of the largest value, so that squares neither overflow nor underflow.
    unit = np.abs(curves).max() or 1
    edges, curves = edges / unit, curves / unit
    tail, varies = (1 - analysis.level) / 2, ~is_constant(curves, axis=0)
    sd, expected = curves.std(axis=0)[varies], compute_central_interval(curves, tail)

    def is_close(band: Array, tolerance_sd: float = 0.02) -> bool:
        return bool(varies.any() and (np.abs(band - edges)[:, varies] <= tolerance_sd * sd).all())

    if is_close(expected[::-1], 0.5):
        return Finding("swapped_edges")
    if is_close(np.percentile(curves, [tail, 1 - tail], axis=0)):
        return Finding("fraction_as_percentile")
    if is_close(compute_central_interval(curves, 0)):
        return Finding("full_range")
    z = float(np.mean((edges[1] - edges[0])[varies] / sd)) / 2 if varies.any() else 0
    if is_close(curves.mean(axis=0) + np.outer([-z, z], curves.std(axis=0)), 1e-3):
        return Finding("normal_approximation", effect_size=z)
    if _are_edges_in_span(edges, expected, curves):
        return Finding("parameter_percentiles")
    actual_tail = float((analysis.counts / len(curves)).mean())
    if 0.002 < actual_tail < 0.5 and is_close(compute_central_interval(curves, actual_tail), 0.15):
        return Finding("approximate_wrong_level", effect_size=1 - 2 * actual_tail)
    if not analysis.is_rejected[OUTWARD].any():
        return Finding("too_narrow")
    # Excess draws on one side also move the other edge inward a little.
    excess = (edges - expected)[:, varies] * [[-1], [1]] / sd
    return Finding("too_wide" if excess.sum() > 0.3 * np.abs(excess).sum() else "shifted")


def _are_edges_in_span(edges: Array, expected_edges: Array, curves: Array) -> bool:
    """Whether ``edges`` lie in the affine span of the curves, as pointwise quantiles do not."""
    mean = curves.mean(axis=0)
    sample = curves[:: -(-len(curves) // MAX_SAMPLE_CURVES)] - mean
    _, singular_values, directions = np.linalg.svd(sample, full_matrices=False)
    basis = directions[singular_values > 1e-9 * singular_values[0]]
    distance, expected_distance = (
        np.linalg.norm(band - band @ basis.T @ basis)
        for band in (edges - mean, expected_edges - mean)
    )
    min_distance = 1e-6 * np.linalg.norm(sample.std(axis=0))
    return bool(expected_distance > min_distance and distance < 0.01 * expected_distance)
