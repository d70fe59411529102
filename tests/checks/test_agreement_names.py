"""How assert_agree pairs the quantities of two fits."""

import numpy as np
import pytest
from outcomes import assert_fails, assert_inconclusive, get_finding
from scipy import stats

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def fit():
    """A factory of draws whose columns have distant means, so that a wrong pairing fails."""
    rng = np.random.default_rng(0)

    def make_draws(means, names=None):
        means = 10 * np.asarray(means)
        return mc.as_draws(rng.standard_normal((4, 500, *means.shape)) + means, names=names)

    return make_draws


def test_same_labels_pair_by_label(fit):
    result = mc.assert_agree(fit([0, 1], ["t[a]", "t[b]"]), fit([1, 0], ["t[b]", "t[a]"]))
    assert not result.warnings


def test_one_based_elements_pair_by_position_with_a_note(fit):
    stan = fit([0, 1, 2], ["t[1]", "t[2]", "t[3]"])
    result = mc.assert_agree({"t": fit([0, 1, 2])["x"]}, stan)
    assert "t[0] of a with t[1] of b" in result.warnings[0]


def test_matrix_listed_by_columns_pairs_by_index(fit):
    stan = fit([0, 2, 1, 3], ["m[1,1]", "m[2,1]", "m[1,2]", "m[2,2]"])
    assert mc.assert_agree({"m": fit([[0, 1], [2, 3]])["x"]}, stan).figures["quantities"] == 4


def test_partial_variable_with_ambiguous_index_base_is_rejected(fit):
    a, b = {"t": fit([0, 1, 2])["x"]}, fit([1], ["t[1]"])
    for quantities in (None, ["t"]):
        with pytest.raises(mc.InputError, match=r"t\[1\] is ambiguous"):
            mc.assert_agree(a, b, quantities=quantities)
    assert "as written" in mc.assert_agree(a, b, quantities=["t[1]"]).warnings[0]


def test_different_selections_are_not_paired_by_position(fit):
    with pytest.raises(mc.InputError, match="names do not match"):
        mc.assert_agree(fit([0, 1], ["t[3]", "t[4]"]), fit([0, 1], ["t[5]", "t[6]"]))


def test_unnamed_array_pairs_with_a_single_variable_of_its_shape(fit):
    named = fit([0, 1], ["A", "B"])
    assert mc.assert_agree(fit([0, 1]), named).figures["worst"][0]["name"][0] in "ABa"
    assert mc.assert_agree({"t": fit([0, 1])["x"]}, fit([0, 1])).passed
    with pytest.raises(mc.InputError, match="names="):
        mc.assert_agree(fit([0, 1]), {"A": fit(0)["x"], "B": fit(1)["x"]})


def test_named_columns_pair_by_name_alone(fit):
    assert mc.assert_agree(fit([0, 1], ["A", "B"]), {"B": fit(1)["x"], "A": fit(0)["x"]}).passed
    with pytest.raises(mc.InputError, match="only a has B; only b has C"):
        mc.assert_agree(fit([0, 1], ["A", "B"]), fit([0, 1], ["A", "C"]))


def test_quantity_that_the_reference_lacks_is_named_and_not_covered(fit):
    for reference in (fit([0], ["A"]), {"A": stats.norm()}, {"A": {"mean": 0, "sd": 1}}):
        result = mc.assert_agree(fit([0, 1], ["A", "B"]), reference)
        assert "only a has them: B" in result.warnings[0]
        assert get_finding(result, "not_compared").quantities == ("B",)
        assert [*result.sensitivity.by_quantity] == ["A"]


def test_fit_that_lacks_a_quantity_of_a_reference_run_is_inconclusive(fit):
    a, b = fit([0], ["A"]), fit([0, 1], ["A", "B"])
    result = assert_inconclusive("missing_quantities", mc.assert_agree, a, b)
    finding = get_finding(result, "missing_quantities")
    assert finding.quantities == ("B",)
    assert "quantities=['A']" in result.message
    assert mc.assert_agree(a, b, **finding.suggestions).passed
    assert_fails("location_mismatch", mc.assert_agree, fit([1], ["A"]), b)


def test_constants_and_transforms_in_a_reference_run_are_not_missing(fit):
    tau = np.exp(fit(0)["x"])
    reference = {"tau": tau, "sigma": tau**-0.5, "log_tau": np.log(tau), "n": np.ones_like(tau)}
    reference["lp__"] = fit(0)["x"]
    result = mc.assert_agree({"tau": np.exp(fit(0)["x"])}, reference)
    assert get_finding(result, "not_compared").quantities == ("sigma", "log_tau", "n", "lp__")


@pytest.mark.parametrize("quantities", [None, ["t"]])
def test_missing_element_is_rejected(fit, quantities):
    a, names = {"t": fit([0, 1])["x"]}, ["t[0]", "t[1]", "t[2]"]
    table = {"t": {"mean": [0, 10, 20], "sd": 1}}
    distributions = {name: stats.norm(10 * index) for index, name in enumerate(names)}
    for reference in (fit([0, 1, 2], names), table, distributions):
        with pytest.raises(mc.InputError, match=r"t\[2\]|2 elements in a and 3"):
            mc.assert_agree(a, reference, quantities=quantities)
        assert mc.assert_agree(a, reference, quantities=names[:2]).passed


def test_requested_variable_with_other_elements_is_rejected(fit):
    a, b = fit([0, 1], ["t[3]", "t[4]"]), fit([1, 2], ["t[4]", "t[6]"])
    with pytest.raises(mc.InputError, match=r"t\[6\]"):
        mc.assert_agree(a, b, quantities=["t"])


def test_quantities_chooses_or_derives(fit):
    a, b = fit([0, 1], ["A", "B"]), fit([0, 2], ["A", "C"])
    assert mc.assert_agree(a, b, quantities="A").figures["quantities"] == 1
    assert mc.assert_agree(a, b, quantities=lambda p: {"square": p[0] ** 2}).passed
    with pytest.raises(mc.InputError, match="quantities names B"):
        mc.assert_agree(a, b, quantities=["A", "B"])


def test_variable_of_another_size_is_rejected(fit):
    with pytest.raises(mc.InputError, match="x has 2 elements in a and 3 in b"):
        mc.assert_agree(fit([0, 1]), fit([0, 1, 2]))
    assert mc.assert_agree(fit([0, 1]), fit([0, 1, 2]), quantities=["x[1]"]).passed
