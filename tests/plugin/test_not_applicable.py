"""A check that the suite skips because of the code of its deciding finding."""

import json

import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.suite import registry

TEMPLATES = {"no_power": "too few points\nAdd points.", "other": "another finding"}
NO_POWER = mc.Finding("no_power", severity="inconclusive")


@pytest.fixture
def register_count_check(monkeypatch):
    monkeypatch.setattr(registry, "_specs", dict(registry._specs))

    def register(*findings):
        def assert_count(draws):
            return mc.Assessment(findings)

        fields = {"templates": TEMPLATES, "not_applicable_codes": ["no_power"]}
        return mc.register_check(
            mc.CheckSpec("count", "predictions", ["draws"], assert_count, **fields)
        )

    return register


def create_subject():
    return mc.Subject("s", fit=lambda rng, data: rng.normal(size=(4, 600)))


def test_the_suite_skips_the_check_and_a_direct_call_is_inconclusive(project, register_count_check):
    assert_count = register_count_check(NO_POWER)
    with pytest.raises(mc.Inconclusive):
        assert_count(None)
    project.write(test_it="s = mc.Subject('s', fit=fit_exact)")
    result = project.run("--mcmccheck", "--mcmccheck-json=report.json")
    result.assert_outcomes(passed=1, skipped=1)
    result.stdout.fnmatch_lines(["*count*skipped  too few points", "Passed (1 check skipped)*"])
    _, entry = json.loads((project.pytester.path / "report.json").read_text())["results"]
    assert (entry["status"], entry["headline"]) == ("skipped", "too few points")


def test_checks_of_gives_the_skip_reason(register_count_check):
    register_count_check(NO_POWER)
    checks = mc.checks_of(create_subject())
    assert ([*checks], checks.skipped) == (["convergence"], {"count": "too few points"})
    with pytest.raises(KeyError, match="count is skipped: too few points"):
        checks["count"]


@pytest.mark.parametrize(
    ("findings", "verdict"),
    [
        ([], "passed"),
        ([NO_POWER, mc.Finding("other")], "failed"),
        ([mc.Finding("no_power")], "failed"),
        ([mc.Finding("other", severity="inconclusive"), NO_POWER], "inconclusive"),
    ],
)
def test_other_verdicts_are_kept(register_count_check, findings, verdict):
    register_count_check(*findings)
    assert mc.checks_of(create_subject())["count"]().verdict == verdict
