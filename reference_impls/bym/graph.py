"""The adjacency graph of a map, and the derived structures that the samplers use."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

import pytest_mcmccheck as mc

type Array = NDArray[Any]


class AreaGraph:
    """The neighbours of each area on a map. See :func:`as_graph` for other ways to make one.

    Attributes:
        sparse: The symmetric 0/1 adjacency matrix.
        ids: The name of each row's area, as text. Every array over areas is in this order.
    """

    def __init__(self, adjacency: Any, ids: Iterable[object] | None = None) -> None:
        if adjacency.ndim != 2 or not 0 < adjacency.shape[0] == adjacency.shape[1]:
            raise mc.InputError(
                f"the adjacency matrix must be square and not empty, not {adjacency.shape}"
            )
        weights = sparse.csr_array(adjacency, dtype=float, copy=True)
        weights.sum_duplicates()
        weights.eliminate_zeros()
        self.ids = _validate_ids(ids, weights.shape[0])
        self.sparse = _validate_adjacency(weights, self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        sizes = f"areas={len(self)}, edges={len(self.edges[0])}, components={self.n_components}"
        return f"<AreaGraph: {sizes}>"

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """The two ends of every edge, each edge once."""
        first, second = sparse.triu(self.sparse).nonzero()
        return first.astype(np.intp), second.astype(np.intp)

    @cached_property
    def degrees(self) -> Array:
        """The number of neighbours of each area."""
        return self.sparse.sum(axis=1)

    @property
    def islands(self) -> tuple[str, ...]:
        """The ids of the areas with no neighbour."""
        return tuple(self.ids[area] for area in np.flatnonzero(self.degrees == 0))

    @cached_property
    def components(self) -> Array:
        """The index of each area's connected component."""
        return csgraph.connected_components(self.sparse, directed=False)[1].astype(np.intp)

    @cached_property
    def component_sizes(self) -> Array:
        """The number of areas in each component."""
        return np.bincount(self.components)

    @property
    def n_components(self) -> int:
        """The number of connected components. An island is one."""
        return len(self.component_sizes)

    @property
    def rank(self) -> int:
        """The dimension of an ICAR field: the number of areas minus that of components."""
        return len(self) - self.n_components

    @cached_property
    def colours(self) -> tuple[Array, ...]:
        """The areas in groups within which no two are neighbours, by greedy colouring."""
        neighbours = np.split(self.sparse.indices, self.sparse.indptr[1:-1])
        colour = np.full(len(self), -1)
        for area in np.argsort(-self.degrees, kind="stable"):
            used_colours = set(colour[neighbours[area]])
            colour[area] = next(candidate for candidate in count() if candidate not in used_colours)
        return tuple(np.flatnonzero(colour == index) for index in range(colour.max() + 1))

    @cached_property
    def colour_rows(self) -> tuple[Any, ...]:
        """The rows of the adjacency matrix for each colour."""
        return tuple(self.sparse[areas] for areas in self.colours)

    @cached_property
    def band_order(self) -> Array:
        """An order of the areas that keeps neighbours close, so that matrices are banded."""
        return csgraph.reverse_cuthill_mckee(self.sparse, symmetric_mode=True).astype(np.intp)

    @cached_property
    def band_indices(self) -> Array:
        """The index of each area in ``band_order``."""
        return np.argsort(self.band_order)

    def component_sums(self, values: Array) -> Array:
        """Sum the last axis over each component."""
        order, starts = self._component_segments
        return np.add.reduceat(values.take(order, axis=-1), starts, axis=-1)

    def expand_to_areas(self, values: Array) -> Array:
        """Give each area its component's value, along the last axis."""
        return values.take(self.components, axis=-1)

    def centre_components(self, values: Array) -> Array:
        """Shift the last axis to sum to zero in each component. An island becomes exactly 0."""
        return values - self.expand_to_areas(self.component_sums(values) / self.component_sizes)

    def sum_squared_differences(self, values: Array) -> Array:
        """The sum of squared differences between neighbours, along the last axis."""
        first, second = self.edges
        differences = values.take(first, axis=-1) - values.take(second, axis=-1)
        return np.vecdot(differences, differences)

    @cached_property
    def _component_segments(self) -> tuple[Array, Array]:
        return np.argsort(self.components), np.cumsum(self.component_sizes) - self.component_sizes


def format_ids(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    suffix = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + suffix


def _validate_ids(ids: Iterable[object] | None, size: int) -> tuple[str, ...]:
    names = tuple(map(str, range(size) if ids is None else ids))
    if len(names) != size:
        raise mc.InputError(f"there are {len(names)} ids for {size} areas")
    if duplicates := [name for name, frequency in Counter(names).items() if frequency > 1]:
        raise mc.InputError(f"area ids must differ, but these repeat: {format_ids(duplicates)}")
    return names


def _validate_adjacency(weights: Any, ids: Sequence[str]) -> Any:
    if not np.all(np.isfinite(weights.data) & (weights.data > 0)):
        raise mc.InputError("the adjacency matrix has negative or non-finite entries")
    if loops := [ids[area] for area in np.flatnonzero(weights.diagonal()).tolist()]:
        raise mc.InputError(f"these areas are listed as their own neighbours: {format_ids(loops)}")
    adjacency = weights.sign()
    if directed_edges := list(zip(*(adjacency > adjacency.T).nonzero(), strict=True)):
        pairs = format_ids([f"{ids[first]} -> {ids[second]}" for first, second in directed_edges])
        raise mc.InputError(f"the graph is not symmetric; these edges have no reverse: {pairs}")
    # Row-standardised weights only encode adjacency. Any other weights would be lost.
    is_binary = np.all(weights.data == 1)
    if not is_binary and not np.allclose(weights.multiply(adjacency.sum(axis=1)[:, None]).data, 1):
        raise mc.InputError(
            "the graph has weights, but the model treats all neighbours alike. "
            "Pass binary or row-standardised weights."
        )
    return adjacency
