"""The decay fit compared with emcee with an unbatched log density, on an identical chain.

    python benchmarks/decay_speed.py

The unbatched density is that of a typical script, with no overhead for batches.
Both sides run 32 walkers for 5,000 steps, then discard and thin by the autocorrelation time.
"""

import time

import emcee
import numpy as np

from pytest_mcmccheck.reference_impls import decay
from pytest_mcmccheck.reference_impls.decay.sampler import estimate_initial_point

SEEDS = range(5)


def unbatched_log_prob(params, t, y):
    amplitude, half_life, background = params
    if not (0 < amplitude < 1000 and 0 < half_life < 100 and 0 < background < 100):
        return -np.inf
    rate = amplitude * 2 ** (-t / half_life) + background
    return np.sum(y * np.log(rate) - rate)


def fit_unbatched(rng, data):
    start = estimate_initial_point(data) * (1 + 0.01 * rng.standard_normal((32, 3)))
    sampler = emcee.EnsembleSampler(32, 3, unbatched_log_prob, args=(data.t, data.y))
    sampler.random_state = np.random.RandomState(rng.integers(2**32)).get_state()
    sampler.run_mcmc(start, 5000)
    tau = sampler.get_autocorr_time(tol=0).max()
    return sampler.get_chain(discard=int(5 * tau), thin=int(tau / 2)).swapaxes(0, 1)


def fit_reference(rng, data):
    return decay.fit(rng, data)["x"]


def time_fit(fit, seed):
    start = time.perf_counter()
    chain = fit(np.random.default_rng(seed), decay.example_counts())
    return time.perf_counter() - start, chain


if __name__ == "__main__":
    seconds = []
    for seed in SEEDS:
        times, chains = zip(
            time_fit(fit_reference, seed), time_fit(fit_unbatched, seed), strict=True
        )
        np.testing.assert_array_equal(*chains)
        seconds.append(times)
    batched, unbatched = np.median(seconds, axis=0)
    print(
        f"decay.fit {batched:.2f} s, unbatched emcee {unbatched:.2f} s: {unbatched / batched:.1f}×"
    )
