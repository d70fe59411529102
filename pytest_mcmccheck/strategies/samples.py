"""Posterior samples and chains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from ..core.errors import InputError
from ..core.parameters import Array
from .recipes import Recipe, choose_from

DRAW_COUNTS = (2, 5, 20, 100, 200, 500, 1000, 2000)
SEEDS = range(16)
MINOR_MODE_WEIGHT = 0.3


@dataclass(frozen=True, repr=False)
class Posterior(Recipe):
    """A recipe for independent posterior draws, each parameter of mean 0 and sd 1.

    Attributes:
        draws: The number of rows.
        parameters: The number of columns.
        correlation: The correlation of adjacent parameters, before skew and modes.
        skew: The log-scale sd of a log-normal shape. 0 is normal, and below 0 the tail is left.
        separation: The distance between two modes in within-mode sd; 0 for one mode.
        seed: The seed of the array.
    """

    draws: int
    parameters: int = 1
    correlation: float = 0
    skew: float = 0
    separation: float = 0
    seed: int = 0

    def samples(self) -> Array:
        """A new array shaped ``(draws, parameters)``."""
        rng = np.random.default_rng(self.seed)
        values = _draw_ar1(rng, self.correlation, (self.draws, self.parameters))
        if self.skew:
            variance = self.skew**2
            values = np.expm1(self.skew * values - variance / 2) / np.sqrt(np.expm1(variance))
            values *= np.sign(self.skew)
        weight = MINOR_MODE_WEIGHT
        values += self.separation * ((rng.random((self.draws, 1)) < weight) - weight)
        return values / np.sqrt(1 + self.separation**2 * weight * (1 - weight))


@dataclass(frozen=True, repr=False)
class Chains(Recipe):
    """A recipe for stationary Markov chains whose target is the standard normal.

    Attributes:
        chains: The number of independent chains.
        draws: The length of each chain.
        parameters: The number of independent quantities.
        autocorrelation: The lag-1 autocorrelation.
        seed: The seed of the array.
    """

    chains: int
    draws: int
    parameters: int = 1
    autocorrelation: float = 0
    seed: int = 0

    @property
    def ess(self) -> float:
        """The effective sample size of each mean, for long chains."""
        return self.chains * self.draws * (1 - self.autocorrelation) / (1 + self.autocorrelation)

    def samples(self) -> Array:
        """A new array shaped ``(chains, draws, parameters)``."""
        rng = np.random.default_rng(self.seed)
        shape = (self.chains, self.draws, self.parameters)
        return _draw_ar1(rng, self.autocorrelation, shape)


def _draw_ar1(rng: np.random.Generator, correlation: float, shape: Sequence[int]) -> Array:
    """Standard normals in which neighbours along the second axis have this correlation."""
    if not -1 <= correlation <= 1:
        raise InputError(f"a correlation must lie between -1 and 1, not {correlation!r}")
    values = rng.standard_normal(shape)
    values[:, 1:] *= np.sqrt(1 - correlation**2)
    for index in range(1, shape[1]):
        values[:, index] += correlation * values[:, index - 1]
    return values


def posteriors(
    *, draws: Sequence[int] = DRAW_COUNTS, parameters: Sequence[int] = (1, 2, 3, 5)
) -> st.SearchStrategy[Posterior]:
    """Correlated, skewed and bimodal posteriors, with sizes from the arguments."""
    return st.tuples(
        choose_from(draws),
        choose_from(parameters),
        choose_from((0, 0.9, -0.9, -0.99)),
        choose_from((0, 0, 1, -0.5)),
        choose_from((0, 0, 0, 8)),
        choose_from(SEEDS),
    ).map(lambda fields: Posterior(*fields))


def chains(
    *,
    chains: Sequence[int] = (1, 2, 4, 8),
    draws: Sequence[int] = (10, 101, 500, 2000),
    parameters: Sequence[int] = (1, 2, 5),
) -> st.SearchStrategy[Chains]:
    """Independent, slowly mixing and antithetic chains, with sizes from the arguments."""
    return st.tuples(
        choose_from(chains),
        choose_from(draws),
        choose_from(parameters),
        choose_from((0, 0.5, 0.9, 0.99, -0.5)),
        choose_from(SEEDS),
    ).map(lambda fields: Chains(*fields))
