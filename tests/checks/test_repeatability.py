import emcee
import numpy as np
import pytest
from outcomes import assert_fails

import pytest_mcmccheck as mc


def fit_emcee(rng, is_seeded):
    sampler = emcee.EnsembleSampler(8, 2, lambda x: -x @ x)
    if is_seeded:
        sampler.random_state = np.random.RandomState(rng.integers(2**32)).get_state()
    sampler.run_mcmc(rng.standard_normal((8, 2)), 20)
    return sampler


@pytest.mark.parametrize("seed", range(5))
def test_emcee_repeats_only_if_its_own_generator_is_seeded(seed):
    assert mc.assert_repeatable(fit_emcee, True, rng=seed).passed
    result = assert_fails("global_rng", mc.assert_repeatable, fit_emcee, False, rng=seed)
    assert "sampler.random_state" in result.message


def test_an_unseeded_generator_is_detected_even_in_a_reused_array():
    draws = np.zeros((2, 50))

    def fit(rng, data):
        draws[1, 7:] = np.random.default_rng().random(43)
        return draws

    result = assert_fails("nondeterministic_fit", mc.assert_repeatable, fit)
    assert result.findings[0].quantities == ("x",)
    assert result.message == (
        "the same seed gives different draws: x first differs in chain 1, draw 7\n"
        "Look for a generator or library that is not seeded from rng, state kept between calls, "
        "data modified in place, or threads that finish in a different order."
    )


def test_runs_of_different_lengths_fail():
    lengths = iter([50, 60, 70])

    def fit(rng, data):
        return rng.normal(size=(2, next(lengths)))

    result = assert_fails("nondeterministic_fit", mc.assert_repeatable, fit)
    first, second = result.findings[0].details["layouts"]
    assert first != second
