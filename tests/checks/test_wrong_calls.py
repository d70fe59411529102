"""A call that a check's signature does not allow."""

import re

import numpy as np
import pytest

import pytest_mcmccheck as mc

X = np.zeros((2, 10))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: mc.assert_converged(X, discard=5), "mc.as_draws(source, discard=...)"),
        (lambda: mc.assert_agree(X, X, thin=5), "mc.as_draws(source, thin=...)"),
        (lambda: mc.assert_converged(X, r_hat=1.1), "Did you mean rhat=?"),
        (lambda: mc.assert_noise_matches(X, X, discard=5), "It takes predictive, likelihood"),
        (lambda: mc.assert_converged(X, 1.1), "too many positional arguments, in assert_conv"),
        (lambda: mc.assert_baseline(X), "'path', in assert_baseline(draws, path, *, update=None"),
        (lambda: mc.assert_baseline(X, path=None), "mcmccheck.baseline(draws)"),
    ],
)
def test_the_message_says_how_to_call(call, words):
    with pytest.raises(mc.InputError, match=re.escape(words)):
        call()
