"""Sampler statistics, under one set of names."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.parameters import Array, as_real_array
from ..container import Draws
from .tables.column_roles import is_integer_valued

# Each statistic's names in PyMC, nutpie, NumPyro, BlackJAX, Stan and Turing.jl.
SPELLINGS = {
    "diverging": ("diverging", "divergent", "is_divergent", "divergent__", "n_divergent__"),
    "tree_depth": ("tree_depth", "depth", "treedepth", "treedepth__", "tree_depth__"),
    "reached_max_treedepth": (
        "reached_max_treedepth",
        "maxdepth_reached",
        "reached_max_tree_depth",
    ),
    "energy": ("energy", "energy__"),
    "lp": ("lp", "logp", "model_logp", "lp__", "logjoint__", "log_density__"),
}
STATISTIC_BY_SPELLING = {
    spelling: statistic for statistic, spellings in SPELLINGS.items() for spelling in spellings
}
DEPTH_LIMIT_NAMES = ("max_depth", "max_treedepth", "max_tree_depth")
GROUP_PREFIX = re.compile(r"^(sample_stats|hmc_state)[./_]")


def normalize_statistics(
    arrays: Mapping[str, Any], max_depth: int | None = None
) -> dict[str, Array]:
    """Return the statistics that checks use, under standard names, from (chain, draw) ``arrays``.

    A compound step adds an axis for its samplers. A transition then diverges if any of them does,
    and each keeps its own energy. ``max_depth`` is the tree-depth limit, if it is known.
    """
    stats = {}
    for statistic, spellings in SPELLINGS.items():
        if spelling := next((name for name in spellings if name in arrays), None):
            values = as_real_array(arrays[spelling], f"the sampler statistic {spelling!r}")
            sampler_axes = () if statistic == "energy" else tuple(range(2, values.ndim))
            stats[statistic] = np.fmax.reduce(values, axis=sampler_axes)
    if max_depth is not None and "tree_depth" in stats:
        stats.setdefault("reached_max_treedepth", stats["tree_depth"] >= max_depth)
    return stats


def extract_statistics(draws: Draws) -> Draws:
    """Return ``draws`` with the variables that are sampler statistics moved to ``stats``."""
    matches: dict[str, tuple[str, str]] = {}
    for name, values in draws.variables.items():
        spelling = GROUP_PREFIX.sub("", name.lower())
        statistic = STATISTIC_BY_SPELLING.get(spelling)
        if statistic and statistic not in draws.stats and _is_statistic(spelling, values):
            matches.setdefault(statistic, (name, spelling))
    has_divergences = "diverging" in matches or "diverging" in draws.stats
    stats, variables = {}, dict(draws.variables)
    for statistic, (name, spelling) in matches.items():
        if spelling != "energy" or has_divergences:
            stats[statistic] = variables[name]
        # These may be a model's own quantities, so they are checked in both roles.
        is_ambiguous = spelling == "energy" or (statistic == "tree_depth" and not has_divergences)
        if not is_ambiguous:
            del variables[name]
    if not stats or not variables:
        return draws
    return replace(
        draws,
        variables=variables,
        labels={name: draws.labels[name] for name in variables},
        stats={**draws.stats, **normalize_statistics(stats)},
    )


def get_depth_limit(attributes: Mapping[str, Any]) -> int | None:
    """Return the limit in a fit's attributes. From Stan's files ArviZ keeps a string per chain."""
    limits = [str(x) for name in DEPTH_LIMIT_NAMES for x in np.ravel(attributes.get(name, []))]
    return min((int(limit) for limit in limits if limit.isdecimal()), default=None)


def _is_statistic(spelling: str, values: Array) -> bool:
    statistic = STATISTIC_BY_SPELLING[spelling]
    # As a quantity, a log density is checked for mixing as well as for NaN.
    if statistic == "lp" or spelling == "depth":
        return False
    if statistic == "energy":
        return values.ndim == 2
    recorded = values[~np.isnan(values)]
    if statistic == "tree_depth":
        return is_integer_valued(recorded)
    return bool(np.isin(recorded, (0, 1)).all())
