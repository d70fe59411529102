"""``assert_conditional``: compare a Gibbs sampler's full conditional with the joint density."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ...core import context
from ...core.errors import InputError
from ...core.findings import Assessment, Finding, Sensitivity, Severity, create_explanation
from ...core.global_state import seed_global_rngs, suppressed_warnings
from ...core.model import Model
from ...core.protocols import LogProb, Simulate
from ...core.result import Result
from ..shared.assertion import assertion
from ..shared.pointwise_density import PointwiseDensity
from ..shared.prior_tails import simulate_extreme_replicas
from .analysis import RatioComparison
from .blocks import Block
from .diagnosis import Mismatch, create_failure_findings, diagnose_block, find_uncovered_parameters
from .messages import TEMPLATES

POINT_COUNT = 40
# A comparison counts if it resolves this error in the log ratio.
MAX_RESOLUTION = 0.05


def assert_conditional(
    name: str | int,
    conditional: Callable[..., Any],
    log_prob: LogProb,
    simulate: Simulate,
    *,
    batched: bool = False,
    rng: int | np.random.Generator | None = None,
) -> Result:
    """Check that a Gibbs conditional is the one that the joint density implies.

    When only ``params[name]`` changes, the log density ratio of the conditional must equal that of
    ``log_prob``. The two are compared at simulated points, for moves to draws of the conditional
    and of the prior, with a tolerance that comes from the magnitudes and dtypes of the numbers.
    The points include the extremes of many prior draws.

    Args:
        name: A variable, an element such as ``"u[3]"``, or an index if ``params`` is an array.
        conditional: ``conditional(params, data)``: the frozen SciPy distribution of that parameter.
            For an array it is multivariate, or univariate if the elements are independent.
        log_prob: ``log_prob(params, data)``: the joint log density, up to a term in the data.
        simulate: ``simulate(rng) -> (params, data)``: one draw of the prior and its data.
        batched: Whether all three work on a leading axis of replicas.
        rng: A seed or Generator.

    Raises:
        CheckFailed: The ratios differ, or the supports do.
        Inconclusive: The parameter never moved, or rounding error dominates the ratios.
    """
    __tracebackhide__ = True
    return assert_conditionals({name: conditional}, log_prob, simulate, batched=batched, rng=rng)


@assertion("conditional", TEMPLATES)
def assert_conditionals(
    conditionals: Mapping[Any, Callable[..., Any]],
    log_prob: LogProb,
    simulate: Simulate,
    *,
    batched: bool = False,
    rng: int | np.random.Generator | None = None,
) -> Assessment:
    """Check several conditionals, given by name, as :func:`assert_conditional` does one."""
    if not (isinstance(conditionals, Mapping) and conditionals):
        raise InputError("conditionals must be a dict with a function for each parameter's name")
    rng = context.get_rng(rng)
    model = Model(log_prob=log_prob, simulate=simulate, batched=batched)
    mismatches: dict[str, list[Mismatch]] = {}
    resolutions: dict[str, float] = {}
    # Probes leave the support on purpose, so their warnings are irrelevant.
    with seed_global_rngs(rng), suppressed_warnings, np.errstate(all="ignore"):
        density = PointwiseDensity.from_replicas(model.simulate_replicas(rng, POINT_COUNT))
        blocks = [Block(name, function, density) for name, function in conditionals.items()]
        for block in blocks:
            comparison = RatioComparison(density, block, rng)
            mismatches[block.name], resolutions[block.name] = diagnose_block(comparison)
        if not any(mismatches.values()):
            mismatches |= _compare_in_tails(conditionals, density, rng)

    wrong_names = [name for name in mismatches if mismatches[name]]
    figures = {"points": len(density.valid_rows), "wrong": wrong_names}
    if wrong_names:
        return Assessment(
            [*create_failure_findings(blocks, mismatches), *density.warnings], figures
        )
    if unresolved := tuple(name for name in resolutions if resolutions[name] > MAX_RESOLUTION):
        finding = Finding("unresolved_ratio", unresolved, severity=Severity.INCONCLUSIVE)
        return Assessment([finding, *density.warnings], figures)
    detectable_error = float(2 * max(resolutions.values()))
    uncovered = find_uncovered_parameters(density.layout, blocks)
    findings = [create_explanation("missing_conditional", uncovered)] if uncovered else []
    return Assessment(
        [*findings, *density.warnings],
        figures | {"detectable_error": detectable_error},
        sensitivity=Sensitivity("log ratio error", "", detectable_error),
        details={"names": [*resolutions], "point_count": figures["points"], "uncovered": uncovered},
    )


def _compare_in_tails(
    conditionals: Mapping[Any, Callable[..., Any]],
    typical: PointwiseDensity,
    rng: np.random.Generator,
) -> dict[str, list[Mismatch]]:
    """The mismatches at the extremes of many prior draws, for a branch that ``typical`` misses."""
    replicas = simulate_extreme_replicas(typical.replicas, rng)
    points = typical.layout.flatten_params(replicas.params, "simulate")
    density = PointwiseDensity(replicas, typical.layout, points, np.zeros(replicas.count))
    density.values = density.evaluate_probes(points, np.arange(replicas.count))
    density.values[~np.isfinite(density.values) | ~np.isfinite(points).all(axis=1)] = np.nan
    mismatches = {}
    for name, function in conditionals.items() if len(density.valid_rows) else ():
        # These functions work at typical points, so an exception here is an overflow.
        with suppress(InputError):
            block = Block(name, function, density)
            mismatches[block.name] = diagnose_block(RatioComparison(density, block, rng))[0]
    return mismatches
