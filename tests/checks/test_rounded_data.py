"""Data that are recorded to a grid, under a continuous likelihood."""

import numpy as np
import pytest
from fitted import ROUNDINGS, fit_normal
from outcomes import assert_fails, get_codes, run_check
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.stats.rounding import estimate_grid

pytestmark = pytest.mark.filterwarnings("error")


def count_distinct_values(y):
    return len(np.unique(y))


def run_reproduces(rng, y, **keywords):
    return run_check(mc.assert_reproduces, y, fit_normal(rng, y, 600)[0], **keywords)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_zeros_and_ties_from_rounding_pass(rounding):
    pass_count = 0
    for rng in np.random.default_rng(0).spawn(10):
        y = ROUNDINGS[rounding](rng.normal(0.8, 0.8, 200))
        result = run_reproduces(rng, y, statistics=count_distinct_values)
        pass_count += result.passed and "rounded_data" in get_codes(result)
    assert pass_count >= 9


@pytest.mark.parametrize("mean", [1.2, 50])
@pytest.mark.parametrize("rounding", [None, "one decimal", "before a logarithm"])
def test_missing_values_coded_as_zero_fail(rounding, mean):
    for rng in np.random.default_rng(0).spawn(5):
        y = ROUNDINGS.get(rounding, np.asarray)(rng.normal(mean, 0.8, 200))
        y[::10] = 0
        result = run_reproduces(rng, y)
        assert result.verdict is mc.Verdict.FAILED
        assert "zeros" in result.findings[0].quantities


def test_duplicated_rows_are_not_taken_for_rounding():
    for rng in np.random.default_rng(0).spawn(5):
        result = run_reproduces(
            rng, rng.normal(size=100).repeat(2), statistics=count_distinct_values
        )
        assert "count_distinct_values" in result.findings[0].quantities


def test_rounding_adds_nothing_to_a_point_mass_of_the_model():
    for rng in np.random.default_rng(0).spawn(5):
        rows = rng.exponential(size=(601, 300)) * (rng.random((601, 300)) > 0.02)
        y = np.where(rows[0] > 0, np.ceil(rows[0] * 2) / 2, 0)
        figures = run_check(mc.assert_reproduces, y, rows[1:]).figures
        assert figures["statistics"]["zeros"]["median"] == pytest.approx(0.02, abs=0.005)


def test_grid_allows_for_floating_point_error_and_unobserved_values():
    rng = np.random.default_rng(0)
    before = rng.normal(70, 5, 200).round(1)
    grid = estimate_grid((before + rng.normal(size=200)).round(1) - before)
    values = rng.uniform(grid.knots[0], grid.knots[-1], 1000)
    assert grid.round_values(values) == pytest.approx(values.round(1), abs=1e-9)
    assert estimate_grid(rng.normal(size=200)) is None


@pytest.mark.parametrize("has_likelihood", [False, True])
def test_coverage_allows_for_coarse_rounding_and_still_fails_wrong_noise(has_likelihood):
    def run_coverage(rng, sd):
        y = 2 * np.round(rng.normal(0, sd, 300) / 2)
        keywords = {"likelihood": stats.norm()} if has_likelihood else {}
        predictive = rng.normal(size=(1000, 300))
        return run_check(mc.assert_band_coverage, y, predictive, alpha=0.001, **keywords)

    for rng in np.random.default_rng(0).spawn(5):
        result = run_coverage(rng, 1)
        assert result.passed
        assert "rounded_data" in get_codes(result)
        assert run_coverage(rng, 2).verdict is mc.Verdict.FAILED


def test_noise_allows_for_fine_rounding_alone():
    for rng in np.random.default_rng(0).spawn(3):
        values, check = rng.normal(size=(1000, 40)), mc.assert_noise_matches
        assert get_codes(check(values.round(1), stats.norm())) == ["rounded_values"]
        assert_fails("overdispersed", check, (1.2 * values).round(1), stats.norm())
        assert not run_check(check, values.round(), stats.norm()).passed
        assert not run_check(check, np.floor(5 * values) / 5, stats.norm()).passed
