"""Importance weights that turn a posterior's draws into those of a fit without one point."""

from typing import Any

import numpy as np
from scipy.special import softmax

from ..core.errors import InputError
from ..core.extras import require_module
from ..core.global_state import suppressed_warnings
from ..core.parameters import Array, as_real_array

# ArviZ fits the tail to a fifth of the draws at most, and needs five values for that.
MIN_PSIS_DRAWS = 25


def compute_pareto_k_threshold(draw_count: int) -> float:
    """The Pareto k above which ``draw_count`` draws give no reliable estimate, as in ArviZ."""
    return min(0.7, 1 - 1 / float(np.log10(draw_count)))


def leave_one_out_weights(log_likelihood: Any) -> tuple[Array, Array]:
    """Weights that remove each point's influence on the draws, and their Pareto k diagnostics.

    A draw's weight is the inverse of its likelihood of the point, with the largest weights smoothed
    by ArviZ's Pareto-smoothed importance sampling (PSIS). Needs the ``arviz`` extra.

    Args:
        log_likelihood: The log density of each observation under each draw: ``(draws, points)``.

    Returns:
        Weights of that shape whose columns sum to 1, and each point's Pareto k. Above about 0.7,
        a few draws dominate the weights, and estimates from them are unreliable.
    """
    values = as_real_array(log_likelihood, "log_likelihood")
    if values.ndim != 2 or len(values) < MIN_PSIS_DRAWS or not np.isfinite(values).all():
        raise InputError(
            f"log_likelihood must be finite and shaped (draws, points) with {MIN_PSIS_DRAWS} draws "
            f"or more; its shape is {values.shape}"
        )
    columns = np.array(values.T, dtype=float, order="C")
    log_weights, pareto_k = -columns, np.zeros(len(columns))
    # Where the largest weights are all equal they are bounded, and there is no tail to fit.
    tail_length = int(min(len(values) / 5, 3 * np.sqrt(len(values))))
    has_tail = np.count_nonzero(columns == columns.min(axis=1, keepdims=True), axis=1) < tail_length
    require_module("arviz", "arviz", "leave-one-out")
    from arviz_stats.base.array import array_stats

    # ArviZ warns of overflows that it reports as a large k.
    with suppressed_warnings, np.errstate(all="ignore"):
        if has_tail.any():
            # psislw takes log likelihoods, and negates them itself.
            log_weights[has_tail], pareto_k[has_tail] = array_stats.psislw(columns[has_tail])
    failed = np.isnan(pareto_k) | np.isnan(log_weights).any(axis=1)
    log_weights[failed], pareto_k[failed] = -columns[failed], np.inf
    return softmax(log_weights, axis=1).T, pareto_k
