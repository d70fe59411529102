"""Property-based testing of code that computes a credible or predictive band."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core import context
from ...core.callbacks import get_signature
from ...core.errors import InputError
from ...core.findings import Assessment
from ...core.validation import resolve_setting
from ...strategies import BandExample
from ..shared.assertion import assertion
from .diagnosis import assess_counterexample, assess_power
from .domain import InputDomain
from .messages import TEMPLATES
from .properties import BandFunction
from .search import CounterexampleSearch


@assertion("band", TEMPLATES)
def assert_band_code(
    band: BandFunction,
    *,
    noise: Callable[..., Any] | None = None,
    model: Callable[..., Any] | None = None,
    samples: Any = None,
    x: Any = None,
    level: float | None = None,
    min_draws: int = 2,
    example: BandExample | None = None,
    alpha: float | None = None,
    rng: int | np.random.Generator | None = None,
) -> Assessment:
    """Fuzz code that computes a central credible or predictive band.

    Hypothesis generates posteriors, models, grids and levels. On each, ``band`` must not modify its
    inputs, and must return finite, ordered, nested edges inside the likelihood's support, with the
    nominal probability in each tail. Any standard quantile rule passes, and so does a random
    subsample of 100 draws or more. A tail probability that fails the pilot is retested.

    Args:
        band: ``band(rng, samples, model, x, level) -> (lower, upper)``, with ``samples`` shaped
            ``(draws, parameters)`` and ``model(x, *row)``.
        noise: For a predictive band, a function from the curves to a frozen SciPy distribution,
            such as ``scipy.stats.poisson``. A function of two arguments gets ``(curves, samples)``.
        model: The only model that ``band`` supports.
        samples: Draws for that model. Their rows are resampled into other sizes and shapes.
            By default the parameters lie around 1.
        x: The only grid that ``band`` supports.
        level: The only level that ``band`` supports.
        min_draws: The minimum number of rows that ``band`` supports.
        example: One example to test instead of a search, as a failure prints it.
        alpha: The family-wise type I error rate over all examples.
        rng: A seed or Generator for the search and for the ``rng`` argument of ``band``.

    Raises:
        InputError: A curve has more than 100,000 points, or ``samples`` more than 2,000 parameters.
    """
    alpha = resolve_setting("alpha", alpha)
    _validate_signature(band)
    if not isinstance(example, BandExample | None):
        raise InputError(f"example must be a BandExample, not {type(example).__name__}")
    domain = InputDomain(noise, model, samples, x, level, min_draws)
    search = CounterexampleSearch(band, domain, context.get_rng(rng), alpha)
    if counterexample := search.run(example):
        return assess_counterexample(search, counterexample)
    return assess_power(search, is_single_example=example is not None)


def _validate_signature(band: BandFunction) -> None:
    try:
        get_signature(band).bind(*range(5))
    except TypeError:
        raise InputError(
            "band must be a function of (rng, samples, model, x, level). Wrap other code, as in "
            "lambda rng, samples, model, x, level: my_band(samples, x)"
        ) from None
