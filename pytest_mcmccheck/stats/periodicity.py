"""What an autocorrelation peak at a distant lag means: interleaved chains, or an oscillation."""

import numpy as np

from ..core.parameters import Array
from .autocorrelation import compute_autocovariances, compute_batch_ess
from .diagnostics import TAIL_PROBABILITIES
from .ranks import compute_normal_scores

# The number of periods over which the lags between the peaks are examined.
PERIOD_COUNT = 8
# As fractions of the peak: the most that remains at distant lags, and the least between peaks.
MAX_DISTANT_CORRELATION, MIN_INTERMEDIATE_CORRELATION = 0.5, 0.1


def is_damped_oscillation(values: Array, period: int) -> bool:
    """Whether the rows (chain, draw) oscillate and yet mix, as a chain with momentum does.

    Such a chain's autocorrelation is a damped wave. A periodic chain's does not decay, and that of
    interleaved chains is flat between the multiples of ``period``, since those lags compare
    different chains. The correlations are those of the indicator of exceeding the median.
    """
    row_count, draw_count = values.shape
    length = draw_count // period * period
    is_above = (values > np.median(values))[:, :length]
    centred = is_above - is_above.mean(axis=1, keepdims=True)
    lags = np.arange(max(length // 2, period) + 1)
    scale = length / (length - lags) / centred.var()
    correlations = compute_autocovariances(centred[None], len(lags))[0] * scale
    peak = correlations[period]
    if correlations[len(lags) // 2 :].max() > MAX_DISTANT_CORRELATION * peak:
        return False
    # Interleaved chains with different means would otherwise correlate negatively.
    phases = centred.reshape(row_count, -1, period)
    centred = (phases - phases.mean(axis=1, keepdims=True)).reshape(1, row_count, length)
    correlations = (compute_autocovariances(centred, len(lags))[0] * scale)[: PERIOD_COUNT * period]
    intermediate = np.delete(correlations, np.s_[::period])
    # A common trend raises every lag alike.
    deviation = np.sqrt(np.mean((intermediate - max(np.median(intermediate), 0)) ** 2))
    standard_error = np.sqrt(2 * np.square(correlations[::period]).sum() / centred.size)
    return bool(deviation > max(MIN_INTERMEDIATE_CORRELATION * peak, 2 * standard_error))


def compute_batch_diagnostics(series: Array, period: int) -> dict[str, Array]:
    """The bulk and tail ESS from the means of batches of ``period`` draws."""
    lower, upper = np.quantile(series, TAIL_PROBABILITIES, axis=(1, 2), keepdims=True)
    tails = (compute_batch_ess(x, period) for x in (series <= lower, series >= upper))
    return {
        "ess_bulk": compute_batch_ess(compute_normal_scores(series), period),
        "ess_tail": np.fmin(*tails),
    }
