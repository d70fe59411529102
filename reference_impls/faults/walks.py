"""Bugs in Metropolis and slice kernels. ``faulty`` enables each bug."""

import numpy as np
from numpy.random import Generator
from scipy import special

from ..bym.single_site import metropolis_accept
from .fault import Array, Kind, accept_or_reject, inject_kernel_bug, select_rows
from .models import (
    BINOMIAL,
    COUNT,
    LOGISTIC,
    NORMAL,
    POISSON_RATE,
    SD,
    binomial_log_prob,
    count_log_prob,
    logistic_log_prob,
    normal_log_prob,
    rate_log_prob,
)


@inject_kernel_bug(Kind.HASTINGS, POISSON_RATE)
def multiplicative_walk(faulty: bool, rng: Generator, rate: Array, counts: Array) -> Array:
    """A log-normal proposal is treated as symmetric."""
    proposal = rate * rng.lognormal(0, 1, rate.shape)
    hastings = 0 if faulty else np.log(proposal / rate)
    log_ratio = rate_log_prob(proposal, counts) - rate_log_prob(rate, counts)
    return accept_or_reject(rng, rate, proposal, log_ratio + hastings)


@inject_kernel_bug(Kind.HASTINGS, BINOMIAL)
def logit_jacobian(faulty: bool, rng: Generator, probability: Array, successes: Array) -> Array:
    """The logit's Jacobian p(1 − p) is written as the logarithm's, p."""

    def log_density(p: Array) -> Array:
        return binomial_log_prob(p, successes) + np.log(p if faulty else p * (1 - p))

    proposal = special.expit(rng.normal(special.logit(probability), 1.2))
    return accept_or_reject(
        rng, probability, proposal, log_density(proposal) - log_density(probability)
    )


@inject_kernel_bug(Kind.HASTINGS, LOGISTIC, thin=2)
def independence_proposal(faulty: bool, rng: Generator, beta: Array, outcomes: Array) -> Array:
    """The density of a wide independence proposal is left out of the ratio."""
    width = 2.0
    proposal = width * rng.standard_normal(beta.shape)
    hastings = 0 if faulty else (proposal**2 - beta**2).sum(axis=-1) / (2 * width**2)
    log_ratio = logistic_log_prob(proposal, outcomes) - logistic_log_prob(beta, outcomes)
    return accept_or_reject(rng, beta, proposal, log_ratio + hastings)


@inject_kernel_bug(Kind.HASTINGS, COUNT, thin=2)
def bounce_at_zero(faulty: bool, rng: Generator, k: Array, data: None) -> Array:
    """A walk on the integers ≥ 0 always steps up from zero, with no Hastings term for it."""
    proposal = abs(k + 2 * rng.integers(2, size=k.shape) - 1)
    hastings = 0 if faulty else np.log(2) * (proposal == 0) - np.log(2) * (k == 0)
    return accept_or_reject(
        rng, k, proposal, count_log_prob(proposal) - count_log_prob(k) + hastings
    )


@inject_kernel_bug(Kind.REDRAWING, POISSON_RATE)
def redraw_until_positive(faulty: bool, rng: Generator, rate: Array, counts: Array) -> Array:
    """A proposal below zero is drawn again, where it should be rejected."""
    proposal = rng.normal(rate, 1.0)
    while faulty and (is_invalid := proposal <= 0).any():
        proposal[is_invalid] = rng.normal(rate[is_invalid], 1.0)
    log_ratio = rate_log_prob(proposal, counts) - rate_log_prob(rate, counts)
    return accept_or_reject(rng, rate, proposal, log_ratio)


@inject_kernel_bug(Kind.REDRAWING, NORMAL, thin=2)
def second_try(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """A rejected move gets a second try, and an accepted one does not."""

    def try_move(start: Array) -> tuple[Array, Array]:
        proposal = rng.normal(start, SD)
        is_accepted = metropolis_accept(rng, normal_log_prob(proposal) - normal_log_prob(start))
        return is_accepted, select_rows(is_accepted, proposal, start)

    has_moved, first = try_move(x)
    _, second = try_move(first)
    return select_rows(has_moved, first, second) if faulty else second


@inject_kernel_bug(Kind.STALE, NORMAL, thin=2)
def proposal_not_reset(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """A rejected coordinate stays in the buffer from which the next one is proposed."""
    proposal = x.copy()
    for index, sd in enumerate(SD):
        proposal[:, index] += 2 * sd * rng.standard_normal(len(x))
        x = accept_or_reject(rng, x, proposal, normal_log_prob(proposal) - normal_log_prob(x))
        if not faulty:
            proposal = x.copy()
    return x


def _init_with_log_prob(rng: Generator, beta: Array, outcomes: Array) -> tuple[Array, Array]:
    return beta, logistic_log_prob(beta, outcomes)


@inject_kernel_bug(Kind.STALE, LOGISTIC, init=_init_with_log_prob, position=lambda state: state[0])
def stale_log_prob(
    faulty: bool, rng: Generator, state: tuple[Array, Array], outcomes: Array
) -> tuple[Array, Array]:
    """The cached log density is not updated after the last of two blocks."""
    beta, cached_log_prob = state
    for block, direction in enumerate(np.eye(2)):
        proposal = beta + 1.5 * rng.standard_normal((len(beta), 1)) * direction
        proposal_log_prob = logistic_log_prob(proposal, outcomes)
        is_accepted = metropolis_accept(rng, proposal_log_prob - cached_log_prob)
        beta = select_rows(is_accepted, proposal, beta)
        if not (faulty and block == 1):
            cached_log_prob = select_rows(is_accepted, proposal_log_prob, cached_log_prob)
    return beta, cached_log_prob


@inject_kernel_bug(Kind.SHARED, NORMAL, thin=2)
def one_uniform_per_sweep(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """One uniform number decides the acceptance of every coordinate in a sweep."""
    thresholds = -rng.standard_exponential((len(SD), len(x)))
    for index, direction in enumerate(np.diag(2 * SD)):
        proposal = x + rng.standard_normal((len(x), 1)) * direction
        log_ratio = normal_log_prob(proposal) - normal_log_prob(x)
        x = select_rows(thresholds[0 if faulty else index] < log_ratio, proposal, x)
    return x


@inject_kernel_bug(Kind.STUCK, NORMAL, thin=2)
def last_coordinate_skipped(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """The loop over the coordinates stops one short."""
    for direction in np.diag(2 * SD)[: -1 if faulty else None]:
        proposal = x + rng.standard_normal((len(x), 1)) * direction
        x = accept_or_reject(rng, x, proposal, normal_log_prob(proposal) - normal_log_prob(x))
    return x


@inject_kernel_bug(Kind.IRREVERSIBLE, POISSON_RATE)
def centred_slice(faulty: bool, rng: Generator, rate: Array, counts: Array) -> Array:
    """The slice sampler's interval is centred on the point, where it should be placed at random."""
    width = 2.0
    level = rate_log_prob(rate, counts) - rng.standard_exponential(rate.shape)
    low = rate - width * (0.5 if faulty else rng.random(rate.shape))
    high, new, is_pending = low + width, rate, np.ones(rate.shape, bool)
    while is_pending.any():
        new = np.where(is_pending, low + (high - low) * rng.random(rate.shape), new)
        is_pending &= rate_log_prob(new, counts) < level
        low, high = np.where(new < rate, new, low), np.where(new < rate, high, new)
    return new
