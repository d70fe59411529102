import numpy as np
import pytest
from scipy import stats

import pytest_mcmccheck as mc


def test_huge_list_of_rows_raises_before_it_is_copied():
    rows = np.random.default_rng(0).normal(size=(500, 20))
    assert mc.assert_noise_matches(list(rows), stats.norm()).passed
    with pytest.raises(mc.InputError, match="predictive is too large"):
        mc.assert_noise_matches([np.zeros(10**6)] * 10**6, stats.norm())


def test_new_style_scipy_distributions():
    rng = np.random.default_rng(0)
    curves = rng.uniform(0.2, 0.8, size=(500, 20))
    for likelihood, wrong_likelihood in [
        (stats.Normal(mu=curves, sigma=2), stats.Normal(mu=curves, sigma=2.4)),
        (stats.Normal(), stats.Normal(mu=curves, sigma=1)),
        (stats.Uniform(a=curves, b=3), stats.Uniform(a=curves, b=3.5)),
        (stats.Binomial(n=9, p=curves), stats.Binomial(n=10, p=curves)),
    ]:
        predictive = likelihood.icdf(rng.random(curves.shape))
        assert mc.assert_noise_matches(predictive, likelihood).passed
        with pytest.raises(mc.CheckFailed):
            mc.assert_noise_matches(predictive, wrong_likelihood)
    with pytest.raises(mc.InputError, match="Give the classic frozen form"):
        mc.assert_noise_matches(curves, 2 * stats.make_distribution(stats.gamma)(a=curves))
