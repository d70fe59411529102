"""An exact sequential test that every state of a run has the distribution of its first state."""

import math

import numpy as np
from scipy.special import logsumexp

from ..core.parameters import Array

SCORE_SCALES = 0.5 ** np.arange(10)
# Below 1/2, so that every factor of a martingale is positive.
MAX_SCORE = 0.49


class EProcess:
    """A mixture of test martingales, for the alternative that a score increases along a run.

    For each run, a martingale is multiplied by 1 + g(later state) − g(first state), where g is a
    scaled score clipped to ±``MAX_SCORE``. If all states have one distribution, that factor has
    mean 1 whatever their dependence. By Ville's inequality the mixture, the e-value, then ever
    reaches 1/alpha with probability at most alpha. The mixture is over the scores, their scales,
    and whether "later" is the last state or the mean over all but the first.

    Runs must be independent, and a score may depend on earlier runs only.

    Attributes:
        p_value: The reciprocal of the largest e-value so far. It is valid at any stopping time.
    """

    def __init__(self) -> None:
        self._log_martingales: Array = np.zeros(())
        self.p_value = 1.0

    def update(self, scores: Array) -> None:
        """Add runs whose ``scores``, of sd about 1, are shaped ``(state, run, score)``."""
        clipped = np.clip(scores[..., None] * SCORE_SCALES, -MAX_SCORE, MAX_SCORE)
        increments = np.stack([clipped[-1], clipped[1:].mean(axis=0)]) - clipped[0]
        self._log_martingales = self._log_martingales + np.log1p(increments).sum(axis=1)
        log_e_value = logsumexp(self._log_martingales) - math.log(self._log_martingales.size)
        self.p_value = min(self.p_value, math.exp(-np.clip(log_e_value, 0, 690)))
