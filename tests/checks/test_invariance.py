import re
import time
from collections import Counter

import numpy as np
import pytest
from kernels import (
    TARGETS,
    make_ar1_kernel,
    make_cyclic_kernel,
    make_fixed_target,
    make_metropolis_kernel,
    make_normal_sampler,
    make_regression_kernel,
    make_rotation_kernel,
)
from outcomes import (
    assert_fails,
    assert_inconclusive,
    get_codes,
    get_finding,
    plot_unpickled,
    run_check,
)

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.invariance import analysis
from pytest_mcmccheck.core import context
from pytest_mcmccheck.stats.e_process import EProcess

pytestmark = pytest.mark.filterwarnings("error")


def count_verdicts(kernel, seed_count, **options):
    return Counter(
        run_check(mc.assert_invariant, **kernel, **options, rng=seed).verdict
        for seed in range(seed_count)
    )


def assert_not_invariant(cause, quantity, kernel, **options):
    """Assert the cause and its quantity, and return the signed effect size."""
    result = assert_fails(cause, mc.assert_invariant, **kernel, **options)
    finding = get_finding(result, "not_invariant")
    assert finding.quantities[0] == quantity
    assert finding.p_value <= result.alpha
    return finding.effect_size


def simulate_scalar(rng):
    return rng.normal(), None


def test_a_pass_reports_its_minimum_detectable_effect():
    result = mc.assert_invariant(**make_ar1_kernel(), budget=20_000)
    assert (result.check, result.findings) == ("invariance", ())
    assert 0.03 < result.sensitivity.worst == result.figures["detectable_shift"] < 0.1
    assert result.sensitivity.secondary[0].worst == result.figures["detectable_spread"]
    assert 20_000 <= result.figures["transitions"] < 100_000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause", "sign"),
    [
        ({"shift": 0.3}, "wrong_mean", 1),
        ({"shift": -0.3}, "wrong_mean", -1),
        ({"sd_ratio": 1.2}, "wrong_sd", 1),
        ({"sd_ratio": 0.8}, "wrong_sd", -1),
    ],
)
def test_a_failure_identifies_the_parameter_and_the_sign(fault, cause, sign):
    kernel = make_ar1_kernel(**fault)
    for seed in range(5):
        assert sign * assert_not_invariant(cause, "x[0]", kernel, budget=20_000, rng=seed) > 0


def test_a_wrong_correlation_is_identified():
    def step(rng, x):
        return rng.multivariate_normal([0, 0], [[1, 0.2], [0.2, 1]], len(x))

    kernel = make_fixed_target(make_normal_sampler(2), step)
    result = assert_fails("not_invariant", mc.assert_invariant, **kernel, budget=5000)
    assert {"wrong_correlation", "wrong_row_correlation"} & {*get_codes(result)}


@pytest.mark.slow
def test_a_budget_of_100_detects_a_doubled_sd():
    assert count_verdicts(make_ar1_kernel(0, sd_ratio=2), 20, budget=100) == {"failed": 20}
    assert count_verdicts(make_ar1_kernel(0), 20, budget=100) == {"passed": 20}


@pytest.mark.slow
@pytest.mark.parametrize("rho", [0, 0.9])
@pytest.mark.parametrize("kind", ["shift", "spread"])
def test_the_minimum_detectable_effect_has_the_stated_power(rho, kind):
    figures = mc.assert_invariant(**make_ar1_kernel(rho), budget=4000).figures
    effect = figures[f"detectable_{kind}"]
    fault = {"shift": effect} if kind == "shift" else {"sd_ratio": 1 + effect}
    assert count_verdicts(make_ar1_kernel(rho, **fault), 20, budget=4000)["failed"] >= 17


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_only_a_wrong_kernel_fails_on_difficult_targets(target):
    correct, tempered = (make_metropolis_kernel(*TARGETS[target], power) for power in (1, 0.7))
    assert "failed" not in count_verdicts(correct, 5, budget=10_000)
    assert count_verdicts(tempered, 5, budget=10_000) == {"failed": 5}


@pytest.mark.slow
@pytest.mark.parametrize(
    "kernel", [make_rotation_kernel(), make_rotation_kernel(0.0005), make_cyclic_kernel()]
)
def test_non_reversible_kernels_do_not_fail(kernel):
    assert "failed" not in count_verdicts(kernel, 15, budget=500, alpha=0.001)


@pytest.mark.slow
def test_the_e_process_controls_type_i_error_on_skewed_increments():
    rng, rejection_count = np.random.default_rng(0), 0
    for _ in range(400):
        e_process = EProcess()
        for before in rng.random((10, 20, 1)):
            e_process.update(3 * np.stack([before, (before + 0.02) % 1]) - 1.5)
        rejection_count += e_process.p_value <= 0.2
    assert rejection_count <= 0.2 * 400


def test_a_wrong_discrete_kernel_identifies_the_level():
    # With only three levels, a wrong frequency is nearly the same error as a wrong mean or sd.
    def step(rng, k):
        return rng.choice(5, len(k), p=[0.225, 0.1, 0.225, 0.225, 0.225])

    kernel = make_fixed_target(lambda rng, n: rng.integers(5, size=n), step)
    assert assert_not_invariant("wrong_frequency", "x = 1", kernel, budget=2000) < 0
    mc.assert_invariant(**make_cyclic_kernel(), budget=2000)


def test_one_wrong_coordinate_among_300_is_identified():
    assert assert_not_invariant("wrong_sd", "x[0]", make_ar1_kernel(0, (300,), sd_ratio=1.3)) > 0
    assert mc.assert_invariant(**make_ar1_kernel(0, (300,)), budget=2000).figures["features"] < 700


def test_walkers_that_share_random_numbers_fail():
    def step(rng, x):
        noise = 0.85 * rng.standard_normal(x.shape)
        return 0.5 * x + noise + 0.0275**0.5 * rng.standard_normal((len(x), 1, 2))

    kernel = make_fixed_target(make_normal_sampler(32, 2), step)
    assert_not_invariant("wrong_row_correlation", "x", kernel, budget=300)
    mc.assert_invariant(**make_ar1_kernel(shape=(32, 2)), budget=300)


@pytest.mark.parametrize(
    ("step", "code", "quantity"),
    [
        (lambda rng, x: x, "no_movement", "x"),
        (lambda rng, x: x.astype(np.float32), "no_movement", "x"),
        (lambda rng, x: np.c_[rng.normal(size=(len(x), 2)), x[:, 2]], "unmoved_parameters", "x[2]"),
        (lambda rng, x: -x, "periodic_kernel", "x"),
        (lambda rng, x: x * rng.choice([-1, 1], x.shape), "periodic_kernel", "x"),
        (lambda rng, x: np.roll(x, 1, axis=1), "periodic_kernel", "x"),
    ],
)
@pytest.mark.parametrize("budget", [1500, 10_000])
def test_a_kernel_that_does_not_mix_is_inconclusive(step, code, quantity, budget):
    kernel = make_fixed_target(make_normal_sampler(3), step)
    result = assert_inconclusive(code, mc.assert_invariant, **kernel, budget=budget)
    assert get_finding(result, code).quantities == (quantity,)


def test_an_alternating_bit_is_inconclusive_and_an_independent_bit_passes():
    def draw(rng, n):
        return rng.random(n) < 0.5

    kernel = make_fixed_target(draw, lambda rng, x: ~x)
    assert_inconclusive("periodic_kernel", mc.assert_invariant, **kernel, budget=1000)
    kernel = make_fixed_target(draw, lambda rng, x: draw(rng, len(x)))
    assert mc.assert_invariant(**kernel, budget=1000).sensitivity.secondary == ()


def test_a_slow_kernel_is_inconclusive_and_suggests_a_budget():
    kernel = make_ar1_kernel(0.9999)
    result = assert_inconclusive("small_steps", mc.assert_invariant, **kernel, budget=20_000)
    assert get_finding(result, "insufficient_power").suggestions["budget"] > 20_000


def test_the_default_budget_grows_for_a_slow_kernel():
    def step(rng, x, _):
        time.monotonic()  # A call of unknown cost selects the smallest default budget.
        return 0.995 * x + 0.009975**0.5 * rng.normal()

    result = mc.assert_invariant(step, simulate_scalar)
    assert result.figures["transitions"] >= 40_000
    assert result.figures["steps"] == 20


@pytest.mark.slow
@pytest.mark.parametrize("method", ["least squares", "log_prob"])
def test_a_posterior_far_narrower_than_its_prior(method):
    def make_kernel(sd_ratio):
        kernel = make_regression_kernel(sd_ratio)
        if method == "least squares":
            return kernel | {"log_prob": None}

        # The summary statistics cannot regress on transposed covariates.
        def simulate(rng, n):
            beta, data = kernel["simulate"](rng, n)
            return beta, ([None], data | {"x": data["x"].mT})

        def unpack_data(function):
            return lambda *args: function(*args[:-1], args[-1][1] | {"x": args[-1][1]["x"].mT})

        functions = {name: unpack_data(kernel[name]) for name in ("step", "log_prob")}
        return kernel | functions | {"simulate": simulate}

    assert count_verdicts(make_kernel(1), 3, budget=2000) == {"passed": 3}
    assert count_verdicts(make_kernel(1.2), 3, budget=2000) == {"failed": 3}


def test_the_result_does_not_depend_on_task_order():
    def map_in_reverse(function, tasks):
        return reversed([function(task) for task in reversed(tasks)])

    arguments = make_ar1_kernel(shift=0.1) | {"budget": 10_000, "rng": 3}
    with context.use_context(context.Context(map=map_in_reverse)):
        result = run_check(mc.assert_invariant, **arguments)
    assert result.figures == run_check(mc.assert_invariant, **arguments).figures


def test_a_fixed_seed_is_identified_as_the_cause():
    def step(rng, x, data):
        return 0.6 * x + 0.8 * rng.normal()

    def step_with_fixed_seed(rng, x, data):
        return step(np.random.default_rng(0), x, data)

    assert_fails("ignored_rng", mc.assert_invariant, step_with_fixed_seed, simulate_scalar)
    result = assert_fails(
        "not_invariant", mc.assert_invariant, lambda *args: 2 * step(*args), simulate_scalar
    )
    assert "ignored_rng" not in get_codes(result)


def test_a_low_acceptance_rate_is_identified_as_the_cause():
    def step(rng, x, data):
        proposal = x + 500 * rng.normal()
        return proposal if rng.exponential() > (proposal**2 - x**2) / 2 else x

    assert_inconclusive("low_acceptance", mc.assert_invariant, step, simulate_scalar, budget=4000)


def test_an_undecided_test_suggests_a_budget(monkeypatch):
    monkeypatch.setattr(analysis, "MAX_BUDGET_MULTIPLE", 1)
    monkeypatch.setattr(analysis, "SLOW_KERNEL_BUDGET", 1)
    kernel = make_ar1_kernel(shift=0.5)
    result = assert_inconclusive(
        "undecided", mc.assert_invariant, **kernel, budget=800, alpha=1e-99
    )
    assert get_finding(result, "undecided").suggestions == {"budget": 800}


def test_the_unpickled_plot_has_a_bar_for_each_drift():
    result = assert_fails("not_invariant", mc.assert_invariant, **make_ar1_kernel(shift=0.5))
    widths = [bar.get_width() for bar in plot_unpickled(result).axes[0].patches]
    assert widths == pytest.approx([abs(drift["z"]) for drift in result.figures["drifts"]])


@pytest.mark.slow
def test_noise_in_one_of_many_parameters_does_not_outrank_a_common_shift():
    def step(rng, x):
        return 0.6 * x + 0.8 * rng.standard_normal(x.shape) + 0.1

    kernel = make_fixed_target(make_normal_sampler(8000), step)
    assert assert_not_invariant("wrong_mean", "x (pooled)", kernel, budget=64, rng=0) > 0


def test_whole_message_of_a_failure():
    result = run_check(mc.assert_invariant, **make_ar1_kernel(shape=(), shift=0.5), rng=0)
    assert result.headline == "x biased high"
    assert re.fullmatch(
        r"step does not leave the target distribution invariant "
        r"\(p = \S+, alpha = 1e-05, [\d,]+ transitions\)\n"
        r"  x +biased high +z = [\d.]+\n(  .*\n)*"
        r"Likely cause: a conditional's parameters .* Hastings or Jacobian term\.\n"
        r"Check that simulate draws from .* assert_conditional identifies the wrong term\.",
        result.message,
    )


def test_whole_message_of_a_pass_with_low_power():
    result = mc.assert_invariant(**make_ar1_kernel(0, ()), budget=100, rng=0)
    assert re.fullmatch(
        r"no deviation in \d+ transitions\nThe test used \d+ functions .*\n"
        r"Minimum detectable effect at 90% power: mean shift 0\.\d+ sd; sd error \d+%\.\n"
        r"Note: the minimum detectable effect .* Try budget=\d+",
        str(result),
    )
