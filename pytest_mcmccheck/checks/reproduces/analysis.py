"""Test statistics of the data and of their replicates, with joint predictive intervals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from ...core.callbacks import call_user_function
from ...core.errors import InputError
from ...core.parameters import Array, as_real_array
from ...stats.diagnostics import rescale_series
from ...stats.min_p_adjustment import compute_min_count_cdf, count_tail_values
from ...stats.rounding import Grid, estimate_unmodelled_grid
from ..shared.likelihood import iter_column_blocks

# Maps data sets shaped (sets, points) to one number for each.
type Statistic = Callable[[Array], Array]

# Sums of the same values in another order differ by less than this relative tolerance.
TIE_RTOL = 1e-13


def compute_sds(datasets: Array) -> Array:
    """Each data set's sd, without overflow or underflow."""
    scaled, exponent = rescale_series(datasets.astype(float)[:, None])
    return np.ldexp(scaled.std(axis=(1, 2)), exponent)


BUILT_IN: dict[str, Statistic] = {
    "mean": lambda datasets: datasets.mean(axis=1, dtype=float),
    "spread": compute_sds,
    "minimum": lambda datasets: datasets.min(axis=1),
    "maximum": lambda datasets: datasets.max(axis=1),
    "zeros": lambda datasets: (datasets == 0).mean(axis=1),
}


class PredictiveStatistic(NamedTuple):
    """A statistic of the data, its replicates' median and interval, and its adjusted p-value."""

    observed: float
    median: float
    lower: float
    upper: float
    p: float

    @property
    def is_too_high(self) -> bool:
        return self.observed > self.upper


@dataclass(frozen=True, eq=False)
class Analysis:
    """The statistics of the data among those of the replicates.

    Attributes:
        statistics: The summary of each statistic, in the order of the columns of ``table``.
        table: The value of each statistic: a row for the data, then one for each replicate.
        tail_counts: For each statistic, how many rows are at least as extreme as the data.
        critical_count: A statistic is outside its interval if its tail count is this or less.
        rounded_names: The statistics that come from replicates rounded to the grid of the data.
    """

    statistics: dict[str, PredictiveStatistic]
    table: Array
    tail_counts: dict[str, int]
    critical_count: int
    rounded_names: tuple[str, ...] = ()

    def sort_statistics(self) -> dict[str, PredictiveStatistic]:
        """The statistics, the most extreme first."""
        return dict(sorted(self.statistics.items(), key=lambda item: self.tail_counts[item[0]]))


def resolve_statistics(statistics: Any) -> dict[str, Statistic]:
    """The built-in statistics, or those of them that are named, and then the user's own."""
    if statistics is None:
        return BUILT_IN
    if isinstance(statistics, Mapping):
        return BUILT_IN | {
            str(key): partial(_apply_by_row, key, f) for key, f in statistics.items()
        }
    built_in: dict[str, Statistic] = {}
    custom: dict[str, Statistic] = {}
    items = statistics if isinstance(statistics, list | tuple) else [statistics]
    for index, item in enumerate(items):
        if callable(item):
            name = getattr(item, "__name__", "")
            if not name.isidentifier() or name in custom or name in BUILT_IN:
                name = f"statistics[{index}]"
            custom[name] = partial(_apply_by_row, name, item)
        elif isinstance(item, str) and item in BUILT_IN:
            built_in[item] = BUILT_IN[item]
        else:
            raise InputError(
                f"statistics takes functions of one data set and the names {', '.join(BUILT_IN)}, "
                f"not {item!r}"
            )
    return (built_in or BUILT_IN) | custom


def _apply_by_row(name: object, function: Callable[[Array], Any], datasets: Array) -> Array:
    label = f"the statistic {name!r}"
    outputs = [call_user_function(label, function, row.copy()) for row in datasets]
    values = as_real_array(outputs, f"what {label} returned")
    if values.size != len(datasets):
        raise InputError(f"{label} must return one number, not shape {values.shape[1:]}")
    return values.ravel()


def analyze_statistics(
    functions: Mapping[str, Statistic], observed: Array, predictive: Array, level: float
) -> Analysis:
    """Rank each statistic, with the narrowest intervals that jointly hold ``level`` of the rows.

    If rounded data fail against continuous replicates, those are rounded too. A fitted scale may
    already include the rounding error, so each statistic takes the version that fits it better.
    """
    table = _compute_table(functions, observed, predictive)
    analysis = _rank_statistics([*functions], table, level)
    is_rejected = min(analysis.tail_counts.values()) <= analysis.critical_count
    if not is_rejected or not (grid := estimate_unmodelled_grid(observed, predictive)):
        return analysis
    rounded_table = _compute_table(functions, observed, predictive, grid)
    use_rounded = count_tail_values(rounded_table)[0] >= [*analysis.tail_counts.values()]
    analysis = _rank_statistics([*functions], np.where(use_rounded, rounded_table, table), level)
    return replace(analysis, rounded_names=tuple(compress(functions, use_rounded)))


def _compute_table(
    functions: Mapping[str, Statistic], observed: Array, predictive: Array, grid: Grid | None = None
) -> Array:
    """Each statistic of the data, and then of each replicate after rounding to ``grid``."""
    draw_count, point_count = predictive.shape
    blocks = (predictive[rows] for rows in iter_column_blocks(point_count, draw_count))
    if grid:
        blocks = (grid.round_values(block).astype(block.dtype) for block in blocks)
    with np.errstate(all="ignore"):
        values = [
            np.column_stack([function(block) for function in functions.values()])
            for block in chain([observed[None]], blocks)
        ]
    table = np.concatenate(values, dtype=float)
    for column, name in zip(table.T, functions, strict=True):
        if not np.isfinite(column).all():
            row = int(np.isfinite(column).argmin())
            location = f"draw {row - 1}" if row else "the observed data"
            raise InputError(f"the statistic {name!r} is {column[row]} for {location}")
        column[np.isclose(column, column[0], rtol=TIE_RTOL, atol=0)] = column[0]
    return table


def _rank_statistics(names: list[str], table: Array, level: float) -> Analysis:
    counts, draw_count = count_tail_values(table), len(table) - 1
    p_values = compute_min_count_cdf(counts)
    is_significant = p_values.round(12) <= round(1 - level, 12)
    critical_count = min(int(np.count_nonzero(is_significant)) - 1, draw_count)
    ranks = [draw_count // 2, critical_count - 1, -critical_count]
    summaries = np.array([table[0], *np.sort(table[1:], axis=0)[ranks], p_values[counts[0]]])
    statistics = dict(zip(names, map(PredictiveStatistic._make, summaries.T.tolist()), strict=True))
    tail_counts = dict(zip(names, counts[0].tolist(), strict=True))
    return Analysis(statistics, table, tail_counts, critical_count)
