"""Log density ratios of one block's moves, under its conditional and under ``log_prob``."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...core.errors import InputError
from ...core.parameters import Array
from ..shared.pointwise_density import PointwiseDensity, get_relative_tolerance, infer_precision
from .blocks import Block

ROUND_COUNT = 2
EXTRAPOLATION_FACTOR = 2.5
# The rounding error of a long sum and of its inputs, in units in the last place.
ROUNDING_ULPS = 8
# Below this log ratio, a density that is computed before its logarithm loses its digits.
MIN_LOG_RATIO = -50

type ProposalSource = Literal["conditional", "prior", "extrapolation"]


@dataclass(frozen=True)
class LogRatios:
    """Each replica's log ratios for a move to ``values``; -inf outside a support, or NaN."""

    values: Array
    joint: Array
    conditional: Array
    tolerance: Array

    @property
    def scaled_errors(self) -> Array:
        """The difference of the ratios in units of the tolerance; 0 where it is not finite."""
        errors = np.abs(self.joint - self.conditional) / self.tolerance
        return np.where(np.isfinite(errors), errors, 0)

    @property
    def has_mismatch(self) -> bool:
        """Whether any difference exceeds its tolerance."""
        return bool(self.scaled_errors.max() > 1)


class RatioComparison:
    """Moves of one block from ``start``, its simulated values. Values are (replica, element)."""

    def __init__(self, density: PointwiseDensity, block: Block, rng: np.random.Generator) -> None:
        self.density, self.block, self.rng = density, block, rng
        self.start = density.points[block.rows][:, block.columns]
        self.is_valid = np.isin(block.rows, density.valid_rows)
        self.start_terms = block.compute_log_terms(self.start, strict=True)
        self.is_elementwise = self.start_terms.shape == self.start.shape
        self.eps = max(density.precision, infer_precision(self.start_terms[:0]))
        self.joint_eps = infer_precision(density.values)
        self.start_joint, self.start_conditional, self.start_error = self._evaluate(self.start)

    def iter_proposals(self) -> Iterator[tuple[ProposalSource, Array]]:
        """New values of the block: draws of its conditional or its prior, or values beyond them."""
        count, element_count = self.start.shape
        for _ in range(ROUND_COUNT):
            draws = self.sample_conditional()
            prior_draws = self.start[self.rng.choice(np.flatnonzero(self.is_valid), count)]
            yield "conditional", draws
            yield "prior", prior_draws
            if not self.block.is_discrete:
                yield "extrapolation", self.start + EXTRAPOLATION_FACTOR * (draws - self.start)
            elif self.is_elementwise and element_count > 1:
                # A nearly certain value is seldom redrawn, and a whole prior draw is too unlikely.
                element = self.rng.integers(element_count, size=(count, 1))
                yield (
                    "prior",
                    np.where(np.arange(element_count) == element, prior_draws, self.start),
                )

    def sample_conditional(self) -> Array:
        """One draw for each replica."""
        if not (self.start_conditional > -np.inf).all():  # Invalid replicas cannot be sampled.
            return self.start[self.rng.permutation(len(self.start))]
        draws = self.block.sample_values(self.rng, is_elementwise=self.is_elementwise)
        if self.block.dtype.kind != "f" and not self.block.is_discrete:
            raise InputError(f"{self.block.name} is an integer, but its conditional is continuous")
        return draws

    def move_elements(self, elements: Array | int, values: Array) -> Array:
        """``start`` with only these ``elements`` taken from ``values``."""
        moved = self.start.copy()
        moved[:, elements] = values[:, elements]
        return moved

    def compute_log_densities(self, values: Array) -> tuple[Array, Array]:
        """The joint log density and the conditional's log density terms at ``values``."""
        density, block = self.density, self.block
        probes = density.points[block.rows]
        probes[:, block.columns] = values
        terms = block.compute_log_terms(density.round_points(probes)[:, block.columns])
        return density.evaluate_probes(probes, block.rows), terms.astype(np.float64)

    def compute_ratios(self, values: Array) -> LogRatios:
        """The log ratios for a move from ``start`` to ``values``."""
        joint, conditional, error = self._evaluate(values)
        joint, conditional = joint - self.start_joint, conditional - self.start_conditional
        is_far = np.maximum(joint, conditional) < MIN_LOG_RATIO - 3 * self.start.shape[1]
        is_invalid = ~self.is_valid | ~np.isfinite(self.start_conditional)
        is_invalid |= is_far & np.isfinite(joint + conditional)
        joint[is_invalid] = conditional[is_invalid] = np.nan
        tolerance = error + self.start_error + get_relative_tolerance(self.eps) * (1 + abs(joint))
        return LogRatios(values, joint, conditional, tolerance)

    def _evaluate(self, values: Array) -> tuple[Array, Array, Array]:
        """Both log densities, -inf where they are undefined, and their rounding error."""
        joint, terms = self.compute_log_densities(values)
        error = self.joint_eps * np.abs(joint) + self.eps * np.abs(terms).sum(axis=1)
        if not self.block.is_discrete:
            # Perturbing the last digits reveals both large derivatives and cancellation.
            perturbation = 1 + 4 * self.eps * self.rng.choice([-1, 1], values.shape)
            near_joint, near_terms = self.compute_log_densities(values * perturbation)
            change = np.abs(near_joint - joint) + np.abs(near_terms - terms).sum(axis=1)
            change = np.where(np.isfinite(change), change, 0)
            error += change + np.median(change)
        elif self.is_elementwise:
            # A small probability is often computed as 1 - p, with the absolute error of p.
            error += np.minimum(self.eps * np.exp(-terms), 1).sum(axis=1)
        log_densities = np.array([joint, terms.sum(axis=1)])
        log_densities[np.isnan(log_densities)] = -np.inf
        return log_densities[0], log_densities[1], ROUNDING_ULPS * error
