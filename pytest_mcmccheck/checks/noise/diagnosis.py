"""The likely cause of wrong predictive noise, from a sample of it. It never decides the verdict."""

from itertools import product

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from ...core.findings import Finding
from ...core.parameters import Array
from ...stats.constancy import is_constant
from ...stats.multiplicity import adjust_bonferroni
from ...stats.residuals import ECDF_GRID, ResidualAccumulator, compute_quantile_residuals
from ...stats.reuse import Reuse
from ..shared.likelihood import Likelihood

# A candidate cause is dropped if the values reject it at this level.
CAUSE_ALPHA = 1e-6


def diagnose_impossible_values(
    values: Array, likelihood: Likelihood, counts: dict[str, int], rng: Generator
) -> Finding:
    """Why there are values that the likelihood cannot produce."""
    return (
        _detect_no_noise(values, likelihood)
        or _detect_gaussian_noise(values, likelihood, rng)
        or Finding("non_integer_counts" if counts["not_whole"] else "outside_support")
    )


def diagnose_residuals(
    values: Array,
    likelihood: Likelihood,
    residuals: ResidualAccumulator,
    reuse: Reuse | None,
    rejected: list[str],
    rng: Generator,
) -> Finding:
    """The one bug that best explains the ``rejected`` tests."""
    return (
        _detect_no_noise(values, likelihood)
        or _detect_shared_noise(values, residuals, rejected)
        or _detect_misalignment(residuals, rejected)
        or (reuse and "reuse" in rejected and _detect_reuse(residuals, reuse))
        or _detect_local_error(residuals, rejected)
        or ("shape" in rejected and _detect_gaussian_noise(values, likelihood, rng))
        or _diagnose_moments(values, likelihood, residuals, rejected)
    )


def _detect_no_noise(values: Array, likelihood: Likelihood) -> Finding | None:
    # A few values suffice, and some distributions are slow to compute a median.
    values, likelihood = values[:20, :20], likelihood[:20, :20]
    mean = likelihood.call("mean")
    curves = [mean, likelihood.parameters["loc"]]
    curves += (
        [mean.round(), np.floor(mean)] if likelihood.is_discrete else [likelihood.call("median")]
    )
    if values.any() and any(np.allclose(values, curve, rtol=1e-6, atol=0) for curve in curves):
        return Finding("missing_noise")
    return None


def _detect_gaussian_noise(values: Array, likelihood: Likelihood, rng: Generator) -> Finding | None:
    """Whether the values fit Gaussian noise of the likelihood's scale, maybe rounded or clipped."""
    if likelihood.family.name == "norm":
        return None
    values = values.astype(float)
    moments = [(likelihood.call("mean"), likelihood.call("std"))]
    if not likelihood.is_discrete:
        moments.append((likelihood.parameters["loc"], likelihood.parameters.get("scale", 1)))
    is_rounded = not (values % 1).any()
    # The interval that each value came from, if rounded to nearest, rounded down, or not at all.
    intervals = [(-0.5, 0.5), (0.0, 1.0)] if is_rounded else [(0.0, 0.0)]
    low, high = likelihood.call("support")
    in_support = bool((values >= low).all() and (values <= high).all())
    for (mean, sd), interval in product(moments, intervals):
        with np.errstate(all="ignore"):
            lower, upper = (ndtr((values + offset - mean) / sd) for offset in interval)
        if in_support:
            lower, upper = np.where(values == low, 0, lower), np.where(values == high, 1, upper)
        if _is_standard_normal(compute_quantile_residuals(lower, upper, rng.random(lower.shape))):
            is_clipped = in_support and bool(((values == low) | (values == high)).any())
            details = {"discrete": likelihood.is_discrete, "rounded": is_rounded}
            return Finding("gaussian_noise", details=details | {"clipped": is_clipped})
    return None


def _is_standard_normal(z: Array) -> bool:
    if np.isnan(z).any():
        return False
    residuals = ResidualAccumulator(*z.shape)
    residuals.add(slice(None), slice(None), z, np.zeros(1))
    p_values = residuals.compute_p_values()
    return min(p_values[test] for test in ("location", "dispersion", "shape")) > CAUSE_ALPHA


def _detect_shared_noise(
    values: Array, residuals: ResidualAccumulator, rejected: list[str]
) -> Finding | None:
    """Reused noise leaves little variance within a draw, or within a point."""
    if len(values) > 1 and values.any() and is_constant(values, axis=0).all():
        return Finding("identical_rows")
    variance = residuals.mean_square - residuals.mean**2
    # If the total variance is correct, even a small common component indicates reuse.
    max_fraction = 0.95 if abs(variance - 1) < 0.2 else 0.4
    for test, margin, axis in (
        ("across points", residuals.by_draw, "points"),
        ("across draws", residuals.by_point, "rows"),
    ):
        length = margin.length
        # A fixed error at each point also moves its mean, but leaves the variance about it.
        within_variance = (variance - np.var(margin.sums / length)) * length / max(length - 1, 1)
        if test in rejected and length > 2 and within_variance < max_fraction * min(variance, 1):
            return Finding("shared_noise", details={"axis": axis})
    return None


def _detect_reuse(residuals: ResidualAccumulator, reuse: Reuse) -> Finding | None:
    """Reuse, unless a wrong mean or variance could explain the matching residuals."""
    if abs(residuals.mean) > 0.2 or abs(residuals.mean_square - 1) > 0.2:
        return None
    if reuse.kind == "repeated draws":
        # Coarsely rounded values repeat too.
        is_rounded = residuals.compute_p_values()["shape"] < CAUSE_ALPHA**3
        return None if is_rounded else Finding("shared_noise", details={"axis": "rows"})
    by_point, by_draw = (m.sums / m.length for m in (residuals.by_point, residuals.by_draw))
    across_points = False
    match reuse.kind, list(reuse.indices):
        case "point pair", points:
            means, across_points = by_point[points], True
        case "draw pair", draws:
            means = by_draw[draws]
        case "point's draw lag", [_, point]:
            means = by_point[[point]]
        case "block lag", [_, length]:
            means = by_point.mean(keepdims=True) * np.sqrt(length * len(by_point))
        case kind, [lag, *_]:
            means, across_points = by_point, kind == "flat lag" and lag < len(by_point)
    # Residuals of a small mean m have signs that correlate at 0.64 m² without any reuse.
    correlation = abs(2 * reuse.fraction - 1)
    if correlation < 2 * np.mean(means**2):
        return None
    if correlation > 0.5:
        return Finding("shared_noise", details={"axis": "points" if across_points else "rows"})
    return Finding("dependent_residuals", details={"axis": "points" if across_points else "draws"})


def _detect_misalignment(residuals: ResidualAccumulator, rejected: list[str]) -> Finding | None:
    if "alignment" not in rejected or residuals.slope > -0.5 or residuals.mean_square < 0.9:
        return None
    # Ignoring a draw's offset adds its variance once; taking another draw's adds it twice.
    offset_variance = residuals.offset_squares / residuals.size
    multiple = (residuals.mean_square - 1) / offset_variance
    standard_error = np.sqrt(2 / residuals.size) / offset_variance
    if multiple > 3 + 4 * standard_error and offset_variance < 1:
        return None
    if standard_error > 0.25 or offset_variance > 1:
        return Finding("single_curve_or_misaligned")
    return Finding("single_curve" if multiple < 1.5 else "misaligned_rows")


def _detect_local_error(residuals: ResidualAccumulator, rejected: list[str]) -> Finding | None:
    """Wrong noise at a few points or draws, while the others are correct."""
    total_size = residuals.size
    max_ecdf_error = np.abs(residuals.ecdf_counts - total_size * ndtr(ECDF_GRID)).max()
    for axis, margin in (("point", residuals.by_point), ("draw", residuals.by_draw)):
        p_values = margin.compute_moment_p_values()
        is_correct = adjust_bonferroni(p_values, len(p_values)) > CAUSE_ALPHA
        if f"one {axis}" not in rejected or is_correct.all() or is_correct.mean() < 0.8:
            continue
        size = total_size * is_correct.mean()
        explains_shape = max_ecdf_error < total_size - size + 2 * np.sqrt(total_size)
        variance_error = abs(margin.squares[is_correct].sum() / size - 1)
        if explains_shape and variance_error < 3 * np.sqrt(2 / size):
            index, count = int(p_values.argmin()), int(np.count_nonzero(~is_correct))
            return Finding("local_error", details={"axis": axis, "index": index, "count": count})
    return None


def _diagnose_moments(
    values: Array, likelihood: Likelihood, residuals: ResidualAccumulator, rejected: list[str]
) -> Finding:
    ratio = residuals.mean_square - residuals.mean**2
    if likelihood.is_discrete:
        with np.errstate(all="ignore"):
            pearson = (values - likelihood.call("mean")) / likelihood.call("std")
            ratio = pearson.var() if np.isfinite(pearson).all() and pearson.any() else ratio
    if "location" in rejected and abs(residuals.mean) > abs(np.sqrt(ratio) - 1):
        code = "mean_too_high" if residuals.mean > 0 else "mean_too_low"
        return Finding(code, effect_size=abs(residuals.mean))
    if "dispersion" in rejected and (abs(ratio - 1) > 0.1 or "shape" not in rejected):
        return Finding("overdispersed" if ratio > 1 else "underdispersed", effect_size=float(ratio))
    if "shape" in rejected or "extreme" in rejected:
        return Finding("wrong_shape")
    for axis in ("points", "draws"):
        if f"across {axis}" in rejected:
            return Finding("dependent_residuals", details={"axis": axis})
    if "reuse" in rejected:
        return Finding("dependent_residuals", details={"axis": "draws or points"})
    return Finding("wrong_parameters")
