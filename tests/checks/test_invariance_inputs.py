from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pytest
from kernels import make_ar1_kernel, make_fixed_target, make_normal_sampler
from outcomes import assert_fails, assert_inconclusive, get_finding, run_check

import pytest_mcmccheck as mc
from pytest_mcmccheck.core import context
from pytest_mcmccheck.core.workers import Workers

pytestmark = pytest.mark.filterwarnings("error")


def assert_too_high(result, quantity):
    finding = get_finding(result, "not_invariant")
    assert finding.quantities[0] == quantity
    assert finding.effect_size > 0


@dataclass(frozen=True, slots=True)
class SlottedData:
    y: Any
    label: str = "run"


class PlainData:
    def __init__(self, y):
        self.y, self.me, self.notes = y, self, [None, "text", np.array(["a"]), {1, 2}, []]


FORMS = {
    "array": (lambda y: y, lambda data: data),
    "list": (list, lambda data: data),
    "dict": (lambda y: {"y": y, "gaps": np.array([np.nan, y[0], np.inf])}, lambda data: data["y"]),
    "dataclass": (SlottedData, lambda data: data.y),
    "nested": (lambda y: {"a": [({"b": SlottedData(y)},)]}, lambda data: data["a"][0][0]["b"].y),
    "object": (PlainData, lambda data: data.y),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("is_ragged", [False, True])
def test_step_may_mutate_data_of_any_form(form, is_ragged):
    pack, unpack = FORMS[form]

    def simulate(rng):
        mu = rng.normal(0, 3)
        return {"mu": mu}, pack(rng.normal(mu, 1, rng.integers(3, 7) if is_ragged else 4))

    def make_step(sd_ratio):
        def step(rng, params, data):
            y = unpack(data)
            precision = len(y) + 1 / 9
            params["mu"] = rng.normal(sum(y) / precision, sd_ratio / precision**0.5)
            y[:] = [0.0] * len(y)
            return params

        return step

    def log_prob(params, data):
        return -sum((y - params["mu"]) ** 2 for y in unpack(data)) / 2 - params["mu"] ** 2 / 18

    mc.assert_invariant(make_step(1), simulate, log_prob=log_prob, budget=300)
    result = assert_fails("wrong_sd", mc.assert_invariant, make_step(1.5), simulate, budget=300)
    assert_too_high(result, "mu")


def test_in_place_writes_do_not_change_the_users_arrays():
    shared = np.ones(2)

    def step(rng, x, scale):
        x *= 0.6
        x += 0.8 * scale * rng.standard_normal(2)
        scale *= 2
        return x

    mc.assert_invariant(step, lambda rng: (rng.standard_normal(2), shared), budget=1000)
    assert shared.tolist() == [1, 1]


def test_step_may_mutate_a_data_frame():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"sd": [1.0], "label": ["a"]})

    def step(rng, x, data):
        sd = data["sd"].iloc[0]
        data["sd"] *= 2
        return rng.normal(0, sd, len(x))

    mc.assert_invariant(step, lambda rng, n: (rng.normal(size=n), frame), batched=True, budget=500)
    assert frame["sd"].tolist() == [1]


def make_partial_update(sd_ratio=1.0):
    def draw(rng, n):
        a = rng.standard_normal(n)
        return {"a": a, "b": rng.normal(a, 0.01), "pinned": np.zeros(n)}

    return make_fixed_target(draw, lambda rng, p: p | {"b": rng.normal(p["a"], 0.01 * sd_ratio)})


def test_a_partial_update_must_declare_its_fixed_parameters():
    check = partial(mc.assert_invariant, budget=1000)
    result = assert_inconclusive("unmoved_parameters", check, **make_partial_update())
    assert get_finding(result, "unmoved_parameters").quantities == ("a",)
    check(**make_partial_update(), fixed="a")
    assert_too_high(assert_fails("wrong_sd", check, **make_partial_update(1.3), fixed=["a"]), "b")
    result = assert_fails("fixed_parameter_moved", check, **make_partial_update(), fixed=["b"])
    assert get_finding(result, "fixed_parameter_moved").quantities == ("b",)


class CachedState(NamedTuple):
    position: Any
    log_density: Any


@pytest.mark.parametrize("library", ["numpy", "jax.numpy"])
@pytest.mark.parametrize("is_stale", [False, True])
def test_a_float32_state_is_carried_from_step_to_step(library, is_stale):
    xp = pytest.importorskip(library)

    def init(rng, x, _):
        return CachedState(xp.asarray(x, dtype="float32"), xp.asarray(-(x**2) / 2, dtype="float32"))

    def step(rng, state, _):
        new = init(rng, rng.normal(np.asarray(state.position), 2), None)
        is_accepted = new.log_density - state.log_density > -rng.standard_exponential(
            len(new.position)
        )
        selected = CachedState(
            *(xp.where(is_accepted, *pair) for pair in zip(new, state, strict=True))
        )
        return selected._replace(log_density=new.log_density) if is_stale else selected

    kernel = make_fixed_target(make_normal_sampler(), None) | {"step": step}
    result = run_check(
        mc.assert_invariant, **kernel, init=init, position=lambda state: state.position, budget=4000
    )
    assert result.verdict == ("failed" if is_stale else "passed")


def test_rounding_error_in_a_constraint_passes():
    def draw(rng, n):
        x = rng.standard_normal((n, 4))
        return x - x.mean(axis=1, keepdims=True)

    kernel = make_fixed_target(draw, lambda rng, x: draw(rng, len(x)).astype(np.float32))
    mc.assert_invariant(**kernel, budget=20_000)


def test_one_nan_fails():
    kernel = make_fixed_target(
        make_normal_sampler(2), lambda _, x: np.where(x > [9, 3], np.nan, -x)
    )
    result = assert_fails("non_finite_step", mc.assert_invariant, **kernel)
    assert get_finding(result, "non_finite_step").quantities == ("x[1]",)
    assert result.alpha == 1e-5


@pytest.mark.slow
def test_a_finding_in_a_worker_process_fails_the_check():
    def simulate(rng):
        return rng.normal(), None

    kernel = {"step": lambda rng, x, _: float("inf"), "simulate": simulate}
    with context.use_context(context.Context(map=Workers(jobs=2).map)):
        assert_fails("non_finite_step", mc.assert_invariant, **kernel, budget=100)


@pytest.mark.parametrize("log_prob", [None, lambda x: np.log(x > 0) - x])
def test_a_move_outside_the_support_fails(log_prob):
    def draw(rng, n):
        return rng.standard_exponential(n)

    def step(rng, x):
        return draw(rng, len(x)) * np.where(rng.random(len(x)) < 0.005, -1, 1)

    code = "outside_support" if log_prob else "wrong_range"
    kernel = make_fixed_target(draw, step, log_prob)
    assert_fails(code, mc.assert_invariant, **kernel, budget=20_000)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"step": lambda rng, x, _: None}, "step returned None"),
        ({"step": lambda rng, x, _: 1 / 0}, "step raised ZeroDivisionError"),
        ({"step": lambda rng, x, _: x[:, :2]}, "step must return points shaped"),
        ({"step": lambda rng, x, _: x[:1]}, "must return all"),
        ({"step": lambda rng, x, _: (x, True)}, "needs init and position"),
        ({"simulate": lambda rng, n: (np.full(n, np.inf), None)}, "simulate drew x = inf"),
        ({"simulate": lambda rng, n: (np.ones(n), None)}, "the same in every draw"),
        ({"simulate": lambda rng, n: rng.random(n)}, r"must return \(params, data\)"),
        ({"log_prob": lambda x, _: np.log(x[:, 0])}, "log_prob is nan at a draw from simulate"),
        ({"init": lambda rng, x, _: x}, "init and position must be passed together"),
        ({"fixed": ["y"]}, r"fixed names 'y'.* x\[0\]"),
        ({"fixed": "x"}, "no parameter is left"),
        ({"budget": 0}, "budget must be a number"),
        ({"alpha": 2}, "alpha must be a number"),
    ],
)
def test_invalid_arguments_raise_an_input_error(overrides, message):
    with pytest.raises(mc.InputError, match=message):
        mc.assert_invariant(**make_ar1_kernel() | {"budget": 100} | overrides)


@pytest.mark.parametrize(("mean", "sd"), [(5, 1), (0, 1), (1e-19, 1e-20)])
def test_a_small_parameter_beside_a_huge_one_is_tested(mean, sd):
    def draw(rng, n, sd_ratio=1):
        x = rng.normal([2e30, mean, 0], [1e29, sd_ratio * sd, 1e-17], (n, 3))
        return x, None

    def check_sd_ratio(sd_ratio):
        return mc.assert_invariant(
            lambda rng, x, _: draw(rng, len(x), sd_ratio)[0], draw, batched=True, budget=2000
        )

    assert get_finding(check_sd_ratio(1), "constant_quantities").quantities == ("x[2]",)
    finding = get_finding(assert_fails("wrong_sd", check_sd_ratio, 0.5), "not_invariant")
    assert finding.quantities[0] == "x[1]"
    assert finding.effect_size < 0
