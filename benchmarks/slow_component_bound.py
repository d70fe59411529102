"""A lower bound on the type I error rate of any test of one run with a slowly mixing component.

Run: python benchmarks/slow_component_bound.py

A test must distinguish correct chains with that component from shifted independent draws.
Both are Gaussian, so by the Neyman-Pearson lemma no test does better than their likelihood ratio,
even if it knows the component and the shift exactly.
"""

import numpy as np
from scipy import linalg, optimize, special

DRAWS, SLOW_FRACTION, SLOW_CORRELATION = 1000, 0.02, 0.998
# The other eigenvectors of the slow component's covariance add under 1% to the noise.
EIGENVECTOR_COUNT = 60
RUNS, POWER = 40_000, 0.9

covariance = (
    linalg.toeplitz(SLOW_CORRELATION ** np.arange(DRAWS)) * SLOW_FRACTION / (1 - SLOW_FRACTION)
)
eigenvalues, vectors = linalg.eigh(
    covariance, subset_by_index=[DRAWS - EIGENVECTOR_COUNT, DRAWS - 1]
)
variances, offset = 1 + eigenvalues, vectors.sum(axis=0)


def estimate_min_error_rate(shift, noise):
    """The rate of the most powerful test with 90% power for this shift, by importance sampling."""
    x = noise + shift * offset
    null_log_prob = -(x**2 / variances + np.log(variances)).sum(axis=(1, 2)) / 2
    up, down = (-((x - sign * shift * offset) ** 2).sum(axis=(1, 2)) / 2 for sign in (1, -1))
    log_ratio = np.logaddexp(up, down) - np.log(2) - null_log_prob
    return np.exp(-log_ratio[log_ratio > np.quantile(log_ratio, 1 - POWER)]).sum() / RUNS


def format_row(chains, alpha):
    noise = np.random.default_rng(0).standard_normal((RUNS, chains, EIGENVECTOR_COUNT))
    shift = (special.ndtri(POWER) - special.ndtri(alpha / 2)) / np.sqrt(chains * DRAWS)
    min_rate = estimate_min_error_rate(shift, noise)

    def compute_log_excess(factor):
        return np.log(estimate_min_error_rate(factor * shift, noise) / alpha)

    factor = optimize.brentq(compute_log_excess, 1, 6, xtol=0.01) if min_rate > alpha else 1
    return f"| {chains} | {alpha:g} | {shift:.3f} | {min_rate:.2%} | {factor:.1f} |"


if __name__ == "__main__":
    print("| Chains | `alpha` | z-test shift | Min type I error rate | Shift factor at `alpha` |")
    print("|---" * 5 + "|")
    for chains in (4, 1):
        for alpha in (0.01, 0.001, 1e-5):
            print(format_row(chains, alpha))
