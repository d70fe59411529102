"""Two-sample tests of the correlations between normal scores."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...core.parameters import Array
from ...draws.container import BLOCK_VALUES
from ...stats.two_sample import WelchTest
from .measurements import Measurements

MAX_TESTED_PAIRS = 48


def add_dependence_tests(
    measurements: Measurements,
    names: list[str],
    scores: Array,
    draw_counts: tuple[int, int],
    compare: Callable[[Array], WelchTest],
) -> None:
    """Test the pairs whose correlations differ most, and two averages over pairs.

    A row of ``scores`` has the draws of a, then those of b; ``compare`` tests such rows for equal
    means. The pairs are selected from the draws, so the Bonferroni adjustment counts every pair.
    """
    add_tests = partial(measurements.add_tests, "dependence", "correlation")
    rows, columns = np.triu_indices(len(names), 1)
    parts = np.hsplit(scores, [draw_counts[0]])
    correlations = np.array([_compute_correlations(part)[rows, columns] for part in parts])
    fisher_z_difference = np.subtract(*np.arctanh(correlations * 0.9999))
    selected = np.argsort(-np.abs(fisher_z_difference))[:MAX_TESTED_PAIRS]
    block_size = max(1, BLOCK_VALUES // sum(draw_counts))
    for start in range(0, len(selected), block_size):
        block = selected[start : start + block_size]
        left, right, (a, b) = rows[block], columns[block], correlations[:, block]
        average = np.average([a, b], 0, draw_counts)
        feature, slope = _compute_dependence_feature(scores[left], scores[right], average)
        test = compare(feature)
        pairs = [(names[i], names[j]) for i, j in zip(left, right, strict=True)]
        labels = [*map(" and ".join, pairs)]
        measurements.pairs.update(zip(labels, pairs, strict=True))
        error, count = test.standard_error / slope, -(-len(rows) * len(block) // len(selected))
        add_tests(labels, test, a - b, error, values=(a, b), hypothesis_count=count)

    if (count := len(names)) < 3:
        return
    squares = np.einsum("qd,qd->d", scores, scores)
    all_pairs = (scores.sum(axis=0) ** 2 - squares) / (count * (count - 1))
    adjacent = np.einsum("qd,qd->d", scores[1:], scores[:-1]) / (count - 1)
    for kind, product, mask in (
        ("all", all_pairs, ...),
        ("adjacent", adjacent, columns - rows == 1),
    ):
        # The signed square root reduces the skewness of a product.
        test = compare((np.sign(product) * np.sqrt(np.abs(product), dtype=float))[None])
        a, b = (values[mask].mean(keepdims=True) for values in correlations)
        labels, error = [f"{kind} pairs from {names[0]} to {names[-1]}"], test.standard_error
        add_tests(labels, test, a - b, error, values=(a, b), is_pooled=True)


def _compute_correlations(scores: Array) -> Array:
    mean = scores.mean(axis=1, dtype=float)
    covariance = scores @ scores.T / scores.shape[1] - np.outer(mean, mean)
    sd = np.sqrt(np.maximum(covariance.diagonal(), 1e-6))
    return np.clip(covariance / np.outer(sd, sd), -1, 1)


def _compute_dependence_feature(x: Array, y: Array, correlation: Array) -> tuple[Array, Array]:
    """|x + y| − |x − y|, whose mean increases with the correlation, and that slope for normals.

    For a strongly correlated pair only the minor axis is used: the major axis would add only noise.
    """
    use_sum, use_difference = correlation < 0.5, correlation > -0.5
    feature: Array = use_sum[:, None] * np.abs(x + y) - use_difference[:, None] * np.abs(x - y)
    slope = use_sum / np.sqrt(1.001 + correlation) + use_difference / np.sqrt(1.001 - correlation)
    return feature, slope / np.sqrt(np.pi)
