import emcee
import numpy as np
import pytest
from chains import run_emcee, run_metropolis, simulate_ar1
from outcomes import assert_fails, assert_inconclusive, get_finding, run_check
from scipy import signal, stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.core.findings import Severity

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(10)


def simulate_stationary(seed, shape=(4, 1000, 3)):
    return simulate_ar1(np.random.default_rng(seed), 0.2, shape)


def get_failure(code, draws):
    """The finding with this code, with which the check must fail."""
    return get_finding(assert_fails(code, mc.assert_converged, draws), code)


def get_warning(code, result):
    finding = get_finding(result, code)
    assert finding.severity is Severity.WARNING
    assert result.warnings
    return finding


def compute_normal_log_density(points):
    return -0.5 * (points**2).sum(axis=1)


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: x,
        lambda x: np.exp(3 * x),
        lambda x: stats.cauchy.ppf(stats.norm.cdf(x)),
        lambda x: x > 0,
        lambda x: x > 2.5,
        lambda x: stats.poisson(0.3).ppf(stats.norm.cdf(x)).astype(int),
        lambda x: x.astype(np.float32),
        lambda x: x * 1e300,
        lambda x: x * 1e-300,
        lambda x: x + 1e9,
    ],
    ids=[
        "normal",
        "skewed",
        "cauchy",
        "binary",
        "rare",
        "counts",
        "float32",
        "huge",
        "tiny",
        "offset",
    ],
)
def test_stationary_chains_pass(transform):
    for seed in SEEDS:
        assert mc.assert_converged(transform(simulate_stationary(seed))).passed


def test_metropolis_and_antithetic_chains_pass():
    rng = np.random.default_rng(0)
    runs = run_metropolis(rng, lambda x: -0.5 * x**2, rng.standard_normal((4, 10)), 2.4, 4000)
    for run in np.moveaxis(runs, 2, 0):
        assert mc.assert_converged(run).passed
        assert mc.assert_converged(simulate_ar1(rng, -0.6, (4, 2000))).passed


def test_one_slow_hyperparameter_among_many_fails_by_name():
    for seed in SEEDS:
        slow = simulate_ar1(np.random.default_rng(100 + seed), 0.95)
        draws = {"risk": simulate_stationary(seed, (4, 1000, 50)), "tau": slow}
        result = assert_fails("low_ess", mc.assert_converged, draws)
        assert result.figures["slowest"] == "tau"
        assert get_finding(result, "low_ess").quantities[0] == "tau"


def test_the_suggested_length_is_enough():
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        result = assert_fails("low_ess", mc.assert_converged, simulate_ar1(rng, 0.93))
        factor = result.figures["run_longer"]
        assert get_finding(result, "low_ess").suggestions == {"run_longer": factor}
        assert mc.assert_converged(simulate_ar1(rng, 0.93, (4, 1000 * factor))).passed


def test_an_rhat_within_sampling_error_is_inconclusive():
    for seed in SEEDS:
        draws = simulate_ar1(np.random.default_rng(seed), 0.75, (4, 1000, 100))
        result = assert_inconclusive("high_rhat", mc.assert_converged, draws, ess=100)
        assert get_finding(result, "high_rhat").suggestions["run_longer"] >= 2


def test_a_pass_near_a_threshold_has_a_warning():
    draws = simulate_stationary(0)
    ess = mc.assert_converged(draws).figures["ess_bulk"]
    assert not mc.assert_converged(draws).warnings
    warning = get_warning("near_threshold", mc.assert_converged(draws, ess=ess * 0.9))
    assert warning.details["criterion"] == "ess"


@pytest.mark.parametrize(("shift", "scale", "moment"), [(1, 1, "mean"), (0, 2, "sd")])
def test_a_chain_that_differs_is_named(shift, scale, moment):
    for seed in SEEDS:
        draws = simulate_stationary(seed)
        draws[2, :, 1] = draws[2, :, 1] * scale + shift
        finding = get_failure("chain_disagreement", draws)
        assert finding.quantities[0] == "x[1]"
        assert finding.details["outlier"] == (2, moment, True)


def test_a_trend_over_the_whole_run_is_not_burn_in():
    for seed in SEEDS:
        draws = simulate_stationary(seed) + np.linspace(0, 3, 1000)[:, None]
        assert get_failure("chain_disagreement", draws).details["outlier"] is None


@pytest.mark.parametrize("chains", [1, 4])
@pytest.mark.parametrize(
    "transient",
    [np.linspace(30, 0, 20), np.full(100, 2.0), np.array([1000.0]), 8 * 0.97 ** np.arange(300)],
    ids=["short", "shallow", "first draw", "slow"],
)
def test_the_suggested_discard_removes_burn_in(chains, transient):
    for seed in SEEDS:
        draws = simulate_stationary(seed, (chains, 8000 // chains, 30))
        draws[:, : len(transient), 17] += transient
        result = assert_fails("burn_in", mc.assert_converged, draws)
        finding = get_finding(result, "burn_in")
        assert finding.suggestions == {"discard": result.figures["discard"]}
        assert "x[17]" in finding.quantities
        assert mc.assert_converged(mc.as_draws(draws, **finding.suggestions)).passed


def test_the_suggested_discard_counts_steps_of_the_source():
    draws = simulate_stationary(0, (4, 10_000))
    draws[:, :400] += 5
    finding = get_failure("burn_in", mc.as_draws(draws, discard=100, thin=10))
    assert 400 <= finding.suggestions["discard"] <= 1500


def test_a_harmless_common_start_passes():
    for seed in SEEDS:
        draws = simulate_stationary(seed)
        draws[:, 0] = 3
        assert mc.assert_converged(draws).passed


@pytest.mark.parametrize("span", [np.s_[:], np.s_[500:600], np.s_[-80:]])
def test_a_stuck_chain_is_named(span):
    draws = simulate_stationary(0)
    draws[2, span] = 0
    result = assert_fails("stuck_chain", mc.assert_converged, draws)
    assert result.figures["stuck"] == [2]
    assert get_finding(result, "stuck_chain").details["row_names"] == ["chain 2"]


@pytest.mark.parametrize(("chains", "span"), [(4, np.s_[-200:]), (64, np.s_[:])])
def test_a_stuck_quantity_that_rhat_misses_is_named(chains, span):
    for seed in SEEDS:
        draws = simulate_stationary(seed, (chains, 1000 if chains > 4 else 2000, 3))
        draws[2, span, 1] = 0.67
        finding = get_failure("stuck_quantity", draws)
        assert (finding.quantities, finding.details["stuck_rows"]) == (("x[1]",), [2])


def test_a_point_mass_that_chains_return_to_is_not_stuck():
    for seed in SEEDS:
        draws = simulate_stationary(seed, (16, 4000, 2))
        draws[np.abs(draws) < 0.1] = draws[2, 1000:1210, 1] = 0
        assert mc.assert_converged(draws).passed


@pytest.mark.parametrize(
    ("span", "value"), [(np.s_[:, -1:], 0), (np.s_[:, -10:], 90), (np.s_[0, -20:], 1e6)]
)
def test_an_unfilled_or_diverging_end_fails(span, value):
    for seed in SEEDS:
        draws = simulate_stationary(seed, (4, 1000, 30)) + 50
        draws[span][..., 17] = value
        result = assert_fails("final_transient", mc.assert_converged, draws)
        finding = get_finding(result, "final_transient")
        assert "x[17]" in finding.quantities
        assert result.figures["odd_end"] == finding.details["length"]


def test_copies_with_different_burn_in_fail():
    chain = simulate_stationary(0, (1, 1100))[0]
    get_failure("overlapping_chains", [chain[start:][:1000] for start in (0, 7, 30, 100)])


def test_duplicated_chains_fail():
    draws = simulate_stationary(0)
    draws[3] = draws[1]
    result = assert_fails("duplicate_chains", mc.assert_converged, draws)
    assert result.figures["duplicated"] == [1, 3]
    get_failure("duplicate_chains", np.repeat(draws[:1], 4, axis=0))


def test_chains_with_one_seed_and_different_starts_fail():
    def run_chain(start):
        return run_metropolis(np.random.default_rng(1), lambda x: -0.5 * x**2, [start], 2.4, 4000)[
            0
        ]

    get_failure("shared_random_numbers", [run_chain(start) for start in (-1, 0, 1, 2)])


@pytest.mark.parametrize("walkers", [3, 32, 200])
def test_interleaved_chains_fail_although_their_ess_is_high(walkers):
    for seed in SEEDS:
        chains = simulate_ar1(np.random.default_rng(seed), 0.8, (walkers, 6000 // walkers))
        result = assert_fails("interleaved_chains", mc.assert_converged, chains.T.ravel())
        assert result.figures["echo"] == walkers
        assert result.findings[0].suggestions == {"axes": ("draw", "walker")}
        assert "get_chain(flat=True)" in result.message


@pytest.mark.parametrize("period", [50, 500])
def test_a_run_that_repeats_itself_fails(period):
    for seed in SEEDS:
        draws = np.tile(simulate_stationary(seed, (4, period)), 1000 // period)
        assert assert_fails("repeated_draws", mc.assert_converged, draws).figures["echo"] == period


def test_a_damped_oscillation_as_in_hmc_is_not_periodic():
    for seed in SEEDS:
        innovations = np.random.default_rng(seed).standard_normal((4, 4200))
        for angle in (np.pi / 3, np.pi / 2, 2 * np.pi / 3, 0.8 * np.pi):
            cycle = signal.lfilter([1], [1, -1.6 * np.cos(angle), 0.64], innovations)
            assert mc.assert_converged(cycle[:, 200:]).passed


def test_one_chain_is_compared_by_halves_with_a_warning():
    chain = simulate_stationary(0, (1, 4000))[0]
    get_warning("single_chain", mc.assert_converged(chain))
    finding = get_failure("chain_disagreement", chain + np.linspace(0, 3, 4000))
    assert finding.details["is_single_run"]


def test_constants_by_construction_are_listed_and_do_not_fail():
    factor = simulate_stationary(0, (4, 1000, 3, 3))
    factor /= np.linalg.norm(factor, axis=-1, keepdims=True)
    result = mc.assert_converged({"corr": factor @ factor.swapaxes(-1, -2)})
    assert result.figures["constant"] == ["corr[0,0]", "corr[1,1]", "corr[2,2]"]
    assert [*get_warning("constant_quantities", result).quantities] == result.figures["constant"]


def test_constant_chains_fail():
    get_failure("constant_draws", np.ones((4, 1000, 2)))
    get_failure("all_chains_stuck", np.arange(4.0)[:, None] * np.ones(1000))


def test_a_quantity_constant_at_different_values_fails():
    draws = simulate_stationary(0)
    draws[:, :, 1] = np.arange(4)[:, None]
    assert get_failure("chain_disagreement", draws).quantities == ("x[1]",)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_draw_fails_with_its_location(value):
    draws = simulate_stationary(0)
    draws[2, 17, 1] = value
    finding = get_failure("non_finite", draws)
    assert finding.quantities == ("x[1]",)
    assert (finding.details["row_name"], finding.details["indices"]) == ("chain 2", {"draw": 17})
    np.testing.assert_equal(finding.details["value"], value)


def test_too_few_draws_are_inconclusive():
    result = assert_inconclusive(
        "too_few_draws", mc.assert_converged, simulate_stationary(0, (2, 3))
    )
    assert result.findings[0].details["draw_count"] == 3


@pytest.mark.parametrize("length", range(8, 50, 3))
def test_very_short_chains_neither_pass_nor_crash(length):
    assert not run_check(mc.assert_converged, simulate_stationary(length, (4, length, 20))).passed


@pytest.mark.parametrize(
    "keywords",
    [
        {"rhat": 1},
        {"rhat": np.nan},
        {"ess": -1},
        {"ess": "400"},
        {"max_divergences": -1},
        {"max_divergences": 0.5},
        {"constants": 1},
        {"constants": "y"},
    ],
)
def test_invalid_thresholds_are_rejected(keywords):
    with pytest.raises(mc.InputError, match=next(iter(keywords))):
        mc.assert_converged(simulate_stationary(0), **keywords)


def test_the_message_of_a_pass():
    assert mc.assert_converged(simulate_stationary(0)).message == (
        "converged: 3 quantities in 4 chains of 1,000 draws; R-hat 1.002, min ESS 2,465 (x[2])\n"
        "The MCSE of each mean is about 0.02 sd or less, if the sampler is correct."
    )


def test_the_message_of_burn_in():
    draws = simulate_stationary(0)
    draws[:, :20, 1] += 5
    assert run_check(mc.assert_converged, draws).message == (
        "burn-in left in: the first 55 draws of each chain bias the estimates\n"
        "  x[1]   mean 0.1 sd too high   sd 23% too large\n"
        "Drop them with mc.as_draws(..., discard=55), or lengthen the warm-up."
    )


class TestEnsembles:
    @pytest.fixture(scope="class")
    @staticmethod
    def sampler():
        rng = np.random.default_rng(0)
        return run_emcee(
            rng, compute_normal_log_density, 4 + 0.01 * rng.standard_normal((32, 3)), 4000
        )

    def test_pass_although_their_walkers_would_fail_as_chains(self, sampler):
        draws = mc.as_draws(sampler, discard=400)
        assert "autocorrelation times" in mc.assert_converged(draws).headline
        assert mc.diagnostics(draws["x"]).rhat.max() > 1.01

    def test_burn_in(self, sampler):
        discard = get_failure("burn_in", sampler).suggestions["discard"]
        assert mc.assert_converged(mc.as_draws(sampler, discard=discard)).passed

    def test_need_fifty_autocorrelation_times(self, sampler):
        assert get_failure("short_ensemble", mc.as_draws(sampler, discard=3000)).effect_size < 50

    def test_discarded_burn_in_counts_towards_the_length(self, sampler):
        chain = sampler.get_chain(discard=400)[:2200]
        assert mc.assert_converged(mc.as_draws(chain, axes=("draw", "walker"))).passed
        assert mc.assert_converged(mc.as_draws(chain, axes=("draw", "walker"), discard=700)).passed
        get_failure("short_ensemble", mc.as_draws(chain[700:], axes=("draw", "walker")))

    def test_a_walker_in_a_local_mode_is_named(self, sampler):
        chain = sampler.get_chain(discard=400).copy()
        chain[:, 3] += 20
        finding = get_failure("outlier_walker", mc.as_draws(chain, axes=("draw", "walker")))
        assert finding.details["row_names"] == ["walker 3"]

    @pytest.mark.slow
    def test_independent_ensembles_are_compared_by_rhat(self):
        rng = np.random.default_rng(1)
        starts = rng.standard_normal((2, 32, 2))
        runs = np.stack(
            [
                run_emcee(rng, compute_normal_log_density, start, 3000).get_chain()
                for start in starts
            ]
        )
        axes = ("chain", "draw", "walker")
        assert "R-hat" in mc.assert_converged(mc.as_draws(runs, axes=axes)).headline
        runs[1] += 0.5
        finding = get_failure("chain_disagreement", mc.as_draws(runs, axes=axes))
        assert not finding.details["is_single_run"]

    def test_walkers_that_share_one_step_fail(self):
        class SharedStep(emcee.moves.MHMove):
            def __init__(self):
                super().__init__(lambda x, rng: (x + rng.randn(2), np.zeros(len(x))))

        rng = np.random.default_rng(2)
        sampler = run_emcee(
            rng, compute_normal_log_density, rng.standard_normal((16, 2)), 2000, SharedStep()
        )
        get_failure("shared_random_numbers", sampler)


class TestHamiltonianStatistics:
    @staticmethod
    def create_fit(**sample_stats):
        xarray = pytest.importorskip("xarray")

        def create_group(arrays):
            return xarray.Dataset({key: (("chain", "draw"), x) for key, x in arrays.items()})

        posterior = create_group({"mu": simulate_stationary(0, (4, 4000))})
        return xarray.DataTree.from_dict(
            {"posterior": posterior, "sample_stats": create_group(sample_stats)}
        )

    def test_one_divergence_fails_even_if_thinned_away(self):
        diverging = np.zeros((4, 4000), dtype=bool)
        assert mc.assert_converged(self.create_fit(diverging=diverging)).figures["divergences"] == 0
        diverging[1, 10] = True
        finding = get_failure(
            "divergences", mc.as_draws(self.create_fit(diverging=diverging), thin=2)
        )
        assert (finding.details["count"], finding.details["total_count"]) == (1, 16_000)
        assert mc.assert_converged(
            mc.as_draws(self.create_fit(diverging=diverging), discard=11)
        ).passed

    @pytest.mark.parametrize(
        "name", ["reached_max_treedepth", "maxdepth_reached", "reached_max_tree_depth"]
    )
    def test_the_depth_limit_warns_when_rare_and_fails_when_common(self, name):
        reached = np.zeros((4, 4000), dtype=bool)
        reached[0, :3] = True
        get_warning("tree_depth_limit", mc.assert_converged(self.create_fit(**{name: reached})))
        reached[0] = True
        get_failure("tree_depth_limit", self.create_fit(**{name: reached}))

    def test_an_unrecorded_depth_limit_is_reported(self):
        depth = np.full((4, 4000), 7)
        assert not mc.assert_converged(self.create_fit(tree_depth=depth)).warnings
        depth[0] = 8
        get_warning(
            "unknown_tree_depth_limit", mc.assert_converged(self.create_fit(tree_depth=depth))
        )
        depth[0] = 10
        fit = self.create_fit(tree_depth=depth)
        assert_inconclusive("unknown_tree_depth_limit", mc.assert_converged, fit)
        fit.sample_stats.attrs["max_depth"] = 12
        assert not mc.assert_converged(fit).warnings
        fit.sample_stats.attrs["max_depth"] = 10
        assert get_failure("tree_depth_limit", fit).details["depth"] == 10

    def test_max_divergences_is_suggested_for_a_rare_divergence_in_the_bulk(self):
        diverging = np.zeros((4, 4000), dtype=bool)
        diverging[1, np.abs(simulate_stationary(0, (4, 4000))[1]).argsort()[:2]] = True
        fit = self.create_fit(diverging=diverging)
        get_warning(
            "divergences", mc.assert_converged(fit, **get_failure("divergences", fit).suggestions)
        )
        assert mc.assert_converged(fit, max_divergences=2).passed
        assert_fails("divergences", mc.assert_converged, fit, max_divergences=1)

    def test_max_divergences_is_not_suggested_where_it_would_hide_a_bias(self):
        mu = simulate_stationary(0, (4, 4000))
        in_tail = get_failure("divergences", self.create_fit(diverging=mu < -3.5))
        assert (in_tail.quantities, in_tail.suggestions) == (("mu",), {})
        frequent = self.create_fit(diverging=np.abs(mu) < 0.02)
        assert not get_failure("divergences", frequent).suggestions
        rare = self.create_fit(diverging=np.abs(mu) == np.abs(mu).min())
        result = assert_fails("low_ess", mc.assert_converged, rare, ess=1e6)
        assert not get_finding(result, "divergences").suggestions

    def test_ebfmi(self):
        rng = np.random.default_rng(0)
        result = mc.assert_converged(self.create_fit(energy=simulate_ar1(rng, 0.5, (4, 4000))))
        assert result.figures["ebfmi"] == pytest.approx(2 * (1 - 0.5), abs=0.1)
        get_failure("low_ebfmi", self.create_fit(energy=simulate_ar1(rng, 0.95, (4, 4000))))
