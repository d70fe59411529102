"""The published decay run, to the digits that it shows. Its random numbers come in one order."""

from types import SimpleNamespace

import numpy as np
import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import decay
from pytest_mcmccheck.reference_impls.decay.bands import central_interval


@pytest.fixture(scope="module")
def run():
    rng = np.random.default_rng(93)
    t = np.arange(60) + 0.5
    data = decay.Counts(t, rng.poisson(decay.rate(t, 40, 10, 3)))
    sampler = decay.run_sampler(rng, data, move_seed=93)
    draws = decay.trimmed(sampler, data)
    # The published row numbers count through the walkers of each step in turn.
    flat = draws["x"].swapaxes(0, 1).reshape(-1, 3)
    samples = flat[rng.choice(len(flat), 4000, replace=False)]
    rng_state = rng.bit_generator.state
    predictive_band = decay.predictive_band(rng, samples, decay.rate, t, 0.95)
    rng.bit_generator.state = rng_state
    predictive = decay.predict(rng, samples, data)
    full_chain = sampler.get_chain(flat=True)
    with_burn_in = full_chain[rng.choice(len(full_chain), 4000, replace=False)]
    curves = decay.curves(samples, t)
    return SimpleNamespace(
        data=data,
        sampler=sampler,
        draws=draws,
        flat=flat,
        samples=samples,
        curves=curves,
        credible_band=decay.credible_band(rng, samples, decay.rate, t, 0.95),
        predictive_band=predictive_band,
        predictive=predictive,
        burn_in_band=decay.credible_band(rng, with_burn_in, decay.rate, t, 0.95),
        gaussian=curves + np.sqrt(curves) * rng.standard_normal(curves.shape),
    )


def round_last_edges(band, digits):
    return [round(edge[-1], digits) for edge in band]


def test_the_bundled_counts_are_the_published_ones(run):
    np.testing.assert_array_equal(decay.example_counts().t, run.data.t)
    np.testing.assert_array_equal(decay.example_counts().y, run.data.y)


def test_discard_thin_and_rows(run):
    assert (run.draws.discard, run.draws.thin, len(run.flat)) == (229, 22, 6912)
    independent = len(run.flat) * run.draws.thin / run.sampler.get_autocorr_time().max()
    assert round(independent, -2) == 3300


def test_band_widths(run):
    credible, predictive = (
        upper - lower for lower, upper in (run.credible_band, run.predictive_band)
    )
    assert credible[[0, -1]].round(1).tolist() == [11.4, 2.1]
    assert predictive[[0, -1]].round(1).tolist() == [28.0, 8.0]


def test_points_outside(run):
    figures = mc.assert_band_coverage(run.data.y, run.predictive).figures
    assert (figures["outside"], figures["points"]) == (2, 60)
    assert (round(figures["expected"], 1), round(figures["spread"], 1)) == (2.0, 1.4)
    assert [round(100 * p, 1) for p in figures["chance_outside"]] == [1.4, 4.7]


def test_correlation_of_half_life_and_background(run):
    assert round(np.corrcoef(run.flat.T)[1, 2], 2) == -0.84


def test_pitfall_of_the_parameters_percentiles(run):
    band = [decay.curves(point, run.data.t) for point in central_interval(run.flat, 0.95)]
    assert round_last_edges(band, 1) == [1.5, 6.2]
    assert round_last_edges(run.credible_band, 1) == [2.6, 4.7]


def test_pitfall_of_the_median_parameters(run):
    median_curve = decay.curves(np.median(run.samples, axis=0), run.data.t)
    assert round(np.abs(median_curve - np.median(run.curves, axis=0)).max(), 2) == 0.05


def test_pitfall_of_burn_in(run):
    assert (
        round_last_edges(run.burn_in_band, 2)[1],
        round_last_edges(run.credible_band, 2)[1],
    ) == (4.79, 4.68)


def test_pitfall_of_gaussian_noise(run):
    assert round_last_edges(central_interval(run.gaussian, 0.95), 2)[0] == -0.29
