"""Running a statistic over all quantities, a cache-sized block at a time."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..core.parameters import Array
from .container import Draws

type Statistic = Callable[[Array], dict[str, Array]]

MAX_THREAD_COUNT = 8
# A statistic's temporary arrays take up to this many times the memory of its block.
WORKING_SET_RATIO = 20
# glibc does not adapt its thresholds to allocations above 32 MiB.
MAX_RESERVED_BYTES = 30 * 2**20


def map_blocks(
    draws: Draws, statistic: Statistic, indices: Array | None = None
) -> dict[str, Array]:
    """Each array that ``statistic`` computes from a series, for the quantities at ``indices``.

    The default is all quantities. Sorts and FFTs release the GIL, so blocks run on threads.
    """

    def process_block(block: Array) -> dict[str, Array]:
        with np.errstate(under="ignore"):
            return statistic(draws.series(block))

    indices = np.arange(len(draws.names)) if indices is None else indices
    blocks = [
        indices[span.start : span.stop] for span in draws.blocks() if span.start < len(indices)
    ]
    _reserve_heap(WORKING_SET_RATIO * 8 * len(blocks[0]) * draws.n_chains * draws.n_draws)
    thread_count = min(len(blocks), os.cpu_count() or 1, MAX_THREAD_COUNT)
    if thread_count == 1:
        results = list(map(process_block, blocks))
    else:
        with ThreadPoolExecutor(thread_count) as pool:
            results = list(pool.map(process_block, blocks))
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}


def _reserve_heap(byte_count: int) -> None:
    """Let the allocator keep ``byte_count`` bytes of temporary arrays from one block to the next.

    glibc unmaps free heap beyond twice the largest array that the process has freed, and the page
    faults then add up to half to the diagnostics' time. Freeing an array of half the working set
    prevents that, as any array of that size would. Its pages are never touched.
    """
    np.empty(min(byte_count // 2, MAX_RESERVED_BYTES), np.uint8)
