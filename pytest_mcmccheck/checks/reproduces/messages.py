"""The text of the posterior predictive check."""

import math
from typing import Any

from ...core.findings import Finding
from ...core.formatting import format_count, format_table
from ...core.rendering import Message, Templates
from .analysis import PredictiveStatistic

type Statistics = dict[str, PredictiveStatistic]

# The likely cause and the advice for each failure code.
CAUSES = {
    "custom_statistic": ("", "The model misses the feature that this statistic measures."),
    "zero_inflation": (
        "zero inflation",
        "Look for missing values coded as 0, or use a zero-inflated or hurdle likelihood.",
    ),
    "outlier": (
        "an outlier at point {point}",
        "Check that value ({value:.4g}), or use a likelihood with heavier tails.",
    ),
    "wrong_mean": (
        "a wrong mean",
        "A fit nearly always matches the mean, so check the predictive code for a missing offset "
        "or link function, other units, or draws from the prior.",
    ),
    "overdispersed": (
        "overdispersion",
        "The data vary more than the model. Look for a missing covariate, or use a likelihood "
        "with more variance or heavier tails, such as a negative binomial or Student's t.",
    ),
    "underdispersed": (
        "underdispersion",
        "The data vary less than the model. Look for overstated noise, or averaged data.",
    ),
    "tails_too_heavy": (
        "model tails too heavy",
        "The replicates are more extreme than the data. Look for truncation or censoring.",
    ),
}


def _format_statistics(statistics: Statistics) -> list[str]:
    rows = []
    for name, (value, median, lower, upper, _) in statistics.items():
        # Enough digits to tell the ends of a narrow interval apart.
        ratio = abs(median) / (upper - lower) if upper > lower else 1
        style = f".{max(4, 3 + int(math.log10(max(ratio, 1))))}g"
        interval = f"({lower:{style}} to {upper:{style}})"
        rows.append((name, f"observed {value:{style}}", f"model {median:{style}} {interval}"))
    return format_table(rows)


def _format_failure(
    finding: Finding, *, level: float, statistics: Statistics, statistic_count: int, **details: Any
) -> Message:
    cause, advice = (text.format_map(details) for text in CAUSES[finding.code])
    name = finding.quantities[0]
    headline = f"observed {name} too {'high' if statistics[name].is_too_high else 'low'}"
    lines = [
        f"the model does not reproduce the data: {len(statistics)} of "
        f"{format_count(statistic_count, 'statistic')} outside the joint {100 * level:.4g}% "
        "predictive intervals",
        *_format_statistics(statistics),
        f"Likely cause: {cause}. {advice}" if cause else advice,
    ]
    return Message(f"{headline}: {cause}" if cause else headline, "\n".join(lines))


def _format_pass(finding: Finding, *, level: float, statistics: Statistics) -> str:
    count = format_count(len(statistics), "statistic")
    lines = [
        f"{count} inside the joint {100 * level:.4g}% predictive intervals",
        *_format_statistics(statistics),
        "Any value outside these fails. There is no power for a misfit that leaves them unchanged.",
    ]
    return "\n".join(lines)


TEMPLATES: Templates = {
    **dict.fromkeys(CAUSES, _format_failure),
    "passed": _format_pass,
    "too_few_draws": "too few draws in predictive ({draw_count:,})\n"
    "Pass at least {required_count:,} to resolve level={level:g} in {tail_count} tails, two "
    "for each statistic. One posterior draw may supply several rows.",
    "constant_statistics": "no statistic varies between the replicates\n"
    "Nothing was tested. Draw the noise in predictive, or pass statistics that it changes.",
    "rounded_data": "observed is rounded and predictive is not, so the replicates were rounded to "
    "the same grid for {quantities}.",
    "near_threshold": "The statistic {quantities} is near an end of its interval, so another seed "
    "could change the verdict.",
}
