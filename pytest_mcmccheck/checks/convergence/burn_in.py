"""Transients at either end of the run: burn-in left in, and an unfilled or diverging end."""

import math
from dataclasses import replace

import numpy as np

from ...core.findings import Finding
from ...core.parameters import Array
from ...draws.blockwise import map_blocks
from ...draws.diagnostics import MIN_DRAW_COUNT, Diagnostics
from ...stats.diagnostics import compute_diagnostics
from ...stats.multiplicity import adjust_bonferroni
from ...stats.rhat import compute_disagreement_p_value
from ...stats.transient import InitialTransient, score_initial_transient
from .analysis import get_names, select_top_indices

MAX_TESTED_QUANTITIES = 16
TRANSIENT_ALPHA = 1e-4
# A transient matters once it moves a mean or an sd by this many of its standard errors.
MIN_BIAS_Z_SCORE = 1.5
# A transient lasts longer than it is detectable.
DISCARD_SAFETY_FACTOR = 2


def detect_burn_in(table: Diagnostics, rhat: float) -> Finding | None:
    """A start that stationary chains would not show, and that biases a mean or an sd."""
    draws = table.draws
    finding = _detect_transient("burn_in", table, rhat, np.s_[:])
    if finding is None:
        return None
    length = finding.details["length"]
    return replace(
        finding,
        suggestions={"discard": draws.discard + length * draws.thin},
        details={
            **finding.details,
            "is_ensemble": draws.is_ensemble,
            "is_half_of_run": length == draws.n_draws // 2,
        },
    )


def detect_final_transient(table: Diagnostics, rhat: float) -> Finding | None:
    """The same test in reverse. R-hat and ESS use ranks, so they miss a few extreme draws."""
    return _detect_transient("final_transient", table, rhat, np.s_[::-1])


def _detect_transient(code: str, table: Diagnostics, rhat: float, order: slice) -> Finding | None:
    """A transient at the start of the draws, taken in this ``order``."""
    draws = table.draws
    if draws.n_draws < 4 * MIN_DRAW_COUNT:
        return None

    def score_block(series: Array) -> dict[str, Array]:
        return {"score": score_initial_transient(series[..., order])}

    def test_block(series: Array) -> dict[str, Array]:
        return {"p_value": InitialTransient(series[..., order], draws.walkers).compute_p_values()}

    indices = np.flatnonzero(~table.constant)
    if len(indices) > MAX_TESTED_QUANTITIES:
        scores = map_blocks(draws, score_block)["score"]
        indices = select_top_indices(table, scores, MAX_TESTED_QUANTITIES)
    p_values = map_blocks(draws, test_block, indices)["p_value"]
    p_values = adjust_bonferroni(p_values, len(table.names))
    is_rejected = p_values < TRANSIENT_ALPHA
    if not is_rejected.any():
        return None
    indices, p_values = indices[is_rejected], p_values[is_rejected]
    series = draws.series(indices)[..., order]
    transient = InitialTransient(series, draws.walkers)
    length = _round_up(DISCARD_SAFETY_FACTOR * int(transient.estimate_lengths().max()))
    length = min(length, draws.n_draws // 2)
    mean_shifts, sd_ratios, z_scores = transient.compute_bias(length)
    if not (z_scores > MIN_BIAS_Z_SCORE).any():
        return None
    if (table.rhat[indices] > rhat).any() and _has_disagreement(
        series[..., length:], draws.walkers
    ):
        return None  # No discard fixes that, and the R-hat threshold reports it.
    ranking = np.argsort(-z_scores)
    return Finding(
        code,
        get_names(table, indices[ranking]),
        effect_size=float(mean_shifts[ranking[0]]),
        p_value=float(p_values[ranking[0]]),
        details={"length": length, "biases": np.c_[mean_shifts, sd_ratios][ranking].tolist()},
    )


def _has_disagreement(series: Array, walkers: int) -> bool:
    rhat = compute_diagnostics(series, walkers)["rhat"]
    return bool((compute_disagreement_p_value(series, rhat, walkers) < TRANSIENT_ALPHA).any())


def _round_up(count: int) -> int:
    """Round up to two significant digits, the second of them 0 or 5."""
    unit = max(1, 5 * 10 ** (len(str(count)) - 2))
    return int(math.ceil(count / unit) * unit)
