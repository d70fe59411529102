"""Every check, given invalid, unusual and extreme input."""

import time
import tracemalloc

import numpy as np
import pytest
from chains import simulate_ar1
from outcomes import assert_fails, assert_inconclusive, get_finding, run_check
from scipy import stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")


def simulate_chains(seed=0, shape=(4, 1000, 2)):
    return simulate_ar1(np.random.default_rng(seed), 0.2, shape)


def get_input_error(check, *arguments):
    with pytest.raises(mc.InputError) as caught:
        check(*arguments)
    return str(caught.value)


def get_failure(code, check, *arguments):
    """The finding of this code, with which the check must fail."""
    return get_finding(assert_fails(code, check, *arguments), code)


def assert_non_finite_at(finding, quantity, value, row_name, draw):
    assert finding.quantities == (quantity,)
    assert (finding.details["row_name"], finding.details["indices"]) == (row_name, {"draw": draw})
    np.testing.assert_equal(finding.details["value"], value)


def check_as_sample(draws):
    return mc.assert_agree(draws, simulate_chains(1))


def check_as_reference(draws):
    return mc.assert_agree(simulate_chains(1), draws)


CHAIN_CHECKS = [
    mc.assert_converged,
    mc.assert_thinning_sufficient,
    check_as_sample,
    check_as_reference,
]


class TestInputsThatArviZMisjudges:
    """Inputs that ArviZ 1.3's ``diagnose`` passes, misjudges or cannot take."""

    def test_all_nan(self):
        finding = get_failure("non_finite", mc.assert_converged, np.full((4, 1000, 2), np.nan))
        assert finding.details["count"] == finding.details["total_count"] == 8000

    def test_one_inf(self):
        draws = simulate_chains()
        draws[3, 999, 0] = np.inf
        finding = get_failure("non_finite", mc.assert_converged, draws)
        assert_non_finite_at(finding, "x[0]", np.inf, "chain 3", 999)

    def test_a_constant(self):
        assert_fails("constant_draws", mc.assert_converged, np.full((4, 1000), 0.3))

    def test_a_single_chain(self):
        chain = simulate_chains(shape=(1, 4000))
        assert mc.assert_converged(chain).findings[0].code == "single_chain"
        assert_fails("chain_disagreement", mc.assert_converged, chain + np.linspace(0, 3, 4000))

    @pytest.mark.parametrize("chain_count", [2, 3])
    def test_three_draws_of_chains_100_apart(self, chain_count):
        draws = simulate_chains(shape=(chain_count, 3)) + 100 * np.arange(chain_count)[:, None]
        result = assert_inconclusive("too_few_draws", mc.assert_converged, draws)
        assert get_finding(result, "too_few_draws").details["draw_count"] == 3

    @pytest.mark.parametrize("check", [mc.assert_converged, mc.assert_thinning_sufficient])
    def test_four_copies_of_one_chain(self, check):
        assert_fails("duplicate_chains", check, simulate_chains()[[0, 0, 0, 0]])

    def test_a_short_warm_up_that_makes_the_sd_two_and_a_half(self):
        draws = simulate_chains(shape=(4, 1000))
        draws[:, :10] += np.linspace(39, 0, 10)
        assert draws.std() == pytest.approx(2.5, abs=0.1)
        assert_fails("burn_in", mc.assert_converged, draws)

    def test_424_of_1000_transitions_at_the_depth_limit(self, corpus):
        files = corpus / "chains" / "cmdstan_treedepth" / "*.csv"
        finding = get_failure("tree_depth_limit", mc.assert_converged, files)
        assert finding.severity == "failure"
        assert (finding.details["count"], finding.details["total_count"]) == (424, 1000)

    def test_swapped_axes(self):
        slow = simulate_ar1(np.random.default_rng(0), 0.995)
        assert mc.diagnostics(slow).ess_bulk < 30
        assert "swapped" in get_input_error(mc.assert_converged, slow.T)

    def test_booleans(self):
        indicators = np.random.default_rng(0).random((4, 1000)) < 0.3
        assert mc.assert_converged(indicators).passed
        assert mc.diagnostics(indicators).mcse_mean == pytest.approx(np.sqrt(0.21 / 4000), rel=0.1)

    @pytest.mark.parametrize("scale", [1e300, 1e-17, 1e-300])
    def test_extreme_scales(self, scale):
        mcse = mc.diagnostics(simulate_chains() * scale).mcse_mean
        np.testing.assert_allclose(mcse / scale, mc.diagnostics(simulate_chains()).mcse_mean)


# Each keeps the order of integers from 0 to 100.
REPRESENTATIONS = {
    "int64": lambda x: x.astype(np.int64),
    "int8": lambda x: (2 * x - 100).astype(np.int8),
    "uint8": lambda x: x.astype(np.uint8),
    "float32": lambda x: x.astype(np.float32),
    "big-endian": lambda x: x.astype(">f8"),
    "1e300": lambda x: x * 2.0**996,
    "1e-300": lambda x: x * 2.0**-996,
    "offset": lambda x: x + 1e9,
}
HUGE_INTEGERS = {
    "2**60": lambda x: x.astype(np.int64) + 2**60,
    "-2**63": lambda x: x.astype(np.int64) + -(2**63),
    "2**64": lambda x: x.astype(np.uint64) + (2**64 - 101),
}


def parametrize_conversions(*tables):
    merged = {name: convert for table in tables for name, convert in table.items()}
    return pytest.mark.parametrize("convert", merged.values(), ids=merged)


def discretize(values):
    return np.clip(np.round(50 + 10 * values), 0, 100)


def make_read_only(values):
    """An array that raises if anything writes to it."""
    values.flags.writeable = False
    return values


def get_outcome(check, *arrays, **keywords):
    """The verdict and the numbers, with every floating-point fault an error."""
    with np.errstate(all="raise"):
        result = run_check(check, *map(make_read_only, arrays), **keywords)
    return result.verdict, {k: v for k, v in result.figures.items() if isinstance(v, int | float)}


def assert_same_outcome(actual, expected, verdict):
    assert actual[0] == expected[0] == verdict
    assert actual[1] == pytest.approx(expected[1], rel=1e-4, nan_ok=True)


@parametrize_conversions(REPRESENTATIONS, HUGE_INTEGERS)
class TestMixingInAnyRepresentation:
    @pytest.mark.parametrize("check", [mc.assert_converged, mc.assert_thinning_sufficient])
    @pytest.mark.parametrize("fault", ["none", "disagreement", "burn-in"])
    def test_checks(self, convert, check, fault):
        draws = simulate_chains()
        if fault == "disagreement":
            draws[0] += 2
        if fault == "burn-in":
            draws[:, :200] += 3
        draws = discretize(draws)
        verdict = "passed" if fault == "none" else "failed"
        assert_same_outcome(get_outcome(check, convert(draws)), get_outcome(check, draws), verdict)

    def test_diagnostics(self, convert):
        draws = discretize(simulate_chains())
        with np.errstate(all="raise"):
            table = mc.diagnostics(make_read_only(convert(draws)))
        expected = mc.diagnostics(draws)
        zero, one = convert(np.array([0.0, 1.0])).tolist()
        np.testing.assert_allclose(table.mean, zero + (one - zero) * expected.mean)
        np.testing.assert_allclose(table.sd / (one - zero), expected.sd)
        np.testing.assert_allclose(table.mcse_sd / (one - zero), expected.mcse_sd, rtol=1e-6)
        np.testing.assert_allclose(
            table.mcse_quantile(0.3) / (one - zero), expected.mcse_quantile(0.3)
        )


@parametrize_conversions(REPRESENTATIONS, {"boolean": lambda x: x > 50})
@pytest.mark.parametrize(("shift", "verdict"), [(0, "passed"), (0.5, "failed")])
def test_agreement_in_any_representation(convert, shift, verdict):
    a, b = convert(discretize(simulate_chains(0) + shift)), convert(discretize(simulate_chains(1)))
    ranks = [
        stats.rankdata([a.tolist(), b.tolist()], "dense").reshape(2, *a.shape)[index]
        for index in (0, 1)
    ]
    actual, expected = (
        get_outcome(mc.assert_agree, a, b, rng=0),
        get_outcome(mc.assert_agree, *ranks, rng=0),
    )
    assert actual[0] == expected[0] == verdict
    assert actual[1]["p"] == pytest.approx(expected[1]["p"], rel=1e-4)


@parametrize_conversions(HUGE_INTEGERS)
def test_comparisons_never_round_huge_integers_together(convert):
    a, b = convert(discretize(simulate_chains(0) + 0.5)), convert(discretize(simulate_chains(1)))
    assert "Subtract a common offset" in get_input_error(mc.assert_agree, a, b)
    arrays = a[0, :100, 0], b[:, :, 0].reshape(-1, 100).repeat(25, axis=0)
    assert "Subtract a common offset" in get_input_error(mc.assert_band_coverage, *arrays)


@parametrize_conversions(REPRESENTATIONS)
@pytest.mark.parametrize(("sd", "verdict"), [(0.9, "passed"), (2, "failed")])
def test_coverage_in_any_representation(convert, sd, verdict):
    rng = np.random.default_rng(0)
    arrays = discretize(sd * rng.standard_normal(200)), discretize(rng.standard_normal((1000, 200)))
    actual = get_outcome(mc.assert_band_coverage, *map(convert, arrays), rng=0)
    assert_same_outcome(actual, get_outcome(mc.assert_band_coverage, *arrays, rng=0), verdict)


@pytest.mark.parametrize(("sd", "verdict"), [(1, "passed"), (1.2, "failed")])
@pytest.mark.parametrize(
    ("location", "scale", "dtype"),
    [(0, 1e300, float), (0, 1e-300, float), (1e9, 1, float), (0, 1, np.float32)],
)
def test_noise_at_any_scale(location, scale, dtype, sd, verdict):
    noise = sd * np.random.default_rng(0).standard_normal((500, 40))
    values = (location + scale * noise).astype(dtype)
    likelihood, unit = (
        stats.norm(np.full(noise.shape, m), s) for m, s in [(location, scale), (0, 1)]
    )
    actual = get_outcome(mc.assert_noise_matches, values, likelihood=likelihood, rng=0)
    assert (
        actual[0]
        == get_outcome(mc.assert_noise_matches, noise, likelihood=unit, rng=0)[0]
        == verdict
    )


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
@pytest.mark.parametrize(("probability", "verdict"), [(0.3, "passed"), (0.4, "failed")])
def test_bernoulli_noise_in_any_dtype(dtype, probability, verdict):
    indicators = np.random.default_rng(0).random((500, 40)) < probability
    keywords = {"likelihood": stats.bernoulli(np.full(indicators.shape, 0.3)), "rng": 0}
    actual = get_outcome(mc.assert_noise_matches, indicators.astype(dtype), **keywords)
    expected = get_outcome(mc.assert_noise_matches, indicators.astype(int), **keywords)
    assert_same_outcome(actual, expected, verdict)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
class TestNonFiniteValuesFailWithTheirIndex:
    @pytest.mark.parametrize("check", CHAIN_CHECKS)
    def test_in_chains(self, check, value):
        draws = simulate_chains()
        draws[2, 17, 1] = value
        assert_non_finite_at(get_failure("non_finite", check, draws), "x[1]", value, "chain 2", 17)

    def test_in_predictive_draws(self, value):
        predictive = np.random.default_rng(0).standard_normal((1000, 40))
        observed, likelihood = predictive[0].copy(), stats.norm(np.zeros((1000, 40)))
        predictive[17, 3] = value
        for finding in (
            get_failure("non_finite", mc.assert_band_coverage, observed, predictive),
            get_failure("non_finite", mc.assert_noise_matches, predictive, likelihood),
        ):
            assert finding.details["indices"] == {"draw": 17, "point": 3}


@pytest.mark.parametrize("check", [*CHAIN_CHECKS, mc.diagnostics])
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((1000, 4, 2)), "swapped"),
        (np.empty((4, 0, 2)), "empty"),
        ([np.zeros((9, 2)), np.zeros((8, 2))], "ragged"),
        ({"a": np.zeros((4, 9)), "b": np.zeros((4, 8))}, "differ in chains x draws"),
        (np.full((4, 9), "1.5"), "real numbers"),
        (None, "NoneType"),
        (1.5, "too few axes"),
        (simulate_chains, "function"),
    ],
)
def test_malformed_chains_raise(check, source, cause):
    assert cause in get_input_error(check, source)


@pytest.mark.parametrize(
    "predictive",
    [np.zeros((40, 1000)), np.empty((0, 40)), [[1.0] * 40, [1.0]], np.full((1000, 40), "1"), None],
    ids=["swapped", "empty", "ragged", "text", "none"],
)
def test_malformed_predictive_draws_raise(predictive):
    likelihood = stats.norm(np.zeros((1000, 40)))
    assert "predictive" in get_input_error(mc.assert_band_coverage, np.zeros(40), predictive)
    assert "predictive" in get_input_error(mc.assert_noise_matches, predictive, likelihood)


class TestSizeLimit:
    @staticmethod
    def assert_raises_without_allocating(check, *arguments):
        tracemalloc.start()
        start = time.process_time()
        try:
            assert "too large to check" in get_input_error(check, *arguments)
            assert tracemalloc.get_traced_memory()[1] < 10**7
        finally:
            tracemalloc.stop()
        assert time.process_time() - start < 2

    @pytest.mark.parametrize("check", [*CHAIN_CHECKS, mc.diagnostics])
    @pytest.mark.parametrize("shape", [(4, 10**6, 10**6), (4, 10**9), (4, 10, 10**8)])
    def test_broadcast_arrays(self, check, shape):
        self.assert_raises_without_allocating(check, np.broadcast_to(0.0, shape))

    def test_arrays_that_are_too_large_together(self):
        block = np.broadcast_to(0.0, (10**5, 10**4))
        self.assert_raises_without_allocating(mc.as_draws, [block] * 40)
        self.assert_raises_without_allocating(mc.as_draws, [{"a": block}] * 40)
        self.assert_raises_without_allocating(mc.as_draws, dict.fromkeys(range(40), block.T))

    def test_predictive_draws(self):
        predictive = np.broadcast_to(0.0, (10**7, 10**4))
        self.assert_raises_without_allocating(mc.assert_band_coverage, predictive[0], predictive)
        self.assert_raises_without_allocating(
            mc.assert_noise_matches, predictive, stats.norm(predictive)
        )

    def test_a_range(self):
        self.assert_raises_without_allocating(mc.as_draws, range(10**12))

    def test_a_memory_map(self, tmp_path):
        sparse = np.memmap(tmp_path / "sparse", np.int8, "w+", shape=(1, 2, 10**7 + 1))
        self.assert_raises_without_allocating(mc.as_draws, sparse)

    @pytest.mark.parametrize("shape", [(4, 10**6, 10**6), (4, 10, 10**8)])
    def test_lazy_arrays(self, shape):
        dask, xarray = pytest.importorskip("dask.array"), pytest.importorskip("xarray")
        lazy = dask.zeros(shape, chunks=-1)
        self.assert_raises_without_allocating(mc.as_draws, lazy)
        self.assert_raises_without_allocating(
            mc.as_draws, xarray.DataArray(lazy, dims=("chain", "draw", "n"))
        )
