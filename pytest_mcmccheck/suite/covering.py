"""The covering rule: one correctness check makes up for another's insufficient power."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..checks.shared.resolution import (
    COVERED,
    INSUFFICIENT_POWER,
    restrict_finding,
    summarize_shifts,
)
from ..core.findings import Finding, Severity, create_explanation
from ..core.registry import CheckCategory, CheckSpec
from ..core.rendering import render_finding, render_result
from ..core.result import Result
from ..core.validation import resolve_setting
from .requirements import get_applicable_checks, get_skip_reason
from .subject import Subject

# For each covering check's name, its minimum detectable shift in each quantity that it covers.
type Covers = Mapping[str, Mapping[str, float]]


def get_covering_checks(subject: Subject) -> list[CheckSpec]:
    """The checks that may cover a quantity. The selection of tests has no effect on them."""
    return [
        spec
        for spec in get_applicable_checks(subject)
        if spec.category == CheckCategory.CORRECTNESS
        and spec.name not in subject.expected_failures
        and get_skip_reason(subject, spec) is None
    ]


def get_min_effect(subject: Subject, spec: CheckSpec) -> float:
    """The check's ``min_effect`` option or the project's, plus the shift that it tolerates."""
    options = {**spec.defaults, **subject.options.get(spec.name, {})}
    tolerance = options.get("tolerance")
    min_effect = resolve_setting("min_effect", options.get("min_effect"))
    return min_effect + (tolerance if isinstance(tolerance, int | float) else 0)


def get_shifts(result: Result) -> Mapping[str, float]:
    """The minimum detectable shift in sd by quantity; empty unless the check found no error."""
    sensitivity = result.sensitivity
    if sensitivity is None or sensitivity.unit != "sd" or not _lacks_only_power(result.findings):
        return {}
    return sensitivity.by_quantity


def get_unresolved_names(result: Result) -> list[str]:
    """The quantities that other checks must cover; empty if that cannot change the verdict."""
    if result.source is None or not _lacks_only_power(result.findings):
        return []
    findings = filter(_is_insufficient_power, result.findings)
    return [*dict.fromkeys(name for finding in findings for name in finding.quantities)]


def apply_covers(result: Result, covers: Covers) -> Result:
    """The result rendered again, with ``insufficient_power`` only for the uncovered quantities."""
    assert result.source is not None
    assessment, templates = result.source
    covered = {name: shift for shifts in covers.values() for name, shift in shifts.items()}
    own_shifts = get_shifts(result)
    findings = []
    for finding in assessment.findings:
        if not (_is_insufficient_power(finding) and finding.quantities):
            findings.append(finding)
        elif remaining := [name for name in finding.quantities if name not in covered]:
            findings.append(restrict_finding(finding, remaining, own_shifts))
    explanations = [
        replace(
            create_explanation(COVERED, [*shifts], check=check), effect_size=max(shifts.values())
        )
        for check, shifts in covers.items()
    ]
    sensitivity = assessment.sensitivity
    if sensitivity is not None and own_shifts:
        shifts = {**own_shifts, **covered}
        summary = summarize_shifts([*shifts], np.array([*shifts.values()]), sensitivity.secondary)
        sensitivity = replace(summary, effect=sensitivity.effect)
    assessment = replace(assessment, findings=[*findings, *explanations], sensitivity=sensitivity)
    rendered = render_result(result.check, assessment, templates)
    headlines = [render_finding(finding, templates).headline for finding in explanations]
    return replace(
        rendered,
        headline="; ".join([rendered.headline, *headlines]),
        arguments=result.arguments,
        create_figure=result.create_figure,
    )


def _is_insufficient_power(finding: Finding) -> bool:
    return finding.code == INSUFFICIENT_POWER and finding.severity == Severity.INCONCLUSIVE


def _lacks_only_power(findings: Iterable[Finding]) -> bool:
    deciding = (Severity.FAILURE, Severity.INCONCLUSIVE)
    return all(_is_insufficient_power(item) for item in findings if item.severity in deciding)
