"""An emcee sampler's own density, and the suite's results from plain Python."""

import json

import emcee  # noqa: F401  (an in-process run would otherwise load and unload it)
import pytest

ENSEMBLES = """
import emcee

def make_ensemble_fit(power):
    class Tempered(emcee.moves.StretchMove):
        def propose(self, model, state):
            density = model.compute_log_prob_fn
            model = model._replace(compute_log_prob_fn=lambda x: (power * density(x)[0], None))
            return super().propose(model, state)

    def fit(rng, scale):
        fit_exact(rng, power)
        log_prob = lambda x, scale: -((x / scale) ** 2).sum(axis=1) / 2
        sampler = emcee.EnsembleSampler(
            32, 1, log_prob, args=[scale], vectorize=True, moves=Tempered()
        )
        sampler.run_mcmc(rng.normal(size=(32, 1)), 2500)
        return mc.as_draws(sampler, discard=200, names=["mu"])

    return fit
"""


@pytest.mark.slow
def test_the_density_reaches_other_workers(project):
    subjects = """
right = mc.Subject("right", fit=make_ensemble_fit(1), data=2, own_density=True)
wrong = mc.Subject("wrong", fit=make_ensemble_fit(0.5), data=2, own_density=True)
"""
    project.write(test_it=ENSEMBLES + subjects)
    result = project.run("--mcmccheck", "-p", "xdist", "-n", "2", subprocess=True)
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["*density*passed*", "*density*FAILED*mu*too large*"])
    # One fit each, and four ensembles to confirm the failure.
    assert sorted(project.read_fit_log()) == ["0.5"] * 5 + ["1"]


def test_a_note_suggests_own_density(project):
    project.write(test_it=f"{ENSEMBLES}\ns = mc.Subject('s', fit=make_ensemble_fit(1), data=2)")
    result = project.run("--mcmccheck", "-v")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*note: give the Subject own_density=True*"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("", "*only an emcee sampler supplies its own*"), ("log_prob=print", "*not both*")],
)
def test_inapplicable_own_density_is_an_error(project, arguments, message):
    project.write(test_it=f"s = mc.Subject('s', fit=fit_exact, own_density=True, {arguments})")
    result = project.run("--mcmccheck")
    assert result.ret != pytest.ExitCode.OK
    result.stdout.fnmatch_lines([message])


def test_checks_of_gives_the_results_of_a_run(project):
    project.write(test_it="s = mc.Subject('s', fit=fit_overdispersed, reference=TRUTH)")
    project.run("--mcmccheck", "--mcmccheck-seed=5", "--mcmccheck-json=run.json")
    entries = json.loads((project.pytester.path / "run.json").read_text())["results"]
    script = "from test_it import *\nfor c in mc.checks_of(s, seed=5).values(): print(c().message)"
    output = project.pytester.runpython(project.pytester.makepyfile(script=script)).stdout.str()
    assert len(entries) == 2
    assert all(entry["message"] in output for entry in entries)
