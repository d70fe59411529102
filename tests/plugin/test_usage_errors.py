import pytest


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (
            "mc.Subject('s', fit=fit_exact, skip={'mixing': 'x'})",
            "*skip names the unknown check 'mixing'*",
        ),
        ("mc.Subject('s', log_prob=print)", "subject 's' has the arguments for no check:"),
        (
            "mc.Subject('s', fit=fit_exact)\nt = mc.Subject('s', fit=fit_overdispersed)",
            "two subjects are named 's'*",
        ),
        (
            "[mc.Subject('s', fit=f) for f in (fit_exact, fit_overdispersed)]",
            "two subjects are named 's'*",
        ),
        (
            "mc.Subject('s', fit=fit_exact, reference=mc.Subject('s', fit=fit_exact))",
            "two subjects are named 's'*",
        ),
        (
            "mc.Subject('s', fit=fit_exact, options={'convergence': {'r_hat': 2}})",
            "*convergence has no option 'r_hat'. Its options: rhat, ess*",
        ),
        ("mc.Subject('s', fit=lambda rng, data: None)", "*fit of 's' returned None*"),
        ("mc.Subject('s', fit=lambda rng, data: 'x')", "*cannot read what fit of 's' returned*"),
        ("mc.Subject('s', fit=lambda rng: 1)", "*fit of 's' raised TypeError*1 positional*"),
        ("mc.Subject('s', fit=lambda rng, data: exit(0))", "*fit of 's' raised SystemExit*"),
    ],
)
def test_an_invalid_subject_fails_with_its_cause(project, module, message):
    project.write(test_a=f"s = {module}")
    result = project.run("--mcmccheck")
    assert result.ret in (1, 2)
    result.stdout.fnmatch_lines([message])
    result.stdout.no_fnmatch_line("*pytest_mcmccheck/*")
    result.stdout.no_fnmatch_line("Passed*")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("absent", "*cannot import absent: ModuleNotFoundError*"),
        ("absent.py", "*there is no file *absent.py"),
        ("out/*.csv", "*is none of module*"),
        ("samplers", "*samplers has no mc.Subject at its top level"),
        ("references:nuts", "*references has no subject 'nuts'; it has stub"),
        ("raises.py", '*File "*raises.py", line 2*'),
        ("skips", "*cannot import skips: Skipped*"),
    ],
)
def test_an_invalid_spec_stops_the_run(project, spec, message):
    project.write(raises="1 / 0", skips="pytest.importorskip('absent')")
    result = project.run(f"--mcmccheck-subject={spec}")
    assert result.ret == pytest.ExitCode.INTERRUPTED
    result.stdout.fnmatch_lines([message, "Nothing was checked*"])
    result.stdout.no_fnmatch_line("*pytest_mcmccheck/*")


def test_invalid_options_are_usage_errors(project):
    project.run("--mcmccheck-seed=-1").stderr.fnmatch_lines(["*integer of 0 or more*"])
    project.run("-o", "mcmccheck_x=1").stderr.fnmatch_lines(["*unknown *key 'mcmccheck_x'*"])
    project.pytester.makeini("[pytest]\nmcmccheck_subject = mine")
    result = project.run()
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*'mcmccheck_subject'; * has: mcmccheck_subjects*"])


def test_a_fit_that_raises_is_tried_once_and_shows_the_users_frames(project):
    project.write(test_a="s = mc.Subject('s', fit=fit_raising, data='s', thin=1)")
    result = project.run("--mcmccheck")
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(["*samplers.py*in fit_raising", "*the fit failed earlier*ZeroDiv*"])
    assert result.stdout.str().count("Traceback") == 1
    assert project.read_fit_log() == ["s"]


def test_users_own_tests_show_no_plugin_frames(project):
    project.write(
        test_a="""
        def test_input(): mc.as_draws("x")
        def test_fit(mcmccheck): mcmccheck.draws(mc.Subject("s", fit=fit_raising))
        def test_not_a_subject(mcmccheck): mcmccheck.draws("s")
        """
    )
    result = project.run()
    result.assert_outcomes(failed=3)
    result.stdout.fnmatch_lines([">*return 1 / 0", "*takes an mc.Subject, not str"])
    result.stdout.no_fnmatch_line("*pytest_mcmccheck/*")


@pytest.mark.parametrize(
    ("fit", "outcome", "line"),
    [
        ("fit_stuck", "xfailed", "No check passed (1 check failed as expected)."),
        ("fit_exact", "failed", "If the bug is fixed, remove 'convergence' from*"),
        ("fit_raising", "failed", "s  convergence  ERROR*"),
        ("lambda *args: mc.assert_converged(fit_stuck(*args))", "failed", "s  convergence  ERROR*"),
    ],
)
def test_only_a_verdict_counts_as_an_expected_failure(project, fit, outcome, line):
    project.write(
        test_a=f"s = mc.Subject('s', fit={fit}, expected_failures={{'convergence': 'why'}})"
    )
    result = project.run("--mcmccheck")
    result.assert_outcomes(**{outcome: 1})
    result.stdout.fnmatch_lines([line])


def test_a_fit_that_skips_is_no_failure_for_later_checks(project):
    project.write(test_a="mc.Subject('s', fit=lambda *_: pytest.importorskip('absent'), thin=1)")
    project.run("--mcmccheck", "--mcmccheck-repeat=1").assert_outcomes(skipped=2)
