"""Plots as data URIs, which an xdist worker can send and one HTML file can embed."""

import base64
import html
import io
import textwrap
from collections.abc import Callable
from typing import Any

from ..core.errors import PlotUnavailableError
from ..core.global_state import suppressed_warnings

DOTS_PER_INCH = 130
# A palette makes a plot a third of the size, with no visible loss at this many colours.
PALETTE_SIZE = 256
_NOTICE_MEDIA_TYPE = "image/svg+xml"


def render_images(plot: Callable[[], Any]) -> list[str]:
    """The Figure or Axes that ``plot`` returns. If it raises, an image that says why."""
    try:
        # Under -W error, or in a test's own list of warnings, these would be taken for the check's.
        with suppressed_warnings:
            return [encode_figure(plot())]
    except PlotUnavailableError:
        return []
    except Exception as error:
        return [_create_notice(f"The plot could not be drawn. {type(error).__name__}: {error}")]


def encode_figure(figure: Any) -> str:
    """A Matplotlib Figure, or that of an Axes, as a PNG data URI. A pyplot figure is closed."""
    from matplotlib.artist import Artist
    from PIL import Image

    if not isinstance(figure, Artist):
        raise TypeError(f"a plot must return a Matplotlib Figure, not {type(figure).__name__}")
    root_figure: Any = figure.figure
    tiff_buffer, png_buffer = io.BytesIO(), io.BytesIO()
    try:
        root_figure.savefig(tiff_buffer, format="tiff", dpi=DOTS_PER_INCH, transparent=False)
    finally:
        if root_figure.canvas.manager is not None:
            from matplotlib import pyplot

            pyplot.close(root_figure)
    image = (
        Image.open(tiff_buffer).convert("RGB").quantize(PALETTE_SIZE, Image.Quantize.MAXCOVERAGE)
    )
    image.save(png_buffer, "png")
    return _create_data_uri("image/png", png_buffer.getvalue())


def is_notice(image: str) -> bool:
    """Whether an image replaces a plot that raised an error."""
    return image.startswith(f"data:{_NOTICE_MEDIA_TYPE}")


def _create_notice(text: str) -> str:
    """An SVG of a few lines, which needs none of the code that has just failed."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    lines = textwrap.wrap(printable, 100, max_lines=6)
    rows = "".join(
        f'<text x="12" y="{24 + 20 * index}">{html.escape(line)}</text>'
        for index, line in enumerate(lines)
    )
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="840" height="{20 * len(lines) + 18}" '
        f'font-family="monospace" font-size="13" style="background:#fff4d6">{rows}</svg>'
    )
    return _create_data_uri(_NOTICE_MEDIA_TYPE, svg.encode())


def _create_data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
