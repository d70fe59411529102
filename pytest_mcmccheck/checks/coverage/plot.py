"""The data in their predictive and credible bands, with the outside points circled."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...core.formatting import MAX_LISTED_ROWS
from ...core.parameters import Array
from ...stats.band_edges import compute_central_interval
from ..plotting.canvas import BLACK, BLUE, ORANGE, PALE_BLUE, RED, add_legend, get_spaced_indices
from ..plotting.ordering import arrange_points, draw_band, label_point_axis
from ..shared.likelihood import Likelihood, LikelihoodSample
from .analysis import Band

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_CIRCLED_POINTS = MAX_CREDIBLE_POINTS = 300
MAX_PARAMETER_VALUES = 2**17


class Points(NamedTuple):
    """A subset of the observations, with the edges of their band."""

    indices: Array
    x: Array
    observed: Array
    edges: Array

    def scale_values(self, values: Array, standardize: bool) -> Array:
        """``values``, or their distance from the band's midpoint in half-widths."""
        lower, upper = self.edges / 2
        # A band of counts can have zero width, and is then given that of one count.
        half_width = np.where(upper > lower, upper - lower, 0.5)
        return (values - (lower + upper)) / half_width if standardize else values


@dataclass(frozen=True, eq=False)
class PlotData:
    title: str
    level: float
    method: str
    is_sorted: bool
    likelihood: LikelihoodSample | None
    points: Points
    outside: Points
    unreliable: Points
    credible: Points


def extract_plot_data(band: Band, likelihood: Likelihood | None, title: str) -> PlotData:
    x, plotted, is_sorted = arrange_points(band.lower, band.upper)
    outside = band.outside_points[:MAX_CIRCLED_POINTS]
    credible = plotted[get_spaced_indices(len(plotted), MAX_CREDIBLE_POINTS)]
    if len(plotted) < len(x) or len(outside) < len(band.outside_points):
        title += f" (drawn: {len(plotted):,} of the points and the {len(outside):,} farthest out)"
    sample = None
    if likelihood:
        row_count = MAX_PARAMETER_VALUES // (len(credible) * len(likelihood.parameters))
        rows = get_spaced_indices(band.draw_count, row_count)
        sample = LikelihoodSample(likelihood, rows, credible)
    edges = np.array([band.lower, band.upper])
    subsets = (
        Points(indices, x[indices], band.observed[indices], edges[:, indices])
        for indices in (plotted, outside, plotted[~band.is_reliable[plotted]], credible)
    )
    return PlotData(title, band.level, band.method, is_sorted, sample, *subsets)


def draw(figure: Figure, data: PlotData) -> None:
    """The data, and below the same in units of the band, where its narrow parts are visible."""
    figure.set_figheight(4.6)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[2, 1])
    points, outside, percent = data.points, data.outside, f"{100 * data.level:g}%"
    bands = [(points, points.edges, PALE_BLUE, f"{percent} {data.method} band")]
    if data.likelihood and np.isfinite(means := data.likelihood.to_likelihood().call("mean")).all():
        edges = compute_central_interval(means, (1 - data.level) / 2)
        bands.append((data.credible, edges, f"{BLUE}90", f"{percent} credible band of the mean"))
    dot = {"marker": ".", "color": BLACK, "markersize": 4.5 if len(points.x) < 300 else 2}
    markers: list[tuple[Points, dict[str, Any]]] = [
        (points, dot | {"label": "data"}),
        (outside, dot),
        (outside, {"marker": "o", "color": RED, "fillstyle": "none", "label": "outside"}),
        (data.unreliable, {"marker": "x", "color": ORANGE, "label": "Pareto k too high"}),
    ]
    for axes, standardize in ((top, False), (bottom, True)):
        for subset, edges, colour, label in bands:
            draw_band(axes, subset.x, subset.scale_values(edges, standardize), colour, label)
        for subset, style in markers:
            if len(subset.x):
                axes.plot(
                    subset.x, subset.scale_values(subset.observed, standardize), ls="", **style
                )
        axes.margins(x=0.01, y=0.08)
    if data.is_sorted:  # The axis then does not give a point's index.
        for index, *xy in zip(
            outside.indices[:MAX_LISTED_ROWS], outside.x, outside.observed, strict=False
        ):
            top.annotate(str(index), xy, (5, 2), textcoords="offset points", color=RED, size=8)
    top.set(title=data.title, ylabel="value")
    bottom.set_ylabel("half-widths from\nthe band's midpoint")
    label_point_axis(bottom, data.is_sorted)
    add_legend(figure)
