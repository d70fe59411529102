"""Each known bug in a BYM fit fails, with a finding that identifies it."""

import pytest
from outcomes import assert_fails, get_codes, get_finding

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym
from pytest_mcmccheck.reference_impls.bym import faults

pytestmark = pytest.mark.slow


def test_a_short_unthinned_plain_run_fails(linked_data):
    draws = bym.fit_gibbs(5, linked_data, sweep=bym.PLAIN_SWEEP, chains=4, tune=1000, draws=1500)
    with pytest.raises(mc.CheckFailed) as error_info:
        mc.assert_converged(draws)
    finding = error_info.value.result.findings[0]
    assert finding.code in ("low_ess", "high_rhat")
    assert finding.suggestions["run_longer"] > 1
    result = assert_fails("low_efficiency", mc.assert_thinning_sufficient, draws)
    suggestions = get_finding(result, "low_efficiency").suggestions
    assert min(suggestions["thin_to"], suggestions["run_longer"]) > 1


def test_fits_of_different_graphs_are_not_compared(gibbs_island, gibbs_linked):
    with pytest.raises(mc.InputError, match=r"graph: 1 edge only in b: 25007 . 25019"):
        mc.assert_agree(gibbs_island, gibbs_linked)


def test_a_prior_on_icars_sigma_fails(linked_data, gibbs_linked):
    pytest.importorskip("pymc")
    draws = faults.fit_with_prior_on_sigma(6, linked_data, draws=1000, thin=1)
    with pytest.raises(mc.CheckFailed, match=r"tau_u +(mean|median) \S+ sd too low") as error_info:
        mc.assert_agree(draws, gibbs_linked)
    # Without nutpie this model mixes too badly for error bars, and fails as a large discrepancy.
    codes = get_codes(error_info.value.result)
    assert {"likely_different_model", "likely_mismatched_inputs"} & set(codes)


def test_a_scaled_acceptance_ratio_fails_although_the_means_correlate(linked_data, gibbs_linked):
    draws = faults.fit_with_scaled_acceptance(7, linked_data)
    result = assert_fails("likely_acceptance_error", mc.assert_agree, draws, gibbs_linked)
    assert get_finding(result, "spread_mismatch").effect_size > 0
    assert result.figures["correlation_of_means"] > 0.999


def test_the_plain_sweep_without_that_fault_passes(linked_data, gibbs_linked):
    draws = bym.fit_gibbs(
        7, linked_data, sweep=bym.PLAIN_SWEEP, chains=4, tune=2000, draws=2000, thin=10
    )
    mc.assert_thinning_sufficient(draws)
    mc.assert_agree(draws, gibbs_linked)
