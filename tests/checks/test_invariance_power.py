import cProfile
import math
import sys
import time
from functools import partial

import numpy as np
import pytest
from kernels import make_ar1_kernel, make_fixed_target, make_normal_sampler, make_truncated_kernel
from outcomes import assert_fails, assert_inconclusive, get_codes, get_finding, run_check
from scipy import linalg, stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.invariance import analysis, budget
from pytest_mcmccheck.checks.invariance.cost import TOOL_IDS, measure_transition_cost
from pytest_mcmccheck.core.model import Model

pytestmark = pytest.mark.filterwarnings("error")

LARGE_ARRAY = np.zeros(100_000)


def simulate_scalar(rng):
    return rng.normal(), None


def step_cheaply(rng, x, _):
    proposal = x + 2 * rng.normal()
    return proposal if math.log(rng.random()) < np.subtract(x**2, proposal**2) / 2 else x


def select_budget(step):
    return budget.select_default_budget(Model(step=step, simulate=simulate_scalar), 1, False)


class LargeModel:
    def __init__(self):
        self.arrays = {"y": LARGE_ARRAY}

    def __call__(self):
        return self.arrays["y"] @ self.arrays["y"]


@pytest.mark.parametrize(
    "work",
    [
        lambda: [math.sin(index) for index in range(500)],
        lambda: LARGE_ARRAY @ LARGE_ARRAY,
        LargeModel(),
        lambda: np.ones(100_000).sum(),
        lambda: stats.norm.logpdf(0),
        partial(linalg.blas.dnrm2, [1.0]),
        partial(time.sleep, 0),
    ],
    ids=["loop", "global", "attribute", "temporary", "scipy", "fortran", "sleep"],
)
def test_an_expensive_kernel_gets_the_minimum_budget(work):
    assert select_budget(lambda *args: (work(), step_cheaply(*args))[1]) == 20_000


def test_a_jit_compiled_kernel_gets_the_minimum_budget_before_and_after_compilation():
    negate = pytest.importorskip("jax").jit(lambda x: -x)
    assert [select_budget(lambda rng, x, _: negate(x)) for _ in range(2)] == [20_000] * 2


def test_the_cost_does_not_depend_on_tracers_profilers_or_lazy_initialization():
    cache = []

    def step(rng, x, data):
        if not cache:
            cache.append(stats.norm.logpdf(0))
        return step_cheaply(rng, x, data)

    def trace(*_):
        time.monotonic()
        return trace

    measure = partial(measure_transition_cost, Model(step=step, simulate=simulate_scalar), 500)
    costs, previous_trace = (
        [measure(), measure(), cProfile.Profile().runcall(measure)],
        sys.gettrace(),
    )
    sys.settrace(trace)
    try:
        costs.append(measure())
    finally:
        sys.settrace(previous_trace)
    assert costs == [38] * 4


def test_an_error_in_step_releases_the_monitoring_tool_id():
    calls = iter(range(6))
    tools = [*map(sys.monitoring.get_tool, TOOL_IDS)]
    with pytest.raises(mc.InputError, match="step raised StopIteration"):
        select_budget(lambda rng, x, _: float(next(calls)))
    assert [*map(sys.monitoring.get_tool, TOOL_IDS)] == tools


@pytest.mark.slow
def test_a_cheap_unbatched_kernel_gets_a_large_default_budget():
    result = mc.assert_invariant(step_cheaply, simulate_scalar)
    assert result.figures["transitions"] >= 160_000
    assert result.sensitivity.worst < 0.025


@pytest.mark.slow
def test_a_truncated_tail_fails_at_the_minimum_default_budget():
    check = partial(mc.assert_invariant, budget=20_000)
    for seed in range(5):
        check(**make_truncated_kernel(), rng=seed)
        # The bound removes 0.7% of the mass.
        result = assert_fails("wrong_tails", check, **make_truncated_kernel(5), rng=seed)
        assert result.headline == "x too few values in the tails"


def test_rounding_a_point_mass_in_the_tail_passes():
    def draw(rng, n):
        return np.clip(rng.normal(size=n), -2.1, 2.2)

    kernel = make_fixed_target(draw, lambda rng, x: draw(rng, len(x)).astype(np.float32))
    mc.assert_invariant(**kernel, budget=20_000)


def test_transitions_beyond_the_budget_do_not_lower_the_reported_effect(monkeypatch):
    def check_with_extensions(extension_count):
        log_odds = iter([np.inf] * extension_count + [-np.inf])
        monkeypatch.setattr(analysis, "logsumexp", lambda _: next(log_odds))
        return mc.assert_invariant(**make_ar1_kernel(), budget=1000, rng=0)

    stopped, continued = check_with_extensions(0), check_with_extensions(5)
    assert continued.figures["transitions"] > 3 * stopped.figures["transitions"]
    assert continued.sensitivity == stopped.sensitivity


def test_long_runs_of_a_fast_kernel_report_no_more_power_than_single_steps():
    check = partial(mc.assert_invariant, **make_ar1_kernel(0.5, ()), budget=20_000)
    stateful = check(init=lambda rng, x, _: x, position=lambda x: x)
    assert stateful.sensitivity.worst == pytest.approx(check().sensitivity.worst, rel=0.15)


def make_slow_element_kernel(rho):
    def draw(rng, n):
        return {"theta": rng.normal(size=(n, 3, 2)), "tau": rng.normal(size=n), "one": np.ones(n)}

    def step(rng, params):
        theta = rng.normal(size=params["theta"].shape)
        theta[:, 1, 0] = rho * params["theta"][:, 1, 0] + (1 - rho**2) ** 0.5 * theta[:, 1, 0]
        return params | {"theta": theta}

    return make_fixed_target(draw, step) | {"fixed": "tau"}


@pytest.mark.slow
def test_only_the_slow_element_lacks_power_and_the_suggested_budget_suffices():
    check = partial(mc.assert_invariant, **make_slow_element_kernel(0.995))
    result = assert_inconclusive("insufficient_power", check, budget=2000)
    finding, shifts = get_finding(result, "insufficient_power"), result.sensitivity.by_quantity
    assert finding.quantities == ("theta[1,0]",)
    draws = mc.as_draws({"theta": np.zeros((2, 9, 3, 2)), "tau": np.zeros((2, 9))})
    assert {*shifts} == {*draws.names}
    assert shifts["theta[0,0]"] < 0.15 < 1 < shifts["theta[1,0]"] < shifts["tau"] == np.inf
    assert check(**finding.suggestions).sensitivity.untested == ("tau",)
    check(budget=2000, min_effect=3)


def test_a_kernel_that_mixes_only_in_sign_is_inconclusive():
    def step(rng, x):
        return rng.choice([-1, 1], len(x)) * (0.99999 * x + 0.00002**0.5 * rng.normal(size=len(x)))

    kernel = make_fixed_target(make_normal_sampler(), step)
    assert_inconclusive("slow_mixing", mc.assert_invariant, **kernel, budget=5000)


def test_only_the_default_budget_grows_for_min_effect_and_only_to_its_limit(monkeypatch):
    monkeypatch.setattr(budget, "MAX_DEFAULT_BUDGET", 2000)
    check = partial(mc.assert_invariant, **make_ar1_kernel(0, ()))
    assert 0.02 < check(min_effect=0.03).sensitivity.worst <= 0.03
    for options in ({"min_effect": 0.03, "budget": 2000}, {"min_effect": 0.001}):
        result = assert_inconclusive("insufficient_power", check, **options)
        assert get_codes(result) == ["insufficient_power"]
        assert result.figures["transitions"] < 10_000


@pytest.mark.parametrize(("noise_sd", "verdict"), [(0.3, "passed"), (0.003, "inconclusive")])
def test_exact_conditionals_on_a_narrow_ridge_do_not_cover_it(noise_sd, verdict):
    def simulate(rng, n):
        a, b = rng.normal(3, 0.5, (2, n))
        return {"a": a, "b": b}, rng.normal(a * b, noise_sd)

    def log_prob(params, y):
        a, b = params.values()
        return -2 * ((a - 3) ** 2 + (b - 3) ** 2) - ((y - a * b) / noise_sd) ** 2 / 2

    def step(rng, params, y):
        for name, other in ("ab", "ba"):
            precision = 4 + (params[other] / noise_sd) ** 2
            mean = (12 + params[other] * y / noise_sd**2) / precision
            params[name] = rng.normal(mean, precision**-0.5)
        return params

    result = run_check(
        mc.assert_invariant, step, simulate, log_prob=log_prob, batched=True, budget=10_000
    )
    assert result.verdict == verdict
    assert ("narrow_ridge" in get_codes(result)) == (verdict == "inconclusive")
