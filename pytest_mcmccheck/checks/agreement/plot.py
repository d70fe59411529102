"""A sample drawn over its reference: the marginals and pair that differ most, and all effects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...core.formatting import MAX_LISTED_ROWS, format_count
from ...core.parameters import Array
from ...draws.container import Draws
from ...draws.exact import ExactSample
from ...draws.matching import DEFAULT_LABELS, Labels
from ..plotting.canvas import (
    BLACK,
    BLUE,
    GREY,
    ORANGE,
    add_legend,
    add_panels,
    escape_label,
    get_spaced_indices,
)
from ..plotting.histograms import FILLED, compute_bin_edges, draw_histogram
from .analysis import AgreementAnalysis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_MARGINALS = 3
MAX_ORDER_STATISTICS = 2000
MAX_SCATTER_POINTS = 700
MAX_OVERVIEW_POINTS = 2000

# "mean", "sd" and quantile levels, with their values.
type Summary = Mapping[str | float, float]


@dataclass(frozen=True)
class Marginal:
    """One quantity. Draws are reduced to evenly spaced order statistics."""

    name: str
    sample: Array
    mean: float
    sd: float
    reference: Array | Summary


@dataclass(frozen=True)
class PlotData:
    """The panels of the plot.

    Attributes:
        labels: The legend's names for the sample and the reference.
        marginals: The quantities that differ most.
        pair: The two quantities whose dependence differs, if any.
        pair_draws: Their draws in the sample and in the reference, each shaped (2, draw).
        effects: Mean shifts in sd and ratios of sds, shaped (2, quantity); ``marginals`` first.
        quantity_count: The number of compared quantities.
    """

    labels: Labels
    marginals: list[Marginal]
    pair: tuple[str, ...]
    pair_draws: list[Array]
    effects: Array
    quantity_count: int


def create_plot_data(analysis: AgreementAnalysis, flagged: Sequence[str]) -> PlotData | None:
    """The plot's data, starting with the ``flagged`` quantities or pairs."""
    inputs, measurements = analysis.inputs, analysis.measurements
    pairing, reference, suffix = inputs.pairing, inputs.reference, ""
    if not pairing.names:
        return None
    if isinstance(reference, ExactSample):
        reference, suffix = reference.draws, ", the exact distribution"
    elif isinstance(reference, list):
        suffix = ", the reference values"
    labels = ("a", f"b{suffix}") if inputs.labels == DEFAULT_LABELS else inputs.labels
    fits = [(inputs.sample, pairing.in_a)]
    if isinstance(reference, Draws):
        fits.append((reference, pairing.in_b))
    indices = {name: index for index, name in enumerate(pairing.names)}

    def get_draws(names: Sequence[str]) -> list[Array]:
        return [
            fit.series([columns[indices[name]] for name in names]).reshape(len(names), -1)
            for fit, columns in fits
        ]

    moments = np.array([measurements.moments.get(name, [np.nan] * 4) for name in pairing.names])
    mean_a, sd_a, mean_b, sd_b = moments.T
    effects = np.array([(mean_a - mean_b) / sd_b, sd_a / sd_b])
    pair = next((measurements.pairs[name] for name in flagged if name in measurements.pairs), ())
    significant = [test.quantity for test in analysis.tests[:MAX_LISTED_ROWS]]
    largest = np.argsort(-np.hypot(effects[0], np.log(effects[1])))[:MAX_MARGINALS].tolist()
    candidates = [indices[name] for name in (*flagged, *pair, *significant) if name in indices]
    selected = [*dict.fromkeys(candidates + largest)][:MAX_MARGINALS]

    marginals = []
    for index in selected:
        name = pairing.names[index]
        samples = [
            np.sort(values)[get_spaced_indices(len(values), MAX_ORDER_STATISTICS)]
            for (values,) in get_draws([name])
        ]
        mean, sd = moments[index, :2] if name in measurements.moments else (samples[0][0], 0)
        summary = None
        if isinstance(reference, list):
            summary = {entry.statistic: entry.value for entry in reference[pairing.in_b[index]]}
        marginals.append(Marginal(name, samples[0], mean, sd, summary or samples[-1]))
    pair_draws = [
        values[:, get_spaced_indices(values.shape[1], MAX_SCATTER_POINTS)]
        for values in (get_draws(pair) if pair else ())
    ]
    overview = get_spaced_indices(len(moments), MAX_OVERVIEW_POINTS).tolist()
    effects = effects[:, [*dict.fromkeys(selected + overview)]]
    return PlotData(labels, marginals, pair, pair_draws, effects, len(moments))


def draw(figure: Figure, data: PlotData) -> None:
    """Draw the flagged pair if there is one, the marginals, and an overview of a larger model."""
    has_overview = data.quantity_count > MAX_MARGINALS and np.isfinite(data.effects).all(0).any()
    panel_count = bool(data.pair) + len(data.marginals) + int(has_overview)
    panels = iter(add_panels(figure, panel_count, columns=4, height=2.7))
    if data.pair:
        axes = next(panels)
        for (x, y), colour in zip(data.pair_draws[::-1], (ORANGE, BLUE), strict=True):
            axes.plot(x, y, ".", color=colour, markersize=2.5, alpha=0.6)
        x_label, y_label = (escape_label(name, 24) for name in data.pair)
        axes.set(title="dependence", xlabel=x_label, ylabel=y_label)
    for marginal in data.marginals:
        _draw_marginal(next(panels), marginal, *map(escape_label, data.labels))
    if has_overview:
        _draw_overview(next(panels), data)
    add_legend(figure)


def _draw_marginal(axes: Axes, marginal: Marginal, label: str, reference_label: str) -> None:
    sample, reference = marginal.sample, marginal.reference
    axes.set_title(escape_label(marginal.name, 24))
    if isinstance(reference, np.ndarray):
        edges = compute_bin_edges(sample, reference)
        draw_histogram(axes, sample, edges, label=label, **FILLED)
        draw_histogram(axes, reference, edges, color=ORANGE, linewidth=1.8, label=reference_label)
        return
    height = draw_histogram(axes, sample, compute_bin_edges(sample), label=label, **FILLED)
    summary = {
        key: getattr(marginal, key) if isinstance(key, str) else np.quantile(sample, key)
        for key in reference
    }
    _draw_summary(axes, summary, marginal.mean, -0.1 * height, BLUE)
    _draw_summary(axes, reference, marginal.mean, -0.22 * height, ORANGE)
    axes.plot([], [], color=ORANGE, label=reference_label)
    axes.plot([], [], "o-", color=GREY, label="mean ± sd")
    axes.plot([], [], "|", color=GREY, markersize=11, markeredgewidth=1.5, label="quantiles")
    axes.set_ylim(-0.3 * height, 1.05 * height)


def _draw_summary(axes: Axes, summary: Summary, mean: float, y: float, colour: str) -> None:
    """Draw a mean, sd and quantiles at ``y``. ``mean`` centres the sd if ``summary`` has none."""
    if "mean" in summary:
        mean = summary["mean"]
        axes.plot(mean, y, "o", color=colour, markersize=5)
    if "sd" in summary:
        axes.plot([mean - summary["sd"], mean + summary["sd"]], [y, y], color=colour, linewidth=2)
    marks = [value for key, value in summary.items() if not isinstance(key, str)]
    axes.plot(marks, [y] * len(marks), "|", color=colour, markersize=11, markeredgewidth=1.5)


def _draw_overview(axes: Axes, data: PlotData) -> None:
    axes.axhline(1, color=GREY, linewidth=0.8)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.plot(*data.effects, ".", color=BLUE, markersize=4, alpha=0.6)
    marked = data.effects[:, : len(data.marginals)]
    axes.plot(*marked, "o", color=BLACK, fillstyle="none", label="quantities shown")
    # Without a minimum range, noise would fill the panel and look like a difference.
    axes.update_datalim([(-0.3, 0.8), (0.3, 1.2)])
    point_count = data.effects.shape[1]
    prefix = "all" if point_count == data.quantity_count else f"{point_count:,} of"
    title = f"{prefix} {format_count(data.quantity_count, 'quantity', 'quantities')}"
    axes.set(title=title, xlabel="mean shift (sd)", ylabel="ratio of sds")
