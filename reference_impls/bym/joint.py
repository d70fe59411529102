"""Joint updates of all parameters, in whitened coordinates.

Single-site moves mix slowly for two reasons. The data identify only the sum of u and v. And 200
values of v determine tau_v to within 10%, while its marginal posterior may vary severalfold,
so the two must move together, along a funnel.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator

from .data import Data
from .graph import Array
from .model import State
from .single_site import metropolis_accept
from .whitening import Whitening

# Proposals for the log precisions are a scale mixture of normals. The wide components keep a chain
# from getting stuck in a long tail, as when either field could explain the data.
SCALES, SCALE_WEIGHTS = np.array([1, 2, 4]), np.array([0.85, 0.11, 0.04])
# These proposals are centred on the current point, in case the tuned mean is inaccurate.
RANDOM_WALK_PROBABILITY = 0.05
# A longer step in a log precision is rejected without evaluation, since it could overflow.
MAX_LOG_STEP = 12.0


@dataclass(frozen=True, eq=False)
class Tuning:
    """The settings of the joint moves. Any values are valid that do not depend on the state.

    Attributes:
        log_risk_estimate: Each area's approximate log risk.
        proposal_mean: The approximate logs of tau_u and tau_v.
        proposal_cholesky: The lower Cholesky factor of the covariance of those two logs.
        leapfrog_steps: The number of steps in a Hamiltonian trajectory.
        rounds: How many times the joint moves run for each run of the single-site moves.
    """

    log_risk_estimate: Array
    proposal_mean: Array
    proposal_cholesky: Array
    leapfrog_steps: int
    rounds: int = 1

    @classmethod
    def from_data(cls, data: Data) -> Self:
        """Settings from the data and priors alone, with an estimate for each row of counts."""
        priors = data.priors
        means = [priors.tau_u_shape / priors.tau_u_rate, priors.tau_v_shape / priors.tau_v_rate]
        log_risk_estimate = np.log((data.counts + 0.5) / (data.expected + 0.5))
        return cls(log_risk_estimate, np.log(means), 0.5 * np.eye(2), leapfrog_steps=4)


class Position(NamedTuple):
    """The chains' states in both sets of coordinates, with the whitened log density."""

    whitening: Whitening
    whitened: Array
    state: State
    log_density: Array

    @classmethod
    def from_whitened(cls, whitening: Whitening, whitened: Array) -> Self:
        """The position with these whitened coordinates."""
        state = whitening.unwhiten(whitened)
        return cls(whitening, whitened, state, whitening.log_density(whitened, state))

    @classmethod
    def from_state(cls, rng: Generator, state: State, data: Data, tuning: Tuning) -> Self:
        """The position of a state."""
        whitening = Whitening(data, tuning.log_risk_estimate, state.tau_u, state.tau_v)
        whitened = whitening.whiten(rng, state)
        return cls(whitening, whitened, state, whitening.log_density(whitened, state))


def iter_joint_rounds(rng: Generator, state: State, data: Data, tuning: Tuning) -> Iterator[State]:
    """The state after each round of the two moves. The state is whitened only once."""
    position = Position.from_state(rng, state, data, tuning)
    for _ in range(tuning.rounds):
        proposal, log_ratio = propose_fields(rng, position, tuning.leapfrog_steps)
        position = _apply_metropolis(rng, position, proposal, log_ratio)
        proposal, log_ratio = propose_noncentred(rng, position, data, tuning)
        position = _apply_metropolis(rng, position, proposal, log_ratio)
        yield position.state


def propose_fields(rng: Generator, start: Position, leapfrog_steps: int) -> tuple[Position, Array]:
    """The end of a Hamiltonian trajectory, and the log of its acceptance ratio.

    This is split HMC. On a standard normal the exact flow rotates position into momentum, and π/2
    gives an independent draw. A momentum update in the middle of each step adds the non-Gaussian
    part of the density.
    """
    whitened, momentum = start.whitened, rng.standard_normal(start.whitened.shape)
    initial_log_density = start.log_density - np.vecdot(momentum, momentum) / 2
    angle = np.pi / 2 / leapfrog_steps
    for index in range(leapfrog_steps):
        whitened, momentum = _rotate(whitened, momentum, angle if index else angle / 2)
        momentum += angle * start.whitening.compute_force(whitened)
    whitened, momentum = _rotate(whitened, momentum, angle / 2)
    end = Position.from_whitened(start.whitening, whitened)
    return end, end.log_density - np.vecdot(momentum, momentum) / 2 - initial_log_density


def propose_noncentred(
    rng: Generator, start: Position, data: Data, tuning: Tuning
) -> tuple[Position, Array]:
    """New precisions at fixed whitened coordinates, and the log of their acceptance ratio."""
    taus, log_hastings = propose_precisions(rng, start.state, tuning)
    end = Position.from_whitened(Whitening(data, tuning.log_risk_estimate, *taus), start.whitened)
    return end, end.log_density - start.log_density + log_hastings


def propose_precisions(rng: Generator, state: State, tuning: Tuning) -> tuple[Array, Array]:
    """New values of tau_u and tau_v, as two rows, and the Hastings term for their logs."""
    current = compute_log_precisions(state)
    chain_count = len(current)
    scales = SCALES[np.searchsorted(SCALE_WEIGHTS[:-1].cumsum(), rng.random((chain_count, 1)))]
    steps = scales * rng.standard_normal((chain_count, 2)) @ tuning.proposal_cholesky.T
    is_random_walk = rng.random(chain_count) < RANDOM_WALK_PROBABILITY
    proposal = np.where(is_random_walk[:, None], current, tuning.proposal_mean) + steps
    reverse, forward = _compute_proposal_log_density(np.stack([current, proposal]), tuning)
    log_hastings = np.where(is_random_walk, 0, reverse - forward)
    is_in_range = abs(proposal - current).max(axis=1) < MAX_LOG_STEP
    proposal = np.where(is_in_range[:, None], proposal, current)
    return np.exp(proposal).T, np.where(is_in_range, log_hastings, -np.inf)


def compute_log_precisions(state: State) -> Array:
    """The logs of tau_u and tau_v, along a last axis."""
    return np.log(np.stack([state.tau_u, state.tau_v], axis=-1))


def _compute_proposal_log_density(points: Array, tuning: Tuning) -> Array:
    scores = (points - tuning.proposal_mean) @ np.linalg.inv(tuning.proposal_cholesky).T
    squares = np.vecdot(scores, scores)[..., None]
    return np.logaddexp.reduce(np.log(SCALE_WEIGHTS / SCALES**2) - squares / SCALES**2 / 2, axis=-1)


def _rotate(whitened: Array, momentum: Array, angle: float) -> tuple[Array, Array]:
    cos, sin = math.cos(angle), math.sin(angle)
    return cos * whitened + sin * momentum, cos * momentum - sin * whitened


def _apply_metropolis(rng: Generator, old: Position, new: Position, log_ratio: Array) -> Position:
    """The proposal, overwritten with the old position in the chains that reject it."""
    rejected = np.flatnonzero(~metropolis_accept(rng, log_ratio))
    pairs = [(new.whitened, old.whitened), (new.log_density, old.log_density)]
    pairs += zip(new.state, old.state, strict=True)
    if new.whitening is not old.whitening:
        pairs += zip(new.whitening.get_arrays(), old.whitening.get_arrays(), strict=True)
    for proposed, current in pairs:
        if proposed is not current:
            proposed[rejected] = current[rejected]
    return new
