import re
import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from fitted import NOISE_SD, RandomEffects, simulate_held_out_normals, simulate_three_rate_fit
from outcomes import assert_fails, get_codes, get_finding, run_check
from scipy import stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")
needs_arviz = pytest.mark.skipif(not find_spec("arviz"), reason="needs ArviZ")


run_coverage = partial(run_check, mc.assert_band_coverage, alpha=0.001)


def get_outcome(result):
    return "passed" if result.passed else result.findings[0].code


@pytest.mark.slow
@pytest.mark.parametrize("method", ["held_out", pytest.param("leave_one_out", marks=needs_arviz)])
@pytest.mark.parametrize(
    ("noise_sd", "expected"),
    [
        (NOISE_SD, {"passed"}),
        (2.4, {"overdispersed", "too_many_outside"}),
        (0.3, {"underdispersed"}),
    ],
)
def test_wrong_noise_with_random_effects_fails(method, noise_sd, expected):
    expected_count = 0
    for seed in range(10):
        fit = RandomEffects(np.random.default_rng(seed), noise_sd)
        if method == "held_out":
            result = run_coverage(fit.new_y, fit.fresh, held_out=True)
        else:
            result = run_coverage(fit.y, fit.fresh, leave_one_out=True, likelihood=fit.integrated)
        expected_count += get_outcome(result) in expected
    assert expected_count >= 9


@pytest.mark.slow
def test_held_out_points_that_share_the_fits_error_keep_the_type_i_error_rate():
    failure_count = naive_failure_count = 0
    for seed in range(150):
        y, predictive = simulate_held_out_normals(np.random.default_rng(seed), 1, trained_on=1)
        failure_count += not run_coverage(y, predictive, alpha=0.01, held_out=True).passed
        naive_failure_count += not run_coverage(y, predictive, alpha=0.01).passed
    assert failure_count <= 5 < naive_failure_count


@pytest.mark.slow
@pytest.mark.parametrize("side", [0, 1], ids=["underdispersed", "overdispersed"])
@pytest.mark.parametrize("method", ["held out", "in sample"])
def test_minimum_detectable_variance_has_90_percent_power(method, side):
    def run_with_ratio(seed, ratio):
        rng = np.random.default_rng(seed)
        if method == "held out":
            return run_coverage(*simulate_held_out_normals(rng, ratio), held_out=True)
        y, predictive, likelihood = simulate_three_rate_fit(rng, ratio)
        return run_coverage(y, predictive, likelihood=likelihood)

    result = run_with_ratio(0, 1)
    ratios, sensitivity = result.figures["detectable_variance"], result.sensitivity
    assert ratios == pytest.approx([1 - sensitivity.secondary[0].worst, 1 + sensitivity.worst])
    # At 90% power, fewer than 30 of 40 has a probability of 0.0015.
    assert sum(not run_with_ratio(seed, ratios[side]).passed for seed in range(40)) >= 30


@needs_arviz
def test_leave_one_out_count_allows_for_dependent_pairs():
    draws = np.tile(np.arange(1001)[:, None], 61)
    figures = run_coverage(draws[500], draws, leave_one_out=True, log_likelihood=0 * draws).figures
    assert figures["allowed"] == 2 * stats.binom.isf(0.0005, 31, 50 / 1001)


@needs_arviz
def test_reweighted_band_is_the_exact_leave_one_out_band():
    fit = RandomEffects(np.random.default_rng(0), points=40, draws=20_000)
    other_means = (fit.y.sum() - fit.y) / 39
    exact = stats.norm(other_means, fit.integrated.std()[0, 0] * np.sqrt(1 + 1 / 39))
    z = stats.norm.ppf(exact.cdf(fit.y))
    densities = fit.likelihood.logpdf(fit.y)
    figures = run_coverage(
        fit.y, fit.predictive, leave_one_out=True, log_likelihood=densities
    ).figures
    assert figures["dispersion"] == pytest.approx(np.mean(z**2), rel=0.05)
    assert figures["expected"] == pytest.approx(2, rel=0.05)


@needs_arviz
def test_unreliable_weights_are_inconclusive():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        y = rng.poisson(rng.gamma(4, 10, 100))
        rates = rng.gamma(4 + y, 1 / 1.1, (1000, 100))
        result = run_coverage(
            y, rng.poisson(rates), leave_one_out=True, likelihood=stats.poisson(rates)
        )
        assert result.verdict is mc.Verdict.INCONCLUSIVE
        assert get_codes(result) == ["unreliable_weights"]
        assert "held_out=True" in result.message
        assert len(result.figures["untrusted"]) > 20


@needs_arviz
def test_unreliable_point_is_a_warning_if_the_verdict_does_not_depend_on_it():
    rng = np.random.default_rng(0)
    fit = RandomEffects(rng)
    densities = fit.integrated.logpdf(fit.y)
    densities[:, 7] = -3 * rng.exponential(size=1000)
    result = run_coverage(fit.y, fit.fresh, leave_one_out=True, log_likelihood=densities)
    assert result.passed
    assert result.figures["untrusted"] == [7]
    assert get_finding(result, "high_pareto_k").details["untrusted"] == [7]


@needs_arviz
def test_constant_likelihood_has_equal_weights():
    weights, pareto_k = mc.leave_one_out_weights(np.full((100, 3), -2.0))
    assert weights == pytest.approx(0.01)
    assert not pareto_k.any()
    with pytest.raises(mc.InputError, match="25 draws"):
        mc.leave_one_out_weights(np.zeros((10, 3)))


def test_without_arviz_the_error_gives_the_install_command():
    code = (
        "import sys; sys.modules['arviz'] = None\n"
        "import pytest_mcmccheck as mc; mc.leave_one_out_weights([[0.0]] * 100)"
    )
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    assert re.search(
        r"InputError: leave-one-out needs arviz: .* install .*'arviz>=", process.stderr
    )


ZEROS = np.zeros((400, 5))


def test_nan_in_the_log_likelihood_fails():
    keywords = {"leave_one_out": True, "log_likelihood": ZEROS + np.nan}
    result = assert_fails("non_finite", mc.assert_band_coverage, ZEROS[0], ZEROS, **keywords)
    assert result.findings[0].details["label"] == "the log likelihood"
    assert result.findings[0].details["indices"] == {"draw": 0, "point": 0}


@pytest.mark.parametrize(
    ("keywords", "pattern"),
    [
        ({"leave_one_out": True}, "needs either"),
        ({"leave_one_out": ZEROS}, "True or False"),
        ({"leave_one_out": True, "log_likelihood": ZEROS.T}, r"\(400, 5\)"),
        ({"log_likelihood": ZEROS}, "only used with"),
        ({"held_out": True, "likelihood": stats.norm()}, "one or the other"),
    ],
)
def test_incompatible_keywords_raise(keywords, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_band_coverage(ZEROS[0], ZEROS, **keywords)


def test_counts_that_are_nearly_always_zero_have_no_sensitivity():
    predictive = np.random.default_rng(0).poisson(1e-4, (1000, 200))
    result = mc.assert_band_coverage(np.zeros(200, int), predictive, held_out=True)
    assert result.sensitivity is None
    assert "only a large misfit" in result.message
