import numpy as np
import pytest
from chains import simulate_ar1

from pytest_mcmccheck.stats.mcse import estimate_mean, estimate_mean_with_covariate


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_series(rng, correlation, chains=4):
    return np.moveaxis(simulate_ar1(rng, correlation, (chains, 1000, 300)), 2, 0)


@pytest.mark.parametrize("chains", [1, 4, 16])
@pytest.mark.parametrize("correlation", [0, 0.5, 0.82])
def test_ess_of_ar1_chains_is_near_the_exact_value(rng, correlation, chains):
    exact = 1000 * chains * (1 - correlation) / (1 + correlation)
    ratios = estimate_mean(draw_series(rng, correlation, chains)).ess / exact
    assert 0.8 < np.median(ratios) < 1.05
    assert np.mean(ratios < 1 / 3) < 0.05


def test_slow_component_inflates_the_mcse_beyond_geyers_estimate(rng):
    x = 0.98**0.5 * draw_series(rng, 0) + 0.02**0.5 * draw_series(rng, 0.998)
    estimate = estimate_mean(x)
    actual_variance = np.mean(estimate.mean**2)
    assert np.median(estimate.variance / estimate.ess) > 0.8 * actual_variance
    assert np.quantile(estimate.variance / estimate.geyer_ess, 0.25) < 0.4 * actual_variance


def test_noisy_feature_inherits_the_slow_component_of_its_covariate(rng):
    x = 0.98**0.5 * draw_series(rng, 0) + 0.02**0.5 * draw_series(rng, 0.998)
    features = x + 2 * draw_series(rng, 0)
    plain = estimate_mean(features)
    covariate_ess = [
        estimate_mean_with_covariate(feature[None], covariate).ess[0]
        for feature, covariate in zip(features, x, strict=True)
    ]
    underestimate_threshold = np.mean(plain.mean**2) / 2
    assert np.mean(plain.variance / plain.ess < underestimate_threshold) > 0.2
    assert np.mean(plain.variance / covariate_ess < underestimate_threshold) < 0.1


def test_covariate_without_a_slow_component_has_little_effect(rng):
    x = draw_series(rng, 0.5)
    signs = np.sign(x)
    covariate_ess = [
        estimate_mean_with_covariate(feature[None], covariate).ess[0]
        for feature, covariate in zip(signs, x, strict=True)
    ]
    assert np.median(covariate_ess / estimate_mean(signs).ess) > 0.95
