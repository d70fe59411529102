"""The text of the gradient check."""

from ...core.findings import Finding
from ...core.formatting import format_count, format_table
from ...core.rendering import Message, Templates, render_finding
from ..shared.pointwise_density import COMMON_TEMPLATES, create_cause_templates

MISMATCH = "grad does not match the numerical derivative of log_prob"
CAUSES = {
    "zero_gradient": ("always zero", "Is the entry ever assigned?"),
    "wrong_sign": ("wrong sign", ""),
    "constant_factor": ("off by a constant factor", "grad is {factor:.6g} times the derivative."),
    "permuted_coordinates": ("entries out of order", "grad has this value at {other_name}."),
    "chain_rule_factor": ("chain rule error", "grad is off by a factor of {name}."),
    "chain_rule_exp_factor": ("chain rule error", "grad is off by a factor of exp({name})."),
    "missing_constant_term": ("a missing term", "Add {coefficient:.4g} (a Jacobian or a prior?)."),
    "missing_linear_term": ("a missing term", "Add {coefficient:.4g} * {name} (a normal prior?)."),
    "missing_reciprocal_term": ("a missing term", "Add {coefficient:.4g} / {name} (a logarithm?)."),
    "wrong_branch": ("wrong at {count} of {total_count} points", "Check the branches of grad."),
    "wrong_rare_branch": (
        "wrong in a small part of the prior",
        "Check the branches and clipping at that value, and cancellation as in log(1 - p).",
    ),
    "wrong_term": ("a missing or wrong term", ""),
}


def _format_pass(finding: Finding, *, points: int, coordinates: int, prior_draws: int) -> Message:
    counts = f"{format_count(coordinates, 'coordinate')} at {format_count(points, 'point')}"
    text = (
        f"grad matches log_prob in {counts} and at the extremes of {prior_draws:,} prior draws; "
        "errors are relative to the typical gradient"
    )
    return Message(counts, text)


def _format_mismatch(
    finding: Finding, *, examples: list[tuple[float, float, float]], cause: Finding
) -> Message:
    rows = [
        (name, f"at {value:.4g}", f"grad = {actual:.6g}", f"derivative = {expected:.6g}")
        for name, (value, actual, expected) in zip(finding.quantities, examples, strict=False)
    ]
    lines = [MISMATCH, *format_table(rows)]
    if len(finding.quantities) > len(rows):
        lines.append("  and more")
    return Message(render_finding(cause, TEMPLATES).headline, "\n".join(lines))


TEMPLATES: Templates = {
    **COMMON_TEMPLATES,
    **create_cause_templates(CAUSES),
    "passed": _format_pass,
    "gradient_mismatch": _format_mismatch,
    "compare_terms": (
        "Compare the two term by term in that coordinate, including the prior and any Jacobian."
    ),
    "group_mismatch": (
        "grad has a small error in many coordinates\n"
        "It does not match log_prob when {quantities} move together, but no single coordinate "
        "exceeds the tolerance. Likely cause: a term that they share."
    ),
    "non_finite_gradient": (
        "grad is NaN or inf in {quantities}\n"
        "log_prob is finite there, such as at {name} = {value:.4g}. Look for 0/0 or an overflow, "
        "also in the unselected branch of a where()."
    ),
    "unresolved_derivative": (
        "cannot differentiate log_prob in {quantities}\n"
        "Either rounding error dominates (drop a large constant, or use float64), or log_prob is "
        "not finite nearby (use unconstrained parameters, and an integer dtype for discrete ones)."
    ),
    "no_continuous_parameter": (
        "no continuous parameter\nNo parameter is a float, so there is no gradient to compare."
    ),
    "single_stationary_point": (
        "simulate always returns one point, where grad is zero\nDraw params from the prior."
    ),
    "discrete_parameters": "Discrete, so not tested: {quantities}.",
}
