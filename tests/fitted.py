"""Simulated data with exact posterior draws, for the checks of a model against its data."""

import numpy as np
from counts import dispersed_counts
from scipy import stats

THREE_RATES = np.repeat([30.0, 10, 4], 20)
EFFECT_SD, NOISE_SD = 1.0, 1.5
TOTAL_SD = np.hypot(EFFECT_SD, NOISE_SD)


def sample_group_rates(rng, y, draws=1000):
    """Posterior draws of the Poisson rates of counts in groups of twenty."""
    sums = y.reshape(-1, 20).sum(axis=1)
    return np.repeat(rng.gamma(sums + 1, 1 / 20, (draws, len(sums))), 20, axis=1)


def simulate_three_rate_fit(rng, ratio, truth=THREE_RATES):
    """Sixty counts with ``ratio`` times the Poisson variance, their predictive and likelihood."""
    y = dispersed_counts(rng, truth, ratio)
    rates = sample_group_rates(rng, y)
    return y, rng.poisson(rates), stats.poisson(rates)


def simulate_held_out_normals(rng, ratio, points=60, trained_on=100):
    """New points with ``ratio`` times the variance, and their predictive from a fitted mean."""
    standard_error = trained_on**-0.5
    predictive = rng.normal(rng.normal(0, standard_error, (1000, 1)), 1, (1000, points))
    return np.sqrt(ratio) * rng.normal(rng.normal(0, standard_error), 1, points), predictive


class RandomEffects:
    """Normal points about a common mean, each with its own effect, fitted with NOISE_SD."""

    def __init__(self, rng, noise_sd=NOISE_SD, points=200, draws=1000):
        self.y = rng.normal(rng.normal(0, EFFECT_SD, points), noise_sd)
        self.mean = rng.normal(self.y.mean(), TOTAL_SD / np.sqrt(points), (draws, 1))
        shrinkage_weight = (EFFECT_SD / TOTAL_SD) ** 2
        locations = rng.normal(
            self.mean + shrinkage_weight * (self.y - self.mean), NOISE_SD * shrinkage_weight**0.5
        )
        self.likelihood = stats.norm(locations, NOISE_SD)
        self.predictive = rng.normal(locations, NOISE_SD)
        # With the effects integrated out, which is also the predictive of new points.
        self.integrated = stats.norm(self.mean, TOTAL_SD)
        self.fresh = rng.normal(self.mean, TOTAL_SD, (draws, points))
        self.new_y = rng.normal(rng.normal(0, EFFECT_SD, points), noise_sd)


def fit_normal(rng, y, draws=1000):
    """The predictive draws and the likelihood of a normal with a fitted mean and sd."""
    point_count = len(y)
    sds = y.std() * np.sqrt(point_count / rng.chisquare(point_count - 1, (draws, 1)))
    means = rng.normal(y.mean(), sds / np.sqrt(point_count))
    return rng.normal(means, sds, (draws, point_count)), stats.norm(means, sds)


def simulate_wide_band(rng, width_ratio, points):
    """Standard normal points, fitted with a noise sd of ``width_ratio``."""
    y = rng.normal(size=points)
    means = rng.normal(y.mean(), width_ratio / np.sqrt(points), (1000, 1))
    return y, rng.normal(means, width_ratio, (1000, points)), stats.norm(means, width_ratio)


def simulate_flexible_fit(rng, leverage, ratio=1, points=100):
    """Normal points with an effect each, and ``ratio`` times the model's marginal variance."""
    y = rng.normal(0, np.sqrt(ratio / (1 - leverage)), points)
    means = rng.normal(leverage * y, np.sqrt(leverage), (1000, points))
    return y, rng.normal(means), stats.norm(means)


# How continuous values are recorded.
ROUNDINGS = {
    "one decimal": lambda y: y.round(1),
    "two decimals": lambda y: y.round(2),
    "integers": lambda y: y.round().astype(int),
    "float32": lambda y: y.round(1).astype(np.float32),
    "before a logarithm": lambda y: np.log(np.exp(y).round(1).clip(0.1)),
    "two digits before a logarithm": lambda y: np.log10([float(f"{x:.2g}") for x in 10**y]),
}
