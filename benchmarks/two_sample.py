"""The sequential two-sample test of Gandy and Scott, "Unit testing for MCMC and other Monte Carlo
methods", which invariance_power.py compares with assert_invariant.
"""

import math

import numpy as np
from scipy import special

from pytest_mcmccheck.core.parameters import Layout

STAGE_COUNT = 7
SAMPLE_GROWTH = 4


def is_rejected(kernel, rng, replica_count, step_count, alpha):
    """Whether stepped replicas differ from fresh ones in some parameter or in the log density.

    ``kernel`` holds the batched functions that ``assert_invariant`` would take.
    """
    beta = alpha / STAGE_COUNT
    gamma = beta ** (1 / STAGE_COUNT)
    for stage in range(STAGE_COUNT):
        count = replica_count * (SAMPLE_GROWTH if stage else 1)
        stepped, fresh = (
            _simulate_statistics(kernel, rng, count, length) for length in (step_count, 0)
        )
        p_value = len(fresh) * min(map(_compute_ks_p_value, stepped, fresh, strict=False))
        if p_value <= beta:
            return True
        if p_value > gamma + beta:
            return False
        beta /= gamma
    return False


def _simulate_statistics(kernel, rng, count, step_count):
    params, data = kernel["simulate"](rng, count)
    if step_count:
        state = kernel["init"](rng, params, data) if "init" in kernel else params
        for _ in range(step_count):
            state = kernel["step"](rng, state, data)
        params = kernel["position"](state) if "position" in kernel else state
    return [*Layout.from_batch(params).flatten_params(params).T, kernel["log_prob"](params, data)]


def _compute_ks_p_value(a, b):
    """The p-value for two samples of one size: exact below 100 each, and asymptotic above."""
    count, a, b = len(a), np.sort(a), np.sort(b)
    pooled = np.concatenate([a, b])
    distance = np.abs(
        np.searchsorted(a, pooled, "right") - np.searchsorted(b, pooled, "right")
    ).max()
    if count >= 100 or distance == 0:
        return special.kolmogorov(distance / np.sqrt(2 * count))
    # The reflection principle counts the orderings of the two samples that reach this distance.
    reflections = enumerate(range(count - distance, -1, -distance))
    path_count = sum((-1) ** index * math.comb(2 * count, offset) for index, offset in reflections)
    return 2 * path_count / math.comb(2 * count, count)
