"""Conjugate models, as (fit, simulate, log_prob)."""

import numpy as np
from chains import simulate_ar1
from scipy import special

import pytest_mcmccheck as mc


def make_normal_model(*, size=(), shift=0, ratio=1, correlation=0, shape=(1, 400), axes=None):
    """Normal means with three observations each. The fit is an AR(1) chain, shifted and scaled."""

    def simulate(rng):
        mu = rng.normal(size=size)
        return {"mu": mu}, mu + rng.normal(size=(3, *size))

    def fit(rng, y):
        noise = simulate_ar1(rng, correlation, shape + size)
        return mc.as_draws({"mu": y.sum(axis=0) / 4 + (shift + ratio * noise) / 2}, axes=axes)

    return (
        fit,
        simulate,
        lambda params, y: -(np.sum(params["mu"] ** 2) + ((y - params["mu"]) ** 2).sum()) / 2,
    )


def make_poisson_model():
    """A Poisson rate under a gamma prior of shape 0.5."""

    def simulate(rng):
        rate = rng.gamma(0.5)
        return {"rate": rate}, rng.poisson(rate)

    def log_prob(params, count):
        return (count - 0.5) * np.log(params["rate"]) - 2 * params["rate"]

    return (lambda rng, count: {"rate": rng.gamma(0.5 + count, 0.5, 300)}), simulate, log_prob


def make_binary_model(*, stay=0, steps=400, temper=1):
    """A Bernoulli variable with normal noise. The fit repeats a draw with probability ``stay``."""

    def simulate(rng):
        z = rng.integers(2)
        return {"z": z}, rng.normal(2 * z)

    def fit(rng, y):
        draws = (rng.random(steps) < special.expit(temper * (2 * y - 2))).astype(int)
        return {"z": draws[np.maximum.accumulate(np.arange(steps) * (rng.random(steps) >= stay))]}

    return fit, simulate, lambda params, y: -((y - 2 * params["z"]) ** 2) / 2
