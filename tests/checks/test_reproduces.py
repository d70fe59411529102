from functools import partial

import numpy as np
import pytest
from counts import dispersed_counts
from fitted import sample_group_rates
from outcomes import assert_fails, assert_inconclusive, get_finding, run_check
from scipy import stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")

RATES = np.full(100, 8.0)
NORMALS = np.random.default_rng(0).standard_normal((1001, 50))
NORMALS.flags.writeable = False


run_reproduces = partial(run_check, mc.assert_reproduces)


@pytest.mark.parametrize(
    ("simulate", "code"),
    [
        (lambda rng: rng.poisson(RATES), "passed"),
        (lambda rng: dispersed_counts(rng, RATES, 4), "overdispersed"),
        (lambda rng: dispersed_counts(rng, RATES, 0.2), "underdispersed"),
        (lambda rng: rng.poisson(RATES) * (rng.random(100) > 0.12), "zero_inflation"),
        (lambda rng: np.append(rng.poisson(RATES[1:]), 40), "outlier"),
    ],
)
def test_misfit_of_a_poisson_model_is_diagnosed(simulate, code):
    codes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        y = simulate(rng)
        result = run_reproduces(y, rng.poisson(sample_group_rates(rng, y)))
        codes.append("passed" if result.passed else result.findings[0].code)
        if codes[-1] == code == "outlier":
            assert result.findings[0].details["point"] == 99
    assert codes.count(code) >= 18


@pytest.mark.slow
@pytest.mark.parametrize(
    "family", [stats.norm(), stats.cauchy(), stats.poisson(0.5), stats.bernoulli(0.1)]
)
def test_level_holds_with_any_ties(family):
    # Each row is the data once, so the fraction of failures is the type I error rate itself.
    rows = family.rvs((200, 12), random_state=np.random.default_rng(0))
    results = [
        run_reproduces(row, np.delete(rows, index, axis=0), level=0.9)
        for index, row in enumerate(rows)
    ]
    # Ties make the rate move in large steps. Without them a step is one row in each of eight tails.
    min_failure_count = 1 if hasattr(family, "pmf") else 12
    assert min_failure_count <= sum(not result.passed for result in results) <= 20
    for result in results:
        summaries = result.figures["statistics"].values()
        assert result.passed == all(s["lower"] <= s["observed"] <= s["upper"] for s in summaries)


def test_failure_gives_the_statistic_and_its_interval():
    result = assert_fails("wrong_mean", mc.assert_reproduces, NORMALS[0] + 3, NORMALS[1:])
    assert result.findings[0].quantities[0] == "mean"
    assert result.figures["statistics"]["mean"]["observed"] == pytest.approx(NORMALS[0].mean() + 3)
    assert result.figures["statistics"]["mean"]["upper"] == NORMALS[1:].mean(axis=1).max()
    assert not result.warnings


def test_failure_message():
    result = run_reproduces([5000], np.arange(1, 1000)[:, None], statistics="mean", level=0.99)
    assert result.headline == "observed mean too high: a wrong mean"
    assert result.message.splitlines() == [
        "the model does not reproduce the data: 1 of 1 statistic outside the joint 99% predictive "
        "intervals",
        "  mean   observed 5000   model 500 (5 to 995)",
        "Likely cause: a wrong mean. A fit nearly always matches the mean, so check the predictive "
        "code for a missing offset or link function, other units, or draws from the prior.",
    ]


def test_pass_message():
    result = run_reproduces([400], np.arange(1, 1000)[:, None], statistics="mean", level=0.99)
    assert result.message.splitlines() == [
        "1 statistic inside the joint 99% predictive intervals",
        "  mean   observed 400   model 500 (5 to 995)",
        "Any value outside these fails. There is no power for a misfit that leaves them unchanged.",
    ]


def test_custom_statistic_detects_what_the_built_in_ones_cannot():
    def trend(y):
        return np.corrcoef(y, np.arange(len(y)))[0, 1]

    ordered = np.sort(NORMALS[0])
    assert mc.assert_reproduces(ordered, NORMALS[1:]).passed
    assert run_reproduces(NORMALS[0], NORMALS[1:], statistics=[trend]).passed
    for statistics, count in (({"trend": trend}, 6), (trend, 6), (["mean", trend], 2)):
        result = run_reproduces(ordered, NORMALS[1:], statistics=statistics)
        assert get_finding(result, "custom_statistic").quantities == ("trend",)
        assert result.headline == "observed trend too high"
        assert len(result.figures["statistics"]) == count


def test_statistic_may_mutate_its_argument():
    assert run_reproduces(NORMALS[0], NORMALS[1:], statistics=lambda y: y.sort() or y[10]).passed


def test_rounding_error_preserves_ties():
    rng = np.random.default_rng(0)
    shuffles = rng.permuted(np.tile(NORMALS[0] + 5, (1000, 1)), axis=1)
    assert_inconclusive("constant_statistics", mc.assert_reproduces, NORMALS[0] + 5, shuffles)
    clipped = NORMALS.clip(-0.3)
    assert run_reproduces(clipped[0], clipped[1:].astype(np.float32)).passed
    assert run_reproduces(clipped[0].astype(np.float32), clipped[1:]).passed


def test_default_level_is_the_highest_that_the_draws_resolve():
    for draws, level in ((499, 0.98), (1999, 0.995), (20_000, 0.999)):
        rows = np.random.default_rng(0).standard_normal((draws, 5))
        assert run_reproduces(rows[0], rows).figures["level"] == pytest.approx(level)
        assert run_reproduces(rows[0] + 10, rows).verdict is mc.Verdict.FAILED
    for rows, level, required_count in ((NORMALS[:498], None, 499), (NORMALS, 0.999, 9999)):
        result = assert_inconclusive(
            "too_few_draws", mc.assert_reproduces, rows[0], rows, level=level
        )
        assert result.findings[0].details["required_count"] == required_count


def test_warns_of_a_value_at_the_end_of_its_interval():
    get_finding(run_reproduces(NORMALS[NORMALS.max(axis=1).argmax()], NORMALS), "near_threshold")


def test_nan_in_the_data_fails():
    result = assert_fails("non_finite", mc.assert_reproduces, NORMALS[0] * np.nan, NORMALS)
    assert result.findings[0].details["indices"] == {"point": 0}


@pytest.mark.parametrize(
    ("overrides", "pattern"),
    [
        ({"predictive": NORMALS.T}, "swapped"),
        ({"level": 95}, "level"),
        ({"statistics": "median"}, "mean, spread"),
        ({"statistics": {"skew": 3}}, "must be a function"),
        ({"statistics": np.sort}, "one number"),
        ({"statistics": {"log": lambda y: np.log(y.min())}}, "'log' is nan for the observed"),
        ({"statistics": {"late": lambda y: y[99]}}, "raised IndexError"),
    ],
)
def test_invalid_arguments_raise(overrides, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_reproduces(**{"observed": NORMALS[0], "predictive": NORMALS} | overrides)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_sd_is_tested_at_extreme_scales(scale):
    predictive = np.random.default_rng(0).normal(size=(2000, 50)) * scale
    assert mc.assert_reproduces(predictive[0], predictive[1:], statistics=["spread"]).passed
    result = run_reproduces(2 * predictive[0], predictive[1:], statistics=["spread"])
    assert get_finding(result, "overdispersed").quantities == ("spread",)
