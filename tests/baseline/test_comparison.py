import json

import numpy as np
import pytest
from chains import simulate_ar1
from discrepancies import get_rows
from outcomes import assert_inconclusive, get_codes, get_finding, run_check
from scipy import sparse, stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(1, 11)


def fit(rng, correlation=0.2, draws=1000):
    x = simulate_ar1(np.random.default_rng(rng), correlation, (4, draws, 7))
    return {
        "mu": 1e9 + x[..., 0],
        "tiny": 1e-300 * x[..., 1],
        "skewed": np.exp(x[..., 2]),
        "cauchy": stats.cauchy.ppf(stats.norm.cdf(x[..., 3])),
        "thirds": np.round(x[..., 4]) / 3,
        "coin": x[..., 5] > 0,
        "rare": x[..., 6] > 3.6,
        "one": np.ones(x.shape[:2]),
    }


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "baseline.json"
    mc.assert_baseline(fit(0, draws=8000), path, update=True)
    return path


def assert_not_passed(code, draws, path, error=mc.CheckFailed, **keywords):
    """Assert that the check raises ``error`` with this finding, and leaves the file unchanged."""
    content = path.read_bytes()
    with pytest.raises(error) as raised:
        mc.assert_baseline(draws, path, **keywords)
    assert path.read_bytes() == content
    return get_finding(raised.value.result, code)


def test_other_seeds_and_another_sampler_pass(path):
    for seed in SEEDS:
        assert mc.assert_baseline(fit(seed), path, slowdown=1.5).sensitivity.effect == "mean shift"
        assert mc.assert_baseline(fit(seed, 0.7, 2500), path).passed


@pytest.mark.parametrize(
    ("shift", "scale", "aspect", "low", "high"),
    [(0.5, 1, "location", 0.395, 0.595), (0, 1.3, "spread", 0.195, 0.395)],
)
def test_changed_posterior_fails_with_quantity_and_effect_size(
    path, shift, scale, aspect, low, high
):
    for seed in SEEDS:
        draws = fit(seed)
        draws["mu"] = (draws["mu"] - 1e9) * scale + shift + 1e9
        result = run_check(mc.assert_baseline, draws, path)
        row = get_rows(result)["mu"]
        assert row.kind == aspect
        assert low < row.effect_size < high
        assert "update_if_intended" in get_codes(result)


def test_failure_message(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "mu.json"
    mc.assert_baseline({"mu": rng.normal(size=(4, 1000))}, path, update=True)
    result = run_check(mc.assert_baseline, {"mu": rng.normal(0.3, size=(4, 1000))}, path)
    assert result.message.splitlines() == [
        "the fit differs from the baseline (p = 2e-32, alpha = 1e-05)",
        "  mu   mean 0.33 sd too high   z = 13.4",
        f"Baseline: {path}",
        "If the change is intended, record it with --mcmccheck-update.",
    ]


def test_slower_sampler_fails_only_with_slowdown(path):
    for seed in SEEDS:
        draws = fit(seed, 0.85, 3000)
        assert mc.assert_baseline(draws, path).passed
        assert assert_not_passed("slowdown", draws, path, slowdown=2).effect_size > 2


def test_short_run_is_inconclusive(path):
    draws = fit(1, 0.9, 200) | {"rare": fit(1, draws=200)["rare"]}
    assert_not_passed("insufficient_ess", draws, path, mc.Inconclusive)


def test_other_quantities_fail(path):
    draws = fit(1)
    draws["nu"] = draws.pop("mu")
    finding = assert_not_passed("quantities_changed", draws, path)
    assert finding.details == {"added": ["nu"], "removed": ["mu"]}


def test_missing_baseline_is_inconclusive_and_writes_nothing(tmp_path):
    path = tmp_path / "directory" / "baseline.json"
    result = assert_inconclusive("no_baseline", mc.assert_baseline, fit(0), path)
    assert "--mcmccheck-update" in result.message
    assert list(tmp_path.iterdir()) == []


def test_update_does_not_rewrite_an_unchanged_baseline(path):
    before = path.stat().st_mtime_ns, path.read_bytes()
    assert "unchanged" in mc.assert_baseline(fit(1), path, update=True).headline
    assert (path.stat().st_mtime_ns, path.read_bytes()) == before


def test_update_reports_the_change(path):
    def fit_shifted(seed):
        return {**(draws := fit(seed)), "mu": draws["mu"] + 1}

    assert (
        "updated: mu"
        in mc.assert_baseline(fit_shifted(1), path, update=True, refit=fit_shifted).headline
    )
    assert '"draws": 16000' in path.read_text()
    assert mc.assert_baseline(fit_shifted(2), path).passed


def test_update_refuses_unconverged_draws(path):
    draws = fit(1)
    draws["mu"][0] += 3
    assert (
        assert_not_passed("not_recorded_unconverged", draws, path, update=True).quantities[0]
        == "mu"
    )
    assert_not_passed(
        "not_recorded_unconverged", np.arange(3.0), path, mc.Inconclusive, update=True
    )


def test_changed_inputs_are_named_and_only_an_update_replaces_them(tmp_path):
    path = tmp_path / "baseline.json"
    ring = sparse.csr_array(np.roll(np.eye(5), 1, axis=0) + np.roll(np.eye(5), -1, axis=0))
    times = np.linspace(0.1, 1, 5)

    def fit_with_inputs(**changes):
        inputs = {"graph": ring, "counts": [3, 2**40], "times": times, "name": "a"}
        return mc.as_draws(fit(1), inputs=inputs | changes)

    mc.assert_baseline(fit_with_inputs(), path, update=True)
    same = fit_with_inputs(
        graph=ring.tocoo() / 2, counts=np.array([3.0, 2**40]), times=times * (1 + 1e-15)
    )
    assert mc.assert_baseline(same, path).passed
    for name, other in [
        ("graph", sparse.triu(ring)),
        ("counts", [3, 2**40 + 1]),
        ("times", times * 1.001),
        ("name", "b"),
        ("extra", 1),
    ]:
        finding = assert_not_passed("inputs_changed", fit_with_inputs(**{name: other}), path)
        assert [*finding.details["changes"]] == [name]
    assert (
        "inputs changed"
        in mc.assert_baseline(fit_with_inputs(name="b"), path, update=True).headline
    )


def test_quantiles_in_a_density_spike_keep_their_precision(tmp_path):
    def draw_spike(seed, power=6):
        return np.random.default_rng(seed).random((4, 1000)) ** power

    mc.assert_baseline(draw_spike(0), path := tmp_path / "spike.json", update=True)
    assert all(mc.assert_baseline(draw_spike(seed), path).passed for seed in SEEDS)
    assert_not_passed("update_if_intended", draw_spike(1, 9), path)


def test_noisy_ess_of_rare_events_is_no_slowdown(tmp_path):
    def draw_events(seed):
        return simulate_ar1(np.random.default_rng(seed), 0.6, (4, 2000, 20)) > 2.9

    mc.assert_baseline(draw_events(0), path := tmp_path / "events.json", update=True)
    assert all(
        mc.assert_baseline(draw_events(seed), path, slowdown=1.01).passed for seed in (1, 2, 3)
    )


@pytest.mark.slow
def test_slower_ensemble_fails_at_the_minimum_detectable_slowdown(tmp_path):
    def draw_ensemble(seed, correlation, steps):
        x = simulate_ar1(np.random.default_rng(seed), correlation, (32, steps))
        return mc.as_draws(x, axes=("walker", "draw"))

    mc.assert_baseline(draw_ensemble(0, 0.7, 1000), path := tmp_path / "walkers.json", update=True)
    for seed in (1, 2, 3):
        result = mc.assert_baseline(draw_ensemble(seed, 0.7, 1000), path, slowdown=2)
        assert "slowdown_undetectable" in get_codes(result)
        assert_not_passed("slowdown", draw_ensemble(seed, 0.95, 3000), path, slowdown=2)

    passed = mc.assert_baseline(draw_ensemble(1, 0.7, 3000), path, slowdown=2)
    assert passed.sensitivity.secondary[-1].worst == passed.figures["detectable_slowdown"]
    iat = passed.figures["detectable_slowdown"] * (1 + 0.7) / (1 - 0.7)
    for fraction, verdict in ((1, "failed"), (1 / 2, "passed")):
        correlation = (fraction * iat - 1) / (fraction * iat + 1)
        runs = (draw_ensemble(seed, correlation, 3000) for seed in SEEDS)
        verdicts = [run_check(mc.assert_baseline, run, path, slowdown=2).verdict for run in runs]
        assert verdicts.count(verdict) >= 8


def test_slowdown_must_be_replicated_by_a_refit(path):
    def fit_slowly(rng):
        return fit(rng, 0.85, 3000)

    assert_not_passed("slowdown", fit_slowly(1), path, slowdown=2, refit=fit_slowly)
    result = mc.assert_baseline(fit_slowly(1), path, slowdown=2, refit=fit)
    assert get_finding(result, "refit_not_replicated").details["first_finding"].code == "slowdown"


def test_refits_slow_in_another_quantity_are_inconclusive_and_not_recorded(tmp_path):
    def draw(rng, **correlations):
        return {name: simulate_ar1(rng, correlations.get(name, 0), (4, 9000)) for name in "xy"}

    rng, path = np.random.default_rng(0), tmp_path / "baseline.json"
    mc.assert_baseline(draw(rng), path, update=True)
    keywords = {"slowdown": 2, "refit": lambda rng: draw(rng, y=0.85), "update": True, "rng": rng}
    assert_not_passed("refits_inconsistent", draw(rng, x=0.85), path, mc.Inconclusive, **keywords)


@pytest.mark.parametrize(("ess", "code"), [(5, "insufficient_power"), (4000, "ess_not_recorded")])
def test_update_replaces_an_inconclusive_baseline(tmp_path, ess, code):
    path, draws = tmp_path / "edited.json", {"x": np.random.default_rng(0).normal(size=(4, 1000))}
    quantities = {"x": {"mean": 0, "sd": 1, "ess": ess}}
    path.write_text(json.dumps({"format": 1, "draws": 40, "inputs": {}, "quantities": quantities}))
    assert_not_passed(code, draws, path, mc.Inconclusive, slowdown=2)
    assert mc.assert_baseline(draws, path, slowdown=2, update=True).figures["written"]
    assert mc.assert_baseline(draws, path, slowdown=2).passed


def test_draws_that_could_never_pass_are_not_recorded(tmp_path):
    arguments = mc.assert_baseline, fit(0, 0.7), tmp_path / "imprecise.json"
    assert_inconclusive("not_recorded_imprecise", *arguments, update=True, alpha=1e-200)
    assert list(tmp_path.iterdir()) == []


def test_recorded_constant_is_named(tmp_path):
    result = mc.assert_baseline(fit(0, draws=8000), tmp_path / "new.json", update=True)
    assert get_codes(result) == ["recorded_constant"]
    assert result.findings[0].quantities == ("one",)


def test_refits_that_copy_the_global_generator_are_independent(tmp_path):
    def fit_with_global_rng(rng):  # as emcee does
        random_state = np.random.RandomState()
        random_state.set_state(np.random.get_state())  # noqa: NPY002
        return random_state.normal(size=(4, 1000))

    first = np.random.default_rng(0).normal(size=(4, 1000))
    assert mc.assert_baseline(
        first, tmp_path / "new.json", update=True, refit=fit_with_global_rng
    ).passed
