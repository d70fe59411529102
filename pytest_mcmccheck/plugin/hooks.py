"""The hooks and the fixture that pytest finds in the plugin.

Every pytest run loads this module, so whatever an idle run can do without is imported on first use.
"""

import sys
from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

from .options import add_options, validate_config_keys, validate_option_pairs
from .reporting import Reporting
from .run import RUN, Run

if TYPE_CHECKING:
    from .fixture import MCMCCheck

_IS_INSPECTED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser)


def pytest_configure(config: pytest.Config) -> None:
    validate_config_keys(config)
    validate_option_pairs(config)
    config.addinivalue_line("markers", "mcmccheck: a check that the suite runs on a Subject.")
    run = config.stash[RUN] = Run(config)
    config.pluginmanager.register(run, "mcmccheck-run")
    config.pluginmanager.register(Reporting(run), "mcmccheck-reporting")
    if hasattr(config.hook, "pytest_handlecrashitem"):
        from .crashes import CrashReporting

        config.pluginmanager.register(CrashReporting(run), "mcmccheck-crashes")
    if run.repeats:
        from .repeat import Repeat

        config.pluginmanager.register(Repeat(run), "mcmccheck-repeat")
    if run.suite_requested:
        from .collection import Collection

        config.pluginmanager.register(Collection(), "mcmccheck-collection")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector) -> None:
    # --lf reports on modules without importing them, and __test__ = False opts out of collection.
    collector.stash[_IS_INSPECTED] = True


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    # Nothing can be a Subject before its module is imported.
    may_have_subjects = "pytest_mcmccheck.suite.subject" in sys.modules and report.passed
    may_have_subjects &= _IS_INSPECTED in collector.stash
    if may_have_subjects and isinstance(collector, pytest.Module | pytest.Class):
        from .module_subjects import find_collector_subjects
        from .nodes import create_subject_nodes

        subjects = find_collector_subjects(collector, report.result)
        report.result[:0] = create_subject_nodes(collector, subjects)
    return report


@pytest.fixture
def mcmccheck(request: pytest.FixtureRequest) -> MCMCCheck:
    """The run's ``seed``, this test's ``rng``, ``draws(subject)`` and ``baseline(draws)``."""
    from .fixture import MCMCCheck

    return MCMCCheck(request.config.stash[RUN], request.node)
