import numpy as np
import pytest
from counts import dispersed_counts
from outcomes import assert_fails, get_finding
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import decay

DATA = decay.example_counts()


@pytest.fixture(scope="module", params=range(3))
def sampler(request):
    return decay.run_sampler(np.random.default_rng(request.param), DATA)


def test_the_fit_passes_every_check(sampler):
    draws = decay.trimmed(sampler, DATA)
    assert draws.is_ensemble
    assert draws.names == ("A", "T_half", "B")
    mc.assert_converged(draws)
    mc.assert_thinning_sufficient(draws)
    mc.assert_agree(draws, decay.exact_posterior(DATA))
    predictive = decay.predict(np.random.default_rng(1), draws.params(), DATA)
    likelihood = decay.likelihood(draws.params(), DATA)
    mc.assert_noise_matches(predictive, likelihood)
    coverage = mc.assert_band_coverage(DATA.y, predictive, alpha=0.001, likelihood=likelihood)
    assert coverage.figures["leverage"] == pytest.approx(3 / 60, rel=0.15)


def test_no_discard_fails_and_the_suggested_discard_passes(sampler):
    result = assert_fails("burn_in", mc.assert_converged, sampler)
    discard = get_finding(result, "burn_in").suggestions["discard"]
    mc.assert_converged(mc.as_draws(sampler, discard=discard))


@pytest.mark.parametrize(
    ("ratio", "codes"), [(3, {"overdispersed", "too_many_outside"}), (0.25, {"underdispersed"})]
)
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_counts_of_the_wrong_variance_fail_and_the_control_passes(seed, ratio, codes):
    def check_coverage(ratio):
        rng = np.random.default_rng(seed)
        data = decay.Counts(DATA.t, dispersed_counts(rng, decay.rate(DATA.t, 40, 10, 3), ratio))
        params = decay.fit(rng, data, steps=1200).params()
        return mc.assert_band_coverage(
            data.y,
            decay.predict(rng, params, data),
            alpha=0.001,
            likelihood=decay.likelihood(params, data),
        )

    check_coverage(1)
    with pytest.raises(mc.CheckFailed) as error_info:
        check_coverage(ratio)
    assert error_info.value.result.findings[0].code in codes


def test_log_prob_is_the_poisson_posterior_for_one_point_or_many():
    points = np.array([[40, 10, 3], [35, 12, 2], [40, -1, 3], [40, 10, 100], [np.nan, 10, 3]])
    values = decay.log_prob(points, DATA)
    exact = stats.poisson(decay.curves(points[:2], DATA.t)).logpmf(DATA.y).sum(axis=1)
    assert values[0] - values[1] == pytest.approx(exact[0] - exact[1])
    assert (values[2:] == -np.inf).all()
    assert [decay.log_prob(point, DATA) for point in points] == pytest.approx(values)


def test_quadrature_does_not_depend_on_its_grid():
    finer = decay.exact_posterior(DATA, ((15, 80), (3, 30), (0, 10)), nodes=90)
    for name, summary in decay.exact_posterior(DATA).items():
        assert summary == pytest.approx(finer[name], rel=1e-5)
    with pytest.raises(mc.InputError, match="truncates the posterior of T_half"):
        decay.exact_posterior(DATA, ((20, 65), (4, 12), (0, 8)))
    with pytest.raises(mc.InputError, match="too coarse for A"):
        decay.exact_posterior(DATA, ((0, 1000), (4, 22), (0, 8)))


def test_a_prior_that_truncates_the_posterior_is_noted():
    data = decay.Counts(DATA.t, DATA.y, limits=(1000, 9, 100))
    (note,) = decay.fit(np.random.default_rng(0), data, steps=500).notes
    assert "T_half reaches its prior's limit of 9" in note


def test_counts_in_other_units_are_fitted_and_not_compared():
    rng = np.random.default_rng(0)
    seconds = np.arange(5, 3000, 10)
    y = rng.poisson(decay.rate(seconds, 5000, 400, 0.01))
    with pytest.raises(mc.InputError, match="wider"):
        decay.fit(rng, decay.Counts(seconds, y))
    draws = decay.fit(rng, decay.Counts(seconds, y, limits=(1e5, 1e4, 100)), steps=1500)
    assert draws["T_half"].mean() == pytest.approx(400, rel=0.02)
    with pytest.raises(mc.InputError, match="counts"):
        mc.assert_agree(draws, decay.fit(rng, DATA, steps=500))


@pytest.mark.parametrize(
    ("arguments", "pattern"),
    [
        (([1, 2], [3]), "one count for each time"),
        (([2, 1], [3, 3]), "increasing"),
        (([1, 2], [3, -1]), "count 1 is -1"),
        (([1, 2], [2.5, 1]), "integers"),
        (([1, 2], [2, 1], (1, 0, 1)), "limits"),
    ],
)
def test_invalid_counts_raise(arguments, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        decay.Counts(*arguments)


@pytest.mark.parametrize("band", [decay.credible_band, decay.predictive_band])
def test_band_code_raises_on_a_percentage_and_unpooled_chains(band):
    rng = np.random.default_rng(0)
    with pytest.raises(mc.InputError, match="level"):
        band(rng, np.ones((9, 3)), decay.rate, DATA.t, 95)
    with pytest.raises(mc.InputError, match="samples"):
        band(rng, np.ones((2, 9, 3)), decay.rate, DATA.t, 0.95)
