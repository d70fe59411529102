"""Each area's log likelihood, conditional or with the area's own effects integrated out.

A count strongly influences its own u and v, so leaving it out changes them too much for importance
sampling. Given the other areas they are normal, and integrating over them removes that influence.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import gammaln, wrightomega

from .data import Data
from .graph import Array
from .model import Params, State, compute_poisson_terms

QUADRATURE_NODES = 15
# Values integrated at a time: few enough to stay in the processor's cache.
BLOCK_VALUES = 2**15


def log_likelihood(params: Params, data: Data, *, integrated: bool = False) -> Array:
    """The log probability of each area's count, with one row for each draw.

    With ``integrated``, it is the probability given the rest of the map alone.
    """
    state = State.from_params(params)
    constant = data.counts * np.log(data.expected) - gammaln(data.counts + 1)
    if not integrated:
        return compute_poisson_terms(state.log_risk(data), data) + constant
    mean, variance = (
        part.reshape(-1, len(data.graph)) for part in _compute_conditional_moments(state, data)
    )
    block_count = -(-mean.size // BLOCK_VALUES)
    blocks = zip(
        np.array_split(mean, block_count), np.array_split(variance, block_count), strict=True
    )
    terms = np.concatenate([_integrate_poisson_terms(*block, data) for block in blocks])
    return terms.reshape(state.u.shape) + constant


def leave_one_out(rng: np.random.Generator, params: Params, data: Data) -> tuple[Array, Array]:
    """The ``predictive`` and ``log_likelihood`` for leave-one-out coverage.

    Each area's own effects are resampled in the first and integrated out of the second, so a row
    is not one map: use it area by area.
    """
    mean, variance = _compute_conditional_moments(State.from_params(params), data)
    predictive = rng.poisson(data.expected * np.exp(rng.normal(mean, np.sqrt(variance))))
    return predictive, log_likelihood(params, data, integrated=True)


def _compute_conditional_moments(state: State, data: Data) -> tuple[Array, Array]:
    """The prior mean and variance of each area's log risk, with all other log risks fixed.

    Two moves change that log risk alone, and the prior makes them independent. One is its v. The
    other raises its u, recentres u in the component, and offsets that in the other areas' v.
    """
    graph = data.graph
    tau_u, tau_v = state.tau_u[..., None], state.tau_v[..., None]
    size = graph.expand_to_areas(graph.component_sizes)
    u_weight = 1 - 1 / size
    neighbours = (state.u.reshape(-1, len(graph)) @ graph.sparse).reshape(state.u.shape)
    other_v = graph.expand_to_areas(graph.component_sums(state.v)) - state.v
    slope = tau_u * (graph.degrees * state.u - neighbours) + tau_v * other_v / size
    # An island has no u and a u_weight of 0, so its precision is arbitrary.
    precision = tau_u * np.maximum(graph.degrees, 1) + tau_v * u_weight / size
    mean = state.log_risk(data) - state.v - u_weight * slope / precision
    return mean, 1 / tau_v + u_weight**2 / precision


def _integrate_poisson_terms(mean: Array, variance: Array, data: Data) -> Array:
    """The Poisson terms under a normal log risk, by Gauss-Hermite quadrature about the mode."""
    shifted_mean = mean + variance * data.counts
    curvature = wrightomega(shifted_mean + np.log(variance * data.expected))
    mode, rate = shifted_mean - curvature, curvature / variance
    sd = np.sqrt(variance / (1 + curvature))
    nodes, weights = hermegauss(QUADRATURE_NODES)
    total = np.zeros(mean.shape)
    for node, weight in zip(nodes, weights / weights.sum(), strict=True):
        step = node * sd
        # The ratio of the integrand to its Laplace approximation.
        total += weight * np.exp(rate * (step + step**2 / 2 - np.expm1(step)))
    at_mode = compute_poisson_terms(mode, data) - (mode - mean) ** 2 / (2 * variance)
    return at_mode - np.log1p(curvature) / 2 + np.log(total)
