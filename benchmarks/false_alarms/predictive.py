"""Cases for assert_band_coverage and assert_noise_matches."""

from dataclasses import replace
from functools import partial

import numpy as np
from counts import dispersed_counts
from fitted import (
    THREE_RATES,
    simulate_flexible_fit,
    simulate_held_out_normals,
    simulate_three_rate_fit,
)
from scipy import stats

import pytest_mcmccheck as mc

from .study import MEDIUM, Case

# The level at which the suite runs coverage.
COVERAGE_ALPHA = 0.001
# Here the errors are the data's: their sd is above or below the model's by this fraction.
SD_INCREASE_ERROR = {"sd_increase": lambda figures: figures["detectable_variance"][1] ** 0.5 - 1}
SD_DECREASE_ERROR = {"sd_decrease": lambda figures: 1 - figures["detectable_variance"][0] ** 0.5}


def make_coverage_case(simulate, errors=SD_INCREASE_ERROR | SD_DECREASE_ERROR):
    """``simulate(rng, variance_ratio)`` returns the data, predictive draws and keywords."""

    def run(rng, alpha, sd_increase=0, sd_decrease=0):
        y, predictive, keywords = simulate(rng, max(1 + sd_increase - sd_decrease, 0.01) ** 2)
        alpha = alpha or COVERAGE_ALPHA
        return mc.assert_band_coverage(y, predictive, alpha=alpha, rng=rng, **keywords)

    return Case(run, errors)


def simulate_in_sample_normals(rng, ratio):
    y = rng.normal(0, np.sqrt(ratio), 60)
    means = rng.normal(y.mean(), 60**-0.5, (1000, 1))
    return y, rng.normal(means, 1, (1000, 60)), {"likelihood": stats.norm(means)}


def simulate_in_sample_counts(rng, ratio, truth=THREE_RATES):
    y, predictive, likelihood = simulate_three_rate_fit(rng, ratio, truth)
    return y, predictive, {"likelihood": likelihood}


def simulate_rounded_normals(rng, ratio):
    """Two hundred normals, recorded in steps of 1.5 times the model's sd."""
    y = 1.5 * np.round(rng.normal(rng.random(), np.sqrt(ratio), 200) / 1.5)
    means = rng.normal(y.mean(), 200**-0.5, (1000, 1))
    return y, rng.normal(means, 1, (1000, 200)), {"likelihood": stats.norm(means)}


def simulate_random_effects(rng, ratio):
    y, predictive, likelihood = simulate_flexible_fit(rng, 0.3, ratio, points=60)
    return y, predictive, {"likelihood": likelihood}


def simulate_held_out(rng, ratio, **shape):
    return *simulate_held_out_normals(rng, ratio, **shape), {"held_out": True}


def simulate_held_out_counts(rng, ratio):
    predictive = simulate_three_rate_fit(rng, 1)[1]
    return dispersed_counts(rng, THREE_RATES, ratio), predictive, {"held_out": True}


def simulate_leave_one_out(rng, ratio, correlation=0):
    """Sixty normals in pairs, each predicted from its partner by the exact conditional."""
    covariance = ratio * np.array([[1, correlation], [correlation, 1]])
    pairs = rng.multivariate_normal([0, 0], covariance, 30)
    conditional = stats.norm(correlation * pairs[:, ::-1].ravel(), np.sqrt(1 - correlation**2))
    predictive = conditional.rvs((1000, 60), random_state=rng)
    return pairs.ravel(), predictive, {"likelihood": conditional, "leave_one_out": True}


COVERAGE_CASES = {
    "In sample, 60 normals": make_coverage_case(simulate_in_sample_normals),
    "In sample, 60 counts of 4 to 30": make_coverage_case(simulate_in_sample_counts),
    "In sample, 60 counts of 0.4 to 3": make_coverage_case(
        partial(simulate_in_sample_counts, truth=THREE_RATES / 10), SD_INCREASE_ERROR
    ),
    "In sample, 200 rounded normals": replace(
        make_coverage_case(simulate_rounded_normals, {}), run_counts=MEDIUM
    ),
    "Leverage 0.3, so leave-one-out": replace(
        make_coverage_case(simulate_random_effects, {}), run_counts=MEDIUM
    ),
    "Held out, 60 normals": make_coverage_case(simulate_held_out),
    "Held out, 10 normals": make_coverage_case(partial(simulate_held_out, points=10)),
    "Held out, 60 normals from a fit to 2": make_coverage_case(
        partial(simulate_held_out, trained_on=2), SD_DECREASE_ERROR
    ),
    "Held out, 60 counts of 4 to 30": make_coverage_case(simulate_held_out_counts),
    "Leave-one-out, 60 normals": make_coverage_case(simulate_leave_one_out),
    "Leave-one-out, 30 pairs correlated at 0.9": make_coverage_case(
        partial(simulate_leave_one_out, correlation=0.9)
    ),
}

# Two hundred draws of a decaying rate at twenty times.
RATES = (40 * 2 ** -np.linspace(0.05, 5.75, 20) + 3) * np.exp(np.linspace(-0.12, 0.12, 200))[
    :, None
]
NOISE_ERRORS = {
    "shift": lambda figures: figures["detectable_shift"],
    "sd_increase": lambda figures: figures["detectable_spread"],
}


def make_noise_case(likelihood, simulate, errors=NOISE_ERRORS):
    def run(rng, alpha, shift=0, sd_increase=0):
        return mc.assert_noise_matches(
            simulate(rng, shift, 1 + sd_increase), likelihood, alpha=alpha, rng=rng
        )

    return Case(run, errors)


def make_continuous_noise(family):
    def simulate(rng, shift, ratio):
        return family.rvs(RATES + shift, ratio, random_state=rng)

    return family(RATES), simulate


def make_poisson_noise(rates):
    def simulate(rng, shift, ratio):
        return dispersed_counts(rng, rates + shift * np.sqrt(rates), ratio**2)

    return stats.poisson(rates), simulate


NOISE_CASES = {
    "Normal": make_noise_case(*make_continuous_noise(stats.norm)),
    "Cauchy": make_noise_case(
        *make_continuous_noise(stats.cauchy), errors={"shift": 0.2, "sd_increase": 0.15}
    ),
    "Poisson, rates of 4 to 40": make_noise_case(*make_poisson_noise(RATES)),
    "Poisson, rates of 0.2 to 2": make_noise_case(*make_poisson_noise(RATES / 20)),
}
