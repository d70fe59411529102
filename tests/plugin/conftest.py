import pkgutil
from importlib import import_module

import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.suite import discovery

SAMPLERS = """
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import pytest_mcmccheck as mc

TRUTH = {"x": scipy.stats.norm()}


def fit_exact(rng, data):
    with Path(__file__).with_name("fits.log").open("a") as log:
        print(data, file=log)
    return {"x": rng.standard_normal((4, 600))}


def fit_overdispersed(rng, data):
    return {"x": 2 * rng.standard_normal((4, 600))}


def fit_stuck(rng, data):
    return {"x": np.arange(4)[:, None] + rng.standard_normal((4, 600))}


def fit_raising(rng, data):
    fit_exact(rng, data)
    return 1 / 0
"""


class Project:
    """A user's directory, with small samplers and a stub for the slow bundled references."""

    def __init__(self, pytester):
        self.pytester = pytester
        pytester.makepyfile(
            samplers=SAMPLERS,
            stub="from samplers import *\nbundled = mc.Subject('stub', fit=fit_exact)",
        )

    def write(self, **modules):
        for name, text in modules.items():
            path = self.pytester.makepyfile(**{name: text})
            path.write_text(f"from samplers import *\n{path.read_text()}\n")

    def run(self, *arguments, subprocess=False):
        runner = self.pytester.runpytest_subprocess if subprocess else self.pytester.runpytest
        return runner("-p", "mcmccheck", *arguments)

    def read_fit_log(self):
        """The data of each call of ``fit_exact`` so far."""
        log = self.pytester.path / "fits.log"
        return log.read_text().split() if log.exists() else []


@pytest.fixture(scope="session")
def preloaded_modules():
    """pytester unloads the imports of an in-process run, and compiled modules cannot load twice."""
    import_module("scipy.stats")
    for layer in ("checks", "suite", "report", "plugin"):
        package = import_module(f"{mc.__name__}.{layer}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)


@pytest.fixture
def project(preloaded_modules, pytester, monkeypatch):
    monkeypatch.setattr(discovery, "REFERENCE_MODULES", ("stub",))
    monkeypatch.setattr("pytest_mcmccheck.suite.origin.REFERENCES_PACKAGE", "stub")
    monkeypatch.setenv("COLUMNS", "160")
    # Other installed plugins are slow to load, and zarr's imports NumPy.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.syspathinsert()
    return Project(pytester)
