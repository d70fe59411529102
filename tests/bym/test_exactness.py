"""The model against independent formulas, and each move against the joint distribution."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.sparse.csgraph import laplacian

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym
from pytest_mcmccheck.reference_impls.bym import faults, joint
from pytest_mcmccheck.reference_impls.bym.model import State
from pytest_mcmccheck.reference_impls.bym.whitening import Whitening

REPLICAS = 20_000
# For some 60 statistics, a correct move crosses this about once in 30,000 seeds.
CRITICAL_Z = 5


def compute_statistics(params, data):
    """Functions of the parameters and counts, one row for each."""
    u, v, rate = params["u"], params["v"], data.expected * bym.risk(params, data)
    logs = np.log([params["tau_u"], params["tau_v"]])
    columns = np.column_stack([params["alpha"], params["beta"], logs.T - logs.mean(), u, v])
    residuals = np.log((data.counts + 0.5) / (rate + 0.5))
    scaled = [
        params["tau_u"] * data.graph.sum_squared_differences(u),
        params["tau_v"] * (v**2).sum(axis=1),
    ]
    cross = [(u * v).sum(axis=1), params["alpha"] * v.sum(axis=1), logs[0] * logs[1]]
    return np.vstack([columns.T, abs(columns.T), residuals.T, abs(residuals.T), scaled, cross])


def compute_max_abs_z(sweep, like, tuning=None):
    """Exact posterior draws must stay so: the largest z-score of a change over five sweeps."""
    rng = np.random.default_rng(0)
    before, data = bym.simulate_prior(rng, REPLICAS, like)
    after = before
    for _ in range(5):
        after = bym.step(rng, after, data, sweep=sweep, tuning=tuning)
    assert all((after[name] != before[name]).mean() > 0.5 for name in before)
    assert abs(data.graph.component_sums(after["u"])).max() < 1e-12
    change = compute_statistics(after, data) - compute_statistics(before, data)
    change = change[change.any(axis=1)]
    return abs(change.mean(axis=1) / stats.sem(change, axis=1)).max()


def identity_move(rng, state, data):
    return state


JOINT_ONLY_SWEEP = bym.Sweep(
    identity_move, identity_move, identity_move, identity_move, identity_move
)
POOR_TUNING = bym.Tuning(
    np.full(8, 0.7),
    np.array([1.5, 1]),
    np.array([[0.8, 0], [0.4, 0.6]]),
    leapfrog_steps=3,
    rounds=3,
)


@pytest.mark.parametrize(
    "sweep", [bym.PLAIN_SWEEP, JOINT_ONLY_SWEEP, bym.FULL_SWEEP], ids=["plain", "joint", "full"]
)
def test_sweep_leaves_the_joint_distribution_invariant(sweep, informative_prior_data):
    assert compute_max_abs_z(sweep, informative_prior_data) < CRITICAL_Z


def test_poor_tuning_leaves_the_joint_distribution_invariant(informative_prior_data):
    assert compute_max_abs_z(JOINT_ONLY_SWEEP, informative_prior_data, POOR_TUNING) < CRITICAL_Z


def test_whitening_matches_the_precisions_after_a_rejection(informative_prior_data):
    rng = np.random.default_rng(0)
    params, data = bym.simulate_prior(rng, 50, informative_prior_data)
    old = joint.Position.from_state(rng, State.from_params(params), data, POOR_TUNING)
    position = joint._apply_metropolis(
        rng, old, *joint.propose_noncentred(rng, old, data, POOR_TUNING)
    )
    assert 0 < (position.state.tau_u == old.state.tau_u).mean() < 1
    rebuilt = Whitening(
        data, POOR_TUNING.log_risk_estimate, position.state.tau_u, position.state.tau_v
    )
    np.testing.assert_allclose(
        position.whitening.compute_force(position.whitened),
        rebuilt.compute_force(position.whitened),
    )
    for whitening in (position.whitening, rebuilt):
        recomputed = joint.Position.from_whitened(whitening, position.whitened)
        np.testing.assert_allclose(recomputed.log_density, position.log_density)
        for actual, expected in zip(position.state, recomputed.state, strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_z_test_detects_a_scaled_acceptance_ratio(informative_prior_data):
    assert compute_max_abs_z(faults.SCALED_ACCEPTANCE_SWEEP, informative_prior_data) > CRITICAL_Z


def test_z_test_detects_a_rank_of_n(informative_prior_data):
    def update_at_full_rank(rng, state, data):
        rate = data.priors.tau_u_rate + data.graph.sum_squared_differences(state.u) / 2
        shape = data.priors.tau_u_shape + len(data.graph) / 2
        return state._replace(tau_u=rng.gamma(shape, 1 / rate))

    assert (
        compute_max_abs_z(
            replace(bym.PLAIN_SWEEP, tau_u=update_at_full_rank), informative_prior_data
        )
        > CRITICAL_Z
    )


def test_z_test_detects_a_jacobian_without_the_constraint(informative_prior_data, monkeypatch):
    class WrongJacobianWhitening(Whitening):
        def _compute_log_jacobian(self):
            return super()._compute_log_jacobian() + np.log(self._constraint_norms).sum(axis=1)

    monkeypatch.setattr(joint, "Whitening", WrongJacobianWhitening)
    assert compute_max_abs_z(JOINT_ONLY_SWEEP, informative_prior_data) > CRITICAL_Z


def test_step_is_pure(informative_prior_data):
    params, data = bym.simulate_prior(np.random.default_rng(0), 3, informative_prior_data)
    for values in params.values():
        values.flags.writeable = False
    first, second = (
        bym.step(np.random.default_rng(1), params, data, tuning=POOR_TUNING) for _ in range(2)
    )
    np.testing.assert_equal(first, second)


def test_unwhiten_inverts_whiten(informative_prior_data):
    rng = np.random.default_rng(0)
    params, data = bym.simulate_prior(rng, 5, informative_prior_data)
    state = State.from_params(params)
    whitening = Whitening(
        data, bym.Tuning.from_data(data).log_risk_estimate, state.tau_u, state.tau_v
    )
    for restored, original in zip(
        whitening.unwhiten(whitening.whiten(rng, state)), state, strict=True
    ):
        np.testing.assert_allclose(restored, original, atol=1e-12)


def test_prior_field_has_the_icar_covariance(informative_prior_data):
    params, _ = bym.simulate_prior(np.random.default_rng(0), 100_000, informative_prior_data)
    unit = params["u"] * np.sqrt(params["tau_u"])[:, None]
    exact = np.linalg.pinv(laplacian(informative_prior_data.graph.sparse.toarray()))
    np.testing.assert_allclose(np.cov(unit.T), exact, atol=0.015)


def test_simulating_from_vague_priors_raises(disconnected_graph):
    vague = bym.Data(disconnected_graph, np.ones(8), 1, priors=bym.Priors(alpha_sd=100))
    with pytest.raises(mc.InputError, match="too vague"):
        bym.simulate_prior(np.random.default_rng(0), 100, vague)


def test_log_prob_is_the_sum_of_scipys_densities(informative_prior_data):
    params, _ = bym.simulate_prior(np.random.default_rng(0), 4, informative_prior_data)
    covariance = np.linalg.pinv(laplacian(informative_prior_data.graph.sparse.toarray()))
    differences = []
    for row in range(4):
        p = {name: values[row] for name, values in params.items()}
        log_risk = p["alpha"] + informative_prior_data.covariates @ p["beta"] + p["u"] + p["v"]
        terms = [
            stats.poisson(informative_prior_data.expected * np.exp(log_risk)).logpmf(
                informative_prior_data.counts
            ),
            stats.norm(0, 0.5).logpdf(p["alpha"]),
            stats.norm(0, 0.3).logpdf(p["beta"]),
            stats.gamma(3).logpdf(p["tau_u"]),
            stats.gamma(4, scale=1 / 0.8).logpdf(p["tau_v"]),
            stats.multivariate_normal(cov=covariance / p["tau_u"], allow_singular=True).logpdf(
                p["u"]
            ),
            stats.norm(0, p["tau_v"] ** -0.5).logpdf(p["v"]),
        ]
        differences.append(sum(map(np.sum, terms)) - bym.log_prob(p, informative_prior_data))
    np.testing.assert_allclose(differences, differences[0], rtol=1e-10)
    assert bym.log_prob({**p, "tau_v": -1.0}, informative_prior_data) == -np.inf


def test_simulated_risks_are_smooth_with_the_requested_sd():
    graph = bym.northeast_graph()
    log_risk = np.log(bym.simulate_risks(np.random.default_rng(0), graph))
    first, second = graph.edges
    assert log_risk.std() == pytest.approx(0.35)
    assert np.corrcoef(log_risk[first], log_risk[second])[0, 1] > 0.6
