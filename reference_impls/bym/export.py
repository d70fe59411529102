"""A fit as ArviZ's container."""

from importlib.util import find_spec
from typing import Any

import numpy as np

import pytest_mcmccheck as mc

from .data import Data
from .pointwise import log_likelihood
from .runs import AREA_VARIABLES, validate_fit


def to_arviz(draws: mc.Draws, data: Data, *, integrated: bool = False) -> Any:
    """The fit as a ``DataTree`` with ArviZ's groups.

    It has the posterior, sampler statistics, pointwise log likelihood, counts and expected counts,
    with the area ids as the coordinate ``area``. ``integrated`` is as for :func:`log_likelihood`.
    """
    validate_fit(draws, data)
    if not find_spec("arviz"):
        raise ModuleNotFoundError("to_arviz needs ArviZ: pip install arviz")
    groups = {
        "posterior": {name: values.copy() for name, values in draws.variables.items()},
        "sample_stats": {
            name: _thin_statistic(name, values, draws) for name, values in draws.stats.items()
        },
        "log_likelihood": {"counts": log_likelihood(draws.variables, data, integrated=integrated)},
        "observed_data": {"counts": data.counts.astype(int)},
        "constant_data": {"expected": data.expected.copy()},
    }
    import arviz

    dims = {name: ["area"] for name in (*AREA_VARIABLES, "counts", "expected")}
    return arviz.from_dict(groups, coords={"area": list(data.graph.ids)}, dims=dims)


def _thin_statistic(name: str, values: Any, draws: mc.Draws) -> Any:
    """A statistic for each kept draw. A flag is set if any transition up to the next had it."""
    starts = np.arange(draws.n_draws) * (draws.thin if values.shape[1] > draws.n_draws else 1)
    if name in ("diverging", "reached_max_treedepth"):
        return np.logical_or.reduceat(values, starts, axis=1)
    return values[:, starts]
