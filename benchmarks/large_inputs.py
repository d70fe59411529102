"""Time and memory on inputs large enough to reveal a square matrix or a copy.

python benchmarks/large_inputs.py convergence        # on 4 × 1,000 × 50,000 draws
python benchmarks/large_inputs.py checks [NAME ...]  # on 20,000 quantities or points
python benchmarks/large_inputs.py verdicts SEEDS [CASE ...]  # correct and faulty code, by RSS
python benchmarks/large_inputs.py map FILE.gal       # the default Gibbs BYM, on simulated counts
"""

import sys
import time
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import numpy as np
from calls import CHECKS, draw_normal, log_prob, make_simulator
from processes import measure_process
from scaling import measure_peak_memory
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.shared.assertion import get_result
from pytest_mcmccheck.reference_impls import bym

SHAPE = (4, 1000, 50_000)
WIDTH = 20_000
# These would take minutes with their default arguments.
REDUCED_ARGUMENTS = {
    "calibration": {"simulations": 30},
    "invariance": {"budget": 4000},
    "band code": {"model": lambda x, a, b: a + b * x, "samples": draw_normal(200, 2)},
}
CONVERGENCE_SCRIPT = f"""
import numpy, pytest_mcmccheck as mc
mc.assert_converged(numpy.random.default_rng(0).standard_normal({SHAPE}))
"""


def measure_convergence():
    wall, _, peak = measure_process(["-c", CONVERGENCE_SCRIPT], ".")
    array_bytes = 8 * np.prod(SHAPE)
    ratio = peak / array_bytes
    print(f"whole process: {wall:.1f} s, {peak / 1e9:.2f} GB, {ratio:.2f} times the array")


def measure_checks(*names):
    print(f"A square matrix would take {8 * WIDTH**2 / 1e6:,.0f} MB.")
    print("| Call | Seconds | Peak, MB | Verdict |\n|---|---|---|---|")
    for name in names or [name for name, (_, unit, _) in CHECKS.items() if unit != "draws"]:
        with TemporaryDirectory() as directory:
            call = CHECKS[name][2](WIDTH, Path(directory))
            seconds, result, peak = profile_call(
                partial(get_result, call, **REDUCED_ARGUMENTS.get(name, {}))
            )
        verdict = getattr(result, "verdict", "")
        print(f"| {name} | {seconds:.1f} | {peak / 1e6:,.0f} | {verdict} |", flush=True)


def check_wide_kernel(is_faulty, seed, parameter_count=WIDTH):
    """The bug makes one parameter's stationary sd 2."""

    def step(rng, x, data):
        noise = 0.8 * rng.standard_normal(x.shape)
        noise[-1] *= 1 + is_faulty
        return 0.6 * x + noise

    simulate = make_simulator(parameter_count)
    return get_result(mc.assert_invariant, step, simulate, log_prob=log_prob, budget=4000, rng=seed)


def check_long_data(is_faulty, seed, point_count=100_000):
    """The bug makes the posterior sd 1.3 times too large."""

    def simulate(rng):
        mean = rng.normal()
        return np.array([mean]), rng.normal(mean, 1, point_count)

    def step(rng, params, y):
        precision = point_count + 1
        return rng.normal(y.sum() / precision, (1 + 0.3 * is_faulty) / precision**0.5, 1)

    return get_result(mc.assert_invariant, step, simulate, budget=500, rng=seed)


def check_wide_kernel_with_data(is_faulty, seed, parameter_count=WIDTH):
    """Batched, with five observations of each parameter. The bug shifts every parameter."""

    def simulate(rng, count):
        means = rng.standard_normal((count, parameter_count))
        return {"means": means}, means[..., None] + rng.standard_normal((*means.shape, 5))

    def step(rng, params, y):
        return {"means": rng.normal(y.sum(axis=-1) / 6 + 0.01 * is_faulty, 6**-0.5)}

    return get_result(mc.assert_invariant, step, simulate, batched=True, budget=500, rng=seed)


def check_long_band(is_faulty, seed, point_count=WIDTH, noise=None):
    """The band uses 100 draws, so that its own arrays are small. The bug omits a division by 2."""

    def band(rng, samples, model, x, level):
        curves = model(x[:, None], *rng.choice(samples, 100).T)
        values = np.sort(noise(curves).rvs(random_state=rng) if noise else curves, axis=1)
        rank = int(100 * (1 - level) / (1 if is_faulty else 2))
        return values[:, rank], values[:, -1 - rank]

    x = np.linspace(0, 5, point_count)
    return get_result(mc.assert_band_code, band, x=x, noise=noise, rng=seed)


def check_wide_calibration(is_faulty, seed, parameter_count=WIDTH, simulations=500):
    """The bug shifts one parameter by 1 sd."""

    def fit(rng, data):
        draws = rng.standard_normal((1, 100, parameter_count))
        draws[..., -1] += is_faulty
        return draws

    simulate = make_simulator(parameter_count)
    return get_result(mc.assert_calibrated, fit, simulate, simulations=simulations, rng=seed)


VERDICT_CASES = {
    "parameters": check_wide_kernel,
    "max-parameters": partial(check_wide_kernel, parameter_count=40_000),
    "data": check_long_data,
    "parameters-and-data": check_wide_kernel_with_data,
    "credible": check_long_band,
    "predictive": partial(check_long_band, noise=lambda curves: stats.norm(curves, 0.5)),
    "calibration": check_wide_calibration,
}
VERDICT_SCRIPT = """
import pathlib, large_inputs
result = large_inputs.VERDICT_CASES[{name!r}]({is_faulty}, {seed})
pathlib.Path({path!r}).write_text(f"{{result.verdict}}: {{result.headline}}")
"""


def print_verdicts(seed_count, *names):
    """Run each case in its own process, whose peak RSS includes Python and the user's arrays."""
    print("| Case | Faulty | Seed | CPU, s | Peak RSS, MB | Verdict |\n|---|---|---|---|---|---|")
    cases = product(range(int(seed_count)), names or VERDICT_CASES, (False, True))
    for seed, name, is_faulty in cases:
        with NamedTemporaryFile("r") as output:
            script = VERDICT_SCRIPT.format(
                name=name, is_faulty=is_faulty, seed=seed, path=output.name
            )
            _, seconds, peak = measure_process(["-c", script], Path(__file__).parent)
            cells = f"{name} | {is_faulty} | {seed} | {seconds:.0f} | {peak / 1e6:,.0f}"
            print(f"| {cells} | {output.read()} |", flush=True)


def measure_disease_map(path):
    _, data = bym.simulate_counts(np.random.default_rng(0), path)
    seconds, draws, peak = profile_call(partial(bym.fit_gibbs, 1, data))
    draws_mb = sum(values.nbytes for values in draws.variables.values()) / 1e6
    print(f"{data.graph}: {seconds:.0f} s, peak {peak / 1e6:,.0f} MB, draws {draws_mb:,.0f} MB")
    print(get_result(mc.assert_converged, draws).headline)
    _, peak = measure_peak_memory(partial(bym.fit_gibbs, 1, data, chains=1, tune=0, draws=5))
    matrix_mb = 8 * len(data.graph) ** 2 / 1e6
    print(f"sweeps of one chain: {peak / 1e6:,.0f} MB; a square matrix: {matrix_mb:,.0f} MB")


def profile_call(call):
    start = time.perf_counter()
    result, peak = measure_peak_memory(call)
    return time.perf_counter() - start, result, peak


if __name__ == "__main__":
    jobs = {
        "convergence": measure_convergence,
        "checks": measure_checks,
        "verdicts": print_verdicts,
        "map": measure_disease_map,
    }
    if not sys.argv[1:] or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    jobs[sys.argv[1]](*sys.argv[2:])
