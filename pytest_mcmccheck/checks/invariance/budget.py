"""How many transitions a kernel gets before the first decision."""

import math
from dataclasses import dataclass

from ...core.model import Model
from ...core.parameters import Array
from .cost import measure_transition_cost

# The range of the default budget. Within it, a kernel updates at most a fixed number of values.
MIN_DEFAULT_BUDGET, MAX_DEFAULT_BUDGET, MAX_UPDATED_VALUES = 20_000, 400_000, 3_000_000
# An error in the interaction of walkers has only a small effect on each pair.
MAX_UPDATED_ENSEMBLE_VALUES = 10_000_000
# The default budget of an unbatched kernel doubles within this limit, which takes 5 to 10 s.
MAX_OPERATIONS = 10_000_000
# The minimum detectable effect, in sds, above which the default budget grows and a pass warns.
TARGET_EFFECT = 0.25
# The limit of that growth.
SLOW_KERNEL_BUDGET = 160_000
# The limit of the growth towards min_effect, in default budgets; and that for a value under 1 sd.
MAX_GROWTH, MAX_STRICT_GROWTH = 8, 50


@dataclass(frozen=True)
class DetectableEffects:
    """The minimum detectable errors at stationarity. Arrays are shaped ``(2, column)``.

    Attributes:
        by_element: The mean shift in sds and the relative sd error in one column; 0 if not tested.
        pooled: The same, but in an ensemble for an error that all walkers have.
        gaps: The spectral gaps of each column's residual and of its square.
        transition_count: The number of transitions that these figures refer to.
    """

    by_element: Array
    pooled: Array
    gaps: Array
    transition_count: int


def compute_base_budget(model: Model, parameter_count: int, is_ensemble: bool) -> int:
    """The default budget of a batched kernel, or of an unbatched one of unknown cost."""
    return (
        _compute_max_budget(parameter_count, is_ensemble) if model.batched else MIN_DEFAULT_BUDGET
    )


def select_default_budget(model: Model, parameter_count: int, is_ensemble: bool) -> int:
    """The default budget. Doubling keeps it the same under most small changes of the code."""
    max_budget = _compute_max_budget(parameter_count, is_ensemble)
    if model.batched or max_budget == MIN_DEFAULT_BUDGET:
        return max_budget
    cost = measure_transition_cost(model, MAX_OPERATIONS / MIN_DEFAULT_BUDGET)
    budget = MIN_DEFAULT_BUDGET
    while 2 * budget * cost <= MAX_OPERATIONS:
        budget *= 2
    return min(budget, max_budget)


def _compute_max_budget(parameter_count: int, is_ensemble: bool) -> int:
    value_count = MAX_UPDATED_ENSEMBLE_VALUES if is_ensemble else MAX_UPDATED_VALUES
    return min(max(value_count // parameter_count, MIN_DEFAULT_BUDGET), MAX_DEFAULT_BUDGET)


def count_extra_transitions(effects: DetectableEffects, budget: int, min_effect: float) -> int:
    """The size of the next extension of the default ``budget``, at most a doubling; 0 if none."""
    count = effects.transition_count
    if effects.pooled.max() > TARGET_EFFECT and count < SLOW_KERNEL_BUDGET:
        return min(count, SLOW_KERNEL_BUDGET - count)
    # The minimum detectable effect decreases with the square root of the count.
    required_count = count * (effects.by_element[0].max() / min_effect) ** 2
    max_count = budget * (MAX_STRICT_GROWTH if min_effect < 1 else MAX_GROWTH)
    if not count < required_count <= max_count:
        return 0
    return min(math.ceil(1.1 * required_count), 2 * count, max_count) - count


def suggest_budget(transition_count: int, effect_ratio: float) -> int:
    """A budget that divides the minimum detectable effect by ``effect_ratio``, to two digits."""
    # A larger budget has fewer reference draws for each transition, which can double the variance.
    return int(float(f"{2 * transition_count * effect_ratio**2:.2g}"))
