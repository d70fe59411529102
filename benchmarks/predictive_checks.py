"""Failure rates of coverage and reproduces on fits of correct and wrong models.

Run: python benchmarks/predictive_checks.py [runs] [study ...]

Leave-one-out needs ArviZ.
"""

import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym, decay
from pytest_mcmccheck.reference_impls.decay.model import log_likelihood

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from counts import dispersed_counts
from fitted import (
    NOISE_SD,
    ROUNDINGS,
    RandomEffects,
    fit_normal,
    sample_group_rates,
    simulate_wide_band,
)
from outcomes import run_check

TIMES = decay.example_counts().t
TRUTH = decay.rate(TIMES, 40, 10, 3)


def get_outcome(check, *arguments, **keywords):
    """The finding code of a failure, or else the verdict."""
    result = run_check(check, *arguments, **keywords)
    failure_codes = (finding.code for finding in result.findings if finding.severity == "failure")
    return next(failure_codes, str(result.verdict))


def run_decay_fits(rng, runs):
    """Fit simulated decay counts on a grid, which is accurate and far faster than a chain."""
    axes = np.linspace(20, 70, 36), np.geomspace(4, 30, 48), np.linspace(0.1, 7.9, 40)
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
    curves = decay.curves(grid, TIMES)
    log_curves = np.log(curves)
    # The cells widen with T_half, and so does their mass under the flat prior.
    log_mass_at_zero = log_likelihood(curves, np.zeros(len(TIMES))) + np.log(grid[:, 1])
    for ratio, run_count in ((1, runs), (3, runs // 4), (0.25, runs // 4)):
        with_likelihood, default = Counter(), Counter()
        for _ in range(run_count):
            y = dispersed_counts(rng, TRUTH, ratio)
            log_mass = log_curves @ y + log_mass_at_zero
            mass = np.exp(log_mass - log_mass.max())
            rates = curves[rng.choice(len(grid), 1000, p=mass / mass.sum())]
            call = mc.assert_band_coverage, y, rng.poisson(rates)
            with_likelihood[get_outcome(*call, alpha=0.001, likelihood=stats.poisson(rates))] += 1
            default[get_outcome(*call)] += 1
        print(f"variance x {ratio}: alpha and likelihood {dict(with_likelihood)}")
        print(f"variance x {ratio}: spreads=2 {dict(default)}")


def run_count_alone(rng, runs):
    """The power of the count alone, at its minimum detectable fraction of points outside."""
    for points in (10, 60, 1000):
        predictive = rng.standard_normal((4000, points))
        observed = stats.norm.ppf((np.arange(points) + 0.5) / points)
        figures = mc.assert_band_coverage(observed, predictive).figures
        fraction, allowed = figures["detectable_share"], figures["allowed"]
        datasets = rng.normal(0, 1.96 / stats.norm.isf(fraction / 2), (runs, points))
        # The count alone decides, so the band need not be recomputed for each data set.
        power = np.mean((np.abs(datasets) > 1.96).sum(axis=1) > allowed)
        print(f"{points} points: {fraction:.0%} outside fails in {power:.0%} of {runs}")


def run_wide_bands(rng, runs):
    """Default verdicts on normal points, with a band of the right width and a wider one."""
    for points, width_ratio in product((5, 10, 20, 60), (1, 3, 100)):
        default, with_likelihood = Counter(), Counter()
        for _ in range(runs if width_ratio == 1 else runs // 4):
            y, predictive, likelihood = simulate_wide_band(rng, width_ratio, points)
            call = mc.assert_band_coverage, y, predictive
            default[str(run_check(*call, rng=rng).verdict)] += 1
            with_likelihood[str(run_check(*call, likelihood=likelihood, rng=rng).verdict)] += 1
        print(
            f"{points} points, x {width_ratio}: {dict(default)}; likelihood {dict(with_likelihood)}"
        )


def run_rounded_data(rng, runs):
    """Failures of reproduces on rounded normals, and with a tenth of them set to 0."""
    for (name, round_values), points in product(ROUNDINGS.items(), (20, 200)):
        failure_counts = Counter()
        for has_zeros in [False] * (runs // 10) + [True] * (runs // 100):
            y = round_values(rng.normal(0.8, 0.8, points))
            y[: has_zeros * points // 10] = 0
            result = run_check(mc.assert_reproduces, y, fit_normal(rng, y)[0], level=0.99)
            failure_counts[has_zeros] += not result.passed
        print(
            f"{name}, {points} points: {failure_counts[False]} of {runs // 10}; "
            f"with zeros {failure_counts[True]} of {runs // 100}"
        )


def run_random_effects(rng, runs):
    """Each method on a model with an effect for each point, under correct and wrong noise."""
    for noise_sd in (NOISE_SD, 2.4, 0.3):
        outcome_counts = {}
        for _ in range(runs // 40):
            fit = RandomEffects(rng, noise_sd)
            loo = {"leave_one_out": True}
            for name, (y, predictive, keywords) in {
                "in sample": (fit.y, fit.predictive, {"likelihood": fit.likelihood}),
                "held out": (fit.new_y, fit.fresh, {"held_out": True}),
                "leave-one-out": (fit.y, fit.predictive, loo | {"likelihood": fit.likelihood}),
                "integrated": (fit.y, fit.fresh, loo | {"likelihood": fit.integrated}),
            }.items():
                outcome = get_outcome(
                    mc.assert_band_coverage, y, predictive, alpha=0.001, **keywords
                )
                outcome_counts.setdefault(name, Counter())[outcome] += 1
        for name, counts in outcome_counts.items():
            print(f"noise sd {noise_sd}, {name}: {dict(counts)}")


def simulate_misfits(rng):
    """Counts that a Poisson fit should reproduce, and four kinds that it should not."""
    truth = np.full(200, 8.0)
    y = rng.poisson(truth)
    return {
        "correct": y,
        "three times the variance": dispersed_counts(rng, truth, 3),
        "a third of the variance": dispersed_counts(rng, truth, 1 / 3),
        "a tenth set to 0": np.where(rng.random(200) < 0.1, 0, y),
        "one value of 40": np.append(y[1:], 40),
    }


def run_reproduces(rng, runs):
    """Type I errors where the data are exactly one more replicate, then fits to wrong data."""
    for family in (stats.norm(), stats.cauchy(), stats.poisson(0.5), stats.bernoulli(0.1)):
        datasets = (family.rvs((2001, 30), random_state=rng) for _ in range(runs))
        outcomes = [
            get_outcome(mc.assert_reproduces, rows[0], rows[1:], level=0.99) for rows in datasets
        ]
        print(f"{family.dist.name}: {runs - outcomes.count('passed')} type I errors in {runs:,}")
    outcome_counts = {}
    for _ in range(runs // 20):
        for name, y in simulate_misfits(rng).items():
            outcome = get_outcome(
                mc.assert_reproduces, y, rng.poisson(sample_group_rates(rng, y, 4000))
            )
            outcome_counts.setdefault(name, Counter())[outcome] += 1
    for name, counts in outcome_counts.items():
        print(name, dict(counts))


def run_disease_map(rng, runs):
    """The bundled map under new seeds: verdicts, and the accuracy of the criteria's MCSEs."""
    data, verdicts, criteria, largest_k = bym.northeast_data(), Counter(), {}, 0
    for _ in range(runs // 100):
        draws = bym.fit_gibbs(rng, data)
        predictive, densities = bym.leave_one_out(rng, draws.params(), data)
        call = mc.assert_band_coverage, data.counts, predictive
        verdicts[get_outcome(*call, alpha=0.001, leave_one_out=True, log_likelihood=densities)] += 1
        predictive = bym.predict(rng, draws.params(), data)
        verdicts["reproduces " + get_outcome(mc.assert_reproduces, data.counts, predictive)] += 1
        largest_k = max(largest_k, mc.leave_one_out_weights(densities)[1].max())
        criteria.setdefault("DIC", []).append(bym.dic(draws, data))
        for measure in (bym.waic, bym.loo):
            for integrated in (False, True):
                criterion = measure(draws, data, integrated=integrated)
                name = criterion.name + " integrated" * integrated
                criteria.setdefault(name, []).append(criterion)
    print(dict(verdicts), f"largest k {largest_k:.2f}")
    for name, estimates in criteria.items():
        values, errors, areas = np.array(
            [(c.value, c.mcse, len(c.unreliable)) for c in estimates]
        ).T
        print(
            f"{name}: mean {values.mean():.1f}, sd {values.std(ddof=1):.2f}, "
            f"reported MCSE {errors.mean():.2f}, unreliable in {areas.mean():.0f} areas"
        )


STUDIES = (
    run_decay_fits,
    run_count_alone,
    run_wide_bands,
    run_random_effects,
    run_reproduces,
    run_rounded_data,
    run_disease_map,
)

if __name__ == "__main__":
    for study in STUDIES:
        study_name = study.__name__.removeprefix("run_")
        if study_name in sys.argv[2:] or not sys.argv[2:]:
            print(f"## {study_name}")
            study(np.random.default_rng(0), int(sys.argv[1]) if sys.argv[1:] else 2000)
