"""Running independent, seeded tasks in other processes, with the results of a serial run."""

import multiprocessing
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from importlib import metadata
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
from joblib import Parallel, delayed, parallel_config

from . import context, extras
from .errors import InputError
from .pickling import serialize
from .watchdog import kill_workers, register_worker

CONNECT_TIMEOUT_SECONDS = 10
# How long a task whose result is no longer needed may run before its worker is killed.
DRAIN_TIMEOUT_SECONDS = 5


class Workers:
    """A pool of local processes, or a Dask cluster, reached through joblib.

    Args:
        jobs: The number of local processes.
        address: A Dask scheduler's address, in place of ``jobs``.
        project_directories: The user's project. Its local modules are pickled with the tasks,
            since workers may be unable to import them.
        watched_directory: The directory whose watchdog kills the local processes if pytest dies.
    """

    def __init__(
        self,
        jobs: int | None = None,
        address: str | None = None,
        project_directories: Sequence[Path] = (),
        watched_directory: Path | None = None,
    ) -> None:
        self._jobs, self._address, self._project_directories = jobs, address, project_directories
        self._watched_directory = watched_directory
        self._client: Any = None

    def map(self, function: Callable[[Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """The function's result for each task, in order. The caller may stop early."""
        tasks = list(tasks)
        if len(tasks) < 2:
            yield from map(function, tasks)
            return
        test_context = context.get_context()
        job = self._serialize_job(
            (function, context.Context(test_context.seed, test_context.test, test_context.settings))
        )
        is_active = True
        calls = (delayed(_run_task)(job, task) for task in takewhile(lambda _: is_active, tasks))
        parallel = self._create_parallel()
        outcomes = parallel(calls)
        try:
            for task, (result, worker_error) in zip(tasks, outcomes, strict=True):
                if worker_error is not None:
                    # Run again in this process, so that the error has the user's traceback.
                    function(task)
                    raise InputError(
                        f"a task that works here failed in a worker: {worker_error}. Install the "
                        "same packages there, or run without --mcmccheck-jobs and --mcmccheck-dask."
                    )
                yield result
        except BaseException as error:
            # Ctrl-C or a test's timeout. joblib kills the workers, and raises the error again.
            if not isinstance(error, Exception | GeneratorExit):
                # joblib kills a worker's commands first, which lets it start one that survives.
                if self._watched_directory is not None:
                    kill_workers(self._watched_directory)
                outcomes.throw(error)
            raise
        finally:
            # Running tasks may finish, since cancelling them kills the workers.
            is_active, parallel.timeout = False, DRAIN_TIMEOUT_SECONDS
            with suppress(multiprocessing.TimeoutError):
                for _ in outcomes:
                    pass

    def close(self) -> None:
        """Disconnect from the cluster."""
        if self._client is not None:
            self._client.close()

    def _create_parallel(self) -> Parallel:
        if self._address is None:
            directory = self._watched_directory
            setup = {"initializer": register_worker, "initargs": (directory,)} if directory else {}
            return Parallel(self._jobs, return_as="generator", batch_size=1, **setup)
        with parallel_config(backend="dask", client=self._get_client()):
            return Parallel(-1, return_as="generator", batch_size=1)

    def _get_client(self) -> Any:
        if self._client is None:
            extras.require_module("distributed", "dask", "--mcmccheck-dask")
            from distributed import Client

            try:
                self._client = Client(
                    self._address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError) as error:
                raise InputError(f"cannot reach Dask at {self._address}: {error}") from None
        return self._client

    def _serialize_job(self, job: object) -> bytes:
        local_modules = [
            module for module in list(sys.modules.values()) if self._is_local_module(module)
        ]
        for module in local_modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return serialize(job)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InputError(
                f"cannot send your functions to workers: {error}. Make that object inside the "
                "function, or run without --mcmccheck-jobs and --mcmccheck-dask."
            ) from None
        finally:
            for module in {*local_modules}:
                cloudpickle.unregister_pickle_by_value(module)

    def _is_local_module(self, module: object) -> bool:
        """Whether this is a module of the user's project that no installed package provides."""
        if type(module) is not ModuleType or sys.modules.get(module.__name__) is not module:
            return False
        file = str(vars(module).get("__file__"))
        if not file.endswith(".py") or "site-packages" in file:
            return False
        package = module.__name__.partition(".")[0]
        if package in sys.stdlib_module_names or package in _get_installed_packages():
            return False
        return any(Path(file).is_relative_to(directory) for directory in self._project_directories)


@cache
def _get_installed_packages() -> set[str]:
    return set(metadata.packages_distributions())


# A worker keeps its job between tasks, and with it whatever the user's code has compiled.
_load_job = lru_cache(maxsize=1)(pickle.loads)


def _run_task(job: bytes, task: Any) -> tuple[Any, str | None]:
    """The result, or the error as text: errors must reach the caller in the order of the tasks."""
    try:
        function, test_context = _load_job(job)
        with context.use_context(replace(test_context)), context.is_nested.set(True):
            return function(task), None
    except Exception as error:
        return None, f"{type(error).__name__}: {error}"
