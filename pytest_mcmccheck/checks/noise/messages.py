"""The text of the noise check."""

import math
from typing import Any

from ...core.findings import Finding
from ...core.formatting import format_count, format_p_value, format_table
from ...core.rendering import Message, Templates

USE_RVS = "Draw each value from its own row of the likelihood, as likelihood.rvs() does."
USE_ONE_CALL = (
    "Draw all (draws, points) values in one call from a generator seeded once, or give each chain "
    "its own stream."
)
MEAN_ADVICE = "Likely cause: a missing offset or exposure, rounding down, or other parameters."
VARIANCE_ADVICE = f"Likely cause: a variance used as an sd, or noise added twice. {USE_RVS}"

# The headline and the advice for each failure code.
CAUSES = {
    "missing_noise": (
        "no noise added",
        f"These are the curves, which give a credible band. {USE_RVS}",
    ),
    "gaussian_noise": ("Gaussian noise", f"A Gaussian has the wrong tails at any sd. {USE_RVS}"),
    "non_integer_counts": (
        "continuous noise for counts",
        f"Likely cause: Gaussian noise, or a rescaling. {USE_RVS}",
    ),
    "outside_support": (
        "values outside the support",
        f"Likely cause: additive noise, or other parameters. {USE_RVS}",
    ),
    "identical_rows": ("every row is the same", f"They share one noise draw. {USE_ONE_CALL}"),
    "shared_noise": ("one noise draw shared across {axis}", USE_ONE_CALL),
    "single_curve": ("noise around one curve only", f"Posterior uncertainty is lost. {USE_RVS}"),
    "single_curve_or_misaligned": ("noise around one curve only, or rows misaligned", USE_RVS),
    "misaligned_rows": (
        "rows misaligned with the likelihood",
        "Build both from the same draws in the same order, after any shuffling or subsampling.",
    ),
    "local_error": (
        "wrong noise at {axis} {index}",
        "The other {axis}s look correct. Likely cause: an indexing error or an unfilled array.",
    ),
    "mean_too_high": ("mean {effect_size:.2g} noise sd too high", MEAN_ADVICE),
    "mean_too_low": ("mean {effect_size:.2g} noise sd too low", MEAN_ADVICE),
    "overdispersed": ("noise too large: {effect_size:.3g} times the variance", VARIANCE_ADVICE),
    "underdispersed": ("noise too small: {effect_size:.3g} times the variance", VARIANCE_ADVICE),
    "wrong_shape": (
        "noise of the wrong shape",
        f"Likely cause: another distribution, or clipping. {USE_RVS}",
    ),
    "dependent_residuals": (
        "residuals not independent across {axis}",
        f"Likely cause: reused noise. {USE_ONE_CALL}",
    ),
    "wrong_parameters": ("noise from other parameters than the likelihood's", USE_RVS),
}
IMPOSSIBLE_VALUES = {"outside_support": "outside the support", "not_whole": "not integers"}
DEPENDENCE = (
    "mean residual has {:.3g} times the expected variance; {:.0%} of neighbours share a sign"
)
# The fields are those of analysis.summarize_residuals.
TEST_STATISTICS = {
    "location": "mean residual {:+.3f}, expected 0",
    "dispersion": "mean squared residual {:.3f}, expected 1",
    "shape": "{:.3%} of the values lie below the likelihood's {:.3%} quantile",
    "extreme": "largest absolute residual {:.1f} sd",
    "alignment": "values follow {:.0%} of the differences between draws",
    "across draws": f"a point's {DEPENDENCE}",
    "across points": f"a draw's {DEPENDENCE}",
    "one point": "point {} has residuals of mean {:+.2f} and mean square {:.2f}",
    "one draw": "draw {} has residuals of mean {:+.2f} and mean square {:.2f}",
}
REUSE_PAIRS = {
    "draw lag": "residuals {:,} draws apart",
    "point's draw lag": "residuals {:,} draws apart at point {}",
    "flat lag": "residuals {:,} values apart in row-major order",
    "block lag": "sums of residuals {:,} draws apart, in blocks of {},",
    "point pair": "the residuals of points {} and {}",
    "draw pair": "the residuals of draws {} and {}",
}


def _format_test(test: str, details: dict[str, Any]) -> str:
    if test != "reuse":
        return TEST_STATISTICS[test].format(*details["statistics"][test])
    kind, indices, fraction, _ = details["reuse"]
    if kind == "repeated draws":
        return f"{fraction:.1%} of draws repeat the residuals of an earlier one"
    return f"{REUSE_PAIRS[kind].format(*indices)} share a sign in {fraction:.1%}, expected 50%"


def _format_failure(finding: Finding, *, family: str, alpha: float, **details: Any) -> Message:
    headline, advice = (text.format(**details, **vars(finding)) for text in CAUSES[finding.code])
    if finding.code == "gaussian_noise":
        headline += " for counts" if details["discrete"] else f" for the {family} likelihood"
        if changes := [change for change in ("rounded", "clipped") if details[change]]:
            headline += f", {' and '.join(changes)}"
    elif finding.code == "local_error" and details["count"] > 1:
        headline += f" and {details['count'] - 1:,} more"
    summary = f"the predictive noise does not follow the {family} likelihood: {headline}"
    if finding.p_value is None:
        rows = [
            (
                IMPOSSIBLE_VALUES[kind],
                f"{details['counts'][kind]:,} of {math.prod(details['shape']):,} values, "
                f"such as {value:g} at draw {draw}, point {point}",
            )
            for kind, (value, draw, point) in details["examples"].items()
        ]
    else:
        summary += f" {format_p_value(finding.p_value, alpha)}"
        rows = [(test, _format_test(test, details)) for test in details["rejected"]]
    return Message(headline, "\n".join([summary, *format_table(rows), advice]))


def _format_pass(
    finding: Finding, *, family: str, shape: tuple[int, int], p: float, alpha: float
) -> Message:
    return Message(
        f"{family} noise",
        f"the noise in {format_count(shape[0], 'draw')} of {format_count(shape[1], 'point')} "
        f"follows the {family} likelihood (p = {p:.2g}, alpha = {alpha:g})",
    )


TEMPLATES: Templates = {
    **dict.fromkeys(CAUSES, _format_failure),
    "passed": _format_pass,
    "rounded_values": "predictive is rounded, so it was tested against the likelihood rounded to "
    "the same grid.",
    "too_few_draws": "too few draws to test the noise\n"
    "predictive has shape {shape}. Pass at least {required_count:,} draws.",
    "degenerate_likelihood": "the likelihood has almost no noise\n"
    "predictive, of shape {shape}, gives the tests no power. Test where its values vary.",
}
