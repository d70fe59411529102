"""A map of the fitted risks of the bundled counties. It needs the ``report`` extra."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

import pytest_mcmccheck as mc

from .data import Data
from .graph import format_ids
from .model import risk
from .northeast import get_fixture_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.path import Path

MAX_DRAWS = 4000
# The length of a degree of longitude relative to one of latitude, in the middle of the map.
LONGITUDE_SCALE = np.cos(np.radians(43))


def risk_map(draws: Any, data: Data) -> Figure:
    """Each county's raw ratio, posterior mean risk, and probability of a risk above 1.

    Args:
        draws: A fit of ``data``, in any form that ``mc.as_draws`` takes.
        data: Data on the bundled counties, or on some of them, named by FIPS code.
    """
    from matplotlib.collections import PathCollection
    from matplotlib.colors import LogNorm, Normalize
    from matplotlib.figure import Figure

    outlines = _read_outlines()
    if unknown := [str(name) for name in data.graph.ids if str(name) not in outlines]:
        raise mc.InputError(f"risk_map draws the bundled counties only, not {format_ids(unknown)}")
    fit = mc.as_draws(draws)
    thin = min(fit.n_draws, -(-fit.n_chains * fit.n_draws // MAX_DRAWS))
    params: Any = mc.as_draws(fit, thin=thin).params()
    risks = risk(params, data)
    mean = risks.mean(axis=0)
    max_ratio = max(1.1, mean.max(), 1 / mean.min())
    ratio_norm = LogNorm(1 / max_ratio, max_ratio)
    maps = {
        "observed ÷ expected": (
            np.clip(data.counts / data.expected, 1 / max_ratio, max_ratio),
            ratio_norm,
        ),
        "posterior mean risk": (mean, ratio_norm),
        "probability that the risk is above 1": ((risks > 1).mean(axis=0), Normalize(0, 1)),
    }
    paths = [outlines[str(name)] for name in data.graph.ids]
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    for axes, (title, (values, norm)) in zip(figure.subplots(1, 3), maps.items(), strict=True):
        colours = "RdBu_r" if norm is ratio_norm else "PuOr_r"
        counties = PathCollection(paths, cmap=colours, norm=norm, edgecolor="0.45", linewidth=0.25)
        counties.set_array(values)
        axes.add_collection(counties)
        axes.update_datalim(np.vstack([path.vertices for path in paths]))
        axes.autoscale_view()
        axes.set_aspect(1 / LONGITUDE_SCALE)
        axes.set_axis_off()
        axes.set_title(title, fontsize=9.5)
        colorbar = figure.colorbar(counties, location="bottom", shrink=0.7, pad=0.01)
        ticks = [1 / max_ratio, 1, max_ratio] if norm is ratio_norm else [0, 0.5, 1]
        colorbar.set_ticks(ticks, labels=[f"{tick:.2g}" for tick in ticks], fontsize=9)
        colorbar.minorticks_off()
    return figure


def _read_outlines() -> dict[str, Path]:
    """The rings of each county as one path, by FIPS code."""
    from matplotlib.path import Path

    outlines = {}
    for county in json.loads(get_fixture_path("northeast.geojson").read_bytes())["features"]:
        shape = county["geometry"]
        polygons = [shape["coordinates"]] if shape["type"] == "Polygon" else shape["coordinates"]
        rings = (Path(ring, closed=True) for polygon in polygons for ring in polygon)
        outlines[county["properties"]["fips"]] = Path.make_compound_path(*rings)
    return outlines
