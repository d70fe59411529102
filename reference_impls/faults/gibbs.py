"""Bugs in Gibbs samplers. ``faulty`` enables each bug."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special, stats

from .fault import (
    Array,
    Kind,
    SubjectKeywords,
    accept_or_reject,
    inject_bug,
    inject_kernel_bug,
    make_kernel_keywords,
)
from .models import (
    COUPLING,
    FIELD,
    MEASUREMENTS,
    PRIOR_RATE,
    PRIOR_SHAPE,
    SPINS,
    measurements_log_prob,
    sum_squared_errors,
)

Params = dict[str, Array]
# The two parameters of a conditional: a normal's mean and sd, or a gamma's shape and rate.
Conditional = Callable[[Params, Array], tuple[Any, Any]]


def _mu_conditional(params: Params, y: Array, prior_precision: float = 1) -> tuple[Array, Array]:
    precision = prior_precision + y.shape[-1] * params["tau"]
    return params["tau"] * y.sum(axis=-1) / precision, precision**-0.5


def _tau_conditional(
    params: Params, y: Array, prior_rate: float = PRIOR_RATE, lost_dof: int = 0
) -> tuple[float, Array]:
    shape = PRIOR_SHAPE + (y.shape[-1] - lost_dof) / 2
    return shape, prior_rate + sum_squared_errors(params["mu"], y) / 2


def _draw_tau(rng: Generator, shape: float, rate: Array) -> Array:
    return rng.standard_gamma(shape, rate.shape) / rate


def _make_conditionals(mu_conditional: Conditional, tau_conditional: Conditional) -> dict[str, Any]:
    def tau_distribution(params: Params, y: Array) -> Any:
        shape, rate = tau_conditional(params, y)
        return stats.gamma(shape, scale=1 / rate)

    return {"mu": lambda params, y: stats.norm(*mu_conditional(params, y)), "tau": tau_distribution}


def _make_gibbs_keywords(tau_conditional: Conditional) -> SubjectKeywords:
    def step(rng: Generator, params: Params, y: Array) -> Params:
        mu = rng.normal(*_mu_conditional(params, y))
        return {"mu": mu, "tau": _draw_tau(rng, *tau_conditional({"mu": mu}, y))}

    conditionals = _make_conditionals(_mu_conditional, tau_conditional)
    return make_kernel_keywords(MEASUREMENTS, step, draws=1000, conditionals=conditionals)


@inject_bug(Kind.SCALE, "invariance")
def scale_for_rate(faulty: bool) -> SubjectKeywords:
    """The gamma prior's scale of 0.8 is used as its rate."""
    prior_rate = 1 / PRIOR_RATE if faulty else PRIOR_RATE
    return _make_gibbs_keywords(lambda params, y: _tau_conditional(params, y, prior_rate))


@inject_bug(Kind.DERIVATION, "invariance")
def degree_of_freedom(faulty: bool) -> SubjectKeywords:
    """The precision's conditional counts n − 1 measurements, as if the mean were integrated out."""
    return _make_gibbs_keywords(lambda params, y: _tau_conditional(params, y, lost_dof=int(faulty)))


@inject_bug(Kind.DERIVATION, "conditional")
def conditional_without_prior(faulty: bool) -> SubjectKeywords:
    """The mean's conditional omits its prior, and serves as a Metropolis-Hastings proposal.

    The acceptance step keeps the kernel exact, so the bug only slows mixing.
    """

    def mu_conditional(params: Params, y: Array) -> tuple[Array, Array]:
        return _mu_conditional(params, y, prior_precision=0 if faulty else 1)

    def step(rng: Generator, params: Params, y: Array) -> Params:
        mean, sd = mu_conditional(params, y)

        def log_weight(mu: Array) -> Array:
            return measurements_log_prob({**params, "mu": mu}, y) + ((mu - mean) / sd) ** 2 / 2

        proposal = rng.normal(mean, sd)
        log_ratio = log_weight(proposal) - log_weight(params["mu"])
        mu = accept_or_reject(rng, params["mu"], proposal, log_ratio)
        return {"mu": mu, "tau": _draw_tau(rng, *_tau_conditional({"mu": mu}, y))}

    conditionals = _make_conditionals(mu_conditional, _tau_conditional)
    return make_kernel_keywords(MEASUREMENTS, step, conditionals=conditionals)


@inject_kernel_bug(Kind.STALE, MEASUREMENTS)
def old_mean(faulty: bool, rng: Generator, params: Params, y: Array) -> Params:
    """The precision is drawn given the previous sweep's mean, which leaves both marginals right."""
    new = {"mu": rng.normal(*_mu_conditional(params, y))}
    return {**new, "tau": _draw_tau(rng, *_tau_conditional(params if faulty else new, y))}


@inject_kernel_bug(Kind.SIMULTANEOUS, SPINS)
def spins_at_once(faulty: bool, rng: Generator, spins: Array, data: None) -> Array:
    """All spins are drawn from their neighbours' old values, not one colour after the other."""
    new, sites = spins.copy(), np.arange(spins.shape[-1])
    for colour in (sites[::2], sites[1::2]):
        state = spins if faulty else new
        field = COUPLING * (state[:, colour - 1] + state[:, (colour + 1) % len(sites)]) + FIELD
        new[:, colour] = np.where(rng.random(field.shape) < special.expit(2 * field), 1, -1)
    return new
