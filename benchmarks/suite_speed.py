"""The wall time of the suite or of the project's own tests, first compilation included.

    python benchmarks/suite_speed.py                      # pytest --mcmccheck on the references
    python benchmarks/suite_speed.py tests [OPTION ...]   # pytest -n 2 in this checkout

The references run in an empty directory, with the installed extras. The first run has empty
caches for PyTensor and Numba, and a second finds them filled.
"""

import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import measure_process


def time_pytest(labels, options, directory):
    with TemporaryDirectory() as cache:
        caches = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
        for label in labels:
            wall, cpu, peak = measure_process(["-m", "pytest", *options], directory, **caches)
            print(
                f"{label}: {wall:.1f} s ({cpu:.1f} s of CPU), peak {peak / 1e9:.2f} GB", flush=True
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["tests"]:
        time_pytest(["the tests"], ["-n", "2", *sys.argv[2:]], Path(__file__).parent.parent)
    else:
        labels = ["with PyMC, first run", "with PyMC, again"] if find_spec("pymc") else ["no PyMC"]
        with TemporaryDirectory() as directory:
            time_pytest(labels, ["--mcmccheck"], directory)
