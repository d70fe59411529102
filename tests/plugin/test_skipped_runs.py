"""The exit status of a run in which no subject's check ran."""

import json

import pytest

SKIPPED = "mc.Subject('s', fit=fit_exact, requires={'absent': 'absent'})"
PLAIN_TEST = "def test_plain(): assert True"
OWN_CHECK = "def test_own(mcmccheck): mc.assert_converged(fit_exact(mcmccheck.rng, None))"


@pytest.mark.parametrize(
    ("module", "other_module", "arguments", "expected_status"),
    [
        (SKIPPED, PLAIN_TEST, "--mcmccheck", 1),
        pytest.param(SKIPPED, PLAIN_TEST, "--mcmccheck -p xdist -n1", 1, marks=pytest.mark.slow),
        ("pytest.importorskip('absent')", PLAIN_TEST, "--mcmccheck", 1),
        (SKIPPED, PLAIN_TEST, "", 0),
        (SKIPPED, PLAIN_TEST, "--mcmccheck --collect-only", 0),
        (SKIPPED, PLAIN_TEST, "--mcmccheck --setup-plan", 0),
        (SKIPPED, PLAIN_TEST, "--mcmccheck -k plain", 0),
        (SKIPPED, PLAIN_TEST, "--mcmccheck -k nothing", 5),
        (SKIPPED, OWN_CHECK, "--mcmccheck", 0),
        (SKIPPED, OWN_CHECK, "--mcmccheck -k own", 0),
    ],
)
def test_exit_status_and_reports_agree(project, module, other_module, arguments, expected_status):
    project.write(test_a=module, test_b=other_module)
    reports = ["--mcmccheck-json=report.json", "--mcmccheck-html=report.html"]
    result = project.run(*reports, *arguments.split(), subprocess="xdist" in arguments)
    assert result.ret == expected_status
    report = json.loads((project.pytester.path / "report.json").read_text())
    assert report["passed"] == (expected_status == 0)
    for text in (result.stdout.str(), (project.pytester.path / "report.html").read_text()):
        assert ("ERROR: --mcmccheck" in text) == (expected_status == 1)
