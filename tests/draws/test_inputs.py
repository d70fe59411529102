"""Fits of different data are rejected, and the same data in another container is equal."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse, stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.draws.inputs import format_input_differences, snapshot_inputs

PATH = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
LINKED = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])


@dataclass
class Priors:
    rate: float


def get_differences(a, b):
    return format_input_differences(snapshot_inputs({"data": a}), snapshot_inputs({"data": b}))


def build_graph(matrix, ids="abc"):
    return SimpleNamespace(sparse=sparse.csr_array(matrix), ids=list(ids))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([1, 2], np.array([1.0, 2.0])),
        (np.float32([0.1, np.nan]), (0.1, np.nan)),
        (np.array([1, 2], dtype=object), [1, 2]),
        (Priors(1), {"rate": 1.0}),
        ([[1], [0, 2]], [(1,), (0, 2)]),
        ("text", "text"),
        (None, None),
        (object(), object()),
        (stats.gamma(1), stats.gamma(1)),
        (build_graph(LINKED), sparse.coo_matrix(LINKED)),
        (build_graph(LINKED), LINKED.astype(bool)),
        (build_graph(PATH), build_graph(PATH[::-1, ::-1], "cba")),
        (build_graph(PATH), build_graph(PATH, range(3))),
    ],
)
def test_equal_data_is_equal(a, b):
    assert get_differences(a, b) == get_differences(b, a) == []


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([1, 2, 3], [1, 5, 3], "data: 1 entry differs of 3: [1] is 2 in a and 5 in b"),
        ([1, 2], [1, 2, 3], "data: shape (2,) in a, (3,) in b"),
        (1, "one", "data: 1 in a, one in b"),
        (Priors(1), Priors(2), "data.rate: 1 in a, 2 in b"),
        ({"p": 1}, {"p": 1, "q": 2}, "data: only b has q"),
        (build_graph(PATH), build_graph(LINKED), "data: 1 edge only in b: b – c"),
        (sparse.csr_array(LINKED), build_graph(PATH), "data: 1 edge only in a: b – c"),
        (build_graph(PATH), build_graph(2 * PATH), "data: 1 edge of another weight: a – b"),
        (build_graph(PATH), build_graph(PATH[:2, :2], "ab"), "data: 1 area only in a: c"),
    ],
)
def test_a_difference_is_named(a, b, expected):
    assert get_differences(a, b) == [expected]


def test_libpysal_forms_of_one_graph_are_equal():
    libpysal = pytest.importorskip("libpysal")
    w = libpysal.weights.W({"a": ["b"], "b": ["a"], "c": []}, silence_warnings=True)
    assert (
        get_differences(w, libpysal.graph.Graph.from_W(w))
        == get_differences(w, build_graph(PATH))
        == []
    )
    linked = libpysal.weights.W({"a": ["b"], "b": ["a", "c"], "c": ["b"]})
    linked.transform = "r"
    assert get_differences(libpysal.graph.Graph.from_W(w), linked) == [
        "data: 1 edge only in b: b – c"
    ]


def test_pandas_containers_equal_their_values():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"p": [1, 2], "q": [3.0, 4.0]})
    assert get_differences(frame["p"], [1, 2]) == get_differences(frame, frame.to_numpy()) == []
    assert get_differences(frame, {"p": [1, 2], "q": [3, 5]})[0].startswith(
        "data.q: 1 entry differs"
    )


def test_agreement_rejects_data_that_changed_between_fits():
    rng, counts = np.random.default_rng(0), np.array([3, 4])

    def run_fit():
        return mc.as_draws(rng.standard_normal((4, 500)), inputs={"counts": counts})

    first = run_fit()
    assert mc.assert_agree(first, run_fit()).passed
    counts[1] = 9
    with pytest.raises(mc.InputError, match=r"counts: .*\[1\] is 4 in a and 9 in b"):
        mc.assert_agree(first, run_fit())
