"""Sampler statistics among the variables, and their alignment with the posterior."""

import numpy as np
import pytest
from outcomes import assert_fails, assert_inconclusive, get_finding

import pytest_mcmccheck as mc

MU, ENERGY = np.random.default_rng(0).standard_normal((2, 4, 1000))
DIVERGING = np.arange(4000).reshape(4, 1000) % 100 == 7


@pytest.fixture(params=["dict", "npz", "list", "frame", "csv"])
def build_source(request, tmp_path):
    def build(**variables):
        if request.param == "dict":
            return variables
        if request.param == "list":
            return [{name: x[chain] for name, x in variables.items()} for chain in range(4)]
        if request.param == "npz":
            np.savez(tmp_path / "fit.npz", **variables)
            return tmp_path / "fit.npz"
        columns = {name: values.ravel() for name, values in variables.items()}
        frame = pytest.importorskip("pandas").DataFrame(columns)
        frame["chain"] = np.arange(4).repeat(1000)
        frame.to_csv(tmp_path / "fit.csv", index=False)
        return frame if request.param == "frame" else tmp_path / "fit.csv"

    return build


@pytest.mark.parametrize("name", ["diverging", "Divergent", "is_divergent", "divergent__"])
def test_divergences_fail(build_source, name):
    source = build_source(mu=MU, **{name: DIVERGING})
    assert mc.as_draws(source).names == ("mu",)
    figures = assert_fails("divergences", mc.assert_converged, source).figures
    assert (figures["divergences"], figures["transitions"]) == (40, 4000)


def test_parameters_with_the_names_of_statistics_are_kept(build_source):
    variables = dict.fromkeys(["divergent", "tree_depth", "depth", "energy", "lp"], MU)
    draws = mc.as_draws(build_source(**variables))
    assert (draws.names, draws.stats) == (tuple(variables), {})


def test_depth_and_energy_are_statistics_beside_divergences(build_source):
    depth = np.full(MU.shape, 3)
    draws = mc.as_draws(build_source(mu=MU, diverging=DIVERGING, tree_depth=depth, energy=ENERGY))
    assert draws.names == ("mu", "energy")
    assert draws.stats.keys() == {"diverging", "tree_depth", "energy"}


def test_turing_tree_depth_is_checked():
    columns = {"iteration": range(1000), "mu": MU[0], "hamiltonian_energy": ENERGY[0]}
    columns["tree_depth"] = np.full(1000, 10.0)
    result = assert_inconclusive("unknown_tree_depth_limit", mc.assert_converged, columns, rhat=1.1)
    assert result.figures["tree_depth"] == 10


@pytest.mark.parametrize("name", ["lp__", "energy__", "divergent__", "treedepth__"])
@pytest.mark.parametrize(("value", "count"), [(np.nan, 4000), (np.nan, 1), (-np.inf, 3)])
def test_a_nonfinite_statistic_fails(name, value, count):
    statistic = np.zeros(4000)
    statistic[:count] = value
    columns = {"chain": np.arange(4).repeat(1000), "mu": MU.ravel(), name: statistic}
    result = assert_fails("non_finite_statistic", mc.assert_converged, columns)
    details = get_finding(result, "non_finite_statistic").details
    assert (details["count"], details["total_count"]) == (count, 4000)


@pytest.fixture
def dataset():
    variables = {"mu": (("chain", "draw"), MU), "lp": (("chain", "draw"), ENERGY)}
    coordinates = {"chain": range(4), "draw": range(1000)}
    return pytest.importorskip("xarray").Dataset(variables, coordinates)


@pytest.fixture(params=["tree", "netcdf"])
def build_fit(request, tmp_path):
    def build(posterior, sample_stats):
        groups = {"posterior": posterior[["mu"]], "sample_stats": sample_stats[["lp"]]}
        tree = pytest.importorskip("xarray").DataTree.from_dict(groups)
        if request.param == "tree":
            return tree
        pytest.importorskip("h5py")
        tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
        return tmp_path / "fit.nc"

    return build


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"draw": np.s_[500:]}, np.s_[:, 500:]),
        ({"draw": np.s_[:300]}, np.s_[:, :300]),
        ({"draw": np.s_[100:400:3]}, np.s_[:, 100:400]),
        ({"draw": [1, 2, 900]}, np.s_[:, [1, 2, 900]]),
        ({"chain": [3, 1]}, np.s_[[3, 1]]),
        ({"chain": [3, 2, 1, 0]}, np.s_[::-1]),
    ],
)
def test_statistics_are_aligned_with_the_posterior(dataset, build_fit, selection, expected):
    draws = mc.as_draws(build_fit(dataset.isel(selection), dataset))
    np.testing.assert_array_equal(draws.stats["lp"], ENERGY[expected])


def test_discard_counts_the_transitions_of_a_thinned_posterior(dataset, build_fit):
    draws = mc.as_draws(build_fit(dataset.isel(draw=np.s_[::3]), dataset), discard=100)
    np.testing.assert_array_equal(draws.stats["lp"], ENERGY[:, 300:])


def test_statistics_that_cannot_be_aligned_are_rejected(dataset, build_fit):
    for posterior, sample_stats, reason in [
        (dataset, dataset.isel(draw=np.s_[500:]), "has no draw 0"),
        (dataset, dataset.isel(chain=[0, 1]), "has no chain 2"),
        (dataset, dataset.isel(draw=0), "'draw'"),
        (dataset, dataset.isel(chain=0, drop=True), "'chain'"),
        (dataset.isel(draw=np.s_[500:]).drop_vars("draw"), dataset, "no coordinates"),
    ]:
        with pytest.raises(mc.InputError, match=reason):
            mc.as_draws(build_fit(posterior, sample_stats))
