"""Histograms that stay readable for counts, constants and heavy tails."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.parameters import Array
from .canvas import BLUE, PALE_BLUE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FILLED: dict[str, Any] = {"fill": True, "facecolor": PALE_BLUE, "edgecolor": BLUE, "linewidth": 1}
BIN_COUNT = 40
OMITTED_TAIL_PROBABILITY = 0.002
# Tails are cut this many interquartile ranges beyond the quartiles.
MAX_TAIL_IQRS = 5


def compute_bin_edges(*samples: Array) -> Array:
    """Bins that cover the bulk of every sample, and that hold equally many integers."""
    levels = [OMITTED_TAIL_PROBABILITY, 0.25, 0.75, 1 - OMITTED_TAIL_PROBABILITY]
    minimum, lower, upper, maximum = np.transpose(
        [np.quantile(sample, levels, method="nearest") for sample in samples]
    )
    whisker = np.where(upper > lower, MAX_TAIL_IQRS * (upper - lower), np.inf)
    low = np.maximum(minimum, lower - whisker).min()
    high = np.minimum(maximum, upper + whisker).max()
    if max(-low, high) < 2**40 and all((sample % 1 == 0).all() for sample in samples):
        step = (high - low) // BIN_COUNT + 1
        return np.arange(low - step, high + 2 * step + 1, step) - 0.5
    margin = (high - low) / BIN_COUNT or abs(low) / 100 or 1
    return np.linspace(low - margin, high + margin, BIN_COUNT + 1)


def draw_histogram(axes: Axes, sample: Array, edges: Array, **style: Any) -> float:
    """Draw the fraction of ``sample`` in each bin, and return the largest."""
    fractions = np.histogram(sample, edges)[0] / sample.size
    axes.stairs(fractions, edges, **style)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", nbins=4, integer=bool((edges % 1 == 0.5).all()))
    return float(fractions.max())
