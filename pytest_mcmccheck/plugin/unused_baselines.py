"""Baseline files that no test used."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from ..core.baseline_paths import BASELINE_DIRECTORY, get_baseline_directory

if TYPE_CHECKING:
    from ..report.entries import Entry

SELECTORS = ("keyword", "markexpr", "deselect", "lf", "stepwise", "collectonly")


def find_unused_baselines(
    config: pytest.Config, all_passed: Mapping[str, bool], entries: Sequence[Entry]
) -> list[str]:
    """The unused files beside modules that ran in full, or that no longer exist.

    ``all_passed`` says of each test module that ran whether all its tests passed.
    """
    if any(config.getoption(name, None) for name in SELECTORS) or "::" in "".join(config.args):
        return []
    used = {
        Path(entry.figures["path"]).resolve()
        for entry in entries
        if entry.check == "baseline" and "path" in entry.figures
    }
    passed_by_directory = {
        get_baseline_directory(config.rootpath / file): passed
        for file, passed in all_passed.items()
    }
    directories = {directory for directory, passed in passed_by_directory.items() if passed}
    if all(passed_by_directory.values()):
        directories |= {
            path.parent for path in used if path.parent.parent.name == BASELINE_DIRECTORY
        }
    for parent in {directory.parent for directory in [*passed_by_directory, *directories]}:
        directories |= {
            directory
            for directory in parent.glob("*/")
            if not (parent.parent / f"{directory.name}.py").exists()
        }
    paths = {path.resolve() for directory in directories for path in directory.glob("*.json")}
    return sorted(os.path.relpath(path, config.invocation_params.dir) for path in paths - used)
