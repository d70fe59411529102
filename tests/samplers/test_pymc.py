"""Real runs of PyMC's own samplers and of nutpie."""

import numpy as np
import pytest
from eight_schools import EFFECTS, ERRORS, QUANTITIES, SCHOOLS, sample_exact_posterior
from outcomes import assert_fails, get_finding, run_check
from scipy import stats

import pytest_mcmccheck as mc

pm = pytest.importorskip("pymc")
az = pytest.importorskip("arviz")
SAMPLE_OPTIONS = {
    "cores": 1,
    "progressbar": False,
    "compute_convergence_checks": False,
    "random_seed": 0,
}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["pymc", "nutpie"])
def fit(request):
    pytest.importorskip(request.param)
    with pm.Model(coords={"school": SCHOOLS}):
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="school"), dims="school")
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
        options = {"target_accept": 0.99, "discard_tuned_samples": False}
        return pm.sample(
            1000, tune=400, chains=4, nuts_sampler=request.param, **options, **SAMPLE_OPTIONS
        )


def test_eight_schools_converges(fit):
    draws = mc.as_draws(fit)
    assert (draws.n_chains, draws.n_draws) == (4, 1000)
    assert "theta[H]" in draws
    assert {*draws.stats} == {"diverging", "energy", "lp", "reached_max_treedepth", "tree_depth"}
    assert mc.assert_converged(fit).figures["transitions"] == 4000


def test_eight_schools_agrees_with_quadrature_and_not_with_another_posterior(fit):
    exact = sample_exact_posterior()
    assert mc.assert_agree(fit, exact, quantities=QUANTITIES).passed
    scaled = exact | {"tau": 1.3 * exact["tau"]}
    result = run_check(mc.assert_agree, fit, scaled, quantities=QUANTITIES)
    assert result.verdict is mc.Verdict.FAILED
    assert "tau" in result.findings[0].quantities


def test_eight_schools_agrees_with_posteriordb(fit, posteriordb):
    assert mc.assert_agree(fit, posteriordb, quantities=QUANTITIES).passed


def test_parts_of_a_fit(fit):
    theta = mc.as_draws(fit)["theta"]
    for part in (fit.posterior, fit.posterior["theta"], az.extract(fit)):
        np.testing.assert_array_equal(mc.as_draws(part)["theta"], theta)
    with pytest.raises(mc.InputError, match="num_samples"):
        mc.as_draws(az.extract(fit, num_samples=100))


def test_the_posterior_alone_keeps_its_statistics_or_says_that_it_has_none(fit):
    result = mc.assert_converged(fit.posterior)
    if "divergences" not in result.figures:
        assert "pass the whole fit" in get_finding(result, "input_note").details["text"]


@pytest.mark.parametrize(
    ("name", "count"), [("centered_eight_az023.nc", 48), ("centered_eight_az1.nc", 19)]
)
def test_the_centred_eight_schools_fails(corpus, name, count):
    pytest.importorskip("h5py")
    path = corpus / "chains" / "netcdf" / name
    for source in (path, az.from_netcdf(path)):
        figures = assert_fails("divergences", mc.assert_converged, source).figures
        assert (figures["divergences"], figures["transitions"]) == (count, 2000)


class TestCompoundSteps:
    @pytest.fixture(scope="class")
    @staticmethod
    def trace_and_fit():
        with pm.Model():
            a, b = pm.Normal("a", shape=2), pm.LogNormal("b", 0, 0.5)
            pm.Bernoulli("k", 0.3)
            steps = [pm.NUTS([a], max_treedepth=1), pm.NUTS([b], target_accept=0.95)]
            options = {"discard_tuned_samples": False, "return_inferencedata": False}
            trace = pm.sample(1000, tune=200, chains=2, step=steps, **options, **SAMPLE_OPTIONS)
            return trace, pm.to_inference_data(trace)

    def test_a_multi_trace_reads_as_its_conversion_does(self, trace_and_fit):
        trace, fit = map(mc.as_draws, trace_and_fit)
        assert trace.n_draws == 1000
        assert {*trace.names} == {"a[0]", "a[1]", "b", "k"}
        np.testing.assert_equal(dict(trace.variables), dict(fit.variables))
        np.testing.assert_equal(dict(trace.stats), dict(fit.stats))

    def test_one_samplers_trouble_fails_the_fit(self, trace_and_fit):
        _, fit = trace_and_fit
        result = assert_fails("tree_depth_limit", mc.assert_converged, fit)
        assert result.figures["transitions"] == 2000
        exact = {"a": stats.norm(), "b": stats.lognorm(0.5), "k": stats.bernoulli(0.3)}
        assert mc.assert_agree(fit, exact).passed
