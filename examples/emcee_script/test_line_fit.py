import pytest
from line_fit import band, band_with_bug, curves, run, y, yerr
from scipy import stats

import pytest_mcmccheck as mc

line = mc.Subject(
    "line",
    fit=lambda rng, _: mc.as_draws(run(rng), discard=500, names=["intercept", "slope"]),
    own_density=True,  # the sampler's log_prob, with its args= and without its blob
    observed=y,
    likelihood=lambda samples, _: stats.norm(curves(samples), yerr),
)


def test_band(mcmccheck):
    samples = mcmccheck.draws(line).params()
    mc.assert_credible_band(*band(samples), curves(samples))
    with pytest.raises(mc.CheckFailed, match="parameters' percentiles"):
        mc.assert_credible_band(*band_with_bug(samples), curves(samples))
