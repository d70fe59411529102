"""Tables with the chain number in each column name, as R writes arrays and lists of chains."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from ....core.errors import InputError
from ....core.formatting import format_names
from ....core.parameters import Array

_CHAIN_TAG = r"(?P<axis>chain|walker)[ ._:]?(?P<number>\d+)"
TAGGED_NAMES = (
    re.compile(rf"{_CHAIN_TAG}[ ._:](?P<name>.+)", re.I),
    re.compile(rf"(?P<name>.+?)(?:[._:]| \(?|\[){_CHAIN_TAG}[)\]]?", re.I),
)
# R's make.names puts an X before a digit, so "1.mu" becomes "X1.mu".
NUMBERED_NAME = re.compile(r"(?P<prefix>X?(?P<number>\d+))\.(?P<name>\D.*)", re.I)
# make.names also turns "m[1, 2]" into "m.1..2.".
MANGLED_ELEMENT = re.compile(r"(.+?)\.(\d+(?:\.\.?\d+)*)\.")

# The column name for each (chain number, quantity).
type Layout = dict[tuple[int, str], str]


def find_wide_layout(names: Collection[str], source_name: str) -> tuple[str, Layout] | None:
    """Return the axis ("chain" or "walker") and the layout, if ``names`` span several chains."""
    matches = [
        match
        for name in names
        if (match := TAGGED_NAMES[0].fullmatch(name) or TAGGED_NAMES[1].fullmatch(name))
    ]
    axes = {match["axis"].lower() for match in matches}
    matches = matches or _match_numbered_names(names)
    numbers = sorted({int(match["number"]) for match in matches})
    if len(numbers) < 2:
        return None
    layout = {(int(match["number"]), _unmangle(match["name"])): match.string for match in matches}
    quantities = dict.fromkeys(quantity for _, quantity in layout)
    missing = [
        f"{quantity!r} of chain {number}"
        for number in numbers
        for quantity in quantities
        if (number, quantity) not in layout
    ]
    if missing:
        raise build_layout_error(layout, source_name, f"it lacks {format_names(missing)}")
    if len(layout) < len(matches) or len(axes) > 1:
        raise build_layout_error(layout, source_name, "their spellings differ")
    if not axes and numbers != list(range(min(numbers[0], 1), numbers[-1] + 1)):
        raise build_layout_error(layout, source_name, f"the numbers are {format_names(numbers)}")
    return axes.pop() if axes else "chain", layout


def stack_chains(columns: Mapping[str, Array], layout: Layout) -> dict[str, Array]:
    """Return a column for each quantity in ``layout``, with the chains concatenated in order."""
    parts = defaultdict(list)
    for number, quantity in sorted(layout, key=lambda key: key[0]):
        parts[quantity].append(columns[layout[number, quantity]])
    return {quantity: np.concatenate(chains) for quantity, chains in parts.items()}


def build_layout_error(layout: Layout, source_name: str, reason: str) -> InputError:
    """Return the error for a partial or ambiguous ``layout``."""
    return InputError(
        f"{source_name} seems to have chain numbers in its column names "
        f"({format_names([*layout.values()])}), but {reason}. Give every chain the same "
        "columns, named like chain1.mu, or rename the columns if the numbers are not chains."
    )


def _match_numbered_names(names: Collection[str]) -> list[re.Match[str]]:
    # Beside a predictor X1, the name X1.X3 is an interaction.
    matches = [
        match
        for name in names
        if (match := NUMBERED_NAME.fullmatch(name)) and match["prefix"] not in names
    ]
    # X1.age and X2.income share no quantity, so they are not two chains.
    counts = Counter(match["name"] for match in matches)
    return matches if len(counts) < len(matches) else []


def _unmangle(name: str) -> str:
    match = MANGLED_ELEMENT.fullmatch(name)
    return f"{match[1]}[{match[2].replace('..', ', ').replace('.', ',')}]" if match else name
