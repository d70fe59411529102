"""Coordinates in which the coefficients, u and v are nearly independent standard normals.

Replace each area's Poisson log likelihood by its quadratic expansion at an estimated log risk.
Given the two precisions the posterior is then normal, and factors as

    p(coefficients) · p(u | coefficients) · p(v | coefficients, u).

Standardising each factor gives the whitened coordinates. They are only a change of variables:
moves are accepted by the true density, so a poor estimate costs speed and never correctness.
"""

import numpy as np
from numpy.random import Generator

from .banded import BandedFactor
from .data import Data
from .graph import Array
from .model import State

# Added to diagonals, relative to their size, so that rounding cannot break a factorisation.
JITTER = 1e-10
# A log risk's excess over its estimate is clipped here, which keeps the gradient finite.
MAX_FORCE_OFFSET = 20.0


class Whitening:
    """The map between states and whitened coordinates, at each chain's precisions.

    Whitened coordinates are shaped ``(chains, coefficients + 2 · areas)``.
    """

    def __init__(self, data: Data, log_risk_estimate: Array, tau_u: Array, tau_v: Array) -> None:
        self._data, self._estimate, self._taus = data, log_risk_estimate, (tau_u, tau_v)
        # The quadratic is slope · log_risk − curvature · log_risk² / 2.
        self._curvature = data.expected * np.exp(log_risk_estimate)
        self._slope = data.counts - self._curvature * (1 - log_risk_estimate)
        self._v_precision = tau_v[:, None] + self._curvature
        self._v_sd = self._v_precision**-0.5
        # Integrating v out leaves this fraction of each quadratic for the other parameters.
        self._weight = tau_v[:, None] / self._v_precision
        self._factor_u(tau_u)
        self._factor_coefficients()
        self._log_jacobian = self._compute_log_jacobian()

    def _factor_u(self, tau_u: Array) -> None:
        graph = self._data.graph
        added_diagonal = self._weight * self._curvature + JITTER * tau_u[:, None] * graph.degrees
        self._factor = BandedFactor(graph, tau_u, added_diagonal)
        # In whitened coordinates, a zero sum means orthogonality to one vector per component.
        normal = self._factor.solve(np.ones_like(added_diagonal))
        self._constraint_norms = np.sqrt(graph.component_sums(normal**2))
        self._normal = normal / graph.expand_to_areas(self._constraint_norms)

    def _factor_coefficients(self) -> None:
        design, slope = self._data.design, self._weight * self._slope
        weighted = design.T[:, None] * (self._weight * self._curvature)
        solved = self._project_u(self._factor.solve(np.concatenate([[slope], weighted])))
        # The mean of whitened u is _u_mean − coefficients · _u_shift.
        self._u_mean, self._u_shift = solved[0], solved[1:].swapaxes(0, 1)
        precision = weighted.swapaxes(0, 1) @ design + np.diag(self._data.coefficient_precisions)
        precision *= 1 + JITTER * np.eye(design.shape[1])
        self._cholesky = np.linalg.cholesky(precision - self._u_shift @ self._u_shift.mT)
        self._inverse_cholesky = np.linalg.inv(self._cholesky)
        linear_term = slope @ design - _matvec(self._u_shift, self._u_mean)
        self._coefficient_mean = _matvec(self._inverse_cholesky, linear_term)

    def get_arrays(self) -> tuple[Array, ...]:
        """Everything that depends on the precisions, with the chains on the leading axis."""
        v_arrays = self._v_precision, self._v_sd, self._weight
        u_arrays = self._u_mean, self._u_shift, *self._factor.get_arrays()
        u_arrays += self._constraint_norms, self._normal
        coefficient_arrays = self._cholesky, self._inverse_cholesky, self._coefficient_mean
        return *self._taus, *v_arrays, *u_arrays, *coefficient_arrays, self._log_jacobian

    def whiten(self, rng: Generator, state: State) -> Array:
        """The state's whitened coordinates. Those that u's constraint leaves unused are drawn."""
        graph = self._data.graph
        noise = rng.standard_normal(self._constraint_norms.shape)
        auxiliary = self._normal * graph.expand_to_areas(noise)
        parts = (
            _matvec(self._cholesky.mT, state.coefficients) - self._coefficient_mean,
            self._factor.multiply_transposed(state.u)
            - self._compute_u_mean(state.coefficients)
            + auxiliary,
            (state.v - self._compute_v_mean(state.log_risk(self._data) - state.v)) / self._v_sd,
        )
        return np.concatenate(parts, axis=1)

    def unwhiten(self, whitened: Array) -> State:
        """The state at these whitened coordinates."""
        coefficients, u, v, _ = self._compute_effects(whitened)
        # Centring removes only rounding error, which would otherwise give an island a tiny u.
        return State(coefficients, *self._taus, self._data.graph.centre_components(u), v)

    def log_density(self, whitened: Array, state: State) -> Array:
        """The true log density of whitened coordinates and log precisions, given their state."""
        _, whitened_u, _ = self._split_coordinates(whitened)
        auxiliary = self._data.graph.component_sums(self._normal * whitened_u)
        log_density = state.log_density(self._data) - np.vecdot(auxiliary, auxiliary) / 2
        return log_density + self._log_jacobian

    def compute_force(self, whitened: Array) -> Array:
        """The gradient, in whitened coordinates, of the log likelihood minus its quadratic."""
        offset = np.minimum(self._compute_effects(whitened)[-1] - self._estimate, MAX_FORCE_OFFSET)
        log_risk_gradient = self._curvature * (offset - np.expm1(offset))
        marginal_gradient = self._weight * log_risk_gradient
        u_gradient = self._project_u(self._factor.solve(marginal_gradient))
        coefficient_gradient = marginal_gradient @ self._data.design
        coefficient_gradient -= _matvec(self._u_shift, u_gradient)
        parts = (
            _matvec(self._inverse_cholesky, coefficient_gradient),
            u_gradient,
            self._v_sd * log_risk_gradient,
        )
        return np.concatenate(parts, axis=1)

    def _compute_log_jacobian(self) -> Array:
        return (
            np.log(self._taus[0] * self._taus[1])
            - np.log(self._cholesky.diagonal(axis1=1, axis2=2)).sum(axis=1)
            - self._factor.log_determinant()
            - np.log(self._constraint_norms).sum(axis=1)
            + np.log(self._v_sd).sum(axis=1)
        )

    def _compute_effects(self, whitened: Array) -> tuple[Array, Array, Array, Array]:
        """The coefficients, u, v and the log risks."""
        whitened_coefficients, whitened_u, whitened_v = self._split_coordinates(whitened)
        coefficients = _matvec(
            self._inverse_cholesky.mT, whitened_coefficients + self._coefficient_mean
        )
        whitened_u = self._project_u(whitened_u) + self._compute_u_mean(coefficients)
        u = self._factor.solve(whitened_u, transposed=True)
        offset = np.dot(coefficients, self._data.design.T) + u
        v = self._compute_v_mean(offset) + self._v_sd * whitened_v
        return coefficients, u, v, offset + v

    def _compute_u_mean(self, coefficients: Array) -> Array:
        return self._u_mean - _matvec(self._u_shift.mT, coefficients)

    def _compute_v_mean(self, offset: Array) -> Array:
        return (self._slope - self._curvature * offset) / self._v_precision

    def _project_u(self, whitened_u: Array) -> Array:
        graph = self._data.graph
        projections = graph.component_sums(self._normal * whitened_u)
        return whitened_u - self._normal * graph.expand_to_areas(projections)

    def _split_coordinates(self, whitened: Array) -> tuple[Array, Array, Array]:
        size = len(self._data.graph)
        return whitened[:, : -2 * size], whitened[:, -2 * size : -size], whitened[:, -size:]


def _matvec(matrices: Array, vectors: Array) -> Array:
    """Each chain's matrix times its vector."""
    return np.einsum("cij,cj->ci", matrices, vectors)
