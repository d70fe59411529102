"""How many replicas may be in memory at once, and the largest replica that is supported."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.errors import InputError
from ...core.global_state import seed_global_rngs
from ...core.model import Model
from ...core.parameters import Layout
from ...core.tree_utils import count_values
from ...stats.chunks import MAX_CHUNK_VALUES, iter_slices

# The pilot's points all stay in memory, at 16 kB for each parameter.
MAX_PARAMETERS = 40_000
# The limit on the data of a chunk, and therefore also on the data of one replica.
MAX_DATA_VALUES = 4_000_000
# Several replicas are measured, since the size of the data may be random.
MAX_PROBE_REPLICAS = 16


@dataclass(frozen=True)
class ReplicaSize:
    """The number of values in one replica's point, and in the data that it does not share."""

    parameter_count: int
    data_value_count: int

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Measure a few replicas, and raise ``InputError`` if they exceed the limits."""
        # These replicas are discarded, so they take nothing from the check's random stream.
        rng = np.random.default_rng(0)
        with seed_global_rngs(rng):
            first = model.simulate_replicas(rng, 2)
            parameter_count = sum(map(math.prod, Layout.from_batch(first.params).shapes.values()))
            if parameter_count > MAX_PARAMETERS:
                raise InputError(
                    f"simulate returns {parameter_count:,} parameters, and the limit of "
                    f"assert_invariant is {MAX_PARAMETERS:,}. Test the kernel on a smaller model."
                )
            upper_bound = cls(parameter_count, count_values(first.data) // first.count)
            count = min(upper_bound.chunk_length, MAX_PROBE_REPLICAS)
            second = model.simulate_replicas(rng, count)
        data_value_count = count_values(second.data, shared_with=first.data) // count
        if data_value_count > MAX_DATA_VALUES:
            raise InputError(
                f"simulate returns {data_value_count:,} data values for each replica, and the "
                f"limit of assert_invariant is {MAX_DATA_VALUES:,}. Simulate fewer data points."
            )
        return cls(parameter_count, data_value_count)

    @property
    def chunk_length(self) -> int:
        """The maximum number of replicas to simulate at once."""
        by_parameters = MAX_CHUNK_VALUES // max(self.parameter_count, 1)
        return max(1, min(by_parameters, MAX_DATA_VALUES // max(self.data_value_count, 1)))

    def iter_chunk_lengths(self, replica_count: int) -> Iterator[int]:
        """The lengths of the chunks that make up ``replica_count`` replicas."""
        return (rows.stop - rows.start for rows in iter_slices(replica_count, self.chunk_length))
