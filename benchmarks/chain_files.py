"""Writers of draws shaped (chain, draw, quantity) in each file format, for the benchmarks.

Each function returns the path or glob that reads them back.
"""

import numpy as np

STAN_COLUMNS = "lp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__"
STAN_SETTINGS = """\
# stan_version_major = 2
# method = sample
#     num_samples = {draws}
#     num_warmup = 1000
#     save_warmup = 0
#     thin = 1
#             max_depth = 10
"""


def write_plain_csv(theta, directory):
    return _write_tables(theta, directory, ",".join(f"q{index}" for index in range(theta.shape[2])))


def write_cmdstan(theta, directory):
    names = [f"theta.{index + 1}" for index in range(theta.shape[2])]
    header = STAN_SETTINGS.format(draws=theta.shape[1]) + ",".join([STAN_COLUMNS, *names])
    return _write_tables(
        np.concatenate([_simulate_sampler_columns(theta), theta], axis=-1), directory, header
    )


def write_netcdf(theta, directory):
    import xarray

    sampler, dims = _simulate_sampler_columns(theta), ("chain", "draw")
    stats = {"diverging": (dims, sampler[..., 5] > 0), "energy": (dims, sampler[..., 6])}
    groups = {"posterior": {"theta": ((*dims, "element"), theta)}, "sample_stats": stats}
    tree = xarray.DataTree.from_dict({name: xarray.Dataset(x) for name, x in groups.items()})
    tree.to_netcdf(directory / "fit.nc", engine="h5netcdf")
    return directory / "fit.nc"


def write_emcee_hdf5(theta, directory):
    import emcee

    walker_count, step_count, quantity_count = theta.shape
    backend = emcee.backends.HDFBackend(directory / "run.h5")
    backend.reset(walker_count, quantity_count)
    backend.grow(step_count, None)
    with backend.open("a") as file:
        file["mcmc/chain"][...] = theta.swapaxes(0, 1)
        file["mcmc"].attrs["iteration"] = step_count
    return directory / "run.h5"


def write_npy(theta, directory):
    np.save(directory / "run.npy", theta)
    return directory / "run.npy"


def write_npz(theta, directory):
    np.savez_compressed(directory / "run.npz", theta=theta)
    return directory / "run.npz"


def _simulate_sampler_columns(theta):
    columns = np.tile([0, 0.9, 0.5, 3, 7, 0, 0], (*theta.shape[:2], 1))
    columns[..., [0, 6]] = np.random.default_rng(1).standard_normal((*theta.shape[:2], 2))
    return columns


def _write_tables(chains, directory, header):
    for index, rows in enumerate(chains):
        np.savetxt(directory / f"chain_{index}.csv", rows, "%g", ",", header=header, comments="")
    return directory / "chain_*.csv"
