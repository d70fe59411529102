"""The type I error rate and the minimum detectable effect of one case."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

import numpy as np
from outcomes import run_check
from scipy import stats

import pytest_mcmccheck as mc

POWER = 0.9
BISECTION_COUNT = 6
# The bisection's initial bounds, as multiples of the effect that a pass reports.
BRACKET = (1 / 10, 2.5)
# These strings seed the random streams. Changing one changes the published counts.
PASS_STREAM, POWER_STREAM, BISECTION_STREAM = "quotes", "quoted", "least"


class RunCounts(NamedTuple):
    """The numbers of runs at alpha 0.01, at alpha 0.001, and with each injected error."""

    high_alpha: int
    low_alpha: int
    injected: int


# For runs of some milliseconds, of up to about 0.2 s, and of more.
FAST = RunCounts(2000, 20_000, 200)
MEDIUM = RunCounts(2000, 0, 100)
SLOW = RunCounts(2000, 0, 40)


@dataclass(frozen=True)
class Case:
    """A check on one kind of input.

    Attributes:
        run: ``run(rng, alpha, **error)`` simulates an input and checks it. The input is correct
            unless an error is passed, such as ``shift=0.3``.
        errors: For each error that ``run`` can inject, a function from a pass's figures to the
            reported minimum detectable effect; or, if none is reported, an initial estimate.
        run_counts: The numbers of runs in the full study.
    """

    run: Callable[..., mc.Result]
    errors: Mapping[str, Callable[[Mapping], float] | float] = field(default_factory=dict)
    run_counts: RunCounts = FAST

    def get_result(self, stream, seed, alpha=None, **error):
        """The result, whatever its verdict. Streams of different names are independent."""
        rng = np.random.default_rng([crc32(stream.encode()), seed])
        return run_check(self.run, rng, alpha, **error)

    def count_verdicts(self, alpha, seeds):
        """The count of each verdict on correct input."""
        return Counter(self.get_result(f"alpha {alpha}", seed, alpha).verdict for seed in seeds)

    def measure_sensitivity(self, kind, run_count):
        """The measured minimum detectable effect, the reported one, and the power for the latter.

        All are at the default alpha. The last two are None if a pass reports no effect.
        """
        reported = self.errors[kind]
        if not callable(reported):
            return self._find_min_effect(kind, reported, run_count // 2), None, None
        results = [self.get_result(PASS_STREAM, seed) for seed in range(max(run_count // 10, 5))]
        effect = np.median([reported(result.figures) for result in results if result.passed])
        power = np.mean(
            [self._is_detected(POWER_STREAM, seed, kind, effect) for seed in range(run_count)]
        )
        return self._find_min_effect(kind, effect, run_count // 2), effect, power

    def _is_detected(self, stream, seed, kind, effect):
        result = self.get_result(stream, seed, **{kind: effect})
        codes = [finding.code for finding in result.findings]
        return result.verdict is mc.Verdict.FAILED or "unconfirmed_difference" in codes

    def _find_min_effect(self, kind, initial_effect, run_count):
        low, high = initial_effect * np.array(BRACKET)
        min_effect = math.inf
        for _ in range(BISECTION_COUNT):
            middle, miss_count = math.sqrt(low * high), 0
            for seed in range(run_count):
                miss_count += not self._is_detected(BISECTION_STREAM, seed, kind, middle)
                if miss_count > round((1 - POWER) * run_count):
                    low = middle
                    break
            else:
                min_effect = high = middle
        return min_effect


def is_above_nominal(failure_count, run_count, alpha, level=0.01):
    """Whether a one-sided binomial test at ``level`` puts the failure rate above ``alpha``."""
    return stats.binom.sf(failure_count - 1, run_count, alpha) < level
