"""The style of every plot. This module imports Matplotlib, so it loads only when one is drawn."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib import font_manager, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

# It comes with Matplotlib, so a plot looks the same everywhere.
FONT = "DejaVu Sans"
STYLE = {
    "font.family": FONT,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "figure.constrained_layout.w_pad": 0.1,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
}


@contextmanager
def use_style() -> Iterator[None]:
    """Our style in place of the user's, which may ask for LaTeX or for NumPy to raise."""
    with style.context(STYLE, after_reset=True), np.errstate(all="ignore"):
        yield


def has_glyph(character: str) -> bool:
    """Whether the font can draw ``character``."""
    return bool(font_manager.get_font(font_manager.findfont(FONT)).get_char_index(ord(character)))


class StyledFigure(Figure):
    """A figure that keeps its style when it is drawn later, and that a notebook can show."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        FigureCanvasAgg(self)

    def draw(self, renderer: Any) -> None:
        with use_style():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        # Notebooks can show a plain Figure only once pyplot has been used.
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()
