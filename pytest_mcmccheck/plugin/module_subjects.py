"""Which subjects a test module or a test class contributes to collection."""

from collections.abc import Sequence
from typing import Any

import pytest

from ..suite.namespaces import find_held_subjects, find_module_subjects
from ..suite.origin import Origin
from ..suite.subject import Subject


def find_collector_subjects(
    collector: pytest.Module | pytest.Class, children: Sequence[pytest.Item | pytest.Collector]
) -> list[Subject]:
    """The collector's subjects, except those that another node of its module collects.

    A subject that only a test class holds belongs to that class, so that its marks apply.
    """
    module = collector.getparent(pytest.Module)
    assert module is not None
    values = vars(module.obj).values()
    in_module = find_held_subjects(value for value in values if not issubclass(type(value), type))
    classes = [child.obj for child in children if type(child) is pytest.Class]
    excluded = _get_origins(find_held_subjects(filter(_is_collectable, classes)))
    if collector is module:
        subjects = find_module_subjects(module.obj)
        excluded -= _get_origins(in_module)
    else:
        subjects = find_held_subjects([collector.obj])
        excluded |= _get_origins(in_module)
    return [subject for subject in subjects if subject.origin not in excluded]


def _get_origins(subjects: list[Subject]) -> set[Origin]:
    return {subject.origin for subject in subjects}


def _is_collectable(cls: Any) -> bool:
    """pytest creates a node for any test class, but collects nothing from some."""
    has_constructor = cls.__init__ is not object.__init__ or cls.__new__ is not object.__new__
    return getattr(cls, "__test__", True) and not has_constructor
