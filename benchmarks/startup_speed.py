"""What the idle plugin adds to a pytest run of one empty test.

    python benchmarks/startup_speed.py [ROUNDS]

The two commands are interleaved in random order. Hypothesis's plugin is loaded in both. Any other
installed plugin reduces the relative overhead, so the base install is the worst case.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from processes import time_interleaved
from scipy import stats

COMMANDS = (["-m", "pytest"], ["-m", "pytest", "-p", "no:mcmccheck"])

if __name__ == "__main__":
    rounds = int(sys.argv[1]) if sys.argv[1:] else 100
    with TemporaryDirectory() as directory:
        (Path(directory) / "test_nothing.py").write_text("def test_nothing():\n    pass\n")
        seconds = time_interleaved(COMMANDS, directory, rounds)
    for clock, (idle, absent) in zip(("wall", "CPU"), seconds.T, strict=True):
        overhead = idle / absent - 1
        low, high = stats.quantile_test(overhead).confidence_interval()
        print(
            f"{clock:4}  idle {np.median(idle) * 1e3:.1f} ms, without {np.median(absent) * 1e3:.1f}"
            f" ms: {np.median(overhead):+.1%} (95% interval {low:+.1%} to {high:+.1%})"
        )
