"""Shared parts of all plots: colours, panels, the legend, and users' names as plain text."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.extras import require_module
from ...core.parameters import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type PlotFunction = Callable[[Figure, Any], object]

# Okabe and Ito's colours, which colour-blind readers can tell apart. Red is reserved for failures.
BLUE, ORANGE, RED, GREY, BLACK = "#0072b2", "#e69f00", "#c4281c", "#9aa2ab", "#1f2328"
PALE_BLUE, PALE_GREY = "#c5dff0", "#e6e8eb"
CHAIN_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#555555")
DEFAULT_SIZE_INCHES = (9, 3)
MAX_LABEL_LENGTH = 32


def create_figure(plot: PlotFunction, plot_data: Any) -> Figure:
    """The figure that ``plot`` draws of ``plot_data``. It is not registered with pyplot."""
    require_module("matplotlib", "report", "a plot")
    from .style import StyledFigure, use_style

    with use_style():
        figure = StyledFigure(figsize=DEFAULT_SIZE_INCHES, layout="constrained")
        plot(figure, plot_data)
    return figure


def add_panels(figure: Figure, count: int, columns: int = 3, height: float = 2.5) -> list[Axes]:
    """Add ``count`` axes row by row, and make each row ``height`` inches high."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    figure.set_figheight(0.4 + height * rows)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def add_legend(figure: Figure) -> None:
    """Add one legend above the figure, with each label of its axes once."""
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    rows = -(-sum(len(label) + 7 for label in handles) // 125)
    if handles:
        columns = -(-len(handles) // rows)
        legend = figure.legend(handles.values(), handles, loc="outside upper left", ncols=columns)
        for line in legend.get_lines():
            line.set(linewidth=2, alpha=1)


def escape_label(name: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """A user's name for a title or an axis: short, never mathtext, and with no glyph missing."""
    from .style import has_glyph

    text = "".join(
        char if char.isprintable() and has_glyph(char) else ascii(char)[1:-1] for char in name
    )
    if len(text) > max_length:
        # The end of a name holds its index.
        text = f"{text[: max_length - 11]}…{text[-10:]}"
    return text.replace("$", r"\$")


def get_spaced_indices(length: int, max_count: int) -> Array:
    """At most ``max_count`` evenly spaced indices into an axis of this ``length``."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.intp)
