"""Writing the summary to pytest's terminal."""

from collections.abc import Sequence
from typing import Any

import pytest

from ..core.formatting import format_count
from ..report.conclusion import format_conclusion, format_error_rate
from ..report.entries import Entry, Status
from ..report.terminal import iter_summary_lines
from .options import is_suite_expected
from .run import Run


def write_summary(
    reporter: Any,
    run: Run,
    entries: Sequence[Entry],
    footnotes: Sequence[str],
    errors: Sequence[str],
    exitstatus: int,
) -> None:
    """Write the table, what was left out of it, and the conclusion."""
    subjects = {entry.subject for entry in entries} - {None}
    omission = None
    if not run.suite_requested:
        entries = [entry for entry in entries if entry.subject is None]
        if subjects:
            omission = f"{format_count(len(subjects), 'subject')} not checked: add --mcmccheck."
    elif is_suite_expected(run.config) and not subjects and not reporter.stats.get("error"):
        omission = (
            "No subject ran: all were deselected, or a module that may hold some was not read.\n"
            "--mcmccheck-subject names a subject, or the bundled references."
        )
    has_results = run.suite_requested or any(entry.status is not Status.CAUGHT for entry in entries)
    if not has_results and omission is None and not footnotes and not errors:
        return
    reporter.write_sep("=", format_title(run))
    width = run.config.get_terminal_writer().fullwidth
    rows = _select_worst_seeds(entries) if run.repeats else entries
    for line in iter_summary_lines(rows, width, verbose=run.config.getoption("verbose") > 0):
        for text, colour in line:
            reporter.write(text, **({colour: True} if colour else {}))
        reporter.write("\n")
    if omission is not None:
        reporter.write_line(omission, yellow=True)
    for text in filter(None, [*footnotes, format_error_rate(entries)]):
        reporter.write_line(text)
    for text in errors:
        reporter.write_line(text, red=True)
    if has_results:
        text, colour = format_conclusion(entries, run_passed=is_run_passed(exitstatus))
        reporter.write_line(text, bold=True, **{colour: True})


def format_title(run: Run) -> str:
    """The heading of a report."""
    if (run.repeats or 1) == 1:
        return f"mcmccheck (seed {run.first_seed})"
    return f"mcmccheck (seeds {run.first_seed} to {run.first_seed + (run.repeats or 1) - 1})"


def is_run_passed(exitstatus: int) -> bool:
    """Whether no test failed and no error occurred."""
    return exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)


def _select_worst_seeds(entries: Sequence[Entry]) -> list[Entry]:
    """Each test's entries under one seed: the first that failed, or else the first."""
    seeds: dict[str, int] = {}
    for entry in sorted(entries, key=lambda entry: (not entry.status.is_failure, entry.seed)):
        seeds.setdefault(entry.test, entry.seed)
    return [entry for entry in entries if entry.seed == seeds[entry.test]]
