"""Temporary changes to process-wide state, which checks in several threads may overlap."""

import io
import random
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    contextmanager,
    redirect_stderr,
    redirect_stdout,
)

import numpy as np

_global_rng_lock = threading.RLock()


class SharedContext:
    """A context manager that the first thread enters and the last one exits.

    Entered once for each thread, save-and-restore managers can restore another thread's temporary
    state permanently.
    """

    def __init__(self, create_manager: Callable[[], AbstractContextManager[object]]) -> None:
        self._create_manager = create_manager
        self._lock = threading.Lock()
        self._entry_count = 0
        self._stack = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._entry_count:
                self._stack.enter_context(self._create_manager())
            self._entry_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                self._stack.close()


@contextmanager
def _discard_output() -> Iterator[None]:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        yield


suppressed_warnings = SharedContext(lambda: warnings.catch_warnings(action="ignore"))
suppressed_output = SharedContext(_discard_output)


@contextmanager
def seed_global_rngs(rng: np.random.Generator) -> Iterator[None]:
    """Seed Python's and NumPy's global generators from ``rng``, and restore them afterwards.

    emcee copies NumPy's global state, so that without this a fit would not repeat under one seed,
    and a refit would reuse the first fit's random numbers.
    """
    with ExitStack() as stack:
        # Only one thread restores: a second would rewind the generators to numbers already used.
        if _global_rng_lock.acquire(blocking=False):
            stack.callback(_global_rng_lock.release)
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        seed = int(rng.integers(2**32))
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        yield
