"""A fit against exact distributions and tables of reference values."""

import json
import zipfile

import numpy as np
import pytest
from chains import simulate_ar1
from discrepancies import assert_differs, get_rows
from outcomes import assert_fails, assert_inconclusive, get_finding, run_check
from scipy import special, stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = range(10)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_chains(rng, distribution=None, shape=()):
    z = simulate_ar1(rng, 0.3, (4, 1000, *shape))
    return z if distribution is None else distribution.ppf(special.ndtr(z))


def summarize(distribution):
    quantiles = dict(zip(("q5", "median", "q95"), distribution.ppf([0.05, 0.5, 0.95]), strict=True))
    return {"mean": distribution.mean(), "sd": distribution.std(), **quantiles}


DISTRIBUTION_PAIRS = {
    "normal": (stats.norm(3, 2), stats.norm(3, 2.5)),
    "skewed": (stats.expon(), stats.expon(scale=1.4)),
    "counts": (stats.poisson(3), stats.poisson(3.6)),
    "events": (stats.bernoulli(0.1), stats.bernoulli(0.2)),
    "tiny": (stats.norm(0, 1e-150), stats.norm(3e-151, 1e-150)),
}


@pytest.mark.parametrize("convert", [lambda exact: exact, summarize], ids=["distribution", "table"])
@pytest.mark.parametrize(
    ("correct", "incorrect"), DISTRIBUTION_PAIRS.values(), ids=DISTRIBUTION_PAIRS
)
def test_true_distribution_passes_and_a_perturbed_one_fails(convert, correct, incorrect):
    for rng in map(np.random.default_rng, SEEDS):
        draws = {"t": draw_chains(rng, correct)}
        assert mc.assert_agree(draws, {"t": convert(correct)}, rng=rng).passed
        with pytest.raises(mc.CheckFailed):
            mc.assert_agree(draws, {"t": convert(incorrect)}, rng=rng)


def test_only_a_multivariate_distribution_fixes_the_dependence(rng):
    covariance = np.array([[1, 0.6], [0.6, 1]])
    draws = draw_chains(rng, shape=(2,)) @ np.linalg.cholesky(covariance).T
    assert mc.assert_agree(draws, stats.multivariate_normal(cov=covariance), rng=rng).passed
    assert mc.assert_agree(draws, stats.norm(), rng=rng).passed
    assert_fails(
        "dependence_mismatch",
        mc.assert_agree,
        {"t": draws},
        {"t": stats.multivariate_normal([0, 0])},
        rng=rng,
    )


def test_parameters_and_statistics_may_be_arrays(rng):
    draws = {"t": draw_chains(rng, shape=(3,)) + np.arange(3), "other": draw_chains(rng)}
    assert mc.assert_agree(draws, {"t": stats.norm([0, 1, 2])}, rng=rng).passed
    assert mc.assert_agree(draws, {"t": {"mean": [0, 1, 2], "sd": 1}}).passed
    for incorrect in (stats.norm([0, 1, 2.4]), {"mean": [0, 1, 2.4]}):
        assert_differs("t[2]", "mean", -1, 0, draws, {"t": incorrect}, rng=rng)


def test_one_draw_outside_the_support_fails(rng):
    draws = draw_chains(rng, stats.expon())
    draws[0, 0] = -0.01
    result = assert_fails("outside_support", mc.assert_agree, draws, stats.expon(), rng=rng)
    assert result.headline == "x: 1 draw outside the support [0, inf]"


@pytest.mark.parametrize("error", [{"ess": 200}, {"ess_bulk": 200}, {"mcse_mean": 0.07}], ids=str)
def test_reference_standard_error_is_included(rng, error):
    draws = {"t": draw_chains(rng)}
    result = mc.assert_agree(draws, {"t": {"mean": 0.2, **error}})
    assert get_finding(result, "reference_lacks_sd").quantities == ("t",)
    with pytest.raises(mc.CheckFailed):
        mc.assert_agree(draws, {"t": {"mean": 0.2}})


def test_imprecise_reference_or_short_fit_is_inconclusive(rng):
    assert_inconclusive(
        "insufficient_power", mc.assert_agree, {"t": draw_chains(rng)}, {"t": {"mean": 0, "ess": 5}}
    )
    short = {"t": simulate_ar1(rng, 0.99)}
    assert_inconclusive("insufficient_ess", mc.assert_agree, short, {"t": {"mean": 0}})
    assert_differs("t", "mean", -np.inf, 0, short, {"t": {"mean": 20}})


def test_table_comparison_pools_a_common_sd_error(rng):
    def make_table():
        other = rng.standard_normal((1000, 100))
        return {"t": {"mean": other.mean(axis=0), "sd": other.std(axis=0), "ess": 1000}}

    draws = draw_chains(rng, shape=(100,))
    assert mc.assert_agree({"t": draws}, make_table()).passed
    assert_differs("all 100 quantities", "sd", 0.015, 0.045, {"t": 1.03 * draws}, make_table())


def test_constant_against_a_table(rng):
    draws = {"t": draw_chains(rng), "c": np.ones((4, 1000))}
    assert mc.assert_agree(draws, {"t": {"mean": 0}, "c": {"mean": 1, "sd": 0}}).passed
    result = assert_fails(
        "constant_mismatch", mc.assert_agree, draws, {"c": {"mean": 1, "sd": 0.5}}
    )
    assert get_rows(result)["c"].values == (1, 0.5)


@pytest.mark.filterwarnings("ignore")
def test_arviz_summary_is_a_table(rng):
    arviz = pytest.importorskip("arviz")
    dataset = pytest.importorskip("xarray").Dataset(
        {"t": (("chain", "draw", "k"), draw_chains(rng, shape=(2,)))}
    )
    frame = arviz.summary(dataset)
    draws = draw_chains(rng, shape=(2,))
    assert mc.assert_agree({"t": draws}, frame).figures["quantities"] == 2
    assert_differs("t[0]", "sd", 0, 1, {"t": 1.3 * draws}, frame)


@pytest.mark.parametrize(
    ("reference", "pattern"),
    [
        ({"t": {"maen": 0}}, "Did you mean 'mean'"),
        ({"t": {"mean": 0, "mcse_maen": 1}}, "unknown key"),
        ({"t": {"rhat": 1}}, "no mean, sd"),
        ({"t": {"sd": -1}}, "impossible sd"),
        ({"t": {"mean": np.nan}}, "impossible mean"),
        ({"t": {"mean": "0"}}, "real numbers"),
        ({"t": {"q100": 1}}, "outside"),
        ({"t": {"mean": 0, "sd": 1, "mcse_sd": 0.1}}, "none for mean"),
        ({"t": {"mean": 0}, "title": "text"}, "Pass the table alone"),
        ({"t": {"mean": 0}, "u": {"mean": 0}}, "only b has u"),
        ({"t": stats.norm(), "u": stats.norm()}, "only b has u"),
        ({"t": stats.norm(), "u": {"mean": 0}}, "mixes"),
        ({"t": stats.norm(0, -1)}, "cannot draw"),
        ({"t": stats.gamma}, "cannot draw"),
        (stats.multivariate_normal([0, 0]), "2 dimensions"),
    ],
)
def test_bad_reference_is_rejected(rng, reference, pattern):
    with pytest.raises(mc.InputError, match=pattern):
        mc.assert_agree({"t": draw_chains(rng)}, reference)


def test_eight_schools_draws_agree_with_their_summary(corpus):
    directory = corpus / "posteriordb/eight_schools"
    table = json.loads((directory / "summary.json").read_text())["parameters"]
    with zipfile.ZipFile(directory / "draws.json.zip") as archive:
        chains = json.loads(archive.read(archive.namelist()[0]))
    draws = {name: np.array([run[name] for run in chains]) for name in table}
    draws["theta"] = np.stack([draws.pop(f"theta[{k}]") for k in range(1, 9)], axis=-1)
    assert mc.assert_agree(draws, table).figures["quantities"] == 10
    assert "tau" in get_rows(run_check(mc.assert_agree, draws | {"tau": draws["tau"] + 0.7}, table))


def test_published_scotland_summary_is_read_unmodified(corpus, rng):
    published = json.loads((corpus / "graphs/scotland/published_summaries.json").read_text())
    table = published["bym"]["summary"]
    draws = {"beta1": 0.419 + 0.163 * draw_chains(rng), "mu": draw_chains(rng, shape=(56,))}
    assert mc.assert_agree(draws, table, quantities=["beta1"]).passed
    with pytest.raises(mc.InputError, match=r"mu\[5\] is ambiguous"):
        mc.assert_agree(draws, table)


def test_heavy_tail_does_not_inflate_tolerance_or_detectable_shift(rng):
    table = {"x": {"median": 0}}
    for _ in range(5):
        x = draw_chains(rng, stats.cauchy())
        assert 0.05 < mc.assert_agree({"x": x}, table).figures["detectable_shift"] < 0.3
        assert mc.assert_agree({"x": x + 0.15}, table, tolerance=0.1).passed
        assert_differs("x", "median", 0, np.inf, {"x": x + 1}, table, tolerance=0.1)


def test_quantiles_of_a_quantity_that_spans_many_magnitudes(rng):
    z, table = draw_chains(rng), {"x": {"median": 1}}
    assert mc.assert_agree({"x": np.exp(20 * z)}, table).passed
    assert_differs("x", "median", 0, np.inf, {"x": np.exp(20 * (z + 0.5))}, table)


def test_discrete_median_does_not_understate_the_detectable_shift(rng):
    events = stats.bernoulli(0.1)
    result = mc.assert_agree({"x": draw_chains(rng, events)}, {"x": summarize(events)})
    assert result.figures["detectable_shift"] > 0.05


@pytest.mark.parametrize("tolerance", [0, 0.1])
@pytest.mark.parametrize("b", [stats.norm(0, 1e-300), {"mean": 0, "sd": 1e-300, "median": 0}])
def test_tiny_scales_where_numpy_raises_on_underflow(rng, b, tolerance):
    near, far = 1e-300 * draw_chains(rng), 1e-300 * (draw_chains(rng) + 1)
    with np.errstate(all="raise"):
        assert mc.assert_agree({"x": near}, {"x": b}, tolerance=tolerance).passed
        with pytest.raises(mc.CheckFailed):
            mc.assert_agree({"x": far}, {"x": b}, tolerance=tolerance)


RANDOM_VARIABLE_PAIRS = {
    "named": lambda shift: (stats.norm(3, 2), stats.Normal(mu=3 + 2 * shift, sigma=2)),
    "made": lambda shift: (stats.gamma(3), stats.make_distribution(stats.gamma)(a=3 + 2 * shift)),
    "truncated": lambda shift: (stats.halfnorm(), stats.truncate(stats.Normal(), lb=-shift)),
    "mixture": lambda shift: (
        stats.uniform(0, 2),
        stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=1, b=2 + shift)]),
    ),
}


@pytest.mark.parametrize("pair", RANDOM_VARIABLE_PAIRS.values(), ids=RANDOM_VARIABLE_PAIRS)
def test_scipy_random_variable_classes(pair, rng):
    truth, correct = pair(0)
    draws = {"t": draw_chains(rng, truth)}
    assert mc.assert_agree(draws, {"t": correct}).passed
    with pytest.raises(mc.CheckFailed):
        mc.assert_agree(draws, pair(0.5)[1])


def test_family_or_impossible_parameters_are_rejected_and_not_failed(rng):
    with pytest.raises(mc.InputError, match="'t' is a family of distributions"):
        mc.assert_agree({"t": draw_chains(rng)}, {"t": stats.Normal})
    with pytest.raises(mc.InputError, match="parameters are out of range"):
        mc.assert_agree(draw_chains(rng), stats.Normal(mu=0, sigma=-1))


def test_labels_appear_in_messages(rng):
    draws, labels = {"t": draw_chains(rng)}, ("mine", "the truth")
    assert "mine agrees with the truth" in str(mc.assert_agree(draws, stats.norm(), labels=labels))
    with pytest.raises(mc.CheckFailed, match=r"^mine differs from the truth") as raised:
        mc.assert_agree(draws, stats.norm(0.5), labels=labels)
    assert raised.value.result.figures["blamed"] == ["t"]
    with pytest.raises(mc.InputError, match="only mine has t; only the truth has u"):
        mc.assert_agree(draws, {"u": stats.norm()}, labels=labels)
    with pytest.raises(mc.Inconclusive, match=r"^mine is too short"):
        mc.assert_agree({"t": draws["t"][:, :20]}, stats.norm(), labels=labels)
    with pytest.raises(mc.InputError, match="labels must be two names"):
        mc.assert_agree(draws, stats.norm(), labels="ab")
