"""Where a subject was created, which identifies it across processes and imports.

This is the only module that inspects stack frames. No argument of ``Subject`` says which module is
being imported, and pytest's hooks miss conftest.py files and modules that import each other.
"""

import inspect
import itertools
import os
import sys
import threading
from collections import Counter
from dataclasses import dataclass, field
from types import FrameType, ModuleType

from ..core import context

REFERENCES_PACKAGE = "pytest_mcmccheck.reference_impls"

_creation_counts: Counter[tuple[str, ...]] = Counter()
_creation_indices = itertools.count()


@dataclass(frozen=True)
class Origin:
    """Equal for one subject in two xdist workers, or in one file imported under two names.

    Attributes:
        name: The subject's name.
        file: The file whose top level was running.
        line: The line there.
        test: The test that was running, if any.
        ordinal: How many subjects of this name that file or test had created before.
        bundled: Whether the subject is one of the bundled references.
        creation_index: Orders the subjects of one process. It differs between processes.
    """

    name: str
    file: str
    line: int
    test: str
    ordinal: int
    bundled: bool = field(compare=False)
    creation_index: int = field(compare=False, repr=False)


def create_origin(name: str) -> Origin:
    """The origin of the subject that is being created."""
    frame = _get_top_level_frames()[0]
    file = os.path.realpath(frame.f_code.co_filename)
    module_name = str(frame.f_globals.get("__name__"))
    test = context.get_context().test
    key = (name, file, module_name, test)
    ordinal = _creation_counts[key]
    _creation_counts[key] += 1
    bundled = module_name.startswith(REFERENCES_PACKAGE)
    return Origin(name, file, frame.f_lineno, test, ordinal, bundled, next(_creation_indices))


def find_importing_module() -> ModuleType | None:
    """The innermost module that is being imported. Code under ``exec`` belongs to its caller."""
    for frame in _get_top_level_frames():
        name = str(frame.f_globals.get("__name__"))
        module = sys.modules.get(name)
        is_imported = name != "__main__" and frame.f_code.co_name == "<module>"
        if is_imported and getattr(module, "__dict__", None) is frame.f_globals:
            return module
    return None


def _get_top_level_frames() -> list[FrameType]:
    """The frames of module-level code, innermost first, or else the outermost frame."""
    frames = _list_frames(inspect.currentframe())
    # A thread that a module starts on import has no frame of that module.
    if threading.current_thread() is not (main_thread := threading.main_thread()):
        frames += _list_frames(sys._current_frames().get(main_thread.ident or 0))
    return [frame for frame in frames if frame.f_code.co_name == "<module>"] or frames[-1:]


def _list_frames(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames
