"""Timing whole Python processes, for the benchmarks in this directory."""

import os
import subprocess
import sys
import time
from tempfile import TemporaryFile

import numpy as np


def measure_process(arguments, directory, **variables):
    """The wall seconds, CPU seconds and peak bytes of a Python process. It must succeed."""
    command, environment = [sys.executable, *arguments], os.environ | variables
    # Without cached bytecode, most of a short run would be spent compiling its imports.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            output.seek(0)
            sys.exit(output.read())
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return wall, usage.ru_utime + usage.ru_stime, peak


def time_interleaved(commands, directory, round_count):
    """Wall and CPU seconds as (round, command, clock), after a round that warms the caches."""
    seconds = np.empty((round_count + 1, len(commands), 2))
    rng = np.random.default_rng(0)
    for round_seconds in seconds:
        for index in rng.permutation(len(commands)):
            round_seconds[index] = measure_process(commands[index], directory)[:2]
    return seconds[1:]
