"""The fit: start the walkers, run emcee, drop the burn-in and thin."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import pytest_mcmccheck as mc

from .model import NAMES, Array, Counts, log_prob


def fit(
    rng: np.random.Generator,
    data: Counts,
    *,
    walkers: int = 32,
    steps: int = 5000,
    thin: int | None = None,
) -> mc.Draws:
    """The ensemble's draws of A, T_half and B, trimmed as :func:`trimmed` describes."""
    return trimmed(run_sampler(rng, data, walkers=walkers, steps=steps), data, thin=thin)


def run_sampler(
    rng: np.random.Generator,
    data: Counts,
    *,
    walkers: int = 32,
    steps: int = 5000,
    move_seed: int | None = None,
) -> Any:
    """An ``emcee.EnsembleSampler`` that has run from a small ball around an initial estimate.

    emcee moves its walkers with a generator of its own, which is seeded from ``rng`` unless
    ``move_seed`` is given.
    """
    import emcee  # Slow to import, and only a fit needs it.

    start = estimate_initial_point(data) * (1 + 0.01 * rng.standard_normal((walkers, len(NAMES))))
    move_rng = np.random.RandomState(rng.integers(2**32) if move_seed is None else move_seed)
    sampler = emcee.EnsembleSampler(walkers, len(NAMES), log_prob, args=(data,), vectorize=True)
    sampler.random_state = move_rng.get_state()
    # emcee's own method inspects a batch's densities one by one, which costs as much as they do.
    sampler.compute_log_prob = partial(_compute_log_prob_and_blobs, data=data)
    sampler.run_mcmc(start, steps)
    return sampler


def _compute_log_prob_and_blobs(points: Array, data: Counts) -> tuple[Array, None]:
    return log_prob(points, data), None


def estimate_initial_point(data: Counts) -> Array:
    """A start inside the priors: the background from the last counts, the signal from the first."""
    background = data.y[-10:].mean()
    duration = data.t[0] + data.t[-1]
    # An estimate of zero would put every walker on one plane, which the ensemble could never leave.
    estimate = [max(data.y[0] - background, 1), duration / 4 or 1, max(background, 0.1)]
    if data.y[0] > data.limits[0] + data.limits[2] or background > data.limits[2]:
        raise mc.InputError(
            f"counts that fall from {data.y[0]:g} to {background:g} lie beyond the priors' limits "
            f"{data.limits} on A, T_half and B. Pass wider ones as Counts(t, y, limits=...)."
        )
    return np.minimum(estimate, 0.9 * np.array(data.limits))


def trimmed(sampler: Any, data: Counts, *, thin: int | None = None) -> mc.Draws:
    """The draws after a burn-in of 5τ, thinned by τ/2 unless ``thin`` is given.

    τ is the longest autocorrelation time. ``mc.assert_converged`` tests whether the run is long
    enough to estimate it. The draws' ``notes`` name any parameter that its prior truncates.
    """
    tau = sampler.get_autocorr_time(tol=0).max()
    draws = mc.as_draws(
        sampler,
        discard=int(5 * tau),
        thin=max(1, int(tau / 2)) if thin is None else thin,
        names=NAMES,
        inputs={"times": data.t, "counts": data.y, "prior limits": np.array(data.limits)},
    )
    fractions_near_limit = (draws["x"] > 0.95 * np.array(data.limits)).mean(axis=(0, 1))
    notes = (
        f"{name} reaches its prior's limit of {limit:g}, which truncates its posterior"
        for name, limit, fraction in zip(NAMES, data.limits, fractions_near_limit, strict=True)
        if fraction > 0.01
    )
    return replace(draws, notes=(*draws.notes, *notes))
