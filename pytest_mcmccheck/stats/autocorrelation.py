"""Effective sample size from autocorrelation, as in Vehtari et al. (2021) and R's posterior.

Here and in the other diagnostics, a *series* is an array shaped (quantity, chain, draw).
"""

import numpy as np
from scipy import fft

from ..core.parameters import Array
from .ranks import compute_medians

MIN_INITIAL_LAGS = 64
# A batch spans the period of a typical oscillation, and a chain needs enough of them.
BATCH_LENGTH, MIN_BATCH_COUNT = 10, 20


def split_chains(series: Array) -> Array:
    """Each chain as two, so that a trend shows as disagreement. An odd middle draw is dropped."""
    quantity_count, chain_count, draw_count = series.shape
    half = draw_count // 2
    if draw_count % 2:
        series = np.delete(series, half, axis=2)
    return series.reshape(quantity_count, 2 * chain_count, half)


def compute_ess(series: Array, walkers: int = 1) -> Array:
    """The effective sample size of each quantity's mean; NaN if the quantity is constant.

    Chains are split in halves. Where each run of ``walkers`` rows is an ensemble, the error comes
    from the series of ensemble means, which allows for any dependence between the walkers.
    """
    if walkers == 1:
        halves = split_chains(series)
        return halves[0].size / compute_autocorrelation_time(halves)
    quantity_count, row_count, draw_count = series.shape
    means = series.reshape(quantity_count, row_count // walkers, walkers, draw_count).mean(axis=2)
    with np.errstate(divide="ignore", invalid="ignore"):
        effective_walkers = series.var(axis=(1, 2)) / means.var(axis=(1, 2))
    # Not split: the variance between just two halves is so noisy that correct ensembles would fail.
    effective_steps = means[0].size / compute_autocorrelation_time(means)
    return effective_steps * np.minimum(effective_walkers, walkers * np.log10(series[0].size))


def compute_batch_ess(series: Array, batch_length: int) -> Array:
    """The ESS of independent chains, from the means of batches of successive draws.

    Geyer's sum ends at an oscillation's first trough, and misses any slow decay beyond it, such as
    that of the amplitude. A batch of about one period or more cancels the oscillation.
    """
    quantity_count, _, draw_count = series.shape
    batch_count = draw_count // batch_length
    batches = series[:, :, : batch_count * batch_length].astype(np.float64)
    phases = batches.reshape(quantity_count, -1, batch_count, batch_length).mT
    return compute_ess(phases.reshape(quantity_count, -1, batch_count), walkers=batch_length)


def compute_conservative_ess(series: Array, walkers: int = 1) -> Array:
    """An ESS for a test's null distribution, which also holds if the chains oscillate."""
    ess = compute_ess(series, walkers)
    if walkers > 1 or series.shape[2] < BATCH_LENGTH * MIN_BATCH_COUNT:
        return ess
    return np.fmin(ess, compute_batch_ess(series, BATCH_LENGTH))


def compute_autocorrelation_time(series: Array) -> Array:
    """The integrated autocorrelation time of each quantity; NaN if it is constant.

    The autocorrelations are summed by Geyer's initial monotone sequence. The between-chain variance
    counts as correlation at every lag, so unmixed chains get a long time.
    """
    _, chain_count, draw_count = series.shape
    means = series.mean(axis=2, keepdims=True)
    centred = series - means
    between = means[:, :, 0].var(axis=1, ddof=1) if chain_count > 1 else np.zeros(len(series))
    # Most sums are truncated within a few lags, which need little zero padding of the FFT.
    lag_count = min(draw_count, max(MIN_INITIAL_LAGS, draw_count // 8))
    covariances = compute_autocovariances(centred, lag_count)
    times, is_truncated = _sum_geyer_sequence(covariances, between, draw_count)
    if lag_count < draw_count and not is_truncated.all():
        is_slow = ~is_truncated
        covariances = compute_autocovariances(centred[is_slow], draw_count)
        times[is_slow], _ = _sum_geyer_sequence(covariances, between[is_slow], draw_count)
    return np.maximum(times, 1 / np.log10(chain_count * draw_count))


def find_autocorrelation_peak(series: Array) -> tuple[Array, Array, Array]:
    """For each quantity, the lag whose correlation most exceeds the magnitudes at all shorter lags.

    Returns that lag, its correlation and the excess. A Markov chain's autocorrelation decays, so
    its excess is noise; interleaved chains and a repeating run have a real peak, which lies beyond
    the truncation of Geyer's sum. The correlation is that of the indicator of exceeding the median,
    which is robust to outliers. A quantity whose indicator is nearly constant gets no peak.
    """
    draw_count = series.shape[2]
    is_above = series > compute_medians(series)
    fraction = is_above.mean(axis=(1, 2))
    lags = np.arange(draw_count // 2 + 1)
    covariance = compute_autocovariances(is_above - is_above.mean(axis=2, keepdims=True), len(lags))
    variance = np.where(np.abs(fraction - 0.5) < 0.25, fraction * (1 - fraction), np.inf)
    correlation = (covariance * draw_count / (draw_count - lags) / variance[:, None])[:, 1:]
    excess = correlation[:, 1:] - np.maximum.accumulate(np.abs(correlation), axis=1)[:, :-1]
    peaks, quantities = excess.argmax(axis=1), np.arange(len(series))
    return peaks + 2, correlation[quantities, peaks + 1], excess[quantities, peaks]


def compute_autocovariances(centred: Array, lag_count: int) -> Array:
    """The first autocovariances by FFT, averaged over chains before the inverse transform."""
    _, chain_count, draw_count = centred.shape
    length = fft.next_fast_len(draw_count + lag_count, real=True)
    spectrum = fft.rfft(centred, length).view(np.float64)
    squares = np.einsum("qcf,qcf->qf", spectrum, spectrum)
    power = squares[:, ::2] + squares[:, 1::2]
    return fft.irfft(power, length)[:, :lag_count] / (chain_count * draw_count)


def _sum_geyer_sequence(covariances: Array, between: Array, draw_count: int) -> tuple[Array, Array]:
    """The autocorrelation time, and whether a non-positive pair of lags truncated the sum."""
    variance = covariances[:, :1]
    within = variance * draw_count / (draw_count - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = 1 - (within - covariances) / (variance + between[:, None])
    correlation[:, 0] = 1
    pair_count = max(1, min(covariances.shape[1], draw_count - 2) // 2)
    even = correlation[:, : 2 * pair_count : 2]
    pairs = even + correlation[:, 1 : 2 * pair_count : 2]
    is_nonpositive = ~(pairs > 0)
    is_truncated = is_nonpositive.any(axis=1)
    last = np.where(is_truncated, is_nonpositive.argmax(axis=1), pair_count - 1)[:, None]
    total = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=np.arange(pair_count) < last)
    # Half of the final pair reduces the estimate's variance for antithetic chains.
    final_even = np.take_along_axis(even, last, axis=1)[:, 0]
    final_pair = np.take_along_axis(pairs, last, axis=1)[:, 0]
    times = 2 * total - 1 + np.where((final_even > 0) | (final_pair >= 0), final_even, 0)
    return np.where(variance[:, 0] + between > 0, times, np.nan), is_truncated
