"""A sampler with an injected bug, and how its kernel becomes the arguments of a Subject."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

import pytest_mcmccheck as mc

from ..bym.single_site import metropolis_accept

type Array = NDArray[Any]
type SubjectKeywords = dict[str, Any]

CHAIN_COUNT = 16
WARM_UP_COUNT = 200
DRAW_COUNT = 2500


class Kind(StrEnum):
    """The kinds of bug that recur in public bug reports."""

    HASTINGS = "Hastings or Jacobian term"
    REDRAWING = "redrawing"
    STALE = "stale or overwritten state"
    IRREVERSIBLE = "irreversible move"
    MOMENTUM = "momentum"
    SIMULTANEOUS = "simultaneous updates"
    SHARED = "shared random numbers"
    TEMPERING = "tempering swap"
    DENSITY = "wrong density"
    SCALE = "scale for rate"
    STUCK = "stuck or periodic"
    DERIVATION = "conditional or gradient"


@dataclass(frozen=True)
class Fault:
    """A sampler with one injected bug, and its correct control.

    Attributes:
        name: Unique in the catalogue.
        kind: The kind of bug.
        description: The bug, in one sentence.
        check: One check that should detect it.
        make_keywords: Takes ``faulty``, and returns the keywords of an ``mc.Subject``.
    """

    name: str
    kind: Kind
    description: str
    check: str
    make_keywords: Callable[[bool], SubjectKeywords]

    def subject(self, *, faulty: bool = True) -> mc.Subject:
        """The faulty sampler, or else its correct control."""
        # The name seeds the subject's checks, so the measured table depends on this suffix.
        return mc.Subject(
            self.name if faulty else f"{self.name}-twin", **self.make_keywords(faulty)
        )

    def is_caught_by(self, result: mc.Result) -> bool:
        """Whether a correctness check failed it, or did not pass a stuck or periodic kernel.

        Such a kernel is invariant, so inconclusive is the right verdict on it.
        """
        if self.kind is Kind.STUCK and result.check == "invariance":
            return not result.passed
        return result.verdict is mc.Verdict.FAILED and result.check != "convergence"


@dataclass(frozen=True)
class Model:
    """A small model. Its functions take replicas, or chains, on a leading axis.

    Attributes:
        simulate: ``simulate(rng, n) -> (params, data)``.
        log_prob: ``log_prob(params, data)``, with one set of data or one for each replica.
        data: The one set of data that chains are run on.
        reference: The exact posterior of those data, where it is known.
    """

    simulate: Callable[[Generator, int], tuple[Any, Any]]
    log_prob: Callable[[Any, Any], Array]
    data: Any = None
    reference: Any = None


def inject_bug(kind: Kind, check: str) -> Callable[[Callable[[bool], SubjectKeywords]], Fault]:
    """Make a fault of ``make_keywords(faulty)``, whose docstring describes the bug."""
    return lambda make_keywords: _create_fault(make_keywords, kind, check, make_keywords)


def inject_kernel_bug(
    kind: Kind, model: Model, **extra: Any
) -> Callable[[Callable[..., Any]], Fault]:
    """Make a fault of ``step(faulty, rng, params, data)``, through ``make_kernel_keywords``."""

    def decorate(step: Callable[..., Any]) -> Fault:
        def make_keywords(faulty: bool) -> SubjectKeywords:
            return make_kernel_keywords(model, partial(step, faulty), **extra)

        return _create_fault(step, kind, "invariance", make_keywords)

    return decorate


def _create_fault(
    function: Callable[..., Any],
    kind: Kind,
    check: str,
    make_keywords: Callable[[bool], SubjectKeywords],
) -> Fault:
    description = (inspect.getdoc(function) or "").partition("\n")[0]
    return Fault(function.__name__.replace("_", "-"), kind, description, check, make_keywords)


def make_kernel_keywords(
    model: Model, step: Callable[..., Any], *, draws: int = DRAW_COUNT, thin: int = 1, **extra: Any
) -> SubjectKeywords:
    """The model's functions, the kernel, and a fit that runs the kernel from draws of the prior."""

    def fit(rng: Generator, data: Any) -> Any:
        start, _ = model.simulate(rng, CHAIN_COUNT)
        state = extra["init"](rng, start, data) if "init" in extra else start
        return run_chains(rng, step, state, data, extra.get("position"), draws=draws, thin=thin)

    return {**vars(model), "step": step, "fit": fit, "batched": True, **extra}


def run_chains(
    rng: Generator,
    step: Callable[..., Any],
    state: Any,
    data: Any,
    position: Callable[[Any], Any] | None = None,
    *,
    draws: int = DRAW_COUNT,
    thin: int = 1,
) -> Any:
    """The draws after warm-up, shaped ``(chain, draw, ...)``. ``step`` returns new arrays."""
    points = []
    for _ in range(WARM_UP_COUNT + draws):
        for _ in range(thin):
            state = step(rng, state, data)
        points.append(position(state) if position else state)
    points = points[WARM_UP_COUNT:]
    if isinstance(points[0], Mapping):
        return {name: np.stack([point[name] for point in points], axis=1) for name in points[0]}
    return np.stack(points, axis=1)


def select_rows(mask: Array, new: Array, old: Array) -> Array:
    """``new`` where ``mask`` is true and ``old`` elsewhere; ``mask`` covers the leading axes."""
    return np.where(mask.T, new.T, old.T).T


def accept_or_reject(rng: Generator, current: Array, proposal: Array, log_ratio: Array) -> Array:
    """The proposal with probability min(1, exp(log_ratio)), or else the current point."""
    return select_rows(metropolis_accept(rng, log_ratio), proposal, current)
