"""Calibration of a small PyMC model, compared with simuk with the same refits.

Run: python benchmarks/calibration_speed.py [refits]    (needs simuk and the pymc extra)

Both run 2 chains of 500 + 500 draws with their default sampler, each in a fresh process, with its
compilation included. A first run of each fills PyTensor's cache on disk and is not counted.
"""

import subprocess
import sys
import time

import numpy as np
import pymc as pm

import pytest_mcmccheck as mc

SAMPLER_OPTIONS = {"draws": 500, "tune": 500, "chains": 2}


def build_regression_model():
    x = np.linspace(-1, 1, 20)
    with pm.Model() as model:
        mean = pm.Normal("intercept") + pm.Normal("slope") * x
        pm.Normal("y", mean, pm.HalfNormal("sd"), observed=np.zeros(len(x)))
    return model


def run_mcmccheck(refit_count):
    refits = mc.pymc_refits(build_regression_model(), **SAMPLER_OPTIONS)
    try:
        result = mc.assert_calibrated(
            refits.fit, refits.simulate, log_prob=refits.log_prob, simulations=refit_count
        )
    except mc.Inconclusive as error:
        result = error.result
    assert result.figures["simulations"] == refit_count


def run_simuk(refit_count):
    import simuk

    options = SAMPLER_OPTIONS | {"progressbar": False, "compute_convergence_checks": False}
    simuk.SBC(
        build_regression_model(),
        num_simulations=refit_count,
        sample_kwargs=options,
        seed=0,
        progress_bar=False,
    ).run_simulations()


def time_tool(tool, refit_count):
    command = [sys.executable, __file__, str(refit_count), tool]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return np.array(output.split()[-2:], dtype=float)


if __name__ == "__main__":
    refit_count = int(sys.argv[1]) if sys.argv[1:] else 100
    if sys.argv[2:]:
        wall, cpu = time.perf_counter(), time.process_time()
        {"mcmccheck": run_mcmccheck, "simuk": run_simuk}[sys.argv[2]](refit_count)
        print(time.perf_counter() - wall, time.process_time() - cpu)
    else:
        for tool in ("mcmccheck", "simuk"):
            time_tool(tool, 2)
        mcmccheck_times, simuk_times = (
            time_tool("mcmccheck", refit_count),
            time_tool("simuk", refit_count),
        )
        print(f"| {refit_count} refits, PyMC {pm.__version__} | mcmccheck | simuk | Ratio |")
        print("|---|---|---|---|")
        for clock, a, b in zip(
            ("Wall time", "CPU time"), mcmccheck_times, simuk_times, strict=True
        ):
            print(f"| {clock} | {a:.1f} s | {b:.1f} s | {b / a:.1f} |")
