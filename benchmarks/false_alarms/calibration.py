"""Cases for assert_calibrated."""

from functools import partial

import conjugate

import pytest_mcmccheck as mc

from .study import MEDIUM, SLOW, Case

# 30 simulations give two analyses, one of them interim. A pass at the default alpha needs more.
SIMULATIONS, REDUCED_SIMULATIONS = 100, 30
REPORTED_ERRORS = {
    "shift": lambda figures: figures["detectable_shift"],
    "sd_increase": lambda figures: figures["detectable_ratios"][1] - 1,
    "sd_decrease": lambda figures: 1 - figures["detectable_ratios"][0],
}


def make_case(make_model, *, use_log_prob=False, errors=REPORTED_ERRORS, run_counts=MEDIUM):
    def run(rng, alpha, **error):
        fit, simulate, log_prob = make_model(**error)
        keywords = {
            "simulations": SIMULATIONS if errors else REDUCED_SIMULATIONS,
            "alpha": alpha,
            "rng": rng,
        }
        return mc.assert_calibrated(
            fit, simulate, log_prob=log_prob if use_log_prob else None, **keywords
        )

    return Case(run, errors, run_counts)


def make_normal_model(shift=0, sd_increase=0, sd_decrease=0, **keywords):
    return conjugate.make_normal_model(
        shift=shift, ratio=max(1 + sd_increase - sd_decrease, 0.01), **keywords
    )


CASES = {
    "Normal mean": make_case(make_normal_model),
    "Normal mean, chain of ESS 50": make_case(
        partial(make_normal_model, correlation=0.9, shape=(1, 950)), errors={}
    ),
    "Poisson rate, skewed, with `log_prob`": make_case(
        conjugate.make_poisson_model, use_log_prob=True, errors={}
    ),
    "Binary parameter, sticky chain": make_case(
        partial(conjugate.make_binary_model, stay=0.8), errors={}
    ),
    "Five normal means, ensemble of 8": make_case(
        partial(
            make_normal_model, size=(5,), correlation=0.8, shape=(8, 100), axes=("walker", "draw")
        ),
        errors={},
    ),
    "1,000 normal means": make_case(
        partial(make_normal_model, size=(1000,), shape=(1, 100)), errors={}, run_counts=SLOW
    ),
}
