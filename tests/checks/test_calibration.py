import json
import pickle
import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from chains import run_emcee
from conjugate import make_binary_model, make_normal_model, make_poisson_model
from outcomes import (
    assert_fails,
    assert_inconclusive,
    get_codes,
    get_finding,
    plot_unpickled,
    run_check,
)
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.calibration.plot import compute_envelope
from pytest_mcmccheck.core import context
from pytest_mcmccheck.stats.uniformity import compute_p_values

pytestmark = pytest.mark.filterwarnings("error")

FIT, SIMULATE, LOG_PROB = make_normal_model()


def check_model(model, **options):
    fit, simulate, log_prob = model
    return mc.assert_calibrated(
        fit, simulate, **{"log_prob": log_prob, "simulations": 300} | options
    )


@pytest.mark.parametrize(
    "model",
    [
        make_normal_model(),
        make_normal_model(size=(20,)),
        make_normal_model(correlation=0.95, shape=(2, 1000)),
        make_normal_model(correlation=0.9, shape=(16, 200), axes=("walker", "draw")),
        make_poisson_model(),
        make_binary_model(),
        make_binary_model(stay=0.9, steps=1000),
    ],
)
def test_correct_fit_passes(model):
    assert check_model(model).figures["simulations"] == 300


@pytest.mark.parametrize(
    ("model", "code", "quantity", "effect_range"),
    [
        (make_normal_model(shift=0.8), "bias", "mu", (0, 3)),
        (make_normal_model(shift=-6), "bias", "mu", (-np.inf, -3)),
        (make_normal_model(ratio=0.5), "underdispersed", "mu", (0, 1)),
        (make_normal_model(ratio=2), "overdispersed", "mu", (1, np.inf)),
        (
            make_normal_model(ratio=0.5, correlation=0.9, shape=(2, 1000)),
            "underdispersed",
            "mu",
            (0, 1),
        ),
        (make_binary_model(temper=0), "over_shrinkage", "z", None),
    ],
)
def test_incorrect_fit_stops_early_with_a_diagnosis(model, code, quantity, effect_range):
    result = assert_fails(code, check_model, model, log_prob=None)
    finding = get_finding(result, code)
    assert finding.quantities == get_finding(result, "miscalibrated").quantities == (quantity,)
    assert effect_range is None or effect_range[0] < finding.effect_size < effect_range[1]
    assert result.figures["simulations"] < 300


def test_failure_message():
    result = run_check(check_model, make_normal_model(shift=-6), log_prob=None, rng=0)
    assert result.headline == "mu: mean over 3 sd too low"
    assert re.sub(r"p = \de-\d+", "p = P", result.message) == (
        "the fit is not calibrated after 20 simulations (p = P, alpha = 1e-05)\n"
        "  mu   mean over 3 sd too low   p = P\n"
        "Likely cause: a missing Hastings or Jacobian term, burn-in left in, or a prior "
        "that differs between fit and simulate.\n"
        "Test the kernel alone with assert_invariant."
    )


def test_pass_message_and_sensitivity():
    result = mc.assert_calibrated(FIT, SIMULATE, simulations=40, rng=0)
    assert result.headline == "uniform ranks in 40 simulations; detectable mean shift 0.98 sd"
    assert result.message == (
        f"the ranks of 1 quantity are uniform in 40 simulations (p = {result.figures['p']:.2g})\n"
        "Power is computed for a continuous quantity.\n"
        "Minimum detectable effect at 90% power: mean shift 0.98 sd; sd decrease 59%; "
        "sd increase 130%."
    )
    decrease, increase = (entry.worst for entry in result.sensitivity.secondary)
    assert result.sensitivity.worst == result.figures["detectable_shift"]
    assert [1 - decrease, 1 + increase] == pytest.approx(result.figures["detectable_ratios"])


@pytest.mark.parametrize("log_prob", [None, LOG_PROB])
def test_a_fit_that_ignores_its_data_fails(log_prob):
    model = (lambda rng, _: {"mu": rng.normal(size=400)}, SIMULATE, log_prob)
    result = assert_fails("miscalibrated", check_model, model)
    # These findings name unused data as a likely cause.
    assert {"over_shrinkage", "low_log_density", "joint_error"} & set(get_codes(result))


def test_a_regression_that_ignores_its_data_fails_without_log_prob():
    def simulate(rng):
        slope, x = rng.normal(), rng.normal(size=rng.integers(20, 40))
        return slope, {"x": x, "y": rng.normal(slope * x)}

    assert_fails(
        "over_shrinkage", mc.assert_calibrated, lambda rng, _: rng.normal(size=200), simulate
    )


def test_pass_warns_if_the_data_are_opaque():
    def simulate(rng):
        params, y = SIMULATE(rng)
        return params, lambda: y

    result = mc.assert_calibrated(lambda rng, y: FIT(rng, y()), simulate, simulations=40)
    assert "data_dependence_untested" in get_codes(result)
    result = mc.assert_calibrated(FIT, SIMULATE, simulations=40)
    assert "data_dependence_untested" not in get_codes(result)


def test_true_params_in_the_data_cause_no_false_alarm():
    def simulate(rng):
        params, y = SIMULATE(rng)
        return params, {"y": y, "start": params}

    assert mc.assert_calibrated(lambda rng, data: FIT(rng, data["y"]), simulate).passed


def test_only_joint_quantities_detect_wrong_correlations():
    joint = stats.multivariate_normal(cov=[[1, 0.9], [0.9, 1]])
    model = (
        lambda rng, _: rng.normal(size=(1, 200, 2)),
        lambda rng: (joint.rvs(random_state=rng), None),
        lambda x, _: -(x @ x - 1.8 * x[0] * x[1]) / 0.38,
    )
    assert check_model(model, log_prob=None).passed
    result = assert_fails("miscalibrated", check_model, model)
    assert {"low_log_density", "joint_error"} & set(get_codes(result))
    result = assert_fails(
        "overdispersed",
        check_model,
        model,
        log_prob=None,
        quantities=lambda x: {"gap": x[0] - x[1]},
    )
    assert get_finding(result, "overdispersed").quantities == ("gap",)


def test_a_real_emcee_fit_with_named_columns():
    def fit(rng, y):
        def log_density(x):
            return -((x**2).sum(axis=1) + ((y - x[:, :1]) ** 2).sum(axis=1)) / 2

        sampler = run_emcee(rng, log_density, rng.normal(size=(16, 2)), 200)
        return mc.as_draws(sampler, discard=60, names=["mu", "extra"])

    assert check_model((fit, SIMULATE, LOG_PROB), simulations=50).passed


@pytest.mark.parametrize(
    ("model", "options", "code"),
    [
        (make_normal_model(correlation=0.99, shape=(1, 200)), {}, "low_ess"),
        (make_normal_model(shape=(1, 5)), {}, "low_ess"),
        (make_normal_model(ratio=0), {}, "stuck_quantity"),
        (make_binary_model(temper=1e9), {}, "stuck_quantity"),
        (make_normal_model(), {"simulations": 8}, "insufficient_power"),
    ],
)
def test_insufficient_information_is_inconclusive(model, options, code):
    assert_inconclusive(code, check_model, model, **options)


@pytest.mark.parametrize(("simulations", "min_effect"), [(2, None), (25, None), (60, 0.4)])
def test_the_suggested_simulations_reach_min_effect(simulations, min_effect):
    check = partial(check_model, make_normal_model(size=(2,)), min_effect=min_effect)
    result = assert_inconclusive("insufficient_power", check, simulations=simulations)
    finding = get_finding(result, "insufficient_power")
    assert {*finding.quantities} == {*result.sensitivity.by_quantity} == {"mu[0]", "mu[1]"}
    assert f"Use simulations={finding.suggestions['simulations']} or more." in result.message
    assert 0.8 < check(**finding.suggestions).sensitivity.worst / (min_effect or 1) <= 1


def test_a_discrete_parameter_has_power_only_in_the_refits_where_it_varies():
    def simulate(rng):
        params = {"mu": rng.normal(), "k": rng.integers(3), "pinned": 1.0}
        return params, params["k"]

    def fit(rng, k, move_probability):
        draws = rng.integers(3, size=200) if rng.random() < move_probability else np.full(200, k)
        return {"mu": rng.normal(size=200), "k": draws, "pinned": np.ones(200)}

    check = partial(mc.assert_calibrated, simulate=simulate, simulations=300)
    shifts = check(partial(fit, move_probability=0.25)).sensitivity.by_quantity
    assert [*shifts] == ["mu", "k"]
    assert shifts["k"] == pytest.approx(2 * shifts["mu"], rel=0.25)
    stuck_fit = partial(fit, move_probability=0)
    result = assert_inconclusive("insufficient_power", check, stuck_fit)
    assert get_finding(result, "insufficient_power").quantities == ("k",)
    assert "exclude it with quantities=" in result.message
    check(stuck_fit, quantities=["mu"])


def test_all_constant_quantities_are_inconclusive():
    model = (lambda *_: {"n": np.ones(50)}, lambda _: ({"n": 1}, None), None)
    assert_inconclusive("constant_draws", check_model, model, simulations=20)


def test_refit_error_reports_a_seed_that_reproduces_it():
    def fit(rng, y):
        if y[0] > 2:
            raise RuntimeError(f"cannot fit {y[0]}")
        return FIT(rng, y)

    with pytest.raises(
        mc.InputError, match=r"(?s)RuntimeError.*\nIn simulation.*mu = "
    ) as error_info:
        mc.assert_calibrated(fit, SIMULATE)
    seed = int(str(error_info.value).split("default_rng(")[1].split(")")[0])
    assert (
        str(error_info.value.__cause__)
        == f"cannot fit {SIMULATE(np.random.default_rng(seed))[1][0]}"
    )


def map_with_pickled_results(function, tasks):
    """Return each result as a worker process does."""
    return (pickle.loads(pickle.dumps(function(task))) for task in tasks)


@pytest.mark.parametrize("mapper", [map, map_with_pickled_results])
def test_invalid_draws_fail_with_their_simulation(mapper):
    def nan_fit(rng, y):
        return FIT(rng, y if y[0] < 2 else y * np.nan)

    model = (lambda rng, _: {"rate": rng.normal(size=200)}, *make_poisson_model()[1:])
    with context.use_context(context.Context(map=mapper)):
        non_finite = assert_fails("non_finite", mc.assert_calibrated, nan_fit, SIMULATE)
        outside_support = assert_fails("outside_support", check_model, model)
    assert SIMULATE(np.random.default_rng(non_finite.figures["seed"]))[1][0] >= 2
    assert outside_support.figures["simulation"] == 1
    for result in (non_finite, outside_support):
        assert result.alpha == 1e-5
        assert (
            "In simulation {simulation}, from np.random.default_rng({seed})".format_map(
                result.figures
            )
            in result.message
        )


@dataclass(frozen=True)
class Observed:
    y: np.ndarray
    sd: float = 1.0


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda y: y, lambda data: data),
        (lambda y: {"y": y, "shared": np.arange(3)}, lambda data: data["y"]),
        (lambda y: (y, "label"), lambda data: data[0]),
        (Observed, lambda data: data.y),
    ],
)
def test_batched_functions_with_any_form_of_data(wrap, unwrap):
    def simulate(rng, n):
        mu = rng.normal(size=n)
        return {"mu": mu}, wrap(mu[:, None] + rng.normal(size=(n, 3)))

    def log_prob(p, data):
        assert len(unwrap(data)) == len(p["mu"])
        return -(p["mu"] ** 2 + ((unwrap(data) - p["mu"][:, None]) ** 2).sum(axis=1)) / 2

    model = (lambda rng, data: FIT(rng, unwrap(data)), simulate, log_prob)
    assert check_model(model, batched=True, simulations=60).passed


def test_a_fit_may_overwrite_its_data():
    def fit(rng, y):
        draws = FIT(rng, y)
        y[:] = np.nan
        return draws

    assert check_model((fit, SIMULATE, LOG_PROB), simulations=50).passed


def test_figures_do_not_depend_on_task_order_with_global_rngs():
    def fit(_, y):
        return {"mu": y.sum() / 4 + np.random.normal(size=200) / 2}  # noqa: NPY002

    def map_in_reverse(function, tasks):
        return reversed([function(task) for task in reversed(tasks)])

    progress_messages, figures = [], []
    for mapper in (map, map_in_reverse):
        with context.use_context(context.Context(map=mapper, progress=progress_messages.append)):
            figures.append(mc.assert_calibrated(fit, SIMULATE, simulations=60, rng=1).figures)
    assert figures[0] == json.loads(json.dumps(figures[1]))
    assert sum(figures[0]["rank_counts"]["mu"]) == 60
    assert "refit 41 of 60" in progress_messages


@pytest.mark.parametrize(
    ("fit", "options", "pattern"),
    [
        (lambda rng, _: {"nu": rng.normal(size=50)}, {}, "simulate returns 'mu'"),
        (lambda rng, _: {"mu": rng.normal(size=(1, 50, 2))}, {}, r"shape \(\) in simulate"),
        (FIT, {"simulations": 0}, "simulations must be"),
        (FIT, {"quantities": ["nu"]}, "no 'nu'"),
        (FIT, {"log_prob": lambda *_: -np.inf}, "at the simulated params"),
    ],
)
def test_invalid_input_raises(fit, options, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_calibrated(fit, SIMULATE, **options)


def test_uniformity_tests_have_nominal_type_i_error_rate():
    rng = np.random.default_rng(0)
    for p_values in compute_p_values(
        rng.random((20, 20_000)), rng.lognormal(size=(20, 20_000))
    ).values():
        assert np.mean(p_values < 0.05) == pytest.approx(0.05, abs=0.007)


def test_rounding_error_in_a_value_constrained_to_zero_passes():
    def simulate(rng):
        return np.array([0, *rng.normal(size=2)]), None

    def fit(rng, _):
        return rng.normal(size=(1, 200, 3)) * [1e-17, 1, 1]

    assert mc.assert_calibrated(fit, simulate, simulations=60).passed


def test_parameter_stuck_at_its_true_value_is_inconclusive():
    def simulate(rng):
        mu = rng.normal(size=2)
        return {"mu": mu, "constant": 0.5}, {"y": rng.normal(mu, 1), "start": mu}

    def fit(rng, data, stuck_probability=0.0):
        mu = rng.normal(data["y"] / 2, 0.5**0.5, (2, 100, 2))
        if rng.random() < stuck_probability:
            mu[..., 1] = data["start"][1]
        return {"mu": mu, "constant": np.full((2, 100), 0.5)}

    result = mc.assert_calibrated(fit, simulate, simulations=60)
    assert get_finding(result, "compared_by_value").quantities == ("constant",)
    for probability, code in [(1, "stuck_quantity"), (0.35, "low_ess")]:
        stuck_fit = partial(fit, stuck_probability=probability)
        result = assert_inconclusive(
            code, mc.assert_calibrated, stuck_fit, simulate, simulations=60
        )
        assert get_finding(result, code).quantities == ("mu[1]",)


def test_a_zero_beside_a_huge_parameter_ties_only_with_zeros():
    def sample_prior(rng, shape=()):
        return {"on": rng.random(shape) < 0.5, "mass": rng.normal(2e30, 1e29, shape)}

    def simulate(rng):
        return sample_prior(rng), None

    assert mc.assert_calibrated(lambda rng, _: sample_prior(rng, (2, 100)), simulate).passed

    def biased_fit(rng, _):
        return sample_prior(rng, (2, 100)) | {"on": rng.random((2, 100)) < 0.9}

    result = assert_fails("bias", mc.assert_calibrated, biased_fit, simulate)
    assert "on" in get_finding(result, "bias").quantities


def test_fit_that_ignores_data_in_a_plain_object_fails():
    class DataContainer:
        def __init__(self, y):
            self.y = y

    def simulate(rng):
        return (mu := rng.normal()), DataContainer(rng.normal(mu, 1, 3))

    def fit(rng, data):
        return rng.normal(data.y.sum() / 4, 0.5, (2, 100))

    assert mc.assert_calibrated(fit, simulate, simulations=80).passed
    assert_fails(
        "over_shrinkage", mc.assert_calibrated, lambda rng, _: rng.normal(size=(2, 100)), simulate
    )


@pytest.mark.parametrize("ratio", [1, 0.4])
def test_unpickled_result_plots_the_log_density_last(ratio):
    model = make_normal_model(size=(2,), shape=(1, 100), ratio=ratio)
    result = run_check(check_model, model, simulations=80)
    assert result.passed == (ratio == 1)
    panels = plot_unpickled(result, max_bytes=20_000).axes[:3]
    titles = [axes.get_title("left") for axes in panels]
    assert (sorted(titles[:2]), titles[2]) == (["mu[0]", "mu[1]"], "log density")
    assert result.passed or any("outside" in axes.get_legend_handles_labels()[1] for axes in panels)


@pytest.mark.parametrize("simulations", [20, 300])
def test_envelope_has_99_percent_simultaneous_coverage(simulations):
    rng = np.random.default_rng(0)
    edges = np.linspace(0, 1, 51)
    ecdfs = (rng.random((3000, simulations, 1)) < edges).mean(axis=1)
    is_inside = (np.abs(ecdfs - edges) <= compute_envelope(simulations, 50)).all(axis=1)
    assert 0.98 < is_inside.mean() < 0.999
