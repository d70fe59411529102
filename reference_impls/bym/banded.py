"""Cholesky factors of precision matrices on a graph, in memory of areas × bandwidth."""

import numpy as np
from scipy.linalg import cholesky_banded, lapack

from .graph import AreaGraph, Array


class BandedFactor:
    """For each replica, a matrix L with L Lᵀ = scale · Q + diag(added_diagonal).

    Q is the graph's Laplacian. The replicas form one block-diagonal banded matrix, so each
    operation is one LAPACK call.
    Vectors are shaped ``(..., replicas, areas)``, in the graph's own order of areas.
    """

    def __init__(self, graph: AreaGraph, scale: Array, added_diagonal: Array) -> None:
        self._graph, self._scale = graph, scale[:, None]
        self._diagonal = self._scale * graph.degrees + added_diagonal
        first, second = (graph.band_indices[ends] for ends in graph.edges)
        offsets: Array = abs(first - second)
        bands = np.zeros((len(scale), len(graph), offsets.max(initial=0) + 1))
        bands[:, :, 0] = self._diagonal.take(graph.band_order, axis=-1)
        bands[:, np.minimum(first, second), offsets] = -self._scale
        factor = cholesky_banded(
            _concatenate_bands(bands), lower=True, overwrite_ab=True, check_finite=False
        )
        self._bands = factor.T.reshape(bands.shape)

    def get_arrays(self) -> tuple[Array, ...]:
        """The arrays that define the factors, with the replicas on the leading axis."""
        return self._scale, self._diagonal, self._bands

    def log_determinant(self) -> Array:
        """log det L for each replica."""
        return np.log(self._bands[:, :, 0]).sum(axis=1)

    def solve(self, values: Array, *, transposed: bool = False) -> Array:
        """L⁻¹ values, or L⁻ᵀ values. The latter turns standard normals into a draw of the field."""
        bands, trans = _concatenate_bands(self._bands), "T" if transposed else "N"
        columns = values.take(self._graph.band_order, axis=-1).reshape(-1, bands.shape[1]).T
        solved, _ = lapack.dtbtrs(bands, columns, uplo="L", trans=trans, overwrite_b=True)
        return solved.T.reshape(values.shape).take(self._graph.band_indices, axis=-1)

    def multiply_transposed(self, values: Array) -> Array:
        """Lᵀ values, for one vector in each replica."""
        # BLAS has this product, but starts threads for it that cost more than the whole sweep.
        neighbours = (self._graph.sparse @ values.T).T
        return self.solve(self._diagonal * values - self._scale * neighbours)


def _concatenate_bands(bands: Array) -> Array:
    return bands.reshape(-1, bands.shape[-1]).T
