import math

import numpy as np
import pytest
from outcomes import assert_fails, assert_inconclusive, get_codes, get_finding
from scipy import special

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")

SCALES = np.array([1e-8, 1, 1e8])
ILL_CONDITIONED_COVARIANCE = np.array([[1, 1 - 1e-9], [1 - 1e-9, 1]])
ILL_CONDITIONED_PRECISION = np.linalg.inv(ILL_CONDITIONED_COVARIANCE)


def create_target(sample, log_prob, grad):
    return (lambda x, _: grad(x)), (lambda x, _: log_prob(x)), (lambda rng: (sample(rng), None))


def create_normal(size=3, *, dtype=float, offset=0, location=0, scale=1):
    return create_target(
        lambda rng: (location + scale * rng.normal(size=size)).astype(dtype),
        lambda x: offset - (((x - location) / scale) ** 2).sum() / 2,
        lambda x: (location - x) / scale**2,
    )


def create_laplace(size, dtype=float):
    return create_target(
        lambda rng: rng.laplace(size=size).astype(dtype),
        lambda x: -np.abs(x).sum(),
        lambda x: -np.sign(x),
    )


def create_gamma(size, shape):
    return create_target(
        lambda rng: rng.gamma(shape, size=size),
        lambda x: ((shape - 1) * np.log(x) - x).sum(),
        lambda x: (shape - 1) / x - 1,
    )


def create_logistic(dtype):
    def simulate(rng):
        coefficients, x = rng.normal(size=3).astype(dtype), rng.normal(size=(200, 3)).astype(dtype)
        return coefficients, (x, (rng.random(200) < special.expit(x @ coefficients)).astype(dtype))

    def log_prob(b, data):
        return data[1] @ (data[0] @ b) - np.logaddexp(0, data[0] @ b).sum() - b @ b / 2

    return (lambda b, d: d[0].T @ (d[1] - special.expit(d[0] @ b)) - b), log_prob, simulate


def sample_funnel(rng):
    log_variance = 3 * rng.normal()
    return np.array([log_variance, np.exp(log_variance / 2) * rng.normal()])


TARGETS = {
    "normal": create_normal(),
    "float32": create_normal(dtype=np.float32),
    "float32, 2,000 coordinates": create_normal(2000, dtype=np.float32),
    "5,000 coordinates": create_normal(5000),
    "badly scaled": create_normal(scale=SCALES),
    "far from zero": create_normal(location=1e9, scale=1e-2),
    "large offset": create_normal(offset=1e12),
    "kinked": create_laplace(3),
    "kinked, 1,000 coordinates": create_laplace(1000),
    "kinked float32": create_laplace(20, np.float32),
    "pole at the boundary": create_gamma(3, 0.1),
    "1,000 boundaries": create_gamma(1000, 0.7),
    "logistic regression": create_logistic(np.float64),
    "logistic regression, float32": create_logistic(np.float32),
    "offset that cancels": create_target(
        lambda rng: rng.normal(size=2), lambda x: (1e10 - x @ x / 2) - 1e10, np.negative
    ),
    "float32 inside": create_target(
        lambda rng: rng.normal(size=2),
        lambda x: math.pi - float((x.astype(np.float32) ** 2).sum()) / 2,
        np.negative,
    ),
    "ill-conditioned": create_target(
        lambda rng: np.linalg.cholesky(ILL_CONDITIONED_COVARIANCE) @ rng.normal(size=2),
        lambda x: -x @ ILL_CONDITIONED_PRECISION @ x / 2,
        lambda x: -ILL_CONDITIONED_PRECISION @ x,
    ),
    "oscillating": create_target(
        lambda rng: rng.normal(size=2),
        lambda x: (np.sin(1e4 * x) / 1e4 - x**2 / 2).sum(),
        lambda x: np.cos(1e4 * x) - x,
    ),
    "funnel": create_target(
        sample_funnel,
        lambda x: -(x[0] ** 2) / 18 - x[0] / 2 - x[1] ** 2 * np.exp(-x[0]) / 2,
        lambda x: np.array([-x[0] / 9 - 0.5, 0]) + x[1] * np.exp(-x[0]) * np.array([x[1] / 2, -1]),
    ),
    "raises outside its support": create_target(
        lambda rng: rng.gamma(2, size=2),
        lambda x: sum(math.log(value) - value for value in x),
        lambda x: 1 / x - 1,
    ),
}


def with_fault(grad, fault, index=1):
    def compute_faulty_gradient(x, data):
        values = np.array(grad(x, data))
        values[index] = fault(values[index], x[index])
        return values

    return compute_faulty_gradient


@pytest.mark.parametrize("name", TARGETS)
def test_correct_gradient_passes_and_20_percent_error_in_one_coordinate_fails(name):
    grad, *model = TARGETS[name]
    result = mc.assert_gradient(grad, *model)
    assert result.sensitivity.worst == result.figures["detectable_error"] <= 0.2
    faulty_grad = with_fault(grad, lambda g, x: 1.2 * g)
    result = assert_fails("gradient_mismatch", mc.assert_gradient, faulty_grad, *model)
    assert result.figures["wrong"] == ["x[1]"]


def create_tail_fault(size, is_wrong, *, dtype=float, factor=-1):
    """A normal target, batched or not, whose last gradient entry is wrong where ``is_wrong``."""

    def grad(x, _):
        values = -x
        values[..., -1] *= np.where(is_wrong(x[..., -1]), factor, 1)
        return values

    def simulate(rng, *count):
        return rng.normal(size=(*count, size)).astype(dtype), None

    return grad, (lambda x, _: -np.vecdot(x, x) / 2), simulate


TAIL_FAULTS = {
    "2% of the prior": create_tail_fault(1, lambda x: abs(x) > 2.33),
    "0.2% of the prior": create_tail_fault(1, lambda x: abs(x) > 3.09),
    "0.2% on one side": create_tail_fault(3, lambda x: x < -2.88),
    "0.2% in one of 200 coordinates": create_tail_fault(200, lambda x: x > 2.88),
    "0.2% in float32": create_tail_fault(20, lambda x: x > 2.88, dtype=np.float32),
    "1% error on 0.2%": create_tail_fault(3, lambda x: x > 2.88, factor=1.01),
    "2% near zero": create_tail_fault(2, lambda x: abs(x) < 0.025),
}


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("name", TAIL_FAULTS)
def test_gradient_that_is_wrong_on_a_small_part_of_the_prior_fails(name, batched):
    result = assert_fails(
        "gradient_mismatch", mc.assert_gradient, *TAIL_FAULTS[name], batched=batched
    )
    point, _ = TAIL_FAULTS[name][2](np.random.default_rng(0))
    assert result.figures["wrong"] == [f"x[{len(point) - 1}]"]


def test_nan_in_a_tail_fails():
    target = create_tail_fault(2, lambda x: x > 2.8, factor=np.nan)
    assert_fails("non_finite_gradient", mc.assert_gradient, *target)


def test_kinks_do_not_mask_an_error_in_a_tail():
    grad, *model = create_laplace(100)
    faulty_grad = with_fault(grad, lambda g, x: g if x < 5.5 else 0)
    assert_fails("gradient_mismatch", mc.assert_gradient, faulty_grad, *model)


def test_log_prob_that_loses_its_digits_in_a_tail_does_not_fail():
    target = create_target(
        lambda rng: 3 * rng.logistic(size=2),
        lambda x: np.log(special.expit(x) * (1 - special.expit(x))).sum(),
        lambda x: 1 - 2 * special.expit(x),
    )
    for seed in range(5):
        assert mc.assert_gradient(*target, rng=seed).passed


def test_simulate_may_overflow_at_an_extreme_draw():
    def simulate(rng):
        x = rng.normal(size=1)
        return x, rng.poisson(np.exp(18 * x))

    result = mc.assert_gradient(*create_normal(1)[:2], simulate, rng=0)
    assert 1000 < result.figures["prior_draws"] < 2500


def test_rounding_sawtooth_is_not_a_gradient_error():
    def log_prob(x, _):
        # Rounding noise, and a sawtooth 30 times as high that has a slope between its jumps.
        return (1e7 - x @ x / 2) - 1e7 + 3e-8 * (x[0] / 1e-3 % 1)

    grad, _, simulate = create_normal(2)
    for seed in range(5):
        assert mc.assert_gradient(grad, log_prob, simulate, rng=seed).passed


def test_gradient_that_omits_a_high_frequency_term_fails():
    model = TARGETS["oscillating"][1:]
    assert_fails("gradient_mismatch", mc.assert_gradient, lambda x, _: -x, *model)


@pytest.mark.parametrize(
    ("fault", "code", "details"),
    [
        (lambda g, x: -g, "wrong_sign", {}),
        (lambda g, x: 2 * g, "constant_factor", {"factor": 2}),
        (lambda g, x: 1.0001 * g, "constant_factor", {"factor": 1.0001}),
        (lambda g, x: 0, "zero_gradient", {}),
        (lambda g, x: g - 1, "missing_constant_term", {"coefficient": 1}),
        (lambda g, x: g + x, "missing_linear_term", {"coefficient": -1}),
        (lambda g, x: g - 2 / x, "missing_reciprocal_term", {"coefficient": 2}),
        (lambda g, x: g / x, "chain_rule_factor", {}),
        (lambda g, x: g / np.exp(x), "chain_rule_exp_factor", {}),
        (lambda g, x: g + (x > 0.3), "wrong_branch", {}),
        (lambda g, x: np.nan if x > 0 else g, "non_finite_gradient", {}),
    ],
)
def test_cause_is_identified(fault, code, details):
    grad, *model = TARGETS["logistic regression"]
    result = assert_fails(code, mc.assert_gradient, with_fault(grad, fault), *model)
    finding = get_finding(result, code)
    assert finding.quantities == ("x[1]",)
    assert {key: finding.details[key] for key in details} == pytest.approx(details, rel=2e-6)


def test_swapped_coordinates_are_identified():
    model = create_normal()[1:]
    result = assert_fails("permuted_coordinates", mc.assert_gradient, lambda x, _: -x[::-1], *model)
    assert get_finding(result, "permuted_coordinates").details["other_name"] == "x[2]"


def test_failure_message():
    grad, log_prob, _ = create_normal()
    arguments = with_fault(grad, lambda g, x: -g), log_prob, lambda _: (np.arange(3.0), None)
    result = assert_fails("wrong_sign", mc.assert_gradient, *arguments)
    assert result.headline == "x[1]: wrong sign"
    assert str(result).splitlines() == [
        "grad does not match the numerical derivative of log_prob",
        "  x[1]   at 1   grad = 1   derivative = -1",
        "Likely cause in x[1]: wrong sign.",
        "Compare the two term by term in that coordinate, including the prior and any Jacobian.",
    ]


def test_result_has_no_plot():
    with pytest.raises(mc.InputError, match="nothing to plot for this gradient result"):
        mc.assert_gradient(*create_normal()).plot()


@pytest.mark.parametrize(("size", "max_count"), [(1, 2000), (30, 5000), (2000, 11_000)])
def test_call_count_is_bounded_in_any_dimension(size, max_count):
    grad, log_prob, simulate = create_normal(size)
    calls = []
    mc.assert_gradient(grad, lambda x, _: calls.append(1) or log_prob(x, _), simulate)
    assert len(calls) < max_count


@pytest.mark.parametrize("batched", [False, True])
def test_dict_with_an_integer_parameter(batched):
    def simulate(rng, replica_count=None):
        k = rng.integers(1, 4, replica_count)
        return {"k": k, "mu": rng.normal(k)}, None

    def log_prob(p, _):
        return -((p["mu"] - np.arange(4)[p["k"]]) ** 2) / 2

    def check_gradient(grad):
        return mc.assert_gradient(grad, log_prob, simulate, batched=batched)

    result = check_gradient(lambda p, _: {"mu": p["k"] - p["mu"], "k": None})
    assert get_finding(result, "discrete_parameters").quantities == ("k",)
    result = assert_fails("wrong_sign", check_gradient, lambda p, _: {"mu": p["mu"] - p["k"]})
    assert get_finding(result, "wrong_sign").quantities == ("mu",)
    with pytest.raises(mc.InputError, match="nothing for 'mu'"):
        check_gradient(lambda p, _: {})


def test_subgradient_at_a_kink_does_not_fail():
    target = create_target(lambda _: np.zeros(2), lambda x: -np.abs(x).sum(), lambda x: -np.ones(2))
    assert_inconclusive("unresolved_derivative", mc.assert_gradient, *target)


@pytest.mark.parametrize(
    ("target", "code"),
    [
        (create_normal(offset=1e18), "unresolved_derivative"),
        (create_normal(offset=-np.inf), "non_finite_log_prob"),
        (create_normal(dtype=int), "no_continuous_parameter"),
        (
            create_target(lambda _: np.zeros(2), lambda x: -x @ x / 2, lambda x: -2 * x),
            "single_stationary_point",
        ),
        (
            create_target(
                lambda rng: rng.dirichlet([2, 2]),
                lambda x: np.log(x).sum() if abs(x.sum() - 1) < 1e-14 else -np.inf,
                np.reciprocal,
            ),
            "unresolved_derivative",
        ),
    ],
)
def test_no_possible_comparison_is_inconclusive(target, code):
    assert_inconclusive(code, mc.assert_gradient, *target)


@pytest.mark.parametrize("batched", [False, True])
def test_log_prob_that_raises_at_every_probe_is_inconclusive_and_shows_its_error(batched):
    def simulate(rng, *count):
        return rng.integers(1, 4, (*count, 1)) + 0.5, None

    def log_prob(x, _):
        if (x % 1 != 0.5).any():
            raise TypeError("not in the cache")
        return -np.vecdot(x, x) / 2

    arguments = lambda x, _: -x, log_prob, simulate
    result = assert_inconclusive(
        "unresolved_derivative", mc.assert_gradient, *arguments, batched=batched
    )
    assert "undefined_log_prob" in get_codes(result)
    assert "log_prob raised TypeError: not in the cache" in str(result)


@pytest.mark.parametrize(
    ("grad", "pattern"),
    [
        (lambda x, _: x[:2], r"shape \(3,\), not \(2,\)"),
        (lambda x, _: {"x": x}, "an array, like params"),
        (lambda x, _: None, "returned None"),
        (lambda x: x, "grad raised TypeError"),
    ],
)
def test_invalid_grad_raises_input_error(grad, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_gradient(grad, *create_normal()[1:])
