"""Each argument of a Subject reaches its check, which passes if it is correct and else fails."""

import numpy as np
import pytest
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.suite.fit_cache import FitCache
from pytest_mcmccheck.suite.registry import get_suite_checks
from pytest_mcmccheck.suite.requirements import get_applicable_checks
from pytest_mcmccheck.suite.runner import run_check


def make_subject(sd_ratio):
    """A normal mean with a unit prior and 24 points. Its posterior sd is 0.2 times ``sd_ratio``."""

    def simulate(rng):
        mu = rng.normal()
        return {"mu": mu}, rng.normal(mu, 1, 24)

    def sample_posterior(rng, y, size=None):
        return {"mu": rng.normal(y.sum() / 25, 0.2 * sd_ratio, size)}

    def predict(rng, params, y):
        return rng.normal(params["mu"][:, None], sd_ratio**4, (len(params["mu"]), len(y)))

    def leave_one_out(rng, params, y):
        return predict(rng, params, y), stats.norm.logpdf(y, params["mu"][:, None], sd_ratio**4)

    def band(rng, samples, model, x, level):
        tail = (1 - level) / 2 / sd_ratio
        return np.quantile([model(x, *row) for row in samples], [tail, 1 - tail], axis=0)

    y = stats.norm.ppf(np.linspace(0.02, 0.98, 24))
    return mc.Subject(
        "normal",
        fit=lambda rng, y: sample_posterior(rng, y, (4, 500)),
        data=y,
        observed=y,
        predict=predict,
        leave_one_out=leave_one_out,
        simulate=simulate,
        log_prob=lambda params, y: -(params["mu"] ** 2 + ((y - params["mu"]) ** 2).sum()) / 2,
        step=lambda rng, params, y: sample_posterior(rng, y),
        conditionals={"mu": lambda params, y: stats.norm(y.sum() / 25, 0.2 * sd_ratio)},
        grad=lambda params, y: {"mu": (y.sum() - 25 * params["mu"]) / sd_ratio**2},
        band=band,
        options={"calibration": {"simulations": 160}, "invariance": {"budget": 2000}},
    )


@pytest.mark.parametrize(
    "name",
    [
        "density",
        "invariance",
        "calibration",
        "conditional",
        "gradient",
        "leave-one-out",
        "reproduces",
        pytest.param("band", marks=pytest.mark.slow),
    ],
)
def test_check_passes_the_control_and_fails_the_bug(name):
    for module in get_suite_checks()[name].requires:
        pytest.importorskip(module)
    assert get_suite_checks()[name] in get_applicable_checks(make_subject(1))
    assert run_check(make_subject(1), get_suite_checks()[name], FitCache()).passed
    with pytest.raises(mc.CheckFailed):
        run_check(make_subject(2), get_suite_checks()[name], FitCache())


def test_slow_checks_run_only_when_requested():
    arguments = {"fit": lambda rng, data: rng.random((4, 100)), "simulate": print}
    assert [check.name for check in get_applicable_checks(mc.Subject("s", **arguments))] == [
        "convergence"
    ]
    subject = mc.Subject("s", **arguments, repeatable=True)
    assert get_suite_checks()["repeatability"] in get_applicable_checks(subject)
    assert run_check(subject, get_suite_checks()["repeatability"], FitCache()).passed
