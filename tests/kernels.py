"""Small targets with kernels that are correct, or wrong by a known amount.

Each ``make_*_kernel`` returns keyword arguments of ``assert_invariant``.
"""

import numpy as np
from scipy import special


def make_fixed_target(draw, step, log_prob=None):
    return {
        "step": lambda rng, x, _: step(rng, x),
        "simulate": lambda rng, n: (draw(rng, n), None),
        "log_prob": log_prob and (lambda x, _: log_prob(x)),
        "batched": True,
    }


def make_normal_sampler(*shape):
    return lambda rng, n: rng.standard_normal((n, *shape))


def make_ar1_kernel(rho=0.5, shape=(3,), shift=0.0, sd_ratio=1.0):
    """On a unit normal. The first element has the stationary mean ``shift`` and sd ``sd_ratio``."""

    def step(rng, x):
        noise = np.sqrt(1 - rho**2) * rng.standard_normal(x.shape)
        first = noise.reshape(len(x), -1)[:, 0]
        first[:] = first * sd_ratio + (1 - rho) * shift
        return rho * x + noise

    return make_fixed_target(make_normal_sampler(*shape), step)


def make_metropolis_kernel(draw, log_prob, scale, power=1.0):
    """Random-walk Metropolis, whose target is the density to this ``power``."""

    def step(rng, x):
        proposal = x + scale * rng.standard_normal(x.shape)
        log_ratio = power * (log_prob(proposal) - log_prob(x))
        return np.where((log_ratio > -rng.standard_exponential(len(x)))[:, None], proposal, x)

    return make_fixed_target(draw, step, log_prob)


def _draw_funnel(rng, n):
    log_variance = 3 * rng.standard_normal((n, 1))
    return np.hstack([log_variance, np.exp(log_variance / 2) * rng.standard_normal((n, 3))])


def _compute_funnel_log_prob(x):
    return -(x[:, 0] ** 2) / 18 - 1.5 * x[:, 0] - (x[:, 1:] ** 2).sum(1) * np.exp(-x[:, 0]) / 2


SCALES = np.array([1e-8, 1.0, 1e8])
TARGETS = {
    "funnel": (_draw_funnel, _compute_funnel_log_prob, 1.0),
    "two modes": (
        lambda rng, n: rng.normal(rng.choice([-8, 8], (n, 1), p=[0.3, 0.7])),
        lambda x: special.logsumexp(-((x - [-8, 8]) ** 2) / 2, b=[0.3, 0.7], axis=1),
        2.0,
    ),
    "badly scaled": (
        lambda rng, n: rng.normal(1e4 * SCALES, SCALES, (n, 3)),
        lambda x: -((x / SCALES - 1e4) ** 2).sum(1) / 2,
        SCALES,
    ),
    "Cauchy": (lambda rng, n: rng.standard_cauchy((n, 2)), lambda x: -np.log1p(x**2).sum(1), 3.0),
}


def make_truncated_kernel(bound=np.inf):
    """Random-walk Metropolis on a standard Laplace, which rejects proposals beyond ``bound``."""

    def step(rng, x):
        proposal = x + 3 * rng.standard_normal(x.shape)
        is_accepted = abs(x) - abs(proposal) > -rng.standard_exponential(x.shape)
        return np.where(is_accepted & (abs(proposal) < bound), proposal, x)

    return make_fixed_target(lambda rng, n: rng.laplace(size=n), step)


def make_rotation_kernel(angle=0.01):
    """Not reversible: nearly every step is a small increase, and a rare one wraps around."""
    return make_fixed_target(
        lambda rng, n: rng.random(n), lambda rng, x: (x + angle * rng.random(x.shape)) % 1
    )


def make_cyclic_kernel(probabilities=(0.6, 0.3, 0.1), flux=0.1):
    """Not reversible: a constant probability flux around three states."""
    probabilities = np.array(probabilities)
    return make_fixed_target(
        lambda rng, n: rng.choice(3, n, p=probabilities),
        lambda rng, k: (k + (rng.random(len(k)) < flux / probabilities[k])) % 3,
    )


def make_regression_kernel(sd_ratio=1.0):
    """An exact draw of two slopes, with a posterior a thousand times narrower than the prior."""

    def simulate(rng, n):
        beta, x = rng.normal(0, 200, (n, 2)), rng.standard_normal((n, 25, 2))
        return beta, {"x": x, "y": rng.normal(np.vecdot(x, beta[:, None]))}

    def step(rng, _, data):
        precision = data["x"].mT @ data["x"] + np.eye(2) / 200**2
        noise = np.linalg.cholesky(precision) @ rng.standard_normal((len(precision), 2, 1))
        right_side = data["x"].mT @ data["y"][..., None] + sd_ratio * noise
        return np.linalg.solve(precision, right_side)[..., 0]

    def log_prob(beta, data):
        errors = data["y"] - np.vecdot(data["x"], beta[:, None])
        return -(np.vecdot(errors, errors) + np.vecdot(beta, beta) / 200**2) / 2

    return {"step": step, "simulate": simulate, "log_prob": log_prob, "batched": True}
