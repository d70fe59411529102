"""GAL files: a header, then for each area its id, its number of neighbours, and their ids."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from scipy import sparse

import pytest_mcmccheck as mc

from .graph import AreaGraph, format_ids


def read_gal(path: str | Path) -> AreaGraph:
    """The graph in a GAL file, with the areas in the file's order."""
    try:
        header, _, body = Path(path).read_text(encoding="utf-8").partition("\n")
        return _build_graph(_parse_area_count(header), list(_iter_records(body)))
    except (OSError, ValueError) as error:
        raise mc.InputError(f"cannot read {path} as a GAL file: {error}") from None


def write_gal(graph: AreaGraph, path: str | Path) -> None:
    """Save a graph as a GAL file."""
    if invalid_ids := [repr(name) for name in graph.ids if name.split() != [name]]:
        raise mc.InputError(
            f"ids in a GAL file must be single words, unlike {format_ids(invalid_ids)}"
        )
    lines = [str(len(graph))]
    for name, neighbours in zip(graph.ids, graph.sparse.tolil().rows, strict=True):
        lines += [f"{name} {len(neighbours)}", " ".join(graph.ids[area] for area in neighbours)]
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _parse_area_count(header: str) -> int:
    match header.split():
        case [size] | ["0", size, *_] if size.isdecimal():
            return int(size)
    raise ValueError("the first line should be 'COUNT' or '0 COUNT NAME KEY'")


def _iter_records(body: str) -> Iterator[tuple[str, list[str]]]:
    tokens = iter(body.split())
    for name in tokens:
        size = next(tokens, "")
        if not size.isdecimal():
            raise ValueError(f"area {name} should be followed by its number of neighbours")
        neighbours = list(islice(tokens, int(size)))
        if len(set(neighbours)) < int(size):
            raise ValueError(f"area {name} lists fewer than its {size} neighbours")
        yield name, neighbours


def _build_graph(size: int, records: list[tuple[str, list[str]]]) -> AreaGraph:
    if len(records) != size:
        raise ValueError(f"the header declares {size} areas, but {len(records)} follow")
    indices = {name: index for index, (name, _) in enumerate(records)}
    adjacency = sparse.lil_array((size, size))
    for index, (name, neighbours) in enumerate(records):
        if unknown := [other for other in neighbours if other not in indices]:
            raise ValueError(f"area {name} has neighbours with no record: {format_ids(unknown)}")
        adjacency[index, [indices[other] for other in neighbours]] = 1
    return AreaGraph(adjacency, [name for name, _ in records])
