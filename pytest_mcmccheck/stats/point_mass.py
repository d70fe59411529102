"""Quantities with many draws at one value, such as low counts or a spike-and-slab posterior.

Those ties dominate the ranks, so the nonmodal draws are ranked among themselves.
"""

import numpy as np

from ..core.parameters import Array
from .ranks import compute_normal_scores

MIN_VISIT_RATIO = 10


def find_point_masses(ordered: Array) -> Array:
    """The mode of each sorted row if over a third of the row equals it, and otherwise NaN."""
    draw_count = ordered.shape[1]
    candidates = ordered[:, [draw_count // 3, 2 * draw_count // 3]]
    counts = np.count_nonzero(ordered[:, None] == candidates[..., None], axis=2)
    modes = np.where(counts[:, 0] >= counts[:, 1], *candidates.T)
    return np.where(3 * counts.max(axis=1) > draw_count, modes, np.nan)


def compute_nonmodal_features(values: Array, is_nonmodal: Array) -> Array:
    """Features of the location and spread of the nonmodal draws, shaped (2, draw).

    Each is centred over those draws and zero at the mode, whose probability so has no effect.
    """
    (scores,) = compute_normal_scores(values[None, is_nonmodal])
    features = np.zeros((2, len(values)))
    features[:, is_nonmodal] = scores - scores.mean(), np.abs(scores) - np.abs(scores).mean()
    return features


def find_revisited_value(values: Array) -> float | None:
    """The value, if any, to which a chain returns far more often than to others.

    Rejected proposals repeat a value too, so each run of equal values counts as one visit. One
    visit to exactly 0 suffices if other values do not recur.
    """
    distinct, visits = np.unique(values[np.diff(values, prepend=np.nan) != 0], return_counts=True)
    usual_count = np.partition(visits, index := int(0.9 * (len(visits) - 1)))[index]
    if visits.max() >= MIN_VISIT_RATIO * usual_count:
        return float(distinct[visits.argmax()])
    return 0.0 if usual_count == 1 and len(distinct) > 1 and 0 in distinct else None
