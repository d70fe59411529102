"""The text of the baseline check's findings, which include those of agreement and convergence."""

from typing import Any

from ...core.findings import Finding
from ...core.formatting import format_count, format_names, format_table
from ...core.rendering import Message, Templates, render_finding
from ..agreement import messages as agreement
from ..convergence import messages as convergence
from ..shared import messages as shared


def _get_headline(finding: Finding) -> str:
    return render_finding(finding, {**shared.TEMPLATES, **TEMPLATES}).headline


def _format_pass(finding: Finding, **details: Any) -> Message:
    if "path" in details:
        return _format_recorded(**details)
    headline, text = agreement.format_pass(finding, **details)
    return Message(f"unchanged: {headline}", f"the posterior is unchanged: {text}")


def _format_recorded(
    path: str, quantity_count: int, draw_count: int, change: Finding | None
) -> Message:
    counts = format_count(quantity_count, "quantity", "quantities")
    headline = f"updated: {_get_headline(change)}" if change else f"recorded {counts}"
    return Message(headline, f"wrote {path}: {counts} from {draw_count:,} draws")


def _format_not_recorded(finding: Finding, *, cause: Finding) -> Message:
    text = "a baseline is recorded from converged draws only"
    if finding.code == "not_recorded_imprecise":
        text = "these draws would not pass against their own baseline"
    return Message(f"not recorded: {_get_headline(cause)}", text)


def _format_inputs_changed(_: Finding, *, changes: dict[str, str]) -> Message:
    lines = [
        "the fit and its baseline have different inputs, so they cannot be compared",
        *format_table([*changes.items()]),
    ]
    return Message(f"inputs changed: {format_names([*changes])}", "\n".join(lines))


def _format_quantities_changed(_: Finding, **changes: list[str]) -> Message:
    rows = [(change, format_names(names)) for change, names in changes.items() if names]
    lines = ["the fit and its baseline have different quantities", *format_table(rows)]
    return Message("quantities changed", "\n".join(lines))


def _format_slowdown(
    finding: Finding, *, efficiencies: list[list[float]], slowdown: float
) -> Message:
    rows = [
        (name, f"ESS per draw {current:.2g}, was {stored:.2g}")
        for name, (current, stored) in zip(finding.quantities, efficiencies, strict=False)
    ]
    lines = [
        f"the ESS per draw fell by a factor of more than slowdown={slowdown:g}",
        *format_table(rows, len(finding.quantities)),
    ]
    return Message(f"{rows[0][0]} mixes {finding.effect_size:.3g} times slower", "\n".join(lines))


def _format_insufficient_power(finding: Finding, **details: Any) -> Message:
    headline, text = render_finding(finding, agreement.TEMPLATES)
    if agreement.is_reference_limiting(details["factors"]):
        text += " Record it again with --mcmccheck-update, with refit= or from a longer run."
    return Message(headline, text)


TEMPLATES: Templates = shared.add_refit_templates(
    {
        **convergence.TEMPLATES,
        **agreement.TEMPLATES,
        "passed": _format_pass,
        "no_baseline": lambda _, path: Message(
            "no baseline yet",
            f"there is no baseline at {path}\nRecord one with --mcmccheck-update.",
        ),
        "insufficient_power": _format_insufficient_power,
        "inputs_changed": _format_inputs_changed,
        "quantities_changed": _format_quantities_changed,
        "slowdown": _format_slowdown,
        "ess_not_recorded": lambda finding: Message(
            "no efficiency recorded",
            f"the baseline has no ess_bulk for {format_names(finding.quantities)}, so slowdown= "
            "cannot be tested",
        ),
        "not_recorded_unconverged": _format_not_recorded,
        "not_recorded_imprecise": _format_not_recorded,
        "slowdown_undetectable": (
            "At this length, a slowdown is detectable only once the ESS is too low to pass."
        ),
        "update_if_intended": (
            "Baseline: {path}\nIf the change is intended, record it with --mcmccheck-update."
        ),
        "recorded_constant": "Recorded as constant, as a stuck parameter would be: {quantities}.",
    }
)
