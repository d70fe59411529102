import numpy as np
import pytest
from hypothesis import find, given, settings
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck import strategies
from pytest_mcmccheck.strategies import BandExample, Chains, Posterior

fast_settings = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def evaluate_repr(value):
    return eval(repr(value), vars(strategies))


@pytest.mark.parametrize("shape", [{}, {"skew": 0.5}, {"skew": -0.5}, {"separation": 8}])
def test_posteriors_are_standardised(shape):
    samples = Posterior(100_000, 2, **shape).samples()
    assert samples.mean(axis=0) == pytest.approx([0, 0], abs=0.02)
    assert samples.std(axis=0) == pytest.approx([1, 1], abs=0.02)


def test_posteriors_have_the_requested_correlation_skew_and_modes():
    assert np.corrcoef(Posterior(20_000, 2, -0.9).samples().T)[0, 1] == pytest.approx(
        -0.9, abs=0.01
    )
    skew = stats.skew(Posterior(100_000, skew=-0.5).samples()[:, 0])
    assert skew == pytest.approx(-stats.lognorm(0.5).stats("s"), rel=0.1)
    bimodal = Posterior(20_000, separation=8).samples()
    assert np.mean(np.abs(bimodal - 0.42) < 0.2) < 0.002


def test_chains_have_their_nominal_ess():
    recipe = Chains(4, 5000, autocorrelation=0.5)
    assert mc.diagnostics(recipe.samples()).ess_bulk[0] == pytest.approx(recipe.ess, rel=0.15)


@fast_settings
@given(strategies.posteriors() | strategies.chains(draws=[10, 50]))
def test_a_recipe_prints_as_code_that_makes_the_same_array(recipe):
    assert np.array_equal(evaluate_repr(recipe).samples(), recipe.samples())


@fast_settings
@given(strategies.band_examples(counts=True, min_draws=5))
def test_examples_for_counts_give_valid_rates(example):
    samples, model, x, level = evaluate_repr(example).arguments()
    rates = model(x, *samples.T[..., None])
    assert rates.shape == (example.posterior.draws, len(x))
    assert len(rates) >= 5
    assert np.isfinite(rates).all()
    assert rates.min() >= 0
    assert 0 < level < 1


@fast_settings
@given(strategies.curve_models(), strategies.grids(), strategies.count_rates())
def test_a_models_amplitudes_scale_it(model, x, rate):
    row = np.linspace(1, 2, model.parameters)
    scaled = row.copy()
    scaled[list(model.amplitudes)] *= rate
    assert evaluate_repr(model)(x, *scaled) == pytest.approx(rate * model(x, *row))


def test_reparametrising_keeps_the_curves():
    (samples, model, x, _), (new_samples, new_model, _, _) = (
        BandExample(Posterior(5), "decay", reparametrised=flag).arguments()
        for flag in (False, True)
    )
    assert not np.allclose(samples, new_samples)
    assert new_model(x, *new_samples.T) == pytest.approx(model(x, *samples.T))


def test_shrinking_resets_irrelevant_fields():
    minimal_recipe = find(
        strategies.posteriors(), lambda recipe: recipe.skew > 0, settings=fast_settings
    )
    assert repr(minimal_recipe) == "Posterior(draws=2, skew=1)"


@pytest.mark.parametrize(
    "call",
    [
        lambda: strategies.posteriors(draws=[]),
        Posterior(5, 2, correlation=2).samples,
        BandExample(Posterior(5), "cubic").arguments,
    ],
)
def test_invalid_recipes_raise_input_error(call):
    with pytest.raises(mc.InputError):
        call()
