"""Effective draws per second of the worst quantity, for BYM on the 217 linked counties.

    python benchmarks/bym_speed.py [--seeds N]

The baseline is the standard PyMC model under nutpie, 4 × (1,000 + 1,000), excluding compilation.
Times are CPU seconds over all threads, tuning included, and speeds are medians over the seeds.
Needs the pymc extra.
"""

import argparse
import time
from functools import partial

import numpy as np
import nutpie
import pymc as pm

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym


def build_standard_model(data):
    """Both fields non-centred, with pm.ICAR's own soft constraint."""
    priors, adjacency = data.priors, data.graph.sparse.astype(int).toarray()
    with pm.Model() as model:
        alpha = pm.Normal("alpha", sigma=priors.alpha_sd)
        tau_u = pm.Gamma("tau_u", alpha=priors.tau_u_shape, beta=priors.tau_u_rate)
        tau_v = pm.Gamma("tau_v", alpha=priors.tau_v_shape, beta=priors.tau_v_rate)
        u = pm.Deterministic("u", pm.ICAR("phi", W=adjacency) / pm.math.sqrt(tau_u))
        v = pm.Deterministic("v", pm.Normal("theta", shape=len(adjacency)) / pm.math.sqrt(tau_v))
        risk = pm.Deterministic("risk", pm.math.exp(alpha + u + v))
        pm.Poisson("counts", mu=data.expected * risk, observed=data.counts.astype(int))
    return model


def fit_standard_model(compiled, seed):
    """The standard model's draws of the quantities that the reference fits report."""
    trace = nutpie.sample(compiled, draws=1000, tune=1000, chains=4, seed=seed, progress_bar=False)
    return mc.as_draws(trace, quantities=["alpha", "tau_u", "tau_v", "u", "v", "risk"])


def measure_fit(fit, seed):
    """CPU and wall seconds, min bulk and tail ESS, max R-hat and divergences of one fit."""
    cpu, wall = time.process_time(), time.perf_counter()
    draws = fit(seed)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    table = mc.diagnostics(draws)
    min_ess = np.nanmin(table.ess_bulk), np.nanmin(table.ess_tail)
    return cpu, wall, *min_ess, np.nanmax(table.rhat), np.sum(draws.stats.get("diverging", 0))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=7)
    seeds = range(1, parser.parse_args().seeds + 1)
    data = bym.northeast_data(linked=True)
    bym.fit_nuts(0, data, tune=50, draws=5)  # fills the compiler's cache
    plain_options = {"sweep": bym.PLAIN_SWEEP, "chains": 4, "tune": 2000, "draws": 2000, "thin": 10}
    fits = {
        "standard PyMC model": partial(
            fit_standard_model, nutpie.compile_pymc_model(build_standard_model(data))
        ),
        "fit_nuts": partial(bym.fit_nuts, data=data),
        "fit_gibbs, plain, thin 10": partial(bym.fit_gibbs, data=data, **plain_options),
        "fit_gibbs": partial(bym.fit_gibbs, data=data),
    }
    runs = np.array([[measure_fit(fit, seed) for fit in fits.values()] for seed in seeds])
    cpu, wall, bulk, tail, rhat, divergences = runs.T
    speeds = np.median([bulk / cpu, tail / cpu, bulk / wall], axis=2)
    print("| Sampler | CPU s | Min bulk ESS | Max R-hat | Divergences | ESS/s | Ratio |", end="")
    print(" By tail ESS | By wall time |\n" + "|---" * 9 + "|")
    for index, name in enumerate(fits):
        cells = [
            name,
            f"{np.median(cpu[index]):.1f}",
            f"{bulk[index].min():,.0f} to {bulk[index].max():,.0f}",
            f"{rhat[index].max():.4f}",
            f"{divergences[index].sum():.0f}",
            f"{speeds[0, index]:,.0f}",
            *(f"{ratio:.1f}" for ratio in speeds[:, index] / speeds[:, 0]),
        ]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
