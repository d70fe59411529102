"""The text of the thinning check."""

from collections.abc import Sequence

from ...core.findings import Finding
from ...core.formatting import format_table
from ...core.rendering import Message, Templates
from ..convergence import messages as convergence


def _format_pass(_: Finding, *, ess: float, efficiency: float, slowest: str, thin: int) -> Message:
    headline = f"min ESS {ess:,.0f}, {efficiency:.2g} per draw at thin {thin}"
    return Message(headline, f"thinned enough: {headline} ({slowest})")


def _format_failure(
    finding: Finding,
    *,
    ess_values: Sequence[float],
    draw_count: int,
    thin: int,
    efficiency: float,
    ess: float,
) -> Message:
    min_ess = ess_values[0]
    fixes, per_draw = [], f"the ESS per kept draw is {min_ess / draw_count:.2g}"
    thinning_advice = f"Do not thin more: {per_draw}."
    length_advice = f"The run is long enough for ess={ess:g}."
    if interval := finding.suggestions.get("thin_to"):
        fixes.append(f"thin by {interval}")
        thinning_advice = (
            f"Thin more: {per_draw}, below efficiency={efficiency:g}. Thin by {interval} instead "
            f"of {thin}."
        )
    if factor := finding.suggestions.get("run_longer"):
        fixes.append(f"run {factor:,} times longer")
        length_advice = (
            f"Run longer: the ESS is below ess={ess:g}, and thinning never increases it. Run "
            f"{factor:,} times as many transitions."
        )
    rows = [
        (name, f"ESS {value:,.0f}", f"{value / draw_count:.2g} per draw")
        for name, value in zip(finding.quantities, ess_values, strict=False)
    ]
    headline = f"{' and '.join(fixes)} (min ESS {min_ess:,.0f})"
    table = format_table(rows, len(finding.quantities))
    lines = [f"{headline}; now at thin {thin}", *table, thinning_advice, length_advice]
    return Message(headline, "\n".join(lines))


TEMPLATES: Templates = {
    **convergence.TEMPLATES,
    "passed": _format_pass,
    "low_efficiency": _format_failure,
    "low_ess": _format_failure,
    "thinning_ineffective": "Thinning cannot fix that.",
    "near_threshold": "min ESS {min_ess:,.0f} is close to the required {threshold:,.0f}, so "
    "another seed could fail",
}
