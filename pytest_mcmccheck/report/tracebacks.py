"""Errors as users see them: our message and their frames, but none of our frames."""

import traceback
from collections.abc import Iterator
from types import TracebackType

from ..core.errors import InputError
from ..core.result import NotPassed

_HIDDEN_MODULES = ("pytest_mcmccheck.", "importlib", "_frozen_importlib", "_pytest.assertion.")
# The references are samplers like any user's, so their frames explain their errors.
_VISIBLE_MODULES = "pytest_mcmccheck.reference_impls"


def format_seed_line(seed: int) -> str:
    """The last line of every failure."""
    return f"Repeat with --mcmccheck-seed {seed}."


def iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, those that it was raised from, and the members of any group among them."""
    pending, visited = [error], set()
    while pending:
        if (error := pending.pop()) is not None and id(error) not in visited:
            visited.add(id(error))
            yield error
            pending.append(error.__cause__)
            if isinstance(error, BaseExceptionGroup):
                pending.extend(error.exceptions)


def remove_package_frames(error: BaseException) -> None:
    """Remove this package's frames from the tracebacks of the error and its causes."""
    for cause in iter_causes(error):
        entries = []
        entry = cause.__traceback__
        while entry is not None:
            module = str(entry.tb_frame.f_globals.get("__name__"))
            if module.startswith(_VISIBLE_MODULES) or not module.startswith(_HIDDEN_MODULES):
                entries.append(entry)
            entry = entry.tb_next
        cause.__traceback__ = None
        for entry in reversed(entries):
            cause.__traceback__ = TracebackType(
                cause.__traceback__, entry.tb_frame, entry.tb_lasti, entry.tb_lineno
            )


def format_error(error: NotPassed | InputError) -> str:
    """The error's message, and the traceback of the user's code if that is what raised."""
    remove_package_frames(error)
    message = f"{type(error).__name__}: {error}"
    cause = error.__cause__
    if cause is None or (cause.__traceback__ is None and not isinstance(cause, SyntaxError)):
        return message
    return f"{message}\n\n{''.join(traceback.format_exception(cause)).rstrip()}"
