"""NumPy's files, netCDF and emcee's HDF5, each written by its own library."""

import pickle
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import pytest_mcmccheck as mc

VALUES = np.random.default_rng(0).standard_normal((2, 30, 3))
OVERSIZED_SHAPE = (4, 10**6, 10**6)


def assert_rejected(source, message, **keywords):
    with pytest.raises(mc.InputError, match=message):
        mc.as_draws(source, **keywords)


def test_several_npy_files_are_one_chain_each():
    for index, chain in enumerate(VALUES):
        np.save(f"chain{index}.npy", chain)
    np.testing.assert_array_equal(mc.as_draws("chain*.npy")["x"], VALUES)
    assert_rejected("chain0.npy", r"chain0\.npy: .* 30 chains of 3 draws")
    assert mc.as_draws("chain*.npy", axes=("draw", "walker")).walkers == 3


class SideEffectOnUnpickling:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_nothing_is_unpickled():
    np.save("a.npy", np.array([SideEffectOnUnpickling()]))
    np.savez("b.npz", x=VALUES, extra=np.array([SideEffectOnUnpickling()]))
    Path("c.npy").write_bytes(pickle.dumps(SideEffectOnUnpickling()))
    assert_rejected("a.npy", "pickled")
    assert_rejected("b.npz", "'extra' holds pickled")
    assert_rejected("c.npy", r"not a \.npy file")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("fraction", [0, 0.03, 0.9])
@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez_compressed)])
def test_a_truncated_numpy_file_is_rejected(name, save, fraction):
    save(name, VALUES)
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(fraction * len(content))])
    assert_rejected(name, f"{name} is truncated")


def test_numpy_files_are_rejected_by_their_declared_size():
    with Path("a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": OVERSIZED_SHAPE}
        np.lib.format.write_array_header_1_0(file, header)
    with ZipFile("a.npz", "w") as archive:
        archive.write("a.npy")
    assert_rejected("a.npy", "too large to check: 4,000,000,000,000 values")
    assert_rejected("a.npz", "too large to check: 4,000,000,000,000 values")


def test_a_text_file_is_rejected_by_its_size(read_text, monkeypatch):
    monkeypatch.setattr("pytest_mcmccheck.draws.limits.MAX_VALUES", 100)
    with pytest.raises(mc.InputError, match=r"chain\.csv is too large"):
        read_text(b"\xff" * 1000)


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


def test_netcdf_matches_arviz(h5py):
    arviz = pytest.importorskip("arviz")
    groups = {
        "posterior": {"z": VALUES, "w": VALUES[..., :2], "on": VALUES[..., 0] > 0},
        "sample_stats": {"diverging": VALUES[..., 1] > 1, "energy": VALUES[..., 2]},
        "warmup_posterior": {"z": VALUES + 9},
    }
    labels = {"coords": {"town": ["Å", "b", "c"]}, "dims": {"z": ["town"]}, "save_warmup": True}
    fit = arviz.from_dict(groups, **labels)
    fit.to_netcdf("fit.nc")
    draws, expected = mc.as_draws("fit.nc"), mc.as_draws(fit)
    assert draws.labels == expected.labels
    assert "z[Å]" in draws
    assert draws["on"].dtype == bool
    np.testing.assert_equal(draws.variables, expected.variables)
    np.testing.assert_equal(draws.stats, expected.stats)
    assert_rejected("fit.nc", "defines its own axes", axes=("draw",))


def test_netcdf_is_decoded_and_read_without_arviz(h5py):
    xarray = pytest.importorskip("xarray")
    values = np.array([[0.5, np.nan], [1.5, 2], [3, 4]])
    encoding = {"a": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -9}}
    posterior = xarray.Dataset({"a": (("draw", "chain"), values)})
    posterior.to_netcdf("fit.nc", group="posterior", engine="h5netcdf", encoding=encoding)
    np.testing.assert_array_equal(mc.as_draws("fit.nc")["a"], values.T)
    code = "import sys, pytest_mcmccheck as mc; mc.as_draws('fit.nc'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"arviz", "xarray", "pandas"}.intersection(modules)


def test_netcdf_attributes_and_coordinates_are_used(h5py):
    xarray = pytest.importorskip("xarray")
    dims = ("chain", "draw")
    posterior = xarray.Dataset({"a": (dims, VALUES[..., 0])}, {"draw": range(30)})
    stats = xarray.Dataset({"tree_depth": (dims, np.tile([5, 6], (2, 15)))})

    def save_fit(posterior):
        groups = {"posterior": posterior, "sample_stats": stats}
        xarray.DataTree.from_dict(groups).to_netcdf("fit.nc", engine="h5netcdf")
        return "fit.nc"

    assert mc.as_draws(save_fit(posterior.assign_attrs(inference_library="emcee"))).walkers == 2
    draws = mc.as_draws(save_fit(posterior.assign_attrs(max_depth=["6", "6"])))
    assert draws.stats["reached_max_treedepth"].sum() == 30
    assert_rejected(save_fit(posterior.isel(draw=[2, 0, 1])), "out of order")
    assert_rejected(
        save_fit(posterior.assign(b=("draw", VALUES[0, :, 0]))), "lacks the dimension 'chain'"
    )


def write_emcee_file(path, steps, name="mcmc"):
    """Write the first ``steps`` steps of a run of 20."""
    import emcee

    backend = emcee.backends.HDFBackend(path, name=name)
    sampler = emcee.EnsembleSampler(6, 2, lambda x: (-x @ x / 2, 7.0), backend=backend)
    run = sampler.sample(VALUES[0, :6, :2], iterations=20)
    for _ in range(steps):
        next(run)
    return sampler


def test_an_emcee_file_gives_only_completed_steps(h5py):
    sampler = write_emcee_file("run1.h5", steps=8)
    draws = mc.as_draws("run1.h5")
    np.testing.assert_array_equal(draws["x"].swapaxes(0, 1), sampler.get_chain())
    assert (draws.walkers, draws.names) == (6, ("x[0]", "x[1]"))
    assert "after 8 of the 20 steps" in draws.notes[0]
    write_emcee_file("run2.h5", steps=8, name="other")
    joined = mc.as_draws("run?.h5")
    assert (joined.n_chains, joined.walkers) == (12, 6)


def test_invalid_hdf5_files_are_rejected(h5py):
    write_emcee_file("run.h5", steps=0)
    assert_rejected("run.h5", "no steps")
    write_emcee_file("run.h5", steps=1, name="second")
    assert_rejected("run.h5", "several emcee runs: mcmc, second")
    Path("cut.h5").write_bytes(Path("run.h5").read_bytes()[:2000])
    assert_rejected("cut.h5", r"cannot read cut\.h5: .*truncated")
    Path("text.nc").write_text("a,b\n")
    assert_rejected("text.nc", "not an HDF5 or netCDF-4 file")
    with h5py.File("prior.nc", "w") as file:
        file.create_group("prior")
    assert_rejected("prior.nc", "only: prior")


def test_hdf5_files_are_rejected_by_their_declared_size(h5py):
    h5netcdf = pytest.importorskip("h5netcdf")
    with h5netcdf.File("fit.nc", "w") as file:
        group = file.create_group("posterior")
        group.dimensions = dict(zip(("chain", "draw", "k"), OVERSIZED_SHAPE, strict=True))
        group.create_variable("z", ("chain", "draw", "k"), float, chunks=(1, 10, 10))
    with h5py.File("run.h5", "w") as file:
        file.create_dataset("mcmc/chain", OVERSIZED_SHAPE, float, chunks=(1, 10, 10))
        file["mcmc/log_prob"], file["mcmc"].attrs["iteration"] = [0], 4
    assert_rejected("fit.nc", "too large to check")
    assert_rejected("run.h5", "too large to check")


def test_without_h5py_the_message_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    Path("fit.nc").touch()
    assert_rejected("fit.nc", r"fit\.nc needs h5py")
