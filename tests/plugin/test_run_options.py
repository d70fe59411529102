import json
import re
from xml.etree import ElementTree

import pytest

MODULE = """
good = mc.Subject("good", fit=fit_exact, data="good", thin=1, reference=TRUTH)
bad = mc.Subject("bad", fit=fit_overdispersed, reference=TRUTH)

def test_own(mcmccheck):
    mc.assert_agree(mcmccheck.draws(good), TRUTH)
"""
XDIST = ["-p", "xdist", "-n", "2"]
FLAKY = """
@pytest.fixture(scope="module")
def seeds():
    return []

def test_odd_seeds_fail(mcmccheck, seeds):
    seeds.append(mcmccheck.seed)
    assert len(seeds) == 1
    mc.assert_converged((fit_stuck if mcmccheck.seed % 2 else fit_exact)(mcmccheck.rng, None))

subject = mc.Subject("s", fit=fit_exact, data="s", thin=1)
"""


def run_with_report(project, *arguments, **keywords):
    project.run("--mcmccheck", "--mcmccheck-json=out/report.json", *arguments, **keywords)
    text = (project.pytester.path / "out" / "report.json").read_text()
    return json.loads(text, parse_constant=pytest.fail)


def test_the_json_report_contains_every_result(project):
    project.write(test_a=MODULE)
    report = run_with_report(project)
    assert (report["format"], report["seed"], report["passed"]) == (1, 0, False)
    assert report["false_alarm_chance"] == pytest.approx(3e-5)
    statuses = {(row["subject"], row["check"]): row["status"] for row in report["results"]}
    assert statuses == {
        ("good", "convergence"): "passed",
        ("good", "thinning"): "passed",
        ("good", "agreement"): "passed",
        ("bad", "convergence"): "passed",
        ("bad", "agreement"): "failed",
        (None, "agreement"): "passed",
    }


@pytest.mark.parametrize(
    ("arguments", "plugin"),
    [
        (["-k", "agreement or own"], None),
        (["--lf"], None),
        (["-W", "error", "--strict-markers"], None),
        (["--import-mode=importlib", "-o", "pythonpath=.", "-p", "no:cacheprovider"], None),
        pytest.param(XDIST, "xdist", marks=pytest.mark.slow),
        (["-p", "randomly", "--randomly-seed=3"], "pytest_randomly"),
        (["-p", "rerunfailures", "--reruns", "2"], "pytest_rerunfailures"),
    ],
    ids=["selected", "last failed", "strict", "importlib", "xdist", "shuffled", "reruns"],
)
def test_figures_do_not_depend_on_how_pytest_is_run(project, monkeypatch, arguments, plugin):
    if plugin:
        pytest.importorskip(plugin)
    project.write(test_a=MODULE)
    expected = run_with_report(project)["results"]
    if plugin == "pytest_randomly":
        monkeypatch.setenv("PYTEST_ADDOPTS", "")
    (project.pytester.path / "fits.log").unlink()
    actual = run_with_report(project, *arguments, subprocess=bool(plugin))["results"]
    assert len(actual) == {"-k": 3, "--lf": 1}.get(arguments[0], 6)
    assert all(row in expected for row in actual)
    assert project.read_fit_log() == ([] if arguments == ["--lf"] else ["good"])


@pytest.mark.parametrize(
    "workers", [[], pytest.param(XDIST, marks=pytest.mark.slow)], ids=["serial", "xdist"]
)
def test_results_reach_junit(project, workers):
    if workers:
        pytest.importorskip("xdist")
    project.write(test_a=MODULE)
    project.run("--mcmccheck", "--junitxml=junit.xml", *workers, subprocess=bool(workers))
    cases = ElementTree.parse(project.pytester.path / "junit.xml").iter("testcase")
    properties_by_test = {
        case.get("name"): [element.attrib for element in case.iter("property")] for case in cases
    }
    verdict, figures = properties_by_test["test_own"]
    assert (verdict["name"], verdict["value"][:7]) == ("mcmccheck.agreement", "passed:")
    assert json.loads(figures["value"])["quantities"] == 1
    assert all(len(properties) == 2 for properties in properties_by_test.values())


@pytest.mark.parametrize(
    "workers", [[], pytest.param(XDIST, marks=pytest.mark.slow)], ids=["serial", "xdist"]
)
def test_repeat_gives_the_failure_rate_and_the_seeds(project, workers):
    if workers:
        pytest.importorskip("xdist")
    project.write(test_a=FLAKY)
    arguments = ["--mcmccheck", "--mcmccheck-repeat=4", "--mcmccheck-seed=10", *workers]
    result = project.run(*arguments, subprocess=bool(workers))
    result.assert_outcomes(passed=10, failed=2)
    result.stdout.fnmatch_lines(["2 of 4 (50%)  test_a.py::test_odd*  failing seeds: 11, 13"])
    result.stdout.fnmatch_lines(["*(seeds 10 to 13)*", "Failed: 2 of 12*--mcmccheck-seed 11."])
    assert project.read_fit_log().count("s") == 4


def test_a_repeated_seed_matches_a_single_run(project):
    project.write(test_a=MODULE)
    repeated = run_with_report(project, "--mcmccheck-repeat=3")["results"]
    expected = run_with_report(project, "--mcmccheck-seed=2")["results"]
    assert [row for row in repeated if row["seed"] == 2] == expected


@pytest.mark.slow
def test_a_random_seed_is_printed_and_shared_by_the_workers(project):
    pytest.importorskip("xdist")
    project.write(test_a=MODULE)
    report = run_with_report(project, "--mcmccheck-seed=random", *XDIST, subprocess=True)
    assert run_with_report(project, f"--mcmccheck-seed={report['seed']}") == report
    headers = [project.run("--mcmccheck-seed=random", "--co").stdout.str() for _ in range(3)]
    assert len({re.search(r"mcmccheck: seed (\d+)", header)[1] for header in headers}) > 1


@pytest.mark.parametrize("table", ["tool.pytest.ini_options", "tool.pytest"])
def test_config_keys_set_alpha_and_the_thresholds(project, table):
    project.pytester.makepyprojecttoml(f"[{table}]\nmcmccheck_alpha = 1e-3\nmcmccheck_ess = 4000")
    project.write(test_a="good = mc.Subject('good', fit=fit_exact, reference=TRUTH)")
    project.run("--mcmccheck").stdout.fnmatch_lines(
        [
            "*convergence*FAILED*< 4,000*",
            "Family-wise type I error rate: at most 0.001 over 1 test, excluding 1 *",
        ]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "mcmccheck_alpha=2"], "mcmccheck_alpha must be a number between 0 and 1"),
        (["-o", "mcmccheck_rhat=high"], "mcmccheck_rhat must be a number"),
        (["--mcmccheck-repeat=0"], "1 or more"),
        (["--mcmccheck-repeat=2", "--mcmccheck-update"], "not both"),
        (["--mcmccheck-json", "samplers.py"], "samplers.py, which is the path of a Python module"),
        (["--mcmccheck-json", "samplers.py/report.json"], "cannot write"),
    ],
)
def test_invalid_options_stop_the_run(project, arguments, cause):
    result = project.run(*arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert cause in result.stderr.str()


@pytest.mark.slow
def test_the_html_report_has_plots_from_every_worker(project):
    pytest.importorskip("xdist")
    pytest.importorskip("matplotlib")
    plot_source = """
def plot_histogram(draws, data):
    from matplotlib.figure import Figure
    return Figure().subplots().hist(draws["x"].ravel())[2][0].figure

plotted = mc.Subject("<b>plotted</b>", fit=fit_exact, plot=plot_histogram)
"""
    project.write(test_a=MODULE + plot_source)
    project.run("--mcmccheck", "--mcmccheck-html=r.html", "-W", "error", *XDIST, subprocess=True)
    page = (project.pytester.path / "r.html").read_text()
    assert page.count("data:image/png") == 8
    assert "&lt;b&gt;plotted" in page
    assert "<b>plotted" not in page


def test_plots_are_made_only_when_requested(project):
    last_test_source = (
        "\ndef test_last():\n    import sys\n    assert 'matplotlib' not in sys.modules"
    )
    project.write(test_a=MODULE + last_test_source)
    result = project.run("--mcmccheck", "--mcmccheck-json=r.json", subprocess=True)
    result.assert_outcomes(passed=6, failed=1)


@pytest.mark.parametrize("workers", [[], pytest.param(XDIST, marks=pytest.mark.slow)])
def test_repeat_counts_a_test_with_subtests_once_for_each_seed(project, workers):
    project.write(
        test_a="""
        import unittest
        from pytest_mcmccheck.core import context

        def test_fixture(subtests, mcmccheck):
            for index in range(3):
                with subtests.test(index=index):
                    assert mcmccheck.seed != 1 or index == 2

        class TestUnittest(unittest.TestCase):
            def test_method(self):
                with self.subTest():
                    assert context.get_context().seed != 2
        """
    )
    result = project.run("--mcmccheck-repeat=4", *workers, subprocess=bool(workers))
    result.stdout.fnmatch_lines(["1 of 4 (25%)  test_a.py::test_fixture  failing seeds: 1"])
    result.stdout.fnmatch_lines(["1 of 4 (25%)  *::test_method  failing seeds: 2"])
