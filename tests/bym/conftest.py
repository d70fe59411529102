import numpy as np
import pytest

from pytest_mcmccheck.reference_impls import bym


@pytest.fixture(scope="session")
def linked_data():
    return bym.northeast_data(linked=True)


@pytest.fixture(scope="session")
def gibbs_island():
    return bym.fit_gibbs(1, bym.northeast_data())


@pytest.fixture(scope="session")
def gibbs_linked(linked_data):
    return bym.fit_gibbs(2, linked_data)


@pytest.fixture(scope="session")
def nuts_linked(linked_data):
    pytest.importorskip("pymc")
    return bym.fit_nuts(3, linked_data)


@pytest.fixture(scope="session")
def disconnected_graph():
    """A square with a diagonal, an island and a path of three, with their areas interleaved."""
    adjacency = np.zeros((8, 8))
    for first, second in [(0, 2), (2, 5), (5, 7), (7, 0), (0, 5), (1, 4), (4, 6)]:
        adjacency[first, second] = adjacency[second, first] = 1
    return bym.as_graph(adjacency, ids="abcdefgh")


@pytest.fixture(scope="session")
def informative_prior_data(disconnected_graph):
    """Data on the disconnected_graph, with priors that can be simulated from."""
    priors = bym.Priors(0.5, 0.3, tau_u_shape=3, tau_u_rate=1, tau_v_shape=4, tau_v_rate=0.8)
    covariates = np.random.default_rng(0).normal(0.5, 1, (8, 2))
    return bym.Data(disconnected_graph, np.arange(8), np.geomspace(0.5, 20, 8), covariates, priors)
