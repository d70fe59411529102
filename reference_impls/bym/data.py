"""The inputs of a fit: the map, the counts, the covariates and the priors."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

import pytest_mcmccheck as mc

from .alignment import align_to_graph, validate_areas
from .graph import Array
from .maps import as_graph


@dataclass(frozen=True)
class Priors:
    """Normal priors with mean 0 on alpha and each beta, and gamma priors on the two precisions."""

    alpha_sd: float = 5.0
    beta_sd: float = 5.0
    tau_u_shape: float = 1.0
    tau_u_rate: float = 0.01
    tau_v_shape: float = 1.0
    tau_v_rate: float = 0.01

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not (isinstance(value, Real) and 0 < float(value) < math.inf):
                raise mc.InputError(f"{name} must be a positive, finite number, not {value!r}")


class Data:
    """Everything that defines one posterior, validated and put in the graph's order of areas.

    Dicts and pandas objects are matched to the areas by label. Plain arrays must be in the order
    of ``graph.ids``.

    Args:
        graph: Anything that :func:`as_graph` takes.
        counts: The observed counts. For :func:`step` they may be ``(replicas, areas)``.
        expected: The counts expected at a relative risk of 1, or one number for all areas.
        covariates: One row for each area, with no column for the intercept.
        priors: By default, ``Priors()``.

    Attributes:
        design: The covariates after a column of ones, so that alpha is a coefficient like beta.
        coefficient_precisions: The prior precision for each column of ``design``.
    """

    def __init__(
        self,
        graph: Any,
        counts: Any,
        expected: Any,
        covariates: Any = None,
        priors: Priors | None = None,
    ) -> None:
        self.graph = as_graph(graph)
        self.priors = priors or Priors()
        self.counts = self._validate_counts(counts)
        self.expected = self._validate_expected(expected)
        size = len(self.graph)
        covariates = np.empty((size, 0)) if covariates is None else covariates
        self.covariates = align_to_graph(self.graph, covariates, "covariates").reshape(size, -1)
        self.design = np.column_stack([np.ones(size), self.covariates])
        sds = [self.priors.alpha_sd] + [self.priors.beta_sd] * self.covariates.shape[1]
        self.coefficient_precisions = np.array(sds, dtype=float) ** -2

    @cached_property
    def principal_axes(self) -> tuple[Array, Array]:
        """Directions in which the coefficients are independent, both in the prior and in a fit.

        Each column is one prior sd long, and comes with the sum of squares that it adds to the
        log risks. Unlike a Cholesky factor, these stay accurate for collinear covariates.
        """
        sds = self.coefficient_precisions**-0.5
        # Rows of zeros keep every direction when there are more coefficients than areas.
        scaled = np.vstack([self.design * sds, np.zeros((len(sds), len(sds)))])
        _, singular_values, directions = np.linalg.svd(scaled, full_matrices=False)
        return (directions * sds).T, singular_values**2

    def _validate_counts(self, counts: Any) -> Array:
        values = align_to_graph(self.graph, counts, "counts", axis=-1)
        validate_areas(self.graph, values >= 0, "counts must not be negative")
        validate_areas(self.graph, values % 1 == 0, "counts must be integers")
        return values

    def _validate_expected(self, expected: Any) -> Array:
        if np.isscalar(expected):
            expected = np.full(len(self.graph), expected)
        values = align_to_graph(self.graph, expected, "expected")
        if values.ndim > 1:
            raise mc.InputError(f"expected must have one value for each area, not {values.shape}")
        validate_areas(self.graph, values > 0, "expected counts must be positive")
        return values
