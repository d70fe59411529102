"""Hooks that carry results on test reports and show them."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from ..core.baseline_paths import get_baseline_directory
from .options import is_report_requested, is_suite_expected
from .run import Run

if TYPE_CHECKING:
    from ..report.entries import Entry
    from .report_files import ReportFiles

# The attribute of a test report that holds its entries. xdist can send them as JSON text.
ENTRIES = "mcmccheck_entries"


def _is_verdict_error(error: BaseException) -> bool:
    from ..core.result import NotPassed

    return isinstance(error, NotPassed)


class Reporting:
    """Collects the entries of the whole run, in the process that owns the terminal."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.entries: list[Entry] = []
        self._all_passed: dict[str, bool] = {}
        self._files: ReportFiles | None = None
        self._has_skipped_module = False
        # Why this plugin failed a run in which no test failed.
        self._errors: list[str] = []
        self._exit_status: int = pytest.ExitCode.OK
        if is_report_requested(run.config) and not hasattr(run.config, "workerinput"):
            from . import report_files

            self._files = report_files.ReportFiles(run)

    def pytest_report_header(self, config: pytest.Config) -> str | None:
        if self._run.suite_requested or config.getoption("mcmccheck_seed") is not None:
            return f"mcmccheck: seed {self._run.first_seed}"
        return None

    # Outermost, so that it sees the outcome after xfail has been applied.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        results = self._run.results.copy()
        self._run.results.clear()
        uses_seed = hasattr(item, "mcmccheck_name") or "mcmccheck" in getattr(
            item, "fixturenames", ()
        )
        if results or uses_seed or (error is not None and _is_verdict_error(error)):
            from ..report.entries import to_json
            from .outcomes import add_properties, create_entries, finish_failure

            if entries := create_entries(item, report, error, results):
                setattr(report, ENTRIES, to_json(entries))
                if item.config.getoption("xmlpath", None):
                    add_properties(item, report, entries)
            if report.failed:
                finish_failure(item, report, self._run.seed)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        module = report.fspath
        self._all_passed[module] = report.passed and self._all_passed.get(module, True)
        # An attempt that a rerun plugin repeats has an outcome of that plugin's own.
        if hasattr(report, ENTRIES) and (report.passed or report.failed or report.skipped):
            from ..report.entries import from_json

            self.entries += from_json(getattr(report, ENTRIES))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._has_skipped_module |= report.skipped

    def _describe_skipped_run(self) -> str | None:
        """The error for a run that was meant to check subjects, but skipped every check."""
        config = self._run.config
        is_dry_run = config.getoption("collectonly") or config.getoption("setuponly", False)
        if is_dry_run or not is_suite_expected(config) or hasattr(config, "workerinput"):
            return None
        from ..report.entries import Status

        statuses = {entry.status for entry in self.entries} - {Status.CAUGHT}
        if statuses == {Status.SKIPPED}:
            return "ERROR: --mcmccheck fails a run in which every check was skipped."
        # -k and --lf may select tests that have nothing to do with the skipped module.
        is_narrowed = config.getoption("keyword") or config.getoption("lf", False)
        if not statuses and self._has_skipped_module and not is_narrowed:
            return (
                "ERROR: --mcmccheck ran no check, and a module that may hold subjects was skipped."
            )
        return None

    def _find_unused_baselines(self) -> list[str]:
        config = self._run.config
        directories = (
            get_baseline_directory(config.rootpath / module).parent for module in self._all_passed
        )
        if not self.entries and not any(directory.exists() for directory in directories):
            return []
        from .unused_baselines import find_unused_baselines

        return find_unused_baselines(config, self._all_passed, self.entries)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_passing = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if is_passing and (message := self._describe_skipped_run()):
            self._errors.append(message)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._files is not None:
            if messages := self._files.validate_paths():
                self._errors += messages
                session.exitstatus = pytest.ExitCode.USAGE_ERROR
            self._files.write(
                self.entries, self._find_unused_baselines(), self._errors, session.exitstatus
            )
        self._exit_status = session.exitstatus

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        run = self._run
        if run.config.getoption("collectonly"):
            return
        footnotes = [f"Unused baseline: {path}" for path in self._find_unused_baselines()]
        footnotes += [f"Wrote {path}" for path in self._files.paths.values()] if self._files else []
        if self.entries or run.suite_requested or footnotes or self._errors:
            from .summary import write_summary

            write_summary(
                terminalreporter, run, self.entries, footnotes, self._errors, self._exit_status
            )
