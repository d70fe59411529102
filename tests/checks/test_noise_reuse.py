"""Predictive noise with the right marginals, whose random numbers are used more than once."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from outcomes import assert_fails, run_check
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.stats.reuse import BIN_COUNT, find_reuse

pytestmark = pytest.mark.filterwarnings("error")


def copy_values(noise, target, source):
    noise[target] = noise[source]
    return noise


# Each takes independent noise shaped (4 chains of 500 draws, points).
FAULTS = {
    "all chains": lambda rng, z: np.tile(z[:500], (4, 1)),
    "two chains": lambda rng, z: copy_values(z, np.s_[1500:], np.s_[500:1000]),
    "two chains at one point": lambda rng, z: copy_values(z, np.s_[:500, 3], np.s_[500:1000, 3]),
    "interleaved chains": lambda rng, z: z[:500].repeat(4, axis=0),
    "shuffled chains": lambda rng, z: rng.permutation(np.tile(z[:500], (4, 1))),
    "antithetic chains": lambda rng, z: np.vstack([z[:1000], -z[:1000]]),
    "offset streams": lambda rng, z: np.resize(z.ravel()[: z.size // 4 + 3], z.shape),
    "overlapping streams": lambda rng, z: sliding_window_view(z.ravel(), z.shape[1])[:2000],
    "few seeds": lambda rng, z: z[rng.integers(1000, size=2000)],
    "two points": lambda rng, z: copy_values(z, np.s_[:, -1], np.s_[:, 0]),
}


def assert_reuse_detected(predictive, likelihood):
    result = run_check(mc.assert_noise_matches, predictive, likelihood)
    assert result.findings[0].code in ("shared_noise", "dependent_residuals")
    assert result.figures["p_values"]["reuse"] < 1e-6


@pytest.mark.parametrize("point_count", [5, 40])
@pytest.mark.parametrize("fault", FAULTS)
def test_reused_noise_fails_and_the_control_passes(fault, point_count):
    for rng in np.random.default_rng(0).spawn(3):
        means, noise = rng.normal(0, 0.3, (2000, 1)), rng.normal(size=(2000, point_count))
        assert mc.assert_noise_matches(means + noise, stats.norm(means)).passed
        assert_reuse_detected(means + FAULTS[fault](rng, noise), stats.norm(means))


@pytest.mark.parametrize("rate", [0.3, 4, 40])
def test_counts_from_one_seed_in_every_chain_fail(rate):
    for seed in range(3):
        rates = np.random.default_rng(seed).gamma(400, rate / 400, (4, 1000, 1)).repeat(20, axis=2)
        counts = np.vstack([np.random.default_rng([seed, 1]).poisson(chain) for chain in rates])
        assert_reuse_detected(counts, stats.poisson(np.vstack(rates)))


def test_message_gives_the_lag_of_chains_longer_than_a_tile():
    noise = np.tile(np.random.default_rng(0).normal(size=(9000, 3)), (2, 1))
    result = assert_fails("shared_noise", mc.assert_noise_matches, noise, stats.norm())
    assert "residuals 9,000 draws apart share a sign in 100.0%" in result.message


@pytest.mark.parametrize("shape", [(300, 1), (1, 300), (2, 150), (60, 12)])
def test_reuse_p_value_is_valid(shape):
    rng = np.random.default_rng(0)
    samples = (rng.random(shape) for _ in range(200))
    p_values = [
        find_reuse((BIN_COUNT * x).astype(np.uint8), (x - 0.5).sum(axis=1)).p_value for x in samples
    ]
    assert np.count_nonzero(np.less(p_values, 0.1)) <= stats.binom.isf(1e-3, 200, 0.1)
