"""DIC, WAIC and LOO of a fit by either sampler, each with its Monte Carlo error.

Each criterion is a smooth function of means over the draws. To first order its error is that of the
mean of one series, each draw's influence, which allows for correlation between draws and areas.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

import pytest_mcmccheck as mc

from .data import Data
from .graph import Array, format_ids
from .model import compute_poisson_terms
from .pointwise import log_likelihood
from .runs import validate_fit

# ArviZ's thresholds, above which an area's term is unreliable.
MAX_LOG_LIKELIHOOD_VARIANCE = 0.4
MAX_PARETO_K = 0.7


@dataclass(frozen=True, eq=False, repr=False)
class Criterion:
    """An estimate of how well a fit predicts, on the deviance scale: lower is better.

    Attributes:
        name: "DIC", "WAIC" or "LOO".
        pointwise: Each area's part of ``value``, in the order of ``graph.ids``.
        parameters: The effective number of parameters.
        mcse: The Monte Carlo standard error of ``value``.
        unreliable: The ids of the areas where the approximation fails. ``value`` is then biased,
            which ``mcse`` does not allow for.
    """

    name: str
    pointwise: Array
    parameters: float
    mcse: float
    unreliable: tuple[str, ...]

    @property
    def value(self) -> float:
        """The criterion."""
        return float(self.pointwise.sum())

    @property
    def elpd(self) -> float:
        """The same on ArviZ's scale, the expected log predictive density: higher is better."""
        return -self.value / 2

    def __repr__(self) -> str:
        text = f"{self.name} {self.value:.1f} (Monte Carlo error {self.mcse:.2g})"
        text += f", {self.parameters:.1f} effective parameters"
        if self.unreliable:
            text += f"; unreliable in {len(self.unreliable)} of {len(self.pointwise)} areas"
            text += f" ({format_ids(self.unreliable)})"
        return text


def dic(draws: mc.Draws, data: Data) -> Criterion:
    """The mean deviance, plus its excess over the deviance at the mean risks."""
    terms = _compute_terms(draws, data, integrated=False)
    risks = draws["risk"].reshape(terms.shape)
    mean_risks = risks.mean(axis=0)
    penalty = compute_poisson_terms(np.log(mean_risks), data) - compute_poisson_terms(
        np.log(risks), data
    ).mean(axis=0)
    influence = 2 * terms.sum(axis=1) - risks @ (data.counts / mean_risks - data.expected)
    elpd = terms.mean(axis=0) - penalty
    return Criterion(
        "DIC", -2 * elpd, float(2 * penalty.sum()), _compute_mcse(influence, draws), ()
    )


def waic(draws: mc.Draws, data: Data, *, integrated: bool = False) -> Criterion:
    """Each area's log predictive density, less the variance of its log likelihood.

    ``integrated`` integrates out each area's u and v first, which makes it reliable.
    """
    terms = _compute_terms(draws, data, integrated)
    squares = (terms - terms.mean(axis=0)) ** 2
    penalty = squares.mean(axis=0)
    influence = len(terms) * softmax(terms, axis=0).sum(axis=1) - squares.sum(axis=1)
    pointwise = -2 * (_compute_lppd(terms) - penalty)
    unreliable = _select_ids(data, penalty > MAX_LOG_LIKELIHOOD_VARIANCE)
    return Criterion(
        "WAIC", pointwise, float(penalty.sum()), _compute_mcse(influence, draws), unreliable
    )


def loo(draws: mc.Draws, data: Data, *, integrated: bool = False) -> Criterion:
    """Each area's log predictive density given the other areas, by ArviZ's PSIS.

    ``integrated`` integrates out each area's u and v first, which makes it reliable. Needs the
    ``arviz`` extra.
    """
    terms = _compute_terms(draws, data, integrated)
    weights, pareto_k = mc.leave_one_out_weights(terms)
    elpd = logsumexp(terms, b=weights, axis=0)
    influence = len(terms) * (weights * np.expm1(terms - elpd)).sum(axis=1)
    parameters = float((_compute_lppd(terms) - elpd).sum())
    unreliable = _select_ids(data, pareto_k > min(MAX_PARETO_K, 1 - 1 / np.log10(len(terms))))
    return Criterion("LOO", -2 * elpd, parameters, _compute_mcse(influence, draws), unreliable)


def _compute_terms(draws: mc.Draws, data: Data, integrated: bool) -> Array:
    validate_fit(draws, data)
    return log_likelihood(draws.variables, data, integrated=integrated).reshape(-1, len(data.graph))


def _compute_lppd(terms: Array) -> Array:
    return logsumexp(terms, axis=0) - np.log(len(terms))


def _compute_mcse(influence: Array, draws: mc.Draws) -> float:
    """The MCSE of a criterion, from each draw's influence on its elpd."""
    chains = mc.as_draws(influence.reshape(draws.n_chains, -1), axes=("chain", "draw"))
    return 2 * float(mc.diagnostics(chains).mcse_mean[0])


def _select_ids(data: Data, mask: Array) -> tuple[str, ...]:
    return tuple(data.graph.ids[area] for area in np.flatnonzero(mask))
