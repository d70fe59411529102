"""The text of the band-code check."""

from typing import Any, NamedTuple

from ...core.findings import Finding, Severity
from ...core.formatting import format_count
from ...core.rendering import Message, Templates
from .analysis import MIN_SUBSAMPLE_SIZE


class _Text(NamedTuple):
    """The text of a violation, or of a cause, which has no observation."""

    name: str
    advice: str
    observation: str = ""


_SHAPE_ADVICE = "Return (lower, upper), each with one value for each x. For a fixed grid, pass x=."
_SHAPE_OBSERVATION = "band returned shape {shape} for {draw_count:,} draws, expected {expected}"
_NOISE_ADVICE = "Draw one new value from the likelihood around each draw's own curve."
_FIXED_SEED = (
    "band draws its noise from a fixed seed, so its Monte Carlo error cannot be distinguished "
    "from a small bias. Draw the noise from rng for more power."
)

# Format strings of the finding's details, and of the point at which it was found.
_TEXTS = {
    "exception": _Text(
        "it raises {error_type}",
        "The example is a valid input. If band supports only one model, grid or level, pass "
        "model=, samples=, x= or level=; if it needs many draws, pass min_draws=.",
        "{summary} (samples of shape {shape}, level={level:g})",
    ),
    "input_modified": _Text(
        "{argument} {change} in place",
        "Work on a copy. Sorting or shuffling each column also destroys the correlations.",
        "band modified its argument {argument}",
    ),
    "no_return_value": _Text("no band", _SHAPE_ADVICE, "band returned None"),
    "non_numeric": _Text("the wrong shape", _SHAPE_ADVICE, "{error_text}"),
    "wrong_shape": _Text("the wrong shape", _SHAPE_ADVICE, _SHAPE_OBSERVATION),
    "wrong_axis": _Text(
        "the wrong axis",
        "Take quantiles across the draws: axis=0 of curves shaped (draws, points).",
        _SHAPE_OBSERVATION,
    ),
    "non_finite_edge": _Text(
        "NaN or inf in the band",
        "Look for a division by an sd of zero, a log of zero or an empty subsample.",
        "the {edge} edge is {value} at {point}",
    ),
    "crossed_edges": _Text(
        "the edges cross",
        "Return (lower, upper).",
        "lower = {lower:.4g} is above upper = {upper:.4g} at {point}",
    ),
    "outside_support": _Text(
        "an edge outside the likelihood's support",
        "Draw new data from the likelihood itself.",
        "the {edge} edge is {value:.4g} at {point}, but the support is "
        "[{support[0]:g}, {support[1]:g}]",
    ),
    "not_nested": _Text(
        "bands not nested across levels",
        "A higher level must widen the band: each tail has probability (1 - level) / 2.",
        "the {edge} edge for level={levels[0]:g} is outside the band for level={levels[1]:g} "
        "at {point}",
    ),
    "parameter_percentiles": _Text(
        "percentiles of the parameters",
        "Make a whole curve from each draw first, and take percentiles of the curves.",
    ),
    "independent_parameters": _Text(
        "parameters shuffled or drawn independently",
        "Resample whole rows of samples: the parameters are correlated.",
    ),
    "normal_approximation": _Text(
        "mean ± z·sd on a skewed posterior",
        "Take quantiles: the mean and sd give them only for a normal distribution.",
    ),
    "fraction_as_percentile": _Text(
        "a fraction passed to percentile", "np.percentile takes 2.5 where np.quantile takes 0.025."
    ),
    "shortest_interval": _Text(
        "the shortest interval, not the central one", "This check is for equal-tailed bands."
    ),
    "missing_noise": _Text("no noise", f"This is the credible band. {_NOISE_ADVICE}"),
    "median_curve_only": _Text(
        "noise around the median curve only",
        f"That omits the parameters' uncertainty. {_NOISE_ADVICE}",
    ),
    "gaussian_noise": _Text("Gaussian noise", _NOISE_ADVICE),
    "gaussian_noise_for_counts": _Text("Gaussian noise for counts", _NOISE_ADVICE),
    "samples_ignored": _Text("the samples are ignored", "Compute the band from samples."),
    "level_ignored": _Text("the level is ignored", "Use level, or for a fixed level, pass level=."),
    "small_subsample": _Text(
        "too much Monte Carlo noise",
        f"The edges vary too much between calls. Use at least {MIN_SUBSAMPLE_SIZE} draws.",
    ),
    "depends_on_row_order": _Text(
        "it depends on the order of the rows",
        "The first rows of a chain are a biased subsample: thin evenly, or sample at random.",
    ),
    "depends_on_parametrisation": _Text(
        "it depends on the parametrisation", "Use the rows only through model(x, *row)."
    ),
}


def _describe_tail_probability(finding: Finding) -> _Text:
    details, error = finding.details, finding.effect_size or 0
    distribution = "new data" if details["is_predictive"] else "the curves"
    observation = (
        f"the {details['edge']} edge, {details['value']:.4g} at {finding.quantities[0]}, excludes "
        f"{abs(details['tail'] + error):.2%} of {distribution}, expected {details['tail']:.2%}"
    )
    if details["event_count"] < details["call_count"]:
        observation += " (in {event_count} of {call_count} calls)".format_map(details)
    advice = f"Take the quantiles (1 ± level) / 2 of {distribution} at each x."
    if details["has_fixed_seed"]:
        advice = _FIXED_SEED
    elif error < 0 and not details["is_predictive"]:
        advice += " For a predictive band, pass noise=."
    return _Text(f"an edge too far {'in' if error > 0 else 'out'}", advice, observation)


def _describe_wrong_level(finding: Finding) -> _Text:
    coverage, level = finding.details["coverage"], finding.details["level"]
    percentage = format(coverage, ".0%" if abs(coverage - level) > 0.02 else ".1%")
    name = f"{'an' if percentage[0] == '8' else 'a'} {percentage} band for {100 * level:g}%"
    return _Text(name, "Each tail must have probability (1 - level) / 2.")


_DESCRIBERS = {
    "wrong_tail_probability": _describe_tail_probability,
    "wrong_level": _describe_wrong_level,
}


def _describe_finding(finding: Finding) -> _Text:
    if finding.code in _DESCRIBERS:
        return _DESCRIBERS[finding.code](finding)
    fields = {"point": "".join(finding.quantities), **finding.details}
    return _Text(*(template.format_map(fields) for template in _TEXTS[finding.code]))


def format_bug_name(finding: Finding) -> str:
    """A violation or a cause in a few words."""
    return _describe_finding(finding).name


def _format_bug(finding: Finding, cause: Finding | None = None, **_: Any) -> str | Message:
    """A violation or its cause, which replaces the violation's name and advice."""
    description = _describe_finding(finding)
    if finding.severity == Severity.EXPLANATION:
        return description.advice
    name = format_bug_name(cause or finding)
    text = f"the band code is wrong: {name}\n  {description.observation}"
    text += f"\n  at {source}" if (source := finding.details.get("source")) else ""
    return Message(name, text if cause else f"{text}\n{description.advice}")


def _format_reproduction(_: Finding, *, source: str, formula: str | None, seed: int | None) -> str:
    heading = "It is rare, and may not recur" if seed is None else "To reproduce it"
    heading += f" for the model {formula}:" if formula else ":"
    return "\n    ".join([heading, *source.splitlines()])


def _format_pass(
    _: Finding, *, example_count: int, kind: str, alpha: float, tail: float, has_power: bool
) -> Message:
    summary = f"correct on {format_count(example_count, 'example')}"
    return Message(
        summary if has_power else f"{summary}; only a very large error is detectable",
        f"the {kind} band code is {summary} (alpha = {alpha:g})\n"
        f"Errors are absolute differences from a nominal tail probability of {tail:.2%}.",
    )


TEMPLATES: Templates = {
    **dict.fromkeys([*_TEXTS, *_DESCRIBERS], _format_bug),
    "reproduction": _format_reproduction,
    "passed": _format_pass,
    "low_power": "Only a very large error is detectable.",
    "fixed_seed": _FIXED_SEED,
    "too_few_distinct_values": lambda _: Message(
        "too few distinct values",
        "the curves or the data take too few distinct values to test a band\n"
        "Pass samples= and x= at which they vary.",
    ),
}
