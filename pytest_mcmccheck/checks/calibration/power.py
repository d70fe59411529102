"""What the rank tests could have detected in each quantity, and how many simulations they need."""

import math

import numpy as np

from ...core.findings import Sensitivity
from ...core.parameters import Array
from ...stats import uniformity
from ..shared.resolution import summarize_shifts
from .analysis import INTERIM_ALPHA_WEIGHT, Analysis, RankStatistics
from .refit import LOG_DENSITY

# A rerun has other refits, whose ESS may be lower.
SIMULATION_MARGIN = 1.2


def compute_sensitivity(analysis: Analysis, alpha: float) -> Sensitivity:
    """A refit in which a quantity is constant, as a discrete one may be, adds no power for it."""
    statistics = analysis.statistics
    simulations, quantity_count = statistics.ranks.shape
    alpha *= analysis.alpha_weight / quantity_count
    is_free, refit_counts, draw_counts = _count_samples(statistics)
    with np.errstate(divide="ignore"):
        shifts = uniformity.compute_min_detectable_shifts(refit_counts, draw_counts, alpha)
    low_ratio, high_ratio = uniformity.compute_min_detectable_sd_ratios(
        simulations, int(draw_counts[statistics.is_varying].min()), alpha
    )
    sd_effects = (
        Sensitivity("sd decrease", "%", 1 - low_ratio),
        Sensitivity("sd increase", "%", high_ratio - 1),
    )
    return summarize_shifts(statistics.get_names(is_free), shifts[is_free], sd_effects)


def count_required_simulations(
    statistics: RankStatistics, alpha: float, min_effect: float
) -> int | None:
    """The simulations that detect ``min_effect`` in each varying quantity; ``None`` if these do."""
    simulations, quantity_count = statistics.ranks.shape
    alpha *= (1 - INTERIM_ALPHA_WEIGHT) / quantity_count
    is_free, refit_counts, draw_counts = _count_samples(statistics)
    mask = is_free & statistics.is_varying
    samples = set(zip(refit_counts[mask].tolist(), draw_counts[mask].tolist(), strict=True))
    ratios = [
        uniformity.compute_required_simulations(min_effect, draw_count, alpha) / refit_count
        for refit_count, draw_count in samples
    ]
    if (ratio := max(ratios, default=0)) <= 1:
        return None
    return 10 * math.ceil(SIMULATION_MARGIN * ratio * simulations / 10)


def _count_samples(statistics: RankStatistics) -> tuple[Array, Array, Array]:
    """Which quantities are parameters, in how many refits each varies, and its median draws."""
    is_free = ~statistics.is_structural & (np.array(statistics.names) != LOG_DENSITY)
    if not is_free.any():  # Too few simulations for the true values to differ.
        is_free = statistics.is_varying
    is_varying = statistics.ess > 1
    refit_counts = is_varying.sum(axis=0)
    ordered = np.sort(np.where(is_varying, statistics.draw_counts, 0), axis=0)
    draw_counts = ordered[-1 - refit_counts // 2, np.arange(len(refit_counts))]
    return is_free, refit_counts, np.maximum(draw_counts, 1).astype(int)
