"""Entries for tests whose xdist worker died, and so sent no result."""

from collections.abc import Generator
from typing import Any, cast

import pytest

from .options import is_report_requested
from .reporting import ENTRIES
from .run import PROPERTY, Run

# The attribute of a setup report that identifies the test: keywords for its Entry.
IDENTITY = "mcmccheck_identity"
# The check of a user's own test, which is known only once its assertion returns.
UNKNOWN_CHECK = "unknown"


class CrashReporting:
    """An xdist worker identifies each check before it runs, and the controller reports a crash."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._reports_every_test = run.suite_requested or is_report_requested(run.config)
        self._identities: dict[str, dict[str, Any]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "setup" and hasattr(item.config, "workerinput"):
            identity = getattr(item, "mcmccheck_identity", {})
            uses_fixture = "mcmccheck" in getattr(item, "fixturenames", ())
            if identity or uses_fixture or self._reports_every_test:
                setattr(report, IDENTITY, {**identity, "seed": self._run.seed})
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, IDENTITY):
            self._identities[report.nodeid] = getattr(report, IDENTITY)

    # Last, since pytest-rerunfailures may turn the report into a rerun.
    @pytest.hookimpl(optionalhook=True, wrapper=True)
    def pytest_handlecrashitem(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        result = yield
        if report.failed and (report.nodeid in self._identities or self._reports_every_test):
            self._attach_entry(report)
        return result

    def _attach_entry(self, report: pytest.TestReport) -> None:
        from ..report.entries import Entry, Status, to_json

        identity: dict[str, Any] = {"check": UNKNOWN_CHECK, "seed": self._run.first_seed}
        identity |= self._identities.get(report.nodeid, {})
        message = (
            f"{report.longrepr}\nLikely cause: a segmentation fault, os._exit, the out-of-memory "
            "killer, or pytest-timeout's thread method."
        )
        headline = "the xdist worker crashed"
        entry = Entry(
            report.nodeid, status=Status.ERROR, headline=headline, message=message, **identity
        )
        setattr(report, ENTRIES, to_json([entry]))
        # The JUnit plugin reads user_properties from a teardown report, and a crash has none.
        for plugin in self._run.config.pluginmanager.get_plugins():
            if type(plugin).__name__ == "LogXML":
                test_case = cast(Any, plugin).node_reporter(report)
                test_case.add_property(f"{PROPERTY}.{entry.check}", f"{entry.status}: {headline}")
                test_case.add_property(f"{PROPERTY}.{entry.check}.figures", "{}")
