"""Bands that are too wide, and counts that have no power."""

import sys
from functools import partial

import numpy as np
import pytest
from fitted import simulate_flexible_fit, simulate_wide_band
from outcomes import assert_fails, assert_inconclusive, get_codes, run_check
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.suite.fit_cache import FitCache
from pytest_mcmccheck.suite.registry import get_suite_checks
from pytest_mcmccheck.suite.runner import CheckNotApplicable, evaluate_check

pytestmark = pytest.mark.filterwarnings("error")

run_coverage = partial(run_check, mc.assert_band_coverage)


@pytest.mark.parametrize("has_likelihood", [False, True])
@pytest.mark.parametrize("points", [6, 20, 100])
@pytest.mark.parametrize("width_ratio", [3, 10, 100])
def test_wide_band_does_not_pass(width_ratio, points, has_likelihood):
    pass_count = 0
    for rng in np.random.default_rng(0).spawn(10):
        y, predictive, likelihood = simulate_wide_band(rng, width_ratio, points)
        keywords = {"likelihood": likelihood} if has_likelihood else {}
        pass_count += run_coverage(y, predictive, **keywords).passed
    assert pass_count <= (width_ratio == 3)


@pytest.mark.parametrize("points", [20, 100])
def test_correct_band_passes(points):
    for rng in np.random.default_rng(0).spawn(20):
        y, predictive, likelihood = simulate_wide_band(rng, 1, points)
        assert run_coverage(y, predictive, alpha=0.001).passed
        assert run_coverage(y, predictive, alpha=0.001, likelihood=likelihood).passed


@pytest.mark.parametrize("width_ratio", [3, 10, 30])
def test_wide_skewed_band_of_counts_does_not_pass(width_ratio):
    likelihood = stats.nbinom(100 / (width_ratio**2 - 1), width_ratio**-2)
    for rng in np.random.default_rng(0).spawn(5):
        arguments = mc.assert_band_coverage, rng.poisson(100, 60), likelihood.rvs((1000, 60), rng)
        assert_inconclusive("too_wide_or_high_leverage", *arguments)
        assert_fails("underdispersed", *arguments, likelihood=likelihood)


def test_few_held_out_points_cannot_rule_out_a_wide_band():
    predictive = np.random.default_rng(0).normal(size=(1000, 4))
    check = partial(mc.assert_band_coverage, predictive=predictive, held_out=True)
    assert_inconclusive("unresolved_width", check, [-0.3, -0.1, 0.2, 0.4])
    assert check([-1.2, -0.3, 0.4, 1.3]).passed


@pytest.mark.parametrize("leverage", [0.6, 0.75, 0.95])
def test_flexible_fit_is_inconclusive_and_never_fails(leverage):
    for rng in np.random.default_rng(0).spawn(3):
        y, predictive, likelihood = simulate_flexible_fit(rng, leverage)
        assert get_codes(run_coverage(y, predictive)) == ["too_wide_or_high_leverage"]
        result = assert_inconclusive(
            "high_leverage", mc.assert_band_coverage, y, predictive, likelihood=likelihood
        )
        assert result.figures["leverage"] == pytest.approx(leverage, abs=0.05)


def test_high_leverage_falls_back_to_leave_one_out():
    pytest.importorskip("arviz")
    for rng in np.random.default_rng(0).spawn(3):
        y, predictive, likelihood = simulate_flexible_fit(rng, 0.25)
        result = mc.assert_band_coverage(y, predictive, likelihood=likelihood)
        assert result.figures["blind"]
        assert "leave-one-out" in result.headline
        assert result.sensitivity
        y, predictive, likelihood = simulate_flexible_fit(rng, 0.25, ratio=0.1)
        assert_fails(
            "underdispersed", mc.assert_band_coverage, y, predictive, likelihood=likelihood
        )


def test_without_arviz_high_leverage_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    y, predictive, likelihood = simulate_flexible_fit(np.random.default_rng(0), 0.25)
    result = assert_inconclusive(
        "high_leverage", mc.assert_band_coverage, y, predictive, likelihood=likelihood
    )
    assert "leave-one-out needs arviz" in result.headline


@pytest.mark.parametrize(
    ("argument", "remedy"), [("likelihood", "leave_one_out="), ("predict", "likelihood=")]
)
def test_suite_skips_a_count_without_power(argument, remedy):
    y, predictive, likelihood = simulate_flexible_fit(np.random.default_rng(0), 0.8)
    functions = {"likelihood": lambda params, data: likelihood, "predict": lambda *_: predictive}
    draws = {"means": likelihood.mean().reshape(4, 250, -1)}
    subject = mc.Subject("s", draws=draws, observed=y, **{argument: functions[argument]})
    with pytest.raises(CheckNotApplicable, match=remedy):
        evaluate_check(subject, get_suite_checks()["coverage"], FitCache())
