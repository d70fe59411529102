"""Time the whole process of gating chain files, compared with a script that does so with ArviZ.

python benchmarks/gating_speed.py [QUANTITIES ...]
"""

import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from chain_files import write_cmdstan, write_netcdf
from processes import time_interleaved

CHAINS, DRAWS, ROUNDS = 4, 1000, 5
ARVIZ_SCRIPT = """
import glob, sys
import arviz as az

paths = sorted(glob.glob(sys.argv[1]))
if paths[0].endswith(".nc"):
    fit = az.from_netcdf(paths[0])
else:  # ArviZ has no reader for CmdStan.
    import numpy as np, pandas as pd
    table = np.stack([pd.read_csv(path, comment="#") for path in paths])
    stats = {"diverging": table[..., 5] > 0, "energy": table[..., 6]}
    fit = az.from_dict({"posterior": {"theta": table[..., 7:]}, "sample_stats": stats})
assert az.rhat(fit)["theta"].max() <= 1.01
assert az.ess(fit, method="bulk")["theta"].min() >= 400
assert az.ess(fit, method="tail", prob=(0.05, 0.95))["theta"].min() >= 400
assert not fit["sample_stats"]["diverging"].any()
"""


def main():
    """Print the median wall times of interleaved runs."""
    print(f"| Files | Quantities | ArviZ {version('arviz')} | pytest | Without zarr's plugin |")
    print("|---|---|---|---|---|")
    for quantity_count in map(int, sys.argv[1:] or ["10", "1000"]):
        theta = np.random.default_rng(0).standard_normal((CHAINS, DRAWS, quantity_count))
        for name, write in (("cmdstan", write_cmdstan), ("netcdf", write_netcdf)):
            with TemporaryDirectory() as directory:
                spec = write(theta, Path(directory)).name
                pytest_command = ["-m", "pytest", "--mcmccheck-subject", spec]
                commands = (
                    ["-c", ARVIZ_SCRIPT, spec],
                    pytest_command,
                    [*pytest_command, "-p", "no:zarr"],
                )
                arviz, *pytest_times = np.median(
                    time_interleaved(commands, directory, ROUNDS)[..., 0], axis=0
                )
            cells = " | ".join(
                f"{seconds:.2f} s, {arviz / seconds:.1f}×" for seconds in pytest_times
            )
            print(f"| {name} | {quantity_count:,} | {arviz:.2f} s | {cells} |", flush=True)


if __name__ == "__main__":
    main()
