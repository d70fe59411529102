"""Bugs in kernels of many walkers or temperatures, which are tested as one state."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import stats

from ..bym.single_site import metropolis_accept
from .fault import Array, Kind, Model, accept_or_reject, inject_kernel_bug, select_rows
from .models import CHOLESKY, ENSEMBLE, MEAN, WALKER_COUNT, normal_log_prob


def _stretch_move(
    rng: Generator,
    walkers: Array,
    log_prob: Callable[[Array], Array] = normal_log_prob,
    *,
    extra_power: bool = False,
    simultaneous: bool = False,
) -> Array:
    """Goodman and Weare's move: each half of the walkers stretches about the other half."""
    power = walkers.shape[-1] - (0 if extra_power else 1)

    def update_half(moving: Array, others: Array) -> Array:
        partner_indices = rng.integers(others.shape[1], size=moving.shape[:2])
        partners = others[np.arange(len(others))[:, None], partner_indices]
        z = (1 + rng.random(partner_indices.shape)) ** 2 / 2
        proposal = partners + z[..., None] * (moving - partners)
        log_ratio = log_prob(proposal) - log_prob(moving)
        return accept_or_reject(rng, moving, proposal, log_ratio + power * np.log(z))

    half = walkers.shape[1] // 2
    first, second = walkers[:, :half], walkers[:, half:]
    updated_first = update_half(first, second)
    updated_second = update_half(second, first if simultaneous else updated_first)
    return np.concatenate([updated_first, updated_second], axis=1)


@inject_kernel_bug(Kind.HASTINGS, ENSEMBLE, thin=7)
def stretch_power(faulty: bool, rng: Generator, walkers: Array, data: None) -> Array:
    """The stretch move's factor is z^d, where it should be z^(d − 1)."""
    return _stretch_move(rng, walkers, extra_power=faulty)


@inject_kernel_bug(Kind.SIMULTANEOUS, ENSEMBLE, thin=7)
def halves_at_once(faulty: bool, rng: Generator, walkers: Array, data: None) -> Array:
    """The second half of eight walkers stretches about the first half's old positions."""
    return _stretch_move(rng, walkers, simultaneous=faulty)


def _unit_log_prob(x: Array) -> Array:
    return -np.vecdot(x, x) / 2


FOUR_WALKERS = Model(
    lambda rng, n: (rng.standard_normal((n, 4, 1)), None),
    lambda walkers, _: _unit_log_prob(walkers).sum(axis=-1),
    reference=stats.norm(),
)


@inject_kernel_bug(Kind.SIMULTANEOUS, FOUR_WALKERS, thin=7)
def pairs_at_once(faulty: bool, rng: Generator, walkers: Array, data: None) -> Array:
    """The second pair of four walkers on a line stretches about the first pair's old positions."""
    return _stretch_move(rng, walkers, _unit_log_prob, simultaneous=faulty)


@inject_kernel_bug(Kind.SHARED, ENSEMBLE, thin=2)
def one_step_for_all(faulty: bool, rng: Generator, walkers: Array, data: None) -> Array:
    """One random step is broadcast to every walker."""
    noise = rng.standard_normal((len(walkers), 1 if faulty else WALKER_COUNT, len(MEAN)))
    proposal = walkers + 1.3 * noise @ CHOLESKY.T
    return accept_or_reject(
        rng, walkers, proposal, normal_log_prob(proposal) - normal_log_prob(walkers)
    )


# A normal prior, and a normal likelihood raised to one inverse temperature on each rung.
BETAS = np.array([1.0, 0.4, 0.1])
PRIOR_SD, OBSERVATION = 3.0, 1.5
_RUNG_SD = (BETAS + PRIOR_SD**-2) ** -0.5
_RUNG_MEAN = BETAS * OBSERVATION * _RUNG_SD**2


def _log_prior(x: Array) -> Array:
    return -((x / PRIOR_SD) ** 2) / 2


def _log_likelihood(x: Array) -> Array:
    return -((x - OBSERVATION) ** 2) / 2


def _tempered_log_prob(x: Array) -> Array:
    return _log_prior(x) + BETAS * _log_likelihood(x)


LADDER = Model(
    lambda rng, n: (rng.normal(_RUNG_MEAN, _RUNG_SD, (n, len(BETAS))), None),
    lambda x, _: _tempered_log_prob(x).sum(axis=-1),
    reference=stats.norm(_RUNG_MEAN, _RUNG_SD),
)


@inject_kernel_bug(Kind.TEMPERING, LADDER)
def swap_on_posterior(faulty: bool, rng: Generator, x: Array, data: None) -> Array:
    """Swaps compare log posteriors, though only the likelihood is tempered."""
    proposal = rng.normal(x, 2.4 * _RUNG_SD)
    x = accept_or_reject(rng, x, proposal, _tempered_log_prob(proposal) - _tempered_log_prob(x))
    for rung in range(len(BETAS) - 1):
        pair = x[:, rung : rung + 2]
        energy = _log_likelihood(pair) + (_log_prior(pair) if faulty else 0)
        log_ratio = (BETAS[rung] - BETAS[rung + 1]) * (energy[:, 1] - energy[:, 0])
        x[:, rung : rung + 2] = select_rows(metropolis_accept(rng, log_ratio), pair[:, ::-1], pair)
    return x
