"""Writing the JSON and HTML reports."""

import os
from collections.abc import Sequence

import pytest

from ..core.extras import find_missing_modules
from ..report import json_report
from ..report.conclusion import format_conclusion, format_error_rate
from ..report.entries import Entry
from .report_paths import prepare_report_paths, validate_report_path
from .run import Run
from .summary import format_title, is_run_passed

JSON_OPTION, HTML_OPTION = "--mcmccheck-json", "--mcmccheck-html"


class ReportFiles:
    """The reports that a run requested. A problem with either stops the run at its start."""

    def __init__(self, run: Run) -> None:
        self._run = run
        config = run.config
        if config.getoption(HTML_OPTION) and (
            reason := find_missing_modules({"matplotlib": "report", "jinja2": "report"})
        ):
            raise pytest.UsageError(f"{HTML_OPTION} {reason}")
        self.paths = prepare_report_paths(
            {
                # Path.expanduser raises for an unknown user.
                option: config.invocation_params.dir / os.path.expanduser(value)  # noqa: PTH111
                for option in (JSON_OPTION, HTML_OPTION)
                if (value := config.getoption(option))
            }
        )

    def validate_paths(self) -> list[str]:
        """Drop each path that the run itself has written data to, and return the error messages."""
        messages = []
        for option, path in list(self.paths.items()):
            try:
                validate_report_path(option, path)
            except pytest.UsageError as error:
                messages.append(f"ERROR: {error}")
                del self.paths[option]
        return messages

    def write(
        self,
        entries: Sequence[Entry],
        unused: Sequence[str],
        errors: Sequence[str],
        exitstatus: int,
    ) -> None:
        """Write them, with the results in an order that does not depend on the workers."""
        entries = sorted(entries, key=lambda entry: (entry.test, entry.seed))
        conclusion, _ = format_conclusion(entries, run_passed=is_run_passed(exitstatus))
        if path := self.paths.get(JSON_OPTION):
            seed, passed = self._run.first_seed, exitstatus == pytest.ExitCode.OK
            text = json_report.render_json(
                entries, seed=seed, passed=passed, conclusion=conclusion, unused=unused
            )
            path.write_text(text, encoding="utf-8")
        if path := self.paths.get(HTML_OPTION):
            from ..report import html

            notes = [format_error_rate(entries), *(f"Unused baseline: {name}" for name in unused)]
            footnotes = [note for note in (*errors, *notes) if note]
            text = html.render_html(
                entries, title=format_title(self._run), conclusion=conclusion, footnotes=footnotes
            )
            path.write_text(text, encoding="utf-8", errors="backslashreplace")
