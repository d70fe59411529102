"""The plots of the convergence and thinning checks, drawn from pickled results."""

import emcee
import numpy as np
import pytest
from chains import run_emcee, simulate_ar1
from outcomes import plot_unpickled, run_check

import pytest_mcmccheck as mc

pytest.importorskip("matplotlib")
pytestmark = pytest.mark.filterwarnings("error")
CHECKS = [mc.assert_converged, mc.assert_thinning_sufficient]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def plot_check(draws, check=mc.assert_converged):
    return plot_unpickled(run_check(check, draws), max_bytes=1_000_000)


def get_plotted_names(figure):
    return [axes.get_title("left").partition(":")[0] for axes in figure.axes[::2]]


def get_artist(axes, label):
    handles, labels = axes.get_legend_handles_labels()
    return handles[labels.index(label)]


def get_span(axes, label):
    extent = get_artist(axes, label).get_window_extent()
    return extent.transformed(axes.transData.inverted()).intervalx


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("correlation", [0.2, 0.96], ids=["passed", "failed"])
def test_both_verdicts_are_plotted(rng, check, correlation):
    result = run_check(check, simulate_ar1(rng, correlation, (4, 2000, 5)))
    assert result.passed == (correlation == 0.2)
    pixels = np.asarray(plot_unpickled(result).canvas.buffer_rgba())[..., :3].mean(axis=2)
    assert 0.02 < (pixels < 250).mean() < 0.7


def test_the_suggested_discard_is_shaded_in_kept_draws(rng):
    draws = simulate_ar1(rng, 0.5, (4, 2100, 2))
    draws[:, 100:, 1] += 12 * np.exp(-np.arange(2000) / 30)
    result = run_check(mc.assert_converged, mc.as_draws(draws, discard=100, thin=2))
    figure, discard = plot_unpickled(result), result.figures["discard"]
    assert get_plotted_names(figure)[0] == "x[1]"
    span = get_span(figure.axes[0], f"discard={discard}")
    assert span == pytest.approx([0, (discard - 100) / 2], abs=1e-6)


def test_a_final_transient_is_shaded(rng):
    draws = 50 + rng.normal(size=(4, 1000))
    draws[:, -3:] = 0
    result = run_check(mc.assert_converged, draws)
    length = result.figures["odd_end"]
    span = get_span(plot_unpickled(result).axes[0], f"last {length} draws")
    assert span == pytest.approx([1000 - length, 1000])


def test_divergences_are_marked(rng):
    diverging = np.zeros((4, 1000), dtype=bool)
    diverging[[0, 2], [10, 700]] = True
    figure = plot_check({"mu": rng.normal(size=(4, 1000)), "diverging": diverging})
    assert get_artist(figure.axes[0], "divergence").get_xdata().tolist() == [10, 700]


def test_a_stuck_walker_has_its_own_line(rng):
    start = rng.normal(size=(12, 2))
    sampler = run_emcee(rng, lambda x: -(x**2).sum(axis=1) / 2, start, 400, emcee.moves.DEMove())
    steps = sampler.get_chain().copy()
    steps[:, 7] = 2.5
    figure = plot_check(mc.as_draws(steps, axes=("draw", "walker")))
    assert (get_artist(figure.axes[0], "walker 7").get_ydata() == 2.5).all()


def test_a_downsampled_trace_keeps_its_spike(rng):
    draws = rng.normal(size=100_000)
    draws[54_321] = 40
    (line,) = plot_check(draws).axes[0].lines
    assert len(line.get_ydata()) <= 1000
    assert line.get_ydata().max() == 40


@pytest.mark.parametrize(("shift", "scale"), [(30, 1), (0, 30)])
def test_an_outlier_among_many_chains_is_plotted(rng, shift, scale):
    draws = rng.normal(size=(60, 100))
    draws[23] = shift + scale * draws[23]
    lines = plot_check(draws).axes[0].lines
    assert len(lines) == 16
    assert any(np.array_equal(line.get_ydata(), draws[23]) for line in lines)


def test_a_large_model_is_plotted_from_the_failing_quantities(rng):
    draws = simulate_ar1(rng, 0.5, (4, 1000, 100))
    draws[2, :, 1:3] += [2, 1]
    assert get_plotted_names(plot_check(draws))[:2] == ["x[1]", "x[2]"]


def test_the_plot_does_not_depend_on_later_changes_to_the_draws(rng):
    draws = rng.normal(size=(4, 500))
    expected, result = draws[0].copy(), mc.assert_converged(draws, rhat=1.1)
    draws[:] = 0
    assert np.array_equal(result.plot().axes[0].lines[0].get_ydata(), expected)


def test_the_autocorrelation_is_that_of_the_chain(rng):
    draws = simulate_ar1(rng, 0.95, (4, 50_000))
    result = run_check(mc.assert_thinning_sufficient, draws, thinned_by=3)
    (axes,) = plot_unpickled(result).axes
    lags, correlations = axes.lines[0].get_data()
    assert correlations == pytest.approx(0.95**lags, abs=0.05)
    interval = result.figures["thin_to"]
    assert get_artist(axes, f"thin by {interval}").get_xdata()[0] == interval / 3


def test_the_autocorrelation_extends_past_a_period(rng):
    draws = np.tile(rng.normal(size=(4, 100)), 10)
    (axes,) = plot_check(draws, mc.assert_thinning_sufficient).axes
    assert axes.lines[0].get_xdata().max() > 200


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize(
    "transform",
    [lambda x: x * 1e300, lambda x: x + 1e13, lambda x: x > 1, lambda x: np.tan(3 * x) * [1, 0]],
    ids=["huge", "offset", "boolean", "heavy-tailed and constant"],
)
def test_extreme_values_are_plotted(rng, check, transform):
    assert plot_check(transform(simulate_ar1(rng, 0.5, (2, 200, 2))), check).axes


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("draws", [np.full((2, 100), np.nan), np.arange(3.0), np.ones((2, 100))])
def test_draws_without_diagnostics_have_no_plot(check, draws):
    with pytest.raises(mc.InputError, match="nothing to plot"):
        run_check(check, draws).plot()
