"""The covering rule and the last line, with the built-in correctness checks."""

import pytest

MODEL = """
def fit(rng, data):
    return {"a": rng.normal(size=(4, 300)), "b": rng.normal(size=(4, 300))}


def simulate(rng):
    return {"a": rng.normal(), "b": rng.normal()}, None


def simulate_with_constant(rng):
    return {"a": rng.normal(), "one": 1.0}, None


def make_step(correlation, shift=0):
    def step(rng, params, data):
        b = correlation * params["b"] + (1 - correlation**2) ** 0.5 * rng.normal()
        return {"a": rng.normal(shift), "b": b}

    return step


def step_a(rng, params, data):
    return {**params, "a": rng.normal()}


BUDGET = {"invariance": {"budget": 2000}}
SIMULATIONS = {"calibration": {"simulations": 25}}
NO_MEAN_FOR_A = {"a": {"sd": 1}, "b": {"mean": 0, "sd": 1}}
"""
KERNEL = "fit=fit, reference=NO_MEAN_FOR_A, simulate=simulate, options=BUDGET"


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        (
            f"{KERNEL}, step=make_step(1 - 1e-8)",
            ["*agreement*passed*; invariance covers a*", "*invariance*passed*; agreement covers b"],
        ),
        (
            f"{KERNEL}, step=make_step(0, shift=1)",
            ["*agreement*INCONCLUSIVE  too little power for a", "*invariance*FAILED*"],
        ),
        (
            "fit=fit, reference=scipy.stats.norm(), simulate=simulate, options=SIMULATIONS",
            ["*calibration*passed*; agreement covers ?, ?"],
        ),
        (
            "fit=fit, simulate=simulate, step=step_a, "
            "options={'invariance': {'budget': 2000, 'fixed': 'b'}}",
            ["Passed: mixing checked; the sampler * (partial coverage: b not tested); *"],
        ),
        (
            "simulate=simulate_with_constant, step=step_a, options=BUDGET",
            ["Passed: the sampler follows its density; the model was not checked *"],
        ),
        (
            "fit=lambda rng, data: rng.normal(size=(4, 300)), "
            "simulate=lambda rng: ({'mu': rng.normal()}, None), "
            "options={'calibration': {'simulations': 60}}",
            ["Passed: mixing checked; the sampler follows its density; the model was not *"],
        ),
    ],
)
def test_the_summary(project, arguments, lines):
    project.write(test_it=f"{MODEL}\ns = mc.Subject('s', {arguments})")
    project.run("--mcmccheck").stdout.fnmatch_lines(lines)


def test_a_baseline_covers_nothing(project):
    subject = "mc.Subject('s', fit=fit, reference=NO_MEAN_FOR_A, baseline=True)"
    project.write(test_it=f"{MODEL}\ns = {subject}")
    project.run("--mcmccheck", "--mcmccheck-update")
    lines = ["*agreement*INCONCLUSIVE  too little power for a", "*baseline*passed*"]
    project.run("--mcmccheck").stdout.fnmatch_lines(lines)
