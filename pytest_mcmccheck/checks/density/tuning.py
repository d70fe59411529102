"""The directions and step sizes of the continuous moves, from the pilot draws."""

from dataclasses import replace

import numpy as np

from ...core.parameters import Array
from ...stats.coordinates import Coordinates
from ...stats.directions import MAX_Z, SampleSubspace
from ...stats.probes import SIGNS
from .log_density import LogDensity
from .moves import ContinuousMoves, Flows, Kind, Translations
from .sample import ContinuousSpace, Sample

TUNING_ROUND_COUNT = 10
TUNING_FRACTION = 0.05
MIN_TUNING_DRAWS, MAX_TUNING_DRAWS = 3, 25
# A step should be one sd of the density along its direction, and is tuned until it is below this.
MAX_STEP_SDS = 2
BOUNDARY_SHRINKAGE = 0.4
# A column that no translation moves by this many sd gets a flow, if that moves it so much further.
MIN_TRANSLATION_LENGTH, MIN_FLOW_GAIN = 0.35, 1.5
CALLS_PER_FLOW = 1000


def tune_translations(
    density: LogDensity,
    sample: Sample,
    space: ContinuousSpace,
    calls: int,
) -> list[Translations]:
    """A marginal and a conditional direction for each tested column, within the free columns."""
    free_columns, subspace, tested_columns = space
    indices = np.searchsorted(free_columns, tested_columns)
    methods = {Kind.MARGINAL: subspace.compute_marginal_steps}
    if len(free_columns) > 1:
        methods[Kind.CONDITIONAL] = subspace.compute_conditional_steps
    count = TUNING_FRACTION * calls / 2 / len(methods) / len(indices)
    translations = []
    for kind, compute_steps in methods.items():
        steps = np.zeros((len(indices), sample.points.shape[1]))
        steps[:, free_columns] = compute_steps(indices) * sample.scale[free_columns]
        moves = Translations(
            kind=kind,
            columns=tested_columns,
            lengths=np.ones(len(indices)),
            steps=steps,
            is_fitted=len(methods) > 1 and (kind == Kind.MARGINAL or not subspace.has_enough_draws),
            location=sample.location[tested_columns],
            scale=sample.scale[tested_columns],
        )
        _tune_lengths(
            density, sample.pilot, moves, int(np.clip(count, MIN_TUNING_DRAWS, MAX_TUNING_DRAWS))
        )
        translations.append(moves)
    return translations


def select_slow_columns(translations: list[Translations], calls: int) -> tuple[Array, Array]:
    """The columns that translations move least, as many as can get a flow, and how far."""
    lengths = np.max([moves.lengths for moves in translations], axis=0)
    order = np.argsort(lengths)[: calls // CALLS_PER_FLOW]
    order = order[lengths[order] < MIN_TRANSLATION_LENGTH]
    return translations[0].columns[order], lengths[order]


def tune_flows(
    density: LogDensity,
    sample: Sample,
    space: ContinuousSpace,
    coordinates: Coordinates,
    slow_columns: Array,
    translation_lengths: Array,
) -> Flows:
    """For each slow column, the candidate flow that allows the longest step, if it is a gain."""
    free_columns, subspace, _ = space
    z = np.nan_to_num(coordinates.to_z(sample.pilot[:, free_columns]))
    ends = [span.stop for span in sample.layout.columns.values()]
    variables = np.unique(np.searchsorted(ends, free_columns, "right"), return_inverse=True)[1]
    fields = np.array(
        [
            _fit_candidate_fields(z, index, variables, subspace)
            for index in np.searchsorted(free_columns, slow_columns)
        ]
    )
    candidate_count = fields.shape[1]
    shifts, rates = fields.reshape(-1, 2, len(free_columns)).transpose(1, 0, 2)
    flows = Flows(
        kind=Kind.FLOW,
        columns=np.repeat(slow_columns, candidate_count),
        lengths=np.ones(len(shifts)),
        space=space,
        coordinates=coordinates,
        shifts=shifts,
        rates=rates,
    )
    _tune_lengths(density, sample.pilot, flows, MAX_TUNING_DRAWS)
    lengths = flows.lengths.reshape(-1, candidate_count)
    best = np.arange(len(lengths)) * candidate_count + lengths.argmax(axis=1)
    best = best[flows.lengths[best] > MIN_FLOW_GAIN * translation_lengths]
    names = ("columns", "lengths", "shifts", "rates")
    return replace(flows, **{name: getattr(flows, name)[best] for name in names})


def _fit_candidate_fields(
    z: Array, index: int, variables: Array, subspace: SampleSubspace
) -> list[tuple[Array, Array]]:
    """The shifts and rates that carry the other columns along with the column at ``index``.

    Given that column's t, each other is modelled as a + b·t + exp(rate·t)·noise. The candidates
    share the rate within each variable, fit it for each column, or leave the others still.
    """
    t = np.clip(z[:, index], -MAX_Z, MAX_Z)
    centred = t - t.mean()

    def fit_lines(weights: Array) -> tuple[Array, Array]:
        total = weights.sum(axis=0)
        t_mean, z_mean = t @ weights / total, (weights * z).sum(axis=0) / total
        deviations = weights * (t[:, None] - t_mean)
        slopes = (deviations * z).sum(axis=0) / (t @ deviations)
        return z_mean - slopes * t_mean, slopes

    def create_field(rates: Array) -> tuple[Array, Array]:
        rates = subspace.equalize_rates(np.where(is_other, rates, 0))
        intercepts, slopes = fit_lines(np.exp(-2 * np.outer(t, rates)))
        return subspace.project(slopes - rates * intercepts), rates

    is_other = np.arange(z.shape[1]) != index
    residuals, rates = z, np.zeros(z.shape[1])
    with np.errstate(all="ignore"):
        for _ in range(2):
            magnitudes = np.abs(residuals)
            # The offset keeps a residual near zero from dominating the logs.
            offsets = 0.1 * np.median(magnitudes * np.exp(-np.outer(t, rates)), axis=0)
            logs = np.log(magnitudes + offsets * np.exp(np.outer(t, rates)))
            rates = (
                np.nan_to_num(centred @ logs / (centred @ centred), posinf=0, neginf=0) * is_other
            )
            intercepts, slopes = fit_lines(np.exp(-2 * np.outer(t, rates)))
            residuals = z - intercepts - np.outer(t, slopes)
        means = np.bincount(variables, rates) / np.maximum(np.bincount(variables, is_other), 1)
        fields = np.nan_to_num([create_field(means[variables]), create_field(rates)])
    alone = subspace.compute_conditional_steps(np.array([index]))[0], np.zeros(z.shape[1])
    # The tested column must move at unit speed, so it cannot be one that is scaled.
    return [
        (shifts / shifts[index], rates / shifts[index])
        if shifts[index] > 0 and not rates[index]
        else alone
        for shifts, rates in fields
    ] + [alone]


def _tune_lengths(
    density: LogDensity, pilot: Array, moves: ContinuousMoves, draw_count: int
) -> None:
    """Shorten each step until the log density curves over it as a normal's does over 1 sd."""
    starts = pilot[np.linspace(0, len(pilot) - 1, 4 * MAX_TUNING_DRAWS).astype(np.intp)]
    start_values = density.evaluate_probes(starts)
    valid_rows = np.flatnonzero(np.isfinite(start_values))
    lengths, untuned = moves.lengths, np.arange(len(moves))
    for round_index in range(TUNING_ROUND_COUNT if len(valid_rows) else 0):
        indices = np.repeat(untuned, draw_count)
        offsets = np.arange(len(indices)) % draw_count * len(valid_rows) // draw_count
        rows = valid_rows[(indices + round_index + offsets) % len(valid_rows)]
        values = moves.evaluate_moves(density, starts, rows, indices, SIGNS * lengths[indices])
        second_differences = np.abs((values - start_values[rows]).sum(axis=0))
        curvature = np.median(second_differences.reshape(-1, draw_count), axis=1)
        factors = np.where(
            np.isinf(curvature), BOUNDARY_SHRINKAGE, np.maximum(curvature, 1) ** -0.5
        )
        # Far from a quadratic, the curvature overstates the shrinkage that is needed.
        lengths[untuned] *= np.maximum(factors, 0.05)
        untuned = untuned[curvature > MAX_STEP_SDS**2]
        if not len(untuned):
            break
