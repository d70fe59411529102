"""How often assert_converged names a cause of failure for correct, stationary chains.

Run: python benchmarks/convergence_verdicts.py [runs]

"Too short" is true of a slow chain, so it is counted separately from the findings that name a
cause: burn-in, disagreement, and stuck, outlying or duplicated chains.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import special

import pytest_mcmccheck as mc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from chains import run_generalised_hmc, run_metropolis, simulate_ar1
from outcomes import run_check


def make_copula_simulator(transform, correlation, shape):
    def simulate(rng, run_count):
        return (transform(simulate_ar1(rng, correlation, shape)) for _ in range(run_count))

    return simulate


def make_metropolis_simulator(log_density, sample, scale):
    def simulate(rng, run_count):
        return np.moveaxis(
            run_metropolis(rng, log_density, sample(rng, (4, run_count)), scale, 4000), 2, 0
        )

    return simulate


def simulate_ensembles(rng, run_count):
    for _ in range(run_count):
        yield mc.as_draws(simulate_ar1(rng, 0.8, (16, 1000)), axes=("walker", "draw"))


def simulate_oscillations(rng, run_count):
    angles = rng.uniform(0.5, 2.7, run_count)
    return np.moveaxis(run_generalised_hmc(rng, angles, 0.9, (4, 2000, run_count)), 2, 0)


def to_cauchy(x):
    return np.tan(np.pi * (special.ndtr(x) - 0.5))


CASES = {
    "normal, ESS 2,700": make_copula_simulator(np.asarray, 0.2, (4, 1000)),
    "normal, ESS 1,000": make_copula_simulator(np.asarray, 0.6, (4, 1000)),
    "normal, ESS 440": make_copula_simulator(np.asarray, 0.8, (4, 1000)),
    "normal, ESS 100": make_copula_simulator(np.asarray, 0.95, (4, 1000)),
    "one chain": make_copula_simulator(np.asarray, 0.2, (1, 2000)),
    "20 Cauchy quantities": make_copula_simulator(to_cauchy, 0.2, (4, 1000, 20)),
    "log-normal, sigma 3": make_copula_simulator(lambda x: np.exp(3 * x), 0.2, (4, 1000)),
    "1 in 100 is true": make_copula_simulator(lambda x: x > 2.33, 0.2, (4, 1000)),
    "antithetic": make_copula_simulator(np.asarray, -0.7, (4, 2000)),
    "generalised HMC": simulate_oscillations,
    "Metropolis, normal": make_metropolis_simulator(
        lambda x: -(x**2) / 2, lambda rng, size: rng.standard_normal(size), 2.4
    ),
    "Metropolis, Student 3": make_metropolis_simulator(
        lambda x: -2 * np.log1p(x**2 / 3), lambda rng, size: rng.standard_t(3, size), 3
    ),
    "ensemble of 16": simulate_ensembles,
}


def get_outcome(draws):
    result = run_check(mc.assert_converged, draws)
    if result.passed:
        return "passed"
    return "too short" if "run_longer" in result.findings[0].suggestions else "cause"


if __name__ == "__main__":
    run_count = int(sys.argv[1]) if sys.argv[1:] else 2000
    print(f"| Correct chains ({run_count:,} runs) | Passed | Too short | Cause named |")
    print("|---|---|---|---|")
    for name, simulate in CASES.items():
        counts = Counter(map(get_outcome, simulate(np.random.default_rng(0), run_count)))
        print(f"| {name} | {counts['passed']:,} | {counts['too short']:,} | {counts['cause']:,} |")
