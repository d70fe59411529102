"""Every check and reader on a typical input and on one ten times the size.

Run: python benchmarks/scaling.py    (needs the arviz extra)

Each is timed as a function, and then as a test under pytest, which this file also serves as.
"""

import timeit
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import pytest
from calls import CHECKS, READERS
from processes import measure_process

CALLS = CHECKS | READERS
SCALES = (1, 10)
REPEATS = 3


def prepare_call(name, scale, directory):
    size, _, prepare = CALLS[name]
    return prepare(size * scale, directory)


def time_call(call):
    """The minimum wall time of REPEATS calls, which excludes the imports of the first."""
    return min(timeit.repeat(call, number=1, repeat=REPEATS))


def measure_peak_memory(call):
    """The call's result, and its peak allocated bytes, excluding its input."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("name", CALLS)
def test_call(name, scale, tmp_path, record_property):
    record_property(f"{name} {scale}", time_call(prepare_call(name, scale, tmp_path)))


def time_under_pytest():
    with TemporaryDirectory() as directory:
        options = ["--import-mode=prepend", "--junitxml=junit.xml", "-o", "junit_family=legacy"]
        measure_process(["-m", "pytest", __file__, *options], directory)
        report = ElementTree.parse(Path(directory) / "junit.xml")
    return {element.get("name"): element.get("value") for element in report.iter("property")}


def measure_function(name, scale):
    with TemporaryDirectory() as directory:
        call = prepare_call(name, scale, Path(directory))
        return time_call(call), measure_peak_memory(call)[1]


if __name__ == "__main__":
    pytest_times = time_under_pytest()
    print("| Call | Typical size | Function, ms | Growth | Under pytest, ms | Peak, MB |")
    print("|---|---|---|---|---|---|")
    for name, (size, unit, _) in CALLS.items():
        times, peaks = zip(*(measure_function(name, scale) for scale in SCALES), strict=True)
        cells = [
            name,
            f"{size:,} {unit}",
            " → ".join(f"{time * 1e3:,.1f}" for time in times),
            f"{times[1] / times[0]:.1f}",
            " → ".join(f"{float(pytest_times[f'{name} {scale}']) * 1e3:,.1f}" for scale in SCALES),
            " → ".join(f"{peak / 1e6:,.1f}" for peak in peaks),
        ]
        print("|", " | ".join(cells), "|", flush=True)
