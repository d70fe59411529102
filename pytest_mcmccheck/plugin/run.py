"""The state of one run, and the context that each test gets from it."""

import os
from collections.abc import Generator
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..core import context
from .options import RANDOM, get_settings, is_suite_requested

if TYPE_CHECKING:
    from ..core.result import Result
    from ..report.progress import Progress
    from ..suite.fit_cache import FitCache

# These hooks wrap every test, and must not show up in its tracebacks.
__tracebackhide__ = True

# The values that the xdist controller sends to its workers.
DIRECTORY_KEY, SEED_KEY = "mcmccheck_directory", "mcmccheck_seed"
PROPERTY = "mcmccheck"


def get_stable_name(node: pytest.Item | pytest.Collector) -> str:
    """The name that seeds a test. Unlike the node id, it does not change with the rootdir."""
    if name := getattr(node, "mcmccheck_name", None):
        return name
    outer = (pytest.Session, pytest.Directory)
    return "::".join(
        ancestor.name for ancestor in node.listchain() if not isinstance(ancestor, outer)
    )


class Run:
    """Enters a context around each phase of each test, and collects the results recorded in it."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.suite_requested = is_suite_requested(config)
        self._worker_input: dict[str, Any] = getattr(config, "workerinput", {})
        seed = self._worker_input.get(SEED_KEY, config.getoption("mcmccheck_seed"))
        self.first_seed: int = int.from_bytes(os.urandom(3)) if seed == RANDOM else seed or 0
        # The seed of the running test, which --mcmccheck-repeat increments from the first.
        self.seed = self.first_seed
        self.repeats: int | None = config.getoption("mcmccheck_repeat")
        self._settings = get_settings(config)
        self._controller_directory = self._find_controller_directory()
        self._map = self._create_map()
        # Results that no report has taken yet.
        self.results: list[Result] = []
        # The subjects that were created from chain files.
        self.chain_file_subjects: set[object] = set()
        self._progress: Progress | None = None

    @cached_property
    def fits(self) -> FitCache:
        """The run's fits, shared with the other workers under xdist."""
        from ..suite.fit_cache import FitCache

        directory = self._controller_directory
        # The fits of many seeds would not all fit in memory.
        if directory is None and self.repeats:
            directory = self._own_directory
        return FitCache(directory, uncached_errors=(pytest.skip.Exception, pytest.xfail.Exception))

    @cached_property
    def _own_directory(self) -> Path:
        from ..core.watchdog import WatchedDirectory

        directory = WatchedDirectory(self._controller_directory)
        self.config.add_cleanup(directory.close)
        return directory.path

    def _find_controller_directory(self) -> Path | None:
        # It does not exist for an xdist worker on another host.
        name = self._worker_input.get(DIRECTORY_KEY)
        return Path(name) if name and Path(name).is_dir() else None

    def _create_map(self) -> context.Map:
        config = self.config
        jobs, address = config.getoption("mcmccheck_jobs"), config.getoption("mcmccheck_dask")
        if not address and (jobs or 1) == 1:
            return map
        from ..core.workers import Workers

        workers = Workers(
            jobs,
            address,
            project_directories=[config.rootpath, config.invocation_params.dir],
            watched_directory=None if address else self._own_directory,
        )
        config.add_cleanup(workers.close)
        return workers.map

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput |= {DIRECTORY_KEY: str(self._own_directory), SEED_KEY: self.first_seed}

    # Each phase counts its own random streams, so that none depends on what another took.
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, Any]:
        # A test that is run again must not carry the JUnit properties of its last attempt.
        item.user_properties[:] = [
            pair for pair in item.user_properties if not str(pair[0]).startswith(f"{PROPERTY}.")
        ]
        return (yield from self._run_in_context(f"{get_stable_name(item)} setup"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self._run_in_context(get_stable_name(item)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self._run_in_context(f"{get_stable_name(item)} teardown"))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any, request: Any) -> Generator[None, Any, Any]:
        # A fixture of wide scope is set up in whichever test comes first, so it has its own name.
        variant = getattr(request, "param_index", 0)
        name = f"{get_stable_name(request.node)} fixture {fixturedef.argname} {variant}"
        return (yield from self._run_in_context(name))

    def _run_in_context(self, name: str) -> Generator[None, Any, Any]:
        test_context = context.Context(
            self.seed, name, self._settings, self.results.append, self._show_progress, self._map
        )
        try:
            with context.use_process_context(test_context):
                return (yield)
        except (ValueError, AssertionError) as error:
            from ..core.errors import InputError
            from ..core.result import NotPassed

            is_package_error = isinstance(error, InputError | NotPassed)
            if is_package_error and not self.config.getoption("fulltrace", False):
                from ..report.tracebacks import remove_package_frames

                remove_package_frames(error)
            raise
        finally:
            self._show_progress("")

    def _show_progress(self, text: str) -> None:
        if text and self._progress is None:
            self._progress = self._open_progress()
        if self._progress is not None:
            self._progress.show(text)

    def _open_progress(self) -> Progress:
        from ..report.progress import Progress

        # Standard error, because that of an xdist worker still reaches the user.
        capture: Any = self.config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            descriptor = os.dup(2)
        self.config.add_cleanup(lambda: os.close(descriptor))
        owns_terminal = (
            not hasattr(self.config, "workerinput")
            and self.config.getoption("capture", "no") != "no"
        )
        terminal = os.isatty(descriptor) and os.environ.get("TERM") != "dumb"
        return Progress(descriptor, in_place=owns_terminal and terminal)


RUN = pytest.StashKey[Run]()
