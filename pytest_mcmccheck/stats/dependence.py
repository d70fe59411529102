"""Whether one column of the draws is a function of others."""

import numpy as np

from ..core.parameters import Array
from .directions import estimate_location_and_scale

MAX_ROWS = 1500
MAX_INTERACTING_COLUMNS = 8
MAX_ADDITIVE_COLUMNS = 100
# A fit whose residual is below this fraction of the scale is an identity plus rounding.
MAX_RELATIVE_RESIDUAL = 1e-4
MIN_RELATIVE_COEFFICIENT = 1e-2


def find_determining_columns(points: Array, column: int, *, is_discrete: bool) -> Array:
    """The other columns that determine ``column``; empty if none do.

    For a discrete column it finds linear relations. For any other it finds nonlinear ones: monotone
    functions of one column, products and ratios of powers, sums of squares, and quadratics in a
    few columns. ``points`` is shaped (draw, column).
    """
    points = np.unique(points[:: -(-len(points) // MAX_ROWS)], axis=0)
    location, scale = estimate_location_and_scale(points)
    z = np.clip((points - location) / np.where(scale > 0, scale, 1), -1e50, 1e50)
    target, others = z[:, column], np.delete(np.arange(z.shape[1]), column)
    if not len(others):
        return others
    if len(predictors := _find_exact_predictors(target, z[:, others], others)) or is_discrete:
        return predictors if is_discrete else others[:0]
    differences = np.diff(z[np.argsort(target)][:, others], axis=0)
    is_monotone = (differences >= 0).all(axis=0) ^ (differences <= 0).all(axis=0)
    if is_monotone.any():
        return others[is_monotone]

    # The candidates are the columns whose value or magnitude covaries most with the target's.
    features = [values - values.mean(axis=0) for values in (np.tanh(z), np.tanh(np.abs(z)))]
    covariances = [np.abs(a[:, column] @ b[:, others]) for a in features for b in features]
    additive = others[np.argsort(-np.max(covariances, axis=0))[:MAX_ADDITIVE_COLUMNS]]
    interacting = additive[:MAX_INTERACTING_COLUMNS]
    first, second = (interacting[index] for index in np.triu_indices(len(interacting)))
    squares = np.column_stack([target, z[:, additive], z[:, additive] ** 2])
    products = np.hstack([z[:, interacting], z[:, first] * z[:, second]])
    for response, design, sources in (
        (target**2, squares, [column, *additive, *additive]),
        (target, products, [*interacting, *first]),
    ):
        if len(predictors := _find_exact_predictors(response, design, np.array(sources))):
            return np.setdiff1d(predictors, column)
    # A column that is not positive has no logarithm, and gets a bounded substitute.
    logs = np.log(np.where((points > 0).all(axis=0), points, np.exp(np.tanh(z))))
    design = np.hstack([logs[:, additive], z[:, additive]])
    for response in (logs[:, column], target):
        if len(predictors := _find_exact_predictors(response, design, np.tile(additive, 2))):
            return predictors
    return others[:0]


def _find_exact_predictors(response: Array, design: Array, sources: Array) -> Array:
    """The ``sources`` of the terms that a least-squares fit needs, if that fit is exact."""
    if 2 * design.shape[1] > len(design):
        return sources[:0]
    response, design = response - response.mean(), design - design.mean(axis=0)
    design = design / np.maximum(design.std(axis=0), 1e-300)
    coefficients = np.linalg.lstsq(design, response)[0]
    # Medians, since an outlier that is fitted exactly would make any fit look exact.
    deviations = np.abs(response - np.median(response))
    # Over half of a discrete response may equal its median, and then every draw must fit.
    scale, level = (np.median(deviations), 0.5) if np.median(deviations) else (deviations.max(), 1)
    if (
        not np.quantile(np.abs(response - design @ coefficients), level)
        < MAX_RELATIVE_RESIDUAL * scale
    ):
        return sources[:0]
    magnitudes = np.abs(coefficients)
    return np.unique(sources[magnitudes > MIN_RELATIVE_COEFFICIENT * magnitudes.max()])
