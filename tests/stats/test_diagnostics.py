import csv
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from chains import simulate_ar1

import pytest_mcmccheck as mc


def test_blocker_matches_r_posterior(corpus):
    directory = corpus / "chains" / "blocker"
    chains = []
    for path in sorted(directory.glob("blocker.?.csv")):
        lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
        chains.append(np.loadtxt(lines[1:], delimiter=",")[:, 4:])
    table = mc.diagnostics(np.stack(chains))
    actual = {"rhat_rank": table.rhat}
    for name in ("ess_bulk", "ess_tail", "ess_mean", "ess_sd", "mcse_mean", "mcse_sd"):
        actual[name] = getattr(table, name)
    for name, probability in {
        "median": 0.5,
        "quantile01": 0.01,
        "quantile10": 0.1,
        "quantile30": 0.3,
    }.items():
        actual[f"ess_{name}"] = table.ess_quantile(probability)
        actual[f"mcse_{name}"] = table.mcse_quantile(probability)
    reference = list(
        csv.DictReader((directory / "reference_posterior.csv").read_text().splitlines())
    )
    assert len(reference) == 48
    for name, values in actual.items():
        expected = [float(row[name]) for row in reference]
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-8, err_msg=name)


@pytest.mark.parametrize("shape", [(4, 1000), (2, 501), (1, 300), (3, 20)])
@pytest.mark.parametrize("correlation", [-0.5, 0, 0.9, 0.999])
@pytest.mark.parametrize("decimals", [1, 15], ids=["ties", "no ties"])
def test_matches_arviz(shape, correlation, decimals):
    arviz = pytest.importorskip("arviz")
    draws = simulate_ar1(np.random.default_rng(0), correlation, shape)
    draws = np.round((draws - draws.mean()) / draws.std(), decimals)
    table = mc.diagnostics(draws)
    assert table.ess_bulk[0] == pytest.approx(arviz.ess(draws, method="bulk"))
    assert table.ess_mean[0] == pytest.approx(arviz.ess(draws, method="mean"))
    assert table.ess_quantile(0.3)[0] == pytest.approx(
        arviz.ess(draws, method="quantile", prob=0.3)
    )
    assert table.mcse_mean[0] == pytest.approx(arviz.mcse(draws, method="mean"))
    if shape[0] > 1:
        # With an odd length ArviZ folds about the median of the halves, and R about that of all.
        assert table.rhat[0] == pytest.approx(arviz.rhat(draws), rel=1e-3 if shape[1] % 2 else 1e-9)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.5, 0.9])
def test_tau_and_errors_match_the_exact_values(correlation):
    table = mc.diagnostics(simulate_ar1(np.random.default_rng(0), correlation, (4, 5000, 200)))
    assert table.tau.mean() == pytest.approx((1 + correlation) / (1 - correlation), rel=0.05)
    assert np.std(table.mean / table.mcse_mean) == pytest.approx(1, abs=0.15)
    assert np.std((table.sd - 1) / table.mcse_sd) == pytest.approx(1, abs=0.15)


def test_an_ensembles_ess_allows_for_walkers_that_move_together():
    rng = np.random.default_rng(0)

    independent = simulate_ar1(rng, 0.8, (16, 4000, 50))
    shared = simulate_ar1(rng, 0.8, (1, 4000, 50))
    table = mc.diagnostics(mc.as_draws(independent + shared, axes=("walker", "draw")))
    variance_of_mean = (1 / 16 + 1) * 9 / 4000
    assert table.ess_mean.mean() == pytest.approx(2 / variance_of_mean, rel=0.1)
    assert table.tau.mean() == pytest.approx(9, rel=0.1)


@pytest.mark.filterwarnings("error")
def test_a_non_finite_or_constant_quantity_does_not_affect_the_others():
    draws = simulate_ar1(np.random.default_rng(0), 0.5, (4, 200, 4))
    expected = mc.diagnostics(draws[..., 3])
    draws[0, 0, 0], draws[0, 0, 1], draws[..., 2] = np.nan, np.inf, 0.1
    table = mc.diagnostics(draws)
    assert np.isnan([table.rhat[:3], table.ess_bulk[:3], table.ess_quantile(0.5)[:3]]).all()
    assert table.constant.tolist() == [False, False, True, False]
    assert table.ess_bulk[3] == pytest.approx(expected.ess_bulk[0])


def test_memory_is_bounded():
    draws = np.random.default_rng(0).standard_normal((4, 1000, 4000))
    tracemalloc.start()
    mc.assert_converged(draws)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < draws.nbytes


def test_importing_the_diagnostics_allocates_no_large_array():
    code = """if True:
        import tracemalloc
        import pytest_mcmccheck.draws.convert
        tracemalloc.start()
        import pytest_mcmccheck.draws.blockwise
        assert tracemalloc.get_traced_memory()[1] < 2**22
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_table_prints_its_rows_or_the_slowest_of_many():
    draws = np.random.default_rng(0).standard_normal((4, 100, 60))
    assert len(str(mc.diagnostics(draws[..., :3])).splitlines()) == 4
    draws[..., 59] = draws[..., 59].cumsum(axis=1)
    lines = str(mc.diagnostics(draws)).splitlines()
    assert lines[1].startswith("x[59]")
    assert "40 of 60" in lines[-1]
