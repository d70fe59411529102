"""The text of the conditional check."""

from ...core.findings import Finding
from ...core.formatting import MAX_LISTED_ROWS, format_count, format_names, format_table
from ...core.rendering import Message, Templates, render_finding
from ..shared.pointwise_density import COMMON_TEMPLATES, create_cause_templates
from .diagnosis import Mismatch

EXAMPLE = "At one point it is {actual:.4g}, not {expected:.4g}."
CAUSES = {
    "variance_as_sd": ("a variance passed as the sd", ""),
    "precision_as_sd": ("a precision passed as the sd", ""),
    "precision_as_variance": ("a precision passed as the variance", ""),
    "sd_as_variance": ("an sd passed as the variance", ""),
    "rate_as_scale": ("rate and scale swapped", "Pass the reciprocal."),
    "complement_probability": ("p and 1 - p swapped", ""),
    "positive_offset": ("{parameter} too large by {offset:.4g}", ""),
    "negative_offset": ("{parameter} too small by {offset:.4g}", ""),
    "parameter_factor": ("{parameter} is {factor:.4g} times the correct value", ""),
    "parameter_too_large": ("{parameter} too large", EXAMPLE),
    "parameter_too_small": ("{parameter} too small", EXAMPLE),
    "parameter_mismatch": ("wrong {parameter}", EXAMPLE),
    "negated_log_prob": ("log_prob has the wrong sign", ""),
    "chi_square_log_prob": ("log_prob is a chi-square", "Return -0.5 times it."),
    "exponentiated_log_prob": ("log_prob is a density", "Return its logarithm."),
    "wrong_term": ("a missing or wrong term", ""),
    "wrong_block": ("wrong joint distribution", ""),
    "not_independent": ("not independent", "Each element is correct only if it is updated alone."),
    "support_too_small": ("support too small", "log_prob allows a value that it excludes."),
    "support_too_large": ("support too large", "log_prob excludes a value in it, so truncate it."),
    "nan_density": ("NaN density", "Check that the distribution's parameters are valid."),
}


def _format_pass(
    finding: Finding, *, names: list[str], point_count: int, uncovered: list[str]
) -> Message:
    headline = f"{format_count(len(names), 'conditional')} at {point_count} points"
    if uncovered:
        headline += f"; none for {uncovered[0]}" + " and more" * (len(uncovered) > 1)
    text = f"the conditional of {format_names(names)} matches log_prob at {point_count} points"
    return Message(headline, text)


def _format_mismatch(finding: Finding, *, mismatches: list[Mismatch]) -> Message:
    rows = [(row.quantity, _format_example(row)) for row in mismatches[:MAX_LISTED_ROWS]]
    opening = f"the conditional of {format_names(finding.quantities)} does not match log_prob"
    lines = [opening, *format_table(rows)]
    if len(mismatches) > len(rows):
        lines.append("  and more")
    return Message(render_finding(mismatches[0].causes[0], TEMPLATES).headline, "\n".join(lines))


def _format_example(mismatch: Mismatch) -> str:
    if mismatch.log_ratios:
        return "log ratio {:.6g} by the conditional, {:.6g} by log_prob".format(
            *mismatch.log_ratios
        )
    values = [f"{value:.4g}" for value in mismatch.causes[0].details["values"]]
    return f"the supports differ at ({format_names(values)})"


TEMPLATES: Templates = {
    **COMMON_TEMPLATES,
    **create_cause_templates(CAUSES),
    "passed": _format_pass,
    "conditional_mismatch": _format_mismatch,
    "scale_as_loc": (
        "The last argument of {quantities}'s distribution is SciPy's loc, which shifts it. "
        "If a scale was meant, write scale=."
    ),
    "compare_terms": (
        "Compare the conditional with each term of log_prob that contains the parameter. "
        "The bug may be in either: log_prob must include the prior."
    ),
    "unresolved_ratio": (
        "too few comparisons for {quantities}\n"
        "Either it never takes a second value (simulate less data), or rounding error dominates "
        "the log ratios (drop a large constant from log_prob, or use float64)."
    ),
    "missing_conditional": "No conditional given, so not tested: {quantities}.",
}
