"""The ECDF difference plot of the ranks in a simultaneous envelope, above their histogram."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.parameters import Array
from ..plotting.canvas import BLUE, GREY, PALE_GREY, RED, add_legend, escape_label
from ..plotting.histograms import FILLED
from .diagnosis import RANK_BIN_COUNT
from .refit import LOG_DENSITY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PANELS = 3
ENVELOPE_LEVEL = 0.99
ENVELOPE_REPLICATES = 4000
HISTOGRAM_BIN_COUNT = 10


@dataclass(frozen=True)
class RankPlotData:
    """The number of simulations, and the binned ranks of each plotted quantity."""

    simulations: int
    rank_counts: dict[str, Array]


def extract_plot_data(metrics: Mapping[str, Any]) -> RankPlotData:
    """The most significant quantities, with the log density last."""
    counts = metrics["rank_counts"]
    names = sorted([*counts][:MAX_PANELS], key=LOG_DENSITY.__eq__)
    return RankPlotData(metrics["simulations"], {name: counts[name] for name in names})


def draw(figure: Figure, data: RankPlotData) -> None:
    """Draw one column for each quantity."""
    edges = np.linspace(0, 1, RANK_BIN_COUNT + 1)
    envelope = compute_envelope(data.simulations, RANK_BIN_COUNT)
    figure.set_figheight(4)
    grid = figure.subplots(
        2, len(data.rank_counts), sharex=True, sharey="row", squeeze=False, height_ratios=[2, 1]
    )
    for (top, bottom), (name, counts) in zip(grid.T, data.rank_counts.items(), strict=True):
        difference = _compute_ecdf_difference(counts)
        label = f"{ENVELOPE_LEVEL:.0%} simultaneous envelope"
        top.fill_between(edges, -envelope, envelope, color=PALE_GREY, label=label)
        top.axhline(0, color=GREY, linewidth=0.8)
        top.plot(edges, difference, color=BLUE, label=f"ranks of {data.simulations:,} simulations")
        if (outside := np.abs(difference) > envelope).any():
            top.plot(edges[outside], difference[outside], ".", color=RED, label="outside")
        top.set_title(escape_label(name))
        bottom.stairs(
            counts.reshape(HISTOGRAM_BIN_COUNT, -1).sum(axis=1),
            np.linspace(0, 1, HISTOGRAM_BIN_COUNT + 1),
            **FILLED,
        )
        expected_count = data.simulations / HISTOGRAM_BIN_COUNT
        bottom.axhline(expected_count, color=GREY, linestyle="--", linewidth=0.8)
        bottom.set_xlabel("rank of the true value among the draws")
    grid[0, 0].set_ylabel("ECDF − uniform")
    grid[1, 0].set_ylabel("simulations")
    add_legend(figure)


def compute_envelope(simulations: int, bin_count: int) -> Array:
    """The half-width at each bin edge of a simultaneous band for the ECDF of uniform ranks."""
    probabilities = np.full(bin_count, 1 / bin_count)
    counts = np.random.default_rng(0).multinomial(simulations, probabilities, ENVELOPE_REPLICATES)
    edges = np.linspace(0, 1, bin_count + 1)
    sd = np.sqrt(edges * (1 - edges))
    max_deviations = np.abs(_compute_ecdf_difference(counts)[:, 1:-1] / sd[1:-1]).max(axis=1)
    return np.quantile(max_deviations, ENVELOPE_LEVEL) * sd * (1 + 1e-9)


def _compute_ecdf_difference(counts: Array) -> Array:
    """The ECDF minus the uniform CDF, at every bin edge."""
    cumulative = np.insert(counts.cumsum(axis=-1), 0, 0, axis=-1)
    return cumulative / cumulative[..., -1:] - np.linspace(0, 1, cumulative.shape[-1])
