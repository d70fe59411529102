"""The small models whose samplers have injected bugs."""

from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special, stats

from .fault import Array, Model

# A correlated normal in three dimensions, with no data.

MEAN = np.array([1.0, -1.0, 0.0])
SD = np.array([1.0, 1.5, 0.8])
COVARIANCE = np.outer(SD, SD) * [[1, 0.6, 0.2], [0.6, 1, 0.4], [0.2, 0.4, 1]]
PRECISION = np.linalg.inv(COVARIANCE)
CHOLESKY = np.linalg.cholesky(COVARIANCE)


def normal_grad(x: Array, data: None = None) -> Array:
    """The gradient of the normal's log density."""
    return (MEAN - x) @ PRECISION


def normal_log_prob(x: Array, data: None = None) -> Array:
    """The normal's log density, along the last axis."""
    return np.vecdot(x - MEAN, normal_grad(x)) / 2


def _simulate_normal(rng: Generator, *shape: int) -> tuple[Array, None]:
    return MEAN + rng.standard_normal((*shape, len(MEAN))) @ CHOLESKY.T, None


NORMAL = Model(
    _simulate_normal, normal_log_prob, reference=stats.multivariate_normal(MEAN, COVARIANCE)
)

# An ensemble on that normal, as one state: its walkers are independent draws.

WALKER_COUNT = 8
ENSEMBLE = Model(
    lambda rng, n: _simulate_normal(rng, n, WALKER_COUNT),
    lambda walkers, _: normal_log_prob(walkers).sum(axis=-1),
    reference=stats.norm(np.tile(MEAN, (WALKER_COUNT, 1)), SD),
)

# Three Poisson counts of one rate, with a gamma prior.

PRIOR_SHAPE, PRIOR_RATE = 2.0, 1.25
OBSERVED_COUNTS = np.array([0, 2, 1])


def _simulate_counts(rng: Generator, n: int) -> tuple[Array, Array]:
    rate = rng.gamma(PRIOR_SHAPE, 1 / PRIOR_RATE, n)
    return rate, rng.poisson(rate[:, None], (n, len(OBSERVED_COUNTS)))


def rate_log_prob(rate: Array, counts: Array) -> Array:
    """The log posterior of the Poisson rate."""
    power = PRIOR_SHAPE - 1 + counts.sum(axis=-1)
    log_density = special.xlogy(power, abs(rate)) - (PRIOR_RATE + counts.shape[-1]) * rate
    return np.where(rate > 0, log_density, -np.inf)


POISSON_RATE = Model(
    _simulate_counts,
    rate_log_prob,
    OBSERVED_COUNTS,
    stats.gamma(PRIOR_SHAPE + OBSERVED_COUNTS.sum(), scale=1 / (PRIOR_RATE + len(OBSERVED_COUNTS))),
)

# Successes in twenty trials, with a flat prior on their probability.

TRIAL_COUNT = 20


def _simulate_binomial(rng: Generator, n: int) -> tuple[Array, Array]:
    probability = rng.random(n)
    return probability, rng.binomial(TRIAL_COUNT, probability)


def binomial_log_prob(p: Array, successes: Array) -> Array:
    """The log posterior of the success probability ``p``."""
    log_density = special.xlogy(successes, p) + special.xlog1py(TRIAL_COUNT - successes, -p)
    return np.where((p > 0) & (p < 1), log_density, -np.inf)


BINOMIAL = Model(
    _simulate_binomial, binomial_log_prob, np.array(14), stats.beta(15, TRIAL_COUNT - 13)
)

# Logistic regression of twelve outcomes on a line, with normal priors.

DESIGN = np.column_stack([np.ones(12), np.linspace(-1.5, 2, 12)])
COEFFICIENT_SD = 1.5


def _simulate_outcomes(rng: Generator, n: int) -> tuple[Array, Array]:
    beta = COEFFICIENT_SD * rng.standard_normal((n, 2))
    return beta, rng.binomial(1, special.expit(beta @ DESIGN.T))


def logistic_log_prob(beta: Array, outcomes: Array) -> Array:
    """The log posterior of the intercept and slope."""
    logits = beta @ DESIGN.T
    log_likelihood = (outcomes * logits - np.logaddexp(0, logits)).sum(axis=-1)
    return log_likelihood - np.vecdot(beta, beta) / (2 * COEFFICIENT_SD**2)


def logistic_grad(beta: Array, outcomes: Array, prior_variance: float = COEFFICIENT_SD**2) -> Array:
    """The gradient of that log posterior."""
    return (outcomes - special.expit(beta @ DESIGN.T)) @ DESIGN - beta / prior_variance


LOGISTIC = Model(
    _simulate_outcomes, logistic_log_prob, np.array([0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1])
)

# Six measurements of unknown mean mu ~ N(0, 1) and precision tau, with the gamma prior above.

OBSERVED_VALUES = np.array([0.3, 1.9, -0.4, 1.1, 0.8, 2.2])


def _simulate_measurements(rng: Generator, n: int) -> tuple[dict[str, Array], Array]:
    mu, tau = rng.standard_normal(n), rng.gamma(PRIOR_SHAPE, 1 / PRIOR_RATE, n)
    y = rng.normal(mu, tau**-0.5, (len(OBSERVED_VALUES), n)).T
    return {"mu": mu, "tau": tau}, y


def sum_squared_errors(mu: Any, y: Array) -> Array:
    """The sum of the measurements' squared distances from ``mu``."""
    return ((y - np.expand_dims(mu, -1)) ** 2).sum(axis=-1)


def measurements_log_prob(params: dict[str, Array], y: Array) -> Array:
    """The log posterior of ``mu`` and ``tau``."""
    mu, tau = params["mu"], params["tau"]
    log_density = special.xlogy(PRIOR_SHAPE - 1 + y.shape[-1] / 2, abs(tau)) - mu**2 / 2
    rate = PRIOR_RATE + sum_squared_errors(mu, y) / 2
    return np.where(tau > 0, log_density - tau * rate, -np.inf)


MEASUREMENTS = Model(_simulate_measurements, measurements_log_prob, OBSERVED_VALUES)

# One integer with a Poisson distribution.

COUNT_MEAN = 2.5


def count_log_prob(k: Array, data: None = None) -> Array:
    """The count's log probability, which is −inf below zero."""
    return k * np.log(COUNT_MEAN) - special.gammaln(k + 1)


COUNT = Model(
    lambda rng, n: (rng.poisson(COUNT_MEAN, n), None),
    count_log_prob,
    reference=stats.poisson(COUNT_MEAN),
)

# A ring of six spins of ±1, small enough to enumerate.

COUPLING, FIELD = 0.4, 0.1
_CONFIGURATIONS = np.array(list(product([-1, 1], repeat=6)))


def _spins_log_prob(spins: Array, data: None = None) -> Array:
    return (spins * (COUPLING * np.roll(spins, 1, axis=-1) + FIELD)).sum(axis=-1)


def _simulate_spins(rng: Generator, n: int) -> tuple[Array, None]:
    return rng.choice(_CONFIGURATIONS, n, p=special.softmax(_spins_log_prob(_CONFIGURATIONS))), None


SPINS = Model(_simulate_spins, _spins_log_prob)
