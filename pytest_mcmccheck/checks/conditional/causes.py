"""Likely causes of a wrong conditional, from exponential-family fits to both log densities."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ...core.findings import Finding, create_explanation
from ...core.parameters import Array

MIN_REPLICAS = 3


class ExponentialFamily(NamedTuple):
    """The sufficient statistics, and the usual parameters from the natural ones."""

    compute_statistics: Callable[[Array], list[Array]]
    compute_parameters: Callable[..., dict[str, Array]]


# Normal, gamma, inverse gamma and beta.
CONTINUOUS_FAMILIES = (
    ExponentialFamily(
        lambda x: [x, x**2], lambda a, b: {"sd": (-2 * b) ** -0.5, "mean": -a / b / 2}
    ),
    ExponentialFamily(lambda x: [np.log(x), x], lambda a, b: {"shape": a + 1, "scale": -1 / b}),
    ExponentialFamily(lambda x: [np.log(x), 1 / x], lambda a, b: {"shape": -a - 1, "scale": -b}),
    ExponentialFamily(
        lambda x: [np.log(x), np.log1p(-x)],
        lambda a, b: {"first shape": a + 1, "second shape": b + 1},
    ),
)
# Poisson and Bernoulli.
DISCRETE_FAMILIES = (
    ExponentialFamily(
        lambda x: [x, gammaln(x + 1)],
        lambda a, b: {"rate": np.where(abs(b + 1) < 0.01, np.exp(a), np.nan)},
    ),
    ExponentialFamily(lambda x: [np.where(x > 1, np.nan, x)], lambda a: {"log odds": a}),
)
# For each parameter and finding code, the actual value as a function of the expected one.
PARAMETERIZATION_ERRORS: dict[str, dict[str, Callable[[Array], Array]]] = {
    "sd": {
        "variance_as_sd": np.square,
        "precision_as_sd": lambda sd: sd**-2,
        "precision_as_variance": np.reciprocal,
        "sd_as_variance": np.sqrt,
    },
    "scale": {"rate_as_scale": np.reciprocal},
    "log odds": {"complement_probability": np.negative},
}
# For each finding code, the log density as a function of log_prob. These are for continuous
# parameters only, since a Bernoulli's p for 1 - p is also a change of sign.
LOG_PROB_CORRECTIONS: dict[str, Callable[[Array], Array]] = {
    "negated_log_prob": np.negative,
    "chi_square_log_prob": lambda joint: -joint / 2,
    "exponentiated_log_prob": np.log,
}
# The powers in which the prior's and the data's terms add, so that a missing term is an offset.
ADDITIVE_FORMS = {"sd": ("precision (1 / sd²)", -2), "scale": ("rate (1 / scale)", -1)}


def identify_causes(
    name: str, values: Array, joint: Array, conditional: Array, *, is_discrete: bool, rtol: float
) -> list[Finding]:
    """The likely causes in element ``name``. The arrays are shaped (replica, probe)."""
    for code, correct_joint in () if is_discrete else LOG_PROB_CORRECTIONS.items():
        changes = np.diff([correct_joint(joint), conditional], axis=2)
        changes = changes[:, np.isfinite(changes).all(axis=0) & (changes[1] != 0)]
        is_close = np.isclose(changes[0], changes[1], rtol=rtol)
        if len(is_close) >= MIN_REPLICAS and is_close.mean() > 0.9:
            return [create_explanation(code, [name])]
    log_densities = np.stack([joint, conditional], axis=2)
    for family in DISCRETE_FAMILIES if is_discrete else CONTINUOUS_FAMILIES:
        fits = np.array(list(_iter_natural_parameters(family, values, log_densities, rtol)))
        if len(fits) < MIN_REPLICAS:
            continue
        expected, actual = (family.compute_parameters(*fit) for fit in fits.T)
        if np.isnan([*expected.values(), *actual.values()]).mean() > 0.25:
            continue
        causes = [_compare_parameter(name, key, actual[key], expected[key], rtol) for key in actual]
        if any(causes):
            return [cause for cause in causes if cause]
    return [create_explanation("wrong_term", [name])]


def _iter_natural_parameters(
    family: ExponentialFamily, values: Array, log_densities: Array, rtol: float
) -> Iterator[Array]:
    """The coefficients (statistic, density) of each replica where both are in ``family``."""
    for x, targets in zip(values, log_densities, strict=True):
        is_finite = np.isfinite(targets).all(axis=1)
        design, targets = np.array(family.compute_statistics(x[is_finite])).T, targets[is_finite]
        if not is_finite.any() or not np.isfinite(design).all():
            continue
        design, targets = design - design.mean(axis=0), targets - targets.mean(axis=0)
        norms = np.linalg.norm(design, axis=0)
        if not (norms > 0).all():
            continue
        coefficients, _, rank, _ = np.linalg.lstsq(design / norms, targets)
        max_residual = np.abs(design / norms @ coefficients - targets).max()
        if rank == len(norms) and max_residual < rtol / 100 * (1 + np.abs(targets).max()):
            yield coefficients / norms[:, None]


def _compare_parameter(
    name: str, parameter: str, actual: Array, expected: Array, rtol: float
) -> Finding | None:
    """How ``parameter`` is wrong in most replicas; ``None`` if it is correct."""
    create_cause = partial(create_explanation, quantities=[name], parameter=parameter)

    def is_actual(candidate: Array) -> bool:
        return bool(np.isclose(candidate, actual, rtol=rtol, atol=0).mean() > 0.75)

    if is_actual(expected):
        return None
    for code, transform in PARAMETERIZATION_ERRORS.get(parameter, {}).items():
        if is_actual(transform(expected)):
            return create_cause(code)
    offset, factor = float(np.median(actual - expected)), float(np.median(actual / expected))
    has_offset = is_actual(expected + offset)
    # If the parameter is equal in all replicas, both fit. A scale's error is then a factor.
    if is_actual(expected * factor) and (parameter in ADDITIVE_FORMS or not has_offset):
        return create_cause("parameter_factor", factor=factor)
    if not has_offset and parameter in ADDITIVE_FORMS:
        additive_name, power = ADDITIVE_FORMS[parameter]
        offset = float(np.median(actual**power - expected**power))
        if has_offset := is_actual((expected**power + offset) ** (1 / power)):
            parameter = additive_name
    if has_offset:
        code = "positive_offset" if offset > 0 else "negative_offset"
        return create_cause(code, parameter=parameter, offset=abs(offset))
    errors = np.nan_to_num(actual - expected)
    worst = np.abs(errors).argmax()
    suffix = "too_large" if errors.min() >= 0 else "too_small" if errors.max() <= 0 else "mismatch"
    return create_cause(f"parameter_{suffix}", actual=actual[worst], expected=expected[worst])
