import base64
import io
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import bym
from pytest_mcmccheck.reference_impls.bym.plots import risk_map
from pytest_mcmccheck.report.images import encode_figure, render_images

pytestmark = pytest.mark.filterwarnings("error")


def decode_data_uri(uri):
    return base64.b64decode(uri.partition(",")[2])


def render_notice(plot):
    (uri,) = render_images(plot)
    return " ".join(ElementTree.fromstring(decode_data_uri(uri)).itertext())


def test_a_broken_plot_becomes_a_notice_in_plain_text():
    def plot():
        raise RuntimeError("<b>&\x00\udcff" + "long " * 1000)

    assert render_notice(plot).startswith("The plot could not be drawn. RuntimeError: <b>&")
    assert len(render_notice(plot)) < 700


def test_a_plot_that_returns_no_figure_becomes_a_notice():
    assert "must return a Matplotlib Figure, not NoneType" in render_notice(lambda: None)


def test_a_warning_is_suppressed_and_the_image_is_rendered():
    def plot():
        warnings.warn("from the plot", stacklevel=1)
        return Figure(figsize=(2, 1)).subplots()

    (uri,) = render_images(plot)
    assert Image.open(io.BytesIO(decode_data_uri(uri))).size == (260, 130)


def test_a_pyplot_figure_is_closed():
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=(1, 1))
    encode_figure(figure)
    assert not pyplot.fignum_exists(figure.number)


def test_the_risk_map_puts_each_risk_on_its_own_county(rng):
    data = bym.northeast_data()
    nantucket = list(data.graph.ids).index("25019")
    v = rng.normal(0, 0.01, (2, 50, 217))
    v[..., nantucket] += 1
    ones = np.ones((2, 50))
    figure = risk_map({"alpha": 0 * ones, "tau_u": ones, "tau_v": ones, "u": 0 * v, "v": v}, data)
    (counties,) = figure.axes[1].collections
    risks = counties.get_array()
    assert risks.max() == pytest.approx(np.e, rel=0.01)
    assert counties.get_paths()[risks.argmax()].contains_point((-70.05, 41.27))
    assert len(encode_figure(figure)) < 100_000


def test_the_risk_map_raises_for_other_areas():
    data = bym.Data(np.array([[0, 1], [1, 0]]), [3, 4], 3)
    with pytest.raises(mc.InputError, match="bundled counties only"):
        risk_map({}, data)
