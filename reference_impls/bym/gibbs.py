"""The Gibbs sampler: one sweep of its moves, and a whole run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.random import Generator

import pytest_mcmccheck as mc

from . import single_site
from .data import Data
from .graph import Array
from .joint import Tuning, iter_joint_rounds
from .model import Params, State
from .runs import create_draws, validate_run
from .warm_up import adapt_tuning, plan_windows, sample_initial_state

type Move = Callable[[Generator, State, Data], State]
type JointMoves = Callable[[Generator, State, Data, Tuning], Iterable[State]]


@dataclass(frozen=True)
class Sweep:
    """The moves of one sweep, in order. Each leaves the posterior invariant."""

    log_risks: Move = single_site.update_log_risks
    u: Move = single_site.update_u
    coefficients: Move = single_site.update_coefficients
    tau_u: Move = single_site.update_tau_u
    tau_v: Move = single_site.update_tau_v
    joint: JointMoves | None = iter_joint_rounds

    def __call__(self, rng: Generator, state: State, data: Data, tuning: Tuning) -> Iterable[State]:
        """The single-site moves, and then the state after each round of the joint ones."""
        for move in (self.log_risks, self.u, self.coefficients, self.tau_u, self.tau_v):
            state = move(rng, state, data)
        return self.joint(rng, state, data, tuning) if self.joint else [state]


FULL_SWEEP = Sweep()
PLAIN_SWEEP = Sweep(joint=None)


def step(
    rng: Generator,
    params: Params,
    data: Data,
    *,
    sweep: Sweep = FULL_SWEEP,
    tuning: Tuning | None = None,
) -> dict[str, Array]:
    """One sweep of every replica on the leading axis, each with its own counts if they differ."""
    tuning = tuning or Tuning.from_data(data)
    with _ignore_overflow():
        *_, last = sweep(rng, State.from_params(params), data, tuning)
    return last.to_params()


def fit_gibbs(
    rng: Generator | int,
    data: Data,
    *,
    chains: int = 16,
    tune: int = 120,
    draws: int = 600,
    thin: int = 1,
    sweep: Sweep = FULL_SWEEP,
) -> mc.Draws:
    """Sample the posterior with NumPy and SciPy, on any graph.

    Args:
        rng: A seed or Generator.
        data: The map, counts and priors.
        chains: How many chains to advance together. They share NumPy's overhead and pool their
            tuning, so many short chains cost less than a few long ones.
        tune: Warm-up transitions, which are dropped.
        draws: Draws to keep from each chain.
        thin: Transitions for each kept draw. Each is a round of the joint moves, or a plain sweep.
        sweep: The moves. ``PLAIN_SWEEP`` has the single-site moves alone, and mixes far slower.
    """
    validate_run(data, tune, chains=chains, draws=draws, thin=thin)
    rng = np.random.default_rng(rng)
    state, tuning = sample_initial_state(rng, data, chains), Tuning.from_data(data)
    with _ignore_overflow():
        for length in plan_windows(tune):
            history = _collect_states(_iter_states(rng, state, data, sweep, tuning), state, length)
            state = State(*(values[:, -1] for values in history))
            if sweep.joint:
                tuning = adapt_tuning(rng, history, data, tuning)
        thinned = islice(_iter_states(rng, state, data, sweep, tuning), thin - 1, None, thin)
        samples = _collect_states(thinned, state, draws)
    lp = np.array([State(*chain).log_density(data) for chain in zip(*samples, strict=True)])
    return create_draws(samples.to_params(), data, {"lp": lp}, thin)


def _ignore_overflow() -> np.errstate:
    """An extreme proposal may overflow. Its ratio is then -inf or NaN, and it is rejected."""
    return np.errstate(over="ignore", invalid="ignore")


def _iter_states(
    rng: Generator, state: State, data: Data, sweep: Sweep, tuning: Tuning
) -> Iterator[State]:
    """An infinite sequence of the states after each transition."""
    while True:
        states = sweep(rng, state, data, tuning)
        for state in states:
            yield state


def _collect_states(states: Iterator[State], template: State, draws: int) -> State:
    """The next states, shaped ``(chain, draw, ...)``."""
    samples = State(*(np.empty((len(values), draws, *values.shape[1:])) for values in template))
    for draw, state in enumerate(islice(states, draws)):
        for buffer, values in zip(samples, state, strict=True):
            buffer[:, draw] = values
    return samples
