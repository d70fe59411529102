"""``log_prob`` near simulated points, for the gradient and conditional checks."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np

from ...core.findings import EarlyExit, Finding, Severity, create_warning
from ...core.formatting import MAX_LISTED_ROWS
from ...core.model import Replicas, probe_log_densities
from ...core.parameters import Array, Layout, iter_points
from ...core.rendering import Message, Templates
from ...core.tree_utils import map_arrays

FLOAT64_EPS, FLOAT32_EPS = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)

COMMON_TEMPLATES: Templates = {
    "non_finite_log_prob": (
        "log_prob or params is not finite at {count} of {total_count} simulated points\n"
        "Too few remain to compare. Check that simulate and log_prob describe the same model, and "
        "that its prior is not vague."
    ),
    "undefined_log_prob": "probes that raised were treated as outside the support: {error}",
}


def create_cause_templates(causes: Mapping[str, tuple[str, str]]) -> Templates:
    """Templates for likely causes, from the format strings ``(summary, advice)`` of each code."""

    def format_cause(finding: Finding, **details: Any) -> Message:
        name = finding.quantities[0]
        summary, advice = (text.format(name=name, **details) for text in causes[finding.code])
        return Message(f"{name}: {summary}", f"Likely cause in {name}: {summary}. {advice}".strip())

    return dict.fromkeys(causes, format_cause)


def infer_precision(*arrays: Array) -> float:
    """The largest machine epsilon of these arrays.

    Float64 values that are all exact in float32 count as float32, unless they are round numbers.
    """
    eps = FLOAT64_EPS
    for values in (array for array in arrays if array.dtype.kind == "f"):
        eps = max(eps, float(np.finfo(values.dtype).eps))
        finite = values[np.isfinite(values)].astype(np.float64)
        is_round = np.frexp(finite)[0] * 2**12 % 1 == 0
        if np.count_nonzero(~is_round) > 1 and (finite.astype(np.float32) == finite).all():
            eps = max(eps, FLOAT32_EPS)
    return eps


def get_relative_tolerance(eps: float) -> float:
    """Two formulas for one value must agree to half of the digits, and to at most six."""
    return max(eps**0.5, 1e-6)


def bisect_failing_columns(columns: Array, is_failing: Callable[[Array], bool]) -> list[int]:
    """The first ``MAX_LISTED_ROWS + 1`` of ``columns`` that fail individually."""

    def search_subset(subset: Array) -> Iterator[int]:
        if is_failing(subset):
            if len(subset) == 1:
                yield int(subset[0])
            else:
                for half in np.array_split(subset, 2):
                    yield from search_subset(half)

    return list(islice(search_subset(columns), MAX_LISTED_ROWS + 1))


@dataclass
class PointwiseDensity:
    """A log density with one point for each replica.

    Attributes:
        replicas: The simulated points and their data.
        layout: How the points map to columns.
        points: The points as a matrix (replica, column).
        values: The log density at each point; NaN if either is not finite.
        warnings: A finding with the first exception of any probe, if there was one.
    """

    replicas: Replicas
    layout: Layout
    points: Array
    values: Array
    warnings: tuple[Finding, ...] = ()

    @classmethod
    def from_replicas(cls, replicas: Replicas) -> Self:
        """Evaluate ``log_prob``. The check is inconclusive unless most values are finite."""
        layout = Layout.from_batch(replicas.params)
        points = layout.flatten_params(replicas.params, "simulate")
        values = replicas.compute_log_densities(replicas.params)
        is_valid = np.isfinite(values) & np.isfinite(points).all(axis=1)
        if is_valid.mean() <= 0.5:
            details = {"count": np.count_nonzero(~is_valid), "total_count": len(is_valid)}
            raise EarlyExit(
                Finding("non_finite_log_prob", severity=Severity.INCONCLUSIVE, details=details)
            )
        return cls(replicas, layout, points, np.where(is_valid, values, np.nan))

    @property
    def precision(self) -> float:
        """The largest machine epsilon among the parameters, the data and the log density."""
        dtypes = set(self.layout.dtypes.values())
        map_arrays(lambda array: dtypes.add(np.asarray(array).dtype), self.replicas.data)
        return infer_precision(self.values, *(np.empty(0, dtype) for dtype in dtypes))

    @property
    def valid_rows(self) -> Array:
        """The indices of the replicas at which the density is finite."""
        return np.flatnonzero(np.isfinite(self.values))

    def round_points(self, points: Array) -> Array:
        """``points`` rounded to the dtypes of the parameters, as the user's functions get them."""
        if all(dtype == np.float64 for dtype in self.layout.dtypes.values()):
            return points
        return self.layout.flatten_params(self.layout.unflatten_params(points))

    def evaluate_probes(self, probes: Array, rows: Array) -> Array:
        """The log density of one probe for each replica in ``rows``; NaN where it raises."""

        def evaluate_slice(index: slice) -> Array:
            if self.replicas.model.batched:
                points = self.points.copy()
                points[rows[index]] = probes[index]
                batch = self.layout.unflatten_params(points)
                return self.replicas.compute_log_densities(batch)[rows[index]]
            replicas = replace(self.replicas, data=[self.replicas.data[row] for row in rows[index]])
            return replicas.compute_log_densities(self.layout.unflatten_params(probes[index]))

        values, error = probe_log_densities(evaluate_slice, len(rows))
        if error and not self.warnings:
            self.warnings = (create_warning("undefined_log_prob", error=str(error)),)
        return values

    def map_replicas(self, function: Callable[[Any, Any], Any]) -> list[Any]:
        """``function(params, data)`` of each valid replica, or once of the whole batch."""
        batch = self.layout.unflatten_params(self.points)
        if self.replicas.model.batched:
            return [function(batch, self.replicas.data)]
        arguments = list(zip(iter_points(batch), self.replicas.data, strict=True))
        return [function(*arguments[row]) for row in self.valid_rows]
