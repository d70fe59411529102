"""Specific causes of a rejection, including errors in the call that look like a sampler's bug."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ...core.findings import Finding, Severity, create_explanation
from ...core.parameters import Array
from ...stats.dependence import find_determining_columns
from ...stats.point_mass import find_revisited_value
from ...stats.probes import SIGNS
from .analysis import Analysis
from .hypothesis_tests import get_columns
from .log_density import LogDensity
from .moves import Kind, Translations
from .proposals import ProposalSampler

MAX_EXAMINED_COLUMNS = 3
# A transform explains a failure if it leaves no z above this value, nor this fraction of the old z.
MAX_RESIDUAL_Z, MAX_RESIDUAL_FRACTION = 3.5, 0.5
MAX_RETESTED_DRAWS = 1500
# The draws are truncated if this fraction of them is within this many sd of their extreme.
BOUNDARY_FRACTION, BOUNDARY_SDS = 0.003, 0.05

# From a column to the values that log_prob gets, and the log Jacobian to add.
type Transform = Callable[[Array], tuple[Array, Array]]
TRANSFORMS: dict[str, Transform] = {
    "add_log": lambda x: (x, np.log(x)),
    "subtract_log": lambda x: (x, -np.log(x)),
    "add_exp_jacobian": lambda x: (x, x),
    "subtract_exp_jacobian": lambda x: (x, -x),
    "add_logit_jacobian": lambda x: (x, -np.log(x * (1 - x))),
    "subtract_logit_jacobian": lambda x: (x, np.log(x * (1 - x))),
    "log": lambda x: (np.log(x), -np.log(x)),
    "exp": lambda x: (np.exp(x), x),
    "logit": lambda x: (logit(x), -np.log(x * (1 - x))),
}


@dataclass(kw_only=True)
class _TransformedDensity(LogDensity):
    """The log density that gets a transform of one column."""

    column: int
    transform: Transform

    def evaluate_probes(self, points: Array) -> Array:
        points = points.copy()
        with np.errstate(all="ignore"):
            points[:, self.column], log_jacobian = self.transform(points[:, self.column].copy())
            values = super().evaluate_probes(points) + log_jacobian
        return np.where(np.isfinite(values), values, -np.inf)


def detect_derived_quantity(analysis: Analysis) -> Finding | None:
    """A rejected quantity that is a function of others, which invalidates its tests.

    Only the proposals of continuous columns preserve a linear relation.
    """
    tested, names = analysis.run.tested_columns, analysis.names
    groups = sorted(map(get_columns, analysis.rejected_tests), key=lambda group: len(group) > 1)
    columns = [*dict.fromkeys(column for group in groups for column in group)]
    points = analysis.sampler.sample.points[:, tested]
    for column in columns[:MAX_EXAMINED_COLUMNS]:
        index, is_discrete = (
            int(np.searchsorted(tested, column)),
            column in analysis.run.roles.discrete,
        )
        if column in analysis.summed_columns or not np.ptp(points[:, index]):
            continue
        inputs = tested[find_determining_columns(points, index, is_discrete=is_discrete)]
        if len(inputs):
            details = {"inputs": [names[other] for other in inputs]}
            return Finding(
                "derived_quantity",
                (names[column],),
                severity=Severity.INCONCLUSIVE,
                details=details,
            )
    return None


def detect_specific_cause(analysis: Analysis, columns: Sequence[int]) -> Finding | None:
    """A point mass, a change of variables or a truncation in the first few of ``columns``."""
    sampler = analysis.sampler
    translated = sampler.columns[sampler.kinds == Kind.MARGINAL]
    columns = [column for column in dict.fromkeys(columns) if column in translated]
    if not columns:
        return None
    # The conditional direction is the least affected by errors in other columns.
    moves = [moves for moves in sampler.moves if isinstance(moves, Translations)][-1]
    arguments = sampler, moves, analysis.names, columns[:MAX_EXAMINED_COLUMNS]
    detectors = _detect_point_mass, _detect_missing_jacobian, _detect_truncation
    return next(filter(None, (detect(*arguments) for detect in detectors)), None)


def _detect_point_mass(
    sampler: ProposalSampler, _: Translations, names: Sequence[str], columns: Sequence[int]
) -> Finding | None:
    for column in columns:
        values = sampler.sample.points[:, column]
        if (value := find_revisited_value(values)) is not None:
            fraction = np.mean(values == value)
            return create_explanation("point_mass", [names[column]], value=value, fraction=fraction)
    return None


def _detect_missing_jacobian(
    sampler: ProposalSampler, moves: Translations, names: Sequence[str], columns: Sequence[int]
) -> Finding | None:
    sample, column = copy(sampler.sample), columns[0]
    chains = sample.points.reshape(sample.chain_count, -1, sample.points.shape[1])
    stride = -(-len(sample.points) // MAX_RETESTED_DRAWS)
    sample.points = points = chains[:, ::stride].reshape(-1, chains.shape[2])
    direction = np.flatnonzero(moves.columns == column)

    def compute_max_z(transform: Transform) -> float:
        density = _TransformedDensity(**vars(sampler.density), column=column, transform=transform)
        with np.errstate(all="ignore"):
            is_defined = np.isfinite(transform(points[:, column])).all()
        if not is_defined or np.isinf(values := density.evaluate_probes(points)).any():
            return np.inf
        retest = ProposalSampler(density, sample, values, [moves], np.ones(len(names)), sampler.rng)
        retest.extend_directions(direction, len(points))
        return float(np.abs(retest.estimate_increments(direction)[1]).max())

    original_z = compute_max_z(lambda x: (x, np.zeros_like(x)))
    if original_z < 2 * MAX_RESIDUAL_Z:
        return None
    residual_z = {name: compute_max_z(transform) for name, transform in TRANSFORMS.items()}
    best = min(residual_z, key=residual_z.__getitem__)
    if residual_z[best] > min(MAX_RESIDUAL_Z, MAX_RESIDUAL_FRACTION * original_z):
        return None
    return create_explanation("missing_jacobian", [names[column]], transform=best)


def _detect_truncation(
    sampler: ProposalSampler, moves: Translations, names: Sequence[str], columns: Sequence[int]
) -> Finding | None:
    sample = sampler.sample
    for column in columns:
        values, margin = sample.points[:, column], BOUNDARY_SDS * sample.scale[column]
        (step,) = moves.steps[moves.columns == column]
        for sign in SIGNS[:, 0]:
            bound = values[(sign * values).argmax()]
            rows = np.flatnonzero(np.abs(values - bound) <= margin)
            if len(np.unique(values[rows])) < max(BOUNDARY_FRACTION * len(values), 8):
                continue
            probes = sample.points[rows] + sign * 2 * BOUNDARY_SDS * step
            outside = sampler.density.evaluate_probes(probes)
            if np.median(outside - sampler.log_densities[rows]) > -1:
                return create_explanation("truncated_draws", [names[column]], bound=bound)
    return None
