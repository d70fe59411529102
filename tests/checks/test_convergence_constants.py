"""Quantities that never move, or that vary by rounding error alone."""

from dataclasses import replace

import numpy as np
import pytest
from outcomes import assert_fails, assert_inconclusive, get_finding, run_check

import pytest_mcmccheck as mc

pytestmark = pytest.mark.filterwarnings("error")


def sample_normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal((4, 500, *shape))


def sample_correlations(*shape):
    factor = sample_normal(*shape, shape[-1] + 2)
    factor /= np.linalg.norm(factor, axis=-1, keepdims=True)
    return factor @ factor.mT


def replace_elements(values, index, value):
    values = values.copy()
    values[(..., *index)] = value
    return values


def get_unexplained(draws, **keywords):
    result = assert_inconclusive("unexplained_constant", mc.assert_converged, draws, **keywords)
    return get_finding(result, "unexplained_constant")


def check_subject(draws, **keywords):
    subject = mc.Subject("model", draws=draws, **keywords)
    return mc.checks_of(subject, only="convergence")["convergence"]()


@pytest.mark.parametrize("value", [0, 1, 0.37, 1e-300])
def test_a_vector_element_that_never_moves_is_inconclusive_until_declared(value):
    draws = {"theta": replace_elements(sample_normal(4), [0], value)}
    finding = get_unexplained(draws)
    assert finding.quantities == ("theta[0]",)
    for constants in (finding.suggestions["constants"], "theta"):
        assert mc.assert_converged(draws, constants=constants).figures["constant"] == ["theta[0]"]


def test_a_declaration_exempts_nothing_that_moves_and_no_other_constant():
    theta = replace_elements(sample_normal(3), [np.s_[:2]], 0)
    finding = get_unexplained({"theta": theta}, constants="theta[0]")
    assert finding.suggestions == {"constants": ["theta[0]", "theta[1]"]}
    theta[0, :, 2] += 3
    assert_fails("chain_disagreement", mc.assert_converged, {"theta": theta}, constants="theta")


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize(
    "transform",
    [
        lambda x: x,
        lambda x: x.astype(np.float32),
        np.linalg.cholesky,
        lambda x: np.linalg.cholesky(x).mT.round(6),
        lambda x: np.linalg.cholesky(x) * np.exp(x[..., :1, 1:2]),
        lambda x: np.moveaxis(np.linalg.cholesky(x), 2, -1),
        lambda x: np.linalg.cholesky(x)[..., :2] * np.exp(x[..., :1, 1:2]),
        lambda x: (1 - x).round(6),
    ],
    ids=["corr", "float32", "lower", "upper", "scaled", "last axis", "loadings", "distances"],
)
def test_structural_constants_pass(size, transform):
    assert mc.assert_converged({"m": transform(sample_correlations(2, size))}).figures["constant"]


def test_structure_is_recognised_in_cmdstan_files_and_under_flat_labels(tmp_path):
    factors = np.linalg.cholesky(sample_correlations(3)).mT.reshape(4, 500, 9)
    indices = [(row, column) for column in (1, 2, 3) for row in (1, 2, 3)]
    header = "# model = m\nlp__," + ",".join("L.{}.{}".format(*index) for index in indices)
    for chain, values in enumerate(factors):
        rows = np.c_[values[:, -1], values]
        np.savetxt(tmp_path / f"out_{chain}.csv", rows, "%.6g", ",", header=header, comments="")
    flat = mc.as_draws(factors, names=["L[{},{}]".format(*index) for index in indices])
    for draws in (sorted(tmp_path.iterdir()), flat):
        constants = mc.assert_converged(draws).figures["constant"]
        assert sorted(constants) == ["L[1,1]", "L[1,2]", "L[1,3]", "L[2,3]"]


@pytest.mark.parametrize(
    ("matrices", "index", "value", "expected"),
    [
        (sample_normal(2, 2), (0, 1), 0, {"m[0,1]"}),
        (sample_normal(3, 3), (0, 0), 1, {"m[0,0]"}),
        (sample_normal(3, 3), (0, np.s_[1:]), 0, {"m[0,1]", "m[0,2]"}),
        (sample_normal(1, 3), (0, np.s_[1:]), 0, {"m[0,1]", "m[0,2]"}),
        (np.linalg.cholesky(sample_correlations(3)), (2, 1), 0, {"m[2,1]", "m[0,0]"}),
        (sample_correlations(3), ([0, 1], [1, 0]), 0, {"m[0,1]", "m[1,0]"}),
        (sample_correlations(2), ([0, 1], [1, 0]), 0, {"m[0,0]", "m[0,1]", "m[1,0]", "m[1,1]"}),
    ],
)
def test_a_matrix_element_outside_a_whole_pattern_is_inconclusive(matrices, index, value, expected):
    draws = {"mu": sample_normal(seed=1), "m": replace_elements(matrices, index, value).round(9)}
    assert set(get_unexplained(draws).quantities) == expected


def test_a_quantity_frozen_at_each_chains_initial_value_fails_even_if_declared():
    theta = sample_normal(3)
    theta[..., 1] = theta[:, :1, 1]
    for axes in (("chain", "draw"), ("walker", "draw")):
        draws = mc.as_draws({"theta": theta}, axes=axes)
        result = assert_fails("frozen_quantity", mc.assert_converged, draws, constants="theta")
        assert get_finding(result, "frozen_quantity").quantities == ("theta[1]",)


@pytest.mark.parametrize("quantities", [None, ["theta[0]", "theta[1]"]])
@pytest.mark.parametrize(
    ("log_prob", "is_accepted"),
    [
        (lambda x: -(x[1:] @ x[1:]), True),
        (lambda x: -(x @ x) if abs(x[0]) < 1e-8 else -np.inf, True),
        (lambda x: -(x @ x), False),
        (lambda x: -(x[1:] @ x[1:]) if 0 <= x[0] < 0.001 else -np.inf, False),
        (lambda x: -(x[1:] @ x[1:]) if abs(x[0]) < 10 else -np.inf, False),
        (lambda x: -(x @ x) if abs(x.sum()) < 1e-8 else -np.inf, False),
        (lambda x: x[99], False),
    ],
    ids=["ignored", "pinned", "free", "narrow", "flat", "sum to zero", "raises"],
)
def test_log_prob_decides_whether_a_constant_could_move(log_prob, is_accepted, quantities):
    theta = replace_elements(sample_normal(4), [0], 0)
    theta[..., 1:] -= theta[..., 1:].mean(axis=-1, keepdims=True)
    result = check_subject(
        {"theta": theta},
        log_prob=lambda params, _: log_prob(params["theta"]),
        quantities=quantities,
    )
    assert result.passed is is_accepted
    draws = replace(mc.as_draws(theta), log_prob=lambda batch: np.array([*map(log_prob, batch)]))
    if quantities is None and is_accepted:
        assert mc.assert_converged(draws).passed


@pytest.mark.parametrize("dtype", [int, bool, np.uint8, float])
@pytest.mark.parametrize(("log_odds", "is_accepted"), [(-12, True), (-2, False)])
def test_a_label_that_never_flips_must_be_almost_certain(dtype, log_odds, is_accepted):
    def log_prob(params, _):
        return np.array([[0, log_odds], [0, 0], [0, 0]])[range(3), params["z"].astype(int)].sum()

    draws = {"z": replace_elements(sample_normal(3) > 0, [0], False).astype(dtype)}
    assert get_unexplained(draws).quantities == ("z[0]",)
    assert check_subject(draws, log_prob=log_prob).passed is is_accepted


def test_a_subjects_option_may_name_a_constant_outside_its_quantities():
    draws = {"mu": sample_normal(), "sigma": np.ones((4, 500)), "nu": np.ones((4, 500))}
    options = {"convergence": {"constants": ["sigma", "nu"]}}
    assert check_subject(draws, options=options, quantities=["mu", "nu"]).passed
    with pytest.raises(mc.InputError, match="constants names sigma"):
        check_subject({"mu": draws["mu"], "nu": draws["nu"]}, options=options)


@pytest.mark.parametrize("size", [2, 5, 200])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_noise_about_zero_is_a_structural_constant(size, dtype):
    effects = sample_normal(size).astype(dtype)
    effects -= effects.mean(axis=-1, keepdims=True)
    total = effects.sum(axis=-1)
    as_text = np.char.mod("%.6g", total).astype(dtype)
    draws = {"u": effects[..., 0], "total": total, "mean": total / size, "text": as_text}
    assert mc.assert_converged(draws).figures["constant"] == ["total", "mean", "text"]
    assert mc.assert_thinning_sufficient(draws).figures["slowest"] == "u"


@pytest.mark.parametrize("scale", [1e-17, 1e-300])
@pytest.mark.parametrize(
    "transform", [np.asarray, np.cumsum, lambda x: x.repeat(2)[::2] * (x > 0), lambda x: x > 0]
)
def test_a_tiny_parameter_is_still_tested(scale, transform):
    tiny = np.apply_along_axis(transform, 1, sample_normal(seed=1)).astype(float)
    tiny[0] *= 5
    result = run_check(mc.assert_converged, {"mu": sample_normal(), "tiny": tiny * scale})
    assert not result.passed
    assert not result.figures["constant"]
