from dataclasses import replace
from functools import partial

import pytest
from outcomes import get_codes, get_finding, run_check

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym
from pytest_mcmccheck.reference_impls.bym.faults import FULL_RANK_SWEEP

pytestmark = pytest.mark.parametrize(
    "sweep", [bym.PLAIN_SWEEP, bym.FULL_SWEEP], ids=["plain", "full"]
)


def check_sweep(sweep, data, seed, tuning=None):
    return run_check(
        mc.assert_invariant,
        partial(bym.step, sweep=sweep, tuning=tuning),
        partial(bym.simulate_prior, like=data),
        log_prob=bym.log_prob,
        batched=True,
        budget=10_000,
        rng=seed,
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_sweep_passes_on_an_island_and_two_larger_components(
    sweep, informative_prior_data, seed
):
    result = check_sweep(sweep, informative_prior_data, seed)
    assert result.passed, result


def test_the_sweep_passes_with_several_rounds(sweep, informative_prior_data):
    result = check_sweep(
        sweep,
        informative_prior_data,
        3,
        replace(bym.Tuning.from_data(informative_prior_data), leapfrog_steps=2, rounds=3),
    )
    assert result.passed, result


@pytest.mark.parametrize("seed", range(3))
def test_a_rank_of_n_in_the_update_of_tau_u_fails(sweep, informative_prior_data, seed):
    result = check_sweep(replace(sweep, tau_u=FULL_RANK_SWEEP.tau_u), informative_prior_data, seed)
    assert result.verdict == "failed"
    finding = get_finding(result, "not_invariant")
    assert finding.quantities[0] == "tau_u"
    assert finding.effect_size > 0
    assert "wrong_mean" in get_codes(result)
