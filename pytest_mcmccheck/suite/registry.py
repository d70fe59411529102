"""The registered checks: the built-in ones, then those from outside the package."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace

from ..core.entry_points import load_entry_points
from ..core.errors import InputError
from ..core.registry import CheckCategory, CheckSpec
from ..core.result import Result
from .builtin_checks import BUILTIN_CHECKS
from .input_names import INPUT_REQUIREMENTS

_specs: dict[str, CheckSpec] = {}


def register_check(spec: CheckSpec) -> Callable[..., Result]:
    """Add a check to the suite, and return its assertion, which tests can also call directly.

    Call it before subjects are collected: in conftest.py, or in a module that is named in the entry
    point group ``pytest_mcmccheck``.
    """
    __tracebackhide__ = True
    if not isinstance(spec, CheckSpec):
        raise InputError(f"register_check takes an mc.CheckSpec, not {type(spec).__name__}")
    if problem := _describe_invalid_spec(spec):
        raise InputError(f"check {spec.name!r}: {problem}")
    function = spec.function
    if isinstance(function, str):
        _specs[spec.name] = spec
        return lambda *args, **kwargs: pkgutil.resolve_name(function)(*args, **kwargs)
    from ..checks.shared.assertion import assertion

    check = assertion(spec.name, spec.templates, spec.plot)(function)
    _specs[spec.name] = replace(spec, function=check)
    return check


def _describe_invalid_spec(spec: CheckSpec) -> str | None:
    if not (isinstance(spec.name, str) and spec.name.strip() and spec.name.isprintable()):
        return "name must be one line of text"
    if spec.category not in list(CheckCategory):
        return f"category must be one of {', '.join(CheckCategory)}, not {spec.category!r}"
    if not (isinstance(spec.function, str) or hasattr(spec.function, "__name__")):
        return f"function must be a function, not {type(spec.function).__name__}"
    if isinstance(spec.inputs, str):
        return f"inputs must be a list of names, such as [{spec.inputs!r}]"
    for field in ("not_applicable_codes", "non_parameter_codes"):
        if isinstance(codes := getattr(spec, field), str):
            return f"{field} must be a list of codes, such as [{codes!r}]"
    for name in (*spec.inputs, *spec.keyword_inputs.values(), *spec.required_inputs):
        if name not in INPUT_REQUIREMENTS:
            return f"there is no input {name!r}. The inputs: {', '.join(INPUT_REQUIREMENTS)}"
    # A module or a notebook cell that runs again registers the same function again.
    existing = _specs.get(spec.name)
    if existing and _get_path(existing.function) != _get_path(spec.function):
        return f"the name is already registered for {_get_path(existing.function)}"
    return None


def _get_path(function: Callable[..., object] | str) -> str:
    return function if isinstance(function, str) else f"{function.__module__}:{function.__name__}"


def get_suite_checks() -> dict[str, CheckSpec]:
    """The checks that can run on a subject, by name."""
    load_entry_points()
    return {name: spec for name, spec in _specs.items() if spec.inputs}


def get_spec(name: str) -> CheckSpec:
    """The spec of a check that has produced a result."""
    return _specs[name]


for _spec in BUILTIN_CHECKS:
    register_check(_spec)
