"""What a check returns, and the errors that carry a verdict other than a pass."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from .errors import PlotUnavailableError
from .findings import Assessment, Finding, Sensitivity


class Verdict(StrEnum):
    """How a check ended. Every verdict but ``PASSED`` fails the test."""

    PASSED = "passed"
    FAILED = "failed"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of one check.

    Attributes:
        check: The check's name in the suite, such as ``"convergence"``.
        verdict: Passed, failed or inconclusive.
        headline: The key figure or cause in a few words, for the summary table.
        message: The full text. A failure gives the quantity, the likely cause and the next step;
            a pass gives the minimum detectable effect.
        figures: The measured values by name, as plain Python numbers, text, lists and dicts.
        warnings: Caveats on the verdict, such as a threshold that another seed could cross.
        alpha: The family-wise type I error rate; ``None`` for a threshold or exact check.
        arguments: The arguments of the call, by name. Pickling drops them.
        findings: The data behind ``message`` and ``warnings``, the most severe first.
        sensitivity: The minimum detectable effect at 90% power, if the check has one.
        create_figure: Draws the plot from data that the check stored.
        source: The assessment and the templates, for the suite's covering rule. Pickling drops it.
    """

    check: str
    verdict: Verdict
    headline: str
    message: str
    figures: Mapping[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    alpha: float | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict, repr=False)
    findings: tuple[Finding, ...] = ()
    sensitivity: Sensitivity | None = None
    create_figure: Callable[[], Any] | None = field(default=None, repr=False)
    source: tuple[Assessment, Mapping[str, Any]] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "figures", to_builtin_types(self.figures))

    @property
    def passed(self) -> bool:
        """Whether the verdict is ``PASSED``."""
        return self.verdict is Verdict.PASSED

    def plot(self) -> Any:
        """The Matplotlib figure that explains the verdict. It needs the ``report`` extra."""
        if self.create_figure is None:
            raise PlotUnavailableError(
                f"there is nothing to plot for this {self.check} result: {self.headline}"
            )
        return self.create_figure()

    def __getstate__(self) -> dict[str, Any]:
        # Users' functions and arrays may be huge, or impossible to pickle.
        return {**vars(self), "arguments": {}, "source": None}

    def __str__(self) -> str:
        return "\n".join([self.message, *(f"Note: {warning}" for warning in self.warnings)])


def to_builtin_types(value: Any) -> Any:
    """Replace NumPy's types with Python's, which JSON and xdist can serialize."""
    if isinstance(value, Mapping):
        return {str(key): to_builtin_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_builtin_types(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


class NotPassed(AssertionError):
    """A failed or inconclusive verdict, with its ``result``."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


class CheckFailed(NotPassed):
    """Evidence of a bug, a failed threshold, or NaN or inf in the draws."""

    __module__ = "pytest_mcmccheck"


class Inconclusive(NotPassed):
    """Too little information for a verdict. The message says what would provide it."""

    __module__ = "pytest_mcmccheck"


def create_error(result: Result) -> NotPassed:
    """The exception that reports a result other than a pass."""
    return CheckFailed(result) if result.verdict is Verdict.FAILED else Inconclusive(result)
