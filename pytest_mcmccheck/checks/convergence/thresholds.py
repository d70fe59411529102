"""The thresholds for R-hat, ESS and an ensemble's length, and the diagnosis of a failed one."""

import math
from typing import Any

import numpy as np

from ...core.findings import Finding, Severity
from ...core.formatting import MAX_LISTED_ROWS
from ...core.parameters import Array
from ...draws.container import Draws
from ...draws.diagnostics import Diagnostics
from ...stats.diagnostics import rescale_series
from ...stats.multiplicity import adjust_bonferroni
from ...stats.ranks import compute_normal_scores
from ...stats.rhat import compute_disagreement_p_value, compute_ess_for_rhat, compute_rhat_p_value
from .analysis import compute_min_ess, get_names, select_top_indices

MIN_AUTOCORRELATION_TIMES = 50
DISAGREEMENT_ALPHA = 1e-4
# A pass gets a warning if another seed fails with this probability, or within this factor of a
# threshold. Suggestions aim past the thresholds by the same factor.
MAX_RERUN_FAILURE_PROBABILITY, SAFETY_FACTOR = 0.02, 1.5
# Above this R-hat the chains barely overlap, and the ESS estimate is unreliable.
UNMIXED_RHAT = 1.5


def count_autocorrelation_times(table: Diagnostics) -> Array:
    """The length of the run in each quantity's autocorrelation times.

    emcee's rule counts the whole run, so discarding burn-in must not break it. The estimate of the
    time rests on the kept draws, so the discarded ones count only up to half their number.
    """
    draws = table.draws
    return (draws.n_draws + min(draws.discard / draws.thin, draws.n_draws / 2)) / table.tau


def check_thresholds(table: Diagnostics, rhat: float, ess: float) -> Finding | None:
    """The quantities that fail a threshold, and whether a longer run would fix them."""
    draws, min_ess = table.draws, compute_min_ess(table)
    is_short_ensemble = draws.is_ensemble & (
        count_autocorrelation_times(table) < MIN_AUTOCORRELATION_TIMES
    )
    is_too_short = is_short_ensemble | (min_ess < ess)
    is_failing = is_too_short | (table.rhat > rhat)
    if not is_failing.any():
        return None
    if finding := detect_disagreement(table, rhat):
        return finding
    indices = select_top_indices(table, np.where(is_failing, 1 / min_ess, 0), int(is_failing.sum()))
    if is_short_ensemble.any():
        code, worst_value = "short_ensemble", np.nanmin(count_autocorrelation_times(table))
    elif is_too_short.any():
        code, worst_value = "low_ess", min_ess.min()
    else:
        code, worst_value = "high_rhat", np.nanmax(table.rhat)
    return Finding(
        code,
        get_names(table, indices),
        severity=Severity.FAILURE if is_too_short.any() else Severity.INCONCLUSIVE,
        effect_size=float(worst_value),
        suggestions={"run_longer": _compute_length_factor(table, rhat, ess)},
        details={
            **_get_table_details(table, indices, rhat),
            "ess": ess,
            "is_ensemble": draws.is_ensemble,
            "has_discard": draws.discard > 0,
            "is_unmixed": bool((table.rhat > UNMIXED_RHAT).any()),
        },
    )


def detect_disagreement(table: Diagnostics, rhat: float) -> Finding | None:
    """An R-hat above ``rhat`` that the autocorrelation within the half-chains cannot explain."""
    draws = table.draws
    if not (failing_count := int(np.count_nonzero(table.rhat > rhat))):
        return None
    indices = select_top_indices(table, table.rhat, failing_count)
    tested_indices = indices[:MAX_LISTED_ROWS]
    series, _ = rescale_series(draws.series(tested_indices))
    p_values = compute_disagreement_p_value(series, table.rhat[tested_indices], draws.walkers)
    p_values = adjust_bonferroni(p_values, len(table.names))
    if not (is_rejected := p_values < DISAGREEMENT_ALPHA).any():
        return None
    first = int(is_rejected.argmax())
    indices = np.r_[indices[first], np.delete(indices, first)]
    return Finding(
        "chain_disagreement",
        get_names(table, indices),
        effect_size=float(table.rhat[indices[0]]),
        p_value=float(p_values[first]),
        details={
            **_get_table_details(table, indices, rhat),
            "is_single_run": draws.n_chains == draws.walkers,
            "is_ensemble": draws.is_ensemble,
            "outlier": _find_outlier_chain(draws, series[first]),
        },
    )


def warn_near_threshold(table: Diagnostics, rhat: float, ess: float) -> list[Finding]:
    """A warning if the draws pass, but a run with another seed could fail a threshold."""
    draws, min_ess = table.draws, compute_min_ess(table).min()
    time_count = np.nanmin(count_autocorrelation_times(table)) if draws.is_ensemble else np.inf
    rhat_p_values = compute_rhat_p_value(
        rhat, table.ess_bulk, draws.n_chains // draws.walkers, draws.n_draws * draws.walkers
    )
    if min_ess < SAFETY_FACTOR * ess:
        criterion = "ess"
    elif time_count < SAFETY_FACTOR * MIN_AUTOCORRELATION_TIMES:
        criterion = "length"
    elif np.nansum(rhat_p_values) > MAX_RERUN_FAILURE_PROBABILITY:
        criterion = "rhat"
    else:
        return []
    return [
        Finding(
            "near_threshold",
            severity=Severity.WARNING,
            suggestions={"run_longer": _compute_length_factor(table, rhat, ess)},
            details={"criterion": criterion, "min_ess": min_ess, "ess": ess, "rhat": rhat},
        )
    ]


def _compute_length_factor(table: Diagnostics, rhat: float, ess: float) -> int:
    """The factor on the run's length that would meet every threshold with a margin."""
    draws = table.draws
    chain_count = draws.n_chains // draws.walkers
    min_bulk_ess = float(np.fmin.reduce(table.ess_bulk, initial=draws.n_chains * draws.n_draws))
    # Only the quantities whose ESS is near the minimum are likely to exceed the R-hat threshold.
    slow_count = max(1, int(np.count_nonzero(table.ess_bulk < 2 * min_bulk_ess)))
    probability = MAX_RERUN_FAILURE_PROBABILITY / 2 / slow_count
    factors = [
        SAFETY_FACTOR * ess / compute_min_ess(table).min(),
        compute_ess_for_rhat(rhat, probability, chain_count) / min_bulk_ess,
    ]
    if draws.is_ensemble:
        required_length = SAFETY_FACTOR * MIN_AUTOCORRELATION_TIMES * np.nanmax(table.tau)
        factors.append(required_length / draws.n_draws)
    return max(2, math.ceil(max(factors)))


def _get_table_details(table: Diagnostics, indices: Array, rhat: float) -> dict[str, Any]:
    columns = np.c_[table.rhat, table.ess_bulk, table.ess_tail, table.tau]
    diagnostics = columns[indices[:MAX_LISTED_ROWS]].tolist()
    return {"diagnostics": diagnostics, "quantity_count": len(table.names), "rhat": rhat}


def _find_outlier_chain(draws: Draws, values: Array) -> tuple[int, str, bool] | None:
    """The chain that differs most, in its "mean" or "sd", and whether that is too high.

    ``None`` if the two halves of the run differ by more than any chain does.
    """
    scores = compute_normal_scores(values[None])[0]
    chains = scores.reshape(-1, draws.walkers * draws.n_draws)
    means, sds = chains.mean(axis=1), chains.std(axis=1)
    early, late = np.split(scores, [draws.n_draws // 2], axis=1)
    drift = max(abs(early.mean() - late.mean()), abs(early.std() - late.std()))
    deviations = np.array([means - np.median(means), sds - np.median(sds)])
    if drift > np.abs(deviations).max():
        return None
    moment, chain = np.unravel_index(np.abs(deviations).argmax(), deviations.shape)
    return int(chain), ("mean", "sd")[moment], bool(deviations[moment, chain] > 0)
