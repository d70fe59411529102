"""Graphs from every source, and data matched to them."""

import numpy as np
import pytest
from scipy import sparse

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym

NANTUCKET, DUKES = "25019", "25007"


def get_edge_ids(graph):
    return {frozenset((graph.ids[a], graph.ids[b])) for a, b in zip(*graph.edges, strict=True)}


@pytest.fixture(scope="module")
def shapes():
    pytest.importorskip("geopandas")
    return bym.northeast_shapes()


def test_bundled_graphs():
    island, linked = bym.northeast_graph(), bym.northeast_graph(linked=True)
    assert (len(island), len(get_edge_ids(island)), island.islands) == (217, 564, (NANTUCKET,))
    assert (island.rank, linked.rank) == (215, 216)
    assert get_edge_ids(island) ^ get_edge_ids(linked) == {frozenset((NANTUCKET, DUKES))}


def test_public_graphs(corpus):
    northeast = bym.as_graph(corpus / "graphs/northeast.gal")
    assert get_edge_ids(northeast) == get_edge_ids(bym.northeast_graph())
    us = bym.as_graph(corpus / "graphs/us_counties.gal")
    assert (len(us), len(us.edges[0]), us.n_components, len(us.islands)) == (3231, 9338, 22, 16)


def test_colours_cover_the_map_and_separate_neighbours():
    graph = bym.northeast_graph()
    assert sorted(np.concatenate(graph.colours)) == list(range(217))
    assert not any(graph.sparse[areas][:, areas].nnz for areas in graph.colours)


@pytest.mark.filterwarnings("ignore:The weights matrix is not fully connected")
@pytest.mark.parametrize("form", ["frame", "W", "standardised W", "Graph", "standardised Graph"])
def test_maps_give_the_bundled_graph_in_their_own_order(shapes, form):
    libpysal = pytest.importorskip("libpysal")
    source = shuffled = shapes.sample(frac=1, random_state=0)
    if form.endswith("W"):
        source = libpysal.weights.Queen.from_dataframe(shuffled, use_index=True)
        source.transform = "r" if "standardised" in form else "b"
    elif form.endswith("Graph"):
        source = libpysal.graph.Graph.build_contiguity(shuffled, rook=False)
        source = source.transform("r" if "standardised" in form else "b")
    graph = bym.as_graph(source)
    assert graph.ids == tuple(shuffled.index)
    assert get_edge_ids(graph) == get_edge_ids(bym.northeast_graph())


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:5070"])
def test_linking_matches_shapes_by_id(shapes, crs):
    linked = bym.link_islands(bym.northeast_graph(), shapes.iloc[::-1].to_crs(crs))
    assert get_edge_ids(linked) == get_edge_ids(bym.northeast_graph(linked=True))


def test_linking_joins_larger_components_too(disconnected_graph):
    linked = bym.link_islands(disconnected_graph, [0, 10, 1, 30, 11, 2, 12, 3])
    assert get_edge_ids(linked) - get_edge_ids(disconnected_graph) == {
        frozenset("dg"),
        frozenset("bh"),
    }


def test_points_have_no_contiguity(shapes):
    with pytest.raises(mc.InputError, match="needs polygons"):
        bym.as_graph(shapes.representative_point())


def test_gal_round_trip(disconnected_graph, tmp_path):
    bym.write_gal(disconnected_graph, tmp_path / "map.gal")
    graph = bym.as_graph(str(tmp_path / "map.gal"))
    assert (graph.ids, get_edge_ids(graph)) == (
        disconnected_graph.ids,
        get_edge_ids(disconnected_graph),
    )


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("", "first line"),
        ("id,count\na,1", "first line"),
        ("3\na 1\nb\nb 1\na", "declares 3 areas, but 2 follow"),
        ("2\na 1\nb\nb 2\na", "b lists fewer than its 2"),
        ("2\na one\nb", "a should be followed by its number"),
        ("2\na 1\nc\nb 0", "no record: c"),
        ("2\na 1\nb\nb 0", "no reverse: a -> b"),
        ("2\na 0\na 0", "repeat: a"),
    ],
)
def test_invalid_gal_files_raise(tmp_path, text, pattern):
    (tmp_path / "map.gal").write_text(text)
    with pytest.raises(mc.InputError, match=f"map.gal.*{pattern}"):
        bym.read_gal(tmp_path / "map.gal")


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        (sparse.csr_array([[0, 1], [0, 0]]), "not symmetric"),
        (sparse.csr_matrix([[1, 1], [1, 0]]), "their own neighbours: 0"),
        (np.array([[0, -1], [-1, 0]]), "negative"),
        (np.array([[0, 1, 3], [1, 0, 0], [3, 0, 0]]), "has weights"),
        (np.zeros((2, 3)), "square"),
        ("absent.gal", "cannot read absent.gal"),
        ({"a": ["b"]}, "not from a dict"),
    ],
)
def test_invalid_graphs_raise(source, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        bym.as_graph(source)


@pytest.mark.parametrize(
    ("overrides", "pattern"),
    [
        ({"counts": [1] * 7}, r"shape \(7,\), but the graph has 8 areas"),
        ({"counts": [1, -1] + [1] * 6}, "not be negative; see area b"),
        ({"counts": [1.5] + [1] * 7}, "integers; see area a"),
        ({"counts": [1] * 7 + [np.nan]}, "finite; see area h"),
        ({"counts": np.ma.masked_equal(np.arange(8), 2)}, "finite; see area c"),
        ({"counts": ["many"] * 8}, "must be numbers"),
        ({"counts": dict.fromkeys("abcdefgz", 1)}, "no entry labelled h"),
        ({"counts": dict.fromkeys("abcdefghi", 1)}, "9 entries"),
        ({"expected": 0}, "must be positive"),
        ({"expected": np.ones((8, 1))}, "one value for each area"),
        ({"covariates": np.ones((2, 8))}, r"covariates has shape \(2, 8\)"),
    ],
)
def test_invalid_data_raise(disconnected_graph, overrides, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        bym.Data(disconnected_graph, **{"counts": [1] * 8, "expected": 1, **overrides})


def test_invalid_priors_raise():
    with pytest.raises(mc.InputError, match="alpha_sd must be a positive, finite"):
        bym.Priors(alpha_sd=np.inf)


def test_labelled_values_are_matched_by_id_and_never_by_position(disconnected_graph):
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"y": range(8), "x": range(10, 18)}, index=list("hgfedcba"))
    data = bym.Data(disconnected_graph, table.y, table.x.to_dict(), table[["x"]])
    assert data.counts.tolist() == [7, 6, 5, 4, 3, 2, 1, 0]
    assert data.expected.tolist() == data.covariates[:, 0].tolist() == list(data.counts + 10)
    with pytest.raises(mc.InputError, match="Label it by area id"):
        bym.Data(disconnected_graph, table.y.reset_index(drop=True), 1)
