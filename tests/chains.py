"""Synthetic chains with known properties."""

import numpy as np
from scipy.signal import lfilter


def simulate_ar1(rng, correlation, shape=(4, 1000)):
    """Stationary unit normal AR(1) chains, (chain, draw, ...), with tau = (1 + r) / (1 - r)."""
    innovations = rng.standard_normal(shape)
    innovations[:, 1:] *= np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], innovations, axis=1)


def run_metropolis(rng, log_density, start, scale, draws):
    """Random-walk Metropolis chains, (chain, draw, ...), for independent coordinates."""
    position = np.array(start, dtype=float)
    density = log_density(position)
    chain = np.empty((draws, *position.shape))
    for index in range(draws):
        proposal = position + scale * rng.standard_normal(position.shape)
        proposal_density = log_density(proposal)
        is_accepted = rng.standard_exponential(position.shape) > density - proposal_density
        position = np.where(is_accepted, proposal, position)
        density = np.where(is_accepted, proposal_density, density)
        chain[index] = position
    return chain.swapaxes(0, 1)


def run_generalised_hmc(rng, angle, persistence, shape=(4, 2000)):
    """Exact HMC on unit normals with a partial momentum refresh, as (chain, draw, ...).

    ``angle`` is the integration time, and may differ along the trailing axes.
    """
    noise = rng.standard_normal(shape)
    position, momentum = rng.standard_normal((2, *noise[:, 0].shape))
    cos, sin, chain = np.cos(angle), np.sin(angle), np.empty(shape)
    for index in range(shape[1]):
        momentum = persistence * momentum + np.sqrt(1 - persistence**2) * noise[:, index]
        position, momentum = cos * position + sin * momentum, cos * momentum - sin * position
        chain[:, index] = position
    return chain


def run_emcee(rng, log_density, start, steps, moves=None):
    """A real emcee sampler after a seeded run; the log density takes all walkers at once."""
    import emcee

    sampler = emcee.EnsembleSampler(*start.shape, log_density, vectorize=True, moves=moves)
    sampler.random_state = np.random.RandomState(rng.integers(2**32)).get_state()
    sampler.run_mcmc(start, steps)
    return sampler
