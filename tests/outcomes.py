"""Assertions on a check's verdict and findings, which do not depend on the text of its message."""

import pickle

import pytest_mcmccheck as mc


def run_check(check, *args, **kwargs):
    """The result of a check, whatever its verdict."""
    try:
        return check(*args, **kwargs)
    except (mc.CheckFailed, mc.Inconclusive) as error:
        return error.result


def get_codes(result):
    return [finding.code for finding in result.findings]


def get_finding(result, code):
    assert code in get_codes(result), f"no finding {code!r} in {get_codes(result)}:\n{result}"
    return result.findings[get_codes(result).index(code)]


def assert_fails(code, check, *args, **kwargs):
    """Assert that the check fails with a finding of this code, and return the result."""
    return _assert_verdict(mc.Verdict.FAILED, code, run_check(check, *args, **kwargs))


def assert_inconclusive(code, check, *args, **kwargs):
    """The same for an inconclusive verdict."""
    return _assert_verdict(mc.Verdict.INCONCLUSIVE, code, run_check(check, *args, **kwargs))


def _assert_verdict(verdict, code, result):
    assert result.verdict is verdict, str(result)
    get_finding(result, code)
    return result


def plot_unpickled(result, max_bytes=2_000_000):
    """The rendered figure of a pickled copy of the result, which must be of bounded size."""
    content = pickle.dumps(result)
    assert len(content) < max_bytes
    figure = pickle.loads(content).plot()
    figure.canvas.draw()
    return figure
