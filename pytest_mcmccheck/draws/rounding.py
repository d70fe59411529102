"""Quantities that vary by rounding error alone."""

from dataclasses import replace

import numpy as np

from ..core.parameters import Array
from ..stats.constancy import is_cancellation_residual, is_negligible_range
from .container import Draws

# A quantity whose relative range is within this many machine epsilons is constant.
MAX_CONSTANT_RANGE_EPS = 8
# The smallest residual, in epsilons of its operands. The mean of many terms is well under 1.
MIN_RESIDUAL_EPS = 1e-4


def compute_extremes(draws: Draws) -> tuple[Array, Array]:
    """Each quantity's minimum and maximum, as floats."""
    arrays = draws.variables.values()
    minima = [values.min(axis=(0, 1)).astype(np.float64).ravel() for values in arrays]
    maxima = [values.max(axis=(0, 1)).astype(np.float64).ravel() for values in arrays]
    return np.concatenate(minima), np.concatenate(maxima)


def find_constant_mask(draws: Draws, minima: Array, maxima: Array) -> Array:
    """Whether each quantity is constant up to rounding error, given its extremes."""
    arrays = draws.variables.values()
    epsilons = [np.finfo(values.dtype).eps if values.dtype.kind == "f" else 0 for values in arrays]
    rtol = MAX_CONSTANT_RANGE_EPS * np.repeat(epsilons, [values[0, 0].size for values in arrays])
    return is_negligible_range(minima, maxima, rtol) | _find_noise_mask(draws, minima, maxima)


def find_rounding_noise(draws: Draws) -> Array:
    """The indices of the quantities that are zero up to rounding error, such as a centred sum.

    Magnitude alone does not decide that: a parameter of scale 1e-17 is not noise. The values must
    also lie on a coarse grid, and another quantity must be of the size that leaves such residuals.
    """
    return np.flatnonzero(_find_noise_mask(draws, *compute_extremes(draws)))


def zero_rounding_noise(draws: Draws) -> Draws:
    """The draws with exact zeros for the quantities of :func:`find_rounding_noise`."""
    is_noise = _find_noise_mask(draws, *compute_extremes(draws))
    variables = dict(draws.variables)
    for name, values in draws.variables.items():
        if (mask := is_noise[draws.positions[name]]).any():
            variables[name] = np.where(mask.reshape(values.shape[2:]), 0, values)
    return replace(draws, variables=variables) if is_noise.any() else draws


def _find_noise_mask(draws: Draws, minima: Array, maxima: Array) -> Array:
    magnitudes = np.maximum(maxima, -minima)
    sorted_magnitudes, is_noise = np.sort(magnitudes), np.zeros(len(magnitudes), dtype=bool)
    for dtype in (np.float64, np.float32)[: 1 + _has_single_precision(draws)]:
        eps, precision_bits = float(np.finfo(dtype).eps), np.finfo(dtype).nmant
        ratios = np.array([eps**0.5, MIN_RESIDUAL_EPS * eps])
        for index in np.flatnonzero((minima < maxima) & (magnitudes <= ratios[0]) & ~is_noise):
            first, last = np.searchsorted(sorted_magnitudes, magnitudes[index] / ratios)
            if first < last:
                values = draws.series([int(index)])
                is_noise[index] = is_cancellation_residual(values, precision_bits)
    return is_noise


def _has_single_precision(draws: Draws) -> bool:
    """Whether some draws are float32, or all were before a conversion to float64."""
    last_draws = [x[:, -1] for x in draws.variables.values() if x.dtype.kind == "f"]
    with np.errstate(over="ignore", under="ignore"):
        return any(x.dtype.itemsize <= 4 for x in last_draws) or all(
            (x == x.astype(np.float32)).all() for x in last_draws
        )
