import ast
import inspect
import tomllib
from functools import cached_property
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from types import FunctionType

import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.plugin.fixture import MCMCCheck

ROOT = Path(__file__).parents[1]
SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
REFERENCES = sorted(ROOT.glob("reference_impls/*/__init__.py"))
MEMBER_TYPES = (FunctionType, property, cached_property, classmethod, staticmethod)


def test_every_package_is_listed_for_the_wheel():
    packages = {
        ".".join([package, *init.parent.relative_to(ROOT / directory).parts])
        for package, directory in SETUPTOOLS["package-dir"].items()
        for init in (ROOT / directory).rglob("__init__.py")
    }
    assert packages == set(SETUPTOOLS["packages"])


def iter_public_members(name, value):
    """A function or class, and the public methods and properties that this package defines."""
    if inspect.isroutine(value) or inspect.isclass(value):
        yield name, value
    for base in getattr(value, "__mro__", ()):
        if base.__module__.startswith(mc.__name__):
            for key, member in vars(base).items():
                if not key.startswith("_") and isinstance(member, MEMBER_TYPES):
                    yield f"{name}.{key}", getattr(value, key)


def is_documented(value):
    if not inspect.isclass(value):
        return bool(inspect.getdoc(value))
    # A dataclass without a docstring is given its signature as one.
    return bool(value.__doc__) and not value.__doc__.startswith(f"{value.__name__}(")


@pytest.mark.parametrize(
    "package",
    [
        "",
        ".strategies",
        *(f".reference_impls.{init.parent.name}" for init in REFERENCES),
    ],
)
def test_every_public_name_loads_and_has_a_docstring(package):
    module = import_module(mc.__name__ + package)
    values = {name: getattr(module, name) for name in module.__all__} | {"fixture": MCMCCheck}
    members = [pair for name, value in values.items() for pair in iter_public_members(name, value)]
    assert module.__doc__
    assert [name for name, value in members if not is_documented(value)] == []


def test_the_references_use_only_the_public_interface():
    imported = set()
    for path in (ROOT / "reference_impls").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module)
    assert {name for name in imported if name.startswith("pytest")} == {"pytest_mcmccheck"}


def get_imported_modules(path, module_names):
    """Every module of the package that the file imports, in a function or for type checks too."""
    package = ".".join(path.parent.relative_to(ROOT).parts)
    names = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return names & module_names


def test_no_module_is_in_an_import_cycle():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): path
        for path in (ROOT / mc.__name__).rglob("*.py")
    }
    graph = {name: get_imported_modules(path, set(paths)) for name, path in paths.items()}
    assert any(graph.values())
    assert set(TopologicalSorter(graph).static_order()) == set(paths)


def test_subpackages_define_nothing_in_init():
    for path in (ROOT / mc.__name__).glob("*/**/__init__.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        assert not any(isinstance(node, ast.FunctionDef | ast.ClassDef) for node in nodes), path
