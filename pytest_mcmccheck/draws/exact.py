"""Samples of SciPy distributions, as the reference of a comparison."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.parameters import Array
from .arrays import from_mapping
from .container import Draws
from .matching import Labels, get_variable_name

# The sample is large enough to add little to the chain's MCSE, within a limit on memory.
SAMPLE_SIZE_RATIO = 4
DEFAULT_SAMPLE_SIZE = 10_000
MIN_SAMPLE_SIZE = 2_000
MAX_SAMPLE_VALUES = 2**23
# SciPy may sum a discrete distribution's mass up to a value, so that value is clipped to this.
MAX_DISCRETE_DISTANCE = 10**5


@dataclass(frozen=True)
class ExactSample:
    """Independent draws of exact distributions.

    Attributes:
        draws: The sample.
        joint: The variables with a multivariate distribution, the only ones whose dependence
            structure can be compared.
        support: The bounds of each quantity that has a univariate distribution.
        marginals: Those distributions, by variable.
    """

    draws: Draws
    joint: list[str]
    support: dict[str, tuple[float, float]]
    marginals: dict[str, Any]

    def compute_tail_probabilities(self, values: Array) -> Array:
        """P(X ≤ x) at ``values[0]`` and P(X ≥ x) at ``values[1]``, each shaped (row, quantity).

        The result is NaN for a NaN value, a multivariate distribution, or one with no such method.
        """
        probabilities = np.full(values.shape, np.nan)
        for name, distribution in self.marginals.items():
            columns, centre = self.draws.positions[name], self.draws[name][0, 0]
            x = values[..., columns].reshape(*values.shape[:2], *np.shape(centre))
            is_missing = np.isnan(x)
            if is_missing.all():
                continue
            x = np.where(is_missing, centre, x)
            if self.draws[name].dtype.kind != "f":
                x = np.clip(x, centre - MAX_DISCRETE_DISTANCE, centre + MAX_DISCRETE_DISTANCE)
            with suppress(AttributeError):
                survival = getattr(distribution, "sf", None) or distribution.ccdf
                tails = np.array([distribution.cdf(x[0]), survival(np.nextafter(x[1], -np.inf))])
                # A circular distribution's are outside [0, 1] beyond half a period from its mode.
                tails = np.where(is_missing | (tails < -1e-9), np.nan, np.maximum(tails, 0))
                probabilities[..., columns] = tails.reshape(*values.shape[:2], -1)
        return probabilities


def is_exact(source: Any) -> bool:
    """Return whether ``source`` is a SciPy distribution of either API, or a dict with any."""
    values = source.values() if isinstance(source, dict) else [source]
    return any(hasattr(value, "rvs") or hasattr(value, "icdf") for value in values)


def draw_exact_sample(
    source: Any, like: Draws, labels: Labels, rng: np.random.Generator
) -> ExactSample:
    """Sample a distribution, or a dict of them, with the names and shapes of ``like``."""
    size = max(DEFAULT_SAMPLE_SIZE, SAMPLE_SIZE_RATIO * like.n_chains * like.n_draws)
    size = max(MIN_SAMPLE_SIZE, min(size, MAX_SAMPLE_VALUES // len(like.names)))
    if is_dict := isinstance(source, dict):
        distributions = {str(name): distribution for name, distribution in source.items()}
        shapes = {name: _get_variable_shape(like, name) for name in distributions}
    else:
        distributions = {"b": source}
        first, *others = like.variables.values()
        shapes = {"b": (len(like.names),) if others else first.shape[2:]}
    samples, bounds = {}, {}
    for name, distribution in distributions.items():
        label = repr(name) if is_dict else labels[1]
        samples[name] = _sample_distribution(label, distribution, shapes[name], size, rng)
        actual, expected = samples[name][0].size, math.prod(shapes[name])
        if actual != expected and (name in like or expected > 1 or not is_dict):
            raise InputError(
                f"the distribution of {label} has {actual} dimensions, but {labels[0]} "
                f"has {expected}"
            )
        if _is_univariate(distribution):
            shape = samples[name].shape[1:]
            bounds[name] = [np.broadcast_to(bound, shape).flat for bound in distribution.support()]
    draws = from_mapping(samples, ("draw",))
    draws = draws if is_dict else replace(draws, labels={"b": like.names})
    support = {
        quantity: (lower, upper)
        for name in bounds
        for quantity, lower, upper in zip(draws.labels[name], *bounds[name], strict=True)
    }
    marginals = {name: distributions[name] for name in bounds}
    return ExactSample(draws, [name for name in samples if name not in bounds], support, marginals)


def _get_variable_shape(draws: Draws, name: str) -> tuple[int, ...]:
    if name in draws:
        return draws[name].shape[2:]
    element_count = sum(get_variable_name(label) == name for label in draws.names)
    return (element_count,) if element_count else ()


def _is_univariate(distribution: Any) -> bool:
    return hasattr(distribution, "support")


def _sample_distribution(
    label: str, distribution: Any, shape: tuple[int, ...], size: int, rng: np.random.Generator
) -> Array:
    if not is_exact(distribution):
        raise InputError(
            f"the reference mixes distributions with a {type(distribution).__name__} for {label}; "
            "compare the two kinds in separate calls"
        )
    if isinstance(distribution, type):
        raise InputError(
            f"{label} is a family of distributions; call it with its parameters, as in "
            "scipy.stats.Normal(mu=0, sigma=1)"
        )
    try:
        if not _is_univariate(distribution):
            sample = np.asarray(distribution.rvs(size=size, random_state=rng))
            return (
                sample.reshape(size, *shape) if sample.size == size * math.prod(shape) else sample
            )
        lower_bound = distribution.support()[0]
        if np.isnan(lower_bound).any():
            raise ValueError("its parameters are out of range")
        shape = np.broadcast_shapes(np.shape(lower_bound), shape)
        if hasattr(distribution, "rvs"):
            return np.asarray(distribution.rvs(size=(size, *shape), random_state=rng))
        return np.asarray(distribution.icdf(rng.random((size, *shape))))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"cannot draw {label}, of shape {shape}, from its distribution: {error}"
        ) from None
