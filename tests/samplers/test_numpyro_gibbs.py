"""NumPyro's composite kernels, whose statistics are nested in their state."""

import numpy as np
import pytest

import pytest_mcmccheck as mc

numpyro = pytest.importorskip("numpyro")
jax = pytest.importorskip("jax")
dist, infer = numpyro.distributions, numpyro.infer

pytestmark = pytest.mark.slow


def discrete_model():
    numpyro.sample("c", dist.Bernoulli(0.5))
    numpyro.sample("x", dist.Normal())


def continuous_model():
    numpyro.sample("x", dist.Normal())
    numpyro.sample("y", dist.Normal())


def subsampled_model():
    x = numpyro.sample("x", dist.Normal())
    with numpyro.plate("data", 20, subsample_size=5):
        numpyro.sample("y", dist.Normal(x), obs=numpyro.subsample(jax.numpy.zeros(20), 0))


def sample_y(rng_key, gibbs_sites, hmc_sites):
    return {"y": jax.random.normal(rng_key)}


KERNELS = {
    "HMCGibbs": lambda: infer.HMCGibbs(infer.NUTS(continuous_model), sample_y, ["y"]),
    "DiscreteHMCGibbs": lambda: infer.DiscreteHMCGibbs(infer.NUTS(discrete_model)),
    "MixedHMC": lambda: infer.MixedHMC(infer.HMC(discrete_model), num_discrete_updates=2),
    "HMCECS": lambda: infer.HMCECS(infer.NUTS(subsampled_model)),
}


def run_mcmc(kernel, extra_fields):
    mcmc = infer.MCMC(kernel, num_warmup=20, num_samples=50, progress_bar=False)
    mcmc.run(jax.random.key(0), extra_fields=extra_fields)
    return mcmc


@pytest.mark.parametrize("name", KERNELS)
def test_the_note_names_the_fields_that_enable_the_checks(name):
    fields = ("hmc_state.diverging", "hmc_state.num_steps", "hmc_state.energy")
    fields = fields[::2] if name == "MixedHMC" else fields
    (note,) = mc.as_draws(run_mcmc(KERNELS[name](), ())).notes
    assert "divergences" in note
    assert str(fields) in note
    mcmc = run_mcmc(KERNELS[name](), fields)
    draws = mc.as_draws(mcmc)
    assert draws.notes == ()
    assert ("reached_max_treedepth" in draws.stats) == (name != "MixedHMC")
    np.testing.assert_array_equal(draws.stats["diverging"][0], mcmc.get_extra_fields()[fields[0]])


def test_a_divergence_in_any_block_counts():
    unstable = infer.NUTS(continuous_model, step_size=1e3, adapt_step_size=False)
    kernel = infer.Gibbs([(unstable, ["x"]), (infer.NUTS(continuous_model), ["y"])])
    mcmc = run_mcmc(kernel, ("block_states.0.diverging", "block_states.1.diverging"))
    expected = np.any(list(mcmc.get_extra_fields().values()), axis=0)
    assert expected.any()
    np.testing.assert_array_equal(mc.as_draws(mcmc).stats["diverging"][0], expected)
