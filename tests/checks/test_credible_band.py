import numpy as np
import pytest
from band_functions import DECAY_DRAWS, TIMES, compute_interval
from outcomes import assert_fails, assert_inconclusive, run_check

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import decay

pytestmark = pytest.mark.filterwarnings("error")

CURVES = decay.curves(DECAY_DRAWS, TIMES)
BAND = compute_interval(CURVES, 0.95)
SKEWED = np.random.default_rng(0).lognormal(size=(3000, 1)) * np.arange(1, 6)


def assert_cause(code, band, curves=CURVES):
    return assert_fails(code, mc.assert_credible_band, *band, curves).findings[0]


@pytest.mark.parametrize("rule", ["linear", "lower", "higher", "weibull", "closest_observation"])
@pytest.mark.parametrize("curves", [CURVES, CURVES[:50], CURVES.round(), np.ones((100, 2))])
def test_curves_own_band_passes(curves, rule):
    result = mc.assert_credible_band(*compute_interval(curves, 0.95, rule), curves)
    assert "standard quantile rule" in result.message


@pytest.mark.parametrize("dtype", [np.float32, int])
def test_other_dtypes_pass(dtype):
    assert mc.assert_credible_band(
        *compute_interval(CURVES.astype(dtype), 0.5), CURVES.astype(dtype), level=0.5
    )


@pytest.mark.parametrize("seed", range(10))
def test_band_from_a_subsample_passes(seed):
    band = compute_interval(np.random.default_rng(seed).choice(CURVES, 500), 0.95)
    assert "Monte Carlo" in mc.assert_credible_band(*band, CURVES, draws=500).message


@pytest.mark.parametrize(
    ("band", "curves", "code", "effect_size"),
    [
        (compute_interval(CURVES, 0.9), CURVES, "wrong_level", 0.9),
        (compute_interval(CURVES[:200], 0.92), CURVES[:200], "wrong_level", 0.92),
        (compute_interval(CURVES, 0.9, "nearest"), CURVES, "wrong_level", 0.9),
        (
            compute_interval(CURVES[:2500], 0.8),
            CURVES,
            "approximate_wrong_level",
            pytest.approx(0.8, abs=0.005),
        ),
        (BAND + 0.5, CURVES, "shifted", None),
        (BAND + np.array([[0.5], [-0.5]]), CURVES, "too_narrow", None),
        (BAND[::-1], CURVES, "swapped_edges", None),
        (compute_interval(CURVES, 1), CURVES, "full_range", None),
        (np.percentile(CURVES, [0.025, 0.975], axis=0), CURVES, "fraction_as_percentile", None),
        (
            SKEWED.mean(0) + np.outer([-2, 2], SKEWED.std(0)),
            SKEWED,
            "normal_approximation",
            pytest.approx(2),
        ),
        (
            decay.curves(compute_interval(DECAY_DRAWS, 0.95), TIMES),
            CURVES,
            "parameter_percentiles",
            None,
        ),
    ],
)
def test_failure_identifies_what_the_band_matches(band, curves, code, effect_size):
    assert assert_cause(code, band, curves).effect_size == effect_size


def test_failure_message():
    result = run_check(mc.assert_credible_band, 975, 25, np.arange(1001)[:, None])
    assert result.message.splitlines() == [
        "this is not the 95% band of these curves: the edges are swapped",
        "  lower[0]   975, not 25   excludes 97.40%, not 2.50%",
        "  upper[0]   25, not 975   excludes 97.40%, not 2.50%",
        "Pass the lower edge first.",
        "If the band was made from fewer draws than these, pass draws=.",
    ]


def test_pass_message():
    assert mc.assert_credible_band(*BAND, CURVES).message.splitlines() == [
        "this is the 95% band of 3,000 curves at 60 points, by a standard quantile rule "
        "(alpha = 1e-05)",
        "Any tail of over 5.20% or under 0.77% would fail; the nominal tail is 2.50%.",
    ]


def test_band_that_includes_burn_in_fails():
    import emcee

    data, rng = decay.example_counts(), np.random.default_rng(0)
    sampler = emcee.EnsembleSampler(32, 3, decay.log_prob, args=(data,), vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc([200, 50, 30] * (1 + 0.01 * rng.standard_normal((32, 3))), 2000)
    with_burn_in, curves = (
        decay.curves(sampler.get_chain(discard=discard, thin=10, flat=True), data.t)
        for discard in (0, 500)
    )
    assert_cause("too_wide", compute_interval(with_burn_in, 0.95), curves)
    assert mc.assert_credible_band(*compute_interval(curves, 0.95), curves).passed


def test_tail_just_outside_allowed_tails_fails():
    min_tail, max_tail = mc.assert_credible_band(*BAND, CURVES).figures["allowed_tails"]
    for tail in (min_tail - 0.001, max_tail + 0.001):
        band = BAND.copy()
        band[0, 7] = np.quantile(CURVES[:, 7], tail)
        result = run_check(mc.assert_credible_band, *band, CURVES)
        assert result.verdict is mc.Verdict.FAILED
        assert result.findings[0].quantities == ("lower[7]",)


@pytest.mark.parametrize(("count", "factors"), [(10, 1), (200, [[0], [9]])])
def test_too_few_curves_are_inconclusive(count, factors):
    band = compute_interval(CURVES[:count], 0.95) * factors
    assert_inconclusive("too_few_draws", mc.assert_credible_band, *band, CURVES[:count])


def test_nan_fails():
    assert assert_cause("non_finite", BAND * [[1], [np.nan]]).details["label"] == "the upper edge"


@pytest.mark.parametrize(
    ("curves", "keywords", "pattern"),
    [
        (CURVES.T, {}, "Transpose the curves"),
        (CURVES.reshape(2, -1, 60), {}, "pool the chains"),
        (CURVES, {"level": 95}, "level must be"),
        (CURVES, {"draws": 0}, "draws must be"),
    ],
)
def test_invalid_arguments_raise(curves, keywords, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_credible_band(*BAND, curves, **keywords)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_extreme_scales_give_the_same_verdicts(scale):
    curves = np.random.default_rng(0).normal(size=(2000, 20)) * scale
    assert mc.assert_credible_band(*np.quantile(curves, [0.025, 0.975], axis=0), curves).passed
    band = np.quantile(curves, [0.05, 0.95], axis=0)
    assert assert_cause("wrong_level", band, curves).effect_size == 0.9
