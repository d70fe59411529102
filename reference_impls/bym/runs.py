"""What the two samplers share: validation of a run, and the form of its draws."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np

import pytest_mcmccheck as mc

from .data import Data
from .graph import Array
from .model import Params, risk

AREA_VARIABLES = ("u", "v", "risk")


def validate_run(data: Data, tune: int, **sizes: int) -> None:
    """Validate the data and the lengths of a run."""
    if not isinstance(data, Data):
        raise mc.InputError(f"data must be a bym.Data, not a {type(data).__name__}")
    if data.counts.ndim > 1:
        raise mc.InputError(f"a fit takes one count for each area, not {data.counts.shape}")
    for name, value in {"tune": tune, **sizes}.items():
        minimum = 0 if name == "tune" else 1
        if not isinstance(value, Integral) or value < minimum:
            raise mc.InputError(f"{name} must be an integer of {minimum} or more, not {value!r}")


def validate_fit(draws: mc.Draws, data: Data) -> None:
    """Raise unless ``draws`` are a fit of ``data``."""
    if not (isinstance(draws, mc.Draws) and "risk" in draws and isinstance(data, Data)):
        raise mc.InputError(
            "draws must come from fit_gibbs or fit_nuts, and data must be their bym.Data"
        )
    recorded, current = draws.inputs, mc.as_draws(draws, inputs=_get_inputs(data)).inputs
    for name, value in recorded.items():
        if name == "graph":
            is_equal = vars(value) == vars(current[name])
        else:
            is_equal = np.array_equal(value, current[name])
        if not is_equal:
            raise mc.InputError(f"these draws are a fit of other data: see its {name}")
    if ("beta" in draws) != bool(data.covariates.size):
        raise mc.InputError("these draws are a fit of other data: see its covariates")


def _get_inputs(data: Data) -> dict[str, object]:
    inputs = {"graph": data.graph, "counts": data.counts, "expected": data.expected}
    return inputs | {"covariates": data.covariates} if data.covariates.size else inputs


def create_draws(params: Params, data: Data, stats: Mapping[str, Array], thin: int) -> mc.Draws:
    """Draws of the parameters and risks, named by area id, with a record of the fit's inputs."""
    variables = {**params, "risk": risk(params, data)}
    draws = mc.as_draws(variables, axes=("chain", "draw"), inputs=_get_inputs(data))
    area_labels = {
        name: tuple(f"{name}[{area}]" for area in data.graph.ids) for name in AREA_VARIABLES
    }
    labels = {**draws.labels, **area_labels}
    # u sums to zero in each component, so an island's is always 0.
    constants = tuple(f"u[{area}]" for area in data.graph.islands)
    return replace(draws, labels=labels, stats=stats, thin=thin, constants=constants)
