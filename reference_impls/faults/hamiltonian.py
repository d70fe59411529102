"""Bugs in kernels that follow the gradient. ``faulty`` enables each bug."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from ..bym.single_site import metropolis_accept
from .fault import (
    Array,
    Kind,
    SubjectKeywords,
    accept_or_reject,
    inject_bug,
    inject_kernel_bug,
    make_kernel_keywords,
    select_rows,
)
from .models import (
    CHOLESKY,
    COEFFICIENT_SD,
    LOGISTIC,
    MEAN,
    NORMAL,
    logistic_grad,
    logistic_log_prob,
    normal_grad,
    normal_log_prob,
)

Pair = tuple[Array, Array]
Gradient = Callable[[Array], Array]


def _leapfrog(
    x: Array, momentum: Array, grad: Gradient, step_size: Array | float, step_count: int
) -> Pair:
    momentum = momentum + step_size / 2 * grad(x)
    for remaining in reversed(range(step_count)):
        x = x + step_size * momentum
        momentum = momentum + (step_size if remaining else step_size / 2) * grad(x)
    return x, momentum


def _kinetic_energy(momentum: Array) -> Array:
    return np.vecdot(momentum, momentum) / 2


def _normal_energy(x: Array, momentum: Array) -> Array:
    return _kinetic_energy(momentum) - normal_log_prob(x)


def _jitter_step_size(rng: Generator, step_size: float, count: int) -> Array:
    return step_size * rng.uniform(0.7, 1.3, (count, 1))


@inject_kernel_bug(Kind.HASTINGS, LOGISTIC, grad=logistic_grad)
def langevin_reverse_drift(faulty: bool, rng: Generator, beta: Array, outcomes: Array) -> Array:
    """MALA's density of the reverse move uses the gradient at the start, not at the proposal."""
    h, gradient = 0.3, logistic_grad(beta, outcomes)
    noise = np.sqrt(2 * h) * rng.standard_normal(beta.shape)
    proposal = beta + h * gradient + noise
    reverse_mean = proposal + h * (gradient if faulty else logistic_grad(proposal, outcomes))
    hastings = (_kinetic_energy(noise) - _kinetic_energy(beta - reverse_mean)) / (2 * h)
    log_ratio = logistic_log_prob(proposal, outcomes) - logistic_log_prob(beta, outcomes)
    return accept_or_reject(rng, beta, proposal, log_ratio + hastings)


@inject_kernel_bug(Kind.IRREVERSIBLE, NORMAL, grad=normal_grad)
def whole_last_kick(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """The leapfrog ends with a full momentum step instead of a half step."""
    step_size, start = _jitter_step_size(rng, 0.4, len(x)), rng.standard_normal(x.shape)
    proposal, end = _leapfrog(x, start, normal_grad, step_size, 5)
    if faulty:
        end = end + step_size / 2 * normal_grad(proposal)
    return accept_or_reject(
        rng, x, proposal, _normal_energy(x, start) - _normal_energy(proposal, end)
    )


@inject_kernel_bug(Kind.IRREVERSIBLE, NORMAL, grad=normal_grad, draws=1000)
def stop_at_u_turn(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """The trajectory stops when it turns back, with no check that its reverse would."""
    step_size, start = _jitter_step_size(rng, 0.5, len(x)), rng.standard_normal(x.shape)
    proposal, end = x, start
    for _ in range(5):
        proposal, end = _leapfrog(proposal, end, normal_grad, step_size, 1)
        if faulty:
            step_size = step_size * (np.vecdot(proposal - x, end) > 0)[:, None]
    return accept_or_reject(
        rng, x, proposal, _normal_energy(x, start) - _normal_energy(proposal, end)
    )


@inject_kernel_bug(Kind.MOMENTUM, NORMAL, grad=normal_grad)
def mass_for_its_root(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """The momentum is drawn with the mass as its sd, where the mass is its variance."""
    mass = np.array([1.0, 0.8, 1.2])
    momentum = rng.standard_normal(x.shape) * (mass if faulty else np.sqrt(mass))
    # With the momentum in units of its proper sd, a mass only rescales each coordinate's step.
    start, step_size = momentum / np.sqrt(mass), _jitter_step_size(rng, 0.4, len(x)) / np.sqrt(mass)
    proposal, end = _leapfrog(x, start, normal_grad, step_size, 5)
    return accept_or_reject(
        rng, x, proposal, _normal_energy(x, start) - _normal_energy(proposal, end)
    )


@inject_kernel_bug(
    Kind.MOMENTUM,
    NORMAL,
    init=lambda rng, x, _: (x, rng.standard_normal(x.shape)),
    position=lambda state: state[0],
)
def no_flip_on_rejection(faulty: bool, rng: Generator, state: Pair, data: None) -> Pair:
    """A momentum that persists between steps is not reversed after a rejection."""
    x, momentum = state
    start = 0.8 * momentum + 0.6 * rng.standard_normal(x.shape)
    proposal, end = _leapfrog(x, start, normal_grad, 0.9, 1)
    is_accepted = metropolis_accept(rng, _normal_energy(x, start) - _normal_energy(proposal, end))
    momentum = select_rows(is_accepted, end, start if faulty else -start)
    return select_rows(is_accepted, proposal, x), momentum


@inject_kernel_bug(
    Kind.STALE,
    NORMAL,
    init=lambda rng, x, _: (x, normal_grad(x)),
    position=lambda state: state[0],
    thin=2,
)
def stale_gradient(faulty: bool, rng: Generator, state: Pair, data: None) -> Pair:
    """The cached gradient is the proposal's, even after a rejection."""
    (x, gradient), step_size = state, 0.9
    start = rng.standard_normal(x.shape)
    proposal = x + step_size * (start + step_size / 2 * gradient)
    new_gradient = normal_grad(proposal)
    end = start + step_size / 2 * (gradient + new_gradient)
    is_accepted = metropolis_accept(rng, _normal_energy(x, start) - _normal_energy(proposal, end))
    gradient = new_gradient if faulty else select_rows(is_accepted, new_gradient, gradient)
    return select_rows(is_accepted, proposal, x), gradient


@inject_kernel_bug(Kind.STUCK, NORMAL)
def half_period(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """An exact trajectory runs for half a period, not a quarter, and so only mirrors the point."""
    time = np.pi if faulty else np.pi / 2
    velocity = rng.standard_normal(x.shape) @ CHOLESKY.T
    return MEAN + (x - MEAN) * np.cos(time) + velocity * np.sin(time)


@inject_bug(Kind.DERIVATION, "gradient")
def prior_gradient(faulty: bool) -> SubjectKeywords:
    """The prior's gradient divides by its sd, not its variance.

    The Metropolis step keeps the kernel exact, so the bug only slows mixing.
    """
    grad = partial(logistic_grad, prior_variance=COEFFICIENT_SD ** (1 if faulty else 2))

    def step(rng: Generator, beta: Array, outcomes: Array) -> Array:
        step_size, start = _jitter_step_size(rng, 0.35, len(beta)), rng.standard_normal(beta.shape)
        proposal, end = _leapfrog(beta, start, lambda x: grad(x, outcomes), step_size, 3)
        log_ratio = logistic_log_prob(proposal, outcomes) - logistic_log_prob(beta, outcomes)
        log_ratio = log_ratio + _kinetic_energy(start) - _kinetic_energy(end)
        return accept_or_reject(rng, beta, proposal, log_ratio)

    return make_kernel_keywords(LOGISTIC, step, grad=grad, draws=1000)
