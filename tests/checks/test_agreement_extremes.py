"""assert_agree on outliers and truncated tails, and on correct draws that resemble them."""

import numpy as np
import pytest
from chains import run_metropolis, simulate_ar1
from discrepancies import get_rows
from outcomes import assert_fails, assert_inconclusive, get_codes, run_check
from scipy import special, stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(5)
NORMAL_TABLE = {"x": {"mean": 0, "sd": 1}}


def draw_normal(rng, correlation=0.3):
    return simulate_ar1(rng, correlation)


def insert_outliers(rng, values, value, count):
    values.flat[rng.choice(values.size, count, replace=False)] = value
    return values


REFERENCES = {
    "distribution": lambda _: stats.norm(),
    "multivariate": lambda _: stats.multivariate_normal([0]),
    "run": draw_normal,
}


@pytest.mark.parametrize("reference", REFERENCES.values(), ids=REFERENCES)
@pytest.mark.parametrize(("value", "count"), [(1e6, 20), (1e6, 1), (-9999, 1), (8, 20), (1e300, 3)])
def test_outliers_fail(reference, value, count):
    for rng in map(np.random.default_rng, SEEDS):
        draws = insert_outliers(rng, draw_normal(rng), value, count)
        result = assert_fails("outlier_mismatch", mc.assert_agree, draws, reference(rng), rng=rng)
        assert get_rows(result)["x"].values[0] == value


def test_outlier_in_the_reference_run_is_attributed_to_it():
    rng = np.random.default_rng(0)
    reference = insert_outliers(rng, draw_normal(rng), 1e6, 1)
    result = assert_fails("outlier_mismatch", mc.assert_agree, draw_normal(rng), reference)
    assert result.headline.startswith("x: b has a draw at 1e+06")


def test_outlier_in_one_of_many_quantities_is_named():
    rng = np.random.default_rng(0)
    means = np.arange(200)
    draws = rng.normal(means, size=(4, 500, 200))
    draws[2, 7, 150] += 8
    result = assert_fails("outlier_mismatch", mc.assert_agree, draws, stats.norm(means), rng=rng)
    assert result.figures["blamed"] == ["x[150]"]


@pytest.mark.parametrize(
    ("distribution", "value", "count"),
    [(stats.cauchy(), 1e6, 20), (stats.gamma(5), 1e-6, 1), (stats.poisson(3), 40, 1)],
)
def test_outliers_fail_in_other_families(distribution, value, count):
    for rng in map(np.random.default_rng, SEEDS):
        draws = insert_outliers(
            rng, distribution.rvs(size=(4, 1000), random_state=rng), value, count
        )
        assert_fails("outlier_mismatch", mc.assert_agree, draws, distribution, rng=rng)


def test_clean_refit_does_not_clear_an_outlier():
    rng = np.random.default_rng(0)
    draws = insert_outliers(rng, draw_normal(rng), 1e6, 1)
    assert_fails("outlier_mismatch", mc.assert_agree, draws, stats.norm(), refit=draw_normal)


@pytest.mark.parametrize(("value", "count"), [(1e6, 1), (100, 20)])
def test_outliers_beyond_the_bound_of_a_table_fail(value, count):
    for rng in map(np.random.default_rng, SEEDS):
        draws = {"x": insert_outliers(rng, draw_normal(rng), value, count)}
        assert run_check(mc.assert_agree, draws, NORMAL_TABLE).verdict is mc.Verdict.FAILED


@pytest.mark.parametrize(("value", "count"), [(-999, 1), (60, 1), (8, 20)])
def test_outliers_within_the_bound_of_a_table_do_not_pass(value, count):
    for rng in map(np.random.default_rng, SEEDS):
        draws = {"x": insert_outliers(rng, draw_normal(rng), value, count)}
        assert not run_check(mc.assert_agree, draws, NORMAL_TABLE).passed


def test_draw_that_a_rare_component_could_explain_is_inconclusive():
    rng = np.random.default_rng(0)
    a, b = {"x": insert_outliers(rng, draw_normal(rng), 100, 1)}, {"x": draw_normal(rng)}
    assert_inconclusive("suspected_outliers", mc.assert_agree, a, b)
    assert mc.assert_agree(a, b, quantities=lambda p: {"x": np.tanh(p["x"])}).passed


CORRECT_SAMPLERS = {
    "ratio": lambda rng: 1 / (3.5 + draw_normal(rng)),
    "many magnitudes": lambda rng: np.exp(5 * draw_normal(rng)),
    "rare mode": lambda rng: draw_normal(rng) + 8 * (rng.random((4, 1000)) < 5e-4),
    "rare counts": lambda rng: rng.poisson(0.05, (4, 1000)),
    "angle at its cut": lambda rng: rng.vonmises(np.pi, 20, (4, 1000)),
    "angle that seldom wraps": lambda rng: rng.vonmises(np.pi - 0.0036, 1e6, (4, 1000)),
}


@pytest.mark.parametrize("draw", CORRECT_SAMPLERS.values(), ids=CORRECT_SAMPLERS)
def test_valid_extreme_draws_agree(draw):
    for rng in map(np.random.default_rng, range(10)):
        assert mc.assert_agree(draw(rng), draw(rng)).passed


@pytest.mark.parametrize(
    ("distribution", "convert"),
    [
        (stats.expon(), lambda x: x.round(3)),
        (stats.gamma(0.005), np.asarray),
        (stats.beta(2, 0.3), np.float32),
        (stats.vonmises(20, 3), np.asarray),
        (stats.zipf(1.5), np.asarray),
    ],
)
def test_rounding_to_a_bound_or_wrapping_is_no_outlier(distribution, convert):
    for rng in map(np.random.default_rng, SEEDS):
        draws = convert(distribution.rvs(size=(4, 1000), random_state=rng))
        assert run_check(mc.assert_agree, draws, distribution, rng=rng).figures["p"] > 1e-3


def test_tolerance_applies_to_the_extremes():
    rng = np.random.default_rng(0)
    draws = rng.random((4, 5000)) + 0.02
    for reference in (stats.uniform(), rng.random((4, 5000))):
        assert not run_check(mc.assert_agree, draws, reference, rng=rng).passed
        assert mc.assert_agree(draws, reference, tolerance=0.1, rng=rng).passed


def draw_truncated(rng, distribution, low, high, correlation=0, draw_count=1000):
    uniform = special.ndtr(simulate_ar1(rng, correlation, (4, draw_count)))
    return distribution.ppf(low + (high - low) * uniform)


@pytest.mark.parametrize("distribution", [stats.norm(), stats.t(3), stats.gamma(2), stats.cauchy()])
@pytest.mark.parametrize(("low", "high"), [(0, 0.995), (0.005, 1), (0.003, 0.997)])
def test_truncated_tail_fails(distribution, low, high):
    for rng in map(np.random.default_rng, range(2)):
        draws = draw_truncated(rng, distribution, low, high, draw_count=3000)
        for reference in (distribution, distribution.rvs(size=(4, 4000), random_state=rng)):
            result = assert_fails("range_mismatch", mc.assert_agree, draws, reference, rng=rng)
            assert get_rows(result)["x"].effect_size == pytest.approx(1 + low - high, rel=0.5)


def test_truncated_reference_run_is_attributed_to_it():
    rng = np.random.default_rng(0)
    reference = np.minimum(draw_normal(rng), 2.2)
    result = assert_fails("range_mismatch", mc.assert_agree, draw_normal(rng), reference)
    assert result.headline.startswith("x: b has no draw outside")


def test_weak_evidence_of_truncation_is_inconclusive_until_refits_confirm_it():
    def fit(rng):
        return draw_truncated(rng, stats.cauchy(), 0, 0.99, correlation=0.5)

    codes = []
    for rng in map(np.random.default_rng, SEEDS):
        draws = fit(rng)
        codes += get_codes(run_check(mc.assert_agree, draws, stats.cauchy(), rng=rng))
        assert_fails("range_mismatch", mc.assert_agree, draws, stats.cauchy(), refit=fit, rng=rng)
    assert "unreached_tail" in codes


@pytest.mark.slow
def test_random_walk_fails_only_if_it_rejects_a_heavy_tail():
    rng = np.random.default_rng(0)
    bounds = np.repeat([6, np.inf], 20)

    def compute_log_density(x):
        return np.where(abs(x) < bounds, -2 * np.log1p(x * x / 3), -np.inf)

    runs = run_metropolis(rng, compute_log_density, np.zeros(40), 3, 8000).reshape(10, 4, -1)
    for draws in runs[:5]:
        assert_fails("range_mismatch", mc.assert_agree, draws, stats.t(3), rng=rng)
    for draws in runs[5:]:
        assert mc.assert_agree(draws, stats.t(3), rng=rng).passed


@pytest.mark.slow
def test_random_walk_that_misses_a_far_cauchy_tail_does_not_fail():
    rng = np.random.default_rng(0)
    start = rng.standard_cauchy(80)
    for draws in run_metropolis(rng, lambda x: -np.log1p(x * x), start, 5, 4000).reshape(20, 4, -1):
        for reference in (stats.cauchy(), rng.standard_cauchy((4, 4000))):
            result = run_check(mc.assert_agree, draws, reference, rng=rng)
            assert result.verdict is not mc.Verdict.FAILED
