"""The text of the findings on the sampler's own statistics."""

from typing import Any

from ...core.findings import Finding, Severity
from ...core.formatting import format_suggestion
from ...core.rendering import Message, Templates
from .sampler_statistics import MIN_EBFMI


def _format_divergences(finding: Finding, *, count: int, total_count: int, **_: Any) -> str:
    text = f"{count:,} of {total_count:,} transitions divergent"
    if finding.severity == Severity.WARNING:
        return f"{text}, which max_divergences allows"
    lines = [
        text,
        "The sampler cannot enter part of the posterior, so the draws may be biased. Reparametrise "
        "(non-centred, for a funnel) or raise the target acceptance rate.",
    ]
    if finding.quantities:
        lines.append(f"They lie in one tail of {finding.quantities[0]}: look there first.")
    if limit := finding.suggestions.get("max_divergences"):
        argument = format_suggestion("max_divergences", limit, "mc.assert_converged")
        lines.append(
            "They are rare and in no quantity's tail, and the chains mix. If that accuracy "
            f"suffices, allow them with {argument}."
        )
    return "\n".join(lines)


def _format_depth_limit(
    finding: Finding, *, count: int, total_count: int, depth: int | None
) -> str:
    text = f"{count:,} of {total_count:,} transitions at the tree-depth limit"
    text += "" if depth is None else f" of {depth}"
    if finding.severity == Severity.WARNING:
        return text
    return (
        f"{text}\nTrajectories are truncated. Raise the maximum tree depth, or rescale and "
        "decorrelate the parameters."
    )


def _format_unknown_depth_limit(
    finding: Finding, *, count: int, total_count: int, depth: int
) -> str | Message:
    text = (
        f"{count:,} of {total_count:,} transitions reach tree depth {depth} and none goes deeper; "
        "the fit does not record its limit"
    )
    if finding.severity == Severity.WARNING:
        return text
    return Message(
        f"tree depth {depth} is often reached, and may be the limit",
        f"{text}\nThat is the default limit: raise it, or rescale and decorrelate the parameters. "
        'If yours is higher, record it, as in fit.sample_stats.attrs["max_depth"] = 12.',
    )


def _format_non_finite_statistic(
    _: Finding,
    *,
    statistic: str,
    count: int,
    total_count: int,
    value: float,
    row_name: str,
    transition: int,
) -> str:
    advice = (
        "A chain must stay where the log density is finite. Check the density and the acceptance "
        "test; if only the initial points are outside the support, discard those draws."
        if statistic == "lp"
        else "The statistic cannot be checked. Fix the sampler or the code that records it."
    )
    return (
        f"the sampler statistic {statistic} is not finite in {count:,} of {total_count:,} "
        f"transitions\nThe first is {value} in {row_name}, transition {transition:,}.\n{advice}"
    )


TEMPLATES: Templates = {
    "divergences": _format_divergences,
    "tree_depth_limit": _format_depth_limit,
    "unknown_tree_depth_limit": _format_unknown_depth_limit,
    "low_ebfmi": f"E-BFMI {{effect_size:.2f}} < {MIN_EBFMI}\nMomentum resampling explores the "
    "energy levels too slowly, as in a funnel or a heavy tail. Reparametrise.",
    "non_finite_statistic": _format_non_finite_statistic,
}
