"""mc.diagnostics compared with the installed ArviZ: R-hat, bulk and tail ESS, and MCSE of the mean.

Run: python benchmarks/diagnostics_speed.py
"""

import timeit

import arviz
import numpy as np
import xarray
from scipy.signal import lfilter

import pytest_mcmccheck as mc

SHAPES = [(4, 1000, 1000), (4, 50_000, 10), (4, 1000, 10)]
ODD_SHAPE = (3, 2001, 200)


def simulate_chains(shape, correlation=0.6):
    return lfilter([1], [1, -correlation], np.random.default_rng(0).standard_normal(shape), axis=1)


def iter_inputs():
    for shape in SHAPES:
        yield "normal", simulate_chains(shape)
    yield "slow", simulate_chains(ODD_SHAPE, 0.99)
    yield "single precision", simulate_chains(ODD_SHAPE).astype(np.float32)
    yield "integers", simulate_chains(ODD_SHAPE).round().astype(int)


def run_arviz(posterior):
    arviz.rhat(posterior)
    arviz.ess(posterior, method="bulk")
    arviz.ess(posterior, method="tail", prob=(0.05, 0.95))
    arviz.mcse(posterior, method="mean")


def measure_min_times(jobs, rounds):
    """The minimum time of each job. Runs are interleaved, so that all have the same load."""
    return np.min([[timeit.timeit(job, number=1) for job in jobs] for _ in range(rounds)], axis=0)


def time_diagnostics(draws):
    posterior = xarray.Dataset({"x": (("chain", "draw", "quantity"), draws)})
    jobs = [lambda: mc.diagnostics(draws), lambda: run_arviz(posterior)]
    return measure_min_times(jobs, rounds=4 if draws.size > 1e6 else 30)


if __name__ == "__main__":
    print(f"| Draws | mcmccheck | ArviZ {arviz.__version__} | Ratio |\n|---|---|---|---|")
    for kind, draws in iter_inputs():
        seconds, arviz_seconds = time_diagnostics(draws)
        name = " × ".join(f"{length:,}" for length in draws.shape) + f", {kind}"
        times = f"{seconds * 1e3:,.1f} ms | {arviz_seconds * 1e3:,.1f} ms"
        print(f"| {name} | {times} | {arviz_seconds / seconds:.1f}× |")
