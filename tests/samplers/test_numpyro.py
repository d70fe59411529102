"""Real runs of NumPyro, and JAX's arrays."""

import numpy as np
import pytest
from eight_schools import EFFECTS, ERRORS, QUANTITIES, sample_exact_posterior
from outcomes import assert_fails, get_finding
from scipy import stats

import pytest_mcmccheck as mc

numpyro = pytest.importorskip("numpyro")
jax = pytest.importorskip("jax")
dist = numpyro.distributions

pytestmark = pytest.mark.slow


def eight_schools_model():
    mu, tau = numpyro.sample("mu", dist.Normal(0, 5)), numpyro.sample("tau", dist.HalfCauchy(5))
    z = numpyro.sample("z", dist.Normal().expand([8]))
    numpyro.sample(
        "y", dist.Normal(numpyro.deterministic("theta", mu + tau * z), ERRORS), obs=EFFECTS
    )


def normal_potential(x):
    return 0.5 * (x**2).sum()


def run_mcmc(kernel, chain_count=4, draw_count=1000, **keywords):
    options = {"num_chains": chain_count, "chain_method": "vectorized", "progress_bar": False}
    mcmc = numpyro.infer.MCMC(kernel, num_warmup=400, num_samples=draw_count, **options)
    mcmc.run(jax.random.PRNGKey(0), **keywords)
    return mcmc


@pytest.fixture(scope="module")
def fit():
    kernel = numpyro.infer.NUTS(eight_schools_model, target_accept_prob=0.99)
    return run_mcmc(kernel, extra_fields=("num_steps", "energy"))


def test_eight_schools_converges_and_agrees_with_quadrature(fit):
    figures = mc.assert_converged(fit).figures
    assert (figures["divergences"], figures["at_depth_limit"]) == (0, 0)
    assert figures["ebfmi"] > 0.5
    assert mc.assert_agree(fit, sample_exact_posterior(), quantities=QUANTITIES).passed


def test_eight_schools_agrees_with_posteriordb(fit, posteriordb):
    assert mc.assert_agree(fit, posteriordb, quantities=QUANTITIES).passed


def test_jax_arrays_and_the_arviz_conversion_give_the_same_draws(fit):
    samples = fit.get_samples(group_by_chain=True)
    assert isinstance(samples["theta"], jax.Array)
    ess = mc.diagnostics(np.array(samples["theta"], dtype=float)).ess_bulk
    for source in (samples["theta"], list(samples["theta"]), {"theta": samples["theta"]}):
        np.testing.assert_array_equal(mc.diagnostics(source).ess_bulk, ess)
    converted = mc.as_draws(pytest.importorskip("arviz").from_numpyro(fit, log_likelihood=False))
    for name in ("diverging", "tree_depth", "energy"):
        np.testing.assert_array_equal(converted.stats[name], mc.as_draws(fit).stats[name])


def test_the_depth_limit_fails():
    kernel = numpyro.infer.NUTS(potential_fn=normal_potential, max_tree_depth=(10, 2))
    mcmc = run_mcmc(kernel, init_params=np.ones((4, 50)), extra_fields=("num_steps",))
    result = assert_fails("tree_depth_limit", mc.assert_converged, mcmc)
    assert get_finding(result, "tree_depth_limit").details["depth"] == 2


def test_an_ensemble_kernels_chains_are_walkers():
    start = np.random.default_rng(0).standard_normal((16, 2)).astype(np.float32)
    mcmc = run_mcmc(numpyro.infer.AIES(potential_fn=normal_potential), 16, 3000, init_params=start)
    assert mc.as_draws(mcmc).walkers == 16
    assert mc.assert_converged(mcmc).passed
    assert mc.assert_agree(mcmc, stats.norm()).passed


def test_an_mcmc_without_samples_is_rejected():
    with pytest.raises(mc.InputError, match="call run first"):
        mc.as_draws(
            numpyro.infer.MCMC(numpyro.infer.NUTS(eight_schools_model), num_warmup=9, num_samples=9)
        )
