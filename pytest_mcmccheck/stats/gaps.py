"""Gaps between the modes of a quantity's marginal distribution."""

import numpy as np

from ..core.parameters import Array

# A mode with under about 4% of the draws is found only in a tail.
QUANTILE_LEVELS = np.array([0.005, 0.01, *np.linspace(0.02, 0.98, 49), 0.99, 0.995])
# Between two quantiles is a gap if the density rises by this factor on each side of it.
MIN_DENSITY_RATIO = 3
# A cluster that the chains enter less often is an excursion into a tail, or a mode that they do
# not mix between, which lowers the ESS.
MIN_CROSSING_COUNT = 20


def find_gaps(values: Array) -> list[Array]:
    """For each column of consecutive draws, a point in each gap, in ascending order."""
    ordered = np.sort(values, axis=0)
    ranks = (QUANTILE_LEVELS * (len(values) - 1)).round().astype(np.intp)
    spacings = np.diff(ordered[ranks], axis=0) / np.diff(QUANTILE_LEVELS)[:, None]
    # A repeated draw gives a spacing of zero, which is no sign of a mode.
    spacings = np.where(spacings > 0, spacings, np.nan)
    below, above = np.fmin.accumulate(spacings), np.fmin.accumulate(spacings[::-1])[::-1]
    has_gap = (spacings > MIN_DENSITY_RATIO * np.maximum(below, above)).any(axis=0)
    cuts = [np.empty(0)] * values.shape[1]
    for column in np.flatnonzero(has_gap):
        from scipy.signal import find_peaks  # slow to import

        (bins,) = np.nonzero(spacings[:, column] > 0)
        peaks, _ = find_peaks(np.log(spacings[bins, column]), prominence=np.log(MIN_DENSITY_RATIO))
        points = []
        for start, stop in zip(ranks[bins[peaks]], ranks[bins[peaks] + 1], strict=True):
            inside = ordered[start : stop + 1, column]
            index = np.diff(inside).argmax()
            cut = inside[index] / 2 + inside[index + 1] / 2
            if np.count_nonzero(np.diff(values[:, column] > cut)) >= MIN_CROSSING_COUNT:
                points.append(cut)
        cuts[column] = np.array(points)
    return cuts
