"""The model: counts ~ Poisson(A · 2^(−t / T_half) + B), with flat priors.

A point is an array (A, T_half, B). Every function takes one point, or many on leading axes.
"""

from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import pytest_mcmccheck as mc

type Array = NDArray[Any]
type Values = Array | float

NAMES = ("A", "T_half", "B")


@dataclass(frozen=True, eq=False)
class Counts:
    """Counts in intervals of equal length, and the priors' limits in their units.

    Attributes:
        t: The middle of each interval, measured from the moment at which the signal is A.
        y: The count in each interval.
        limits: The priors are flat from zero up to these values of A, T_half and B.
    """

    t: Array
    y: Array
    limits: tuple[float, float, float] = (1000, 100, 100)

    def __post_init__(self) -> None:
        t, y, limits = (np.array(part, dtype=float) for part in (self.t, self.y, self.limits))
        if t.ndim != 1 or t.shape != y.shape or not t.size:
            raise mc.InputError(
                f"y must have one count for each time in t, not shapes {t.shape} and {y.shape}"
            )
        if not (np.isfinite(t).all() and t[0] >= 0 and (np.diff(t) > 0).all()):
            raise mc.InputError("the times must be finite, increasing and not negative")
        invalid_indices = np.flatnonzero(~np.isfinite(y) | (y < 0) | (y != y.round()))
        if invalid_indices.size:
            raise mc.InputError(
                f"counts must be integers of 0 or more, but count {invalid_indices[0]} is "
                f"{y[invalid_indices[0]]:g}. Give raw counts, with no background subtracted."
            )
        if limits.shape != (3,) or not (np.isfinite(limits) & (limits > 0)).all():
            raise mc.InputError(f"limits must be three positive numbers, not {self.limits!r}")
        object.__setattr__(self, "t", t)
        object.__setattr__(self, "y", y)


def example_counts() -> Counts:
    """Sixty one-minute counts, simulated at A = 40, T_half = 10 and B = 3."""
    with (files("pytest_mcmccheck.fixtures") / "decay_counts.csv").open() as table:
        t, y = np.loadtxt(table, delimiter=",", skiprows=1, unpack=True)
    return Counts(t, y)


def rate(t: Values, amplitude: Values, half_life: Values, background: Values) -> Array:
    """The expected count at time ``t``. The arguments broadcast."""
    return np.exp2(-np.divide(t, half_life)) * amplitude + background


def curves(params: Array, t: Array) -> Array:
    """The expected counts, shaped ``(..., times)``, of points shaped ``(..., 3)``."""
    return rate(t, params[..., 0:1], params[..., 1:2], params[..., 2:3])


def log_likelihood(rates: Array, y: Array) -> Array:
    """The Poisson log likelihood of each curve, without a term in the counts alone."""
    return np.log(rates) @ y - rates.sum(axis=-1)


def log_prob(params: ArrayLike, data: Counts) -> Array:
    """The log posterior up to a constant: the log likelihood inside the priors, −inf outside."""
    params = np.asarray(params)
    is_in_range = (params > 0) & (params < data.limits)
    if is_in_range.all():
        return log_likelihood(curves(params, data.t), data.y)
    is_in_support = is_in_range.all(axis=-1)
    densities = np.full(is_in_support.shape, -np.inf)
    densities[is_in_support] = log_prob(params[is_in_support], data)
    return densities[()]


def likelihood(params: Array, data: Counts) -> Any:
    """The frozen SciPy distribution of the counts, with a row for each point in ``params``."""
    from scipy.stats import poisson  # Slow to import, and a fit does not need it.

    return poisson(curves(params, data.t))


def predict(rng: np.random.Generator, params: Array, data: Counts) -> Array:
    """A new set of counts for each point in ``params``."""
    return rng.poisson(curves(params, data.t))
