import pickle
import subprocess
import sys
from functools import partial
from typing import TYPE_CHECKING

import band_functions as bands
import numpy as np
import pytest
from hypothesis import settings
from outcomes import assert_fails, assert_inconclusive, get_codes, get_finding
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.stats.band_edges import INWARD, OUTWARD, compute_exceedance_probability
from pytest_mcmccheck.strategies import BandExample, CurveModel, Posterior

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

pytestmark = pytest.mark.filterwarnings("error")

RULES = [
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "linear", "median_unbiased", "normal_unbiased"),
    *("lower", "higher", "midpoint", "nearest"),
]


def assert_band_fails(code, band, **keywords):
    return assert_fails(code, mc.assert_band_code, band, **keywords)


@pytest.fixture
def few_examples():
    original = settings.default
    settings.register_profile("few", max_examples=10, deadline=1)
    settings.load_profile("few")
    yield
    settings.register_profile("restored", original)
    settings.load_profile("restored")


@pytest.mark.parametrize("name", bands.FAULTY)
def test_a_bug_is_identified_and_its_printed_code_reproduces_it(name):
    band, keywords, code = bands.FAULTY[name]
    result = assert_band_fails(code, band, **keywords)
    assert bands.is_identified(result, name)
    assert len(result.message.splitlines()) <= 11
    assert bands.is_reproduced(result, band, keywords)


@pytest.mark.parametrize("name", [name for name in bands.CORRECT if "exact" not in name])
def test_correct_code_passes(name):
    band, keywords = bands.CORRECT[name]
    result = mc.assert_band_code(band, **keywords)
    assert result.sensitivity.worst >= result.sensitivity.median > 0
    assert result.sensitivity.median == result.figures["detectable_tail_error"]
    assert get_codes(result) == (["fixed_seed"] if "fixed seed" in name else [])


def test_the_message_of_a_failure():
    example = BandExample(Posterior(200), "line", level=0.8)
    result = assert_band_fails(
        "parameter_percentiles", bands.parameter_percentiles, example=example, rng=0
    )
    assert result.message == (
        "the band code is wrong: percentiles of the parameters\n"
        "  the upper edge, 2.779 at x = 1, excludes 3.50% of the curves, expected 10.00%\n"
        "Make a whole curve from each draw first, and take percentiles of the curves.\n"
        "To reproduce it for the model a + b * x:\n"
        "    import pytest_mcmccheck as mc\n"
        "    from pytest_mcmccheck.strategies import BandExample, Posterior\n"
        "    example = BandExample(posterior=Posterior(draws=200), model='line', level=0.8)\n"
        "    samples, model, x, level = example.arguments()  # to call it yourself\n"
        "    mc.assert_band_code(parameter_percentiles, example=example, rng=0)"
    )
    violation = get_finding(pickle.loads(pickle.dumps(result)), "wrong_tail_probability")
    assert violation.quantities == ("x = 1",)
    assert violation.effect_size == pytest.approx(0.035 - 0.1)


def test_the_message_of_a_pass():
    result = mc.assert_band_code(bands.vectorized_band, example=BandExample(Posterior(200)), rng=0)
    assert result.message == (
        "the credible band code is correct on 1 example (alpha = 1e-05)\n"
        "Errors are absolute differences from a nominal tail probability of 2.50%.\n"
        "Minimum detectable effect at 90% power: tail probability error 1.5%."
    )


def test_a_pass_on_two_draws_reports_low_power():
    result = mc.assert_band_code(bands.vectorized_band, example=BandExample(Posterior(2)))
    assert get_codes(result) == ["low_power"]
    assert result.sensitivity is None


@pytest.mark.slow
def test_exact_mixture_quantiles_pass(few_examples):
    result = mc.assert_band_code(bands.exact_mixture_band, noise=stats.poisson, level=0.9)
    assert result.figures["detectable_tail_error"] < 0.01


@pytest.mark.parametrize("rule", RULES)
def test_every_quantile_rule_passes(rule, few_examples):
    assert mc.assert_band_code(partial(bands.vectorized_band, method=rule)).passed


@pytest.mark.parametrize("draws", [100, 122, 400])
@pytest.mark.parametrize("tail", [0.005, 0.025, 0.25])
def test_the_exceedance_bound_holds_for_every_rule(draws, tail):
    uniform = np.sort(np.random.default_rng(0).random((2000, draws)))
    thresholds = np.array([0, 1, 2]) * np.sqrt(tail / draws)
    for rule in RULES:
        lower, upper = np.quantile(uniform, [tail, 1 - tail], axis=1, method=rule)
        errors = np.array([lower, 1 - upper])[..., None] - tail
        for side, sign in ((INWARD, 1), (OUTWARD, -1)):
            bound = compute_exceedance_probability(thresholds, side, tail, 100)
            assert ((sign * errors > thresholds).mean(axis=1) <= bound + 0.02).all()


def test_the_printed_code_passes_once_the_bug_is_fixed():
    result = assert_band_fails("normal_approximation", bands.mean_and_sd)
    assert not bands.is_reproduced(
        result, bands.vectorized_band, {"mean_and_sd": bands.vectorized_band}
    )


def test_the_minimum_detectable_error_is_detected(few_examples):
    error = mc.assert_band_code(bands.subsampled_band, level=0.95).sensitivity.median
    band = bands.with_wider_tails(bands.subsampled_band, error)
    assert_band_fails("wrong_tail_probability", band, level=0.95)


def test_code_that_raises_is_reported_with_the_smallest_example():
    def subsample_500_rows(rng, samples, model, x, level):
        return bands.vectorized_band(rng, rng.choice(samples, 500, replace=False), model, x, level)

    result = assert_band_fails("exception", subsample_500_rows)
    assert get_finding(result, "exception").details["error_type"] == "ValueError"
    assert "test_band_code.py" in result.message
    assert "BandExample(posterior=Posterior(draws=2))" in result.figures["code"]
    assert bands.is_reproduced(result, subsample_500_rows, {})
    assert mc.assert_band_code(subsample_500_rows, min_draws=500).passed


def shift_x_in_place(rng, samples, model, x, level):
    x += 1
    return bands.vectorized_band(rng, samples, model, x - 1, level)


def sort_if_reparametrised(rng, samples, model, x, level):
    """Wrong only for a reparametrised model, the only kind that is not a lambda."""
    if model.__name__ != "<lambda>":
        samples = np.sort(samples, axis=0)
    return bands.vectorized_band(rng, samples, model, x, level)


@pytest.mark.parametrize(
    ("band", "keywords", "code", "headline"),
    [
        (lambda *arguments: None, {}, "no_return_value", "no band"),
        (lambda *arguments: "text", {}, "non_numeric", "the wrong shape"),
        (lambda *arguments: np.zeros(3), {}, "wrong_shape", "the wrong shape"),
        (
            lambda *arguments: bands.vectorized_band(*arguments) * np.nan,
            {},
            "non_finite_edge",
            "NaN or inf in the band",
        ),
        (
            lambda *arguments: bands.vectorized_band(*arguments)[::-1],
            {},
            "crossed_edges",
            "the edges cross",
        ),
        (shift_x_in_place, {}, "input_modified", "x changed in place"),
        (
            sort_if_reparametrised,
            {},
            "depends_on_parametrisation",
            "it depends on the parametrisation",
        ),
        (
            lambda rng, samples, *rest: bands.vectorized_band(rng, samples[:3000], *rest),
            {},
            "depends_on_row_order",
            "it depends on the order of the rows",
        ),
        (
            lambda rng, samples, *rest: bands.plotting_helper(rng, bands.DECAY_DRAWS, *rest),
            bands.FIXED_INPUTS,
            "samples_ignored",
            "the samples are ignored",
        ),
    ],
)
def test_each_property_has_its_own_finding(band, keywords, code, headline):
    assert assert_band_fails(code, band, **keywords).headline == headline


@pytest.mark.slow
def test_the_noise_may_depend_on_a_parameter(few_examples):
    def band(rng, samples, model, x, level, sd_ratio=1):
        return bands.compute_interval(
            rng.normal(bands.evaluate_curves(samples, model, x), sd_ratio * samples[:, 2:]), level
        )

    keywords = bands.FIXED_INPUTS | {"noise": lambda curves, rows: stats.norm(curves, rows[:, 2:])}
    original = bands.DECAY_DRAWS.copy()
    assert mc.assert_band_code(band, **keywords).passed
    assert_band_fails("wrong_tail_probability", partial(band, sd_ratio=1.2), **keywords)
    assert np.array_equal(bands.DECAY_DRAWS, original)


def test_constant_curves_are_inconclusive(few_examples):
    keywords = {"model": lambda x, a: a * x, "samples": np.ones((50, 1))}
    assert_inconclusive(
        "too_few_distinct_values", mc.assert_band_code, bands.vectorized_band, **keywords
    )


def test_the_profile_sets_the_examples_and_its_deadline_is_disabled(few_examples):
    assert mc.assert_band_code(bands.decay.credible_band).figures["examples"] <= 13


def test_the_seed_determines_the_examples(few_examples):
    def record_inputs(seed):
        checksums = []

        def band(rng, samples, *rest):
            checksums.append(samples.sum())
            return bands.vectorized_band(rng, samples, *rest)

        mc.assert_band_code(band, rng=seed)
        return checksums

    assert record_inputs(1) == record_inputs(1) != record_inputs(2)


@pytest.mark.parametrize(
    ("keywords", "pattern"),
    [
        ({"band": lambda samples, x: None}, r"function of \(rng, samples"),
        ({"band": None}, "band must be a function"),
        ({"noise": stats.poisson(3)}, "not a frozen distribution"),
        ({"noise": np.sqrt}, "must return a frozen SciPy"),
        ({"noise": lambda curves: stats.poisson(-1 - curves)}, "likelihood is undefined"),
        ({"samples": np.ones((5, 2))}, "pass model= too"),
        ({"model": lambda x, *row: x}, "pass samples= too"),
        ({"model": lambda x, a: a}, "one value for each x"),
        ({"model": lambda x, a: x, "samples": np.ones((5, 2))}, "model raised TypeError"),
        ({"model": lambda x, a: x, "samples": np.ones((2, 5, 1))}, "pool the chains"),
        ({"x": [1, np.nan]}, "x must be finite"),
        ({"level": 95}, "level must be a number between 0 and 1"),
        ({"example": BandExample(Posterior(5), level=2)}, "level must be"),
        ({"example": Posterior(5)}, "must be a BandExample"),
    ],
)
def test_invalid_input_raises_input_error(keywords, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_band_code(**{"band": bands.vectorized_band} | keywords)


SCRIPT = """
import numpy as np
import pytest_mcmccheck as mc

def band(rng, samples, model, x, level):
    return np.quantile(model(x, *samples.T[..., None]), [0.05, 0.95], axis=0)

def test_band():
    mc.assert_band_code(band)
"""


@pytest.mark.slow
def test_a_script_and_an_xdist_run_report_it_and_leave_no_files(pytester):
    pytest.importorskip("xdist")
    path = pytester.makepyfile(test_it=SCRIPT + "\nif __name__ == '__main__':\n    test_band()")
    script = subprocess.run([sys.executable, path], capture_output=True, text=True, check=False)
    assert "the level is ignored" in script.stderr
    result = pytester.runpytest_subprocess("-n", "1", "-W", "error")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*the level is ignored", "*example = BandExample(*"])
    result.stdout.no_fnmatch_line("*Falsifying*")
    assert not (pytester.path / ".hypothesis").exists()


@pytest.mark.slow
def test_a_bug_is_identified_whichever_property_is_violated_first():
    for seed in range(20):
        assert_band_fails("parameter_percentiles", bands.parameter_percentiles, rng=seed)


def test_annotations_that_only_a_type_checker_resolves_are_not_evaluated():
    def band(rng, samples: ArrayLike, model, x, level):
        return bands.gaussian_band(rng, samples, model, x, level)

    def model(x: ArrayLike, slope):
        return slope * x

    def noise(curves: ArrayLike):
        return stats.norm(curves, 0.5)

    example = BandExample(Posterior(200))
    assert mc.assert_band_code(band, model=model, noise=noise, example=example).passed
    assert CurveModel("proportional", "slope * x", model, (0,)).parameters == 1
