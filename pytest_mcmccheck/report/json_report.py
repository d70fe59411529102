"""The run's results for other programs."""

import json
from collections.abc import Sequence
from typing import Any

from .conclusion import sum_alphas
from .entries import Entry

FORMAT = 1
FIELDS = (
    *("test", "subject", "check", "seed", "headline", "message", "figures", "warnings", "alpha"),
    *("findings", "sensitivity"),
)


def to_strict_json(value: Any, indent: int | None = None) -> str:
    """JSON that any parser takes: NaN and the infinities, which JSON lacks, become null."""
    plain = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    return json.dumps(plain, indent=indent)


def render_json(
    entries: Sequence[Entry], *, seed: int, passed: bool, conclusion: str, unused: Sequence[str]
) -> str:
    """The JSON report."""
    results = [
        {"status": entry.status.lower(), **{name: getattr(entry, name) for name in FIELDS}}
        for entry in entries
    ]
    report = {
        "format": FORMAT,
        "seed": seed,
        "passed": passed,
        "meaning": conclusion,
        "false_alarm_chance": sum_alphas(entries),
        "unused_baselines": unused,
        "results": results,
    }
    return to_strict_json(report, indent=1) + "\n"
