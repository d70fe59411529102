import numpy as np
import pytest
import scipy.stats
from outcomes import assert_fails

import pytest_mcmccheck as mc
from pytest_mcmccheck.suite.fit_cache import FitCache, run_fit
from pytest_mcmccheck.suite.registry import get_suite_checks
from pytest_mcmccheck.suite.runner import run_check

COUNTS = scipy.stats.poisson(20).ppf(np.linspace(0.01, 0.99, 50))


def fit(rng, counts):
    """The exact posterior of a Poisson rate, and a column that never converges."""
    rate = rng.gamma(1 + counts.sum(), 1 / len(counts), (4, 500))
    return {"rate": rate, "unmixed": np.indices(rate.shape)[0] + rng.random(rate.shape)}


def likelihood(params, counts):
    assert params["unmixed"].shape == (2000,)
    return scipy.stats.poisson(params["rate"][:, None] * np.ones(len(counts)))


def predict(rng, params, counts):
    return likelihood(params, counts).rvs(random_state=rng)


def run_subject_check(name, **arguments):
    arguments = {"fit": fit, "data": COUNTS, "quantities": ["rate"], **arguments}
    return run_check(mc.Subject("s", **arguments), get_suite_checks()[name], FitCache())


def test_quantities_apply_to_chains_and_not_to_predictions():
    assert run_subject_check("convergence").passed
    assert run_subject_check("noise", likelihood=likelihood, predict=predict).passed
    result = assert_fails("chain_disagreement", run_subject_check, "convergence", quantities=None)
    assert result.findings[0].quantities == ("unmixed",)


def test_wrong_noise_fails():
    def predict_gaussian(rng, params, counts):
        return rng.normal(params["rate"][:, None], np.sqrt(20), (2000, len(counts)))

    with pytest.raises(mc.CheckFailed):
        run_subject_check("noise", likelihood=likelihood, predict=predict_gaussian)


@pytest.mark.parametrize("arguments", [{"likelihood": likelihood}, {"predict": predict}])
def test_coverage_takes_either_source_of_predictions(arguments):
    assert run_subject_check("coverage", observed=COUNTS, **arguments).alpha == 0.001
    with pytest.raises(mc.CheckFailed):
        run_subject_check("coverage", observed=np.clip(3 * COUNTS - 40, 0, None), **arguments)


def test_options_reach_the_assertion_and_replace_the_suites_defaults():
    options = {"coverage": {"alpha": 1e-4}, "convergence": {"ess": 1e6}}
    assert (
        run_subject_check("coverage", observed=COUNTS, predict=predict, options=options).alpha
        == 1e-4
    )
    assert_fails(
        "low_ess",
        run_subject_check,
        "convergence",
        observed=COUNTS,
        predict=predict,
        options=options,
    )


def test_thinning_receives_the_subjects_thin():
    assert run_subject_check("thinning", thin=7).figures["thin"] == 7


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda params, counts: params["rate"], "must return a frozen SciPy distribution"),
        (lambda params, counts: scipy.stats.poisson(params["rate"]), r"\(2000, 50\)"),
        (lambda params, counts: params["absent"], "likelihood of 's' raised KeyError"),
    ],
)
def test_an_invalid_likelihood_raises(function, message):
    with pytest.raises(mc.InputError, match=message):
        run_subject_check("coverage", observed=COUNTS, likelihood=function)


def test_a_failure_is_replicated_by_refits_of_both_subjects():
    calls = []

    def fit_and_record(rng, counts):
        calls.append(counts.sum())
        return fit(rng, counts)

    other = mc.Subject("other", fit=fit_and_record, data=COUNTS + 1, quantities=["rate"])
    with pytest.raises(mc.CheckFailed):
        run_subject_check("agreement", fit=fit_and_record, reference=other)
    assert calls.count(COUNTS.sum()) > 1
    assert calls.count((COUNTS + 1).sum()) > 1


def test_precomputed_draws_are_checked_without_a_refit():
    draws = fit(np.random.default_rng(0), COUNTS)
    truth = {"rate": scipy.stats.gamma(1 + COUNTS.sum(), scale=1 / len(COUNTS))}
    assert run_subject_check("agreement", fit=None, draws=draws, reference=truth).passed


def test_an_emcee_fit_is_reproducible_and_restores_the_global_rng():
    import emcee

    def fit_ensemble(rng, data):
        sampler = emcee.EnsembleSampler(4, 1, lambda x: -(x[0] ** 2) / 2)
        sampler.run_mcmc(np.arange(4.0)[:, None], 20)
        return sampler

    initial_state = np.random.get_state()[1].copy()  # noqa: NPY002
    subject = mc.Subject("s", fit=fit_ensemble)
    first, repeated, other = (run_fit(subject, np.random.default_rng(s))["x"] for s in (1, 1, 2))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)
    assert np.array_equal(np.random.get_state()[1], initial_state)  # noqa: NPY002
