"""How much wider each parameter's marginal posterior is than its conditional, from the Hessian."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from ...core.parameters import Array


def estimate_tolerances(compute_log_ratios: Callable[[Array], Array], steps: Array) -> Array:
    """Each column's conditional variance over its marginal variance, shaped as ``steps``.

    This is the reciprocal of the variance inflation factor in a Laplace approximation. On a curved
    ridge it is noise about zero, of either sign. A column without curvature counts as independent.

    Args:
        compute_log_ratios: The change of each replica's log density under offsets like ``steps``.
        steps: The finite-difference steps, shaped ``(replica, column)``.
    """
    replica_count, width = steps.shape

    def compute_curvature(*columns: int) -> Array:
        offsets = steps * np.isin(np.arange(width), columns)
        return -compute_log_ratios(offsets) - compute_log_ratios(-offsets)

    diagonal = [compute_curvature(column) for column in range(width)]
    correlations = np.tile(np.eye(width), (replica_count, 1, 1))
    for i, j in combinations(range(width), 2):
        cross_term = (compute_curvature(i, j) - diagonal[i] - diagonal[j]) / 2
        values = cross_term / np.sqrt(diagonal[i]) / np.sqrt(diagonal[j])
        correlations[:, i, j] = correlations[:, j, i] = np.where(np.isfinite(values), values, 0)
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    eigenvalues = np.where(eigenvalues == 0, np.finfo(float).eps, eigenvalues)
    return 1 / (eigenvectors**2 / eigenvalues[:, None]).sum(axis=-1)
