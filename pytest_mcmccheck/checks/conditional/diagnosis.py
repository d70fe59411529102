"""The findings of the conditional check: which elements differ in their ratios or supports."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.findings import Finding, create_explanation
from ...core.formatting import MAX_LISTED_ROWS
from ...core.parameters import Array, Layout
from ..shared.pointwise_density import bisect_failing_columns, get_relative_tolerance
from .analysis import LogRatios, RatioComparison
from .blocks import Block
from .causes import identify_causes

MIN_COMPARISONS = 5
DIAGNOSIS_DRAW_COUNT = 8


class Mismatch(NamedTuple):
    """A wrong element or block. ``log_ratios`` is one move's (conditional, joint), if finite."""

    quantity: str
    causes: Sequence[Finding]
    log_ratios: tuple[float, float] | None = None


def diagnose_block(comparison: RatioComparison) -> tuple[list[Mismatch], float]:
    """The block's mismatches, or else the smallest error in a log ratio that it resolves."""
    start = comparison.start
    if (is_excluded := comparison.is_valid & ~(comparison.start_conditional > -np.inf)).any():
        has_nan = np.isnan(comparison.start_terms[is_excluded.argmax()]).any()
        code = "nan_density" if has_nan else "support_too_small"
        return [_locate_support_mismatch(comparison, code, start, is_excluded)], np.inf
    resolutions = []
    # A support boundary below this log ratio cuts off negligible probability.
    negligible = np.log(comparison.eps) / 2
    for source, values in comparison.iter_proposals():
        ratios = comparison.compute_ratios(values)
        joint, conditional = ratios.joint, ratios.conditional
        if ratios.has_mismatch:
            return _locate_ratio_mismatches(comparison, ratios), np.inf
        is_likely = conditional > (-np.inf if source == "conditional" else negligible)
        if (mask := (joint == -np.inf) & is_likely & (conditional < np.inf)).any():
            return [_locate_support_mismatch(comparison, "support_too_large", values, mask)], np.inf
        # An extrapolated value may be beyond a bound that log_prob does not check.
        if source == "prior" and (mask := (conditional == -np.inf) & (joint > negligible)).any():
            return [_locate_support_mismatch(comparison, "support_too_small", values, mask)], np.inf
        is_compared = np.isfinite(joint - conditional) & (values != start).any(axis=1)
        resolutions += list((ratios.tolerance / np.maximum(abs(joint), 1))[is_compared])
    if len(resolutions) < MIN_COMPARISONS:
        return [], np.inf
    return [], np.sort(resolutions)[max(len(resolutions) // 4, MIN_COMPARISONS - 1)]


def _locate_ratio_mismatches(comparison: RatioComparison, ratios: LogRatios) -> list[Mismatch]:
    """The elements that are wrong when they move alone, or else the block as a whole."""
    block, element_count = comparison.block, comparison.start.shape[1]

    def compute_partial_ratios(elements: Array | int) -> LogRatios:
        return comparison.compute_ratios(comparison.move_elements(elements, ratios.values))

    elements = bisect_failing_columns(
        np.arange(element_count), lambda subset: compute_partial_ratios(subset).has_mismatch
    )
    if not elements:
        is_dependent = comparison.is_elementwise and element_count > 1
        cause = create_explanation(
            "not_independent" if is_dependent else "wrong_block", [block.name]
        )
        return [Mismatch(block.name, [cause], _get_worst_ratios(ratios))]
    draws = [comparison.sample_conditional() for _ in range(DIAGNOSIS_DRAW_COUNT)]
    mismatches = []
    for element in elements[:MAX_LISTED_ROWS]:
        name = block.element_names[element]
        probes = [
            comparison.move_elements(element, values)
            for values in (comparison.start, ratios.values, *draws)
        ]
        joint, terms = zip(*map(comparison.compute_log_densities, probes), strict=True)
        causes = identify_causes(
            name,
            np.array(probes)[:, :, element].T,
            np.array(joint).T,
            np.array(terms).sum(axis=2).T,
            is_discrete=block.is_discrete,
            rtol=30 * get_relative_tolerance(comparison.eps),
        )
        mismatches.append(
            Mismatch(name, causes, _get_worst_ratios(compute_partial_ratios(element)))
        )
    unlisted = [Mismatch(block.element_names[index], []) for index in elements[MAX_LISTED_ROWS:]]
    return mismatches + unlisted


def _get_worst_ratios(ratios: LogRatios) -> tuple[float, float]:
    row = ratios.scaled_errors.argmax()
    return float(ratios.conditional[row]), float(ratios.joint[row])


def _locate_support_mismatch(
    comparison: RatioComparison, code: str, values: Array, mask: Array
) -> Mismatch:
    """An element that takes the first replica in ``mask`` out of one of the two supports."""
    block, row = comparison.block, mask.argmax()

    def is_outside(elements: Array) -> bool:
        joint, terms = comparison.compute_log_densities(comparison.move_elements(elements, values))
        return not joint[row] + terms[row, elements].sum() > -np.inf

    name, value = block.name, values[row]
    if comparison.is_elementwise and (
        elements := bisect_failing_columns(np.arange(len(value)), is_outside)
    ):
        name, value = block.element_names[elements[0]], value[elements[:1]]
    return Mismatch(name, [create_explanation(code, [name], values=value.tolist())])


def create_failure_findings(
    blocks: Sequence[Block], mismatches: Mapping[str, list[Mismatch]]
) -> list[Finding]:
    """The failure, then the likely causes of its first few mismatches."""
    wrong_blocks = [block for block in blocks if mismatches[block.name]]
    rows = [row for block in wrong_blocks for row in mismatches[block.name]]
    names = tuple(block.name for block in wrong_blocks)
    shifted_names = [block.name for block in wrong_blocks if block.has_loc_only]
    return [
        Finding("conditional_mismatch", names, details={"mismatches": rows}),
        *(cause for row in rows[:MAX_LISTED_ROWS] for cause in row.causes),
        *(create_explanation("scale_as_loc", [name]) for name in shifted_names),
        create_explanation("compare_terms"),
    ]


def find_uncovered_parameters(layout: Layout, blocks: Sequence[Block]) -> list[str]:
    """The variables, or the remaining elements of one, that are in no block."""
    names, uncovered = layout.names, []
    covered = np.concatenate([block.columns for block in blocks])
    for variable, span in layout.columns.items():
        columns = np.setdiff1d(np.r_[span], covered)
        is_whole_variable = 0 < len(columns) == span.stop - span.start
        uncovered += [variable] if is_whole_variable else [names[column] for column in columns]
    return uncovered
