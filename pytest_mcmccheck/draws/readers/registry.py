"""The registry of readers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from ...core.callbacks import call_user_function
from ...core.entry_points import load_entry_points
from ...core.errors import InputError


class Registration(NamedTuple):
    """A reader, and the predicate that selects its sources."""

    predicate: Callable[[Any], object]
    reader: Callable[[Any], Any]
    is_builtin: bool

    def matches(self, source: Any) -> bool:
        if self.is_builtin:
            return bool(self.predicate(source))
        name = f"the predicate {_get_name(self.predicate)} of the reader {_get_name(self.reader)}"
        return call_user_function(name, lambda value: bool(self.predicate(value)), source)

    @contextmanager
    def read(self, source: Any) -> Iterator[Any]:
        """Yield the reader's output. Lookups skip the reader meanwhile, so it cannot recurse."""
        with _active_registrations.set((*_active_registrations.get(), self)):
            yield self.reader(source) if self.is_builtin else self._call_user_reader(source)

    def _call_user_reader(self, source: Any) -> Any:
        is_file = isinstance(source, Path)
        name = f"{f'{source}: ' if is_file else ''}the reader {_get_name(self.reader)}"
        output = call_user_function(name, self.reader, source)
        if output is source or (
            is_file and isinstance(output, str | Path) and Path(output) == source
        ):
            raise InputError(
                f"{name} returned its own source. It must return another input of mc.as_draws, "
                "such as an array or a dict of arrays."
            )
        return output


# In order of precedence.
_registrations: list[Registration] = []
_active_registrations = ContextVar[tuple[Registration, ...]]("active_registrations", default=())


def register_reader(predicate: Callable[[Any], object], reader: Callable[[Any], Any]) -> None:
    """Add a type of object or a file format to the sources of :func:`as_draws`.

    A later registration takes precedence over an earlier one, and over every built-in reader.

    Args:
        predicate: ``predicate(source)`` returns whether ``reader`` applies. It is called with
            sources of every type, except plain NumPy arrays and :class:`Draws`. For files it gets
            one ``pathlib.Path`` at a time, after globs are expanded.
        reader: ``reader(source)`` returns any source that :func:`as_draws` takes. The ``axes``
            argument describes that output.
    """
    for name, function in (("predicate", predicate), ("reader", reader)):
        if not callable(function):
            raise InputError(f"{name} must be a function, not {type(function).__name__}")
    is_builtin = str(getattr(reader, "__module__", "")).startswith(f"{__package__}.")
    # The built-in readers are imported lazily, so they may be registered after a user's.
    index = sum(not entry.is_builtin for entry in _registrations) if is_builtin else 0
    _registrations.insert(index, Registration(predicate, reader, is_builtin))


def find_reader(source: Any) -> Registration | None:
    """Return the registration of highest precedence that matches ``source``, if any."""
    load_entry_points()
    active = _active_registrations.get()
    return next((x for x in _registrations if x not in active and x.matches(source)), None)


def _get_name(function: Callable[..., Any]) -> str:
    if not hasattr(function, "__qualname__"):
        return repr(function)
    return f"{getattr(function, '__module__', 'builtins')}.{function.__qualname__}"
