"""A call of every public check and reader, on a correct input of any size."""

from functools import partial

import chain_files
import numpy as np
from scipy import stats

import pytest_mcmccheck as mc


def draw_normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def make_chains(quantity_count, seed=0):
    return draw_normal(4, 1000, quantity_count, seed=seed)


def log_prob(x, data=None):
    return -0.5 * (x**2).sum(axis=-1)


def make_simulator(size):
    return lambda rng: (rng.standard_normal(size), None)


def simulate_counts(point_count):
    rng = np.random.default_rng(0)
    rates = np.full((4000, point_count), 12.0) * rng.lognormal(0, 0.01, (4000, 1))
    return rng.poisson(12, point_count), rng.poisson(rates), stats.poisson(rates)


def prepare_baseline(quantity_count, directory):
    mc.assert_baseline(make_chains(quantity_count), directory / "baseline.json", update=True)
    return partial(
        mc.assert_baseline, make_chains(quantity_count, seed=1), directory / "baseline.json"
    )


def prepare_invariance(size, directory):
    def step(rng, x, data):
        return 0.6 * x + 0.8 * rng.standard_normal(x.shape)

    return partial(mc.assert_invariant, step, make_simulator(size), log_prob=log_prob)


def prepare_calibration(size, directory):
    def fit(rng, data):
        return rng.standard_normal((2, 200, size))

    return partial(mc.assert_calibrated, fit, make_simulator(size), simulations=200)


def prepare_repeatability(quantity_count, directory):
    return partial(
        mc.assert_repeatable, lambda rng, _: rng.standard_normal((4, 1000, quantity_count))
    )


def make_gibbs_model(names, size):
    """The conditional of any of these independent blocks, their log density and a simulator."""
    return (
        lambda params, _: stats.norm(np.zeros(size)),
        lambda params, _: sum(log_prob(params[name]) for name in names),
        lambda rng: ({name: rng.standard_normal(size) for name in names}, None),
    )


def prepare_conditionals(size, directory):
    conditional, *model = make_gibbs_model("xy", size // 2)
    return partial(mc.assert_conditionals, dict.fromkeys("xy", conditional), *model)


def prepare_coverage(point_count, directory):
    observed, predictive, likelihood = simulate_counts(point_count)
    return partial(mc.assert_band_coverage, observed, predictive, alpha=1e-3, likelihood=likelihood)


def prepare_leave_one_out(point_count, directory):
    observed, _, likelihood = simulate_counts(point_count)
    return partial(mc.leave_one_out_weights, likelihood.logpmf(observed))


def prepare_credible_band(point_count, directory):
    curves = draw_normal(4000, point_count)
    return partial(mc.assert_credible_band, *np.quantile(curves, [0.025, 0.975], axis=0), curves)


def prepare_band_code(point_count, directory):
    def band(rng, samples, model, x, level):
        curves = model(x, *samples.T[..., None])
        return np.quantile(curves, [(1 - level) / 2, (1 + level) / 2], axis=0)

    return partial(mc.assert_band_code, band, x=np.linspace(0, 5, point_count))


def make_reader_case(write):
    return (
        30,
        "quantities",
        lambda n, directory: partial(mc.as_draws, write(make_chains(n), directory)),
    )


def make_chain_case(check, *arguments):
    return 30, "quantities", lambda n, _: partial(check, make_chains(n), *arguments)


# For each name: the default size, its unit, and prepare(size, directory), which returns the call.
CHECKS = {
    "diagnostics": make_chain_case(mc.diagnostics),
    "convergence": make_chain_case(mc.assert_converged),
    "convergence, long": (
        10_000,
        "draws",
        lambda n, _: partial(mc.assert_converged, draw_normal(4, n, 3)),
    ),
    "thinning": make_chain_case(mc.assert_thinning_sufficient),
    "agreement": (
        30,
        "quantities",
        lambda n, _: partial(mc.assert_agree, make_chains(n), make_chains(n, 1)),
    ),
    "baseline": (30, "quantities", prepare_baseline),
    "density": make_chain_case(mc.assert_follows_density, log_prob),
    "repeatability": (30, "quantities", prepare_repeatability),
    "invariance": (5, "parameters", prepare_invariance),
    "calibration": (5, "parameters", prepare_calibration),
    "conditional": (
        30,
        "parameters",
        lambda n, _: partial(mc.assert_conditional, "x", *make_gibbs_model("x", n)),
    ),
    "conditionals": (30, "parameters", prepare_conditionals),
    "gradient": (
        30,
        "parameters",
        lambda n, _: partial(mc.assert_gradient, lambda x, _: -x, log_prob, make_simulator(n)),
    ),
    "coverage": (100, "points", prepare_coverage),
    "leave-one-out weights": (100, "points", prepare_leave_one_out),
    "noise": (
        100,
        "points",
        lambda n, _: partial(mc.assert_noise_matches, *simulate_counts(n)[1:]),
    ),
    "reproduces": (
        100,
        "points",
        lambda n, _: partial(mc.assert_reproduces, *simulate_counts(n)[:2]),
    ),
    "credible band": (100, "points", prepare_credible_band),
    "band code": (20, "points", prepare_band_code),
}
READERS = {
    "reading CSV": make_reader_case(chain_files.write_plain_csv),
    "reading CmdStan": make_reader_case(chain_files.write_cmdstan),
    "reading netCDF": make_reader_case(chain_files.write_netcdf),
    "reading emcee HDF5": make_reader_case(chain_files.write_emcee_hdf5),
    "reading .npy": make_reader_case(chain_files.write_npy),
    "reading .npz": make_reader_case(chain_files.write_npz),
}
