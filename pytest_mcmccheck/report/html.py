"""The HTML report: one file that needs no network and runs no script."""

import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from importlib.resources import files
from typing import Any

from ..core.extras import require_module
from .entries import Entry, Status
from .images import is_notice
from .tracebacks import format_seed_line

# In a longer report, only the failures start expanded.
MAX_EXPANDED_ENTRIES = 30
MAX_LISTED_ITEMS = 12
# In the order of the report.
COLOUR_BY_STATUS = {
    Status.FAILED: "red",
    Status.ERROR: "red",
    Status.INCONCLUSIVE: "orange",
    Status.PASSED: "green",
    Status.EXPECTED: "grey",
    Status.CAUGHT: "grey",
    Status.SKIPPED: "grey",
}
LIBRARIES = (
    *("pytest-mcmccheck", "pytest", "numpy", "scipy", "hypothesis", "arviz", "emcee", "zeus-mcmc"),
    *("pymc", "pytensor", "nutpie", "jax", "numpyro", "blackjax", "cmdstanpy"),
)


def render_html(
    entries: Sequence[Entry], *, title: str, conclusion: str, footnotes: Sequence[str]
) -> str:
    """The report's text, with the failures first.

    Args:
        entries: The checks of the run, in any order.
        title: The page's heading.
        conclusion: One line on what the run does and does not show.
        footnotes: Further lines on the whole run.
    """
    require_module("jinja2", "report", "the HTML report")
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "format_value": _format_value,
        "colour": COLOUR_BY_STATUS.get,
        "seed_line": format_seed_line,
    }
    environment.tests["notice"] = is_notice
    template = files("pytest_mcmccheck.report").joinpath("report.html.jinja")
    entries = sorted(entries, key=_get_sort_key)
    page = environment.from_string(template.read_text(encoding="utf-8")).render(
        entries=entries,
        failure_count=sum(entry.status.is_failure for entry in entries),
        status_counts=Counter(entry.status for entry in entries),
        is_long=len(entries) > MAX_EXPANDED_ENTRIES,
        title=title,
        conclusion=conclusion,
        footnotes=footnotes,
        versions=_get_versions(),
    )
    # A name derived from a file name can hold lone surrogates, which UTF-8 cannot encode.
    return page.encode(errors="backslashreplace").decode()


def _get_sort_key(entry: Entry) -> tuple[Any, ...]:
    """By status, then as in the terminal, so that the order of the run does not matter."""
    owner = entry.subject is None, entry.bundled, entry.subject or entry.test
    return list(COLOUR_BY_STATUS).index(entry.status), owner, entry.check_index


def _get_versions() -> dict[str, str]:
    versions = {"Python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _format_value(value: Any) -> str:
    """A number in a few digits, or the first few items of a collection."""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    if isinstance(value, Mapping):
        items = [f"{key} {_format_item(item)}" for key, item in [*value.items()][:MAX_LISTED_ITEMS]]
    elif isinstance(value, list | tuple):
        items = [_format_item(item) for item in value[:MAX_LISTED_ITEMS]]
    else:
        return f"{value:,}" if type(value) is int else str(value)
    separator = "\n" if any(item.endswith(")") for item in items) else ", "
    if len(value) > MAX_LISTED_ITEMS:
        items.append(f"and {len(value) - MAX_LISTED_ITEMS:,} more")
    return separator.join(items) or "none"


def _format_item(value: Any) -> str:
    text = _format_value(value)
    return f"({text})" if isinstance(value, Mapping | list | tuple) else text
