"""The follow-up that agreement, baseline and density share."""

from collections import Counter
from functools import partial

import numpy as np
import pytest
from chains import run_emcee, simulate_ar1
from outcomes import assert_fails, assert_inconclusive, get_codes, get_finding, run_check
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.stats.sequential import create_stages
from pytest_mcmccheck.stats.slow_component import MAX_HIDDEN_FRACTION, compute_robust_p_value

pytestmark = pytest.mark.filterwarnings("error")
TABLE = {"x": {"mean": 0, "sd": 1}}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def simulate_fit(rng, chain_count=4, shift=0, scale=1, draw_count=4000):
    shape = chain_count, draw_count // chain_count
    return {"x": shift + scale * simulate_ar1(rng, 0.3, shape)}


def create_near_miss(rng):
    """Draws whose mean has z = 4 against ``TABLE``."""
    x = simulate_fit(rng)["x"]
    x = (x - x.mean()) / x.std()
    shift = next(
        shift
        for shift in np.arange(0.07, 0.3, 0.01)
        if run_check(mc.assert_agree, {"x": x + shift}, TABLE).figures["p"] < 1e-3
    )
    return {"x": x + shift}


class CountedRefit:
    def __init__(self, **keywords):
        self.keywords, self.call_count = keywords, 0

    def __call__(self, rng):
        self.call_count += 1
        return simulate_fit(rng, **self.keywords)


def check_density(draws, **keywords):
    return mc.assert_follows_density(
        draws, lambda params: -(params["x"] ** 2) / 2, batched=True, calls=20_000, **keywords
    )


@pytest.fixture(params=["agreement", "baseline", "density"])
def check(request, tmp_path):
    """``check(draws, **keywords)`` tests for a standard normal."""
    if request.param == "agreement":
        return partial(mc.assert_agree, b={"x": stats.norm()})
    if request.param == "density":
        return check_density
    path = tmp_path / "baseline.json"
    mc.assert_baseline(simulate_fit(np.random.default_rng(0), draw_count=40_000), path, update=True)
    return partial(mc.assert_baseline, path=path)


@pytest.mark.parametrize("chain_count", [1, 4])
@pytest.mark.parametrize(
    "fault", [{"shift": 1}, {"shift": -3}, {"shift": 50}, {"scale": 2}, {"scale": 0.1}], ids=str
)
def test_clean_refit_does_not_clear_a_large_error(check, rng, chain_count, fault):
    refit = CountedRefit(chain_count=chain_count)
    result = run_check(check, simulate_fit(rng, chain_count, **fault), refit=refit)
    assert not result.passed
    if chain_count == 4:
        assert result.verdict is mc.Verdict.FAILED
        assert refit.call_count <= 1


@pytest.mark.parametrize("value", [1e6, 30])
def test_clean_refit_does_not_clear_outliers_or_what_a_rejection_masks(rng, value):
    for shift in (0, 0.3):
        draws = simulate_fit(rng, 1, shift)
        draws["x"][:, ::200] = value
        for reference in (TABLE, {"x": stats.norm()}):
            refit = CountedRefit(chain_count=1)
            assert not run_check(mc.assert_agree, draws, reference, refit=refit).passed


def test_failure_tells_an_intermittent_fault_from_a_systematic_one(check, rng):
    draws = simulate_fit(rng, shift=1)
    assert_fails("intermittent_fault", check, draws, refit=simulate_fit)
    assert_fails("refit_replicated", check, draws, refit=CountedRefit(shift=1))


def test_clean_refits_clear_an_error_that_slow_mixing_explains(check, rng):
    result = check(simulate_fit(rng, 1, shift=0.3), refit=CountedRefit(chain_count=1))
    assert "refit_not_replicated" in get_codes(result)


def test_few_chains_without_refit_fail_only_beyond_slow_mixing(check, rng):
    for chain_count in (1, 2):
        draws = simulate_fit(rng, chain_count, shift=0.25, draw_count=10_000)
        assert_inconclusive("unconfirmed_difference", check, draws)
        refit = CountedRefit(chain_count=chain_count, shift=0.25, draw_count=10_000)
        assert_fails("refit_replicated", check, draws, refit=refit)
        assert_fails("location_mismatch", check, simulate_fit(rng, chain_count, shift=1.5))
    assert_fails("location_mismatch", check, simulate_fit(rng, shift=0.25, draw_count=10_000))


def test_reference_of_one_chain_needs_its_own_refit(rng):
    a, b = simulate_fit(rng), simulate_fit(rng, 1, shift=0.4)
    result = assert_inconclusive(
        "unconfirmed_difference", mc.assert_agree, a, b, refit=simulate_fit
    )
    assert "refit_b=" in result.message
    refit_b = CountedRefit(chain_count=1, shift=0.4)
    assert_fails("refit_replicated", mc.assert_agree, a, b, refit_b=refit_b)


def test_one_ensemble_fails_with_a_variance_of_70_percent(rng):
    pytest.importorskip("emcee")
    start = rng.normal(size=(32, 5))
    sampler = run_emcee(rng, lambda x: -(x**2).sum(axis=-1) / 2 / 0.7, start * 0.7**0.5, 3000)
    assert_fails("spread_mismatch", mc.assert_agree, mc.as_draws(sampler), stats.norm())


@pytest.mark.parametrize("shift", [0.2, 3])
def test_opposite_shift_is_no_replication(rng, shift):
    draws = simulate_fit(rng, shift=shift, draw_count=20_000)
    result = run_check(check_density, draws, refit=CountedRefit(shift=-shift, draw_count=20_000))
    assert not result.passed
    assert "refit_replicated" not in get_codes(result)


def test_near_miss_without_refit_passes_with_a_warning(rng):
    result = mc.assert_agree(create_near_miss(rng), TABLE)
    assert get_finding(result, "near_miss").quantities == ("x",)
    assert "pass refit=" in result.warnings[0]


def test_near_miss_fails_only_if_refits_replicate_it(rng):
    draws, refit = create_near_miss(rng), CountedRefit()
    result = assert_fails(
        "location_mismatch", mc.assert_agree, draws, TABLE, refit=CountedRefit(shift=0.13)
    )
    assert result.figures["p"] <= result.alpha
    assert not mc.assert_agree(draws, TABLE, refit=refit).warnings
    assert 1 <= refit.call_count <= 3


def test_error_of_a_fixed_reference_is_not_counted_twice(rng):
    # Every refit replicates the reference's own error of 3.5 standard errors.
    reference = {"x": {"mean": 0.35, "mcse_mean": 0.1}}
    result = mc.assert_agree(simulate_fit(rng), reference, refit=simulate_fit)
    assert "near_miss" in get_codes(result)


@pytest.mark.slow
def test_correct_fits_seldom_refit():
    refit = CountedRefit()
    for rng in map(np.random.default_rng, range(300)):
        mc.assert_agree(simulate_fit(rng), TABLE, refit=refit, rng=rng)
    assert refit.call_count <= 15


@pytest.mark.parametrize("stage_alpha", [2.5e-6, 0.01])
def test_each_stage_spends_the_same_alpha(stage_alpha):
    entry_probability = 1
    for stage in create_stages(stage_alpha, 3):
        assert entry_probability * stage.rejection_level == pytest.approx(stage_alpha)
        entry_probability *= stage.acceptance_level - stage.rejection_level


@pytest.mark.parametrize("chain_count", [1, 2, 4, 16])
def test_robust_p_value_holds_for_a_constant_offset_in_each_chain(rng, chain_count):
    chain_error = 0.03
    means = rng.normal(0, np.hypot(MAX_HIDDEN_FRACTION**0.5, chain_error), (4000, chain_count))
    spread = means.std(axis=1, ddof=1) if chain_count > 1 else np.zeros(len(means))
    errors, effects = np.maximum(spread, chain_error) / chain_count**0.5, abs(means.mean(axis=1))
    p_values = np.array(
        [
            compute_robust_p_value(effect / error, effect, [(chain_count, 1)])
            for effect, error in zip(effects, errors, strict=True)
        ]
    )
    assert 0.02 < np.mean(p_values <= 0.05) < 0.06


def test_refits_are_pooled_for_min_effect(rng):
    draws, refit = simulate_fit(rng), CountedRefit()
    result = assert_inconclusive(
        "insufficient_power", mc.assert_agree, draws, TABLE, min_effect=0.08
    )
    factor = get_finding(result, "insufficient_power").details["factors"][0]
    mc.assert_agree(simulate_fit(rng, draw_count=int(4000 * factor)), TABLE, min_effect=0.08)
    result = mc.assert_agree(draws, TABLE, min_effect=0.08, refit=refit)
    assert result.sensitivity.by_quantity["x"] <= 0.08
    assert "refits_pooled" in get_codes(result)


@pytest.mark.slow
def test_pooled_refits_detect_min_effect():
    refit = CountedRefit(shift=0.07)
    verdicts = Counter(
        run_check(mc.assert_agree, refit(rng), TABLE, min_effect=0.07, refit=refit, rng=rng).verdict
        for rng in map(np.random.default_rng, range(20))
    )
    assert verdicts["failed"] >= 18


@pytest.mark.parametrize(
    ("reference", "min_effect", "remedy"),
    [(TABLE, 0.01, "Give a "), ({"x": {"mean": 0, "ess": 400}}, 0.2, "of b is the limit")],
)
def test_nothing_is_pooled_if_the_limit_cannot_suffice(rng, reference, min_effect, remedy):
    refit = CountedRefit()
    keywords = {"min_effect": min_effect, "refit": refit}
    result = assert_inconclusive(
        "insufficient_power", mc.assert_agree, simulate_fit(rng), reference, **keywords
    )
    assert remedy in result.message
    assert refit.call_count <= 3  # for a near miss


def test_both_fits_are_pooled(rng):
    fits = simulate_fit(rng), simulate_fit(rng)
    result = mc.assert_agree(*fits, min_effect=0.12, refit=simulate_fit, refit_b=simulate_fit)
    assert min(result.figures["ess_a"], result.figures["ess_b"]) > 4000


def test_default_min_effect_covers_every_quantity(rng):
    draws = {name: rng.normal(size=(4, 1000)) for name in "xyz"}
    reference = {"x": {"mean": 0}, "y": {"mean": 0}, "z": {"mean": 0, "ess": 20}}
    result = assert_inconclusive("insufficient_power", mc.assert_agree, draws, reference)
    assert get_finding(result, "insufficient_power").quantities == ("z",)
    assert [*result.sensitivity.by_quantity] == ["x", "y", "z"]
    assert mc.assert_agree(draws, reference, min_effect=2).passed


def test_rare_events_and_a_large_tolerance_meet_the_default_min_effect(rng):
    a, b = rng.random((2, 4, 1000, 40)) < np.geomspace(1e-4, 0.5, 40)
    a[0, 0] = True  # A quantity that never moves is inconclusive for another reason.
    assert mc.assert_agree(a, b).sensitivity.worst <= 1
    assert mc.assert_agree(simulate_fit(rng), TABLE, tolerance=2).passed


def test_update_records_enough_runs_for_min_effect(rng, tmp_path):
    path = tmp_path / "baseline.json"
    check = partial(mc.assert_baseline, path=path, min_effect=0.1)
    assert_inconclusive("not_recorded_imprecise", check, simulate_fit(rng), update=True)
    mc.assert_baseline(simulate_fit(rng), path, update=True)
    result = assert_inconclusive("insufficient_power", check, simulate_fit(rng), refit=simulate_fit)
    assert "of the baseline is the limit" in result.message
    assert "--mcmccheck-update" in result.message
    assert check(simulate_fit(rng), update=True, refit=simulate_fit).figures["written"]
    assert check(simulate_fit(rng), refit=simulate_fit).sensitivity.worst <= 0.1


def test_baseline_detects_outliers_and_ignores_rounding_noise(rng, tmp_path):
    def simulate_centred_fit():
        x = rng.normal(size=(4, 1000, 5))
        x -= x.mean(axis=-1, keepdims=True)
        return {"x": x, "total": x.sum(axis=-1)}

    path = tmp_path / "baseline.json"
    mc.assert_baseline(simulate_centred_fit(), path, update=True)
    mc.assert_baseline(draws := simulate_centred_fit(), path)
    draws["x"][:, ::200, 0] = 1e6
    assert_fails("outlier_mismatch", mc.assert_baseline, draws, path)


def test_update_does_not_record_an_intermittent_fault(rng, tmp_path):
    path = tmp_path / "baseline.json"
    mc.assert_baseline(simulate_fit(rng), path, update=True)
    content, draws = path.read_bytes(), simulate_fit(rng, shift=1)
    assert_fails(
        "intermittent_fault", mc.assert_baseline, draws, path, update=True, refit=simulate_fit
    )
    assert path.read_bytes() == content
