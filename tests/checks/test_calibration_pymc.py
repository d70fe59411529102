import numpy as np
import pytest
from scipy import stats

import pytest_mcmccheck as mc

pm = pytest.importorskip("pymc")


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        rate = pm.Gamma("rate", alpha=3, beta=1)
        pm.Poisson("y", rate, observed=pm.Data("counts", np.ones(4, dtype=int)))
    return model


@pytest.mark.slow
def test_default_sampler_is_calibrated_and_uses_the_new_data(model):
    refits = mc.pymc_refits(model, draws=300, tune=200)
    assert mc.assert_calibrated(refits.fit, refits.simulate, simulations=50).passed
    fit = refits.fit(np.random.default_rng(0), {"y": np.array([9, 7, 8, 6])})
    assert fit["rate"].mean() == pytest.approx(33 / 5, abs=0.5)
    assert (model["counts"].get_value() == 1).all()


@pytest.mark.slow
def test_step_method_is_reproducible_after_pickling(model):
    cloudpickle = pytest.importorskip("cloudpickle")
    refits = mc.pymc_refits(model, draws=400, tune=100, chains=1, step=pm.Slice)

    def run_refit(refits, seed):
        rng = np.random.default_rng(seed)
        return refits.fit(rng, refits.simulate(rng)[1])["rate"]

    first, other = run_refit(refits, 0), run_refit(refits, 1)
    assert (first != other).all()
    assert (first == run_refit(cloudpickle.loads(cloudpickle.dumps(refits)), 0)).all()
    fit = refits.fit(np.random.default_rng(0), {"y": np.array([9, 7, 8, 6])})
    assert fit["rate"].mean() == pytest.approx(33 / 5, abs=0.5)


def test_log_density_is_on_the_constrained_scale(model):
    refits = mc.pymc_refits(model)
    params, data = refits.simulate(np.random.default_rng(0))
    rate = params["rate"]
    expected = stats.gamma(3).logpdf(rate) + stats.poisson(rate).logpmf(data["y"]).sum()
    assert refits.log_prob(params, data) == pytest.approx(expected)


def test_models_that_cannot_be_simulated_raise(model):
    with model.copy() as penalised:
        pm.Potential("penalty", -penalised["rate"])
    with pytest.raises(mc.InputError, match="potentials: penalty"):
        mc.pymc_refits(penalised)
    with pytest.raises(mc.InputError, match="free and observed"):
        mc.pymc_refits(pm.Model())
