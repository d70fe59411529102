"""Validation of report paths: a report replaces only an earlier report or an empty file."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pytest

from ..report.file_detection import is_report


def prepare_report_paths(paths: Mapping[str, Path]) -> dict[str, Path]:
    """Validate the path of every option, and only then empty the files. Returns resolved paths."""
    resolved = {option: path.resolve() for option, path in paths.items()}
    for option, path in paths.items():
        # Resolving misreads /dev/stdout, and not resolving misreads absent/../chain.csv.
        validate_report_path(option, path)
        validate_report_path(option, resolved[option])
    if len(resolved) == 2 and _is_overlapping(*resolved.values()):
        options = " and ".join(f"{option} {path}" for option, path in paths.items())
        raise pytest.UsageError(f"{options} overlap; give each report a path of its own")
    try:
        for path in resolved.values():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.open("ab").close()
        # Emptied now, so that a run which dies leaves no earlier passing report behind.
        for path in resolved.values():
            path.write_bytes(b"")
    except OSError as error:
        raise pytest.UsageError(f"cannot write {error.filename}: {error.strerror}") from None
    return resolved


def validate_report_path(option: str, path: Path) -> None:
    """Raise a usage error unless a report can be written to ``path`` with no loss of data."""
    try:
        conflict = _describe_conflict(path)
    except OSError as error:
        raise pytest.UsageError(f"{option} cannot write {path}: {error.strerror}") from None
    if conflict is not None:
        raise pytest.UsageError(
            f"{option} would overwrite {path}, which is {conflict}. A report replaces only an "
            "earlier report or an empty file; give another path."
        )
    existing = next(ancestor for ancestor in (path, *path.parents) if ancestor.exists())
    if not os.access(existing, os.W_OK):
        raise pytest.UsageError(f"{option} cannot write {path}: {existing} is read-only")


def _describe_conflict(path: Path) -> str | None:
    # In "--mcmccheck-json test_fit.py" the report's path was forgotten.
    if path.suffix == ".py":
        return "the path of a Python module"
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(status.st_mode):
        return "a directory"
    if not stat.S_ISREG(status.st_mode):
        return "not a regular file"
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(status, os.fstat(descriptor)):
                return "pytest's standard output or standard error"
    return None if status.st_size == 0 or is_report(path) else "not an mcmccheck report"


def _is_overlapping(first: Path, second: Path) -> bool:
    is_hard_link = first.exists() and second.exists() and first.samefile(second)
    return is_hard_link or first.is_relative_to(second) or second.is_relative_to(first)
