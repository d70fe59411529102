"""The contribution of a small, slowly mixing component of a chain to the MCSE of its mean.

Geyer's sum stops where the autocorrelations fall to noise level, so it misses a component that has
little variance but an autocorrelation time as long as the run. That component is detectable in the
differences between chain means, and in each chain's lowest discrete cosine transform (DCT) terms.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, stdtr

from ..core.parameters import Array

DCT_COMPONENT_COUNT = 8
# The component is modelled as AR(1), with autocorrelation exp(-AR1_DECAY_RATE) over one chain.
AR1_DECAY_RATE = 2
# Candidates for its contribution to the squared MCSE, in units of Geyer's estimate.
VARIANCE_GRID = 2 ** np.arange(0, 10, 0.5)
# Well-mixed chains give small likelihood ratios by chance, and inflation reduces power. It starts
# at this log likelihood ratio and has a bounded slope. Both are fitted by simulation.
MIN_LOG_LR, INFLATION_SLOPE = 0.8, 2
# The inflation is at most the largest candidate within this distance of the maximum log likelihood.
LOG_LIKELIHOOD_INTERVAL = 1.5
# The largest fraction of the variance that counts as hidden. A component that is constant within
# each chain gives R-hat = 1 / √(1 − fraction), so a larger one exceeds the usual threshold of 1.01.
MAX_HIDDEN_FRACTION = 0.02


def compute_robust_p_value(z: float, effect: float, sizes: Sequence[tuple[int, int]]) -> float:
    """A bound on the two-sided p-value of ``z`` that allows for a hidden slow component.

    At worst the component is constant within each chain. Its mean over C chains then adds
    ``MAX_HIDDEN_FRACTION / C`` to the squared MCSE, which gives one bound. The MCSE also includes
    the variance between the chain means, so Student's t on C − 1 degrees of freedom gives another.
    An ensemble is one chain of means of W walkers. At stationarity these are independent at each
    step, so that chain has 1 / W of the variance.

    Args:
        z: The effect divided by its MCSE.
        effect: The effect in posterior sd.
        sizes: C and W for each fit that contributes to the effect.
    """
    hidden_variance = sum(MAX_HIDDEN_FRACTION / (chains * walkers) for chains, walkers in sizes)
    with np.errstate(divide="ignore", over="ignore"):
        robust_z = 1 / np.hypot(1 / np.float64(z), np.sqrt(hidden_variance) / effect)
    dof = min(chains for chains, _ in sizes) - 1
    return float(2 * np.fmin(ndtr(-robust_z), stdtr(dof, -z) if dof else 1))


def compute_variance_inflation(chains: Array, squared_mcse: Array) -> Array:
    """The factor for ``squared_mcse``: 1, unless there is evidence of a slowly mixing component.

    ``chains`` is shaped (quantity, chain, draw), and has mean zero in each quantity.
    """
    _, chain_count, draw_count = chains.shape
    frequencies = np.pi * np.arange(min(DCT_COMPONENT_COUNT, draw_count // 4) + 1)
    basis = np.cos(np.outer(np.arange(draw_count) + 0.5, frequencies) / draw_count)
    # Under the null hypothesis, the coefficients are independent normals of this variance.
    null_variance = np.where(squared_mcse > 0, squared_mcse, np.inf) * chain_count * draw_count
    coefficients = chains @ (basis / np.linalg.norm(basis, axis=0))
    chi_squared = np.einsum("qcw,qcw->qw", coefficients, coefficients) / null_variance[:, None]
    dof = chain_count - (frequencies == 0)

    spectrum = AR1_DECAY_RATE**2 / (AR1_DECAY_RATE**2 + frequencies**2)
    spectrum[1:] /= 1 + np.expm1(-AR1_DECAY_RATE) / AR1_DECAY_RATE
    excess = np.outer(spectrum, VARIANCE_GRID)
    log_lr = (chi_squared @ (excess / (1 + excess)) - dof @ np.log1p(excess)) / 2
    max_log_lr = log_lr.max(axis=1)
    limit = (VARIANCE_GRID * (log_lr > max_log_lr[:, None] - LOG_LIKELIHOOD_INTERVAL)).max(axis=1)
    return 1 + np.clip(INFLATION_SLOPE * (max_log_lr - MIN_LOG_LR), 0, limit)
