"""The text of the credible band check. A finding's details include the check's figures."""

from typing import Any

from ...core.findings import Finding
from ...core.formatting import format_count, format_table
from ...core.rendering import Message, Templates

LEVEL_ADVICE = "Each tail must have probability (1 - level) / 2."
# The headline and the advice for each failure code. The fields are the finding's effect size.
CAUSES = {
    "wrong_level": ("it is their {percent:.4g}% band", LEVEL_ADVICE),
    "approximate_wrong_level": ("it is about their {percent:.0f}% band", LEVEL_ADVICE),
    "full_range": ("it is their whole range", LEVEL_ADVICE),
    "swapped_edges": ("the edges are swapped", "Pass the lower edge first."),
    "fraction_as_percentile": (
        "a fraction passed to percentile",
        "np.percentile takes 2.5, np.quantile 0.025.",
    ),
    "normal_approximation": (
        "it is their mean ± {size:.3g} sd",
        "Take quantiles of the curves at each point.",
    ),
    "parameter_percentiles": (
        "it looks like the parameters' percentiles",
        "Each edge is itself one curve of the model. Take percentiles of whole curves.",
    ),
    "too_wide": (
        "too wide, as with burn-in left in",
        "Discard the burn-in before computing the band. Added noise widens a band too.",
    ),
    "too_narrow": ("too narrow", "Look for a band from one chain, or from some parameters only."),
    "shifted": ("it is shifted", "Check that the band and the curves use the same fit and grid."),
}


def _format_failure(finding: Finding, *, level: float, tail: float, **details: Any) -> Message:
    headline, advice = CAUSES[finding.code]
    size = finding.effect_size or 0
    headline = headline.format(size=size, percent=100 * size)
    rows = [
        (name, f"{value:.4g}, not {expected:.4g}", f"excludes {fraction:.2%}, not {tail:.2%}")
        for name, value, expected, fraction in details["rows"]
    ]
    summary = f"this is not the {100 * level:g}% band of these curves: {headline}"
    lines = [summary, *format_table(rows, details["row_count"]), advice]
    if details["draws"] is None and finding.code != "wrong_level":
        lines.append("If the band was made from fewer draws than these, pass draws=.")
    return Message(headline, "\n".join(lines))


def _format_pass(finding: Finding, *, level: float, tail: float, **details: Any) -> Message:
    (min_tail, max_tail), (curve_count, point_count) = details["allowed_tails"], details["shape"]
    limits = f"over {max_tail:.2%}" + (f" or under {min_tail:.2%}" if min_tail else "")
    match = "by a standard quantile rule" if details["is_exact"] else "within Monte Carlo error"
    return Message(
        f"tails of {details['smallest_tail']:.2%} to {details['largest_tail']:.2%}",
        f"this is the {100 * level:g}% band of {format_count(curve_count, 'curve')} at "
        f"{format_count(point_count, 'point')}, {match} (alpha = {details['alpha']:g})\n"
        f"Any tail of {limits} would fail; the nominal tail is {tail:.2%}.",
    )


TEMPLATES: Templates = {
    **dict.fromkeys(CAUSES, _format_failure),
    "passed": _format_pass,
    "too_few_draws": "too few draws ({draw_count:,}) to test a band with level={level:g}\n"
    "Compute the band and the curves from the same draws, {required_count:,} or more.",
}
