import json
import random
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import pytest_mcmccheck as mc

THREAD_COUNT = 8


def test_checks_that_overlap_in_a_thread_pool_are_all_recorded(project):
    project.write(
        test_a=f"""
        import threading
        from concurrent.futures import ThreadPoolExecutor

        barrier = threading.Barrier({THREAD_COUNT}, timeout=60)

        def fit(rng, data):
            barrier.wait()
            # A nested check is not recorded.
            mc.assert_converged(fit_exact(np.random.default_rng(0), None))
            return rng.normal(size=(1, 10))

        def test_threads():
            with ThreadPoolExecutor({THREAD_COUNT}) as pool:
                list(pool.map(mc.assert_repeatable, [fit] * {THREAD_COUNT}))
        """
    )
    project.run("--mcmccheck-json=report.json").assert_outcomes(passed=1)
    results = json.loads((project.pytester.path / "report.json").read_text())["results"]
    assert [result["check"] for result in results] == ["repeatability"] * THREAD_COUNT


def test_overlapping_checks_restore_the_process_wide_state():
    def get_state():
        return sys.stdout, sys.stderr, list(warnings.filters), random.getstate()

    def log_prob(x):
        barrier.wait()
        return -(x**2).sum(axis=1) / 2

    def run_check(seed):
        return mc.assert_follows_density(draws, log_prob, batched=True, calls=8000, rng=seed)

    draws = np.random.default_rng(0).normal(size=(4, 1000, 1))
    barrier = threading.Barrier(1)
    expected = run_check(0).figures
    initial_state, barrier = get_state(), threading.Barrier(THREAD_COUNT, timeout=60)
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        results = list(pool.map(run_check, [0] * THREAD_COUNT))
    assert get_state() == initial_state
    assert [result.figures for result in results] == [expected] * THREAD_COUNT
