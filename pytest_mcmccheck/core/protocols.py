"""The signatures of users' functions. A point is an array, or a dict of arrays."""

from typing import Any, Protocol

from numpy.random import Generator


class LogProb(Protocol):
    """The log density of a point up to a constant. It may take the data as a second argument."""

    def __call__(self, params: Any, /, *data: Any, **keywords: Any) -> Any: ...


class Gradient(Protocol):
    """The gradient of the log density, in the form of ``params``."""

    def __call__(self, params: Any, /, *data: Any, **keywords: Any) -> Any: ...


class Simulate(Protocol):
    """``(params, data)`` from the prior. A batched one takes the number of replicas too."""

    def __call__(self, rng: Generator, /, *replica_count: Any, **keywords: Any) -> Any: ...


class Step(Protocol):
    """The state after one transition of a kernel."""

    def __call__(self, rng: Generator, state: Any, data: Any, /) -> Any: ...


class Init(Protocol):
    """A kernel's own state at the point ``params``."""

    def __call__(self, rng: Generator, params: Any, data: Any, /) -> Any: ...


class Position(Protocol):
    """The point of a kernel's own state."""

    def __call__(self, state: Any, /) -> Any: ...


class Fit(Protocol):
    """A whole run on ``data`` without its warm-up, in any form that ``as_draws`` takes."""

    def __call__(self, rng: Generator, data: Any, /) -> Any: ...


class Refit(Protocol):
    """A new, independent run on the same data."""

    def __call__(self, rng: Generator, /) -> Any: ...
