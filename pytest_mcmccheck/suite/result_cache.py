"""Results of checks that may cover each other, cached so that a run computes each once."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..core.result import Result
from .cache_files import lock_cache_file, write_atomically


class ResultCache:
    """Results by key. Processes that are given the same ``directory`` share them through it.

    An exception is not cached, so that the check's own test raises it with its traceback.
    """

    def __init__(self, directory: Path | None = None) -> None:
        self._directory = directory
        self._results: dict[object, Result] = {}

    def get_result(self, key: object, compute: Callable[[], Result]) -> Result:
        """The result of ``key``, computed now unless it is cached."""
        if self._directory is None:
            if key not in self._results:
                self._results[key] = compute()
            return self._results[key]
        from ..core.pickling import serialize

        with lock_cache_file(self._directory, key) as path:
            # An extension's result may not survive pickling. It is seeded, so it can be recomputed.
            with suppress(Exception):
                result, source = pickle.loads(path.read_bytes())
                return replace(result, source=source)
            result = compute()
            with suppress(Exception):
                write_atomically(path, serialize((result, result.source)))
            return result
