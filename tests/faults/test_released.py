"""Faults in released versions of emcee and PyMC.

Each test first measures, without our checks, whether the installed version has the fault, and then
asserts the corresponding verdict. The tests therefore stay valid when a fault is fixed.
"""

import emcee
import numpy as np
import pytest
from emcee import moves
from outcomes import assert_fails, get_finding, run_check
from scipy import stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.slow

BUDGET = 2000


def assert_fails_if(faulty, code, check, *args, **kwargs):
    """Assert a failure with this finding code if ``faulty``, and otherwise a pass."""
    return assert_fails(code, check, *args, **kwargs) if faulty else check(*args, **kwargs)


class CorrectSnookerMove(moves.DESnookerMove):
    """The move as ter Braak and Vrugt define it, in place of a fixed release."""

    def get_proposal(self, s, c, random):
        partners = np.array([group[random.randint(len(group), size=len(s))] for group in c])
        z, first, second = partners[random.permutation(3)]
        stretch = self.gammas * np.vecdot(first - second, s - z) / np.vecdot(s - z, s - z)
        return s + stretch[:, None] * (s - z), (s.shape[1] - 1) * np.log(abs(1 + stretch))


def is_faulty(snooker):
    """The proposal must scale with the walkers, and its factor be the distance ratio^(d − 1)."""
    moving, *others = np.random.default_rng(0).standard_normal((4, 1, 5))

    def propose(scale):
        groups = [scale * group for group in others]
        return snooker.get_proposal(scale * moving, groups, np.random.RandomState(0))

    (point, factor), (doubled, _) = propose(1), propose(2)
    ratios = [np.linalg.norm(point - z) / np.linalg.norm(moving - z) for z in others]
    return not (np.allclose(doubled, 2 * point) and np.isclose(4 * np.log(ratios), factor).any())


@pytest.mark.parametrize(
    "mix",
    [moves.DESnookerMove(), [(moves.DEMove(), 0.8), (moves.DESnookerMove(), 0.2)]],
    ids=["alone", "mixed"],
)
def test_snooker_move(mix):
    faulty = is_faulty(moves.DESnookerMove())
    result = assert_fails_if(faulty, "not_invariant", mc.assert_invariant, **mc.emcee_parts(mix))
    if faulty:
        drifts = get_finding(result, "not_invariant").details["drifts"]
        assert any(kind == "sd" and z < 0 for _, kind, z in drifts[:5])


def test_a_correct_snooker_move_is_measured_as_correct_and_passes():
    assert not is_faulty(CorrectSnookerMove())
    mc.assert_invariant(**mc.emcee_parts(CorrectSnookerMove(), "correlated"), budget=BUDGET)


@pytest.mark.parametrize("move", [moves.StretchMove, moves.DEMove, moves.WalkMove, moves.KDEMove])
def test_the_other_ensemble_moves_pass(move):
    mc.assert_invariant(**mc.emcee_parts(move(), "correlated"), budget=BUDGET)


def test_gaussian_move_with_a_full_covariance():
    move = moves.GaussianMove(np.array([[1, 0.8], [0.8, 1.4]]))
    steps, _ = move.get_proposal(np.zeros((2, 2)), np.random.RandomState(0))
    parts = mc.emcee_parts(move, "correlated")
    assert_fails_if(np.array_equal(*steps), "not_invariant", mc.assert_invariant, **parts)


def test_gaussian_move_with_a_diagonal_covariance_passes():
    mc.assert_invariant(**mc.emcee_parts(moves.GaussianMove([1, 1.4]), "correlated"), budget=BUDGET)


@pytest.mark.parametrize("dtype", [int, float])
def test_starting_positions(dtype):
    def log_prob(x):
        return -(x**2).sum(axis=-1) / 2

    sampler = emcee.EnsembleSampler(32, 2, log_prob, vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(np.random.default_rng(0).integers(-5, 6, (32, 2)).astype(dtype), 3000)
    chain = sampler.get_chain()
    is_truncated = np.array_equal(chain, chain.round())
    assert dtype is int or not is_truncated
    draws = mc.as_draws(sampler, discard=300)
    assert_fails_if(is_truncated, "constant_draws", mc.assert_converged, draws)
    assert run_check(mc.assert_agree, draws, stats.norm()).passed == (not is_truncated)


@pytest.fixture(scope="module")
def pm():
    return pytest.importorskip("pymc")


@pytest.mark.parametrize("proposal", ["proportional", "uniform"])
def test_categorical_gibbs_metropolis(pm, proposal):
    probabilities = np.array([0.6, 0.3, 0.1])
    with pm.Model() as model:
        method = pm.CategoricalGibbsMetropolis(
            [pm.Categorical("k", probabilities)], proposal=proposal, rng=0
        )
    # One step from 3,000 exact starts. The fault moves 9% of the mass, which is 10 standard errors.
    starts = np.repeat(range(3), (3000 * probabilities).astype(int))
    ends = [method.step({"k": np.array(k)})[0]["k"] for k in starts]
    faulty = abs(np.bincount(ends) / len(ends) - probabilities).max() > 0.04
    assert proposal == "proportional" or not faulty
    parts = mc.pymc_parts(model, pm.CategoricalGibbsMetropolis, proposal=proposal)
    assert_fails_if(faulty, "not_invariant", mc.assert_invariant, **parts, budget=BUDGET)


@pytest.mark.parametrize("scale", ["inside", "outside"])
def test_a_prior_on_the_scale_of_icar(pm, scale):
    ring = np.roll(np.eye(6, dtype=int), 1, axis=0) + np.roll(np.eye(6, dtype=int), -1, axis=0)
    covariance = np.linalg.pinv(2 * np.eye(6) - ring)
    is_inside = scale == "inside"
    with pm.Model() as model:
        sigma = pm.LogNormal("sigma", 0, 0.3)
        pm.ICAR("phi", W=ring, sigma=sigma if is_inside else 1)

    def simulate(rng):
        sigma = rng.lognormal(0, 0.3)
        field = rng.multivariate_normal(np.zeros(6), covariance) * (sigma if is_inside else 1)
        # PyMC holds the field's mean near zero, with this sd.
        return {"sigma": sigma, "phi": field + rng.normal(0, 0.001)}, None

    # A field of rank 5 has a density at zero that falls as sigma^-5.
    log_p1, log_p2 = (pm.logp(pm.ICAR.dist(W=ring, sigma=s), np.zeros(6)).eval() for s in (1, 2))
    faulty = is_inside and not np.isclose(log_p1 - log_p2, 5 * np.log(2))
    parts = mc.pymc_parts(model, pm.Slice, variables="sigma", simulate=simulate)
    result = assert_fails_if(faulty, "not_invariant", mc.assert_invariant, **parts, budget=BUDGET)
    if faulty:
        assert "sigma_log__" in get_finding(result, "not_invariant").quantities[:5]
