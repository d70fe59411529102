"""The credible band check: is this band the band of these curves?"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.findings import Assessment, Finding, Severity
from ...core.parameters import Array, as_real_array
from ...core.validation import resolve_setting, validate_range
from ...stats.band_edges import EDGE_NAMES, INWARD, OUTWARD
from ..shared.assertion import assertion
from ..shared.finiteness import validate_finite_array
from . import plot
from .analysis import analyze_band
from .diagnosis import diagnose_band
from .messages import TEMPLATES

# If a tail could exceed its nominal probability by more and still pass, the check is inconclusive.
MAX_DETECTABLE_TAIL_ERROR = 0.15


@assertion("credible band", TEMPLATES, plot.draw)
def assert_credible_band(
    lower: Any,
    upper: Any,
    curves: Any,
    *,
    level: float = 0.95,
    draws: int | None = None,
    alpha: float | None = None,
) -> Assessment:
    """Test that a band leaves ``(1 − level) / 2`` of the curves beyond each edge at each point.

    The band may come from these curves by any standard quantile rule, or from other draws of the
    same posterior. The number of curves beyond a quantile of other draws is beta-binomial, and
    the edges split ``alpha`` between them. A band that is exactly the band of these curves at
    another level fails too, even within Monte Carlo error.

    Args:
        lower: The lower edge at each point.
        upper: The upper edge at each point.
        curves: One curve for each posterior draw, shaped ``(draws, points)``.
        level: The fraction of the curves that the band should contain.
        draws: How many draws the band was computed from, if fewer than the curves.
        alpha: The family-wise type I error rate.
    """
    alpha, level = resolve_setting("alpha", alpha), validate_range("level", level, 0, 1)
    edges, curves = _as_edges_and_curves(lower, upper, curves)
    curve_count, tail = len(curves), (1 - level) / 2
    band_draw_count = curve_count if draws is None else validate_range("draws", draws, 0.5)
    analysis = analyze_band(edges, curves, level, band_draw_count, alpha)
    figures = {
        "tail": tail,
        "largest_tail": analysis.counts[INWARD].max() / curve_count,
        "smallest_tail": analysis.counts[OUTWARD].min() / curve_count,
        "allowed_tails": analysis.allowed_tails,
        "wrong_edges": np.count_nonzero(analysis.is_rejected),
    }
    is_exact = analysis.matches_quantile_rule and curve_count * tail >= 1
    details = figures | {"level": level, "draws": draws, "alpha": alpha, "shape": curves.shape}
    plot_data = partial(plot.extract_plot_data, analysis)
    if not is_exact and (cause := diagnose_band(analysis)):
        finding = replace(cause, details={**details, **cause.details})
        return Assessment([finding], figures, alpha=alpha, plot_data=plot_data)
    if not is_exact and (
        curve_count * tail < 1
        or analysis.counts[OUTWARD].min() <= 1
        or analysis.allowed_tails[1] > tail + MAX_DETECTABLE_TAIL_ERROR
    ):
        details["draw_count"] = int(min(curve_count, band_draw_count))
        details["required_count"] = int(np.ceil(10 / tail))
        finding = Finding("too_few_draws", severity=Severity.INCONCLUSIVE, details=details)
        return Assessment([finding], figures, alpha=alpha)
    details["is_exact"] = is_exact
    return Assessment([], figures, alpha=alpha, details=details, plot_data=plot_data)


def _as_edges_and_curves(lower: Any, upper: Any, curves: Any) -> tuple[Array, Array]:
    values = as_real_array(curves, "curves")
    if values.ndim != 2 or not values.size:
        hint = "; pool the chains with .reshape(-1, points)" if values.ndim > 2 else ""
        raise InputError(f"curves must be shaped (draws, points), not {values.shape}{hint}")
    edges = []
    for name, argument in zip(EDGE_NAMES, (lower, upper), strict=True):
        edge = np.atleast_1d(as_real_array(argument, name))
        if edge.shape != values.shape[1:]:
            hint = "Give the curves, not the parameters that produce them."
            if edge.shape == values.shape[:1]:
                hint = "Transpose the curves, or take quantiles along axis 0."
            raise InputError(
                f"{name} has shape {edge.shape}, but the curves' (draws, points) are "
                f"{values.shape}. {hint}"
            )
        validate_finite_array(edge, f"the {name} edge", ("point",))
        edges.append(edge if edge.dtype.kind == "f" else edge.astype(float))
    validate_finite_array(values, "the curves", ("draw", "point"))
    return np.array(edges), values.astype(float) if values.dtype.kind == "b" else values
