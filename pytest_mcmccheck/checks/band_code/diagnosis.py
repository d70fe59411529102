"""From the outcome of a search to findings: the violation and its likely cause, or the power."""

from dataclasses import replace
from itertools import repeat
from typing import Any

import numpy as np

from ...core import context
from ...core.errors import InputError
from ...core.findings import (
    Assessment,
    Finding,
    Sensitivity,
    Severity,
    create_explanation,
    create_warning,
)
from ...strategies import MODELS, BandExample
from .analysis import BandPropertyTest
from .domain import LARGE_DRAW_COUNT, UnsupportedExampleError
from .known_bugs import match_known_bug
from .messages import format_bug_name
from .properties import PROPERTY_BY_CODE, PropertyViolation
from .search import Counterexample, CounterexampleSearch

# The violations that a wrong formula can cause. The others are their own explanation.
NUMERICAL_CODES = ("crossed_edges", "not_nested", "outside_support", "wrong_tail_probability")
CONTROL_ALPHA = 1e-3
# The check is inconclusive if no edge has a smaller detectable error in its tail probability.
MAX_DETECTABLE_ERROR = 0.2


def assess_power(search: CounterexampleSearch, *, is_single_example: bool) -> Assessment:
    """A pass with the sensitivity on the first large example, or inconclusive if none has power."""
    test, alpha = search.full_tests[0], search.alpha
    errors = [test.compute_min_detectable_errors() for test in search.full_tests]
    median, tail = float(np.median(errors[0])), test.case.tail
    figures = {"examples": search.example_count, "tail": tail, "detectable_tail_error": median}
    if not is_single_example and min(map(np.min, errors)) > MAX_DETECTABLE_ERROR:
        finding = Finding("too_few_distinct_values", severity=Severity.INCONCLUSIVE)
        return Assessment([finding], figures, alpha=alpha)
    worst_point = test.case.curves.tested_points[errors[0].max(axis=0).argmax()]
    location = f"the band at {test.case.get_point_label(worst_point)}"
    worst = min(float(errors[0].max()), 1 - tail)
    sensitivity = None
    if tail + median < 0.5:
        effect = "tail probability error"
        sensitivity = Sensitivity(effect, "%", worst, median=median, worst_quantity=location)
    findings = [] if sensitivity else [create_explanation("low_power")]
    findings += [create_warning("fixed_seed")] if test.has_fixed_seed else []
    kind = "credible" if search.domain.noise is None else "predictive"
    details = {"example_count": search.example_count, "kind": kind, "alpha": alpha, "tail": tail}
    details["has_power"] = sensitivity is not None
    return Assessment(findings, figures, alpha=alpha, sensitivity=sensitivity, details=details)


def assess_counterexample(
    search: CounterexampleSearch, counterexample: Counterexample
) -> Assessment:
    """A failure with the violation, its likely cause if one is found, and code to reproduce it."""
    example, violation, seed = counterexample
    cause = _find_cause(search, example) if violation.code in NUMERICAL_CODES else None
    code = _generate_reproduction(search, example, seed)
    formula = MODELS[example.model].formula if search.domain.model is None else None
    reproduction = create_explanation("reproduction", source=code, formula=formula, seed=seed)
    figures = {
        "mistake": format_bug_name(cause or violation),
        "property": PROPERTY_BY_CODE[violation.code],
        "examples": search.example_count,
        "code": code,
    }
    failure = replace(violation, details={**violation.details, "cause": cause})
    findings = [failure, cause, reproduction] if cause else [failure, reproduction]
    return Assessment(findings, figures, alpha=search.alpha)


def _find_cause(search: CounterexampleSearch, example: BandExample) -> Finding | None:
    # Known bugs are matched on shuffled rows, where code that depends on the row order is correct.
    if example.drifting:
        return _detect_dependence(search, example) or _detect_known_bug(search)
    return _detect_known_bug(search) or _detect_dependence(search, example)


def _detect_known_bug(search: CounterexampleSearch) -> Finding | None:
    try:
        return match_known_bug(search.band, search.domain, search.rng)
    except PropertyViolation as violation:
        # A wrong axis goes unnoticed on an example with as many draws as points.
        is_shape = PROPERTY_BY_CODE[violation.finding.code] == "shape"
        return replace(violation.finding, severity=Severity.EXPLANATION) if is_shape else None
    except InputError:
        # With example=, the model or the noise may be undefined on the large examples.
        return None


def _detect_dependence(search: CounterexampleSearch, example: BandExample) -> Finding | None:
    """Dependence on row order or parametrisation, if a control example without them passes."""
    if not (example.drifting or example.reparametrised):
        return None
    posterior = replace(example.posterior, draws=max(example.posterior.draws, LARGE_DRAW_COUNT))
    control = replace(example, posterior=posterior, drifting=False, reparametrised=False)
    try:
        case = search.domain.make_case(control)
    except UnsupportedExampleError:
        return None
    test = BandPropertyTest(search.band, case, search.rng, repeat(CONTROL_ALPHA))
    if test.find_violation(full_pilot=True, vary_level=False):
        return None
    code = "depends_on_row_order" if example.drifting else "depends_on_parametrisation"
    return create_explanation(code)


def _generate_reproduction(
    search: CounterexampleSearch, example: BandExample, seed: int | None
) -> str:
    """The Python source of a call that reproduces the failure."""
    domain, noise = search.domain, search.domain.noise
    lines = [
        "import pytest_mcmccheck as mc",
        "from pytest_mcmccheck.strategies import BandExample, Posterior",
        f"example = {example!r}",
    ]
    if domain.model is None and domain.x is None and domain.level is None:
        lines.append("samples, model, x, level = example.arguments()  # to call it yourself")
    keywords: dict[str, object] = {
        name: _get_identifier(value, name)
        for name in ("noise", "model", "samples", "x")
        if (value := getattr(domain, name)) is not None
    }
    if hasattr(noise, "rvs") and type(noise).__module__.startswith("scipy.stats"):
        lines.insert(0, "import scipy.stats")
        keywords["noise"] = f"scipy.stats.{noise.name}"
    alpha = None if search.alpha == context.Settings().alpha else search.alpha
    keywords |= {"level": domain.level, "example": "example", "alpha": alpha, "rng": seed}
    arguments = [f"{name}={value}" for name, value in keywords.items() if value is not None]
    band = _get_identifier(search.band, "band")
    return "\n".join([*lines, f"mc.assert_band_code({band}, {', '.join(arguments)})"])


def _get_identifier(value: Any, default: str) -> str:
    name = getattr(value, "__name__", "")
    return name if name.isidentifier() else default
