"""The error that a chain cannot estimate: that of a heavy tail which it has not yet visited.

A random walk reaches the far part of such a tail in rare, long excursions. A run without one
lacks that mass, and has a small MCSE that shows no sign of it.
"""

from dataclasses import replace

import numpy as np

from ..core.parameters import Array
from .two_sample import WelchTest

# A correct chain with a usable ESS misses less than this fraction of the mass.
MAX_UNVISITED_MASS = 0.05


class UnvisitedTails:
    """The draws of each of two samples that lie outside the other's range.

    A row of ``joined`` has ``count_a`` draws of a, then those of b. Only the rows in the mask
    ``is_heavy_tailed`` are considered.
    """

    def __init__(self, joined: Array, count_a: int, is_heavy_tailed: Array) -> None:
        self.rows = np.flatnonzero(is_heavy_tailed)
        a, b = np.hsplit(joined[self.rows], [count_a])
        weights = []
        for sign, own, other in ((1, a, b), (-1, b, a)):
            is_outside = (own < other.min(axis=1)[:, None]) | (own > other.max(axis=1)[:, None])
            divisor = np.maximum(own.shape[1], is_outside.sum(axis=1) / MAX_UNVISITED_MASS)
            weights.append(sign * is_outside / divisor[:, None])
        self.weights = np.hstack(weights)

    def widen_test(self, test: WelchTest, features: Array) -> WelchTest:
        """``test`` of the means of ``features``, with those draws' contribution in its error."""
        if not len(self.rows):
            return test
        values, errors, t = features[self.rows], test.standard_error.copy(), test.t.copy()
        bias = np.vecdot(self.weights, values - values.mean(axis=1, keepdims=True))
        errors[self.rows] = np.hypot(errors[self.rows], bias)
        is_widened = errors > test.standard_error
        t[is_widened] *= test.standard_error[is_widened] / errors[is_widened]
        return replace(test, t=t, standard_error=errors)
