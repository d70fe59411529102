"""The text of calibration's findings."""

from collections.abc import Sequence

from ...core.findings import Finding
from ...core.formatting import format_count, format_names, format_p_value, format_table
from ...core.rendering import Message, Templates
from ..shared.resolution import format_insufficient_power
from .analysis import MIN_MEDIAN_ESS, MIN_REFIT_ESS
from .diagnosis import RankDiagnosis

# Ranks saturate, so they cannot measure larger errors.
MAX_SHIFT_SD, MAX_SD_RATIO = 3, 4

DESCRIPTIONS = {
    "over_shrinkage": "ranks correlate with the data (over-shrinkage)",
    "under_shrinkage": "ranks correlate with the data (under-shrinkage)",
    "wrong_shape": "wrong shape of distribution",
    "joint_error": "ranks are not uniform",
    "high_log_density": "too high: draws too near the mode (underdispersed)",
    "low_log_density": "too low: draws too far from the mode (overdispersed or shifted)",
}
UNDERDISPERSION_CAUSES = (
    "data counted twice, a variance used as an sd, a missing Hastings term, or chains that miss a "
    "tail or a mode."
)
JOINT_CAUSES = (
    "wrong correlations, a small error in many parameters, data that never reach the fit, or a "
    "log_prob of another model."
)
CAUSES = {
    "bias": "a missing Hastings or Jacobian term, burn-in left in, or a prior that differs "
    "between fit and simulate.",
    "underdispersed": UNDERDISPERSION_CAUSES,
    "overdispersed": "a tempered likelihood, a variance used as an sd, or burn-in left in.",
    "over_shrinkage": "data that never reach the fit, or a prior that is narrower in fit than in "
    "simulate. The data must contain only what the fit conditions on.",
    "under_shrinkage": "a prior that is missing from fit, or is wider than in simulate.",
    "wrong_shape": "an approximation that misses skewness, a tail or a mode.",
    "joint_error": JOINT_CAUSES,
    "high_log_density": UNDERDISPERSION_CAUSES,
    "low_log_density": JOINT_CAUSES,
}
NEXT_STEP = "Test the kernel alone with assert_invariant."


def _format_pass(_: Finding, *, simulations: int, quantity_count: int, p_value: float) -> Message:
    return Message(
        f"uniform ranks in {simulations:,} simulations",
        f"the ranks of {format_count(quantity_count, 'quantity', 'quantities')} are uniform in "
        f"{simulations:,} simulations (p = {p_value:.2g})\n"
        "Power is computed for a continuous quantity.",
    )


def _format_miscalibrated(
    finding: Finding,
    *,
    alpha: float,
    simulations: int,
    diagnoses: Sequence[RankDiagnosis],
    p_values: Sequence[float],
) -> Message:
    rows = [
        (name, _format_diagnosis(diagnosis), f"p = {p_value:.1g}")
        for name, diagnosis, p_value in zip(finding.quantities, diagnoses, p_values, strict=False)
    ]
    lines = [
        f"the fit is not calibrated after {simulations:,} simulations "
        + format_p_value(finding.p_value or 0, alpha),
        *format_table(rows, len(finding.quantities)),
    ]
    return Message(f"{rows[0][0]}: {rows[0][1]}", "\n".join(lines))


def _format_diagnosis(diagnosis: RankDiagnosis) -> str:
    code, effect = diagnosis
    if effect is None:
        return DESCRIPTIONS[code]
    if code == "bias":
        size = f"about {abs(effect):.1f}" if abs(effect) < MAX_SHIFT_SD else f"over {MAX_SHIFT_SD}"
        return f"mean {size} sd too {'low' if effect < 0 else 'high'}"
    ratio = min(max(effect, 1 / MAX_SD_RATIO), MAX_SD_RATIO)
    size = f"{'about' if ratio == effect else 'over'} {abs(ratio - 1):.0%}"
    return f"sd {size} too {'small' if ratio < 1 else 'large'}"


def _format_low_ess(
    finding: Finding,
    *,
    simulations: int,
    median_ess: Sequence[float | None],
    low_ess_fractions: Sequence[float],
) -> Message:
    names = finding.quantities
    rows = [
        (
            name,
            "never moves" if ess is None else f"median ESS {ess:.0f}",
            f"ESS < {MIN_REFIT_ESS} in {fraction:.0%} of refits",
        )
        for name, ess, fraction in zip(names, median_ess, low_ess_fractions, strict=False)
    ]
    if finding.code == "stuck_quantity":
        headline = f"{names[0]} never moves"
        summary = f"{headline} within a refit, so its ranks are uninformative"
        advice = (
            "Look for an update that is missing or always rejected. If the data determine its "
            "value, exclude it with quantities=."
        )
    else:
        headline = f"refits too short: {names[0]}, {rows[0][1]}"
        summary = f"the refits' ESS is too low for SBC, after {simulations:,} simulations"
        advice = (
            f"A refit needs an ESS of {MIN_MEDIAN_ESS}, and 100 is better. Make fit run longer, "
            "and check one refit with assert_converged."
        )
    return Message(headline, "\n".join([summary, *format_table(rows, len(names)), advice]))


def _format_insufficient_power(
    finding: Finding, *, shifts: Sequence[float], min_effect: float, constants: Sequence[str]
) -> Message:
    remedies = [f"Use simulations={count:_} or more." for count in finding.suggestions.values()]
    if constants := sorted({*constants} & {*finding.quantities}):
        remedies.append(
            f"Constant within every refit: {format_names(constants)}. Look for a missing update. "
            "If the data determine the value, exclude it with quantities=."
        )
    remedy = "\n".join(remedies)
    return format_insufficient_power(finding, remedy, shifts=shifts, min_effect=min_effect)


TEMPLATES: Templates = {
    "passed": _format_pass,
    "miscalibrated": _format_miscalibrated,
    **{code: f"Likely cause: {causes}\n{NEXT_STEP}" for code, causes in CAUSES.items()},
    "outside_support": "a refit has draws outside the support\n"
    "log_prob is -inf or NaN at {count} of {total_count} draws. Look for a bound that the fit "
    "ignores, or draws left on a transformed scale.",
    "failing_simulation": "{location}",
    "low_ess": _format_low_ess,
    "stuck_quantity": _format_low_ess,
    "constant_draws": "every quantity is constant within a refit\n"
    "There is nothing to rank. Simulate less data.",
    "insufficient_power": _format_insufficient_power,
    "data_dependence_untested": "a fit that ignores its data could pass, since no simple summary "
    "of the data predicts the parameters. Pass log_prob to test for that.",
    "compared_by_value": "constant within every refit, so only compared with the true value: "
    "{quantities}",
    "near_threshold": "the ranks of {quantities} may be non-uniform (p = {p_value:.1g}). "
    "Increase simulations= to decide.",
    "some_low_ess": lambda _, refit_count: (
        f"{format_count(refit_count, 'refit')} had ESS < {MIN_REFIT_ESS} in some quantity."
    ),
}
