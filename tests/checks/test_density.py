"""assert_follows_density on chains whose distribution is known exactly."""

import json
import math
from functools import partial

import numpy as np
import pytest
from chains import run_emcee, simulate_ar1
from outcomes import (
    assert_fails,
    assert_inconclusive,
    get_codes,
    get_finding,
    plot_unpickled,
    run_check,
)
from scipy import special, stats

import pytest_mcmccheck as mc

SEEDS = range(3)


def check_density(draws, log_prob=None, **options):
    return run_check(mc.assert_follows_density, draws, log_prob, **{"batched": True, **options})


def sample_normals(seed, size, draw_count=1000):
    return simulate_ar1(np.random.default_rng(seed), 0.5, (4, draw_count, size))


def normal_log_prob(x):
    return -np.vecdot(x, x) / 2


def to_exponential(z):
    return -np.log(special.ndtr(z))


def exponential_log_prob(x):
    return np.where((x > 0).all(axis=-1), -x.sum(axis=-1), -np.inf)


def to_simplex(x):
    return x / x.sum(axis=-1, keepdims=True)


def simplex_log_prob(x):
    return np.where((x > 0).all(axis=-1) & np.isclose(x.sum(axis=-1), 1), 0, -np.inf)


def append_sum(z):
    return np.concatenate([z, z.sum(axis=-1, keepdims=True)], axis=-1)


def to_cauchy(z):
    return np.tan(np.pi * (special.ndtr(z) - 0.5))


# Each maps three unit sample_normals to a target, and gives that target's log density.
TARGETS = {
    "normal": (lambda z: z, normal_log_prob),
    "exponential": (to_exponential, exponential_log_prob),
    "box": (special.ndtr, lambda x: np.where((np.abs(x - 0.5) < 0.5).all(axis=-1), 0, -np.inf)),
    "cauchy": (to_cauchy, lambda x: -np.log1p(x**2).sum(axis=-1)),
    "NaN outside the support": (
        np.exp,
        lambda x: normal_log_prob(np.log(x)) - np.log(x).sum(axis=-1),
    ),
    "simplex": (lambda z: to_simplex(to_exponential(z)), simplex_log_prob),
    "sum to zero": (lambda z: z - z.mean(axis=-1, keepdims=True), normal_log_prob),
    "linearly derived": (
        append_sum,
        lambda x: -((x[:, 3] - x[:, 1] - x[:, 2]) ** 2) / 2 + normal_log_prob(x[:, 1:3]),
    ),
    "huge": (lambda z: z * 1e300, lambda x: normal_log_prob(x / 1e300)),
    "tiny": (lambda z: z * 1e-300, lambda x: normal_log_prob(x * 1e300)),
    "offset": (lambda z: z + 1e9, lambda x: normal_log_prob(x - 1e9) - 1e6),
    "single precision": (lambda z: z.astype(np.float32), normal_log_prob),
    "ridge": (
        lambda z: np.cumsum(z * [1, 0.01, 0.01], axis=-1),
        lambda x: normal_log_prob(np.diff(x, prepend=0) / [1, 0.01, 0.01]),
    ),
}


@pytest.mark.parametrize("name", TARGETS)
def test_correct_draws_pass_and_overdispersed_draws_fail(name):
    transform, log_prob = TARGETS[name]
    for seed in SEEDS:
        z = sample_normals(seed, 3)
        assert check_density(transform(z), log_prob, rng=seed).passed
        assert check_density(transform(1.3 * z), log_prob, rng=seed).verdict is mc.Verdict.FAILED


@pytest.mark.slow
def test_type_i_error_rate_is_at_most_alpha():
    results = [
        check_density(sample_normals(seed, 2), normal_log_prob, alpha=0.1, rng=seed)
        for seed in range(100)
    ]
    assert sum(not result.passed for result in results) <= stats.binom.isf(1e-3, 100, 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("size", [1, 30])
def test_minimum_detectable_effects_are_detected(size):
    check = partial(check_density, log_prob=normal_log_prob, calls=30_000)
    result = check(sample_normals(0, size))
    shift, sd_error = result.figures["detectable_shift"], result.figures["detectable_spread"]
    assert result.sensitivity.worst == result.figures["worst_detectable_shift"]
    assert result.sensitivity.median == (shift if size > 1 else None)
    is_first = np.arange(size) == 0
    for fault in (lambda z: z + shift * is_first, lambda z: z * (1 + sd_error * is_first)):
        results = [check(fault(sample_normals(seed, size))) for seed in range(10)]
        assert sum(result.verdict is mc.Verdict.FAILED for result in results) >= 8


def test_one_wrong_coordinate_in_hundreds_is_identified():
    z = sample_normals(0, 200)
    assert check_density(z, normal_log_prob).passed
    z[..., 137] *= 0.6
    result = assert_fails("spread_mismatch", check_density, z, normal_log_prob)
    assert get_finding(result, "spread_mismatch").quantities[0] == "x[137]"


def test_more_columns_than_pilot_draws_pass():
    result = check_density(sample_normals(0, 300, draw_count=300), normal_log_prob, calls=30_000)
    assert result.passed


def test_more_columns_than_draws_are_inconclusive():
    draws = np.random.default_rng(0).normal(size=(4, 150, 700))
    result = assert_inconclusive("insufficient_power", check_density, draws, normal_log_prob)
    assert "too_few_distinct_draws" in get_codes(result)


def test_subset_of_columns_is_inconclusive_with_the_calls_for_all():
    check = partial(check_density, sample_normals(0, 100), normal_log_prob)
    result = assert_inconclusive("insufficient_power", check, calls=5000)
    assert get_finding(result, "subset_tested").suggestions == {"calls": 8000}
    assert len(result.sensitivity.untested) == 100 - result.figures["quantities"] > 0
    assert check(**get_finding(result, "insufficient_power").suggestions).passed


@pytest.mark.parametrize(
    ("shift", "scale", "code", "cause", "effect_size"),
    [
        (0.4, 1, "location_mismatch", "wrong_mean", 0.4),
        (0, 0.75, "spread_mismatch", "underdispersed", -0.25),
        (0, 1.3, "spread_mismatch", "overdispersed", 0.3),
    ],
)
def test_failure_gives_the_quantity_and_effect_size(shift, scale, code, cause, effect_size):
    z = sample_normals(0, 2, draw_count=4000)
    draws = {"a": z[..., 0], "b": z[..., 1] * scale + shift}
    result = assert_fails(cause, check_density, draws, lambda p: -(p["a"] ** 2 + p["b"] ** 2) / 2)
    finding = get_finding(result, code)
    assert finding.quantities[0] == "b"
    assert finding.effect_size == pytest.approx(effect_size, rel=0.3)
    assert finding.p_value == result.figures["p"]
    json.dumps(result.figures)


def test_failure_message():
    result = check_density(0.8 * sample_normals(0, 1, draw_count=4000), normal_log_prob, rng=0)
    finding = get_finding(result, "spread_mismatch")
    effect = f"sd {-finding.effect_size:.0%} too small"
    assert result.headline == f"x[0]: {effect}"
    assert str(result).splitlines() == [
        f"the draws do not follow log_prob (p = {finding.p_value:.1g}, alpha = 1e-05)",
        f"  x[0]   {effect}   z = {abs(result.figures['drifts'][0]['z']):.1f}",
        "The distribution is too narrow. Likely cause: the acceptance ratio, a Hastings or "
        "Jacobian term, or tempering.",
        "Test the kernel alone with assert_invariant.",
    ]


def test_plot_has_a_bar_for_each_listed_effect():
    z = sample_normals(0, 3)
    result = check_density(z * [1, 1.3, 1], normal_log_prob, calls=20_000)
    widths = [bar.get_width() for bar in plot_unpickled(result, 20_000).axes[0].patches]
    assert widths == [abs(row["z"]) for row in result.figures["drifts"]] != []
    with pytest.raises(mc.InputError, match="nothing to plot"):
        check_density(z, normal_log_prob, calls=20_000).plot()


def test_correct_marginals_with_wrong_dependence_fail():
    def correlated_log_prob(x):
        return -(x[:, 0] ** 2 + (x[:, 1] - 0.4 * x[:, 0]) ** 2 / 0.84) / 2

    assert check_density(sample_normals(0, 2), correlated_log_prob).verdict is mc.Verdict.FAILED


def test_constant_and_ignored_columns_are_held_fixed_and_reported():
    z = sample_normals(0, 1)[..., 0]
    draws = {"x": z, "c": np.full(z.shape, 0.1), "y": np.exp(z), "y_rep": sample_normals(1, 3000)}
    result = check_density(draws, lambda p: -(p["x"] ** 2) / 2)
    assert result.passed
    assert list(result.sensitivity.by_quantity) == ["x"]
    assert get_finding(result, "fixed_constant").quantities == ("c",)
    assert len(get_finding(result, "fixed_ignored").quantities) == 3001
    assert_inconclusive("no_free_parameter", check_density, {"x": z}, lambda p: 0 * p["x"])


@pytest.mark.parametrize("start", [0, 0.3])
def test_parameter_that_never_moves_is_inconclusive(start):
    z = sample_normals(0, 3)
    z[..., 2] = start
    draws = {"x": z[..., :2], "scale": z[..., 2]}

    def log_prob(p):
        return normal_log_prob(p["x"]) - p["scale"] ** 2

    result = assert_inconclusive("unmoved_parameters", check_density, z, normal_log_prob)
    assert get_finding(result, "unmoved_parameters").quantities == ("x[2]",)
    assert_inconclusive("unmoved_parameters", check_density, draws, log_prob)
    assert check_density(draws, log_prob, over="x").passed


def test_constant_passes_only_if_it_is_pinned_or_declared():
    z = sample_normals(0, 3)
    z[..., 0] = 0
    arguments = {"levels": z}, lambda p: normal_log_prob(p["levels"])
    assert_inconclusive("unmoved_parameters", check_density, *arguments)
    assert check_density(*arguments, constants="levels[0]").passed
    assert check_density(z, lambda x: np.where(x[:, 0] == 0, normal_log_prob(x), -np.inf)).passed


def test_over_restricts_the_tested_columns():
    z = sample_normals(0, 2) * [1, 2]
    assert check_density(z, normal_log_prob, over="x[0]").passed
    assert not check_density(z, normal_log_prob, over=["x[1]"]).passed


def test_unbatched_log_prob_with_data_blobs_and_exceptions():
    calls = []

    def log_prob(x, data):
        calls.append(data)
        return math.log(x) - x, "blob"

    draws = to_exponential(sample_normals(0, 2)).sum(axis=-1)
    result = mc.assert_follows_density(draws, log_prob, data=None)
    assert "raised ValueError" in get_finding(result, "undefined_log_prob").details["error"]
    assert set(calls) == {None}
    assert len(calls) < 2.1 * result.figures["calls"] < 60_000


def test_log_prob_that_raises_at_every_probe_is_inconclusive_and_shows_its_error():
    z = sample_normals(0, 1)
    cache = {value: -(value**2) / 2 for value in z.ravel().tolist()}
    result = assert_inconclusive(
        "low_acceptance", check_density, z, lambda x: cache[x[0]], batched=False, calls=5000
    )
    assert "log_prob raised KeyError" in str(result)


def test_call_count_is_bounded_for_a_long_run():
    result = check_density(sample_normals(0, 20, draw_count=10_000), normal_log_prob, calls=20_000)
    assert result.figures["calls"] < 1.6 * 20_000


def test_emcee_sampler_supplies_its_density_even_if_that_returns_nan(capsys):
    rng = np.random.default_rng(0)
    sampler = run_emcee(rng, exponential_log_prob, rng.uniform(0.5, 1, (16, 1)), 3000)
    sampler.log_prob_fn.f = lambda x: 0 * np.log(x[:, 0]) - x[:, 0]
    result = mc.assert_follows_density(mc.as_draws(sampler, discard=300), calls=5000)
    assert "undefined_log_prob" in get_codes(result)
    assert capsys.readouterr() == ("", "")


def test_draws_outside_the_support_fail():
    code = "outside_support"
    result = assert_fails(code, check_density, sample_normals(0, 1), exponential_log_prob)
    details = get_finding(result, code).details
    assert details["value"] == -np.inf
    assert details["example"]["x[0]"] < 0


def to_sphere(z):
    return z / np.linalg.norm(z, axis=-1, keepdims=True)


@pytest.mark.parametrize(
    ("transform", "log_prob", "code"),
    [
        (
            to_sphere,
            lambda x: np.where(np.isclose(normal_log_prob(x), -0.5, 1e-13, 0), 0, -np.inf),
            "low_acceptance",
        ),
        (to_sphere, lambda x: 0.01 * x.sum(axis=-1), "derived_quantity"),
        (
            lambda z: np.dstack([z, np.exp(z[..., 0])]),
            lambda x: normal_log_prob(x[:, 1:3]) - x[:, 0] * np.log(x[:, 3]) / 2,
            "derived_quantity",
        ),
        (
            lambda z: np.dstack([z, z[..., 0] * z[..., 1]]),
            lambda x: normal_log_prob(x[:, :3]) + x[:, 3] - x[:, 0] * x[:, 1],
            "derived_quantity",
        ),
        (lambda z: z[:, :40], normal_log_prob, "insufficient_ess"),
        (lambda z: z + np.arange(4)[:, None, None], normal_log_prob, "insufficient_ess"),
        (lambda z: z + 20 * np.exp(-np.arange(1000) / 10)[:, None], normal_log_prob, "burn_in"),
        (lambda z: z * (np.arange(4) > 0)[:, None, None], normal_log_prob, "stuck_chain"),
        (lambda z: z.swapaxes(0, 1).reshape(1, -1, 3), normal_log_prob, "interleaved_chains"),
    ],
)
def test_untestable_draws_are_inconclusive_with_their_cause(transform, log_prob, code):
    assert_inconclusive(code, check_density, transform(sample_normals(0, 3)), log_prob)


@pytest.mark.parametrize(
    ("transform", "log_prob", "code", "details"),
    [
        (
            np.exp,
            lambda x: normal_log_prob(np.log(x)),
            "missing_jacobian",
            {"transform": "subtract_log"},
        ),
        (np.exp, normal_log_prob, "missing_jacobian", {"transform": "log"}),
        (
            lambda z: np.log(to_exponential(z)),
            lambda x: -np.exp(x[:, 0]),
            "missing_jacobian",
            {"transform": "add_exp_jacobian"},
        ),
        (np.abs, normal_log_prob, "truncated_draws", {}),
        (lambda z: z.clip(0), normal_log_prob, "point_mass", {"value": 0}),
    ],
)
def test_specific_cause_is_identified(transform, log_prob, code, details):
    result = assert_fails(code, check_density, transform(sample_normals(0, 1)), log_prob)
    finding = get_finding(result, code)
    assert finding.quantities == ("x[0]",)
    assert details.items() <= finding.details.items()


@pytest.mark.parametrize(
    ("shift", "scale", "headline"),
    [(50, 1, "x[0]: mean far too high"), (0, 1000, "x[0]: sd far too large")],
)
def test_headline_omits_the_size_of_a_large_effect(shift, scale, headline):
    result = check_density(sample_normals(0, 1) * scale + shift, normal_log_prob)
    assert (result.verdict, result.headline) == (mc.Verdict.FAILED, headline)


def test_refit_replicates_clears_or_contradicts_a_rejection():
    def check_with_refit(shift):
        draws = sample_normals(0, 2) + 0.2
        return check_density(
            draws, normal_log_prob, refit=lambda rng: sample_normals(rng, 2) + shift
        )

    assert_fails("refit_replicated", check_with_refit, 0.2)
    result = check_with_refit(0)
    assert result.passed
    assert "refit_not_replicated" in get_codes(result)
    assert not check_with_refit(-0.2).passed


def test_pass_does_not_refit():
    draws = sample_normals(0, 2)
    assert check_density(draws, normal_log_prob, refit=lambda _: pytest.fail("refitted")).passed


def test_seed_is_reproducible_and_log_prob_cannot_mutate_the_draws():
    def mutating_log_prob(x):
        x *= 2
        return normal_log_prob(x) / 4

    z = sample_normals(0, 2)
    first, second = (check_density(z, mutating_log_prob, rng=1) for _ in range(2))
    assert first.figures == second.figures
    np.testing.assert_array_equal(z, sample_normals(0, 2))


@pytest.mark.parametrize(
    ("log_prob", "options", "pattern"),
    [
        (None, {}, "log_prob is required"),
        (normal_log_prob, {"over": ["y"]}, "over names y"),
        (normal_log_prob, {"over": []}, "over is empty"),
        (normal_log_prob, {"calls": 10}, "calls must be"),
        (normal_log_prob, {"refit": 1}, "refit must be"),
        (normal_log_prob, {"data": 1}, "raised TypeError"),
        (lambda x: x, {}, "one number for each"),
        (lambda x: np.random.default_rng(len(x)).random(len(x)), {}, "two values for one point"),
    ],
)
def test_invalid_call_raises_input_error(log_prob, options, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        check_density(sample_normals(0, 2), log_prob, **options)


def test_search_for_a_cause_does_not_count_as_undefined_log_prob():
    draws = abs(np.random.default_rng(0).standard_normal((4, 2000, 2)))
    result = assert_fails("location_mismatch", check_density, draws, normal_log_prob)
    assert "undefined_log_prob" not in [finding.code for finding in result.findings]
