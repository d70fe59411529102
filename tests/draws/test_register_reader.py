"""``mc.register_reader``: precedence, files, axes, errors and entry points."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.draws.readers import builtin, dispatch, registry

VALUES = np.random.default_rng(0).standard_normal((4, 1000, 2))
JSON_READER = """
import json
from pathlib import Path

import pytest_mcmccheck as mc

mc.register_reader(
    lambda source: isinstance(source, Path) and source.suffix == ".foo",
    lambda path: json.loads(path.read_text()),
)
"""


@dataclass
class Trace:
    content: object


def is_trace(source):
    return isinstance(source, Trace)


def read_trace(trace):
    return trace.content


def is_foo_file(source):
    return isinstance(source, Path) and source.suffix == ".foo"


def read_json(path):
    return json.loads(path.read_text())


def raise_key_error(source):
    raise KeyError("samples")


def write_chains(chains):
    for index, chain in enumerate(chains):
        Path(f"chain_{index}.foo").write_text(json.dumps(chain, default=np.ndarray.tolist))


@pytest.fixture(autouse=True)
def isolate_registry(monkeypatch, tmp_path):
    assert dispatch.find_reader(Path("chain.csv")), "the built-in readers are registered"
    monkeypatch.setattr(registry, "_registrations", [*registry._registrations])
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "content", [VALUES, {"x": VALUES}, list(VALUES), mc.as_draws(VALUES), "run.npy"]
)
def test_a_reader_may_return_any_source(content):
    np.save("run.npy", VALUES)
    mc.register_reader(is_trace, read_trace)
    np.testing.assert_array_equal(mc.as_draws(Trace(content), discard=5)["x"], VALUES[:, 5:])
    assert mc.assert_converged(Trace(content)).passed


def test_a_list_of_objects_is_a_list_of_runs():
    mc.register_reader(is_trace, read_trace)
    draws = mc.as_draws([Trace(VALUES[:1]), Trace(VALUES[1:])])
    np.testing.assert_array_equal(draws["x"], VALUES)


def test_axes_describes_the_readers_output():
    mc.register_reader(is_trace, read_trace)
    draws = mc.as_draws(Trace(VALUES.swapaxes(0, 1)), axes=("draw", "walker"))
    assert (draws.walkers, draws.n_draws) == (4, 1000)
    with pytest.raises(mc.InputError, match="defines its own axes"):
        mc.as_draws(Trace(draws), axes=("draw", "walker"))


def test_several_files_are_one_chain_each():
    mc.register_reader(is_foo_file, read_json)
    write_chains(VALUES)
    np.testing.assert_array_equal(mc.as_draws("chain_*.foo")["x"], VALUES)
    assert mc.as_draws("chain_*.foo", axes=("draw", "walker")).n_chains == 8
    with pytest.raises(mc.InputError, match=r"chain_0\.foo: .* 1,000 chains of 2 draws"):
        mc.as_draws("chain_0.foo")


def test_a_later_registration_takes_precedence():
    mc.register_reader(is_trace, lambda trace: {"earlier": VALUES})
    mc.register_reader(is_trace, lambda trace: {"later": VALUES})
    assert [*mc.as_draws(Trace(None)).variables] == ["later"]


@pytest.mark.parametrize("name", ["run.npy", "run.csv", "run.zarr", "directory"])
def test_a_users_reader_precedes_the_builtin_ones(name):
    Path(name).mkdir() if name in ("run.zarr", "directory") else Path(name).touch()
    mc.register_reader(lambda source: isinstance(source, Path), lambda path: VALUES)
    builtin.register_builtin_readers()  # as when their lazy import comes later
    assert mc.as_draws(name).n_chains == 4


def test_a_reader_may_delegate_to_the_next_one():
    np.save("run.npy", VALUES)
    mc.register_reader(lambda x: isinstance(x, Path), lambda path: mc.as_draws(path, discard=100))
    mc.register_reader(lambda x: isinstance(x, dict), lambda x: {"y": x["x"]})
    assert mc.as_draws("run.npy").n_draws == 900
    assert [*mc.as_draws({"x": VALUES}).variables] == ["y"]


def test_arrays_and_draws_bypass_the_registry():
    mc.register_reader(raise_key_error, read_trace)
    assert mc.as_draws(mc.as_draws(VALUES)).n_chains == 4


@pytest.mark.parametrize(
    ("predicate", "reader", "message"),
    [
        (raise_key_error, read_json, r"predicate \S+raise_key_error of the reader \S+read_json"),
        (lambda source: VALUES, read_json, "predicate .* raised ValueError"),
        (is_foo_file, raise_key_error, r"0\.foo: the reader \S+raise_key_error raised KeyError"),
        (is_foo_file, lambda path: None, "the reader .* returned None"),
        (is_foo_file, lambda path: path, "the reader .* returned its own source"),
        (is_foo_file, str, "the reader builtins.str returned its own source"),
    ],
)
def test_an_error_names_the_function(predicate, reader, message):
    write_chains(VALUES)
    mc.register_reader(predicate, reader)
    with pytest.raises(mc.InputError, match=message):
        mc.as_draws("chain_*.foo")


def test_a_reader_cannot_loop():
    mc.register_reader(is_trace, lambda trace: Trace(trace.content))
    with pytest.raises(mc.InputError, match="must hold real numbers, not Trace"):
        mc.as_draws(Trace(VALUES))
    mc.register_reader(is_trace, lambda trace: trace)
    with pytest.raises(mc.InputError, match="returned its own source"):
        mc.as_draws(Trace(VALUES))


def test_both_arguments_must_be_callable():
    with pytest.raises(mc.InputError, match="predicate must be a function, not str"):
        mc.register_reader(".foo", read_json)
    with pytest.raises(mc.InputError, match="reader must be a function, not NoneType"):
        mc.register_reader(is_foo_file, None)


@pytest.mark.slow
def test_a_reader_in_conftest_serves_the_command_line(pytester, monkeypatch):
    monkeypatch.chdir(pytester.path)
    pytester.makeconftest(JSON_READER)
    write_chains({"mu": chain[:, 0]} for chain in VALUES)
    pytester.runpytest_subprocess("--mcmccheck-subject", "chain_*.foo").assert_outcomes(passed=1)


@pytest.mark.slow
def test_an_entry_point_is_loaded_before_the_first_lookup_and_may_call_as_draws():
    Path("foo_reader.py").write_text(f"{JSON_READER}\nmc.as_draws({{'a': [0.5, 1.5]}})")
    (metadata := Path("foo_reader-1.0.dist-info")).mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: foo-reader\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[pytest_mcmccheck]\nfoo = foo_reader\n")
    write_chains(VALUES)
    script = "import pytest_mcmccheck as mc; print(mc.as_draws('chain_*.foo').n_chains)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "4"
