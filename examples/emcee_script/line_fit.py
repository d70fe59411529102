"""A straight line fitted with emcee: flat priors, data passed by args=, and a blob."""

import emcee
import numpy as np

x = np.linspace(0, 10, 40)
yerr = np.full(40, 0.5)
y = np.random.default_rng(1).normal(1 + 0.7 * x, yerr)


def curves(samples):
    return samples[:, :1] + samples[:, 1:] * x


def log_prob(theta, x, y, yerr):
    if np.abs(theta).max() > 10:
        return -np.inf, np.nan
    chi2 = np.sum(((y - theta[0] - theta[1] * x) / yerr) ** 2)
    return -chi2 / 2, chi2


def run(rng):
    sampler = emcee.EnsembleSampler(16, 2, log_prob, args=(x, y, yerr))
    sampler.run_mcmc(rng.normal(0, 0.1, (16, 2)), 4500)
    return sampler


def band(samples):
    return np.percentile(curves(samples), [2.5, 97.5], axis=0)


def band_with_bug(samples):
    return curves(np.percentile(samples, [2.5, 97.5], axis=0))
