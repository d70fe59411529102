"""Invariances of the diagnostics."""

import numpy as np
import pytest
from chains import simulate_ar1
from hypothesis import given, settings
from hypothesis import strategies as st

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")
deterministic = settings(derandomize=True, database=None, max_examples=60, deadline=None)
UNITLESS = ("rhat", "ess_bulk", "ess_tail", "ess_mean", "ess_sd", "tau")
IN_DATA_UNITS = ("sd", "mcse_mean", "mcse_sd")


@st.composite
def generate_chains(draw):
    """Chains of an odd total length on a binary grid, so that rounding makes or breaks no tie."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = (draw(st.sampled_from([1, 3, 5])), 2 * draw(st.integers(10, 150)) + 1, 2)
    values = simulate_ar1(rng, draw(st.floats(-0.8, 0.99)), shape)
    values += draw(st.sampled_from([0, 3])) * rng.standard_normal((shape[0], 1, 2))
    return np.round(values * 2**20) / 2**20


def assert_diagnostics_close(actual, expected, scale=1, rtol=1e-9):
    for name in (*UNITLESS, *IN_DATA_UNITS):
        unit = scale if name in IN_DATA_UNITS else 1
        np.testing.assert_allclose(
            getattr(actual, name) / unit, getattr(expected, name), rtol=rtol, err_msg=name
        )


@deterministic
@given(generate_chains(), st.integers(-996, 996), st.integers(1, 999))
def test_scale(values, exponent, factor):
    scale = np.ldexp(float(factor), exponent)
    original, scaled = mc.diagnostics(values), mc.diagnostics(values * scale)
    assert_diagnostics_close(scaled, original, scale)
    np.testing.assert_allclose(scaled.mean / scale, original.mean, atol=1e-12)


@deterministic
@given(generate_chains(), st.integers(-(10**9), 10**9))
def test_shift(values, shift):
    original, shifted = mc.diagnostics(values), mc.diagnostics(values + shift)
    # A mean near 1e9 is itself rounded to 1e-7.
    assert_diagnostics_close(shifted, original, rtol=1e-4)
    np.testing.assert_allclose(shifted.mean - shift, original.mean, atol=1e-5)


@deterministic
@given(generate_chains(), st.integers(-(2**62), 2**62))
def test_shift_of_integers(values, shift):
    counts = (values * 2**20).astype(np.int64)
    assert_diagnostics_close(mc.diagnostics(counts + shift), mc.diagnostics(counts), rtol=1e-4)


@deterministic
@given(generate_chains(), st.sampled_from(["chain", "walker"]), st.data())
def test_order_of_chains(values, row_axis, data):
    order = data.draw(st.permutations(range(len(values))))
    tables = (
        mc.diagnostics(mc.as_draws(x, axes=(row_axis, "draw"))) for x in (values[order], values)
    )
    assert_diagnostics_close(*tables)
