"""The text of the coverage check. A finding's details include the check's figures."""

from collections.abc import Mapping
from typing import Any

from ...core.findings import Finding
from ...core.formatting import format_count, format_names, format_table
from ...core.rendering import Message, Templates
from .analysis import Method
from .dispersion import MAX_WIDTH_RATIO


def format_outside_count(figures: Mapping[str, Any]) -> str:
    """``3 of 60 outside; expected 3.0 ± 1.7``."""
    template = "{outside:,} of {points:,} outside; expected {expected:.1f} ± {spread:.1f}"
    return template.format_map(figures)


def _format_count_test(details: Mapping[str, Any]) -> str:
    rule = (
        f"alpha = {details['alpha']:g}" if details["alpha"] else f"spreads={details['spreads']:g}"
    )
    tail = "exact tail" if details["method"] is Method.IN_SAMPLE else "tail"
    return (
        f"{details['outside']:,} of {format_count(details['points'], 'point')} outside the "
        f"{100 * details['level']:g}% {details['method']} band; expected {details['expected']:.1f} "
        f"with sd {details['spread']:.1f}, {tail} probability {details['tail']:.2g} "
        f"({rule} allows {details['allowed']:,})"
    )


def _format_outside_points(details: Mapping[str, Any]) -> list[str]:
    rows = [
        (f"point {point}", f"{value:.4g}", f"band {lower:.4g} to {upper:.4g}")
        for point, value, lower, upper in details["rows"]
    ]
    return format_table(rows, details["outside"])


def _format_pass(finding: Finding, **details: Any) -> Message:
    headline, lines = format_outside_count(details), [_format_count_test(details)]
    if details["method"] is not Method.IN_SAMPLE:
        headline += f"; {details['method']}"
    if "detectable_variance" in details:
        lines.append(f"The data have {details['dispersion']:.3g} {_format_ratio_unit(details)}.")
        if details["method"] is not Method.HELD_OUT:
            lines[-1] += " A fitted scale parameter can absorb a wrong variance."
    elif "dispersion" in details:
        lines.append("The dispersion test has almost no power: this rules out only a large misfit.")
    else:
        lines.append("Pass likelihood= or held_out=True to test for a band that is too wide.")
    return Message(headline, "\n".join(lines))


def _format_ratio_unit(details: Mapping[str, Any]) -> str:
    source = "likelihood" if details["method"] is Method.IN_SAMPLE else f"{details['method']} band"
    return f"times the variance of the {source}"


def _format_dispersion(finding: Finding, **details: Any) -> Message:
    if finding.code == "overdispersed":
        side, advice = "narrow", "a wrong curve, or more noise than the likelihood has"
        advice += "; counts may need a negative binomial"
    else:
        side, advice = "wide", "overstated noise, or data that were smoothed, averaged or rescaled"
        if details["method"] is Method.HELD_OUT:
            advice += ". With held_out=True, the fit must not have used these points"
        elif details["method"] is Method.LEAVE_ONE_OUT:
            advice += ". The rows of predictive must be in the order of the likelihood's"
    ratio = f"{finding.effect_size:.2g}"
    lines = [
        f"the band is too {side}: the data are {finding.code}, with {ratio} "
        f"{_format_ratio_unit(details)} (p = {finding.p_value:.1g} < {details['threshold']:g})",
        _format_count_test(details),
        *_format_outside_points(details),
        f"Likely cause: {advice}.",
    ]
    return Message(f"band too {side}: data have {ratio} times the variance", "\n".join(lines))


def _format_too_many_outside(finding: Finding, **details: Any) -> Message:
    lines = [
        f"the band is too narrow: {_format_count_test(details)}",
        *_format_outside_points(details),
        "Likely cause: a wrong curve, overdispersed data, or a band computed without the noise.",
    ]
    return Message(f"band too narrow: {format_outside_count(details)}", "\n".join(lines))


def _format_pareto_k(
    finding: Finding, *, k_limit: float, untrusted: list[int], points: int, **_: Any
) -> str | Message:
    summary = f"Pareto k > {k_limit:.2g} at {len(untrusted):,} of {format_count(points, 'point')}"
    text = f"{summary} ({format_names(untrusted)}), so their importance weights are unreliable"
    if finding.code == "high_pareto_k":
        return f"{text}. The verdict does not depend on them."
    return Message(
        summary,
        f"{text}, and the verdict depends on them\n"
        "Integrate each point's random effect out of log_likelihood and redraw it in predictive, "
        "or refit without some points and pass those with held_out=True. With no such effect, "
        "the likely cause is outliers or too little noise.",
    )


# The suite's skip reason is the headline alone, so these headlines include the remedy.
def _format_high_leverage(
    finding: Finding, *, leverage: float, missing_modules: str = "", **details: Any
) -> Message:
    summary = f"no power in sample (mean leverage {leverage:.2f})"
    if missing_modules:
        remedy = advice = f"leave-one-out {missing_modules}"
    else:
        remedy = "the leave-one-out check replaces it, given leave_one_out="
        advice = (
            "leave-one-out from this likelihood gives no verdict. Integrate each point's random "
            "effect out of the log likelihood and redraw it in predictive, for leave_one_out=True "
            "or a subject's leave_one_out=. Or pass new points with held_out=True."
        )
    return Message(
        f"{summary}; {remedy}",
        f"the count has {summary}\n{_format_count_test(details)}\n"
        f"Few points would lie outside even with the wrong noise, and {advice}",
    )


def _format_wide_band(finding: Finding, *, residual_variance: float, **details: Any) -> Message:
    if finding.code == "too_wide_or_high_leverage":
        summary = "the band is too wide, or the fit has high leverage and the count no power"
        remedy = "pass likelihood= to distinguish them"
        advice = "Pass likelihood= to distinguish them, or held_out=True for new points."
    else:
        summary = f"the data do not rule out a band {MAX_WIDTH_RATIO} times too wide"
        remedy, advice = "pass more points", "Look for overstated noise, or pass more points."
    scatter = f"residuals have {residual_variance:.2g} times the band's variance"
    return Message(
        f"{summary} ({scatter}); {remedy}",
        f"{summary}: the {scatter}\n{_format_count_test(details)}\n{advice}",
    )


def _format_covers_all_draws(finding: Finding, **details: Any) -> Message:
    summary = "the band contains every predictive draw"
    return Message(
        f"{summary}, so the count has no power; use reproduces",
        f"{summary}\n{_format_count_test(details)}\n"
        "The count then has no power, as for binary data. Use assert_reproduces.",
    )


def _format_too_few_points(finding: Finding, **details: Any) -> Message:
    return Message(
        "too few points for any count to fail; pass more points or a larger alpha",
        f"too few points\n{_format_count_test(details)}\nThe count would pass with every point "
        "outside. Pass more points, a larger alpha or a smaller spreads.",
    )


TEMPLATES: Templates = {
    "passed": _format_pass,
    "too_many_outside": _format_too_many_outside,
    "overdispersed": _format_dispersion,
    "underdispersed": _format_dispersion,
    "unreliable_weights": _format_pareto_k,
    "high_pareto_k": _format_pareto_k,
    "too_few_draws": "too few draws in predictive ({draws:,})\nPass at least {required_count:,} "
    "to estimate the edges of a band with level={level:g} around {points:,} points.",
    "band_covers_all_draws": _format_covers_all_draws,
    "too_few_points": _format_too_few_points,
    "high_leverage": _format_high_leverage,
    "too_wide_or_high_leverage": _format_wide_band,
    "unresolved_width": _format_wide_band,
    "rounded_data": "observed is rounded and predictive is not, so the draws were rounded to the "
    "same grid.",
    "count_near_threshold": "Some points lie near the band's edges, so another seed could move the "
    "count across its threshold (probability about {probability:.0%}). Pass more predictive draws.",
    "dispersion_near_threshold": "The p-value of the dispersion is near its threshold "
    "({threshold:g}), so another seed could change the verdict.",
    "high_type_i_error": "Correct models leave this many points outside up to {tail:.1%} of the "
    "time. Pass alpha=0.001 to bound the type I error rate.",
    "too_few_outside": "Far fewer points are outside than expected: the band is too wide, or the "
    "fit has high leverage. Pass likelihood= to distinguish them, or held_out=True for new "
    "points.",
}
