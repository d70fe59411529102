"""What the passed checks of one subject show, as clauses of the summary's last line."""

from collections import defaultdict
from collections.abc import Sequence

from ..core.formatting import MAX_LISTED_ROWS, format_names
from ..core.registry import CheckCategory
from .entries import Entry, Status

NOTHING_PASSED = "nothing passed"
SAMPLER_CLAIM = "the sampler follows its density"
MODEL_CLAIM = "the model was checked against something independent"
MODEL_NOT_CHECKED = "the model was not checked against anything independent"
MODEL_FAILED = "the model did not pass its independent check"


def format_claims(entries: Sequence[Entry]) -> str:
    """The categories that passed, then the claims on the sampler and on the model."""
    passed = [entry for entry in entries if entry.status is Status.PASSED]
    if not passed:
        return NOTHING_PASSED
    evidence = [entry for entry in passed if not entry.scope.get("has_no_power")]
    correctness = [entry for entry in evidence if entry.category == CheckCategory.CORRECTNESS]
    categories = {entry.category for entry in evidence} - {CheckCategory.CORRECTNESS}
    clauses = []
    if categories:
        *first, last = (category for category in CheckCategory if category in categories)
        text = f"{', '.join(first)} and {last} checked" if first else f"{last} checked"
        clauses.append(text if correctness else f"{text}, correctness not")
    elif not correctness:
        clauses.append("correctness not checked")
    if sampler_entries := [entry for entry in correctness if not entry.is_independent]:
        clauses.append(SAMPLER_CLAIM + _format_partial_coverage(sampler_entries, passed))
    if model_entries := [entry for entry in evidence if entry.is_independent]:
        # A comparison of formulas says nothing on the parameters that a reference leaves out.
        scoped = [entry for entry in correctness if entry.is_independent] or model_entries
        clauses.append(MODEL_CLAIM + _format_partial_coverage(scoped, passed))
    elif correctness:
        has_failed = any(item.is_independent and item.status is Status.EXPECTED for item in entries)
        clauses.append(MODEL_FAILED if has_failed else MODEL_NOT_CHECKED)
    return "; ".join(clauses)


def _format_partial_coverage(entries: Sequence[Entry], passed: Sequence[Entry]) -> str:
    """The free parameters that, under some seed, none of ``entries`` tested."""
    entries = [entry for entry in entries if entry.category == CheckCategory.CORRECTNESS]
    fit_entries = [entry for entry in passed if "untested" in entry.scope]
    if not fit_entries:
        if not (entries and all(entry.scope.get("is_narrowed") for entry in entries)):
            return ""
        tested = dict.fromkeys(name for entry in entries for name in entry.scope["tested"])
        return f" (partial coverage: only {_format_quantities([*tested])} tested)"
    entries_by_seed, fit_entries_by_seed = _group_by_seed(entries), _group_by_seed(fit_entries)
    untested: dict[str, None] = {}
    for seed, group in entries_by_seed.items():
        untested |= dict.fromkeys(_find_untested(group, fit_entries_by_seed[seed]))
    not_free = {name for entry in passed for name in entry.scope.get("not_free", ())}
    names = [name for name in untested if name not in not_free]
    return f" (partial coverage: {_format_quantities(names)} not tested)" if names else ""


def _find_untested(entries: Sequence[Entry], fit_entries: Sequence[Entry]) -> list[str]:
    if not fit_entries or not all(entry.scope for entry in entries):
        return []
    from ..suite.quantity_names import apply_aliases  # It imports NumPy.

    # Each list holds every free parameter that its own check did not test.
    names = dict.fromkeys(name for entry in fit_entries for name in entry.scope["untested"])
    remaining = set(names)
    aliases = fit_entries[0].scope["aliases"]
    for entry in entries:
        if "untested" in entry.scope:
            remaining.intersection_update(entry.scope["untested"])
        else:
            tested, is_positional = entry.scope["tested"], entry.scope["is_positional"]
            remaining -= set(apply_aliases(tested, aliases, is_positional=is_positional).values())
    return [name for name in names if name in remaining]


def _group_by_seed(entries: Sequence[Entry]) -> defaultdict[int, list[Entry]]:
    groups = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.seed, entry.check_index)):
        groups[entry.seed].append(entry)
    return groups


def _format_quantities(names: Sequence[str]) -> str:
    """A few names in full, and many by their variables, so that one array hides no other."""
    if len(names) <= MAX_LISTED_ROWS:
        return format_names(names)
    groups = defaultdict(list)
    for name in names:
        groups[name.partition("[")[0]].append(name)
    return format_names(
        [
            f"{len(group):,} elements of {variable}" if group[1:] else group[0]
            for variable, group in groups.items()
        ]
    )
