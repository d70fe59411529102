"""The running test's seed, settings and result sink. The plugin sets them; checks read them."""

import hashlib
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.random import Generator

type Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


class Settings(NamedTuple):
    """The values that checks use for the keywords that a call omits."""

    alpha: float = 1e-5
    rhat: float = 1.01
    ess: float = 400
    efficiency: float | None = None
    min_effect: float = 1
    update: bool = False
    constants: tuple[str, ...] = ()


# Each setting lies strictly between its limits.
SETTING_LIMITS = {
    "alpha": (0, 1),
    "rhat": (1, math.inf),
    "ess": (0, math.inf),
    "efficiency": (0, 1),
    "min_effect": (0, math.inf),
}


def _ignore(_: object) -> None:
    """The default callback, outside pytest."""


# Generating fewer methods shortens the import, which every pytest run performs.
@dataclass(eq=False, repr=False)
class Context:
    """The state that a check reads from the test that calls it.

    Attributes:
        seed: The run's seed.
        test: A stable name of the running test; empty outside pytest.
        settings: The project's defaults.
        record: Receives the result of each check, whatever its verdict.
        progress: Receives the status of a long job, such as ``"refit 40 of 200"``.
        map: Runs a function over independent, seeded tasks, and yields the results in order.
        uses_command_line: Whether suggestions are written as options, since the user has no code.
        stream_count: How many random streams the test has taken so far.
    """

    seed: int = 0
    test: str = ""
    settings: Settings = Settings()  # noqa: RUF009
    record: Callable[[Any], None] = _ignore
    progress: Callable[[str], None] = _ignore
    map: Map = map
    uses_command_line: bool = False
    stream_count: int = 0


# Threads do not inherit context variables, so a test's context is visible to the whole process.
_process_contexts = [Context()]
_thread_context = ContextVar[Context | None]("context", default=None)
_stream_lock = threading.Lock()

# True within a check or a fit. A check that runs there is neither recorded nor plotted.
is_nested = ContextVar("is_nested", default=False)


def get_context() -> Context:
    """The context of the running test, or the default one in a script."""
    return _thread_context.get() or _process_contexts[-1]


@contextmanager
def use_context(context: Context) -> Iterator[Context]:
    """Make ``context`` the current one in this thread, for the duration of a ``with`` block."""
    with _thread_context.set(context):
        yield context


@contextmanager
def use_process_context(context: Context) -> Iterator[Context]:
    """The same for every thread that has no context of its own, such as those a test starts."""
    _process_contexts.append(context)
    try:
        with use_context(context):
            yield context
    finally:
        _process_contexts.remove(context)


def create_named_rng(seed: int, *names: object) -> Generator:
    """A random stream that depends on the seed and the names, and on nothing else."""
    from numpy.random import default_rng

    digest = hashlib.sha256(repr((seed, *map(str, names))).encode()).digest()
    return default_rng(int.from_bytes(digest))


def get_rng(rng: int | Generator | None = None) -> Generator:
    """The caller's ``rng``, or else the next stream of the running test."""
    from numpy.random import default_rng

    from .errors import InputError

    if rng is None:
        context = get_context()
        with _stream_lock:
            context.stream_count = stream_index = context.stream_count + 1
        return create_named_rng(context.seed, context.test, stream_index)
    try:
        return default_rng(rng)
    except TypeError, ValueError:
        raise InputError(f"rng must be a seed of 0 or more or a Generator, not {rng!r}") from None
