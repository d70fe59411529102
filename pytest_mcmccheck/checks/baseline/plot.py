"""The fit over its baseline; or its traces, if an update rejected it as unconverged."""

from typing import TYPE_CHECKING, Any

from ..agreement import plot as agreement
from ..convergence import plot as convergence

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def draw(figure: Figure, data: Any) -> None:
    """Draw the plot of the check that produced ``data``."""
    (agreement if isinstance(data, agreement.PlotData) else convergence).draw(figure, data)
