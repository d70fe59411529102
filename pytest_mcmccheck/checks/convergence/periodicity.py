"""Autocorrelation peaks at a distant lag, which lie beyond the sum that gives the ESS."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.findings import Finding
from ...core.parameters import Array
from ...draws.blockwise import map_blocks
from ...draws.diagnostics import Diagnostics
from ...stats.autocorrelation import find_autocorrelation_peak
from ...stats.diagnostics import rescale_series
from ...stats.periodicity import compute_batch_diagnostics, is_damped_oscillation
from .analysis import select_spaced_indices

# A peak must exceed all shorter lags by this much, and by this z-score.
MIN_PEAK_EXCESS, MIN_PEAK_Z_SCORE = 0.1, 8
MAX_ROW_COUNT = 4
# An oscillation is short, so this many draws of a chain show it.
MAX_OSCILLATION_DRAWS = 20_000


class _Peak(NamedTuple):
    column: int
    period: int
    correlation: float
    is_damped: bool


def detect_periodicity(table: Diagnostics) -> Finding | None:
    """Interleaved chains, a periodic kernel or a repeating run; not a damped oscillation."""
    peak = next((x for x in _iter_peaks(table, table.draws.n_draws) if not x.is_damped), None)
    if peak is None:
        return None
    values, period = table.draws.series([peak.column])[0, 0], peak.period
    is_repeated = np.array_equal(values[-period:], values[-2 * period : -period])
    return Finding(
        "repeated_draws" if is_repeated else "interleaved_chains",
        (table.names[peak.column],),
        effect_size=peak.correlation,
        suggestions={} if is_repeated else {"axes": ("draw", "walker")},
        details={"period": period},
    )


def correct_oscillating_ess(table: Diagnostics) -> Diagnostics:
    """The table with each ESS lowered to its batch estimate, if the chains oscillate."""
    peaks = () if table.draws.is_ensemble else _iter_peaks(table, MAX_OSCILLATION_DRAWS)
    if (peak := next((x for x in peaks if x.is_damped), None)) is None:
        return table
    sizes = map_blocks(
        table.draws, lambda x: compute_batch_diagnostics(rescale_series(x)[0], peak.period)
    )
    bulk, tail = (np.where(table.constant, np.nan, sizes[x]) for x in ("ess_bulk", "ess_tail"))
    bulk, tail = np.fmin(table.ess_bulk, bulk), np.fmin(table.ess_tail, tail)
    return replace(table, ess_bulk=bulk, ess_tail=tail, tau=table.tau * table.ess_bulk / bulk)


def _iter_peaks(table: Diagnostics, max_draw_count: int) -> Iterator[_Peak]:
    """The significant peaks of a few quantities, the strongest first."""
    draws, indices = table.draws, select_spaced_indices(table)
    selection = np.s_[:, :MAX_ROW_COUNT, :max_draw_count]

    def find_block_peaks(series: Array) -> dict[str, Array]:
        lag, correlation, excess = find_autocorrelation_peak(rescale_series(series[selection])[0])
        return {"lag": lag, "correlation": correlation, "excess": excess}

    lags, correlations, excesses = map_blocks(draws, find_block_peaks, indices).values()
    row_count = 1 if draws.is_ensemble else min(draws.n_chains, MAX_ROW_COUNT)
    pair_counts = row_count * (min(draws.n_draws, max_draw_count) - lags)
    thresholds = np.maximum(MIN_PEAK_EXCESS, MIN_PEAK_Z_SCORE / np.sqrt(pair_counts))
    for rank in np.argsort(-excesses, kind="stable"):
        # Geyer's estimator sums lags in pairs, so it allows for a peak at lag 2.
        if excesses[rank] > thresholds[rank] and (period := int(lags[rank])) > 2:
            (values,), _ = rescale_series(draws.series(indices[[rank]])[selection])
            is_damped = is_damped_oscillation(values, period)
            yield _Peak(int(indices[rank]), period, float(correlations[rank]), is_damped)
