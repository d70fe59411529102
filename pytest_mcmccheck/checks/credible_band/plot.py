"""The band against its curves, and the fraction of them beyond each edge."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...core.parameters import Array
from ...stats.band_edges import EDGE_NAMES, INWARD
from ..plotting import canvas
from ..plotting.ordering import arrange_points, draw_band, label_point_axis
from .analysis import Analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PLOTTED_CURVES = 25


@dataclass(frozen=True, eq=False)
class PlotData:
    """The last axis of each array runs over the plotted points."""

    level: float
    allowed_tails: tuple[float, float]
    is_sorted: bool
    x: Array
    edges: Array
    expected_edges: Array
    tails: Array
    curves: Array


def extract_plot_data(analysis: Analysis) -> PlotData:
    edges, curves = analysis.edges.astype(float), analysis.curves
    x, points, is_sorted = arrange_points(*edges)
    tails = analysis.counts[INWARD] / len(curves)
    sample = curves[canvas.get_spaced_indices(len(curves), MAX_PLOTTED_CURVES)]
    arrays = (array[..., points] for array in (x, edges, analysis.expected_edges, tails, sample))
    return PlotData(analysis.level, analysis.allowed_tails, is_sorted, *arrays)


def draw(figure: Figure, data: PlotData) -> None:
    figure.set_figheight(4.6)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    x, marker = data.x, "o" if len(data.x) < 10 else ""
    label = f"{100 * data.level:g}% band of the curves"
    draw_band(top, x, data.expected_edges, canvas.PALE_BLUE, label)
    label = f"{len(data.curves)} of the curves"
    top.plot(x, data.curves.T, color=canvas.GREY, linewidth=0.5, alpha=0.7, label=label)
    limits = 100 * np.array(data.allowed_tails)
    bottom.axhspan(*limits, color=canvas.PALE_GREY, label="acceptance region")
    bottom.axhline(50 * (1 - data.level), color=canvas.GREY, linewidth=0.8)
    # The two tails are often equal, and the dashes keep both lines visible.
    for edge, (colour, line) in enumerate([(canvas.BLUE, "-"), (canvas.ORANGE, "--")]):
        style = {"color": colour, "linewidth": 2, "linestyle": line, "marker": marker}
        top.plot(x, data.edges[edge], label=f"{EDGE_NAMES[edge]} edge given", **style)
        bottom.plot(x, 100 * data.tails[edge], **style)
    top.set_ylabel("value")
    bottom.set_ylabel("% of the curves\nbeyond the edge")
    bottom.update_datalim([(x[0], 0)])
    top.margins(x=0.01)
    bottom.margins(x=0.01, y=0.1)
    label_point_axis(bottom, data.is_sorted)
    canvas.add_legend(figure)
