"""Single-site moves: each updates one kind of parameter from its conditional, given the others.

The log risk is treated as a parameter, and v as its residual after the coefficients and u.
Only the log risk then enters the likelihood, and every other conditional is normal or gamma.

Every array has the chains on its leading axis.
"""

import numpy as np
from numpy.random import Generator

from .data import Data
from .graph import Array
from .model import State, compute_poisson_terms

# The optimal scale of a random walk on a normal density, in standard deviations.
RANDOM_WALK_SCALE = 2.4


def metropolis_accept(rng: Generator, log_ratio: Array) -> Array:
    """The Metropolis rule: true with probability min(1, exp(log_ratio)), and never for NaN."""
    return -rng.standard_exponential(log_ratio.shape) < log_ratio


def propose_log_risks(rng: Generator, state: State, data: Data) -> tuple[Array, Array]:
    """A random step for each area's log risk, and the log of its acceptance ratio."""
    tau_v, log_risk = state.tau_v[:, None], state.log_risk(data)
    steps = (
        RANDOM_WALK_SCALE * rng.standard_normal(log_risk.shape) / np.sqrt(tau_v + data.counts + 0.5)
    )
    log_likelihood_ratio = compute_poisson_terms(log_risk + steps, data) - compute_poisson_terms(
        log_risk, data
    )
    return steps, log_likelihood_ratio - tau_v * steps * (state.v + steps / 2)


def update_log_risks(rng: Generator, state: State, data: Data) -> State:
    """Metropolis on the sum u + v. Given u the areas are independent, so all move at once."""
    steps, log_ratio = propose_log_risks(rng, state, data)
    return state._replace(v=state.v + steps * metropolis_accept(rng, log_ratio))


def update_u(rng: Generator, state: State, data: Data) -> State:
    """Resample u at fixed u + v, one colour at a time: areas of one colour are independent.

    One area cannot move alone while u sums to zero. But without that constraint, a component's
    mean of u would be independent of the rest of u. So drawing that mean, updating the
    unconstrained field and dropping the mean again is exact.
    """
    graph, total = data.graph, state.u + state.v
    tau_u, tau_v, sizes = state.tau_u[:, None], state.tau_v[:, None], graph.component_sizes
    means = graph.component_sums(total) / sizes
    means += rng.standard_normal(means.shape) / np.sqrt(tau_v * sizes)
    unconstrained = state.u + graph.expand_to_areas(means)

    precision = tau_u * graph.degrees + tau_v
    offset = (tau_v * total + np.sqrt(precision) * rng.standard_normal(total.shape)) / precision
    # With the areas on the first axis, a colour's rows are quick to read and write.
    unconstrained, offset, neighbour_weight = (
        unconstrained.T.copy(),
        offset.T,
        (tau_u / precision).T,
    )
    for areas, neighbours in zip(graph.colours, graph.colour_rows, strict=True):
        unconstrained[areas] = offset[areas] + neighbour_weight[areas] * (
            neighbours @ unconstrained
        )
    u = graph.centre_components(unconstrained.T)
    return state._replace(u=u, v=total - u)


def update_coefficients(rng: Generator, state: State, data: Data) -> State:
    """Draw alpha and beta as in a linear regression of the log risk minus u."""
    design, tau_v = data.design, state.tau_v[:, None]
    response = state.coefficients @ design.T + state.v
    axes, information = data.principal_axes
    precision = 1 + tau_v * information
    noise = np.sqrt(precision) * rng.standard_normal(precision.shape)
    coefficients = (tau_v * (response @ design @ axes) + noise) / precision @ axes.T
    return state._replace(coefficients=coefficients, v=response - coefficients @ design.T)


def update_tau_u(rng: Generator, state: State, data: Data) -> State:
    """Draw the precision of u. Each component's constraint reduces the field's rank by one."""
    shape = data.priors.tau_u_shape + data.graph.rank / 2
    rate = data.priors.tau_u_rate + data.graph.sum_squared_differences(state.u) / 2
    return state._replace(tau_u=rng.standard_gamma(shape, rate.shape) / rate)


def update_tau_v(rng: Generator, state: State, data: Data) -> State:
    """Draw the precision of v."""
    shape = data.priors.tau_v_shape + len(data.graph) / 2
    rate = data.priors.tau_v_rate + np.vecdot(state.v, state.v) / 2
    return state._replace(tau_v=rng.standard_gamma(shape, rate.shape) / rate)
