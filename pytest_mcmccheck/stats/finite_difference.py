"""Finite-difference derivatives with a bound on their error."""

from collections.abc import Callable

import numpy as np

from ..core.parameters import Array

STEP_RATIO = 4
STEP_SIZES = 4.0 / STEP_RATIO ** np.arange(15)
NOISE_INTERVALS = (1e-7, 1e-5, 1e-3, 1e-1)
# Unevenly spaced, so that periodic rounding error cannot alias.
_NOISE_OFFSETS = np.array([0.0, 0.13, 0.29, 0.37, 0.53, 0.61, 0.79, 0.83, 1.0])
_CUBIC_RESIDUAL_BASIS = np.linalg.svd(np.vander(_NOISE_OFFSETS, 4).T)[2][4:]
NOISE_SAFETY_FACTOR = 6
# Below this step size a smooth function is quadratic, so any other curvature is rounding error.
MAX_QUADRATIC_STEP = 1e-5


def estimate_rounding_noise(evaluate: Callable[[float], Array]) -> Array:
    """Each function's RMS residual from a cubic, on the shortest interval over which it changes.

    Unlike the magnitude of a value, this reveals cancellation and internal single precision.
    """
    noise = np.array(np.nan)
    for interval in NOISE_INTERVALS:
        values = np.array([evaluate(interval * offset) for offset in _NOISE_OFFSETS])
        varies = np.count_nonzero(np.diff(values, axis=0), axis=0) > len(values) // 2
        rms = np.sqrt(np.mean((_CUBIC_RESIDUAL_BASIS @ (values - values[0])) ** 2, axis=0))
        is_last = interval == NOISE_INTERVALS[-1]
        noise = np.where(np.isnan(noise) & (varies | is_last), np.nan_to_num(rms), noise)
        if not np.isnan(noise).any():
            break
    # So few values can all have the same rounding error, so the median is a lower bound.
    return np.maximum(noise, np.median(noise))


def estimate_derivative(forward: Array, backward: Array, noise: Array) -> tuple[Array, Array]:
    """The derivative at 0 of functions that are 0 there, and a bound on its error.

    ``forward`` and ``backward`` hold the values at ``±STEP_SIZES``, shaped (step, function), with
    NaN outside the domain. Each pair of steps gives a Richardson extrapolation. Its error is the
    rounding noise, plus any curvature that does not decay as a smooth function's would (a kink),
    plus its distance from the estimates of all smaller steps. The one with the least error is used.

    Rounding errors that nearly cancel form a slow sawtooth, which has a slope at small steps but
    stays bounded. So the derivative is 0 if, up to some step, the function stays as close to 0 as
    a line whose slope is that error.
    """
    steps = STEP_SIZES[:, None]
    central, curvature = (forward - backward) / (2 * steps), (forward + backward) / (2 * steps)
    estimates = (STEP_RATIO**2 * central[1:] - central[:-1]) / (STEP_RATIO**2 - 1)
    kinks = np.abs(STEP_RATIO * curvature[1:] - curvature[:-1]) / (STEP_RATIO - 1)
    is_quadratic = STEP_SIZES[1:] < MAX_QUADRATIC_STEP
    noise = np.fmax(noise, np.fmax.reduce((kinks * steps[1:])[is_quadratic], axis=0))
    rounding = NOISE_SAFETY_FACTOR * noise / steps[1:]
    is_smaller_step = np.triu(np.ones((len(estimates),) * 2, dtype=bool), 1)[..., None]
    distances = np.abs(estimates[:, None] - estimates) - rounding
    bias = np.fmax.reduce(np.where(is_smaller_step, distances, 0), axis=1)
    errors = (rounding + bias + 2 * kinks)[:-1] + kinks[1:] + 2 * np.abs(np.diff(estimates, axis=0))
    errors[~np.isfinite(errors)] = np.inf
    best = errors.argmin(axis=0), np.arange(errors.shape[1])
    max_changes = np.fmax.accumulate((np.abs(estimates) * steps[1:])[::-1])[::-1]
    is_bounded = (max_changes / steps[1:] + rounding <= errors[best]) & np.isfinite(estimates)
    return np.where(is_bounded.any(axis=0), 0, estimates[best]), errors[best]
