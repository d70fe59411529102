"""Graphs from common map formats, and edges that connect their components."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

import pytest_mcmccheck as mc

from .alignment import align_to_graph
from .gal import read_gal
from .graph import AreaGraph, Array, format_ids


def as_graph(source: Any, ids: Iterable[object] | None = None) -> AreaGraph:
    """Turn a map into an :class:`AreaGraph`, keeping its order of areas.

    Args:
        source: A GeoDataFrame, whose index names the areas and whose shapes are neighbours if
            they share a point (queen contiguity); a libpysal ``W`` or ``Graph``; the path of a
            GAL file; or an adjacency matrix.
        ids: Names for the rows of a matrix, which are otherwise 0, 1, 2...
    """
    if sparse.issparse(source) or isinstance(source, np.ndarray):
        return AreaGraph(source, ids)
    if ids is not None:
        raise mc.InputError(f"ids is for matrices; a {type(source).__name__} names its own areas")
    if isinstance(source, AreaGraph):
        return source
    if isinstance(source, str | Path):
        return read_gal(source)
    if hasattr(source, "geometry"):
        return _build_queen_graph(source.geometry)
    for attribute in ("id_order", "unique_ids"):
        if hasattr(source, attribute):
            return AreaGraph(source.sparse, getattr(source, attribute))
    raise mc.InputError(
        "a graph comes from a GeoDataFrame, a libpysal W or Graph, a GAL file or an adjacency "
        f"matrix, not from a {type(source).__name__}"
    )


def link_islands(graph: Any, shapes: Any) -> AreaGraph:
    """A connected graph, made by joining each detached component to the nearest area outside it.

    Args:
        graph: Anything that :func:`as_graph` takes.
        shapes: A GeoDataFrame of the areas, or planar coordinates with one row for each.
            Distances between shapes are measured between their centroids.
    """
    linked: AreaGraph = as_graph(graph)
    if hasattr(shapes, "geometry"):
        shapes = dict(zip(shapes.index, _compute_centroids(shapes.geometry), strict=True))
    points = align_to_graph(linked, shapes, "shapes").reshape(len(linked), -1)
    while linked.n_components > 1:
        smallest = linked.components == linked.component_sizes.argmin()
        inside, outside = np.flatnonzero(smallest), np.flatnonzero(~smallest)
        distances, nearest = KDTree(points[outside]).query(points[inside])
        ends = [inside[distances.argmin()], outside[nearest[distances.argmin()]]]
        link = sparse.coo_array(([1, 1], (ends, ends[::-1])), shape=linked.sparse.shape)
        linked = AreaGraph(linked.sparse + link, linked.ids)
    return linked


def _build_queen_graph(shapes: Any) -> AreaGraph:
    polygons = shapes.geom_type.isin(["Polygon", "MultiPolygon"]) & ~shapes.is_empty
    if invalid_ids := [str(name) for name in shapes.index[~polygons]]:
        raise mc.InputError(
            f"contiguity needs polygons, and these areas have none: {format_ids(invalid_ids)}"
        )
    pairs = shapes.sindex.query(shapes, predicate="intersects")
    first, second = pairs[:, pairs[0] != pairs[1]]
    adjacency = sparse.coo_array((np.ones(len(first)), (first, second)), shape=(len(shapes),) * 2)
    return AreaGraph(adjacency, shapes.index)


def _compute_centroids(shapes: Any) -> Array:
    """Points on the plane, or on the unit sphere if the shapes are in degrees."""
    points = np.array([shape.centroid.coords[0] for shape in shapes])
    if shapes.crs is None or not shapes.crs.is_geographic:
        return points
    longitude, latitude = np.radians(points).T
    radius = np.cos(latitude)
    return np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    )
