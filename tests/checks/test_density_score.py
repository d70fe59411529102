"""The score test of assert_follows_density, with ``grad``."""

from functools import partial

import numpy as np
import pytest
from density_targets import (
    compute_funnel_log_prob,
    compute_normal_log_prob,
    sample_funnel,
    sample_normals,
    sample_uniforms,
)
from outcomes import assert_fails, assert_inconclusive, get_codes, get_finding, run_check
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.stats.stein import SteinRegression

check_density = partial(run_check, mc.assert_follows_density, batched=True)
SEEDS = range(3)


def compute_funnel_gradient(p):
    precision = np.exp(-p["v"])
    slope = -p["v"] / 9 - 15 + np.vecdot(p["t"], p["t"]) * precision / 2
    return {"v": slope, "t": -p["t"] * precision[..., None]}


@pytest.mark.slow
def test_gradient_detects_a_shift_that_the_proposals_miss():
    check = partial(check_density, log_prob=compute_normal_log_prob, calls=20_000)
    missed_count = 0
    for rng in map(np.random.default_rng, SEEDS):
        draws = rng.normal(size=(4, 1000, 200))
        result = check(draws, grad=np.negative)
        assert result.passed
        assert result.figures["detectable_shift"] < 0.15
        draws[..., 77] += 0.15
        result = assert_fails("location_mismatch", check, draws, grad=np.negative)
        assert get_finding(result, "location_mismatch").quantities[0] == "x[77]"
        missed_count += check(draws).passed
    assert missed_count >= 2


@pytest.mark.parametrize("batched", [False, True])
def test_funnel_passes_only_without_its_fault(batched):
    rng = np.random.default_rng(0)
    keywords = {"grad": compute_funnel_gradient, "batched": batched, "calls": 20_000}
    check = partial(check_density, log_prob=compute_funnel_log_prob, **keywords)
    assert check(sample_funnel(rng, False)).passed
    assert check(sample_funnel(rng, True)).findings[0].quantities[0] == "v"


def sort_values(rng):
    return np.sort(sample_normals(rng, 3), axis=-1)


def sample_steps(rng):
    """A normal whose density is tripled above 0."""
    return np.abs(sample_normals(rng, 3)) * np.where(sample_uniforms(rng, 3) < 0.75, 1, -1)


@pytest.mark.parametrize(
    ("sample", "compute_offset", "is_applicable"),
    [
        (
            lambda rng: stats.truncnorm.ppf(sample_uniforms(rng, 3), 0.3, 1.7),
            lambda x: np.where(((x > 0.3) & (x < 1.7)).all(axis=1), 0, -np.inf),
            True,
        ),
        (sort_values, lambda x: np.where((np.diff(x) > 0).all(axis=1), 0, -np.inf), False),
        (sample_steps, lambda x: np.log(3) * (x > 0).sum(axis=1), False),
    ],
    ids=["box", "ordered", "discontinuous"],
)
def test_boundary_terms_do_not_fail_correct_draws(sample, compute_offset, is_applicable):
    def log_prob(x):
        return compute_normal_log_prob(x) + compute_offset(x)

    for rng in map(np.random.default_rng, SEEDS):
        result = check_density(sample(rng), log_prob, grad=np.negative)
        assert result.passed
        assert ("score_test_inapplicable" not in get_codes(result)) == is_applicable


def test_wrong_gradient_is_inconclusive_unless_the_draws_are_wrong_too():
    draws = sample_normals(np.random.default_rng(0), 3)
    check = partial(
        check_density, log_prob=compute_normal_log_prob, grad=lambda x: -x * [1, 1, 1.2]
    )
    assert_inconclusive("wrong_gradient", check, draws)
    assert_fails("location_mismatch", check, draws + 0.5)


@pytest.mark.parametrize(
    ("grad", "pattern"),
    [(1, "grad must be a function"), (lambda x: x[:, 0], "shape"), (lambda x: {}, "an array")],
)
def test_invalid_gradient_raises_input_error(grad, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        check_density(
            sample_normals(np.random.default_rng(0), 3), compute_normal_log_prob, grad=grad
        )


def test_stein_term_is_the_field_times_the_score_plus_its_divergence():
    rng = np.random.default_rng(0)
    z, scores = rng.normal(size=(2, 400, 5))
    regression = SteinRegression(z, scores * np.exp(z[:, :1]), [slice(1, 5)], lambda x: x)
    for column in range(5):
        field = partial(regression.compute_field, column=column)
        differences = [(field(z + step) - field(z - step)) @ step for step in 1e-5 * np.eye(5)]
        expected = np.vecdot(field(z), scores) + np.sum(differences, axis=0) / 2e-10
        np.testing.assert_allclose(regression.predict(z, scores)[:, column], expected, atol=1e-7)
