"""Both samplers converge, and agree with each other and with Stan."""

import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "fit", ["gibbs_island", "gibbs_linked", pytest.param("nuts_linked", marks=pytest.mark.slow)]
)
def test_defaults_converge_with_a_margin(fit, request):
    draws = request.getfixturevalue(fit)
    assert list(draws.variables) == ["alpha", "tau_u", "tau_v", "u", "v", "risk"]
    assert list(draws.inputs) == ["graph", "counts", "expected"]
    mc.assert_converged(draws, ess=1500)


@pytest.mark.slow
def test_backends_agree(gibbs_linked, nuts_linked):
    assert mc.assert_agree(nuts_linked, gibbs_linked).figures["quantities"] == 3 + 3 * 217


@pytest.mark.slow
def test_pymcs_own_nuts_agrees_with_gibbs(informative_prior_data, capfd):
    pytest.importorskip("pymc")
    graph = bym.link_islands(informative_prior_data.graph, range(8))
    data = bym.Data(
        graph,
        informative_prior_data.counts,
        3,
        informative_prior_data.covariates,
        informative_prior_data.priors,
    )
    draws = bym.fit_nuts(8, data, sampler="pymc", chains=2, tune=500, draws=1500, thin=1)
    assert capfd.readouterr() == ("", "")
    mc.assert_agree(draws, bym.fit_gibbs(8, data))


@pytest.mark.slow
def test_nuts_keeps_its_statistics_and_the_exact_constraint(nuts_linked):
    assert {"diverging", "tree_depth", "energy", "lp"} <= set(nuts_linked.stats)
    assert not nuts_linked.stats["diverging"].any()
    assert abs(nuts_linked["u"].sum(axis=-1)).max() < 1e-10


def test_an_island_has_no_spatial_term(gibbs_island):
    assert not gibbs_island["u[25019]"].any()
    assert gibbs_island["risk[25019]"].std() > 0


def test_predictions_follow_the_likelihood(gibbs_linked, linked_data):
    params = mc.as_draws(gibbs_linked, thin=5).params()
    likelihood = bym.likelihood(params, linked_data)
    np.testing.assert_allclose(likelihood.mean(), 40 * params["risk"])
    mc.assert_noise_matches(bym.predict(np.random.default_rng(0), params, linked_data), likelihood)


@pytest.mark.parametrize("fit", [bym.fit_gibbs, pytest.param(bym.fit_nuts, marks=pytest.mark.slow)])
def test_scotland_agrees_with_stan(fit, corpus, capfd):
    if fit is bym.fit_nuts:
        pytest.importorskip("pymc")
    directory = corpus / "graphs/scotland"
    table = np.genfromtxt(directory / "lip_cancer.csv", delimiter=",", names=True)
    priors = bym.Priors(5, 5, tau_u_shape=1, tau_u_rate=1, tau_v_shape=3.2761, tau_v_rate=1.81)
    graph = directory / "scotland_connected.gal"
    data = bym.Data(graph, table["observed"], table["expected"], table["aff_percent"] / 10, priors)
    draws = fit(4, data)
    assert capfd.readouterr() == ("", "")
    mc.assert_converged(draws)

    stan_quantities = {
        "beta0": draws["alpha"],
        "beta1": draws["beta[0]"],
        "tau_phi": draws["tau_u"],
        "tau_theta": draws["tau_v"],
        "sigma_phi": draws["tau_u"] ** -0.5,
        "sigma_theta": draws["tau_v"] ** -0.5,
        "mu[5]": draws["risk[5]"] * data.expected[4],
        "phi[5]": draws["u[5]"] * draws["tau_u"] ** 0.5,
        "theta[5]": draws["v[5]"] * draws["tau_v"] ** 0.5,
    }
    summary = json.loads((directory / "published_summaries.json").read_text())["bym"]["summary"]
    published = {
        name: {"ess": row["ess_bulk"], **{key: row[key] for key in ("mean", "sd", "q5", "q95")}}
        for name, row in summary.items()
    }
    assert mc.assert_agree(stan_quantities, published).figures["quantities"] == 9


def test_gibbs_fits_the_us_counties_without_a_dense_matrix(corpus):
    tracemalloc.start()
    try:
        risks, data = bym.simulate_counts(
            np.random.default_rng(0), corpus / "graphs/us_counties.gal"
        )
        draws = bym.fit_gibbs(0, data, chains=2, tune=60, draws=20)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(risks) ** 2
    assert np.corrcoef(draws["risk"].mean(axis=(0, 1)), risks)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("counts", "expected", "covariates"),
    [
        (np.zeros(8), 0.01, None),
        (np.arange(8) * 10**6, 1, None),
        (np.arange(8), 3, np.outer(np.arange(8), [1e6, 1e6])),
    ],
    ids=["no cases", "huge counts", "huge collinear covariates"],
)
def test_gibbs_is_finite_on_extreme_data(disconnected_graph, counts, expected, covariates):
    draws = bym.fit_gibbs(0, bym.Data(disconnected_graph, counts, expected, covariates), draws=50)
    assert all(np.isfinite(values).all() for values in draws.variables.values())


def test_gibbs_is_reproducible(informative_prior_data):
    first, second = (
        bym.fit_gibbs(5, informative_prior_data, tune=50, draws=5, thin=3) for _ in range(2)
    )
    np.testing.assert_equal(first.params(), second.params())
    assert (first["beta"].shape, first.thin) == ((16, 5, 2), 3)


def test_nuts_raises_on_a_disconnected_graph():
    pytest.importorskip("pymc")
    with pytest.raises(mc.InputError, match=r"2 components \(disconnected: 25019\).*link_islands"):
        bym.fit_nuts(0, bym.northeast_data())


@pytest.mark.parametrize("fit", [bym.fit_gibbs, bym.fit_nuts])
def test_invalid_runs_raise(fit, informative_prior_data):
    with pytest.raises(mc.InputError, match="thin must be an integer of 1 or more"):
        fit(0, informative_prior_data, thin=0)
    _, replicated = bym.simulate_prior(np.random.default_rng(0), 4, informative_prior_data)
    with pytest.raises(mc.InputError, match="one count for each area"):
        fit(0, replicated)


def test_importing_the_subjects_loads_no_optional_library():
    code = (
        "import sys; from pytest_mcmccheck.reference_impls.bym import faults, subjects;"
        "assert not {'pymc', 'geopandas', 'libpysal', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
