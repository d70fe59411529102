import numpy as np
import pytest
from chains import simulate_ar1
from outcomes import assert_fails, get_codes, get_finding, run_check

import pytest_mcmccheck as mc
from pytest_mcmccheck.core.context import Context, Settings, use_context

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(10)


def assert_thinning_fails(code, draws, **keywords):
    return assert_fails(code, mc.assert_thinning_sufficient, draws, **keywords)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_long_autocorrelated_run_needs_thinning_only_if_efficiency_is_set(seed):
    draws = simulate_ar1(np.random.default_rng(seed), 0.98, (4, 40_000))
    assert not mc.assert_thinning_sufficient(draws).findings
    result = assert_thinning_fails("low_efficiency", draws, efficiency=0.05)
    assert "run_longer" not in result.figures
    assert result.findings[0].suggestions == {"thin_to": result.figures["thin_to"]}
    thinned = mc.as_draws(draws, thin=result.figures["thin_to"])
    assert mc.assert_thinning_sufficient(thinned, efficiency=0.05).passed


def test_the_projects_efficiency_is_a_requirement():
    draws = simulate_ar1(np.random.default_rng(0), 0.98, (4, 40_000))
    with use_context(Context(settings=Settings(efficiency=0.05))):
        assert_thinning_fails("low_efficiency", draws)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_short_efficient_run_needs_only_the_suggested_length(seed):
    rng = np.random.default_rng(seed)
    result = assert_thinning_fails("low_ess", simulate_ar1(rng, 0.5, (4, 150)))
    assert "thin_to" not in result.figures
    assert result.findings[0].suggestions == {"run_longer": result.figures["run_longer"]}
    longer_draws = simulate_ar1(rng, 0.5, (4, 150 * result.figures["run_longer"]))
    assert mc.assert_thinning_sufficient(longer_draws).passed


def test_the_suggested_interval_includes_thinned_by():
    draws = simulate_ar1(np.random.default_rng(0), 0.97)
    plain = assert_thinning_fails("low_efficiency", draws)
    thinned = assert_thinning_fails("low_efficiency", draws, thinned_by=10)
    assert thinned.figures["thin_to"] == 10 * plain.figures["thin_to"]
    expected = {key: thinned.figures[key] for key in ("thin_to", "run_longer")}
    assert get_finding(thinned, "low_efficiency").suggestions == expected


def test_the_message_of_a_failure():
    draws = simulate_ar1(np.random.default_rng(0), 0.97)
    assert run_check(mc.assert_thinning_sufficient, draws, thinned_by=10).message == (
        "thin by 80 and run 15 times longer (min ESS 40); now at thin 10\n"
        "  x   ESS 40   0.01 per draw\n"
        "Thin more: the ESS per kept draw is 0.01, below efficiency=0.05. Thin by 80 instead of "
        "10.\nRun longer: the ESS is below ess=400, and thinning never increases it. Run 15 times "
        "as many transitions."
    )


def test_thinning_is_not_suggested_for_chains_that_disagree():
    draws = simulate_ar1(np.random.default_rng(0), 0.2)
    draws[0] += 3
    assert "thinning_ineffective" in get_codes(assert_thinning_fails("chain_disagreement", draws))


def test_constants_are_ignored_unless_everything_is_constant():
    varying = simulate_ar1(np.random.default_rng(0), 0.2)
    assert mc.assert_thinning_sufficient({"a": varying, "one": np.ones_like(varying)}).passed
    assert_thinning_fails("constant_draws", np.ones((4, 1000)))


def test_burn_in_is_reported_instead_of_thinning():
    draws = np.random.default_rng(0).normal(size=(4, 1000))
    draws[:, :30] += 10
    assert_thinning_fails("burn_in", draws)
    assert mc.assert_thinning_sufficient(mc.as_draws(draws, discard=30)).passed


def test_the_error_for_thin_suggests_thinned_by():
    with pytest.raises(mc.InputError, match="Did you mean thinned_by="):
        mc.assert_thinning_sufficient([0.0, 1.0], thin=10)
