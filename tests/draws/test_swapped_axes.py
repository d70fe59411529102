"""Swapped axes with a plausible shape, and correct axes with an unusual shape."""

import numpy as np
import pytest
from chains import run_metropolis, simulate_ar1
from outcomes import get_finding, run_check

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(20)


@pytest.mark.parametrize("correlation", [0.8, 0.99])
@pytest.mark.parametrize("shape", [(1, 100, 500), (300, 200, 3)], ids=["quantity", "walker"])
def test_draws_on_the_first_axis_are_rejected(shape, correlation):
    for seed in SEEDS:
        chains = simulate_ar1(np.random.default_rng(seed), correlation, shape)
        with pytest.raises(mc.InputError, match=r"adjacent chains.*swapped"):
            mc.as_draws(chains.swapaxes(0, 1).squeeze())


@pytest.mark.parametrize("correlation", [0, 0.9])
@pytest.mark.parametrize("quantity_count", [10, 200])
def test_draws_on_the_last_axis_are_rejected(quantity_count, correlation):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        chains = simulate_ar1(rng, correlation, (4, 1000, quantity_count))
        chains += 5 * rng.standard_normal(quantity_count)
        with pytest.raises(mc.InputError, match=r"np.moveaxis\(values, 2, 1\)"):
            mc.as_draws(chains.swapaxes(1, 2))


def test_an_ambiguous_layout_adds_a_note_to_the_result():
    # This is also what independent draws of a stationary time series look like.
    chains = simulate_ar1(np.random.default_rng(0), 0.95, (4, 1200, 1000)).swapaxes(1, 2)
    note = get_finding(mc.assert_thinning_sufficient(chains), "input_note")
    assert "axis 2 looks more like draws" in note.details["text"]
    assert not mc.as_draws(chains, axes=("chain", "draw")).notes


def test_more_quantities_than_draws_fail_with_a_note():
    rng = np.random.default_rng(0)
    table = rng.standard_normal((100, 500)) + 5 * rng.standard_normal(500)
    result = run_check(mc.assert_converged, table)
    assert result.verdict is mc.Verdict.FAILED
    assert "axes are swapped" in get_finding(result, "input_note").details["text"]


@pytest.mark.parametrize(
    "simulate_chains",
    [
        lambda rng: simulate_ar1(rng, 0, (4, 100, 300)),
        lambda rng: simulate_ar1(rng, -0.9, (32, 100, 300)),
        lambda rng: simulate_ar1(rng, 0.99, (32, 100, 300)),
        lambda rng: simulate_ar1(rng, 0, (16, 64)),
        lambda rng: simulate_ar1(rng, 0, (32, 100, 300)) > 1,
        lambda rng: simulate_ar1(rng, 0, (4, 100, 1)) + np.linspace(0, 30, 300),
        lambda rng: simulate_ar1(rng, 0, (4, 100, 300)) + np.linspace(30, 0, 100)[:, None],
        lambda rng: simulate_ar1(rng, 0.5, (32, 100)) + 10 * np.arange(32)[:, None],
        lambda rng: run_metropolis(rng, lambda x: -(x**2), np.linspace(-9, 9, 32), 1, 100),
    ],
    ids=[
        "wide",
        "antithetic",
        "slow",
        "many chains",
        "binary",
        "curves",
        "drift",
        "modes",
        "sorted starts",
    ],
)
def test_correct_axes_get_no_note(simulate_chains):
    for seed in SEEDS:
        assert not mc.as_draws(simulate_chains(np.random.default_rng(seed))).notes
