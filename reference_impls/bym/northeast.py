"""The bundled example: simulated counts on the 217 counties of the north-eastern United States."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from .data import Data
from .gal import read_gal
from .graph import AreaGraph
from .simulation import simulate_counts


def northeast_graph(*, linked: bool = False) -> AreaGraph:
    """The counties' queen graph by FIPS code. Nantucket is an island unless ``linked``."""
    return read_gal(get_fixture_path("northeast_linked.gal" if linked else "northeast.gal"))


def northeast_shapes() -> Any:
    """The counties as a GeoDataFrame indexed by FIPS code. Needs the ``spatial`` extra."""
    import geopandas

    return geopandas.read_file(get_fixture_path("northeast.geojson")).set_index("fips")


def northeast_data(*, linked: bool = False, seed: int = 0) -> Data:
    """Counts around 40 with smooth risks. One seed gives the same counts on both graphs."""
    _, data = simulate_counts(np.random.default_rng(seed), northeast_graph())
    return Data(northeast_graph(linked=True), data.counts, data.expected) if linked else data


def get_fixture_path(name: str) -> Path:
    """The path of a bundled data file."""
    return Path(str(files("pytest_mcmccheck.fixtures") / name))
