import io
import re
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from outcomes import get_codes, plot_unpickled
from PIL import Image
from report.cases import FAILING, PASSING, UNSAFE_NAMES, check_disagreeing_chains, simulate_chains
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.shared.assertion import get_result
from pytest_mcmccheck.core import context
from pytest_mcmccheck.report.images import render_images

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", PASSING | FAILING)
def test_every_kind_of_result_can_be_pickled_and_draws_a_figure_that_a_notebook_can_show(name, rng):
    result = (PASSING | FAILING)[name](rng)
    assert result.passed == (name in PASSING)
    with context.use_context(context.Context(record=pytest.fail)) as active_context:
        image = Image.open(io.BytesIO(plot_unpickled(result)._repr_png_()))
    assert 0.02 < (np.asarray(image.convert("L")) < 250).mean() < 0.7
    assert active_context.stream_count == 0


def test_names_are_escaped_under_any_rc_params(rng):
    settings = {"text.usetex": True, "font.family": "no such font", "axes.facecolor": "black"}
    with matplotlib.rc_context(settings), np.errstate(all="raise"):
        figure = check_disagreeing_chains(rng, UNSAFE_NAMES).plot()
        figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")
        assert matplotlib.rcParams["text.usetex"]
    titles = [axes.get_title("left") for axes in figure.axes]
    assert {title.partition(":")[0] for title in titles[::2]} == {
        "\\$\\frac{1\\$ and \\$x^\\$",
        "<script>document.titl…'</script>",
        "_tau \\u4e2d\\u6587\\x07\\udcff",
    }


@pytest.mark.parametrize(
    "transform",
    [lambda x: x * 1e300, lambda x: x + 1e13, lambda x: x > 1, lambda x: np.tan(3 * x) * [1, 0]],
    ids=["huge", "offset", "boolean", "heavy and constant"],
)
def test_extreme_values_are_drawn(rng, transform):
    a, b = (transform(simulate_chains(rng, shape=(2, 200, 2))) for _ in "ab")
    for result in (get_result(mc.assert_converged, a), get_result(mc.assert_agree, a, b)):
        assert result.plot()._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("call", "code"),
    [
        ((mc.assert_converged, np.full((2, 100), np.nan)), "non_finite"),
        ((mc.assert_converged, np.arange(3.0)), "too_few_draws"),
        ((mc.assert_thinning_sufficient, np.ones((2, 100))), "constant_draws"),
        ((mc.assert_agree, np.arange(100.0), np.full(100, np.inf)), "non_finite"),
        ((mc.assert_band_coverage, np.zeros(5), np.eye(5)), "too_few_draws"),
        ((mc.assert_reproduces, np.zeros(5), np.eye(5)), "too_few_draws"),
        ((mc.assert_credible_band, np.zeros(5), np.ones(5), np.eye(5)[:2]), "too_few_draws"),
        ((mc.assert_noise_matches, np.array([[0.3], [-1]]), stats.norm()), "too_few_draws"),
        (
            (
                mc.assert_gradient,
                lambda x, _: -x,
                lambda x, _: -x @ x / 2,
                lambda rng: (rng.normal(size=2), None),
            ),
            None,
        ),
    ],
)
def test_a_result_without_plot_data_raises_and_has_no_image(call, code):
    result = get_result(*call)
    assert code in get_codes(result) if code else result.passed
    with pytest.raises(mc.InputError, match=f"nothing to plot .*{re.escape(result.headline)}"):
        result.plot()
    assert render_images(result.plot) == []


def test_without_matplotlib_the_error_gives_the_command(rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(mc.InputError, match=r"a plot needs matplotlib: .*install.*matplotlib"):
        check_disagreeing_chains(rng).plot()


def test_matplotlib_loads_only_for_a_plot_and_pyplot_never():
    code = """if True:
        import sys, numpy as np, pytest_mcmccheck as mc
        from pytest_mcmccheck.report.images import render_images
        result = mc.assert_converged(np.random.default_rng(0).normal(size=(4, 1000)))
        assert "matplotlib" not in sys.modules
        assert render_images(result.plot)[0].startswith("data:image/png")
        assert "matplotlib.pyplot" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
