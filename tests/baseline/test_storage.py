import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from discrepancies import get_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from outcomes import run_check
from scipy import sparse

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.baseline import storage
from pytest_mcmccheck.core.baseline_paths import get_baseline_path

FORMAT_1 = Path(__file__).with_name("format_1.json")


def fit(seed, shift=0):
    """The posterior and inputs that format_1.json was recorded from."""
    rng = np.random.default_rng(seed)
    draws = {
        "mu": rng.normal([3 + shift, -1], 2, (4, 1000, 2)),
        "tail": rng.standard_cauchy((4, 1000)),
        "count": rng.poisson(3, (4, 1000)),
        "one": np.ones((4, 1000)),
    }
    graph = sparse.csr_array([[0, 1], [1, 0]])
    inputs = {"y": [1, 2.5, np.nan], "graph": graph, "options": {"link": "log"}}
    return mc.as_draws(draws, inputs=inputs)


def test_format_1_file_is_read_completely():
    stored, content = storage.read_baseline(FORMAT_1), json.loads(FORMAT_1.read_text())
    assert {"format": 1, **vars(stored)} == content
    assert mc.assert_baseline(fit(1), FORMAT_1, update=False, slowdown=2).passed
    assert "mu[0]" in get_rows(
        run_check(mc.assert_baseline, fit(1, shift=1), FORMAT_1, update=False)
    )


def test_rewriting_a_format_1_file_keeps_its_bytes(tmp_path):
    storage.write_baseline(path := tmp_path / "copy.json", storage.read_baseline(FORMAT_1))
    assert path.read_bytes() == FORMAT_1.read_bytes()


@pytest.mark.parametrize("update", [False, True])
@pytest.mark.parametrize(
    ("corrupt", "pattern"),
    [
        (lambda text: text[:200], "not JSON"),
        (lambda text: "", "not JSON"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "not JSON"),
        (lambda text: "[]", "does not state a format"),
        (lambda text: text.replace('"quantities"', '"things"'), "'quantities' is missing"),
        (lambda text: text.replace('"sd": ', '"sd": -', 1), "impossible sd"),
        (lambda text: text.replace('"draws": ', '"draws": -'), "negative"),
        (lambda text: text.replace('"sd": 0.0', '"sd": [0.0]'), "one number for each"),
        (lambda text: text.replace('"median"', '"medain"', 1), "unknown key"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade"),
    ],
)
def test_corrupt_or_newer_file_is_rejected_and_kept(tmp_path, corrupt, pattern, update):
    path, text = tmp_path / "baseline.json", corrupt(FORMAT_1.read_text())
    path.write_text(text)
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_baseline(fit(1), path, update=update)
    assert path.read_text() == text


@settings(derandomize=True, database=None)
@given(
    st.sets(st.text() | st.sampled_from(["a/b", "a-b", "A-B", "..", "CON", "x" * 999]), min_size=2)
)
@pytest.mark.slow
def test_any_names_give_safe_distinct_files(names):
    paths = [get_baseline_path(Path("tests/test_a.py"), name) for name in names]
    assert {path.parent for path in paths} == {Path("tests/mcmccheck_baselines/test_a")}
    assert len({path.name.lower() for path in paths}) == len(names)
    assert all(len(path.name) < 80 and path.name.isascii() for path in paths)


INTERRUPTED_WRITE_SCRIPT = """
import dataclasses, itertools, os, signal, sys
from pathlib import Path
from pytest_mcmccheck.checks.baseline import storage

source, path = map(Path, sys.argv[1:])
new = dataclasses.replace(storage.read_baseline(source), draws=1)
for index in itertools.count():
    path.write_bytes(source.read_bytes())
    if not os.fork():
        events = itertools.count()
        sys.setprofile(lambda *_: next(events) == index and os.kill(os.getpid(), signal.SIGKILL))
        storage.write_baseline(path, new)
        os._exit(0)
    _, status = os.wait()
    print("old" if path.read_bytes() == source.read_bytes() else storage.read_baseline(path) == new)
    if status == 0:
        break
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.slow
def test_killing_an_update_at_any_call_leaves_the_old_file_or_the_new(tmp_path):
    command = [sys.executable, "-c", INTERRUPTED_WRITE_SCRIPT, FORMAT_1, tmp_path / "baseline.json"]
    outcomes = subprocess.run(
        command, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert set(outcomes) == {"old", "True"}
    assert outcomes == sorted(outcomes, reverse=True)
    assert [path.name for path in tmp_path.glob("*.json")] == ["baseline.json"]
