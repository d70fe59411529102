"""Running each test on many seeds, and counting its failures."""

from collections import defaultdict
from collections.abc import Generator
from typing import Any

import pytest
from _pytest.subtests import failed_subtests_key

from ..core.formatting import format_count
from .run import Run

SEED = "mcmccheck_seed"
MAX_LISTED_SEEDS = 20


class Repeat:
    """The hooks of ``--mcmccheck-repeat``."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._repeating = False
        # For each test, whether it failed under each seed that ran it.
        self._failed: dict[str, dict[int, bool]] = defaultdict(dict)
        self._last_seeds: dict[str, int] = {}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        if self._repeating:
            return None
        run, self._repeating = self._run, True
        # pytest-timeout starts a timer for each seed, and would never cancel this enclosing one.
        if cancel_timer := getattr(item.config.hook, "pytest_timeout_cancel_timer", None):
            cancel_timer(item=item)
        try:
            for offset in range(run.repeats or 1):
                run.seed = run.first_seed + offset
                # pytest never resets this count, and would fail every later seed by it.
                item.config.stash[failed_subtests_key].pop(item.id, None)
                # With no next item every fixture is torn down, so each seed gets its own.
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                if item.session.shouldfail or item.session.shouldstop:
                    break
        finally:
            run.seed, self._repeating = run.first_seed, False
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        setattr(report, SEED, self._run.seed)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # The report of a crashed xdist worker has no seed, but the setup report before it has.
        seed = getattr(report, SEED, self._last_seeds.get(report.nodeid, self._run.first_seed))
        self._last_seeds[report.nodeid] = seed
        if report.failed or (report.passed and report.when == "call"):
            seeds = self._failed[report.nodeid]
            seeds[seed] = seeds.get(seed, False) or report.failed

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._failed:
            return
        terminalreporter.write_sep("=", "mcmccheck failure rates")
        passing_count = 0
        for test, seeds in sorted(self._failed.items(), key=lambda item: -sum(item[1].values())):
            failing = sorted(seed for seed, failed in seeds.items() if failed)
            if failing:
                more = ", ..." if failing[MAX_LISTED_SEEDS:] else ""
                terminalreporter.write_line(
                    f"{len(failing)} of {len(seeds)} ({len(failing) / len(seeds):.0%})  {test}  "
                    f"failing seeds: {', '.join(map(str, failing[:MAX_LISTED_SEEDS]))}{more}",
                    red=True,
                )
            elif self._run.config.getoption("verbose") > 0:
                terminalreporter.write_line(f"0 of {len(seeds)} (0%)  {test}", green=True)
            passing_count += not failing
        terminalreporter.write_line(f"{format_count(passing_count, 'test')} failed on no seed.")
