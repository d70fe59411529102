"""Bugs in a model or in the code around its kernel. ``faulty`` enables each bug."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .fault import (
    CHAIN_COUNT,
    Array,
    Kind,
    SubjectKeywords,
    accept_or_reject,
    inject_bug,
    make_kernel_keywords,
    run_chains,
)
from .models import COEFFICIENT_SD, DESIGN, NORMAL, POISSON_RATE, SD, normal_log_prob, rate_log_prob

NOISE_SD = 1.5
# The suite runs calibration only when it is given a number. This is the assertion's default.
SIMULATION_COUNT = 1000


def make_random_walk(
    log_prob: Callable[..., Array], step_sd: Array | float
) -> Callable[[Generator, Array, object], Array]:
    """A correct Metropolis kernel, with normal steps of this sd."""

    def step(rng: Generator, x: Array, data: object) -> Array:
        proposal = x + step_sd * rng.standard_normal(x.shape)
        return accept_or_reject(rng, x, proposal, log_prob(proposal, data) - log_prob(x, data))

    return step


@inject_bug(Kind.DENSITY, "invariance")
def first_count_dropped(faulty: bool) -> SubjectKeywords:
    """The likelihood's sum starts at index 1, in the kernel and in ``log_prob`` alike."""

    def log_prob(rate: Array, counts: Array) -> Array:
        return rate_log_prob(rate, counts[..., 1 if faulty else 0 :])

    model = replace(POISSON_RATE, log_prob=log_prob)
    return make_kernel_keywords(model, make_random_walk(log_prob, 1.2))


@inject_bug(Kind.REDRAWING, "density")
def rejections_not_recorded(faulty: bool) -> SubjectKeywords:
    """The kernel is right, but the chain stores a draw only when it has moved."""
    step = make_random_walk(normal_log_prob, SD)

    def fit(rng: Generator, data: None) -> Array:
        chains = run_chains(rng, step, NORMAL.simulate(rng, CHAIN_COUNT)[0], data, draws=6000)
        has_moved = (np.diff(chains, axis=1) != 0).any(axis=-1)
        is_stored = has_moved if faulty else np.ones_like(has_moved)
        length = is_stored.sum(axis=1).min()
        pairs = zip(chains[:, 1:], is_stored, strict=True)
        return np.array([chain[mask][:length] for chain, mask in pairs])

    return {**make_kernel_keywords(NORMAL, step), "fit": fit}


def _simulate_regression(rng: Generator, n: int) -> tuple[Array, Array]:
    beta = COEFFICIENT_SD * rng.standard_normal((n, 2))
    return beta, rng.normal(beta @ DESIGN.T, NOISE_SD)


def _make_regression_keywords(noise_variance: float) -> SubjectKeywords:
    """Linear regression, whose normal posterior is drawn from directly."""
    precision = DESIGN.T @ DESIGN / noise_variance + np.eye(2) / COEFFICIENT_SD**2
    covariance = np.linalg.inv(precision)
    factor = np.linalg.cholesky(covariance)

    def compute_mean(y: Array) -> Array:
        return y @ DESIGN @ covariance / noise_variance

    def log_prob(beta: Array, y: Array) -> Array:
        return -np.vecdot((beta - compute_mean(y)) @ precision, beta - compute_mean(y)) / 2

    def fit(rng: Generator, y: Array) -> Array:
        return compute_mean(y) + rng.standard_normal((4, 1000, 2)) @ factor.T

    return {
        "fit": fit,
        "data": _simulate_regression(np.random.default_rng(0), 1)[1][0],
        "log_prob": log_prob,
        "simulate": _simulate_regression,
        "batched": True,
        "options": {"calibration": {"simulations": SIMULATION_COUNT}},
    }


@inject_bug(Kind.SCALE, "calibration")
def sd_for_variance(faulty: bool) -> SubjectKeywords:
    """The noise's sd of 1.5 is used as its variance, in the fit and in ``log_prob`` alike."""
    return _make_regression_keywords(NOISE_SD if faulty else NOISE_SD**2)
