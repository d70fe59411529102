"""Expected Metropolis increments, whose mean is zero under the target density.

From a draw x, propose y = x ± e. If x follows p, then min(1, p(y)/p(x)) · (g(y) − g(x)) has mean
zero for any feature g, because a Metropolis step with that proposal leaves p invariant. The
same holds for any pair of mutually inverse maps, with their Jacobian in the ratio.
"""

from typing import NamedTuple

import numpy as np

from ..core.parameters import Array
from .directions import MAX_Z
from .mcse import estimate_mean_with_covariate, studentize

# The features: a bounded first and second moment of one quantity, and the log density.
LOCATION, SCALE, LOG_DENSITY = FEATURES = range(3)
SIGNS = np.array([[1.0], [-1.0]])
# The moments saturate at this many sd, so that heavy tails cannot dominate them.
LOCATION_BOUND, SCALE_BOUND = 2.5, 2.0
MAX_LOG_RATIO = 2.0
MAX_MAGNITUDE = 1e100
# The skewness of a chain's mean is up to this multiple of that of as many independent draws.
SKEWNESS_INFLATION = 1.5


def _compute_moments(z: Array) -> Array:
    """The location and scale features of standardized values, on a new first axis."""
    z = np.clip(z, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    square = (z / SCALE_BOUND) ** 2
    return np.stack([np.tanh(z / LOCATION_BOUND), square / (1 + square)])


def compute_moment_units(z: Array) -> Array:
    """The shift in sd, and the log ratio of sds, that equal a unit exponential tilt by each moment.

    Tilting by exp(g) moves the mean of g by its variance. That is divided by the derivative of the
    mean of g under a shift or a scaling. ``z`` is shaped (draw, quantity).
    """
    location, scale = features = _compute_moments(z)
    derivatives = [(1 - location**2) / LOCATION_BOUND, 2 * scale * (1 - scale)]
    units = features.var(axis=1) / np.mean(derivatives, axis=1)
    # With heavy tails the sd exceeds the central scale, and is estimated without the extremes.
    units[LOCATION] /= np.maximum(np.clip(z, -MAX_Z, MAX_Z).std(axis=0), 1)
    return units


class Increments(NamedTuple):
    """The outcome of each probe. The first three are shaped (feature, probe).

    Attributes:
        values: The negated increments, so positive where a feature is too large in the draws.
        responses: Their mean if the draws were tilted by exp(g), to first order.
        bounds: The size that an increment would have if one proposal were surely accepted.
        acceptances: The probability of a move.
        mobilities: Half the expected squared change of z.
    """

    values: Array
    responses: Array
    bounds: Array
    acceptances: Array
    mobilities: Array


def compute_metropolis_increments(z: Array, moved_z: Array, log_ratios: Array) -> Increments:
    """The expected increments of the features over a forward and a backward proposal.

    Args:
        z: The standardized quantity at each draw.
        moved_z: The same at the two proposals, shaped (2, probe).
        log_ratios: The logs of their Metropolis-Hastings ratios.
    """
    acceptance, is_valid = np.exp(np.minimum(log_ratios, 0)), log_ratios > -np.inf
    moved_z = np.where(is_valid, moved_z, z)
    changes = np.empty((len(FEATURES), *log_ratios.shape))
    changes[:LOG_DENSITY] = _compute_moments(moved_z) - _compute_moments(z)[:, None]
    changes[LOG_DENSITY] = np.clip(log_ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO) * is_valid
    weighted = acceptance * changes
    return Increments(
        -weighted.mean(axis=1),
        (weighted * changes).mean(axis=1) / 2,
        np.abs(changes).max(axis=1) / 2,
        acceptance.mean(axis=0),
        (acceptance * np.minimum(np.abs(moved_z - z), MAX_MAGNITUDE) ** 2).mean(axis=0) / 2,
    )


def compute_t_statistics(
    series: Array, covariate: Array, walkers: int, event_size: Array | float = 0
) -> tuple[Array, Array, Array]:
    """Student's t for a zero mean, the standard error and dof of a (feature, chain, draw) array.

    A sample that lacks the long tail of a skewed series has a biased mean and too small a standard
    error. On that side, t is reduced by Hall's cubic transformation; it is never increased.
    ``covariate`` is the moved quantity, whose slowly mixing components the series share.

    A series of rare events may lack its tail altogether. Events of at most ``event_size`` that
    would bring its mean to zero would also add variance, so that is added, as in Wilson's test.
    """
    estimate = estimate_mean_with_covariate(series, covariate, walkers)
    varies = estimate.variance > 0
    ess = np.where(varies, estimate.ess, series[0].size)
    sd = np.sqrt(estimate.variance)
    missing_variance = np.abs(estimate.mean) * event_size / series[0].size
    standard_error = np.hypot(sd / np.sqrt(ess), np.sqrt(missing_variance))
    t = np.clip(studentize(estimate.mean, standard_error), -MAX_MAGNITUDE, MAX_MAGNITUDE)
    z = (series - estimate.mean[:, None, None]) / np.where(varies, sd, 1)[:, None, None]
    skewness = (z * z * z).mean(axis=(1, 2))
    # The cubic is stationary at 1, and beyond that it would undo the correction.
    correction = np.clip(-SKEWNESS_INFLATION * skewness * t / np.sqrt(ess) / 3, 0, 1)
    return t * (1 - correction + correction**2 / 3), standard_error, estimate.dof
