"""The Monte Carlo standard error (MCSE) of a mean, conservative enough for very small p-values."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.parameters import Array
from .autocorrelation import compute_autocorrelation_time, split_chains
from .constancy import is_constant
from .slow_component import compute_variance_inflation

BATCH_COUNT = 32
MIN_CHAIN_LENGTH = 8
# Geyer's sum spans about three integrated autocorrelation times (IAT) on each side of lag zero, so
# this many IATs give one degree of freedom.
IAT_PER_DOF = 6
# Sampling noise alone seldom puts the batch means estimate above this multiple of Geyer's.
MAX_NOISE_RATIO = 1.6


@dataclass(frozen=True)
class MeanEstimate:
    """The mean of each quantity, and its precision.

    Attributes:
        mean: The mean over all draws.
        variance: The variance of one draw.
        ess: The effective sample size of the mean; NaN for a constant.
        dof: The degrees of freedom of its standard error, for Student's t.
        geyer_ess: The ESS without batch means or inflation: less noisy, so better for thresholds.
    """

    mean: Array
    variance: Array
    ess: Array
    dof: Array
    geyer_ess: Array


def estimate_mean(series: Array, walker_count: int = 1) -> MeanEstimate:
    """Estimate the means of ``series``, shaped (quantity, chain, draw).

    The MCSE is the larger of the batch means estimate and Geyer's initial monotone sequence
    estimate, inflated for a slowly mixing component. If each ``walker_count`` consecutive chains
    are an ensemble, these use the ensemble means, and the between-walker variance is a lower bound.
    """
    quantity_count, row_count, draw_count = series.shape
    mean, variance = series.mean(axis=(1, 2)), series.var(axis=(1, 2))
    constant_mask = is_constant(series, axis=(1, 2))
    variance[constant_mask] = 0
    if draw_count < MIN_CHAIN_LENGTH:
        ess = np.where(constant_mask, np.nan, row_count)
        return MeanEstimate(mean, variance, ess, np.ones(quantity_count), ess)
    chains, chain_variance, is_ensemble = series, variance, walker_count > 1
    if is_ensemble:
        chains = series.reshape(quantity_count, -1, walker_count, draw_count).mean(axis=2)
        chain_variance = chains.var(axis=(1, 2))
    sample_size = chains[0].size
    # Ensemble means are not split: a random difference between two halves would dominate the IAT.
    iat = np.nan_to_num(
        compute_autocorrelation_time(chains if is_ensemble else split_chains(chains)), nan=1
    )
    # Each of these estimates is a squared MCSE.
    geyer = chain_variance * iat / sample_size
    base = np.maximum(geyer, _compute_batch_means(series, row_count)) if is_ensemble else geyer
    inflated = geyer * compute_variance_inflation(chains - mean[:, None, None], geyer)
    largest = np.max([base, _compute_batch_means(chains, BATCH_COUNT), inflated], axis=0)

    dof = np.maximum(sample_size / np.maximum(iat, 1) / IAT_PER_DOF, 1)
    dof = np.where(largest > MAX_NOISE_RATIO * geyer, np.minimum(dof, BATCH_COUNT - 1), dof)
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = np.minimum(variance / np.array([largest, base]), 10 * row_count * draw_count)
    ess, geyer_ess = np.where(constant_mask, np.nan, sizes)
    return MeanEstimate(mean, variance, ess, dof, geyer_ess)


def estimate_mean_with_covariate(
    features: Array, covariate: Array, walker_count: int = 1
) -> MeanEstimate:
    """Estimate the means of ``features`` of one quantity, whose own series is ``covariate``.

    A slowly mixing component is easiest to detect in the quantity itself. An indicator or a noisy
    feature inherits it in proportion to their squared correlation, yet may show no sign of it.
    """
    joint = estimate_mean(np.concatenate([features, covariate[None]]), walker_count)
    estimate = MeanEstimate(*(values[:-1] for values in vars(joint).values()))
    covariance = np.einsum("fcd,cd->f", features, covariate - joint.mean[-1]) / covariate.size
    with np.errstate(divide="ignore", invalid="ignore"):
        r_squared = covariance**2 / estimate.variance / joint.variance[-1]
        excess_variance = 1 / joint.ess[-1] - 1 / joint.geyer_ess[-1]
        ess = 1 / (1 / estimate.geyer_ess + r_squared * excess_variance)
    dof = np.where(ess < estimate.ess, np.minimum(estimate.dof, joint.dof[-1]), estimate.dof)
    return replace(estimate, ess=np.fmin(estimate.ess, ess), dof=dof)


def _compute_batch_means(chains: Array, min_batch_count: int) -> Array:
    """The batch means estimate of the squared MCSE, with at least one batch for each chain."""
    quantity_count, chain_count, draw_count = chains.shape
    batches_per_chain = min(draw_count, -(-min_batch_count // chain_count))
    batch_size = draw_count // batches_per_chain
    shape = (quantity_count, chain_count * batches_per_chain, batch_size)
    means = chains[:, :, : batches_per_chain * batch_size].reshape(shape).mean(axis=2)
    return means.var(axis=1, ddof=1) * batch_size / (chain_count * draw_count)


def compute_welch_error(
    variance_a: Array, dof_a: Array, variance_b: Array, dof_b: Array
) -> tuple[Array, Array]:
    """The standard error of a difference of two estimates, and its Welch-Satterthwaite dof."""
    total = variance_a + variance_b
    weight = np.divide(variance_a, total, out=np.full(total.shape, 0.5), where=total > 0)
    return np.sqrt(total), 1 / (weight**2 / dof_a + (1 - weight) ** 2 / dof_b)


def studentize(difference: Array, standard_error: Array) -> Array:
    """``difference / standard_error``, with 0 / 0 taken as 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(difference == 0, 0, difference / standard_error)
