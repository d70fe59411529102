"""Loading the checks and readers of other installed packages."""

from functools import cache
from importlib import metadata

from .errors import InputError

GROUP = "pytest_mcmccheck"


@cache
def load_entry_points() -> None:
    """Import each module in the entry point group, which registers its checks and readers."""
    for entry_point in metadata.entry_points(group=GROUP):
        try:
            entry_point.load()
        except Exception as error:
            raise InputError(
                f"cannot load the entry point {entry_point.name} = {entry_point.value!r} of the "
                f"group {GROUP!r}: {type(error).__name__}: {error}"
            ) from error
