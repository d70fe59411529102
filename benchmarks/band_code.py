"""The detection, identification and pass rates of assert_band_code, and its CPU time.

Run: python benchmarks/band_code.py [seeds] [faulty|correct]
"""

import sys
import time
from pathlib import Path

import numpy as np

import pytest_mcmccheck as mc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import band_functions as bands


def run_seeds(band, keywords, seed_count):
    """Each seed's result, and the median CPU time of a run."""
    results, times = [], []
    for seed in range(seed_count):
        start = time.process_time()
        try:
            results.append(mc.assert_band_code(band, rng=seed, **keywords))
        except AssertionError as error:
            results.append(error.result)
        times.append(time.process_time() - start)
    return results, np.median(times)


def print_faulty_table(seed_count):
    print("| Bug | Detected | Identified | Reproduced | Seconds |\n|---|---|---|---|---|")
    for name, (band, keywords, _) in bands.FAULTY.items():
        results, seconds = run_seeds(band, keywords, seed_count)
        failures = [result for result in results if result.verdict is mc.Verdict.FAILED]
        identified_count = sum(bands.is_identified(result, name) for result in failures)
        reproduced_count = sum(bands.is_reproduced(result, band, keywords) for result in failures)
        counts = f"{len(failures)} | {identified_count} | {reproduced_count}"
        print(f"| {name} | {counts} | {seconds:.1f} |", flush=True)


def print_correct_table(seed_count):
    print("| Correct code | Passed | Detectable tail | Seconds |\n|---|---|---|---|")
    for name, (band, keywords) in bands.CORRECT.items():
        results, seconds = run_seeds(band, keywords, seed_count)
        passes = [result.figures for result in results if result.passed]
        tail = passes[0]["tail"]
        error = np.median([figures["detectable_tail_error"] for figures in passes])
        tails = f"{tail + error:.1%} for {tail:.1%}"
        print(f"| {name} | {len(passes)} | {tails} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    for name, print_table in {"faulty": print_faulty_table, "correct": print_correct_table}.items():
        if name in sys.argv[2:] or not sys.argv[2:]:
            print_table(int(sys.argv[1]) if sys.argv[1:] else 20)
