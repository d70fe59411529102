"""The findings of the gradient check, with a likely cause from the form of each error."""

from functools import partial

import numpy as np

from ...core.findings import Finding, Severity, create_explanation
from ...core.formatting import MAX_LISTED_ROWS
from ...core.parameters import Array
from ...stats.constancy import is_constant
from ..shared.pointwise_density import PointwiseDensity, bisect_failing_columns
from .analysis import GradientComparison, Mismatch

MIN_DIAGNOSIS_POINTS = 4


def diagnose_untestable_gradient(
    density: PointwiseDensity, columns: Array, gradients: Array
) -> Finding | None:
    """The finding that makes a comparison impossible, if there is one."""
    rows = density.valid_rows
    if not len(columns):
        return Finding("no_continuous_parameter", severity=Severity.INCONCLUSIVE)
    if finding := find_non_finite_gradient(density, gradients):
        return finding
    if not gradients[rows].any() and is_constant(density.points[:, columns], axis=0).all():
        return Finding("single_stationary_point", severity=Severity.INCONCLUSIVE)
    return None


def find_non_finite_gradient(density: PointwiseDensity, gradients: Array) -> Finding | None:
    """The failure for a NaN or inf entry at a point where the density is finite."""
    rows, names = density.valid_rows, density.layout.names
    if (is_non_finite := ~np.isfinite(gradients[rows])).any():
        row, column = np.argwhere(is_non_finite)[0]
        return Finding(
            "non_finite_gradient",
            tuple(names[index] for index in np.flatnonzero(is_non_finite.any(axis=0))),
            details={"name": names[column], "value": density.points[rows[row], column]},
        )
    return None


def diagnose_mismatch(
    comparison: GradientComparison, mismatches: list[Mismatch], *, is_rare: bool = False
) -> list[Finding]:
    """The failure, then the likely cause in each of the first few wrong coordinates.

    ``is_rare`` means that ``grad`` was correct at typical points.
    """
    density, names = comparison.density, comparison.density.layout.names
    wrong_columns: list[int] = []
    for group, rows in mismatches:
        if len(wrong_columns) <= MAX_LISTED_ROWS:
            is_failing = partial(comparison.has_mismatch, rows=rows)
            wrong_columns += bisect_failing_columns(group, is_failing)
    if not wrong_columns:
        return [Finding("group_mismatch", tuple(names[index] for index in mismatches[0][0]))]
    rows, examples, causes = density.valid_rows, [], []
    points, gradients = density.points[rows], comparison.gradients[rows]
    for column in wrong_columns[:MAX_LISTED_ROWS]:
        difference, tolerance = comparison.compare_derivatives(np.array([column]), rows)
        steps = comparison.steps[rows, column]
        expected = gradients[:, column] + difference / steps
        worst = np.nanargmax(np.abs(difference) / tolerance)
        examples.append((points[worst, column], gradients[worst, column], expected[worst]))
        causes.append(
            create_explanation("wrong_rare_branch", [names[column]])
            if is_rare
            else _identify_cause(names, column, points, gradients, expected, tolerance / abs(steps))
        )
    failure = Finding(
        "gradient_mismatch",
        tuple(names[index] for index in wrong_columns),
        effect_size=float(examples[0][1] - examples[0][2]),
        details={"examples": examples, "cause": causes[0]},
    )
    return [failure, *causes, create_explanation("compare_terms")]


def _identify_cause(
    names: tuple[str, ...],
    column: int,
    points: Array,
    gradients: Array,
    expected: Array,
    tolerance: Array,
) -> Finding:
    """The simplest relation between a column of ``gradients`` and the ``expected`` derivatives."""
    is_valid = np.isfinite(tolerance) & np.isfinite(expected)
    x, gradients, expected = points[is_valid, column], gradients[is_valid], expected[is_valid]
    actual = gradients[:, column]
    tolerance = 4 * tolerance[is_valid] + 1e-6 * np.abs(expected)
    create_cause = partial(create_explanation, quantities=[names[column]])

    def is_expected(values: Array) -> bool:
        return bool((np.abs(values - expected) <= tolerance).all())

    def fit_missing_term(term: Array) -> float | None:
        """The weighted least-squares multiple of ``term``, if it explains the whole error."""
        weighted = term / tolerance
        coefficient = weighted @ ((expected - actual) / tolerance) / (weighted @ weighted)
        return float(coefficient) if is_expected(actual + coefficient * term) else None

    if len(x) < MIN_DIAGNOSIS_POINTS:
        return create_cause("wrong_term")
    if not actual.any():
        return create_cause("zero_gradient")
    if is_expected(-actual):
        return create_cause("wrong_sign")
    if coefficient := fit_missing_term(actual):
        return create_cause("constant_factor", factor=1 / (1 + coefficient))
    if (is_match := (np.abs(gradients.T - expected) <= tolerance).all(axis=1)).any():
        return create_cause("permuted_coordinates", other_name=names[is_match.argmax()])
    for code, term in (("chain_rule_factor", x), ("chain_rule_exp_factor", np.exp(x))):
        if is_expected(actual * term) or is_expected(actual / term):
            return create_cause(code)
    for form, term in (("constant", np.ones(len(x))), ("linear", x), ("reciprocal", 1 / x)):
        if coefficient := fit_missing_term(term):
            return create_cause(f"missing_{form}_term", coefficient=coefficient)
    is_wrong = np.abs(actual - expected) > tolerance
    if is_wrong.mean() < 0.75:
        return create_cause("wrong_branch", count=int(is_wrong.sum()), total_count=len(x))
    return create_cause("wrong_term")
