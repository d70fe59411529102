"""Memory bounds and size limits of the invariance, band code and calibration checks."""

import tracemalloc
from dataclasses import replace

import band_functions as bands
import numpy as np
import pytest
from kernels import make_ar1_kernel
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.band_code import curve_summary
from pytest_mcmccheck.checks.calibration import refit
from pytest_mcmccheck.checks.invariance import analysis, chunking, residuals
from pytest_mcmccheck.checks.shared.assertion import get_result
from pytest_mcmccheck.core import context
from pytest_mcmccheck.stats import chunks
from pytest_mcmccheck.strategies import BandExample, Posterior

pytestmark = pytest.mark.filterwarnings("error")

CHUNK_VALUES = 20_000
PILOT_BYTES_PER_VALUE = 2000 * 8


def use_small_chunks(monkeypatch):
    """Scale the chunks down, so that inputs of many chunks are quick."""
    for module, name in [
        (chunks, "MAX_CHUNK_VALUES"),
        (chunking, "MAX_CHUNK_VALUES"),
        (chunking, "MAX_DATA_VALUES"),
        (refit, "MAX_CHUNK_VALUES"),
        (analysis, "MAX_BLOCK_VALUES"),
        (curve_summary, "MAX_CURVE_VALUES"),
    ]:
        monkeypatch.setattr(module, name, CHUNK_VALUES)


@pytest.fixture
def small_chunks(monkeypatch):
    use_small_chunks(monkeypatch)


def measure_peak(check, *arguments, **keywords):
    """The check's result and its peak allocation in bytes."""
    tracemalloc.start()
    try:
        return get_result(check, *arguments, **keywords), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def make_normal_model(point_count, sd_ratio=1.0, *, batched=True):
    """One mean with ``point_count`` observations, and a Gibbs step."""

    def simulate(rng, *count):
        mean = rng.normal(size=(*count, 1))
        return {"mean": mean}, {"y": rng.normal(mean, 1, (*count, point_count))}

    def step(rng, params, data):
        mean = data["y"].sum(axis=-1, keepdims=True) / (point_count + 1)
        return {"mean": rng.normal(mean, sd_ratio / (point_count + 1) ** 0.5)}

    def log_prob(params, data):
        return -(params["mean"][..., 0] ** 2 + ((data["y"] - params["mean"]) ** 2).sum(axis=-1)) / 2

    return {"step": step, "simulate": simulate, "log_prob": log_prob, "batched": batched}


def test_running_moments_equal_those_of_all_rows():
    rows, moments = np.random.default_rng(0).normal(1e6, 1, (100, 3)), chunks.RunningMoments()
    for chunk in chunks.iter_slices(len(rows), 33):
        moments.add_rows(rows[chunk])
    np.testing.assert_allclose([moments.mean, moments.variance], [rows.mean(0), rows.var(0)])


@pytest.mark.slow
@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize(("sd_ratio", "verdict"), [(1, "passed"), (1.5, "failed")])
def test_invariance_verdict_with_data_in_chunks(small_chunks, batched, sd_ratio, verdict):
    functions = make_normal_model(1000, sd_ratio, batched=batched)
    assert get_result(mc.assert_invariant, **functions, budget=500, rng=0).verdict == verdict


@pytest.mark.slow
def test_invariance_memory_does_not_grow_with_the_data(small_chunks):
    peaks = [
        measure_peak(mc.assert_invariant, **make_normal_model(count), budget=50, rng=0)[1]
        for count in (300, 2000)
    ]
    assert peaks[1] - peaks[0] < 0.1 * PILOT_BYTES_PER_VALUE * (2000 - 300)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(600,), (60, 10)])
@pytest.mark.parametrize(("sd_ratio", "verdict"), [(1, "passed"), (2, "failed")])
def test_invariance_holds_one_copy_of_the_pilot_points(small_chunks, shape, sd_ratio, verdict):
    functions = make_ar1_kernel(shape=shape, sd_ratio=sd_ratio)
    result, peak = measure_peak(mc.assert_invariant, **functions, budget=1000, rng=0)
    assert result.verdict == verdict
    assert peak < 1.5 * PILOT_BYTES_PER_VALUE * 600


def test_column_chunks_do_not_change_the_invariance_figures(monkeypatch):
    def compute_figures():
        return get_result(mc.assert_invariant, **make_normal_model(20), budget=500, rng=0).figures

    expected = dict(compute_figures())
    monkeypatch.setattr(chunks, "MAX_CHUNK_VALUES", 1)
    assert dict(compute_figures()) == pytest.approx(expected)


@pytest.mark.parametrize(("sd_ratio", "verdict"), [(1, "passed"), (1.5, "failed")])
def test_invariance_verdict_with_principal_component_regression(monkeypatch, sd_ratio, verdict):
    monkeypatch.setattr(residuals, "MAX_SLOPES", 10)
    functions = make_normal_model(100, sd_ratio) | {"log_prob": None}
    assert get_result(mc.assert_invariant, **functions, budget=1000, rng=0).verdict == verdict


def test_workers_get_a_bounded_number_of_blocks_at_once(monkeypatch):
    batch_lengths = []

    def map_eagerly(function, tasks):
        batch_lengths.append(len(tasks))
        return iter([function(task) for task in tasks])

    def run_check():
        with context.use_context(replace(context.get_context(), map=map_eagerly)):
            return get_result(mc.assert_invariant, **make_ar1_kernel(), budget=8000, rng=0)

    expected = run_check()
    assert max(batch_lengths) > 1
    batch_lengths.clear()
    monkeypatch.setattr(analysis, "MAX_PENDING_VALUES", 1)
    assert run_check().figures == expected.figures
    assert set(batch_lengths) == {1}


@pytest.mark.parametrize(
    ("parameter_count", "data_size", "message"),
    [(40_001, 1, "40,001 parameters.* 40,000"), (1, 4_000_001, "4,000,001 data.* 4,000,000")],
)
def test_invariance_rejects_an_oversized_replica_early(parameter_count, data_size, message):
    calls = []

    def simulate(rng):
        calls.append(rng)
        return np.zeros(parameter_count), np.zeros(data_size)

    with pytest.raises(mc.InputError, match=message):
        mc.assert_invariant(lambda rng, params, data: params, simulate)
    assert len(calls) <= 3


@pytest.mark.parametrize("batched", [True, False])
def test_shared_data_do_not_count_towards_the_limit(small_chunks, batched):
    covariates = np.broadcast_to(1.0, 3 * CHUNK_VALUES)
    result = mc.assert_invariant(
        lambda rng, params, data: rng.normal(size=params.shape),
        lambda rng, *count: (rng.normal(size=(*count, 1)), covariates),
        batched=batched,
        budget=500,
    )
    assert result.passed


BAND_EXAMPLE = BandExample(Posterior(1000, correlation=-0.9), "line", drifting=True)
LONG_GRID = np.linspace(0.5, 5, 1000)


def compute_subsampled_band(rng, samples, model, x, level, *, noise=None, tail_ratio=1):
    """A band from 200 draws, whose own arrays are small."""
    curves = bands.evaluate_curves(rng.choice(samples, 200), model, x)
    values = noise(curves).rvs(random_state=rng) if noise else curves
    return bands.compute_interval(values, 1 - tail_ratio * (1 - level))


@pytest.mark.parametrize("noise", [None, stats.poisson], ids=["credible", "predictive"])
@pytest.mark.parametrize(
    ("tail_ratio", "verdict"), [(1, "passed"), pytest.param(6, "failed", marks=pytest.mark.slow)]
)
def test_band_code_does_not_hold_all_curves(small_chunks, noise, tail_ratio, verdict):
    def band(*arguments):
        return compute_subsampled_band(*arguments, noise=noise, tail_ratio=tail_ratio)

    example = replace(BAND_EXAMPLE, posterior=Posterior(4000))
    keywords = {"x": LONG_GRID, "noise": noise, "example": example, "rng": 0}
    result, peak = measure_peak(mc.assert_band_code, band, **keywords)
    assert result.verdict == verdict
    assert peak < 8 * 4000 * len(LONG_GRID)


@pytest.mark.parametrize(
    ("band", "keywords"),
    [
        (bands.plotting_helper, bands.FIXED_INPUTS),
        (bands.parameter_percentiles, bands.FIXED_INPUTS),
        (bands.shuffled_parameters, {"model": lambda x, a, b: a + b * x, "x": bands.TIMES}),
        (bands.poisson_band, bands.COUNTS | {"x": bands.TIMES}),
        pytest.param(
            bands.gaussian_counts, bands.COUNTS | {"x": bands.TIMES}, marks=pytest.mark.slow
        ),
    ],
)
def test_chunks_do_not_change_the_band_result(monkeypatch, band, keywords):
    expected = get_result(mc.assert_band_code, band, **keywords, example=BAND_EXAMPLE, rng=0)
    use_small_chunks(monkeypatch)
    result = get_result(mc.assert_band_code, band, **keywords, example=BAND_EXAMPLE, rng=0)
    assert (result.message, result.figures) == (expected.message, expected.figures)


def test_shrinking_does_not_hold_the_arrays_of_band_code_that_raises():
    array_bytes = 20_000_000

    def band(rng, samples, model, x, level):
        workspace = np.empty(array_bytes, dtype=np.uint8)
        if len(samples) > 100:
            raise ValueError(f"{len(workspace)} bytes are too few")
        return bands.vectorized_band(rng, samples, model, x, level)

    result, peak = measure_peak(mc.assert_band_code, band, rng=0)
    assert result.headline == "it raises ValueError"
    assert peak < 2 * array_bytes


def test_noise_that_pools_draws_is_rejected_in_chunks(small_chunks):
    with pytest.raises(mc.InputError, match=r"scale from other draws.* 20,000 .* 1,000 points"):
        mc.assert_band_code(
            bands.gaussian_band, noise=lambda curves: stats.norm(curves, curves.std()), x=LONG_GRID
        )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"x": np.ones(100_001)}, "100,001 points.* 100,000"),
        ({"x": np.ones((100_001, 1)), "model": lambda x, a: a * x[:, 0]}, "100,001 points"),
        ({"samples": np.ones((2, 2001)), "model": np.add}, "2,001 parameters.* 2,000"),
    ],
)
def test_band_code_rejects_an_oversized_input(keywords, message):
    with pytest.raises(mc.InputError, match=message):
        mc.assert_band_code(bands.vectorized_band, **keywords)


def test_calibration_repeats_batched_data_in_chunks(monkeypatch):
    point_count = 10_000
    functions = make_normal_model(point_count)
    del functions["step"]

    def fit(rng, data):
        precision = point_count + 1
        return {"mean": rng.normal(data["y"].sum() / precision, precision**-0.5, (2, 200, 1))}

    expected = get_result(mc.assert_calibrated, fit, **functions, simulations=20, rng=0)
    use_small_chunks(monkeypatch)
    result, peak = measure_peak(mc.assert_calibrated, fit, **functions, simulations=20, rng=0)
    assert result.figures["p_values"] == expected.figures["p_values"]
    assert peak < 8 * point_count * refit.MAX_RANKED_DRAWS


def make_fixed_target(parameter_count):
    return {
        "fit": lambda rng, data: rng.standard_normal((1, 60, parameter_count)),
        "simulate": lambda rng: (rng.standard_normal(parameter_count), None),
    }


@pytest.mark.slow
def test_calibration_keeps_under_100_bytes_for_each_rank(small_chunks):
    functions = make_fixed_target(1000)
    result, peak = measure_peak(mc.assert_calibrated, **functions, simulations=300, rng=0)
    assert result.figures["simulations"] == 300
    assert peak < 100 * 1000 * 300


def test_calibration_rejects_too_many_ranks():
    with pytest.raises(mc.InputError, match=r"10,001,000 ranks.* 10,000,000"):
        mc.assert_calibrated(**make_fixed_target(1000), simulations=10_001)
