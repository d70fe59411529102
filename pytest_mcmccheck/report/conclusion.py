"""The summary's last lines: the run's error rate, and what the run does and does not show."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..core.formatting import format_count, format_names
from .claims import NOTHING_PASSED, format_claims
from .entries import Entry, Status
from .tracebacks import format_seed_line


def format_conclusion(entries: Sequence[Entry], *, run_passed: bool) -> tuple[str, str]:
    """One line on the whole run, and its colour."""
    counts = Counter(entry.status for entry in entries)
    if failures := [entry for entry in entries if entry.status.is_failure]:
        total = format_count(len(entries) - counts[Status.SKIPPED] - counts[Status.CAUGHT], "check")
        seed_line = format_seed_line(min(entry.seed for entry in failures))
        return f"Failed: {len(failures):,} of {total} did not pass. {seed_line}", "red"
    if not counts[Status.PASSED] and not counts[Status.EXPECTED]:
        reason = "no subject's check ran" if run_passed else "the run ended before any check ran"
        reason = "every check was skipped" if counts[Status.SKIPPED] else reason
        return f"Nothing was checked: {reason}.", "yellow" if run_passed else "red"
    caveats = [
        f"{format_count(counts[status], 'check')} {label}"
        for status, label in ((Status.SKIPPED, "skipped"), (Status.EXPECTED, "failed as expected"))
        if counts[status]
    ]
    caveat = f" ({', '.join(caveats)})" if caveats else ""
    if not counts[Status.PASSED]:
        return f"No check passed{caveat}.", "yellow"
    if not run_passed:
        total = format_count(counts[Status.PASSED], "check")
        return f"{total} passed{caveat}, but the run as a whole did not.", "red"
    return f"Passed{caveat}: {_format_claims_by_subject(entries)}.", "green"


def sum_alphas(entries: Sequence[Entry]) -> float:
    """An upper bound on the probability that any of the run's tests fails correct code."""
    return min(1, sum(alpha or 0 for alpha in _get_alphas(entries)))


def format_error_rate(entries: Sequence[Entry]) -> str | None:
    """That bound as a sentence, with the checks that it does not cover."""
    alphas = _get_alphas(entries)
    other_count = alphas.count(None)
    if other_count == len(alphas):
        return None
    tests = format_count(len(alphas) - other_count, "test")
    others = f", excluding {format_count(other_count, 'threshold or exact check')}"
    return (
        f"Family-wise type I error rate: at most {sum_alphas(entries):.2g} over {tests}"
        f"{others if other_count else ''}."
    )


def _get_alphas(entries: Sequence[Entry]) -> list[float | None]:
    without_verdict = (Status.SKIPPED, Status.ERROR, Status.CAUGHT)
    return [entry.alpha for entry in entries if entry.status not in without_verdict]


def _format_claims_by_subject(entries: Sequence[Entry]) -> str:
    entries_by_subject = defaultdict(list)
    for entry in entries:
        if not entry.bundled and entry.status is not Status.CAUGHT:
            entries_by_subject[entry.subject or "your tests"].append(entry)
    if not entries_by_subject:
        return "bundled references only, none of your own code"
    subjects_by_text = defaultdict(list)
    for subject in sorted(entries_by_subject):
        subjects_by_text[format_claims(entries_by_subject[subject])].append(subject)
    if len(subjects_by_text) == 1 and NOTHING_PASSED not in subjects_by_text:
        return next(iter(subjects_by_text))
    separator = ". For " if any(";" in text for text in subjects_by_text) else "; for "
    return "for " + separator.join(
        f"{format_names(names)}, {text}" for text, names in subjects_by_text.items()
    )
