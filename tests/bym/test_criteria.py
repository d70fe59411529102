from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from outcomes import assert_fails, assert_inconclusive
from scipy import integrate, stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym

CRITERIA = {
    "DIC": bym.dic,
    "WAIC": bym.waic,
    "LOO": bym.loo,
    "integrated WAIC": partial(bym.waic, integrated=True),
    "integrated LOO": partial(bym.loo, integrated=True),
}


@pytest.fixture(scope="module")
def arviz():
    return pytest.importorskip("arviz")


@pytest.fixture(params=["gibbs_linked", pytest.param("nuts_linked", marks=pytest.mark.slow)])
def fit(request):
    return request.getfixturevalue(request.param)


def test_the_observed_mean_and_maximum_are_inside_their_intervals(fit, linked_data):
    predictive = bym.predict(np.random.default_rng(0), fit.params(), linked_data)
    mc.assert_reproduces(linked_data.counts, predictive)
    for name in ("mean", "maximum"):
        mc.assert_reproduces(linked_data.counts, predictive, statistics=name, level=0.95)


@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.slow
def test_the_backends_agree_within_monte_carlo_error(name, gibbs_linked, nuts_linked, linked_data):
    gibbs, nuts = (CRITERIA[name](draws, linked_data) for draws in (gibbs_linked, nuts_linked))
    error = np.hypot(gibbs.mcse, nuts.mcse)
    assert abs(gibbs.value - nuts.value) < 4 * error
    assert error < (4 if name == "LOO" else 1.5)


@pytest.mark.parametrize("name", ["DIC", "WAIC", "integrated LOO"])
def test_mcse_matches_the_between_chain_sd(name, gibbs_linked, linked_data, arviz):
    def compute_chain_criterion(index):
        variables = {key: part[index : index + 1] for key, part in gibbs_linked.variables.items()}
        return CRITERIA[name](replace(gibbs_linked, variables=variables), linked_data)

    values, errors = np.array(
        [(c.value, c.mcse) for c in map(compute_chain_criterion, range(12))]
    ).T
    low, high = stats.chi2.ppf([0.0005, 0.9995], 11) / 11
    assert low < values.var(ddof=1) / np.mean(errors**2) < high


def test_dic_and_waic_match_their_definitions(gibbs_linked, linked_data):
    params, y = gibbs_linked.params(), linked_data.counts
    likelihood = bym.likelihood(params, linked_data)
    terms = likelihood.logpmf(y)
    assert np.allclose(bym.log_likelihood(params, linked_data), terms)
    at_mean = stats.poisson.logpmf(y, likelihood.mean().mean(axis=0)).sum()
    dic, waic = bym.dic(gibbs_linked, linked_data), bym.waic(gibbs_linked, linked_data)
    assert dic.value == pytest.approx(-4 * terms.mean(axis=0).sum() + 2 * at_mean)
    assert waic.elpd == pytest.approx(
        (np.log(np.exp(terms).mean(axis=0)) - terms.var(axis=0)).sum()
    )
    assert "unreliable in" in repr(waic)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("integrated", [False, True])
def test_loo_matches_arviz(fit, linked_data, arviz, integrated):
    criterion = bym.loo(fit, linked_data, integrated=integrated)
    expected = arviz.loo(
        bym.to_arviz(fit, linked_data, integrated=integrated), pointwise=True, reff=1
    )
    assert criterion.elpd == pytest.approx(expected.elpd, abs=1e-6)
    assert criterion.parameters == pytest.approx(expected.p, abs=1e-6)
    assert criterion.unreliable == tuple(
        expected.pareto_k["area"].values[expected.pareto_k.values > 0.7]
    )
    assert bool(criterion.unreliable) != integrated


def test_arviz_export_has_area_ids_and_round_trips(fit, linked_data, arviz):
    exported = bym.to_arviz(fit, linked_data)
    assert np.array_equal(exported["posterior"]["risk"].sel(area="25019"), fit["risk[25019]"])
    assert exported["log_likelihood"]["counts"].dims == ("chain", "draw", "area")
    assert exported["observed_data"]["counts"].dims == ("area",)
    assert exported["sample_stats"]["lp"].shape == (fit.n_chains, fit.n_draws)
    assert mc.as_draws(exported).names == fit.names


def test_a_divergence_between_kept_draws_survives_the_export(informative_prior_data, arviz):
    draws = bym.fit_gibbs(0, informative_prior_data, chains=1, tune=0, draws=3, thin=2)
    diverging = np.array([[False, False, False, True, False, False]])
    exported = bym.to_arviz(replace(draws, stats={"diverging": diverging}), informative_prior_data)
    assert exported["sample_stats"]["diverging"].values.tolist() == [[False, True, False]]


@pytest.mark.parametrize("area", range(8))
def test_the_integrated_likelihood_is_the_integral_of_the_models_density(
    informative_prior_data, area
):
    params = {
        k: v[0]
        for k, v in bym.simulate_prior(np.random.default_rng(0), 1, informative_prior_data)[
            0
        ].items()
    }
    graph, is_area = informative_prior_data.graph, np.arange(8) == area
    along_u = graph.centre_components(is_area * 1.0)
    # Neither move changes another area's risk.
    a, b = np.meshgrid(*[np.linspace(-7, 7, 201)] * 2)
    a, b = a[..., None], b[..., None]
    moved = {key: np.broadcast_to(v, (201, 201, *np.shape(v))) for key, v in params.items()}
    moved |= {
        "u": params["u"] + a * along_u,
        "v": params["v"] - a * along_u * ~is_area + b * is_area,
    }
    joint = bym.log_prob(moved, informative_prior_data)
    prior = joint - bym.log_likelihood(moved, informative_prior_data)[..., area]
    masses = [integrate.trapezoid(np.exp(f - joint.max())).sum() for f in (joint, prior)]
    actual = bym.log_likelihood(params, informative_prior_data, integrated=True)[area]
    assert actual == pytest.approx(np.log(masses[0] / masses[1]), abs=1e-3)


def test_integrated_loo_is_a_refit_without_the_area(informative_prior_data, arviz):
    fit = partial(bym.fit_gibbs, 0, chains=40, tune=100, draws=300)
    actual = (
        bym.loo(fit(informative_prior_data), informative_prior_data, integrated=True).pointwise / -2
    )
    for area in (3, 4, 5):
        # A count of 0 with an expected count near 0 carries no information.
        is_included = np.arange(8) != area
        masked = (
            informative_prior_data.counts * is_included,
            np.where(is_included, informative_prior_data.expected, 1e-12),
        )
        held_out_data = bym.Data(
            informative_prior_data.graph,
            *masked,
            informative_prior_data.covariates,
            informative_prior_data.priors,
        )
        probabilities = np.exp(
            bym.log_likelihood(fit(held_out_data).params(), informative_prior_data)[:, area]
        )
        assert actual[area] == pytest.approx(np.log(probabilities.mean()), abs=0.06)


def check_loo_coverage(draws, data):
    predictive, densities = bym.leave_one_out(np.random.default_rng(0), draws.params(), data)
    return mc.assert_band_coverage(
        data.counts, predictive, alpha=0.001, leave_one_out=True, log_likelihood=densities
    )


def test_leave_one_out_coverage_needs_the_effects_integrated_out(fit, linked_data, arviz):
    assert check_loo_coverage(fit, linked_data).figures["untrusted"] == []
    likelihood = bym.likelihood(fit.params(), linked_data)
    predictive = likelihood.rvs(random_state=0)
    assert_inconclusive(
        "unreliable_weights",
        mc.assert_band_coverage,
        linked_data.counts,
        predictive,
        leave_one_out=True,
        likelihood=likelihood,
    )


def test_averaged_counts_are_inconclusive_in_sample_and_fail_left_out(linked_data, arviz):
    rng, graph = np.random.default_rng(0), linked_data.graph
    averages = np.round(rng.poisson(20 * 15 * bym.simulate_risks(rng, graph)) / 20)
    data = bym.Data(graph, averages, 15)
    draws = bym.fit_gibbs(rng, data, draws=150)
    likelihood = bym.likelihood(draws.params(), data)
    predictive = likelihood.rvs(random_state=rng)
    check = partial(mc.assert_band_coverage, likelihood=likelihood)
    assert_inconclusive("high_leverage", check, averages, predictive)
    assert_fails("underdispersed", check_loo_coverage, draws, data)


def test_a_fit_of_other_data_raises(gibbs_island, linked_data):
    with pytest.raises(mc.InputError, match="its graph"):
        bym.dic(gibbs_island, linked_data)
    with pytest.raises(mc.InputError, match="its counts"):
        bym.waic(gibbs_island, bym.northeast_data(seed=1))
    with pytest.raises(mc.InputError, match="fit_gibbs or fit_nuts"):
        bym.loo(gibbs_island.params(), linked_data)
