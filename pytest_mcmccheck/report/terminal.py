"""The terminal summary, as lines of coloured text: one line for each check."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ..core.formatting import format_count, format_names
from .entries import Entry, Status

# Pieces of text, each with its colour or None.
type Line = list[tuple[str, str | None]]

MAX_TEST_ROWS = 10
MAX_NAME_WIDTH = 32
MAX_ERROR_WIDTH = 100


def iter_summary_lines(
    entries: Sequence[Entry], width: int, *, verbose: bool = False
) -> Iterator[Line]:
    """The suite's rows, then the worst few from users' own tests.

    Notes and hints appear only beside a failure. ``verbose`` shows every row, note and hint.
    """
    suite_entries = sorted(
        (entry for entry in entries if entry.subject is not None),
        key=lambda entry: (entry.bundled, entry.subject, entry.check_index),
    )
    test_entries = sorted(
        (entry for entry in entries if entry.subject is None and entry.status != Status.CAUGHT),
        key=lambda entry: (not entry.status.is_failure, not entry.warnings, entry.test),
    )
    row_count = len(test_entries) if verbose else MAX_TEST_ROWS
    yield from _iter_rows([*suite_entries, *test_entries[:row_count]], width, verbose)
    if omitted := Counter(entry.status for entry in test_entries[row_count:]):
        counts = ", ".join(f"{count:,} {status}" for status, count in omitted.items())
        yield [(f"and {omitted.total():,} more in your tests ({counts}); -v lists them", None)]
    if caught_count := sum(entry.status is Status.CAUGHT for entry in entries):
        yield [(f"{format_count(caught_count, 'failure')} caught by your tests, not counted", None)]

    failed_subjects = {entry.subject for entry in suite_entries if entry.status.is_failure}
    hints = {entry.subject: entry.hints for entry in suite_entries if not entry.bundled}
    subjects_by_hint = defaultdict(list)
    hidden = []
    for subject in filter(hints.get, hints):
        if verbose or subject in failed_subjects:
            subjects_by_hint["; ".join(hints[subject])].append(subject)
        else:
            hidden = ["the arguments that enable more checks"]
    for text, subjects in subjects_by_hint.items():
        yield from _wrap(f"Not run for {format_names(subjects)}: {text}", 0, width, None)
    passing = (entry for entry in (*suite_entries, *test_entries) if not entry.status.is_failure)
    if not verbose and (note_count := sum(len(entry.warnings) for entry in passing)):
        hidden.insert(0, format_count(note_count, "note"))
    if hidden:
        yield [(f"-v shows {' and '.join(hidden)}.", None)]


def _iter_rows(entries: Sequence[Entry], width: int, verbose: bool) -> Iterator[Line]:
    names = [entry.subject or entry.test for entry in entries]
    name_width = min(max(map(len, names), default=0), MAX_NAME_WIDTH)
    check_width = max((len(entry.check) for entry in entries), default=0)
    status_width = max((len(entry.status) for entry in entries), default=0)
    previous_name = previous_headline = ""
    for name, entry in zip(names, entries, strict=True):
        label, headline, status = (
            "" if name == previous_name else name,
            entry.headline,
            entry.status,
        )
        if status is Status.SKIPPED and (name, headline) == (previous_name, previous_headline):
            headline = "as above"
        elif status is Status.ERROR:  # A library's error can be a whole paragraph.
            headline = textwrap.shorten(headline, MAX_ERROR_WIDTH, placeholder=" ...")
        previous_name, previous_headline = name, entry.headline
        is_expanded = verbose or status.is_failure
        if len(label) > name_width and verbose:
            yield [(label, None)]
            label = ""
        elif len(label) > name_width:  # A test's own name, or a file's, is at the end.
            label = f"...{label[3 - name_width :]}"
        colour = "red" if status.is_failure else "green" if status is Status.PASSED else "yellow"
        # The headline is not wrapped, since it may hold a command to copy.
        row: Line = [
            (f"{label:{name_width}}  {entry.check:{check_width}}  ", None),
            (f"{status:{status_width}}", colour),
            (f"  {headline}", None),
        ]
        if entry.warnings and not is_expanded:
            row.append((f" [{format_count(len(entry.warnings), 'note')}]", "yellow"))
        yield row
        for warning in entry.warnings if is_expanded else ():
            yield from _wrap(f"note: {warning}", 4, width, "yellow")


def _wrap(text: str, indent: int, width: int, colour: str | None) -> Iterator[Line]:
    margin = " " * indent
    for line in textwrap.wrap(
        text,
        width,
        initial_indent=margin,
        subsequent_indent=f"{margin}  ",
        break_long_words=False,
        break_on_hyphens=False,
    ):
        yield [(line, colour)]
