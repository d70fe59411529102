"""The subjects of a module or class: those that its variables hold, and those that it created."""

import gc
from collections.abc import Collection, Iterable
from dataclasses import is_dataclass
from types import ModuleType, SimpleNamespace
from typing import cast

from .subject import Subject, get_created_subjects


def find_module_subjects(module: ModuleType) -> list[Subject]:
    """Every subject that the module holds or created on import, in order of creation.

    A subject that no variable holds is left out if it is another subject's reference.
    """
    held = find_held_subjects(vars(module).values())
    created = get_created_subjects(module)
    references = {id(subject.reference) for subject in (*held, *created)}
    return _sort_unique([*held, *(subject for subject in created if id(subject) not in references)])


def find_held_subjects(values: Iterable[object]) -> list[Subject]:
    """The subjects among the values or in their containers, at any depth, in order of creation."""
    # type() and gc.get_referents run no user code, so lazy proxies and iterators stay untouched.
    pending, subjects = list(values), []
    visited: dict[int, object] = {}
    while pending:
        value = pending.pop()
        value_type: type = type(value)
        if issubclass(value_type, Subject):
            subjects.append(cast(Subject, value))
        elif _is_container_type(value_type) and id(value) not in visited:
            visited[id(value)] = value
            pending += gc.get_referents(value)
    return _sort_unique(subjects)


def _is_container_type(value_type: type) -> bool:
    if value_type in (float, int, str):
        return False
    return issubclass(value_type, (type, SimpleNamespace, Collection)) or is_dataclass(value_type)


def _sort_unique(subjects: list[Subject]) -> list[Subject]:
    by_origin = {subject.origin: subject for subject in subjects}
    return sorted(by_origin.values(), key=lambda subject: subject.origin.creation_index)
