"""Bands around a fitted curve, for any ``model(x, *row)``.

Both turn each posterior draw into a whole curve first, and take percentiles last. Percentiles of
the parameters would lose their correlations and give a different band.
"""

from collections.abc import Callable

import numpy as np

import pytest_mcmccheck as mc

from .model import Array

type Model = Callable[..., Array]


def credible_band(
    rng: np.random.Generator, samples: Array, model: Model, x: Array, level: float = 0.95
) -> tuple[Array, Array]:
    """The edges that contain the true curve with probability ``level`` at each x.

    ``samples`` is shaped ``(draws, parameters)``. ``rng`` is unused: all band code takes it.
    """
    return central_interval(_evaluate_curves(samples, model, x), level)


def predictive_band(
    rng: np.random.Generator, samples: Array, model: Model, x: Array, level: float = 0.95
) -> tuple[Array, Array]:
    """The edges that contain a new count with probability ``level`` or more at each x.

    Each curve gets Poisson noise of its own. Gaussian noise would put the edge below zero.
    """
    return central_interval(rng.poisson(_evaluate_curves(samples, model, x)), level)


def central_interval(values: Array, level: float) -> tuple[Array, Array]:
    """The quantiles of each column that leave ``(1 − level) / 2`` on either side."""
    if not 0 < level < 1:
        raise mc.InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
    # Rounded, because 1 − 0.95 slightly exceeds 0.05, which could move an edge just past a count.
    tail = round((1 - level) / 2, 15)
    lower, upper = np.quantile(values, [tail, 1 - tail], axis=0)
    return lower, upper


def _evaluate_curves(samples: Array, model: Model, x: Array) -> Array:
    shape = np.shape(samples)
    if len(shape) != 2 or not shape[0]:
        raise mc.InputError(
            f"samples must be shaped (draws, parameters), as draws.params() is, not {shape}"
        )
    # One call for each draw, so that the model need not broadcast.
    return np.array([model(x, *row) for row in np.asarray(samples)])
