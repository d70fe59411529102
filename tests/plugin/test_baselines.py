import pytest

MODULE = """
subject = mc.Subject("a/b", fit={fit}, baseline=True)

@pytest.mark.parametrize("case", ["../x", "A", "a"])
def test_own(mcmccheck, case):
    mcmccheck.baseline({fit}(mcmccheck.rng, None))
"""


def read_baseline_files(project):
    directory = project.pytester.path / "mcmccheck_baselines"
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def recorded_files(project):
    project.write(test_a=MODULE.format(fit="fit_exact"))
    project.run("--mcmccheck-update").assert_outcomes(passed=5)
    return read_baseline_files(project)


def test_a_missing_baseline_fails_and_writes_nothing(project):
    project.write(test_a=MODULE.format(fit="fit_exact"))
    result = project.run("--mcmccheck")
    result.assert_outcomes(passed=1, failed=4)
    result.stdout.fnmatch_lines(["*Record one with --mcmccheck-update*"])
    assert not read_baseline_files(project)


def test_other_seeds_pass_and_an_update_changes_no_file(project, recorded_files):
    assert {path.parent.name for path in recorded_files} == {"test_a"}
    assert len(recorded_files) == 4
    result = project.run("--mcmccheck", "--mcmccheck-update", "--mcmccheck-seed", "7")
    result.assert_outcomes(passed=5)
    result.stdout.no_fnmatch_line("Unused*")
    assert read_baseline_files(project) == recorded_files


def test_a_change_fails_until_it_is_recorded(project, recorded_files):
    project.write(test_a=MODULE.format(fit="fit_overdispersed"))
    project.run("--mcmccheck").assert_outcomes(passed=1, failed=4)
    assert read_baseline_files(project) == recorded_files
    project.run("--mcmccheck", "--mcmccheck-update").stdout.fnmatch_lines(
        ["*updated: x*too large*"]
    )
    project.run("--mcmccheck", "--mcmccheck-seed", "1").assert_outcomes(passed=5)


def test_unused_baselines_are_listed_after_a_whole_run_and_kept(project, recorded_files):
    project.write(test_a=MODULE.format(fit="fit_exact").replace('"A", ', ""))
    assert project.run("--mcmccheck").stdout.str().count("Unused baseline: ") == 1
    for arguments in ([], ["--mcmccheck", "-k", "x"], ["--mcmccheck", "test_a.py::test_own"]):
        project.run(*arguments).stdout.no_fnmatch_line("Unused*")
    (project.pytester.path / "test_a.py").unlink()
    project.write(test_b="def test_other(): pass")
    assert project.run().stdout.str().count("Unused baseline: ") == 4
    assert read_baseline_files(project) == recorded_files


def test_two_baselines_in_one_test_need_names(project):
    project.write(
        test_a="""
        def test_two(mcmccheck):
            mcmccheck.baseline(fit_exact(mcmccheck.rng, None))
            mcmccheck.baseline(fit_overdispersed(mcmccheck.rng, None), name="wide")
            with pytest.raises(mc.InputError, match="name="):
                mcmccheck.baseline(fit_overdispersed(mcmccheck.rng, None))
        """
    )
    project.run("--mcmccheck-update").assert_outcomes(passed=1)
    assert len(read_baseline_files(project)) == 2
