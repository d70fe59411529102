"""Curve models, and the grids, levels and count rates at which to evaluate them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from ..core.callbacks import get_signature
from ..core.parameters import Array
from .recipes import Recipe, choose_from


@dataclass(frozen=True, repr=False)
class CurveModel(Recipe):
    """A function ``model(x, *row)`` that broadcasts.

    With positive parameters and an x of 0 or more, its values are finite and not negative, and
    they grow in proportion when its ``amplitudes`` do.

    Attributes:
        name: Its key in ``MODELS``.
        formula: The function as text.
        function: The function.
        amplitudes: The indices in a row of the parameters that scale the curve.
    """

    name: str
    formula: str
    function: Callable[..., Array]
    amplitudes: tuple[int, ...]

    @property
    def parameters(self) -> int:
        """The length of a row."""
        return len(get_signature(self.function).parameters) - 1

    def __call__(self, x: Array, *row: float | Array) -> Array:
        """The curve at ``x``."""
        return self.function(x, *row)

    def __repr__(self) -> str:
        return f"MODELS[{self.name!r}]"


MODELS = {
    model.name: model
    for model in (
        CurveModel("proportional", "a * x", lambda x, a: a * x, (0,)),
        CurveModel("line", "a + b * x", lambda x, a, b: a + b * x, (0, 1)),
        CurveModel(
            "decay", "a * exp(-x / b) + c", lambda x, a, b, c: a * np.exp(-x / b) + c, (0, 2)
        ),
        CurveModel(
            "wave", "a * (1.5 + sin(b * x))", lambda x, a, b: a * (1.5 + np.sin(b * x)), (0,)
        ),
    )
}

GRIDS = (
    (1.0,),
    (1.0, 2.0),
    (0.0, 1.0, 2.0),
    (0.5, 1.0, 2.0, 4.0, 8.0),
    (3.0, 1.0, 2.0),
    (1.0, 1.0, 2.0),
    (0.001, 1.0, 100.0),
    (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0),
)


def curve_models() -> st.SearchStrategy[CurveModel]:
    """Linear, decaying and oscillating models of one to three parameters."""
    return choose_from(list(MODELS.values()))


def grids() -> st.SearchStrategy[Array]:
    """Short arrays of x from 0 up: single, even, uneven, unsorted and with repeats."""
    return choose_from(GRIDS).map(np.array)


def levels() -> st.SearchStrategy[float]:
    """Common levels from 0.5 to 0.99, including one that is not an integer percentage."""
    return choose_from((0.95, 0.9, 0.5, 0.68, 0.8, 0.99, 0.6827, 0.89))


def count_rates() -> st.SearchStrategy[float]:
    """Expected counts from 0.001 to 1,000. Half are 1 or less, and so far from normal."""
    return choose_from((1, 10, 100, 0.1, 3, 1000, 0.01, 0.001))
