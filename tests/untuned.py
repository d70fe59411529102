"""Correct samplers with fixed settings, on the default battery.

pytest --mcmccheck-subject tests/untuned.py --mcmccheck-repeat 10
"""

from functools import partial

import emcee
import numpy as np

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls.faults.fault import accept_or_reject, run_chains


def step_random_walk(rng, x, target):
    proposal = x + rng.standard_normal(x.shape)
    return accept_or_reject(rng, x, proposal, target.log_prob(proposal) - target.log_prob(x))


def step_hmc(rng, x, target, step_size=0.2, leapfrog_count=8):
    step_size = step_size * rng.uniform(0.7, 1.3, (len(x), 1))
    initial_momentum = rng.standard_normal(x.shape)
    proposal, momentum = x, initial_momentum + step_size / 2 * target.grad(x)
    with np.errstate(all="ignore"):
        for remaining in reversed(range(leapfrog_count)):
            proposal = proposal + step_size * momentum
            momentum = momentum + (step_size if remaining else step_size / 2) * target.grad(
                proposal
            )
        log_ratio = target.log_prob(proposal) - target.log_prob(x)
        return accept_or_reject(
            rng, x, proposal, log_ratio + (initial_momentum**2 - momentum**2).sum(axis=-1) / 2
        )


# One leapfrog step is the Langevin proposal, and its energy the Hastings ratio.
step_mala = partial(step_hmc, step_size=0.5, leapfrog_count=1)


def step_slice(rng, x, target, width=6.0):
    direction = rng.standard_normal(x.shape)
    level = target.log_prob(x) - rng.standard_exponential(len(x))
    low = -width * rng.random(len(x))
    high, t, pending = low + width, 0, np.ones(len(x), bool)
    while pending.any():
        t = np.where(pending, low + (high - low) * rng.random(len(x)), t)
        pending &= target.log_prob(x + t[:, None] * direction) < level
        low, high = np.where(t < 0, t, low), np.where(t < 0, high, t)
    return x + t[:, None] * direction


def fit_chains(step, draws, rng, target):
    return run_chains(rng, step, rng.uniform(-0.4, 0.4, (4, target.dim)), target, draws=draws)


def fit_ensemble(rng, target):
    sampler = emcee.EnsembleSampler(32, target.dim, target.log_prob, vectorize=True)
    sampler.run_mcmc(rng.uniform(-0.4, 0.4, (32, target.dim)), 5000)
    return mc.as_draws(sampler, discard=500)


def make_battery(name, step, draws):
    return mc.battery(name, step=step, fit=partial(fit_chains, step, draws), batched=True)


walks = make_battery("walk", step_random_walk, 10_000)
langevin = make_battery("mala", step_mala, 10_000)
hamiltonian = make_battery("hmc", step_hmc, 2000)
slices = make_battery("slice", step_slice, 4000)
stretch_moves = mc.emcee_battery("stretch-move", emcee.moves.StretchMove())
stretch_fits = mc.battery("stretch-fit", fit=fit_ensemble)
