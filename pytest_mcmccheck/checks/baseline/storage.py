"""Reading, validating and atomically writing baseline files."""

import json
import os
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...draws.reference_table import read_reference_table
from .summary import Baseline

FORMAT_VERSION = 1


def read_baseline(path: Path) -> Baseline | None:
    """The stored baseline, or ``None`` if there is no file."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"cannot read the baseline {path}: {error.strerror}") from None
    except ValueError as error:
        raise _create_file_error(path, f"it is not JSON ({error})") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"the baseline {path} has format {version}, and this pytest-mcmccheck reads up to "
            f"{FORMAT_VERSION}. Upgrade it. The file is left unchanged."
        )
    if version != FORMAT_VERSION:
        raise _create_file_error(path, "it does not state a format")
    for key, expected_type in (("draws", int), ("inputs", dict), ("quantities", dict)):
        if not isinstance(content.get(key), expected_type) or not (content[key] or key == "inputs"):
            raise _create_file_error(path, f"{key!r} is missing or empty")
    if content["draws"] < 0:
        raise _create_file_error(path, "'draws' is negative")
    for name, row in content["quantities"].items():
        if not (isinstance(row, dict) and all(type(cell) in (int, float) for cell in row.values())):
            raise _create_file_error(path, f"{name!r} does not have one number for each statistic")
    try:
        read_reference_table(content["quantities"])
    except InputError as error:
        raise _create_file_error(path, str(error).removesuffix(".")) from None
    return Baseline(content["draws"], content["inputs"], content["quantities"])


def _create_file_error(path: Path, cause: str) -> InputError:
    return InputError(
        f"the baseline {path} is corrupt: {cause}. It is left unchanged. Restore it from version "
        "control, or delete it and run with --mcmccheck-update."
    )


def write_baseline(path: Path, baseline: Baseline) -> None:
    """Replace the file atomically, so that an interruption leaves the old version or the new."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("wb") as file:
                file.write(_serialize(baseline).encode())
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write the baseline {path}: {error.strerror}") from None


def _serialize(baseline: Baseline) -> str:
    """JSON with one line for each quantity, so that a diff shows which ones changed."""

    def format_member(key: str, value: Any) -> str:
        return f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}"

    header = {"format": FORMAT_VERSION, "draws": baseline.draws, "inputs": baseline.inputs}
    rows = ",\n".join(f"  {format_member(*row)}" for row in baseline.quantities.items())
    members = [*(format_member(*item) for item in header.items()), f'"quantities": {{\n{rows}\n }}']
    return "{\n " + ",\n ".join(members) + "\n}\n"
