"""Tables with the chain number in each column name."""

import numpy as np
import pytest

import pytest_mcmccheck as mc

pd = pytest.importorskip("pandas")

# (chain, draw, quantity). With over 9 chains, numerical and alphabetical order differ.
VALUES = np.random.default_rng(0).standard_normal((11, 20, 4))
TEMPLATES = [
    "chain{0}.{1}",
    "chain:{0}.{1}",
    "chain.{0}.{1}",
    "Chain_{0}_{1}",
    "{1}.chain{0}",
    "{1}.chain.{0}",
    "{1}_chain_{0}",
    "X{0}.{1}",
    "{0}.{1}",
]


def build_frame(names):
    return pd.DataFrame(np.random.default_rng(0).standard_normal((20, len(names))), columns=names)


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("container", ["frame", "file", "dict"])
@pytest.mark.parametrize(
    "names", [["mu", "b.1.", "b.2.", "m.1..2."], ["mu", "b[1]", "b[2]", "m[1, 2]"]]
)
def test_chains_are_read_from_column_names(tmp_path, template, container, names):
    columns = {
        template.format(chain + 1, name): VALUES[chain, :, index]
        for index, name in enumerate(names)
        for chain in reversed(range(len(VALUES)))
    }
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "wide.csv")
    draws = mc.as_draws({"frame": frame, "file": tmp_path / "wide.csv", "dict": columns}[container])
    assert [name.replace(" ", "") for name in draws.names] == ["mu", "b[1]", "b[2]", "m[1,2]"]
    np.testing.assert_array_equal(np.moveaxis(draws.series(range(4)), 0, -1), VALUES)


def test_counters_and_statistics_are_recognized():
    frame = build_frame(["X1.mu", "X2.mu", "X1.lp__", "X2.lp__"]).assign(iter=range(20, 0, -1))
    draws = mc.as_draws(frame)
    assert draws.names == ("mu",)
    np.testing.assert_array_equal(draws.stats["lp"][1], frame["X2.lp__"][::-1])


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        (["chain1.mu", "chain2.mu", "chain1.tau"], "lacks 'tau' of chain 2"),
        (["X1.mu", "X2.mu", "X1.tau"], "lacks 'tau' of chain 2"),
        (["chain1.mu", "chain2.mu", "tau"], "'tau' has none"),
        (["chain1.mu", "chain2.mu", "mu.chain2"], "spellings differ"),
        (["X2019.rate", "X2020.rate"], "numbers are 2019, 2020"),
    ],
)
def test_a_partial_or_ambiguous_layout_is_rejected(names, reason):
    with pytest.raises(mc.InputError, match=reason):
        mc.as_draws(build_frame(names))


@pytest.mark.parametrize(
    "names",
    [
        ["X1", "X2", "X3", "X1.X3", "X2.X3"],
        ["X1.age", "X2.income", "sigma"],
        ["mu.1", "mu.2"],
        ["replicate", "run", "blockchain1", "blockchain2"],
    ],
)
def test_similar_parameter_names_are_one_chain(names):
    draws = mc.as_draws(build_frame(names))
    assert (draws.n_chains, draws.names) == (1, tuple(names))


def test_revbayes_replicates_are_chains():
    rate = VALUES[:2, :, 0]
    columns = {"Iteration": range(0, 400, 10), "Replicate_ID": [0, 1] * 20, "rate": rate.T.ravel()}
    for source in (columns, pd.DataFrame(columns)):
        np.testing.assert_array_equal(mc.as_draws(source)["rate"], rate)
