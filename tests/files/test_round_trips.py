"""Write arbitrary draws in each format, read them, and compare."""

import csv
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import pytest_mcmccheck as mc

deterministic = settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# (chain, draw, row, column)
SHAPES = array_shapes(min_dims=4, max_dims=4, max_side=3)
DRAWS = arrays(float, SHAPES, elements=st.floats())
TYPED_DRAWS = arrays(st.sampled_from(["f8", "f4", "i8", "?"]), SHAPES)
file_numbers = count()


def create_path(suffix):
    return Path(f"{next(file_numbers)}{suffix}")


@deterministic
@given(
    values=DRAWS,
    delimiter=st.sampled_from(",;\t "),
    line_ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    decimal_mark=st.sampled_from(".,"),
    title=st.sampled_from(["", "# seed 1\n", "Results\n\n"]),
    one_file=st.booleans(),
)
def test_tables(values, delimiter, line_ending, quoting, decimal_mark, title, one_file):
    indices = list(np.ndindex(values.shape[2:]))
    chains = [
        [
            [chain, draw, *(f"{point[index]:.16e}".replace(".", decimal_mark) for index in indices)]
            for draw, point in enumerate(points)
        ]
        for chain, points in enumerate(values)
    ]
    interleaved = [row for step in zip(*chains, strict=True) for row in step]
    paths = []
    for rows in [interleaved] if one_file else chains:
        paths.append(create_path(".csv"))
        with paths[-1].open("w", newline="") as file:
            file.write(title)
            writer = csv.writer(
                file, delimiter=delimiter, lineterminator=line_ending, quoting=quoting
            )
            writer.writerows([["chain", "draw", *(f"z[{i},{j}]" for i, j in indices)], *rows])
    np.testing.assert_array_equal(mc.as_draws(paths)["z"], values, strict=True)


@deterministic
@given(values=DRAWS, warm_up=st.integers(0, 3), thin=st.integers(1, 3), by_column=st.booleans())
def test_cmdstan(values, warm_up, thin, by_column):
    indices = sorted(
        np.ndindex(values.shape[2:]), key=lambda index: index[::-1] if by_column else index
    )
    paths = [create_path(".csv") for _ in values]
    for path, points in zip(paths, values, strict=True):
        rows = [
            ",".join(["-1", "0.5", *(str(point[index]) for index in indices)]) for point in points
        ]
        lines = [
            f"# num_samples = {len(rows) * thin}\n# num_warmup = {warm_up * thin}",
            f"# save_warmup = 1\n# thin = {thin}",
            ",".join(["lp__", "stepsize__", *(f"z.{i + 1}.{j + 1}" for i, j in indices)]),
            *[rows[-1]] * warm_up,
            *rows,
        ]
        path.write_text("\n".join(lines))
    draws = mc.as_draws(paths)
    np.testing.assert_array_equal(draws["z"], values, strict=True)
    np.testing.assert_array_equal(draws["z[1,1]"], values[..., 0, 0])


@deterministic
@given(values=TYPED_DRAWS, archive=st.booleans())
def test_numpy_files(values, archive):
    path = create_path(".npz" if archive else ".npy")
    swapped = values.swapaxes(0, 1)
    np.savez_compressed(path, x=swapped) if archive else np.save(path, swapped)
    draws = mc.as_draws(path, axes=("draw", "chain"))
    np.testing.assert_array_equal(draws["x"], values, strict=True)


@settings(deterministic, max_examples=20)
@given(values=TYPED_DRAWS, order=st.permutations(["chain", "draw", "i", "j"]))
def test_netcdf(values, order):
    pytest.importorskip("h5py")
    path = create_path(".nc")
    posterior = pytest.importorskip("xarray").Dataset({"z": (("chain", "draw", "i", "j"), values)})
    written = posterior.transpose(*order)
    written.to_netcdf(path, group="posterior", engine="h5netcdf")
    expected = written["z"].transpose("chain", "draw", ...).to_numpy()
    np.testing.assert_array_equal(mc.as_draws(path)["z"], expected, strict=True)


@settings(deterministic, max_examples=20)
@given(values=DRAWS, unused_step_count=st.integers(0, 2))
def test_emcee(values, unused_step_count):
    import emcee

    pytest.importorskip("h5py")
    steps = values[..., 0]
    backend = emcee.backends.HDFBackend(create_path(".h5"))
    backend.reset(*steps.shape[1:])
    backend.grow(len(steps) + unused_step_count, None)
    for step in steps:
        state = emcee.State(step, log_prob=step[:, 0], random_state=())
        backend.save_step(state, np.ones(len(step), bool))
    np.testing.assert_array_equal(mc.as_draws(backend.filename)["x"], steps.swapaxes(0, 1))
