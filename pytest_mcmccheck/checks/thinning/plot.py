"""Autocorrelation functions of the quantities that mix worst."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.findings import Finding
from ...core.parameters import Array
from ...draws.diagnostics import Diagnostics
from ...stats.autocorrelation import compute_autocovariances
from ...stats.diagnostics import rescale_series
from ..convergence.analysis import compute_min_ess
from ..convergence.plot import select_plotted_indices
from ..plotting import canvas
from ..plotting.canvas import BLUE, GREY, PALE_BLUE, RED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_PLOTTED_LAGS, MAX_PLOTTED_LAGS = 20, 400
PLOTTED_AUTOCORRELATION_TIMES = 3


@dataclass(frozen=True)
class AutocorrelationPlotData:
    """Each plotted quantity's name, ESS and autocorrelations at ``lags``."""

    panels: list[tuple[str, float, Array]]
    lags: Array
    draw_count: int
    thin: int
    suggested_thin: int


def extract_plot_data(
    table: Diagnostics, findings: Sequence[Finding], metrics: Mapping[str, Any]
) -> AutocorrelationPlotData:
    indices = select_plotted_indices(table, findings)
    thin, suggested_thin = metrics["thin"], metrics.get("thin_to", 0)
    max_lag = max(
        MIN_PLOTTED_LAGS,
        PLOTTED_AUTOCORRELATION_TIMES * np.nan_to_num(table.tau[indices]).max(),
        1.2 * suggested_thin / thin,
        *(2.2 * finding.details.get("period", 0) for finding in findings),
    )
    lag_count = int(min(max_lag + 1, table.draws.n_draws // 2))
    series, _ = rescale_series(table.draws.series(indices))
    # Centred on the pooled mean, so that chains which disagree are correlated at every lag.
    series -= series.mean(axis=(1, 2), keepdims=True)
    covariances = compute_autocovariances(series, lag_count)
    lags = canvas.get_spaced_indices(lag_count, MAX_PLOTTED_LAGS)
    ess_values = compute_min_ess(table)
    panels = [
        (table.names[index], ess_values[index], covariance[lags] / covariance[0])
        for index, covariance in zip(indices, covariances, strict=True)
    ]
    return AutocorrelationPlotData(panels, lags, series[0].size, thin, suggested_thin)


def draw(figure: Figure, data: AutocorrelationPlotData) -> None:
    """A panel for each quantity, with the suggested thinning interval marked."""
    all_axes = canvas.add_panels(figure, len(data.panels))
    marker = "." if len(data.lags) <= 2 * MIN_PLOTTED_LAGS else ""
    for axes, (name, ess, correlations) in zip(all_axes, data.panels, strict=True):
        axes.fill_between(data.lags, correlations, color=PALE_BLUE, linewidth=0)
        axes.plot(data.lags, correlations, color=BLUE, marker=marker)
        axes.axhline(0, color=GREY, linewidth=0.8)
        if interval := data.suggested_thin:
            axes.axvline(interval / data.thin, color=RED, ls="--", label=f"thin by {interval}")
        subtitle = f"ESS {ess:,.0f}, {ess / data.draw_count:.2g} per draw"
        axes.set_title(f"{canvas.escape_label(name)}\n{subtitle}")
        axes.set_xlabel(f"lag in kept draws, at thin {data.thin}")
        axes.set_ylim(min(-0.1, axes.get_ylim()[0]), 1.05)
        axes.locator_params("x", integer=True, nbins=5)
    all_axes[0].set_ylabel("autocorrelation")
    canvas.add_legend(figure)
