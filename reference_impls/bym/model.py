"""The Besag-York-Mollié model that both samplers fit.

    counts ~ Poisson(expected · risk),    log risk = alpha + covariates · beta + u + v

u is an intrinsic CAR field of precision tau_u that sums to zero in each component of the graph, so
an island has none. v is independent normal with precision tau_v.

``params`` is a dict of these names. Its arrays may share leading axes, for draws or replicas.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from .data import Data
from .graph import Array

type Params = Mapping[str, Any]


class State(NamedTuple):
    """The parameters as the sampler holds them, with alpha and beta in one vector."""

    coefficients: Array
    tau_u: Array
    tau_v: Array
    u: Array
    v: Array

    @classmethod
    def from_params(cls, params: Params) -> Self:
        """The state for a dict of parameters."""
        coefficients = [np.asarray(params["alpha"])[..., None]]
        if "beta" in params:
            coefficients.append(params["beta"])
        others = (np.asarray(params[name]) for name in cls._fields[1:])
        return cls(np.concatenate(coefficients, axis=-1), *others)

    def to_params(self) -> dict[str, Array]:
        """The parameters by name. There is no beta without covariates."""
        beta = {"beta": self.coefficients[..., 1:]} if self.coefficients.shape[-1] > 1 else {}
        others = {name: getattr(self, name) for name in self._fields[1:]}
        return {"alpha": self.coefficients[..., 0], **beta, **others}

    def log_risk(self, data: Data) -> Array:
        """The log of each area's relative risk."""
        return self.coefficients @ data.design.T + self.u + self.v

    def log_density(self, data: Data) -> Array:
        """The log posterior, up to a term in the data alone."""
        priors, graph = data.priors, data.graph
        u_shape, u_rate = priors.tau_u_shape + graph.rank / 2, priors.tau_u_rate
        v_shape, v_rate = priors.tau_v_shape + len(graph) / 2, priors.tau_v_rate
        return (
            compute_poisson_terms(self.log_risk(data), data).sum(axis=-1)
            - self.coefficients**2 @ data.coefficient_precisions / 2
            + (u_shape - 1) * np.log(self.tau_u)
            - self.tau_u * (u_rate + graph.sum_squared_differences(self.u) / 2)
            + (v_shape - 1) * np.log(self.tau_v)
            - self.tau_v * (v_rate + np.vecdot(self.v, self.v) / 2)
        )


def compute_poisson_terms(log_risk: Array, data: Data) -> Array:
    """Each area's log likelihood, without the terms in the data alone."""
    return data.counts * log_risk - data.expected * np.exp(log_risk)


def log_prob(params: Params, data: Data) -> Array:
    """The log posterior up to a term in the data alone, for a u that sums to zero."""
    state = State.from_params(params)
    is_supported = (state.tau_u > 0) & (state.tau_v > 0)
    is_supported &= ~state.u[..., data.graph.degrees == 0].any(axis=-1)
    with np.errstate(all="ignore"):
        return np.where(is_supported, state.log_density(data), -np.inf)[()]


def grad(params: Params, data: Data) -> dict[str, Array]:
    """The gradient of ``log_prob``, which is not projected onto the constraint of u."""
    state, priors, graph = State.from_params(params), data.priors, data.graph
    residuals = data.counts - data.expected * np.exp(state.log_risk(data))
    neighbour_sums = (state.u.reshape(-1, len(graph)) @ graph.sparse).reshape(state.u.shape)
    u_slopes = graph.degrees * state.u - neighbour_sums
    u_shape, v_shape = priors.tau_u_shape + graph.rank / 2, priors.tau_v_shape + len(graph) / 2
    return State(
        residuals @ data.design - state.coefficients * data.coefficient_precisions,
        (u_shape - 1) / state.tau_u - priors.tau_u_rate - np.vecdot(state.u, u_slopes) / 2,
        (v_shape - 1) / state.tau_v - priors.tau_v_rate - np.vecdot(state.v, state.v) / 2,
        residuals - state.tau_u[..., None] * u_slopes,
        residuals - state.tau_v[..., None] * state.v,
    ).to_params()


def risk(params: Params, data: Data) -> Array:
    """Each area's relative risk."""
    return np.exp(State.from_params(params).log_risk(data))


def likelihood(params: Params, data: Data) -> Any:
    """The counts' frozen SciPy distribution, with one row for each draw."""
    from scipy.stats import poisson  # slow to import, and a fit does not need it

    return poisson(data.expected * risk(params, data))


def predict(rng: np.random.Generator, params: Params, data: Data) -> Array:
    """New counts for the same areas, with one row for each draw."""
    return rng.poisson(data.expected * risk(params, data))
