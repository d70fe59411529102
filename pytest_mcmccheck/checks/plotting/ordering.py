"""The order of the points along the x axis of a band."""

from typing import TYPE_CHECKING

import numpy as np

from ...core.parameters import Array
from .canvas import get_spaced_indices

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PLOTTED_POINTS = 1500
# Points are sorted if the median step of the band's midpoint exceeds both of these: a fraction of
# the midpoint's sd, and a fraction of the band's width. The areas of a map are an example.
MAX_STEP_PER_SD, MAX_STEP_PER_WIDTH = 0.4, 0.1


def arrange_points(lower: Array, upper: Array) -> tuple[Array, Array, bool]:
    """Each point's x position, the points to plot from left to right, and whether it sorted."""
    midpoint = lower / 2 + upper / 2
    width = np.median(np.abs(upper - lower))
    max_step = max(MAX_STEP_PER_SD * midpoint.std(), MAX_STEP_PER_WIDTH * width)
    is_sorted = len(midpoint) >= 10 and bool(np.median(np.abs(np.diff(midpoint))) > max_step)
    order = np.argsort(midpoint, kind="stable") if is_sorted else np.arange(len(midpoint))
    return np.argsort(order), order[get_spaced_indices(len(order), MAX_PLOTTED_POINTS)], is_sorted


def label_point_axis(axes: Axes, is_sorted: bool) -> None:
    axes.set_xlabel("points, sorted by the midpoint of their band" if is_sorted else "point")
    axes.locator_params("x", integer=True, min_n_ticks=1)


def draw_band(axes: Axes, x: Array, edges: Array, colour: str, label: str) -> None:
    """Fill between the two ``edges``. A single point gets a width, so that its band is visible."""
    x = x if len(x) > 1 else x + np.array([-0.5, 0.5])
    axes.fill_between(x, edges[0], edges[1], color=colour, linewidth=0.5, label=label)
