"""Bugs in fits of the two reference models. ``faulty`` enables each bug."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator

import pytest_mcmccheck as mc

from .. import bym, decay
from ..bym.faults import FULL_RANK_SWEEP, SCALED_ACCEPTANCE_SWEEP, make_disconnected_data
from .fault import (
    CHAIN_COUNT,
    Array,
    Kind,
    Model,
    SubjectKeywords,
    accept_or_reject,
    inject_bug,
    make_kernel_keywords,
    run_chains,
)

# Roughly the mean of the decay posterior, and the Cholesky factor of (A, log T_half, B).
DECAY_MEAN = np.array([41.0, 10.0, 3.0])
DECAY_CHOLESKY = np.array([[3.0, 0, 0], [-0.06, 0.1, 0], [0.12, -0.65, 0.4]])


@cache
def _get_decay_posterior() -> dict[str, dict[str, float]]:
    return decay.exact_posterior(decay.example_counts())


def _make_decay_keywords(
    log_prob: Callable[..., Array], *, jacobian: bool = True
) -> SubjectKeywords:
    """A Metropolis walk on the log of the half-life, and on A and B as they are."""

    def step(rng: Generator, x: Array, data: decay.Counts) -> Array:
        steps = 1.3 * rng.standard_normal(x.shape) @ DECAY_CHOLESKY.T
        proposal = x + steps
        proposal[:, 1] = x[:, 1] * np.exp(steps[:, 1])
        log_ratio = np.subtract(*log_prob(np.stack([proposal, x]), data))
        return accept_or_reject(rng, x, proposal, log_ratio + (steps[:, 1] if jacobian else 0))

    def fit(rng: Generator, data: decay.Counts) -> mc.Draws:
        start = DECAY_MEAN * rng.lognormal(0, 0.2, (CHAIN_COUNT, 3))
        return mc.as_draws(run_chains(rng, step, start, data, thin=2), names=decay.NAMES)

    return {
        "fit": fit,
        "data": decay.example_counts(),
        "log_prob": log_prob,
        "batched": True,
        "reference": _get_decay_posterior(),
    }


@inject_bug(Kind.HASTINGS, "agreement")
def decay_log_scale(faulty: bool) -> SubjectKeywords:
    """The decay fit walks on the log of the half-life, with no Jacobian."""
    return _make_decay_keywords(decay.log_prob, jacobian=not faulty)


@inject_bug(Kind.DENSITY, "agreement")
def decay_interval_start(faulty: bool) -> SubjectKeywords:
    """The decay rate is taken at the start of each minute, not its middle, in ``log_prob`` too."""
    counts = decay.example_counts()
    shifted_counts = decay.Counts(counts.t - (0.5 if faulty else 0), counts.y)
    return _make_decay_keywords(lambda params, _: decay.log_prob(params, shifted_counts))


def _make_bym_keywords(sweep: bym.Sweep, **keywords: Any) -> SubjectKeywords:
    data = make_disconnected_data()
    model = Model(partial(bym.simulate_prior, like=data), bym.log_prob, data)
    # An island has no spatial term.
    fixed = [f"u[{area}]" for area in np.flatnonzero(data.graph.degrees == 0)]
    options = {"invariance": {"fixed": fixed}}
    return make_kernel_keywords(model, partial(bym.step, sweep=sweep), options=options, **keywords)


@inject_bug(Kind.DERIVATION, "invariance")
def bym_full_rank(faulty: bool) -> SubjectKeywords:
    """The BYM update of tau_u gives the field a rank of n, not n less the number of components."""
    return _make_bym_keywords(FULL_RANK_SWEEP if faulty else bym.FULL_SWEEP, draws=600)


@inject_bug(Kind.DENSITY, "invariance")
def bym_scaled_acceptance(faulty: bool) -> SubjectKeywords:
    """The BYM update of the risks multiplies its log acceptance ratio by 0.8."""
    return _make_bym_keywords(SCALED_ACCEPTANCE_SWEEP if faulty else bym.PLAIN_SWEEP)
