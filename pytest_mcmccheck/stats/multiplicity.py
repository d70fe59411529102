"""Weighted Bonferroni adjustment, which controls the family-wise type I error rate."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.parameters import Array


def adjust_bonferroni(p_values: Any, hypothesis_count: float, weight: float = 1) -> Any:
    """Adjust p-values of ``hypothesis_count`` tests that share the fraction ``weight`` of alpha."""
    return np.minimum(1, np.multiply(p_values, hypothesis_count / weight))


@dataclass(frozen=True, kw_only=True, eq=False)
class TestFamily:
    """Two-sided tests of one statistic, with an entry in each array for each quantity.

    Attributes:
        name: The statistic that was tested, such as ``"mean"``.
        quantities: The name of each test's quantity, pair or group of quantities.
        statistics: The signed test statistics, such as Student's t.
        p_values: The unadjusted p-values.
        effect_sizes: The estimated effects.
        weight: The family's relative part of alpha.
        group: Families of one group split one ``weight`` between all their tests. By default a
            family is a group of its own.
        hypothesis_count: The number of tests that these were selected from, if it is larger.
        is_exact: Whether the p-values hold whatever the autocorrelation of the draws.
    """

    __test__ = False  # pytest would collect a class of this name.

    name: str
    quantities: Sequence[str]
    statistics: Array
    p_values: Array
    effect_sizes: Array
    weight: float = 1
    group: str | None = None
    hypothesis_count: int = 0
    is_exact: bool = False


@dataclass(frozen=True)
class TestResult[Family: TestFamily]:
    """The test at ``index`` in ``family``, with its p-value adjusted over all families."""

    __test__ = False

    family: Family
    index: int
    adjusted_p_value: float

    @property
    def quantity(self) -> str:
        """The quantity, pair or group."""
        return self.family.quantities[self.index]

    @property
    def statistic(self) -> float:
        """The signed test statistic."""
        return float(self.family.statistics[self.index])

    @property
    def p_value(self) -> float:
        """The unadjusted p-value."""
        return float(self.family.p_values[self.index])

    @property
    def effect_size(self) -> float:
        """The estimated effect."""
        return float(self.family.effect_sizes[self.index])

    @property
    def hypothesis_key(self) -> tuple[str, str, bool]:
        """Equal for a test of another run that finds the same effect in the same direction."""
        return self.quantity, self.family.name, self.statistic > 0


def compute_bonferroni_factors(families: Sequence[TestFamily]) -> list[float]:
    """For each family, the factor that adjusts its p-values. Groups with no tests get no alpha."""
    groups = [family.group or index for index, family in enumerate(families)]
    counts: Counter[object] = Counter()
    weights: dict[object, float] = {}
    for group, family in zip(groups, families, strict=True):
        counts[group] += family.hypothesis_count or len(family.quantities)
        weights[group] = family.weight
    total_weight = sum(weights[group] for group in +counts)
    return [counts[group] * total_weight / weights[group] for group in groups]


def rank_tests[Family: TestFamily](families: Sequence[Family]) -> list[TestResult[Family]]:
    """Every test whose p-value is defined, the most significant first."""
    tests = []
    for family, factor in zip(families, compute_bonferroni_factors(families), strict=True):
        adjusted = adjust_bonferroni(family.p_values, factor)
        indices = np.flatnonzero(~np.isnan(adjusted)).tolist()
        tests += [TestResult(family, index, float(adjusted[index])) for index in indices]
    return sorted(tests, key=lambda test: (test.adjusted_p_value, -abs(test.statistic)))
