"""Real runs of emcee and zeus."""

import emcee
import numpy as np
import pytest
from chains import run_emcee
from outcomes import assert_fails, get_finding
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.core.global_state import seed_global_rngs

TARGET = stats.multivariate_normal([1, -2], [[1, 0.6], [0.6, 4]])
OVERDISPERSED = stats.multivariate_normal(TARGET.mean, 1.5 * TARGET.cov)
PRECISION = np.linalg.inv(TARGET.cov)


def log_prob(points):
    residuals = points - TARGET.mean
    return -0.5 * ((residuals @ PRECISION) * residuals).sum(axis=-1)


def sample_start(seed, walker_count=32):
    return TARGET.rvs(walker_count, random_state=seed)


def assert_matches_target(source):
    assert "autocorrelation times" in mc.assert_converged(source).headline
    assert mc.assert_agree(source, TARGET).passed
    with pytest.raises(mc.CheckFailed):
        mc.assert_agree(source, OVERDISPERSED)


@pytest.fixture(scope="module")
def samplers():
    return [run_emcee(np.random.default_rng(s), log_prob, sample_start(s), 3000) for s in (0, 1)]


@pytest.mark.slow
def test_emcee_sampler_and_backend(samplers):
    assert_matches_target(samplers[0])
    assert_matches_target(samplers[0].backend)
    assert mc.assert_agree(*samplers).passed


def test_independent_ensembles_are_compared_by_rhat(samplers):
    draws = mc.as_draws(samplers)
    assert (draws.n_chains, draws.walkers) == (64, 32)
    assert "R-hat" in mc.assert_converged(samplers).headline
    assert_fails("duplicate_chains", mc.assert_converged, [samplers[0]] * 2)


def test_walkers_converted_by_arviz_are_still_an_ensemble(samplers):
    fit = pytest.importorskip("arviz").from_emcee(samplers[0], var_names=["a", "b"])
    expected = mc.assert_converged(samplers[0]).figures["ess_bulk"]
    for source in (fit, fit.posterior):
        assert mc.as_draws(source).walkers == 32
        assert mc.assert_converged(source).figures["ess_bulk"] == pytest.approx(expected)
    assert mc.as_draws(fit).stats["lp"].shape == (32, 3000)


def test_a_flat_chain_fails_as_interleaved(samplers):
    flat = mc.as_draws(samplers[0].get_chain(flat=True, discard=2800), axes=("draw",))
    for check in (mc.assert_converged, mc.assert_thinning_sufficient):
        result = assert_fails("interleaved_chains", check, flat)
        assert get_finding(result, "interleaved_chains").details["period"] == 32


def test_blobs_are_not_parameters(tmp_path):
    pytest.importorskip("h5py")
    backend = emcee.backends.HDFBackend(tmp_path / "run.h5")
    with pytest.raises(mc.InputError, match="no steps"):
        mc.as_draws(backend)
    sampler = emcee.EnsembleSampler(8, 2, lambda x: (log_prob(x), x.sum(), 7.0), backend=backend)
    state = sampler.run_mcmc(sample_start(0, 8), 10)
    for source in (sampler, emcee.backends.HDFBackend(backend.filename, read_only=True)):
        draws = mc.as_draws(source)
        assert draws.names == ("x[0]", "x[1]")
        np.testing.assert_allclose(draws.stats["lp"], log_prob(draws["x"]))
    with pytest.raises(mc.InputError, match="pass the sampler itself"):
        mc.as_draws(state)


@pytest.mark.parametrize(
    ("parameter_names", "names"),
    [
        (["a", "b", "c"], ("a", "b", "c")),
        ({"a": 2, "b": [0, 1]}, ("a", "b[0]", "b[1]")),
    ],
)
def test_parameter_names(parameter_names, names):
    def named_log_prob(point):
        return -(point["a"] ** 2) - 2 * np.sum(point["b"] ** 2)

    sampler = emcee.EnsembleSampler(8, 3, named_log_prob, parameter_names=parameter_names)
    sampler.run_mcmc(np.random.default_rng(0).standard_normal((8, 3)), 10)
    draws = mc.as_draws(sampler)
    assert draws.names == names
    np.testing.assert_allclose(draws.log_prob(draws.params()), draws.stats["lp"].ravel())


def test_zeus():
    zeus = pytest.importorskip("zeus")
    sampler = zeus.EnsembleSampler(16, 2, log_prob, vectorize=True, verbose=False)
    with pytest.raises(mc.InputError, match="no steps"):
        mc.as_draws(sampler)
    with seed_global_rngs(np.random.default_rng(0)):
        sampler.run_mcmc(sample_start(0, 16), 800, progress=False)
    assert_matches_target(sampler)
    draws = mc.as_draws(sampler)
    np.testing.assert_allclose(draws.log_prob(draws.params()), draws.stats["lp"].ravel())
