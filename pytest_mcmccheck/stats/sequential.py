"""The sequential test of Gandy and Scott (2020), "Unit testing for MCMC and other Monte Carlo
methods", arXiv:2001.06465.

Each stage has a p-value from new data. It rejects, accepts, or continues with probability gamma.
The rejection level grows by 1 / gamma a stage, so each stage has the same type I error rate.
"""

from typing import NamedTuple


class Stage(NamedTuple):
    """A p-value up to ``rejection_level`` rejects, and one over ``acceptance_level`` accepts."""

    rejection_level: float
    acceptance_level: float


def create_stages(stage_alpha: float, stage_count: int) -> list[Stage]:
    """The stages of a test whose type I error rate is ``stage_count * stage_alpha``."""
    gamma = stage_alpha ** (1 / stage_count)
    levels = [stage_alpha / gamma**index for index in range(stage_count)]
    return [*(Stage(level, level + gamma) for level in levels[:-1]), Stage(levels[-1], levels[-1])]
