"""The error rate and the power of the test for random numbers shared in one quantity.

Run: python benchmarks/shared_noise.py

Each quantity is one replicate of 4 × 1,000 draws. A p-value under 1e-9 fails convergence in a model
of 1,000 quantities.
"""

import sys
from pathlib import Path

import numpy as np

from pytest_mcmccheck.stats.shared_noise import compute_shared_noise_tests

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from chains import run_generalised_hmc, run_metropolis, simulate_ar1

SHAPE, BLOCK_COUNT = (4, 1000, 500), 10


def sample_shared_noise(rng, signal_sd):
    return signal_sd * simulate_ar1(rng, 0.3, SHAPE) + rng.standard_normal(SHAPE[1:])


CASES = {
    "independent draws": lambda rng: simulate_ar1(rng, 0, SHAPE),
    "ESS 20": lambda rng: simulate_ar1(rng, 0.99, SHAPE),
    "1 in 200 is true": lambda rng: simulate_ar1(rng, 0.5, SHAPE) > 2.58,
    "Metropolis": lambda rng: run_metropolis(
        rng, lambda x: -(x**2) / 2, rng.standard_normal(SHAPE[::2]), 10, SHAPE[1]
    ),
    "generalised HMC": lambda rng: run_generalised_hmc(rng, 0.7, 0.97, SHAPE),
    "shared noise, half of the variance": lambda rng: sample_shared_noise(rng, 1),
    "shared noise, a fifth of the variance": lambda rng: sample_shared_noise(rng, 2),
    "shared noise, 1 in 50 is true": lambda rng: sample_shared_noise(rng, 0.1) > 2.06,
}

if __name__ == "__main__":
    print(f"| Chains ({SHAPE[2] * BLOCK_COUNT:,} runs) | p < 0.01 | p < 1e-4 | p < 1e-9 |")
    print("|---|---|---|---|")
    for name, simulate in CASES.items():
        rng = np.random.default_rng(2027)
        blocks = (np.moveaxis(simulate(rng), 2, 0).astype(float) for _ in range(BLOCK_COUNT))
        p_values = np.concatenate([compute_shared_noise_tests(x)["p_value"] for x in blocks])
        counts = (f"{np.count_nonzero(p_values < level):,}" for level in (0.01, 1e-4, 1e-9))
        print(f"| {name} | {' | '.join(counts)} |")
