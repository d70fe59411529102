"""The plots of coverage, noise, reproduces and the credible band."""

import pickle

import numpy as np
import pytest
from fitted import RandomEffects, simulate_three_rate_fit
from outcomes import plot_unpickled, run_check
from scipy import stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def get_artist(axes, label):
    handles, labels = axes.get_legend_handles_labels()
    return handles[labels.index(label)]


def run_coverage(rng, ratio):
    y, predictive, likelihood = simulate_three_rate_fit(rng, ratio)
    return run_check(mc.assert_band_coverage, y, predictive, likelihood=likelihood, alpha=1e-5)


def run_held_out(rng, noise_sd):
    fit = RandomEffects(rng, noise_sd)
    return run_check(mc.assert_band_coverage, fit.new_y, fit.fresh, held_out=True)


def run_noise(rng, predict):
    rates = np.linspace(2, 40, 50) * rng.gamma(200, 1 / 200, (500, 1))
    return run_check(mc.assert_noise_matches, predict(rates), stats.poisson(rates), rng=rng)


def run_reproduces(rng, zero_fraction):
    y = rng.poisson(4, 80) * (rng.random(80) >= zero_fraction)
    predictive = rng.poisson(rng.gamma(y.sum(), 1 / 80, (1000, 1)), (1000, 80))
    return run_check(mc.assert_reproduces, y, predictive)


def run_credible_band(rng, tail):
    x = np.linspace(0, 3, 40)
    curves = rng.normal(5, 0.4, (1000, 1)) * np.exp(-x * rng.normal(0.8, 0.1, (1000, 1)))
    return run_check(mc.assert_credible_band, *np.quantile(curves, [tail, 1 - tail], 0), curves)


PASSING = {
    "coverage": lambda rng: run_coverage(rng, 1),
    "poisson noise": lambda rng: run_noise(rng, rng.poisson),
    "reproduces": lambda rng: run_reproduces(rng, 0),
    "95% band": lambda rng: run_credible_band(rng, 0.025),
}
FAILING = {
    "overdispersed": lambda rng: run_coverage(rng, 4),
    "held out": lambda rng: run_held_out(rng, 3),
    "shared noise": lambda rng: run_noise(
        rng, lambda c: stats.poisson.ppf(rng.random((500, 1)), c)
    ),
    "normal noise": lambda rng: run_noise(rng, lambda rates: rng.normal(rates, 3)),
    "zero inflation": lambda rng: run_reproduces(rng, 0.3),
    "80% band": lambda rng: run_credible_band(rng, 0.1),
}


@pytest.mark.parametrize("name", PASSING | FAILING)
def test_each_kind_of_result_is_plotted(name, rng):
    result = (PASSING | FAILING)[name](rng)
    assert result.passed == (name in PASSING)
    pixels = np.asarray(plot_unpickled(result, 600_000).canvas.buffer_rgba())
    assert 0.02 < (pixels[..., :3].mean(axis=-1) < 250).mean() < 0.7


def test_coverage_circles_the_outside_points_and_draws_the_credible_band_of_the_mean(rng):
    result = FAILING["overdispersed"](rng)
    y, predictive, likelihood = map(result.arguments.get, ["observed", "predictive", "likelihood"])
    axes = plot_unpickled(result).axes[0]
    lower, upper = np.quantile(predictive, [0.025, 0.975], axis=0)
    x, circled = get_artist(axes, "outside").get_data()
    assert sorted(x) == np.flatnonzero((y < lower) | (y > upper)).tolist()
    assert (circled == y[x]).all()
    (outline,) = get_artist(axes, "95% credible band of the mean").get_paths()
    edges = np.unique(outline.vertices[outline.vertices[:, 0] == 0, 1])
    assert edges == pytest.approx(np.quantile(likelihood.mean()[:, 0], [0.025, 0.975]))


def test_leave_one_out_draws_the_band_that_it_tested(rng):
    pytest.importorskip("arviz")
    fit = RandomEffects(rng, noise_sd=2.5, points=60)
    keywords = {"leave_one_out": True, "log_likelihood": fit.integrated.logpdf(fit.y)}
    result = run_check(mc.assert_band_coverage, fit.y, fit.fresh, **keywords)
    axes = plot_unpickled(result).axes[0]
    assert get_artist(axes, "95% leave-one-out band").get_paths()
    assert len(get_artist(axes, "outside").get_xdata()) == result.figures["outside"]


def test_noise_sd_is_plotted_against_the_likelihoods(rng):
    expected, actual = plot_unpickled(FAILING["normal noise"](rng)).axes[1].lines[1].get_data()
    assert expected == pytest.approx(np.linspace(2, 40, 50) ** 0.5, rel=0.02)
    assert actual == pytest.approx(3, rel=0.15)


def test_percentage_beyond_each_edge_is_plotted(rng):
    *_, lower, upper = plot_unpickled(FAILING["80% band"](rng)).axes[1].lines
    assert np.array([lower.get_ydata(), upper.get_ydata()]) == pytest.approx(10, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(500, 4000), (100_000, 1)])
def test_plot_data_is_bounded(shape, rng):
    means, sds = rng.normal(0, 0.1, shape) + rng.normal(size=shape[1]), rng.uniform(1, 1.1, shape)
    predictive, likelihood = rng.normal(means, sds), stats.norm(means, sds)
    for result in (
        run_check(mc.assert_band_coverage, 3 * predictive[0], predictive, likelihood=likelihood),
        run_check(mc.assert_noise_matches, predictive, likelihood),
        run_check(mc.assert_reproduces, predictive[0], predictive),
        run_check(mc.assert_credible_band, *np.quantile(means, [0.025, 0.975], axis=0), means),
    ):
        plot_unpickled(result)


def test_result_with_an_unpicklable_likelihood_can_be_pickled(rng):
    class LocalNormal(type(stats.norm)):
        pass

    likelihood, predictive = LocalNormal(name="local")(), rng.normal(size=(500, 20))
    plot_unpickled(
        run_check(mc.assert_band_coverage, predictive[0], predictive, likelihood=likelihood)
    )
    result = mc.assert_noise_matches(predictive, likelihood)
    assert result.plot().axes
    with pytest.raises(mc.InputError, match="could not be pickled"):
        pickle.loads(pickle.dumps(result)).plot()


@pytest.mark.parametrize(
    "call",
    [
        (mc.assert_band_coverage, np.zeros(5), np.eye(5)),
        (mc.assert_reproduces, np.zeros(5), np.eye(5)),
        (mc.assert_credible_band, np.zeros(5), np.ones(5), np.eye(5)[:2]),
        (mc.assert_noise_matches, np.array([[0.3], [-1]]), stats.norm()),
    ],
)
def test_too_few_draws_have_no_plot(call):
    with pytest.raises(mc.InputError, match=r"nothing to plot .*too few draws"):
        run_check(*call).plot()
