"""Initial states, and adaptation of the joint moves during warm-up."""

from collections.abc import Callable
from dataclasses import replace
from itertools import batched

import numpy as np
from numpy.random import Generator

from .data import Data
from .graph import Array
from .joint import Position, Tuning, compute_log_precisions, propose_fields, propose_noncentred
from .model import State

LEAPFROG_STEP_CHOICES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
TARGET_ACCEPTANCE = 0.85
# The rounds in a sweep rise from 1 to MAX_ROUNDS over this range of the joint acceptance rate.
ACCEPTANCE_RANGE, MAX_ROUNDS = (0.65, 0.8), 10
TRIAL_STATE_COUNT, PROPOSALS_PER_STATE = 16, 3
MIN_WINDOW_SWEEPS = 20


def sample_initial_state(rng: Generator, data: Data, chains: int) -> State:
    """Initial states near the raw risks, with precisions overdispersed (1 to 1,000) for R-hat."""
    raw_log_risks = Tuning.from_data(data).log_risk_estimate
    noisy = raw_log_risks + rng.standard_normal((chains, len(raw_log_risks))) / np.sqrt(
        data.counts + 1
    )
    coefficients = np.zeros((chains, data.design.shape[1]))
    coefficients[:, 0] = noisy.mean(axis=1)
    u = data.graph.centre_components(noisy) * rng.random((chains, 1))
    tau_u, tau_v = 10 ** rng.uniform(0, 3, (2, chains))
    return State(coefficients, tau_u, tau_v, u, noisy - coefficients[:, :1] - u)


def plan_windows(sweeps: int) -> list[int]:
    """The lengths of the adaptation windows, which double."""
    if sweeps < 2 * MIN_WINDOW_SWEEPS:
        return [sweeps] if sweeps else []
    return [*plan_windows(sweeps // 2), sweeps - sweeps // 2]


def adapt_tuning(rng: Generator, history: State, data: Data, tuning: Tuning) -> Tuning:
    """Settings fitted to the states of one window, which are shaped ``(chain, sweep, ...)``."""
    if history.tau_u.shape[1] < MIN_WINDOW_SWEEPS:
        return tuning
    states = State(*(values.reshape(-1, *values.shape[2:]) for values in history))
    log_precisions = compute_log_precisions(states)
    tuning = replace(
        tuning,
        log_risk_estimate=np.log(np.exp(states.log_risk(data)).mean(axis=0)),
        proposal_mean=log_precisions.mean(axis=0),
        proposal_cholesky=np.linalg.cholesky(np.cov(log_precisions.T) + 1e-6 * np.eye(2)),
    )
    trial_indices = rng.integers(len(log_precisions), size=TRIAL_STATE_COUNT)

    def estimate_acceptance(propose: Callable[..., tuple[Position, Array]], *args: object) -> float:
        log_ratios: list[float] = []
        # Each state needs a banded factor, so a trial holds no more states than the run has chains.
        for batch in batched(trial_indices, len(history.tau_u), strict=False):
            trial_states = State(*(values[list(batch)] for values in states))
            start = Position.from_state(rng, trial_states, data, tuning)
            for _ in range(PROPOSALS_PER_STATE):
                log_ratios.extend(propose(rng, start, *args)[1])
        return np.nan_to_num(np.exp(np.minimum(log_ratios, 0))).mean()

    for leapfrog_steps in LEAPFROG_STEP_CHOICES:
        field_acceptance = estimate_acceptance(propose_fields, leapfrog_steps)
        if field_acceptance > TARGET_ACCEPTANCE:
            break
    acceptance = min(field_acceptance, estimate_acceptance(propose_noncentred, data, tuning))
    rounds = np.interp(acceptance, ACCEPTANCE_RANGE, (1, MAX_ROUNDS))
    return replace(tuning, leapfrog_steps=leapfrog_steps, rounds=int(rounds))
