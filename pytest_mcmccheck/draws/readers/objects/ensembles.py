"""Readers of emcee and zeus. A run is one ensemble. Blobs are not parameters, and are omitted."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ....core.errors import InputError
from ....core.parameters import DEFAULT_VARIABLE_NAME, Array
from ...arrays import from_array, from_mapping
from ...container import Draws
from ...limits import validate_shapes


def convert_ensemble(chain: Array, log_prob: Array) -> Draws:
    """Return the draws in arrays with the leading axes (draw, walker)."""
    return replace(from_array(chain, ("draw", "walker")), stats={"lp": log_prob.T})


def read_emcee_backend(backend: Any) -> Draws:
    if not backend.initialized or backend.iteration == 0:
        raise InputError("the emcee sampler has stored no steps; call run_mcmc first")
    validate_shapes([(int(backend.iteration), *map(int, backend.shape))], 2)
    return convert_ensemble(backend.get_chain(), backend.get_log_prob())


def read_emcee_sampler(sampler: Any) -> Draws:
    """Return the chain and its log density. With ``parameter_names``, points are dicts."""
    draws = read_emcee_backend(sampler.backend)
    if not sampler.params_are_named:
        return replace(draws, log_prob=partial(_compute_log_prob, sampler))
    chain = draws[DEFAULT_VARIABLE_NAME]
    arrays = {name: chain[..., index] for name, index in sampler.parameter_names.items()}
    log_prob = partial(_compute_named_log_prob, sampler)
    return replace(from_mapping(arrays, ("walker", "draw")), stats=draws.stats, log_prob=log_prob)


def reject_emcee_state(_state: Any) -> NoReturn:
    raise InputError("run_mcmc returns only the walkers' last positions; pass the sampler itself")


def read_zeus_sampler(sampler: Any) -> Draws:
    if not sampler.samples.initialised or not sampler.samples.index:
        raise InputError("the zeus sampler has stored no steps; call run_mcmc first")
    draws = convert_ensemble(sampler.get_chain(), sampler.get_log_prob())
    return replace(draws, log_prob=partial(_compute_log_prob, sampler))


def _compute_named_log_prob(sampler: Any, batch: Mapping[str, Array]) -> Array:
    points = np.empty((len(next(iter(batch.values()))), sampler.ndim))
    for name, index in sampler.parameter_names.items():
        points[:, index] = batch[name]
    return _compute_log_prob(sampler, points)


def _compute_log_prob(sampler: Any, points: Array) -> Array:
    # The run's pool is usually closed by now. emcee maps with pool, and zeus with distribute.
    serial_sampler = copy(sampler)
    serial_sampler.pool, serial_sampler.distribute = None, map
    return serial_sampler.compute_log_prob(points)[0]
