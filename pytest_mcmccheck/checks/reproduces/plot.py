"""Each statistic of the data in the histogram of its replicates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...core.parameters import Array
from ...stats.constancy import is_constant
from ..plotting import canvas
from ..plotting.histograms import BIN_COUNT, FILLED, compute_bin_edges, draw_histogram
from .analysis import Analysis, PredictiveStatistic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PANELS, MAX_REPLICATES = 6, 4000


@dataclass(frozen=True, eq=False)
class PlotData:
    """The most extreme statistics, and a row of replicated values for each."""

    level: float
    statistics: dict[str, PredictiveStatistic]
    replicates: Array


def extract_plot_data(analysis: Analysis, level: float) -> PlotData:
    statistics = dict([*analysis.sort_statistics().items()][:MAX_PANELS])
    columns = [[*analysis.statistics].index(name) for name in statistics]
    rows = 1 + canvas.get_spaced_indices(len(analysis.table) - 1, MAX_REPLICATES)
    return PlotData(level, statistics, analysis.table[np.ix_(rows, columns)].T)


def draw(figure: Figure, data: PlotData) -> None:
    panels = canvas.add_panels(figure, len(data.statistics), height=1.7)
    interval_label = f"joint {100 * data.level:.4g}% interval"
    for axes, name, values in zip(panels, data.statistics, data.replicates, strict=True):
        observed, _, lower, upper, _ = data.statistics[name]
        axes.axvspan(lower, upper, color=canvas.PALE_GREY, label=interval_label)
        draw_histogram(axes, values, _compute_edges(values), label="replicated data", **FILLED)
        is_inside = lower <= observed <= upper
        colour, label = (
            (canvas.BLACK, "observed") if is_inside else (canvas.RED, "observed, outside")
        )
        axes.axvline(observed, color=colour, linewidth=2, label=label)
        axes.use_sticky_edges = False
        axes.set_ylim(bottom=0)
        axes.set_title(f"{canvas.escape_label(name, 24)}: {observed:.4g}")
    canvas.add_legend(figure)


def _compute_edges(values: Array) -> Array:
    """Bins no finer than the steps of a discrete statistic, such as the fraction of zeros."""
    levels = np.unique(values)
    if len(levels) > BIN_COUNT or is_constant(levels, rtol=1e-9):
        return compute_bin_edges(values)
    step = max(np.diff(levels).min(), np.ptp(levels) / (2 * BIN_COUNT))
    return np.arange(levels[0] - step / 2, levels[-1] + step, step)
