"""The value of the ``mcmccheck`` fixture."""

from typing import Any

import pytest

from ..core import context
from ..core.baseline_paths import get_baseline_path
from ..core.errors import InputError
from ..core.extras import find_missing_modules
from ..core.result import Result
from ..draws.container import Draws
from ..suite.subject import Subject
from .run import Run, get_stable_name


class MCMCCheck:
    """The run's seed, fits and baselines, for users' own tests.

    Attributes:
        seed: The run's seed.
        rng: A NumPy Generator that depends on that seed and the test's name alone.
    """

    def __init__(self, run: Run, test: pytest.Item) -> None:
        self._run = run
        self._test = test
        self._baselines: set[str | None] = set()
        self.seed = run.seed
        self.rng = context.create_named_rng(run.seed, get_stable_name(test), "fixture")

    def draws(self, subject: Subject) -> Draws:
        """The subject's full fit, the same one that the suite checks.

        The test is skipped if a module that the subject requires is missing.
        """
        __tracebackhide__ = True
        if not isinstance(subject, Subject):
            raise InputError(f"mcmccheck.draws takes an mc.Subject, not {type(subject).__name__}")
        if reason := find_missing_modules(subject.requires):
            pytest.skip(reason)
        return self._run.fits.get_draws(subject)

    def baseline(self, draws: Any, *, name: str | None = None, **keywords: Any) -> Result:
        """``assert_baseline``, with a file beside the test module that is named after this test.

        ``name`` tells apart several baselines in one test. Other keywords, such as ``refit`` and
        ``min_effect``, are those of ``assert_baseline``.
        """
        __tracebackhide__ = True
        from ..checks.baseline.api import assert_baseline

        if name in self._baselines:
            raise InputError("each baseline in one test needs a name= of its own")
        self._baselines.add(name)
        _, _, test = get_stable_name(self._test).partition("::")
        path = get_baseline_path(self._test.path, test if name is None else f"{test}\n{name}")
        return assert_baseline(draws, path, **keywords)
