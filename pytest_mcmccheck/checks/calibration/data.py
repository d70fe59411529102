"""Summaries of users' data, and a regression that predicts each quantity from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from ...core.parameters import Array, Params
from ...core.tree_utils import find_arrays
from ...stats.ranks import compute_normal_scores
from ...stats.regression import Ridge

MAX_RAW_VALUES = 256
MAX_ARRAYS = 32
MAX_ARRAY_PAIRS = 10
# There can be more features than simulations, and smaller penalties would then interpolate.
RIDGE_PENALTIES = np.geomspace(1e-3, 10, 5)

# Summary statistics, which exist for data of any size, and the first raw values.
type DataSummary = tuple[Array, Array]


def summarize_data(data: Any, params: Params) -> DataSummary:
    """Summarize the arrays in ``data``, except copies of ``params`` that serve as a start."""
    arrays = [x.astype(float) for x in islice(find_arrays(data).values(), MAX_ARRAYS) if x.size]
    variables = params.values() if isinstance(params, dict) else [params]
    true_values = {value for x in variables for value in x.ravel().tolist() if value % 1}
    with np.errstate(all="ignore"):
        flat = [
            np.where(np.isfinite(x), x, 0).ravel() for x in arrays if x.item(0) not in true_values
        ]
        statistics = [value for x in flat for value in (x.size, x.mean(), x.std(), x[1:] @ x[:-1])]
        # A slope depends on the product of a predictor and a response, and on neither alone.
        for x, y in islice(combinations(flat, 2), MAX_ARRAY_PAIRS):
            statistics.append(x @ y / (x @ x) if x.size == y.size > 1 else 0)
    values = np.concatenate([np.empty(0), *(x[:MAX_RAW_VALUES] for x in flat)])[:MAX_RAW_VALUES]
    return np.array(statistics, dtype=float), values


@dataclass(frozen=True)
class PosteriorMeanRegression:
    """A ridge regression of the quantities' normal scores on those of the data's features.

    Attributes:
        sizes: The number of summary statistics and of raw values among the features.
        sorted_features: Each feature's values in the pilot, which map a new one to a normal score.
        slopes: The coefficients, shaped (feature, quantity).
        r_squared: One minus each quantity's cross-validated mean squared error.
    """

    sizes: Sequence[int]
    sorted_features: Array
    slopes: Array
    r_squared: Array

    @classmethod
    def fit(cls, summaries: Sequence[DataSummary], true_values: Array) -> Self:
        """For each quantity, cross-validation selects no features, the statistics, or all."""
        statistic_count, value_count = (
            max(map(len, part)) for part in zip(*summaries, strict=True)
        )
        sizes = statistic_count, value_count
        features = _stack_features(summaries, sizes)
        sorted_features = np.sort(features, axis=0)
        design = _compute_feature_scores(features, sorted_features)
        targets = compute_normal_scores(true_values.T).T
        slopes = np.zeros((design.shape[1], targets.shape[1]))
        min_errors = np.ones(targets.shape[1])
        for width in sorted({sizes[0], sum(sizes)} - {0}):
            candidates, errors = Ridge(design[:, :width]).cross_validate(targets, RIDGE_PENALTIES)
            is_better = errors < min_errors
            slopes[:width, is_better] = candidates[:, is_better]
            min_errors[is_better] = errors[is_better]
        return cls(sizes, sorted_features, slopes, (1 - min_errors) * targets.any(axis=0))

    def predict(self, summaries: Sequence[DataSummary]) -> Array:
        """The expected normal score of each quantity, shaped (simulation, quantity)."""
        features = _stack_features(summaries, self.sizes)
        return _compute_feature_scores(features, self.sorted_features) @ self.slopes


def _stack_features(summaries: Sequence[DataSummary], sizes: Sequence[int]) -> Array:
    """One row for each summary, with both of its parts truncated or zero-padded to ``sizes``."""
    features = np.zeros((len(summaries), sum(sizes)))
    for row, parts in zip(features, summaries, strict=True):
        for start, size, part in zip((0, sizes[0]), sizes, parts, strict=True):
            row[start : start + min(size, len(part))] = part[:size]
    return np.nan_to_num(features)


def _compute_feature_scores(features: Array, sorted_features: Array) -> Array:
    """The normal score of each value's midrank among the pilot's values."""
    rank_sums = np.empty(features.shape)
    for index, (new, pilot) in enumerate(zip(features.T, sorted_features.T, strict=True)):
        rank_sums[:, index] = pilot.searchsorted(new, "left") + pilot.searchsorted(new, "right")
    return ndtri((rank_sums + 1) / (2 * len(sorted_features) + 2))
