"""Cache files that several processes share."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from ..core.errors import InputError

LOCK_POLL_INTERVAL_SECONDS = 0.05


@contextmanager
def lock_cache_file(directory: Path, key: object) -> Iterator[Path]:
    """Hold the lock on the file of ``key``, and yield its path. The file may not exist."""
    path = directory / hashlib.sha256(repr(key).encode()).hexdigest()
    with _acquire_lock(path.with_suffix(".lock")):
        yield path


def write_atomically(path: Path, content: bytes) -> None:
    """Write so that a process that dies meanwhile leaves no partial file for the others."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.replace(path)


def _acquire_lock(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock, Timeout

    # A blocking acquire would create the directory again after the run's end has removed it.
    while path.parent.is_dir():
        with suppress(Timeout):
            return FileLock(path).acquire(blocking=False)
        time.sleep(LOCK_POLL_INTERVAL_SECONDS)
    raise InputError(f"the fit cache {path.parent} was removed during the run")
