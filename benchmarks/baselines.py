"""Baselines of the decay fit and the Gibbs BYM against fresh seeds, with and without errors.

Run: python benchmarks/baselines.py [decay|bym] [seeds]

The baseline is recorded as the suite records it, from four runs. No comparison gets a refit. The
first 30 fits are also compared with one quantity shifted by 0.5 sd, or with its sd 30% too large.
"""

import sys
from collections import Counter
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, delayed

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.shared.assertion import get_result
from pytest_mcmccheck.reference_impls import bym, decay

MODELS = {
    "decay": (decay.fit, decay.example_counts(), ["A", "T_half", "B"]),
    "bym": (
        bym.fit_gibbs,
        bym.northeast_data(),
        ["tau_v", "tau_u", "alpha", "risk[25019]", "u[09001]"],
    ),
}
CHANGES = {"shifted": (0.5, 1), "sd increased": (0, 1.3)}
INJECTED_SEED_COUNT = 30


def inject_error(draws, name, shift, scale):
    copy = replace(draws, variables={key: np.array(x) for key, x in draws.variables.items()})
    values = copy[name]
    values[...] = values.mean() + shift * values.std() + scale * (values - values.mean())
    return copy


def get_outcome(draws, path, name=None):
    result = get_result(mc.assert_baseline, draws, path)
    failures = [finding for finding in result.findings if finding.severity == "failure"]
    if not failures or name is None or failures[0].quantities[:1] == (name,):
        return str(result.verdict)
    return f"{result.verdict}, but for another quantity"


def run_seed(model, path, seed):
    fit, data, names = MODELS[model]
    draws = fit(np.random.default_rng(seed), data)
    outcomes = [("unchanged", get_outcome(draws, path))]
    if seed <= INJECTED_SEED_COUNT:
        name, change = names[seed // 2 % len(names)], list(CHANGES)[seed % 2]
        outcomes.append(
            (change, get_outcome(inject_error(draws, name, *CHANGES[change]), path, name))
        )
    return outcomes


if __name__ == "__main__":
    seeds = range(1, 1 + int(sys.argv[2]) if sys.argv[2:] else 101)
    for model in sys.argv[1:2] or MODELS:
        fit, data, _ = MODELS[model]
        with TemporaryDirectory() as directory:
            path, first_fit = Path(directory) / "baseline.json", fit(np.random.default_rng(0), data)
            mc.assert_baseline(first_fit, path, update=True, refit=lambda rng: fit(rng, data))  # noqa: B023
            runs = Parallel(-1)(delayed(run_seed)(model, path, seed) for seed in seeds)
            print(f"{model}: {path.stat().st_size:,} bytes")
        for (change, outcome), count in sorted(Counter(chain.from_iterable(runs)).items()):
            print(f"  {change}: {count} {outcome}")
