"""A bar chart of the largest z-scores, for the density and invariance checks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .canvas import BLACK, ORANGE, RED, add_legend, escape_label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Under the null hypothesis, one z-score is within this bound with probability 0.997.
NULL_Z_BOUND = 3


@dataclass(frozen=True)
class EffectBars:
    """One or more effects, the largest first. Each label is ``(quantity, description)``."""

    labels: tuple[tuple[str, str], ...]
    z_scores: tuple[float, ...]
    is_failure: bool


def draw(figure: Figure, data: EffectBars) -> None:
    """Draw a bar of length ``|z|`` for each effect."""
    rows = range(len(data.labels))
    figure.set_figheight(1 + 0.33 * len(rows))
    axes = figure.add_subplot()
    axes.axvline(NULL_Z_BOUND, color=BLACK, linestyle="--", label="99.7% null bound for one effect")
    magnitudes = [abs(z_score) for z_score in data.z_scores]
    bars = axes.barh(rows, magnitudes, height=0.55, color=RED if data.is_failure else ORANGE)
    axes.bar_label(bars, [f"z = {magnitude:.1f}" for magnitude in magnitudes], padding=4)
    labels = [f"{escape_label(name)}: {escape_label(text, 48)}" for name, text in data.labels]
    axes.set_yticks(rows, labels)
    axes.invert_yaxis()
    axes.margins(x=0.15)
    axes.set_xlabel("effect size in standard errors")
    add_legend(figure)
