"""The plots of agreement and baseline results, drawn from pickled copies."""

import numpy as np
import pytest
from chains import simulate_ar1
from outcomes import plot_unpickled, run_check
from scipy import stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_chains(rng, quantity_count=5, correlation=0.5):
    return simulate_ar1(rng, correlation, (4, 1000, quantity_count))


def draw_shifted(rng):
    return draw_chains(rng, 40) + 0.7 * (np.arange(40) == 17)


def plot_agreement(a, b, **keywords):
    return plot_unpickled(run_check(mc.assert_agree, a, b, **keywords), max_bytes=200_000)


def get_titles(figure):
    return [axes.get_title("left") for axes in figure.axes]


def test_shifted_quantity_is_drawn_first(rng):
    figure = plot_agreement(draw_shifted(rng), draw_chains(rng, 40))
    assert get_titles(figure)[::3] == ["x[17]", "all 40 quantities"]
    (markers,), _ = figure.axes[3].get_legend_handles_labels()
    shifts, ratios = markers.get_data()
    assert (shifts[0], ratios[0]) == pytest.approx((0.7, 1), abs=0.15)


def test_wrong_correlation_is_drawn_as_a_scatter(rng):
    correlated = draw_chains(rng, 2) @ [[1, 0.8], [0, 0.6]]
    a, b = (mc.as_draws(x, names=["p and q", "r"]) for x in (correlated, draw_chains(rng, 2)))
    reference, sample = plot_agreement(a, b).axes[0].lines
    correlations = [np.corrcoef(line.get_data())[0, 1] for line in (sample, reference)]
    assert correlations == pytest.approx([0.8, 0], abs=0.15)


@pytest.mark.parametrize(
    ("quantities", "title"), [("x[2]", "x[2]"), (lambda x: {"sum": x.sum()}, "sum")]
)
def test_only_requested_quantities_are_drawn(rng, quantities, title):
    for b in (draw_chains(rng), stats.norm(), {title: {"mean": 0, "sd": 1}}):
        assert get_titles(plot_agreement(draw_chains(rng), b, quantities=quantities)) == [title]


@pytest.mark.parametrize(
    "transform",
    [lambda x: x * 1e300, lambda x: x + 1e13, lambda x: x > 1, lambda x: np.tan(3 * x) * [1, 0]],
    ids=["huge", "offset", "boolean", "heavy-tailed and constant"],
)
def test_extreme_values_are_drawn(rng, transform):
    a, b = (transform(draw_chains(rng, 2)) for _ in "ab")
    for reference in (b, {"x": {"mean": [0, 0], "sd": 1, "median": 0}}):
        assert len(plot_agreement(a, reference).axes) == 2


def test_plot_data_is_bounded_for_long_chains(rng):
    plot_agreement(*rng.normal(size=(2, 4, 20_000, 3)))


def test_non_finite_draws_have_no_plot():
    result = run_check(mc.assert_agree, np.arange(100.0), np.full(100, np.inf))
    with pytest.raises(mc.InputError, match=r"nothing to plot.*NaN or inf"):
        result.plot()


def test_baseline_is_drawn_only_after_a_comparison_or_a_refused_update(rng, tmp_path):
    path, draws = tmp_path / "baseline.json", draw_chains(rng, 40, 0)
    missing = run_check(mc.assert_baseline, draws, path)
    refused = run_check(mc.assert_baseline, draws.cumsum(axis=1), path, update=True)
    assert "R-hat" in get_titles(plot_unpickled(refused))[0]
    for result in (missing, mc.assert_baseline(draws, path, update=True)):
        with pytest.raises(mc.InputError, match="nothing to plot"):
            result.plot()
    failed = run_check(mc.assert_baseline, draw_shifted(rng), path)
    path.unlink()
    assert get_titles(plot_unpickled(failed))[0] == "x[17]"
