"""Simulated risks and counts: a smooth example map, and exact draws from the prior."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import pytest_mcmccheck as mc

from .banded import BandedFactor
from .data import Data
from .graph import AreaGraph, Array
from .maps import as_graph
from .model import State, predict


def simulate_risks(
    rng: np.random.Generator, graph: Any, *, strength: float = 0.95, sd: float = 0.35
) -> Array:
    """Smooth relative risks, whose logs have mean 0 and standard deviation ``sd`` over the map.

    The logs are a simultaneous autoregression: each is ``strength`` times the mean of its
    neighbours, plus noise.
    """
    graph = as_graph(graph)
    if not (abs(strength) < 1 and sd >= 0 and len(graph) > 1):
        raise mc.InputError("simulated risks need -1 < strength < 1, sd >= 0 and two or more areas")
    averaging = sparse.diags_array(1 / np.maximum(graph.degrees, 1)) @ graph.sparse
    system = sparse.eye_array(len(graph)) - strength * averaging
    field = spsolve(system.tocsc(), rng.standard_normal(len(graph)))
    return np.exp(sd * (field - field.mean()) / field.std())


def simulate_counts(
    rng: np.random.Generator, graph: Any, *, expected: float = 40.0
) -> tuple[Array, Data]:
    """Risks from :func:`simulate_risks`, and data with Poisson counts at those risks."""
    risks = simulate_risks(rng, graph)
    return risks, Data(graph, rng.poisson(expected * risks), expected)


def simulate_prior(
    rng: np.random.Generator, replicas: int, like: Data
) -> tuple[dict[str, Array], Data]:
    """Parameters from the prior and counts from them, with the replicas on a leading axis.

    The graph, expected counts, covariates and priors are those of ``like``. Its priors must be
    informative enough for the counts to stay finite.
    """
    priors, precisions = like.priors, like.coefficient_precisions
    coefficients = rng.standard_normal((replicas, len(precisions))) / np.sqrt(precisions)
    tau_u = rng.gamma(priors.tau_u_shape, 1 / priors.tau_u_rate, replicas)
    tau_v = rng.gamma(priors.tau_v_shape, 1 / priors.tau_v_rate, replicas)
    try:
        with np.errstate(divide="raise", over="raise"):
            u = _sample_unit_icar(rng, like.graph, replicas) / np.sqrt(tau_u)[:, None]
            v = rng.standard_normal(u.shape) / np.sqrt(tau_v)[:, None]
            params = State(coefficients, tau_u, tau_v, u, v).to_params()
            counts = predict(rng, params, like)
    except FloatingPointError, ValueError:
        raise mc.InputError(f"the counts overflow: {priors} is too vague to simulate") from None
    return params, Data(like.graph, counts, like.expected, like.covariates, priors)


def _sample_unit_icar(rng: np.random.Generator, graph: AreaGraph, replicas: int) -> Array:
    """A prior on one area of each component makes the field proper, and centring removes it."""
    anchors = np.zeros(len(graph))
    anchors[np.unique(graph.components, return_index=True)[1]] = 1
    noise = rng.standard_normal((replicas, len(graph)))
    return graph.centre_components(
        BandedFactor(graph, np.ones(1), anchors).solve(noise, transposed=True)
    )
