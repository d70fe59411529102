"""Cases for assert_invariant."""

import kernels
import numpy as np

import pytest_mcmccheck as mc

from .draws import REPORTED_ERRORS
from .study import MEDIUM, SLOW, Case

BUDGET = 1000


def make_case(make_kernel, *, errors=REPORTED_ERRORS, run_counts=MEDIUM):
    """``make_kernel(**error)`` returns the arguments of assert_invariant."""

    def run(rng, alpha, **error):
        return mc.assert_invariant(**make_kernel(**error), budget=BUDGET, alpha=alpha, rng=rng)

    return Case(run, errors, run_counts)


def make_ar1_factory(rho, shape=(3,)):
    return lambda shift=0, sd_increase=0: kernels.make_ar1_kernel(
        rho, shape, shift, 1 + sd_increase
    )


def make_stateful_kernel(**error):
    """With ``init``, every run has several steps."""
    functions = {"init": lambda rng, x, _: x, "position": lambda x: x}
    return make_ar1_factory(0.5)(**error) | functions


def make_ensemble_kernel(shift=0, sd_increase=0):
    """Six walkers in two dimensions, which all have the error."""

    def step(rng, x):
        noise = np.sqrt(0.75) * rng.standard_normal(x.shape)
        return x / 2 + noise * [1 + sd_increase, 1] + [shift / 2, 0]

    return kernels.make_fixed_target(kernels.make_normal_sampler(6, 2), step)


def make_metropolis_factory(draw, log_prob, scale):
    """The target is tempered by the power that would raise a normal's sd by ``sd_increase``."""
    return lambda sd_increase=0: kernels.make_metropolis_kernel(
        draw, log_prob, scale, power=(1 + sd_increase) ** -2
    )


def make_simplex_kernel(sd_increase=0):
    """A flat Dirichlet, in which each step redraws the split between two components."""

    def step(rng, x):
        shape = (1 + sd_increase) ** -2
        fraction, x = rng.beta(shape, shape, len(x)), rng.permuted(x, axis=1)
        pair = x[:, 0] + x[:, 1]
        return np.column_stack([fraction * pair, (1 - fraction) * pair, x[:, 2]])

    return kernels.make_fixed_target(lambda rng, n: rng.dirichlet([1, 1, 1], n), step)


UNREPORTED_SD_ERROR = {"sd_increase": 0.3}
CASES = {
    "Independent draws": make_case(make_ar1_factory(0)),
    "Autocorrelation 0.9": make_case(make_ar1_factory(0.9)),
    "With a state": make_case(make_stateful_kernel),
    "Ensemble": make_case(make_ensemble_kernel),
    "Narrow posterior": make_case(
        lambda sd_increase=0: kernels.make_regression_kernel(1 + sd_increase),
        errors={"sd_increase": REPORTED_ERRORS["sd_increase"]},
        run_counts=SLOW,
    ),
    "Cauchy": make_case(
        make_metropolis_factory(*kernels.TARGETS["Cauchy"]), errors=UNREPORTED_SD_ERROR
    ),
    "Funnel": make_case(
        make_metropolis_factory(*kernels.TARGETS["funnel"]), errors=UNREPORTED_SD_ERROR
    ),
    "Two modes": make_case(
        make_metropolis_factory(*kernels.TARGETS["two modes"]), errors=UNREPORTED_SD_ERROR
    ),
    "Simplex": make_case(make_simplex_kernel, errors=UNREPORTED_SD_ERROR),
    "Laplace, Metropolis": make_case(kernels.make_truncated_kernel, errors={}),
    "Not reversible, rare long moves": make_case(kernels.make_rotation_kernel, errors={}),
    "Not reversible, discrete": make_case(kernels.make_cyclic_kernel, errors={}),
    "1,000 parameters": make_case(make_ar1_factory(0.5, (1000,)), errors={}, run_counts=SLOW),
}
