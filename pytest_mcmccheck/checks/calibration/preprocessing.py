"""A refit's draws: aligned with the simulated parameters, and thinned to near independence."""

from dataclasses import replace

import numpy as np

from ...core.errors import InputError
from ...core.formatting import format_names
from ...core.parameters import Array, Layout, get_element_names
from ...draws.arrays import from_mapping
from ...draws.blockwise import map_blocks
from ...draws.container import Draws
from ...draws.convert import as_draws
from ...stats.autocorrelation import compute_ess
from ...stats.constancy import is_constant
from ...stats.ranks import compute_normal_scores

MAX_RANKED_DRAWS = 99
# A longer run is first thinned to about TARGET_DRAWS, with at least MIN_CHAIN_DRAWS in each chain.
TARGET_DRAWS, MIN_CHAIN_DRAWS = 1000, 100
MIN_DRAWS_FOR_ESS = 8


def align_draws(draws: Draws, layout: Layout, *, allow_missing: bool) -> Draws:
    """The draws of the simulated parameters, in the shapes that ``simulate`` gives them."""
    variables, labels = {}, {}
    positional = len(layout.shapes) == 1 == len(draws.variables) and (
        layout.is_single_array or draws.is_single_array
    )
    for name, shape in layout.shapes.items():
        elements = get_element_names(name, shape)
        if name in draws and (
            positional or not draws.is_single_array or name not in draws.variables
        ):
            values, names = draws[name], tuple(draws.names[i] for i in draws.positions[name])
        elif all(element in draws for element in elements):
            if not elements:
                continue
            values, names = np.stack([draws[element] for element in elements], axis=2), elements
        elif positional:
            (values,) = draws.variables.values()
            names = draws.names if layout.is_single_array else elements
        elif allow_missing:
            continue
        else:
            raise InputError(
                f"simulate returns {name!r}, but the fit has only {format_names(draws.names)}. "
                "Give both the same names, as in mc.as_draws(chain, names=[...])."
            )
        if _squeeze_shape(values.shape[2:]) not in (_squeeze_shape(shape), (len(elements),)):
            raise InputError(
                f"{name!r} has shape {shape} in simulate and {values.shape[2:]} in a draw of the "
                "fit, which must return (chain, draw, *shape), or name its axes with mc.as_draws"
            )
        variables[name], labels[name] = values.reshape(*values.shape[:2], *shape), names
    if not variables:
        raise InputError(f"the fit has none of the simulated {format_names(layout.names)}")
    aligned = from_mapping(variables, ("chain", "draw"), is_single_array=layout.is_single_array)
    return replace(aligned, labels=labels, walkers=draws.walkers)


def _squeeze_shape(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(size for size in shape if size != 1)


def thin_long_run(draws: Draws) -> Draws:
    """Thin a run that has far more draws than can be ranked, to make its ESS cheap to compute."""
    thin = min(draws.n_chains * draws.n_draws // TARGET_DRAWS, draws.n_draws // MIN_CHAIN_DRAWS)
    return as_draws(draws, thin=max(thin, 1))


def estimate_ess(draws: Draws) -> Array:
    """The smaller ESS of each quantity's normal scores and of their absolute values."""

    def estimate_block(series: Array) -> dict[str, Array]:
        # A constant integer may be a discrete point mass; any other constant is a stuck chain.
        constant_ess = np.where(series[:, 0, 0] % 1 == 0, np.nan, 1)
        ess: Array | int = max(draws.n_chains // draws.walkers, 2)
        if draws.n_draws >= MIN_DRAWS_FOR_ESS:
            scores = compute_normal_scores(series)
            both = compute_ess(np.concatenate([scores, np.abs(scores)]), draws.walkers)
            ess = np.fmin(*both.reshape(2, -1))
        return {"ess": np.where(is_constant(series, axis=(1, 2)), constant_ess, ess)}

    return map_blocks(draws, estimate_block)["ess"]


def select_independent_draws(draws: Draws, ess: Array) -> tuple[Array, Array, Array]:
    """Select draws two autocorrelation times apart, where the correlation is about 2%.

    Returns:
        The number selected for each quantity; the chain of each draw, in rotation; and its step,
        shaped (quantity, MAX_RANKED_DRAWS). Entries past a quantity's count are padding.
    """
    total = draws.n_chains * draws.n_draws
    spacing = np.maximum(2 * total / np.fmax(ess, 1) - 1, 1)
    counts = np.clip(total / spacing, 1, MAX_RANKED_DRAWS).astype(int)
    indices = np.arange(MAX_RANKED_DRAWS)
    # Counted from the end, where the initial transient is smallest.
    steps = draws.n_draws - 1 - indices * draws.n_draws // counts[:, None]
    return counts, indices % draws.n_chains, np.maximum(steps, 0)
