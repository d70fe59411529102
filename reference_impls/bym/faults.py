"""BYM samplers with injected bugs. Each runs without an error, and gives a wrong posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

import pytest_mcmccheck as mc

from .data import Data, Priors
from .gibbs import FULL_SWEEP, PLAIN_SWEEP, fit_gibbs
from .graph import AreaGraph
from .model import State
from .nuts import fit_nuts
from .single_site import metropolis_accept, propose_log_risks


def _update_log_risks_with_scaled_ratio(rng: Generator, state: State, data: Data) -> State:
    steps, log_ratio = propose_log_risks(rng, state, data)
    return state._replace(v=state.v + steps * metropolis_accept(rng, 0.8 * log_ratio))


SCALED_ACCEPTANCE_SWEEP = replace(PLAIN_SWEEP, log_risks=_update_log_risks_with_scaled_ratio)


def _update_tau_u_at_full_rank(rng: Generator, state: State, data: Data) -> State:
    shape = data.priors.tau_u_shape + len(data.graph) / 2
    rate = data.priors.tau_u_rate + data.graph.sum_squared_differences(state.u) / 2
    return state._replace(tau_u=rng.standard_gamma(shape, rate.shape) / rate)


FULL_RANK_SWEEP = replace(FULL_SWEEP, tau_u=_update_tau_u_at_full_rank)


def make_disconnected_data() -> Data:
    """A five-cycle with a chord, a path of four areas and an island, with informative priors."""
    first, second = np.transpose(
        [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0), (0, 2), (5, 6), (6, 7), (7, 8)]
    )
    adjacency = np.zeros((10, 10))
    adjacency[first, second] = adjacency[second, first] = 1
    priors = Priors(0.5, 0.3, tau_u_shape=3, tau_u_rate=1, tau_v_shape=4, tau_v_rate=0.8)
    counts = np.array([9, 7, 12, 4, 5, 2, 3, 6, 10, 5])
    return Data(AreaGraph(adjacency), counts, 6.0, priors=priors)


def fit_with_scaled_acceptance(rng: Generator | int, data: Data) -> mc.Draws:
    """Plain Gibbs with its log acceptance ratio times 0.8, which widens every risk's posterior."""
    return fit_gibbs(
        rng, data, chains=4, tune=2000, draws=2000, thin=10, sweep=SCALED_ACCEPTANCE_SWEEP
    )


def fit_with_prior_on_sigma(rng: Generator | int, data: Data, **options: Any) -> mc.Draws:
    """NUTS with tau_u put into ``pm.ICAR``'s sigma. ``options`` go to :func:`fit_nuts`.

    ``pm.ICAR`` omits the factor sigma^-(n-1), so sigma is inflated and tau_u collapses.
    """
    from .pymc_model import build_model, create_icar

    def icar_with_sigma(graph: AreaGraph, tau_u: Any) -> Any:
        return create_icar(graph, sigma=tau_u**-0.5)

    return fit_nuts(rng, data, model=build_model(data, icar_with_sigma), **options)
