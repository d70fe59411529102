"""Checks and readers from outside. Each run is a process, since the registries are global."""

import json
import shutil

import numpy as np
import pytest
from pages import ROOT, get_code_blocks

import pytest_mcmccheck as mc

EXAMPLE = ROOT / "examples" / "extension" / "conftest.py"
SUBJECT = """
import pytest_mcmccheck as mc

subject = mc.Subject("normal", fit=lambda rng, data: rng.normal(size=(4, 1000)){})
"""


def write_chains(directory, repeat_count):
    for index, chain in enumerate(np.random.default_rng(0).normal(size=(4, 1000))):
        lines = (json.dumps({"mu": value}) for value in chain.repeat(repeat_count))
        (directory / f"chain_{index}.jsonl").write_text("\n".join(lines))


def run_with_report(pytester, *arguments):
    pytester.runpytest_subprocess("--mcmccheck-json=report.json", *arguments)
    report = json.loads((pytester.path / "report.json").read_text())
    return report, {result["check"]: result for result in report["results"]}


def test_the_example_is_under_40_lines_and_the_manual_shows_it():
    assert len(EXAMPLE.read_text().splitlines()) < 40
    assert get_code_blocks(ROOT / "docs" / "extending.md", "python") == [EXAMPLE.read_text()]


@pytest.mark.parametrize(("repeat_count", "status"), [(1, "passed"), (20, "failed")])
@pytest.mark.slow
def test_the_example_reads_checks_and_plots_chain_files(pytester, repeat_count, status):
    shutil.copy(EXAMPLE, pytester.path)
    write_chains(pytester.path, repeat_count)
    _, results = run_with_report(pytester, "--mcmccheck-subject=*.jsonl", "--mcmccheck-html=r.html")
    acceptance = results["acceptance"]
    assert (results["convergence"]["status"], acceptance["status"]) == ("passed", status)
    assert acceptance["figures"]["rates"]["mu"] == pytest.approx(1 / repeat_count, rel=0.01)
    assert [item["code"] for item in acceptance["findings"]] == ["low_acceptance"] * (
        repeat_count > 1
    )
    page = (pytester.path / "r.html").read_text()
    assert page.count("data:image/png") == 2


def test_an_entry_point_adds_a_check_that_takes_options_under_xdist(pytester):
    shutil.copy(EXAMPLE, pytester.path / "extension.py")
    metadata = pytester.mkdir("extension-1.0.dist-info")
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: extension\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[pytest_mcmccheck]\nacceptance = extension\n")
    pytester.makepyfile(SUBJECT.format(", options={'acceptance': {'min_rate': 2}}"))
    _, results = run_with_report(pytester, "--mcmccheck", "-n2")
    assert results["acceptance"]["headline"] == "x moves in 100.0% of draws (min_rate=2)"


def test_a_check_registered_after_a_subject_was_collected_is_an_error(pytester):
    pytester.makepyfile(test_a=SUBJECT.format(""), test_b=EXAMPLE.read_text())
    result = pytester.runpytest_subprocess("--mcmccheck")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*'acceptance' was registered after subject 'normal'*"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (("convergence", "mixing", ["draws"], print), "already registered"),
        (("new", "speed", ["draws"], print), "category must be one of mixing"),
        (("new", "mixing", "draws", print), "inputs must be a list"),
        (("new", "mixing", ["chains"], print), "no input 'chains'"),
        (("new", "mixing", ["draws"], 3), "function must be a function"),
    ],
)
def test_an_invalid_spec_raises(fields, message):
    with pytest.raises(mc.InputError, match=message):
        mc.register_check(mc.CheckSpec(*fields))
