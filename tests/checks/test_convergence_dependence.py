"""Random numbers shared in a few quantities, and oscillating against periodic chains."""

import numpy as np
import pytest
from chains import run_generalised_hmc, simulate_ar1
from outcomes import assert_fails, get_codes, get_finding, run_check
from scipy import special, stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.stats.shared_noise import compute_shared_noise_tests

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(5)
REPLICATORS = {
    "normal": lambda mu, noise: mu + noise,
    "counts": lambda mu, noise: stats.poisson.ppf(special.ndtr(noise), np.exp(1 + mu / 5)),
    "rare": lambda mu, noise: noise + mu / 10 > 2,
}


@pytest.mark.parametrize("rows", [[0, 0, 0, 0], [0, 1, 2, 1]], ids=["all chains", "two chains"])
@pytest.mark.parametrize("replicate", REPLICATORS.values(), ids=REPLICATORS)
def test_noise_shared_in_one_quantity_fails_by_name(rows, replicate):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        mu, noise = simulate_ar1(rng, 0.2, (4, 1000, 20)), rng.standard_normal((4, 1000))
        assert mc.assert_converged({"mu": mu, "y_rep": replicate(mu[..., 0], noise)}).passed
        draws = {"mu": mu, "y_rep": replicate(mu[..., 0], noise[rows])}
        result = assert_fails("shared_random_numbers", mc.assert_converged, draws)
        assert get_finding(result, "shared_random_numbers").quantities == ("y_rep",)
        first, second = result.figures["duplicated"]
        assert rows[first] == rows[second]


@pytest.mark.slow
def test_noise_shared_in_one_of_a_thousand_quantities_fails():
    rng = np.random.default_rng(0)
    draws = rng.standard_normal((4, 1000, 1000))
    draws[..., 123] += rng.standard_normal(1000)
    result = assert_fails("shared_random_numbers", mc.assert_converged, draws)
    assert get_finding(result, "shared_random_numbers").quantities == ("x[123]",)


@pytest.mark.parametrize(
    ("correlation", "transform"),
    [
        (0, np.asarray),
        (-0.99, np.asarray),
        (0.99, lambda x: x.cumsum(axis=1)),
        (0, lambda x: x > 2.7),
        (0.995, lambda x: (x > 1.5) * (np.arange(1000) % 2)[:, None]),
        (0, lambda x: x[:, :100].repeat(10, axis=1)),
        (0, lambda x: x + np.maximum(1000 - 5 * np.arange(1000), 0)[:, None]),
    ],
    ids=["independent", "antithetic", "smooth", "sparse", "bursts", "common scan", "common trend"],
)
def test_the_p_values_of_independent_chains_are_conservative(correlation, transform):
    draws = transform(simulate_ar1(np.random.default_rng(0), correlation, (4, 1000, 400)))
    p_values = compute_shared_noise_tests(np.moveaxis(draws, 2, 0).astype(float))["p_value"]
    assert np.mean(p_values < 0.01) <= 0.01
    assert p_values.min() > 1e-5


@pytest.mark.parametrize("angle", [2.1, 2 * np.pi / 3, 0.8 * np.pi, 1.26, 1.8])
def test_generalised_hmc_passes(angle):
    runs = run_generalised_hmc(np.random.default_rng(0), angle, 0.9, (4, 6000, len(SEEDS)))
    for run in np.moveaxis(runs, 2, 0):
        assert mc.assert_converged(run).passed
        assert mc.assert_thinning_sufficient(run).passed


def test_an_oscillation_whose_amplitude_mixes_slowly_does_not_pass():
    runs = run_generalised_hmc(np.random.default_rng(0), 2.1, 0.99, (1, 4000, 10))
    for run in np.moveaxis(runs, 2, 0):
        assert not run_check(mc.assert_converged, run).passed


@pytest.mark.parametrize("angle", [2.1, 1.26])
def test_a_rotation_without_a_momentum_refresh_is_periodic(angle):
    chain = run_generalised_hmc(np.random.default_rng(0), angle, 1, (1, 4000))
    assert_fails("interleaved_chains", mc.assert_converged, chain)


@pytest.mark.parametrize("spread", [0, 0.3, 0.7, 3])
@pytest.mark.parametrize("chain_count", [3, 4, 8])
def test_interleaved_chains_with_different_means_are_not_an_oscillation(chain_count, spread):
    for seed in SEEDS:
        chains = simulate_ar1(np.random.default_rng(seed), 0.7, (chain_count, 2000))
        chains += np.linspace(-spread, spread, chain_count)[:, None]
        result = run_check(mc.assert_converged, chains.T.ravel())
        assert "interleaved_chains" in get_codes(result)
