"""The predictive values against their likelihood."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from ...core.errors import PlotUnavailableError
from ...core.parameters import Array
from ...stats.residuals import compute_quantile_residuals
from ..plotting.canvas import BLUE, ORANGE, add_legend, add_panels, escape_label, get_spaced_indices
from ..plotting.histograms import FILLED, draw_histogram
from ..shared.likelihood import Likelihood, LikelihoodSample

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_POINTS, MAX_STORED_VALUES = 250, 2**17
MAX_RESIDUAL = 4.5
HEATMAP_SIZE = 40


@dataclass(frozen=True, eq=False)
class PlotData:
    """The first ``HEATMAP_SIZE`` draws and points, and evenly spaced ones of the rest."""

    values: Array
    likelihood: LikelihoodSample | None


def extract_plot_data(values: Array, likelihood: Likelihood) -> PlotData:
    points = _select_indices(values.shape[1], MAX_POINTS)
    values_per_row = len(points) * (1 + len(likelihood.parameters))
    rows = _select_indices(len(values), MAX_STORED_VALUES // values_per_row)
    return PlotData(values[np.ix_(rows, points)], LikelihoodSample(likelihood, rows, points))


def _select_indices(length: int, count: int) -> Array:
    return np.union1d(np.arange(min(length, HEATMAP_SIZE)), get_spaced_indices(length, count))


def draw(figure: Figure, data: PlotData) -> None:
    """The shape of the noise, its scale at each point, and a heatmap over draws and points."""
    if data.likelihood is None:
        raise PlotUnavailableError("the likelihood's family could not be pickled with this result")
    values, likelihood = data.values.astype(float), data.likelihood.to_likelihood()
    uniform = np.random.default_rng(0).random(values.shape)
    residuals = compute_quantile_residuals(*likelihood.compute_cdf_interval(values), uniform)
    residuals = residuals.clip(-MAX_RESIDUAL, MAX_RESIDUAL)
    histogram, scales, heatmap = add_panels(figure, 3, height=2.8)
    edges = np.linspace(-MAX_RESIDUAL, MAX_RESIDUAL, 46)
    draw_histogram(histogram, residuals, edges, label="predictive", **FILLED)
    midpoints = (edges[1:] + edges[:-1]) / 2
    label = f"the {escape_label(likelihood.family.name)} likelihood"
    histogram.plot(midpoints, np.diff(ndtr(edges)), color=ORANGE, linewidth=1.8, label=label)
    histogram.set(title="shape", xlabel="quantile residual")
    _draw_scales(scales, values, likelihood)
    corner = residuals[:HEATMAP_SIZE, :HEATMAP_SIZE]
    image = heatmap.imshow(
        corner, "RdBu_r", vmin=-3, vmax=3, aspect="auto", interpolation="nearest"
    )
    figure.colorbar(image, label="quantile residual")
    heatmap.set(title="stripes would indicate a bug", xlabel="point", ylabel="draw")
    heatmap.locator_params(integer=True, min_n_ticks=1)
    add_legend(figure)


def _draw_scales(axes: Axes, values: Array, likelihood: Likelihood) -> None:
    """Each point's sd about the likelihood's mean, or else its IQR, against the likelihood's."""
    mean, variance = likelihood.call("stats")
    if np.isfinite(variance).all():
        measure, expected = "sd", np.sqrt(variance.mean(axis=0))
        actual = np.sqrt(np.mean((values - mean) ** 2, axis=0))
    else:
        lower, median, upper = (likelihood.call("ppf", level) for level in (0.25, 0.5, 0.75))
        measure, expected = "IQR", np.median(upper - lower, axis=0)
        actual = np.subtract(*np.quantile(values - median, [0.75, 0.25], axis=0))
    axes.plot([0, 1.1 * expected.max()], [0, 1.1 * expected.max()], color=ORANGE, linewidth=1.8)
    axes.plot(expected, actual, ".", color=BLUE, markersize=4)
    axes.set(title="scale at each point", xlabel=f"{measure} of the likelihood")
    axes.set_ylabel(f"{measure} of the predictive noise")
