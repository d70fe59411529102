"""Trace plots and rank histograms of the quantities that mix worst."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from ...core.findings import Finding, Severity
from ...core.formatting import format_count
from ...core.parameters import Array
from ...draws.container import Draws
from ...draws.diagnostics import Diagnostics
from ...stats.ranks import compute_normal_scores
from ..plotting import canvas
from ..plotting.canvas import BLACK, CHAIN_COLOURS, GREY, RED, get_spaced_indices
from .analysis import compute_min_ess, select_top_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PLOTTED_QUANTITIES = 3
MAX_PLOTTED_ROWS = 16
# About one for every two columns of pixels.
TRACE_BIN_COUNT = 400
RANK_EDGES = np.linspace(0, 1, 13)
SCORE_EDGES = ndtri(RANK_EDGES)
# Each line is thinner than the one before, so that a duplicate chain does not hide the original.
FLAGGED_STYLES = ((RED, 1.6), (BLACK, 0.7), ("#7b3294", 0.5))


class _Group(NamedTuple):
    """A subset of one quantity's draws, whose ranks should be uniform."""

    selection: Any
    label: str
    colour: str
    width: float = 0.7
    opacity: float = 0.75


@dataclass(frozen=True)
class Panel:
    """One quantity's downsampled traces and rank histograms, each with its group's style."""

    name: str
    subtitle: str
    traces: list[tuple[_Group, Array]]
    rank_histograms: list[tuple[_Group, Array]]


@dataclass(frozen=True)
class TracePlotData:
    """The panels, with the draw indices of their points, shaded spans and divergences."""

    panels: list[Panel]
    draw_indices: Array
    spans: dict[str, tuple[float, float]]
    divergences: Array


def select_plotted_indices(table: Diagnostics, findings: Sequence[Finding]) -> list[int]:
    """The quantities that the findings name, and then those with the worst ESS and R-hat."""
    names = [
        name
        for finding in findings
        if finding.severity != Severity.WARNING
        for name in finding.quantities[:MAX_PLOTTED_QUANTITIES]
    ]
    by_ess = select_top_indices(table, -compute_min_ess(table), MAX_PLOTTED_QUANTITIES).tolist()
    by_rhat = select_top_indices(table, np.nan_to_num(table.rhat), MAX_PLOTTED_QUANTITIES).tolist()
    indices = chain(map(table.names.index, names), *zip(by_ess, by_rhat, strict=True))
    return [*dict.fromkeys(indices)][:MAX_PLOTTED_QUANTITIES]


def extract_plot_data(
    table: Diagnostics, findings: Sequence[Finding], metrics: Mapping[str, Any]
) -> TracePlotData:
    draws = table.draws
    flagged_rows = metrics.get("stuck", metrics.get("duplicated", []))
    flagged_groups = [
        _Group(np.s_[row : row + 1], draws.format_chain_name(row), colour, width, 1)
        for row, (colour, width) in zip(flagged_rows, FLAGGED_STYLES, strict=False)
    ]
    bin_starts = np.arange(draws.n_draws)
    if draws.n_draws > 2 * TRACE_BIN_COUNT:
        bin_starts = get_spaced_indices(draws.n_draws, TRACE_BIN_COUNT + 1)[:-1].repeat(2)
    indices = select_plotted_indices(table, findings)
    panels = [_extract_panel(table, index, flagged_groups, bin_starts) for index in indices]
    spans: dict[str, tuple[float, float]] = {}
    if discard := metrics.get("discard"):
        spans[f"discard={discard}"] = (0, (discard - draws.discard) / draws.thin)
    if length := metrics.get("odd_end"):
        spans[f"last {length:,} draws"] = (draws.n_draws - length, draws.n_draws)
    divergences = np.empty(0)
    if metrics.get("divergences"):
        is_divergent = draws.stats["diverging"].any(axis=0)
        divergences = np.flatnonzero(is_divergent) * draws.n_draws / len(is_divergent)
        divergences = divergences[get_spaced_indices(len(divergences), TRACE_BIN_COUNT)]
    return TracePlotData(panels, bin_starts, spans, divergences)


def _extract_panel(
    table: Diagnostics, index: int, flagged_groups: list[_Group], bin_starts: Array
) -> Panel:
    draws = table.draws
    (values,) = draws.series([index])
    (scores,) = compute_normal_scores(values[None])
    groups = _group_by_run(draws, scores, flagged_groups)
    rows = [
        (group, values[group.selection].mean(axis=0)[None]) for group in groups + flagged_groups
    ]
    mixing = f"R-hat {table.rhat[index]:.3f}"
    if draws.is_ensemble:
        walkers = _select_representative_rows(scores)
        label = _format_subset(len(walkers), draws.n_chains, "walker")
        rows.insert(0, (_Group(walkers, label, GREY, 0.5, 0.5), values[walkers]))
    if draws.n_chains == draws.walkers:
        groups = [
            _Group(np.s_[:, : draws.n_draws // 2], "first half", CHAIN_COLOURS[2]),
            _Group(np.s_[:, draws.n_draws // 2 :], "second half", CHAIN_COLOURS[3]),
        ]
        if draws.is_ensemble:
            mixing = f"autocorrelation time {table.tau[index]:,.1f}"
    # Tied draws share a rank, so the reference is the histogram of all draws, not a flat one.
    reference = _compute_rank_fractions(scores)
    histograms = []
    for group in groups + flagged_groups:
        fractions = _compute_rank_fractions(scores[group.selection])
        histograms.append((group, np.where(reference > 0, fractions / reference, 1)))
    return Panel(
        table.names[index],
        f"{mixing}, bulk ESS {table.ess_bulk[index]:,.0f}, tail ESS {table.ess_tail[index]:,.0f}",
        [(group, _downsample_traces(traces, bin_starts)) for group, traces in rows],
        histograms,
    )


def _group_by_run(draws: Draws, scores: Array, flagged_groups: list[_Group]) -> list[_Group]:
    """The chains or whole ensembles that are not flagged. If there are many, they share a label."""
    run_count, size = draws.n_chains // draws.walkers, draws.walkers
    runs = _select_representative_rows(scores.reshape(run_count, -1))
    noun, suffix = ("ensemble", " (mean)") if draws.is_ensemble else ("chain", "")
    shared_label = _format_subset(len(runs), run_count, noun)
    groups = []
    for run, colour in zip(runs, cycle(CHAIN_COLOURS)):
        selection = np.s_[run * size : (run + 1) * size]
        if all(selection != group.selection for group in flagged_groups):
            label = f"{noun} {run}" if run_count <= len(CHAIN_COLOURS) else shared_label
            groups.append(_Group(selection, label + suffix, colour))
    return groups


def _select_representative_rows(scores: Array) -> Array:
    """A few rows from the lowest mean to the highest, and two more with the extreme sds."""
    if len(scores) <= MAX_PLOTTED_ROWS:
        return np.arange(len(scores))
    by_mean = np.argsort(scores.mean(axis=1))[get_spaced_indices(len(scores), MAX_PLOTTED_ROWS - 2)]
    by_sd = np.argsort(scores.std(axis=1))
    return np.union1d(by_mean, by_sd[~np.isin(by_sd, by_mean)][[0, -1]])


def _format_subset(count: int, total_count: int, noun: str) -> str:
    return (f"{count} of " if count < total_count else "") + format_count(total_count, noun)


def _downsample_traces(traces: Array, bin_starts: Array) -> Array:
    """The minimum and maximum of each bin of draws, so that no spike is lost."""
    if len(bin_starts) == traces.shape[1]:
        return traces
    extremes = [
        ufunc.reduceat(traces, bin_starts[::2], axis=1) for ufunc in (np.minimum, np.maximum)
    ]
    return np.stack(extremes, axis=2).reshape(len(traces), -1)


def _compute_rank_fractions(scores: Array) -> Array:
    return np.diff(np.sort(scores, axis=None).searchsorted(SCORE_EDGES)) / scores.size


def draw(figure: Figure, data: TracePlotData) -> None:
    """A row for each quantity: its traces, and each chain's histogram of the pooled ranks."""
    figure.set_figheight(0.9 + 1.5 * len(data.panels))
    grid = figure.subplots(len(data.panels), 2, width_ratios=[3, 1], sharex="col", squeeze=False)
    for (trace_axes, rank_axes), panel in zip(grid, data.panels, strict=True):
        _draw_traces(trace_axes, panel, data)
        for group, ratios in panel.rank_histograms:
            style = {"color": group.colour, "linewidth": 1.3, "label": group.label}
            rank_axes.stairs(ratios, RANK_EDGES, baseline=None, **style)
        rank_axes.axhline(1, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
        rank_axes.set_ylim(0, max(2, rank_axes.get_ylim()[1]))
        rank_axes.set_xticks([0, 1], ["lowest", "highest"])
    grid[0, 1].set_title("ranks: uniform if mixed")
    grid[-1, 0].set_xlabel("draw")
    grid[-1, 1].set_xlabel("rank among all draws")
    canvas.add_legend(figure)


def _draw_traces(axes: Axes, panel: Panel, data: TracePlotData) -> None:
    for (_, label, colour, width, opacity), traces in panel.traces:
        axes.plot(data.draw_indices, traces.T, color=colour, lw=width, alpha=opacity, label=label)
    axes.margins(x=0.01)
    for label, span in data.spans.items():
        axes.axvspan(*span, color=RED, alpha=0.14, linewidth=0, label=label)
    if len(data.divergences):
        heights, transform = np.full(len(data.divergences), 0.04), axes.get_xaxis_transform()
        axes.plot(
            data.divergences, heights, "|", color=RED, transform=transform, label="divergence"
        )
    axes.set_title(f"{canvas.escape_label(panel.name)}:  {panel.subtitle}")
