"""The search for a counterexample: Hypothesis, then large examples, then a replay of a failure."""

from itertools import product, repeat
from random import Random
from typing import NamedTuple

import numpy as np
from hypothesis import Phase, find, settings
from hypothesis.errors import NoSuchExample

from ...core import context
from ...core.errors import InputError
from ...core.findings import Finding
from ...strategies import BandExample
from .analysis import BandPropertyTest, iter_alpha_spending
from .domain import InputDomain, UnsupportedExampleError
from .properties import PROPERTY_BY_CODE, BandFunction, draw_seed

MAX_SHRINK_STEPS = 150
# Shrinking cannot change the verdict, so its tests are not counted against alpha.
SHRINKING_ALPHA = 0.02
MAX_REPLAYED_EXAMPLES = MAX_REPLAY_SEEDS = 4


class Counterexample(NamedTuple):
    """An example, its violation, and a seed that reproduces it if one is known."""

    example: BandExample
    violation: Finding
    seed: int | None = None


class CounterexampleSearch:
    """Tests a band function on many examples, which share ``alpha``.

    Attributes:
        example_count: How many distinct examples were tested, up to the first failure.
        full_tests: The tests with a full pilot that passed. They determine the power.
    """

    def __init__(
        self, band: BandFunction, domain: InputDomain, rng: np.random.Generator, alpha: float
    ) -> None:
        self.band, self.domain, self.rng, self.alpha = band, domain, rng, alpha
        self.example_count = 0
        self.full_tests: list[BandPropertyTest] = []
        self._vary_level = domain.level is None
        self._alphas = iter_alpha_spending(alpha)
        # The first failure, then those found by shrinking it, the simplest last.
        self._failures: list[Counterexample] = []
        self._shrink_count = 0
        self._outcomes: dict[BandExample, bool] = {}
        self._input_error: InputError | None = None

    def run(self, example: BandExample | None) -> Counterexample | None:
        """The simplest counterexample, if any. With ``example``, only that one is tested."""
        if example is None:
            # One call of noisy code hides a small bias, so a few large examples get a full pilot.
            # A longer one reaches the branch in which code subsamples its rows.
            cases = [
                (self.domain.make_large_case(), True),
                (self.domain.make_large_case(level=0.5, skew=0), True),
                *((case, True) for case in self.domain.make_low_count_cases()),
                (self.domain.make_large_case(is_long=True), False),
            ]
            self._run_hypothesis()
            if self._failures:
                return self._replay_failures(self._failures)
        else:
            cases = [(self.domain.make_case(example), True)]
        for number, (case, full_pilot) in enumerate(cases, 1):
            context.get_context().progress(f"large example {number}")
            self.example_count += 1
            test = BandPropertyTest(self.band, case, self.rng, self._alphas)
            if violation := test.find_violation(full_pilot=full_pilot, vary_level=self._vary_level):
                return self._replay_failures([Counterexample(case.example, violation)])
            if full_pilot:
                self.full_tests.append(test)
        return None

    def _run_hypothesis(self) -> None:
        """Generate and shrink examples, as the current Hypothesis profile specifies."""
        phases = [Phase.generate, *({Phase.shrink} & set(settings().phases))]
        options = settings(database=None, deadline=None, backend="hypothesis", phases=phases)
        strategy, random = self.domain.create_strategy(), Random(draw_seed(self.rng))
        try:
            simplest = find(strategy, self._is_counterexample, settings=options, random=random)
        except NoSuchExample:
            if self._input_error is not None:
                raise self._input_error from self._input_error.__cause__
            return
        self._failures[1:] = sorted(
            self._failures[1:], key=lambda failure: failure.example == simplest
        )

    def _is_counterexample(self, example: BandExample) -> bool:
        """The outcome is cached, because Hypothesis requires a deterministic predicate."""
        if example not in self._outcomes:
            self._shrink_count += bool(self._failures)
            is_stopped = self._input_error is not None or self._shrink_count > MAX_SHRINK_STEPS
            self._outcomes[example] = not is_stopped and self._test_example(example)
        return self._outcomes[example]

    def _test_example(self, example: BandExample) -> bool:
        try:
            case = self.domain.make_case(example)
        except UnsupportedExampleError:
            return False
        except InputError as error:
            # Raised from here, Hypothesis would shrink and annotate it like a counterexample.
            self._input_error = error
            return False
        is_shrinking = bool(self._failures)
        self.example_count += not is_shrinking
        status = "shrinking" if is_shrinking else f"example {self.example_count}"
        context.get_context().progress(status)
        alphas = repeat(SHRINKING_ALPHA) if is_shrinking else self._alphas
        test = BandPropertyTest(self.band, case, self.rng, alphas)
        violation = test.find_violation(full_pilot=False, vary_level=self._vary_level)
        if violation is None:
            return False
        original = self._failures[0].violation if is_shrinking else violation
        if PROPERTY_BY_CODE[violation.code] != PROPERTY_BY_CODE[original.code]:
            return False
        self._failures.append(Counterexample(example, violation))
        return True

    def _replay_failures(self, failures: list[Counterexample]) -> Counterexample:
        """The simplest failure that recurs in exactly the calls that the printed code will make."""
        simplest_first = [*failures[:0:-1][:MAX_REPLAYED_EXAMPLES], failures[0]]
        for seed, (example, _, _) in product(range(MAX_REPLAY_SEEDS), simplest_first):
            rng, alphas = np.random.default_rng(seed), iter_alpha_spending(self.alpha)
            test = BandPropertyTest(self.band, self.domain.make_case(example), rng, alphas)
            if violation := test.find_violation(full_pilot=True, vary_level=self._vary_level):
                return Counterexample(example, violation, seed)
        return failures[0]
