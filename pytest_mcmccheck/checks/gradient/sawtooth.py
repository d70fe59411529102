"""Recognition of a slope that is the rounding error of ``log_prob``, not an error of ``grad``.

In a far tail, a term such as log(1 - p) keeps so few digits that it is a step function. Its
residual from the true slope is a sawtooth: a line that jumps back to zero on both sides. A wrong
gradient's residual leaves its line continuously, through curvature or a kink.
"""

from collections.abc import Callable

import numpy as np

from ...core.parameters import Array
from ...stats.finite_difference import NOISE_SAFETY_FACTOR, STEP_RATIO, STEP_SIZES

BISECTION_COUNT = 10


def is_sawtooth(
    evaluate: Callable[[float], Array], forward: Array, backward: Array, slope: float, noise: float
) -> bool:
    """Whether a residual with ``slope`` at 0 first leaves that line by a jump, on both sides.

    ``forward`` and ``backward`` hold ``evaluate`` at ``±STEP_SIZES``. On one side the residual may
    become NaN instead, as log(1 - p) does after its last step.
    """
    min_step = NOISE_SAFETY_FACTOR * noise / abs(slope)
    drops = []
    for sign, residuals in ((1, forward), (-1, backward)):
        # These ratios are 1 on the line, and at most 0 after a jump.
        ratios = residuals / (sign * slope * STEP_SIZES)
        is_on_line = (np.abs(ratios - 1) < 0.5) | (min_step > STEP_SIZES)
        if is_on_line.all():
            return False
        index = np.flatnonzero(~is_on_line)[-1]
        steps, end_ratios = [STEP_SIZES[index] / STEP_RATIO, STEP_SIZES[index]], [1, ratios[index]]
        for _ in range(BISECTION_COUNT):
            middle = sum(steps) / 2
            ratio = evaluate(sign * middle)[0] / (sign * slope * middle)
            end = 0 if abs(ratio - 1) < 0.5 else 1
            steps[end], end_ratios[end] = middle, ratio
        if (drop := end_ratios[0] - end_ratios[1]) < 0.5:
            return False
        drops.append(drop)
    return bool(np.isfinite(drops).any())
