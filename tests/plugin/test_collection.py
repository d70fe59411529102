import pytest

PASSING_SUBJECT = "good = mc.Subject('good', fit=fit_exact, data='good', thin=1)"
FAILING_SUBJECT = "bad = mc.Subject('bad', fit=fit_stuck)"


def test_subjects_are_skipped_without_the_flag(project):
    project.write(test_a=PASSING_SUBJECT)
    result = project.run()
    result.assert_outcomes(skipped=2)
    result.stdout.fnmatch_lines(["1 subject not checked: add --mcmccheck."])
    assert project.read_fit_log() == []


@pytest.mark.parametrize(
    "options",
    [
        "-W error --strict-markers --strict-config",
        "--import-mode=importlib",
        "-p no:cacheprovider -p no:xdist",
        "-m mcmccheck -s",
        "--lf",
    ],
)
def test_the_suite_runs_under_common_options(project, options):
    project.write(test_a=PASSING_SUBJECT)
    project.run("--mcmccheck", *options.split()).assert_outcomes(passed=2)
    assert project.read_fit_log() == ["good"]


def test_lists_and_dicts_of_subjects_are_collected_once(project):
    containers = "all = [good, mc.Subject('a[1]', fit=fit_exact)]\nby_key = {1: good}"
    project.write(test_a=f"{PASSING_SUBJECT}\n{containers}")
    result = project.run("--mcmccheck", "--collect-only", "-q")
    assert result.outlines[:4] == [
        "test_a.py::good::convergence",
        "test_a.py::good::thinning",
        "test_a.py::a(1)::convergence",
        "",
    ]
    assert project.read_fit_log() == []


@pytest.mark.parametrize(
    "options",
    ["", "--import-mode=importlib", "--mcmccheck-subject=test_b.py", "-k test_a", "test_a.py"],
)
def test_a_subject_in_two_modules_runs_once(project, options):
    project.write(test_a="from test_b import good", test_b=PASSING_SUBJECT)
    assert project.run("--mcmccheck", *options.split()).parseoutcomes()["passed"] == 2
    assert project.read_fit_log() == ["good"]


def test_a_file_imported_under_two_names_holds_one_subject(project):
    project.write(**{"pack/mine": PASSING_SUBJECT}, test_a="from pack.mine import good")
    result = project.run("--mcmccheck-subject", "pack/mine.py")
    assert (result.ret, result.parseoutcomes()["passed"]) == (0, 2)


@pytest.mark.parametrize(
    ("spec", "passed"),
    [("mine", 3), ("mine.py", 3), ("mine:other", 1), ("mine.py:my-other", 1), ("references", 1)],
)
def test_specs(project, spec, passed):
    project.write(mine=f"{PASSING_SUBJECT}\nother = mc.Subject('my-other', fit=fit_exact)")
    project.run(f"--mcmccheck-subject={spec}").assert_outcomes(passed=passed)


@pytest.mark.parametrize("path", ["pack/sub/mine.py", "a-b/my-file.py", "other/json.py"])
def test_files_in_packages_or_with_unimportable_names(project, path):
    project.pytester.makepyfile(**{"pack/__init__": "N = 1", "pack/sub/__init__": ""})
    project.write(**{path[:-3]: ("from .. import N\n" if "pack" in path else "") + PASSING_SUBJECT})
    project.run(f"--mcmccheck-subject={path}").assert_outcomes(passed=2)


def test_configured_subjects_need_the_flag_and_the_command_line_overrides_them(
    project, monkeypatch
):
    project.write(mine=PASSING_SUBJECT)
    project.pytester.makeini("[pytest]\nmcmccheck_subjects = mine.py")
    monkeypatch.chdir(project.pytester.mkdir("below"))
    project.run().assert_outcomes()
    project.run("--mcmccheck").assert_outcomes(passed=2)
    project.run("--mcmccheck-subject=references").assert_outcomes(passed=1)


def test_subjects_in_a_conftest_run_in_place_of_the_references(project):
    project.write(**{"tests/conftest": PASSING_SUBJECT, "tests/test_a": ""})
    project.run("--mcmccheck").assert_outcomes(passed=2)
    assert project.read_fit_log() == ["good"]


def test_without_subjects_the_references_run_and_the_summary_says_so(project):
    result = project.run("--mcmccheck")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["Passed: bundled references only, none of your own code."])


@pytest.mark.parametrize(
    ("module", "options"),
    [
        (PASSING_SUBJECT, "-k nothing"),
        (PASSING_SUBJECT, "-k stub"),
        (f"{PASSING_SUBJECT}\ndef test_it(): pass", "test_a.py::test_it"),
        (f"class TestIt: {PASSING_SUBJECT}\ndef test_it(): pass", "test_a.py::test_it"),
        (f"import absent\n{PASSING_SUBJECT}", "--continue-on-collection-errors"),
        (f"pytest.importorskip('absent')\n{PASSING_SUBJECT}", ""),
    ],
)
def test_references_never_replace_the_users_subjects(project, module, options):
    project.write(test_a=module)
    result = project.run("--mcmccheck", *options.split())
    result.stdout.fnmatch_lines(["Nothing was checked: *"])
    assert project.read_fit_log() == []


def test_last_failed_does_not_collect_the_references(project):
    project.write(test_a=PASSING_SUBJECT, test_b="def test_gone(): assert False")
    project.run("--mcmccheck")
    project.write(test_b="def test_new(): pass")
    assert "stub" not in project.run("--mcmccheck", "--lf").stdout.str()


@pytest.mark.parametrize("module", ["test_a", "mine", "stub"])
def test_last_failed_keeps_the_suites_failures(project, module):
    project.write(
        **{module: f"{PASSING_SUBJECT}\n{FAILING_SUBJECT}"}, test_b="def test_it(): assert False"
    )
    project.write(test_c="def test_it(): pass")
    option = "--mcmccheck-subject=mine" if module == "mine" else "--mcmccheck"
    project.run(option).assert_outcomes(passed=3, failed=2)
    outcomes = project.run(option, "--lf").parseoutcomes()
    assert (outcomes["failed"], outcomes.get("passed")) == (2, None)


def test_exit_first(project):
    project.write(test_a=f"{FAILING_SUBJECT}\n{PASSING_SUBJECT}")
    project.run("--mcmccheck", "-x").assert_outcomes(failed=1)
    assert project.read_fit_log() == []
