"""The wall time of a whole pytest run of slow refits, with one local job and with two.

Run, on an idle machine: python benchmarks/jobs_speed.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from processes import measure_process

TEST_SOURCE = """
import emcee
import numpy as np
import pytest_mcmccheck as mc

def simulate(rng):
    mu = rng.normal(size=2)
    return mu, rng.normal(mu, 1, (5, 2))

def log_prob(mu, y):
    return -(mu @ mu + ((y - mu) ** 2).sum()) / 2

def fit(rng, y):
    sampler = emcee.EnsembleSampler(16, 2, log_prob, args=[y])
    sampler.run_mcmc(rng.normal(size=(16, 2)), 2500)
    return mc.as_draws(sampler, discard=300)

def test_calibrated():
    mc.assert_calibrated(fit, simulate, simulations=60)
"""


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        (Path(directory) / "test_slow.py").write_text(TEST_SOURCE)
        serial, parallel = (
            measure_process(["-m", "pytest", f"--mcmccheck-jobs={n}"], directory)[0] for n in (1, 2)
        )
    print(f"1 job {serial:.1f} s, 2 jobs {parallel:.1f} s: {serial / parallel:.2f} times faster")
