"""Which of the fit's free parameters a passed check has tested, for the summary's last line."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ..checks.shared.constants import find_exempt_columns
from ..checks.shared.resolution import COVERED
from ..core.registry import CheckCategory, CheckSpec
from ..core.result import Result
from .covering import get_covering_checks, get_min_effect
from .fit_cache import FitCache
from .inputs import SubjectInputs
from .quantity_names import (
    get_aliases,
    has_positional_names,
    select_input_draws,
    takes_draws,
    translate_names,
)
from .subject import Subject

# With one of these options, a check of simulated parameters leaves some of them out.
NARROWING_OPTIONS = ("quantities", "fixed")


class Scope(TypedDict, total=False):
    """The names that a report needs. It is empty for an exact check of simulated parameters.

    A check that does not take the fit must not run it, so it lists what it tested, and the report
    compares that with the lists of the checks that do.

    Attributes:
        untested: The fit's quantities that the check did not test, except structural constants.
        not_free: The fit's quantities that the check found not to be free parameters.
        aliases: The fit's name for each 0-based element name that differs from it.
        tested: The simulated parameters that the check tested.
        is_positional: Whether those names count from 0, whatever the fit's labels.
        is_narrowed: Whether it left out some simulated parameters.
        has_no_power: Whether other checks cover every quantity of this one.
    """

    untested: Sequence[str]
    not_free: Sequence[str]
    aliases: Mapping[str, str]
    tested: Sequence[str]
    is_positional: bool
    is_narrowed: bool
    has_no_power: bool


def get_scope(subject: Subject, spec: CheckSpec, fits: FitCache, result: Result) -> Scope:
    """The scope of a passed check. What another check covers for it is not part of it."""
    is_correctness = spec.category == CheckCategory.CORRECTNESS
    shifts = result.sensitivity.by_quantity if result.sensitivity else {}
    tested = _get_tested_names(subject, spec, result) if is_correctness else []
    if is_correctness and shifts and not tested:
        return Scope(has_no_power=True)
    if not takes_draws(spec):
        if not (is_correctness and shifts):
            return Scope()
        options = subject.options.get(spec.name, {})
        is_narrowed = len(tested) < len(shifts) or any(map(options.get, NARROWING_OPTIONS))
        return Scope(
            tested=tested, is_narrowed=is_narrowed, is_positional=has_positional_names(spec)
        )
    needs_aliases = not all(map(takes_draws, get_covering_checks(subject)))
    findings = (item for item in result.findings if item.code in spec.non_parameter_codes)
    not_free = [name for finding in findings for name in finding.quantities]
    if not (is_correctness or needs_aliases):
        return Scope(not_free=not_free)
    fit = SubjectInputs(subject, fits).full_draws
    if is_correctness and not shifts:  # It states no resolution, so its input is its scope.
        tested = [*select_input_draws(subject, spec, fit).names]
    excluded = {*not_free, *(fit.names[index] for index in find_exempt_columns(fit))}
    if tested:
        excluded.update(translate_names(subject, spec, fit, tested).values())
    return Scope(
        untested=[name for name in fit.names if name not in excluded],
        not_free=not_free,
        aliases=get_aliases(fit) if needs_aliases else {},
    )


def _get_tested_names(subject: Subject, spec: CheckSpec, result: Result) -> list[str]:
    if result.sensitivity is None:
        return []
    covered = {name for item in result.findings if item.code == COVERED for name in item.quantities}
    min_effect = get_min_effect(subject, spec)
    shifts = result.sensitivity.by_quantity
    return [name for name, shift in shifts.items() if shift <= min_effect and name not in covered]
