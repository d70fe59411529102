import subprocess
import tempfile
from pathlib import Path

import pytest_mcmccheck as mc

HERE = Path(__file__).parent


def fit(rng, counts, option="seed"):
    with tempfile.TemporaryDirectory() as directory:
        for chain, seed in enumerate(rng.integers(2**31, size=4)):
            command = ["awk", "-v", f"{option}={seed}", "-f", "walk.awk", counts]
            done = subprocess.run(command, cwd=HERE, capture_output=True, check=True)
            Path(directory, f"chain_{chain}.csv").write_bytes(done.stdout)
        return mc.as_draws(Path(directory, "chain_*.csv"), discard=200)  # while the files exist


walk = mc.Subject("walk", fit=fit, data="counts.txt", baseline=True)

bug = {"convergence": "awk ignores a misspelt seed, so the chains are identical"}
buggy = mc.Subject(
    "bad-awk", fit=lambda rng, _: fit(rng, "counts.txt", "Seed"), expected_failures=bug
)
