"""A reproducible choice among values, and a base class whose repr is short code."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

from hypothesis import strategies as st

from ..core.errors import InputError


def choose_from[Option](options: Sequence[Option]) -> st.SearchStrategy[Option]:
    """One of the options, shrinking towards the first.

    It is built from booleans. Hypothesis mixes constants from whatever modules are imported into
    its numbers, ``sampled_from`` included, and caches them on disk. A seed would then give other
    examples to a test run alone than to the same test in a suite.
    """
    if not options:
        raise InputError("a strategy needs at least one value to choose from")
    if len(options) == 1:
        return st.just(options[0])
    half = len(options) // 2
    first_half, second_half = choose_from(options[:half]), choose_from(options[half:])
    return st.booleans().flatmap(lambda is_second: second_half if is_second else first_half)


@dataclass(frozen=True, repr=False)
class Recipe:
    """A value whose repr is the code that constructs it, without default arguments."""

    def __repr__(self) -> str:
        arguments = (
            f"{field.name}={getattr(self, field.name)!r}"
            for field in fields(self)
            if getattr(self, field.name) != field.default
        )
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _repr_pretty_(self, printer: object, cycle: bool) -> None:
        # Hypothesis would otherwise print every field of a dataclass.
        printer.text(repr(self))  # type: ignore[attr-defined]
