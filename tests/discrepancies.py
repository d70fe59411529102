"""Assertions on the rows of an agreement or baseline failure."""

from outcomes import run_check

import pytest_mcmccheck as mc


def get_rows(result):
    """The listed discrepancies of a failed result, by quantity."""
    assert result.verdict is mc.Verdict.FAILED, str(result)
    (failure,) = (finding for finding in result.findings if finding.severity == "failure")
    return {row.quantity: row for row in failure.details["rows"]}


def assert_differs(quantity, statistic, low, high, a, b, **keywords):
    """Assert that ``a`` fails against ``b`` with this row, its effect in (low, high)."""
    result = run_check(mc.assert_agree, a, b, **keywords)
    row = get_rows(result)[quantity]
    assert row.statistic == statistic
    assert low < row.effect_size < high
    return result
