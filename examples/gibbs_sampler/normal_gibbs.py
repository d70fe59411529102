"""Gibbs for y ~ N(mu, 1 / tau), with mu ~ N(0, 4) and tau ~ Gamma(3, rate 2); and PyMC's fit."""

import numpy as np
from scipy import stats

y = np.array([4.1, 5.3, 6.0, 4.7, 5.9, 3.8, 5.1, 6.4])


def simulate(rng):
    mu, tau = rng.normal(0, 2), rng.gamma(3, 1 / 2)
    return {"mu": mu, "tau": tau}, rng.normal(mu, tau**-0.5, 8)


def log_prob(p, y):
    if p["tau"] <= 0:
        return -np.inf
    prior = -(p["mu"] ** 2) / 8 + 2 * np.log(p["tau"]) - 2 * p["tau"]
    return prior + len(y) / 2 * np.log(p["tau"]) - p["tau"] * np.sum((y - p["mu"]) ** 2) / 2


def mu_given(p, y):
    precision = 1 / 4 + len(y) * p["tau"]
    return stats.norm(p["tau"] * y.sum() / precision, precision**-0.5)


def tau_given(p, y):
    return stats.gamma(3 + len(y) / 2, scale=1 / (2 + np.sum((y - p["mu"]) ** 2) / 2))


def tau_given_with_bug(p, y):
    return stats.gamma(3 + len(y), scale=1 / (2 + np.sum((y - p["mu"]) ** 2) / 2))


class Gibbs:
    def __init__(self, tau_given):
        self.conditionals = {"mu": mu_given, "tau": tau_given}

    def sweep(self, rng, p, y):
        for name, given in self.conditionals.items():
            p = p | {name: given(p, y).rvs(random_state=rng)}
        return p

    def fit(self, rng, y):
        chains = [[{"mu": 0.0, "tau": tau}] for tau in (0.1, 0.5, 2.0, 10.0)]
        for chain in chains:
            for _ in range(650):
                chain.append(self.sweep(rng, chain[-1], y))
        return [chain[50:] for chain in chains]


buggy, fixed = Gibbs(tau_given_with_bug), Gibbs(tau_given)


def fit_with_pymc(rng, y):
    import pymc as pm

    with pm.Model():
        location, variance = pm.Normal("location", 0, 2), pm.InverseGamma("variance", 3, 2)
        pm.Normal("y", location, variance**0.5, observed=y)
        return pm.sample(tune=500, chains=2, cores=1, progressbar=False, random_seed=rng)
