"""One row of a report, in a form that an xdist worker can send."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from ..core.findings import Sensitivity
from ..core.result import Result, to_builtin_types
from ..suite.registry import get_spec

FINDING_FIELDS = ("code", "severity", "quantities", "effect_size", "p_value", "suggestions")


class Status(StrEnum):
    """How a check ended in a run. The statuses in capitals fail the run."""

    PASSED = "passed"
    FAILED = "FAILED"
    INCONCLUSIVE = "INCONCLUSIVE"
    ERROR = "ERROR"
    SKIPPED = "skipped"
    EXPECTED = "xfailed"
    CAUGHT = "caught"

    @property
    def is_failure(self) -> bool:
        """Whether this status fails the run."""
        return self.isupper()


@dataclass(frozen=True)
class Entry:
    """A check's outcome and its context in the run. The fields of :class:`Result` mean the same.

    Attributes:
        test: The node id of the test.
        category: What a pass is evidence of.
        is_independent: Whether the check compares the model with something independent.
        scope: The parameters that a subject's passed check tested; see ``suite.scope.Scope``.
        subject: The subject's name, or ``None`` for an assertion in the user's own test.
        check_index: The check's position among those of the subject.
        bundled: Whether the subject is a bundled reference.
        hints: The arguments that would enable further checks of the subject.
        seed: The seed that the test ran under.
        images: The plots as data URIs, if an HTML report was requested.
        posterior_summary: The rows of the posterior summary table, for the same.
    """

    test: str
    check: str
    status: Status
    headline: str
    message: str = ""
    figures: Mapping[str, Any] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    alpha: float | None = None
    findings: Sequence[Mapping[str, Any]] = ()
    sensitivity: Mapping[str, Any] | None = None
    category: str = ""
    is_independent: bool = False
    scope: Mapping[str, Any] = field(default_factory=dict)
    subject: str | None = None
    check_index: int = 0
    bundled: bool = False
    hints: Sequence[str] = ()
    seed: int = 0
    images: Sequence[str] = ()
    posterior_summary: Sequence[Mapping[str, Any]] = ()


def create_entry(test: str, result: Result, status: Status | None = None) -> Entry:
    """The entry of a result, with its own verdict unless ``status`` is given."""
    findings = [{name: vars(item)[name] for name in FINDING_FIELDS} for item in result.findings]
    spec = get_spec(result.check)
    return Entry(
        test,
        result.check,
        status or Status[result.verdict.name],
        result.headline,
        result.message,
        result.figures,
        result.warnings,
        result.alpha,
        to_builtin_types(findings),
        to_builtin_types(_to_dict(result.sensitivity)) if result.sensitivity else None,
        spec.category,
        spec.is_independent,
    )


def _to_dict(sensitivity: Sensitivity) -> dict[str, Any]:
    """Its fields without ``by_quantity``, which has an item for each of thousands of quantities."""
    fields = {name: value for name, value in vars(sensitivity).items() if name != "by_quantity"}
    return {**fields, "secondary": [*map(_to_dict, sensitivity.secondary)]}


def to_json(entries: Sequence[Entry]) -> str:
    """The entries as JSON text."""
    return json.dumps([vars(entry) for entry in entries], default=str)


def from_json(text: str) -> list[Entry]:
    """The entries that :func:`to_json` wrote."""
    entries = (Entry(**fields) for fields in json.loads(text))
    return [replace(entry, status=Status(entry.status)) for entry in entries]
