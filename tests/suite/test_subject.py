import dataclasses
import re
import shlex
import sys

import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.core.extras import find_missing_modules
from pytest_mcmccheck.suite.requirements import get_applicable_checks


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fit": print, "draws": [1]}, "give fit or draws, not both"),
        ({"fit": [1]}, "fit must be a function fit(rng, data), not list"),
        ({"thin": 0}, "thin must be an integer"),
        ({"thin": 2.5}, "thin must be an integer"),
        ({"options": {"converged": {}}}, "options names the unknown check 'converged'"),
        ({"options": {"convergence": 3}}, "options must be a dict such as"),
        ({"skip": ["noise"]}, "skip must be a dict such as"),
        ({"expected_failures": {"nose": "x"}}, "expected_failures names the unknown check 'nose'"),
        ({"fit": print, "expected_failures": {"thinning": "x"}}, "cannot run without thin="),
        ({"requires": "pymc"}, "requires must be a dict"),
        (
            {"fit": print, "options": {"thinning": {"efficiency": 0.5}}},
            "thinning has options, but cannot run without thin=",
        ),
        (
            {"fit": print, "simulate": print, "options": {"calibration": {"alpha": 0.01}}},
            'cannot run without options={"calibration": {"simulations": N}}',
        ),
        ({"draws": [1], "repeatable": True}, "repeatable=True, but cannot run without fit="),
        ({"band": print, "baseline": True}, "baseline=True, but cannot run without fit=/draws="),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(mc.InputError, match=re.escape(message)):
        mc.Subject("s", **arguments)


def test_a_reference_needs_draws():
    with pytest.raises(mc.InputError, match="'empty' has neither fit nor draws"):
        mc.Subject("s", reference=mc.Subject("empty"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"step": print, "options": {"agreement": {}}}, "cannot run without fit="),
        ({"fit": print, "options": {"invariance": {}}}, "cannot run without step="),
        (
            {"fit": print, "step": print, "options": {"calibration": {"simulations": 100}}},
            "options names 'calibration', which needs an mc.Subject",
        ),
    ],
)
def test_a_battery_rejects_options_for_a_check_that_it_cannot_run(keywords, message):
    with pytest.raises(mc.InputError, match=message):
        mc.battery("b", **keywords)


@pytest.mark.parametrize("name", ["", "two\nlines", print])
def test_the_name_is_one_line_of_text(name):
    with pytest.raises(mc.InputError, match="name must be"):
        mc.Subject(name)


def test_a_subject_is_frozen_and_a_changed_copy_is_another_subject():
    subject = mc.Subject("s", fit=print)
    with pytest.raises(dataclasses.FrozenInstanceError):
        subject.thin = 2
    assert dataclasses.replace(subject, thin=2).origin != subject.origin


@pytest.mark.parametrize(
    ("arguments", "checks"),
    [
        ("log_prob step observed predict", ""),
        ("draws observed", "convergence"),
        ("fit reference", "convergence agreement"),
        ("fit observed predict", "convergence coverage reproduces"),
        ("fit observed likelihood", "convergence coverage reproduces"),
        ("fit likelihood predict", "convergence noise"),
    ],
)
def test_arguments_enable_checks(arguments, checks):
    subject = mc.Subject("s", **dict.fromkeys(arguments.split(), print))
    assert [check.name for check in get_applicable_checks(subject)] == checks.split()


@pytest.mark.parametrize(
    ("source", "package"), [("pymc", "pymc>="), ("all", "geopandas>="), ("numpyro", "numpyro")]
)
def test_the_install_command_names_packages_and_never_this_project(source, package):
    reason = find_missing_modules({"absent.module": source, "json": "unneeded"})
    words = shlex.split(reason.removeprefix("needs absent.module: "))
    assert sys.executable in words
    packages = [word for word in words if word != sys.executable]
    assert any(word.startswith(package) for word in packages)
    assert not any(re.search("mcmccheck|unneeded|;|scipy", word) for word in packages)
