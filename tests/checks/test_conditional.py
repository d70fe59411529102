import numpy as np
import pytest
from outcomes import assert_fails, assert_inconclusive, get_codes, get_finding, run_check
from scipy import special, stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")


def create_normal_model(size=5, *, dtype=np.float64, data_dtype=None, offset=0, location=0):
    """Normal data with unknown mean and precision, which also takes a batch."""

    def simulate(rng, *count):
        mu, tau = location + rng.normal(size=count), rng.gamma(3, 0.5, count)
        y = rng.normal(mu, tau**-0.5, (size, *count)).T
        return {"mu": dtype(mu), "tau": dtype(tau)}, y.astype(data_dtype or dtype)

    def sum_squares(p, y):
        return ((y.T - p["mu"]) ** 2).sum(axis=0)

    def log_prob(p, y):
        prior = offset - (p["mu"] - location) ** 2 / 2 + 2 * np.log(p["tau"]) - 2 * p["tau"]
        return prior + size / 2 * np.log(p["tau"]) - p["tau"] * sum_squares(p, y) / 2

    def get_mu_conditional(p, y, power=-0.5, mean_factor=1):
        precision = 1 + size * p["tau"]
        mean = location + mean_factor * p["tau"] * (y - location).sum(axis=-1) / precision
        return stats.norm(mean, precision**power)

    def get_tau_conditional(p, y, shape_offset=0, power=-1):
        return stats.gamma(3 + size / 2 + shape_offset, scale=(2 + sum_squares(p, y) / 2) ** power)

    return {"mu": get_mu_conditional, "tau": get_tau_conditional}, log_prob, simulate


def create_fixed_target(distribution, log_prob=None):
    """A target that is its own conditional."""
    density = getattr(distribution, "logpdf", None) or distribution.logpmf
    return (
        {"x": lambda *_: distribution},
        lambda p, _: np.sum((log_prob or density)(p["x"])),
        lambda rng: ({"x": np.squeeze(distribution.rvs(random_state=rng))}, None),
    )


def create_mixture(size, separation):
    def simulate(rng):
        z = rng.integers(2, size=size)
        return {"z": z}, rng.normal(separation * z)

    def get_z_conditional(p, y, sign=1):
        return stats.bernoulli(special.expit(sign * (separation * y - separation**2 / 2)))

    return (
        {"z": get_z_conditional},
        lambda p, y: -((y - separation * p["z"]) ** 2).sum() / 2,
        simulate,
    )


def temper_density(log_prob):
    return lambda params, data: 0.9 * log_prob(params, data)


PRECISION = np.array([[2, -1, 0], [-1, 2, -1], [0, -1, 2.0]])
FIELD = stats.multivariate_normal(cov=np.linalg.inv(PRECISION))
MODELS = {
    "normal": create_normal_model(),
    "float32": create_normal_model(dtype=np.float32),
    "float32 data": create_normal_model(data_dtype=np.float32, location=30.1),
    "3,000 observations": create_normal_model(3000),
    "large offset": create_normal_model(offset=1e11),
    "far from zero": create_normal_model(location=1e10),
    "mixture": create_mixture(20, 2),
    "well separated mixture": create_mixture(20, 7),
    "multivariate": create_fixed_target(FIELD, lambda x: -x @ PRECISION @ x / 2),
    "simplex": create_fixed_target(
        stats.dirichlet([0.5, 2, 3]), lambda x: np.log(x) * [-0.5, 1, 2]
    ),
    "matrix": create_fixed_target(stats.wishart(4, np.eye(2))),
    "counts with a fixed sum": create_fixed_target(stats.multinomial(9, [0.2, 0.3, 0.5])),
    "pole at one boundary": create_fixed_target(stats.gamma(0.02), lambda x: -0.98 * np.log(x) - x),
    "poles at two boundaries": create_fixed_target(
        stats.beta(0.1, 0.1), lambda x: -0.9 * np.log(x * (1 - x))
    ),
    "large shape": create_fixed_target(stats.gamma(1e9), lambda x: (1e9 - 1) * np.log(x) - x),
    "unchecked bound": create_fixed_target(stats.expon(), np.negative),
    "flat": create_fixed_target(stats.uniform()),
    "500 elements": create_fixed_target(
        stats.norm(np.arange(500)), lambda x: -((x - np.r_[:500]) ** 2) / 2
    ),
}


def create_tail_fault(size, threshold):
    """x | m ~ N(m[-1], 1), whose conditional, batched or not, clips m[-1] at ``threshold``."""

    def simulate(rng, *count):
        m = rng.normal(size=(*count, size))
        return {"m": m, "x": rng.normal(m[..., -1])}, None

    return (
        {"x": lambda p, _: stats.norm(np.minimum(p["m"][..., -1], threshold))},
        lambda p, _: -(np.vecdot(p["m"], p["m"]) + (p["x"] - p["m"][..., -1]) ** 2) / 2,
        simulate,
    )


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("size", [1, 10])
def test_conditional_that_is_wrong_in_a_tail_of_another_parameter_fails(size, batched):
    faulty, correct = create_tail_fault(size, 2.88), create_tail_fault(size, np.inf)
    assert_fails("conditional_mismatch", mc.assert_conditionals, *faulty, batched=batched)
    assert mc.assert_conditionals(*correct, batched=batched).passed


def check_distribution(actual, expected):
    """Check ``actual`` as the conditional of a target whose distribution is ``expected``."""
    return mc.assert_conditional("x", lambda *_: actual, *create_fixed_target(expected)[1:])


def assert_cause(result, code, quantity, **details):
    """Assert that ``result`` gives this cause for ``quantity``, with these details."""
    actual = [
        {key: finding.details[key] for key in details}
        for finding in result.findings
        if (finding.code, finding.quantities) == (code, (quantity,))
    ]
    expected = {
        key: value if isinstance(value, str) else pytest.approx(value, rel=1e-4)
        for key, value in details.items()
    }
    assert expected in actual, str(result)


@pytest.mark.parametrize("name", MODELS)
def test_correct_conditionals_pass_and_tempered_joint_fails(name):
    conditionals, log_prob, simulate = MODELS[name]
    result = mc.assert_conditionals(conditionals, log_prob, simulate)
    assert result.sensitivity.worst == result.figures["detectable_error"]
    if name != "flat":
        arguments = conditionals, temper_density(log_prob), simulate
        assert_fails("conditional_mismatch", mc.assert_conditionals, *arguments)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    ("name", "fault", "code", "details"),
    [
        ("tau", {"power": 1}, "rate_as_scale", {}),
        ("tau", {"shape_offset": 0.5}, "positive_offset", {"parameter": "shape", "offset": 0.5}),
        ("tau", {"shape_offset": -1e-3}, "negative_offset", {"parameter": "shape", "offset": 1e-3}),
        ("mu", {"power": -1}, "variance_as_sd", {}),
        ("mu", {"power": 1}, "precision_as_sd", {}),
        ("mu", {"mean_factor": 0.9}, "parameter_factor", {"parameter": "mean", "factor": 0.9}),
    ],
)
def test_cause_in_conditional_is_identified(name, fault, code, details, batched):
    correct, *model = create_normal_model()
    faulty = correct | {name: lambda p, y: correct[name](p, y, **fault)}
    result = assert_fails(code, mc.assert_conditionals, faulty, *model, batched=batched)
    assert_cause(result, code, name, **details)
    assert result.figures["wrong"] == [name]


@pytest.mark.parametrize(
    ("fault", "code", "name", "details"),
    [
        (lambda value, p: -value, "negated_log_prob", "mu", {}),
        (lambda value, p: -2 * value, "chi_square_log_prob", "mu", {}),
        (lambda value, p: np.exp(value), "exponentiated_log_prob", "mu", {}),
        (
            lambda value, p: value + p["mu"] ** 2 / 2,
            "positive_offset",
            "mu",
            {"parameter": "precision (1 / sd²)", "offset": 1},
        ),
        (
            lambda value, p: value + 2 * p["tau"],
            "positive_offset",
            "tau",
            {"parameter": "rate (1 / scale)", "offset": 2},
        ),
        (
            lambda value, p: value - p["tau"] * p["mu"] ** 2,
            "parameter_too_large",
            "tau",
            {"parameter": "scale"},
        ),
    ],
)
def test_cause_in_log_prob_is_identified(fault, code, name, details):
    conditionals, log_prob, simulate = create_normal_model()
    arguments = conditionals, lambda p, y: fault(log_prob(p, y), p), simulate
    assert_cause(assert_fails(code, mc.assert_conditionals, *arguments), code, name, **details)


@pytest.mark.parametrize("actual", [stats.gamma(3, 2), stats.gamma(3, 0, 4), stats.gamma(3)])
def test_scale_passed_as_loc_is_identified(actual):
    expected = stats.gamma(3, scale=2)
    result = assert_fails("conditional_mismatch", check_distribution, actual, expected)
    assert ("scale_as_loc" in get_codes(result)) == (actual.args == (3, 2))


def test_failure_message():
    arguments = stats.gamma(3, scale=0.5), stats.gamma(3, scale=2)
    result = assert_fails("rate_as_scale", check_distribution, *arguments)
    actual, expected = result.findings[0].details["mismatches"][0].log_ratios
    assert result.headline == "x: rate and scale swapped"
    assert str(result).splitlines() == [
        "the conditional of x does not match log_prob",
        f"  x   log ratio {actual:.6g} by the conditional, {expected:.6g} by log_prob",
        "Likely cause in x: rate and scale swapped. Pass the reciprocal.",
        "Compare the conditional with each term of log_prob that contains the parameter. "
        "The bug may be in either: log_prob must include the prior.",
    ]


def test_pass_lists_parameters_without_a_conditional():
    conditionals, *model = create_normal_model()
    assert "missing_conditional" not in get_codes(mc.assert_conditionals(conditionals, *model))
    result = mc.assert_conditional("mu", conditionals["mu"], *model)
    assert result.headline.startswith("1 conditional at 40 points; none for tau;")
    model = create_fixed_target(stats.norm([0] * 3))[1:]
    result = mc.assert_conditional("x[1]", lambda *_: stats.norm(), *model)
    assert get_finding(result, "missing_conditional").quantities == ("x[0]", "x[2]")


def test_discrete_causes_are_identified():
    conditionals, *model = create_mixture(2, 1)
    faulty = {"z": lambda p, y: conditionals["z"](p, y, -1)}
    assert_fails("complement_probability", mc.assert_conditionals, faulty, *model)
    result = assert_fails("positive_offset", check_distribution, stats.poisson(5), stats.poisson(4))
    assert_cause(result, "positive_offset", "x", parameter="rate", offset=1)


def test_wrong_categorical_is_not_diagnosed_as_a_poisson():
    expected, actual = (
        stats.rv_discrete(values=(range(3), p)) for p in ([0.6, 0.3, 0.1], [0.1, 0.3, 0.6])
    )
    result = assert_fails("conditional_mismatch", check_distribution, actual, expected)
    assert all(finding.details.get("parameter") != "rate" for finding in result.findings)


def test_one_wrong_element_among_many_is_identified():
    means = np.arange(100.0)
    faulty = stats.norm(means, np.where(means == 37, 1.1, 1))
    result = assert_fails("conditional_mismatch", check_distribution, faulty, stats.norm(means))
    assert_cause(result, "parameter_factor", "x[37]", parameter="sd", factor=1.1)
    assert [row.quantity for row in result.findings[0].details["mismatches"]] == ["x[37]"]


def test_single_site_conditionals_pass_individually_and_fail_jointly():
    def create_conditional(index):
        return lambda x, _: stats.norm((x - PRECISION @ x / 2)[index], 0.5**0.5)

    model = (lambda x, _: FIELD.logpdf(x)), (lambda rng: (FIELD.rvs(random_state=rng), None))
    for name in (1, "x[1]"):
        assert mc.assert_conditional(name, create_conditional(1), *model).passed
    assert_fails("not_independent", mc.assert_conditional, "x", create_conditional(...), *model)


@pytest.mark.parametrize(
    ("expected", "actual", "code"),
    [
        (stats.halfnorm(), stats.norm(), "support_too_large"),
        (stats.truncnorm(-3.5, 3.5), stats.norm(), "support_too_large"),
        (stats.norm(), stats.halfnorm(), "support_too_small"),
        (stats.randint(0, 4), stats.randint(0, 3), "support_too_small"),
        (stats.randint(0, 4), stats.randint(0, 5), "support_too_large"),
        (stats.norm(), stats.norm(0, -1), "nan_density"),
    ],
)
def test_different_supports_fail(expected, actual, code):
    assert_fails(code, check_distribution, actual, expected)


def test_scipy_random_variable_interface():
    expected = stats.norm(np.zeros(2))
    assert check_distribution(stats.Normal(), expected).passed
    result = assert_fails("parameter_factor", check_distribution, stats.Normal(sigma=2), expected)
    assert_cause(result, "parameter_factor", "x[0]", parameter="sd", factor=2)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (create_fixed_target(stats.bernoulli(1)), "unresolved_ratio"),
        (create_normal_model(offset=1e18), "unresolved_ratio"),
        (create_normal_model(offset=np.nan), "non_finite_log_prob"),
    ],
)
def test_no_possible_comparison_is_inconclusive(arguments, code):
    assert_inconclusive(code, mc.assert_conditionals, *arguments)


@pytest.mark.parametrize(
    ("conditionals", "pattern"),
    [
        ({}, "must be a dict"),
        ({"sigma": lambda *_: stats.norm()}, "no 'sigma'; it has mu, tau"),
        ({"mu": lambda *_: 0.3}, "frozen distribution"),
        ({"mu": lambda *_: stats.norm([0, 1])}, r"shape \(2,\)"),
        ({"mu": lambda p, _: p["nu"]}, "the conditional of mu raised KeyError"),
    ],
)
def test_invalid_conditionals_raise_input_error(conditionals, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_conditionals(conditionals, *create_normal_model()[1:])


def test_batched_log_prob_may_raise_outside_its_support():
    conditionals, log_prob, simulate = create_normal_model()

    def strict_log_prob(p, y):
        assert (p["tau"] > 0).all()
        return log_prob(p, y)

    assert mc.assert_conditionals(conditionals, strict_log_prob, simulate, batched=True).passed


@pytest.mark.parametrize("valid_call_count", [1, 2])
def test_log_prob_that_raises_at_every_probe_does_not_pass_and_shows_its_error(valid_call_count):
    conditionals, log_prob, simulate = create_normal_model()
    calls = []

    def raising_log_prob(p, y):
        calls.append(p)
        if len(calls) > valid_call_count:
            raise TypeError("the buffer is closed")
        return log_prob(p, y)

    result = run_check(
        mc.assert_conditionals, conditionals, raising_log_prob, simulate, batched=True
    )
    assert not result.passed
    assert "undefined_log_prob" in get_codes(result)
    assert "log_prob raised TypeError: the buffer is closed" in str(result)
