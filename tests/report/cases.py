"""Real results of every check that has a plot, passing and failing."""

import emcee
import numpy as np
from chains import run_emcee, simulate_ar1
from conjugate import make_normal_model
from fitted import RandomEffects, simulate_three_rate_fit
from kernels import make_ar1_kernel
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.shared.assertion import get_result

UNSAFE_NAMES = [
    "$\\frac{1$ and $x^$",
    "<script>document.title='ran'</script>",
    "_tau 中文\x07\udcff",
]


def simulate_chains(rng, correlation=0.5, shape=(4, 1000, 5)):
    return simulate_ar1(rng, correlation, shape)


def check_burn_in(rng):
    draws = simulate_chains(rng)
    draws[:, :, 3] += 12 * np.exp(-np.arange(1000) / 15)
    return get_result(mc.assert_converged, draws)


def check_stuck_walker(rng):
    start = rng.normal(size=(12, 2))
    run = run_emcee(rng, lambda x: -(x**2).sum(axis=1) / 2, start, 400, emcee.moves.DEMove())
    steps = run.get_chain().copy()
    steps[:, 7] = 2.5
    return get_result(mc.assert_converged, mc.as_draws(steps, axes=("draw", "walker")))


def check_disagreeing_chains(rng, names=None):
    draws = simulate_chains(rng, shape=(4, 1000, 3))
    draws[2] += [0, 2, 1]
    return get_result(mc.assert_converged, mc.as_draws(draws, names=names))


def simulate_shifted_chains(rng):
    draws = simulate_chains(rng, shape=(4, 1000, 40))
    draws[:, :, 17] += 0.7
    return draws


def check_correlated_chains(rng):
    draws = simulate_chains(rng, shape=(4, 1000, 2))
    draws[..., 1] = 0.8 * draws[..., 0] + 0.6 * draws[..., 1]
    return get_result(mc.assert_agree, draws, simulate_chains(rng, shape=(4, 1000, 2)))


def check_against_table(rng):
    table = {"mu": {"mean": 0.5, "sd": 1, "q5": -1.145}, "nu": {"median": 0}}
    return get_result(
        mc.assert_agree, {name: simulate_chains(rng)[..., 0] for name in table}, table
    )


def check_calibration(rng, **fault):
    fit, simulate, log_prob = make_normal_model(size=(2,), shape=(1, 100), **fault)
    return get_result(
        mc.assert_calibrated, fit, simulate, log_prob=log_prob, simulations=80, rng=rng
    )


def check_coverage(rng, ratio):
    y, predictive, likelihood = simulate_three_rate_fit(rng, ratio)
    return get_result(mc.assert_band_coverage, y, predictive, likelihood=likelihood, alpha=1e-5)


def check_held_out(rng):
    fit = RandomEffects(rng, noise_sd=3)
    return get_result(mc.assert_band_coverage, fit.new_y, fit.fresh, held_out=True)


def check_noise(rng, predict):
    rates = np.linspace(2, 40, 50) * rng.gamma(200, 1 / 200, (500, 1))
    return get_result(mc.assert_noise_matches, predict(rates), stats.poisson(rates), rng=rng)


def check_reproduces(rng, zero_fraction):
    y = rng.poisson(4, 80) * (rng.random(80) >= zero_fraction)
    return get_result(
        mc.assert_reproduces, y, rng.poisson(rng.gamma(y.sum(), 1 / 80, (1000, 1)), (1000, 80))
    )


def check_credible_band(rng, tail):
    x = np.linspace(0, 3, 40)
    curves = rng.normal(5, 0.4, (1000, 1)) * np.exp(-x * rng.normal(0.8, 0.1, (1000, 1)))
    return get_result(
        mc.assert_credible_band, *np.quantile(curves, [tail, 1 - tail], axis=0), curves
    )


def check_density(rng, scale):
    draws = simulate_chains(rng, shape=(4, 1000, 3)) * [1, scale, 1]
    return get_result(
        mc.assert_follows_density,
        draws,
        lambda x: -(x**2).sum(axis=1) / 2,
        batched=True,
        calls=20_000,
        rng=rng,
    )


PASSING = {
    "converged": lambda rng: get_result(
        mc.assert_converged, simulate_chains(rng, 0.2, (4, 2000, 5))
    ),
    "thinned": lambda rng: get_result(mc.assert_thinning_sufficient, simulate_chains(rng)),
    "agreeing": lambda rng: get_result(mc.assert_agree, simulate_chains(rng), simulate_chains(rng)),
    "calibrated": check_calibration,
    "covered": lambda rng: check_coverage(rng, 1),
    "poisson noise": lambda rng: check_noise(rng, rng.poisson),
    "reproduced": lambda rng: check_reproduces(rng, 0),
    "correct band": lambda rng: check_credible_band(rng, 0.025),
}
FAILING = {
    "burn-in": check_burn_in,
    "stuck walker": check_stuck_walker,
    "chain disagreement": check_disagreeing_chains,
    "low efficiency": lambda rng: get_result(
        mc.assert_thinning_sufficient, simulate_chains(rng, 0.96, (4, 8000, 2)), efficiency=0.05
    ),
    "shifted": lambda rng: get_result(
        mc.assert_agree, simulate_shifted_chains(rng), simulate_chains(rng, shape=(4, 1000, 40))
    ),
    "correlated": check_correlated_chains,
    "other distribution": lambda rng: get_result(
        mc.assert_agree, {"count": rng.poisson(4, (4, 1000))}, stats.poisson(5), rng=rng
    ),
    "other table": check_against_table,
    "overconfident": lambda rng: check_calibration(rng, ratio=0.4),
    "overdispersed": lambda rng: check_coverage(rng, 4),
    "held out": check_held_out,
    "shared noise": lambda rng: check_noise(
        rng, lambda r: stats.poisson.ppf(rng.random((500, 1)), r)
    ),
    "normal noise": lambda rng: check_noise(rng, lambda rates: rng.normal(rates, 3)),
    "extra zeros": lambda rng: check_reproduces(rng, 0.3),
    "80% band": lambda rng: check_credible_band(rng, 0.1),
    "sd too large": lambda rng: check_density(rng, 1.3),
    "not invariant": lambda rng: get_result(
        mc.assert_invariant, **make_ar1_kernel(shift=0.5), rng=rng
    ),
}
