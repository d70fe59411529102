"""Short digests of a fit's inputs, stable across machines and library versions."""

import hashlib
from collections.abc import Mapping

import numpy as np

from ..core.parameters import Array
from .inputs import Snapshot, SparseInput

# Data computed on another machine may differ in their low-order bits, so floats are rounded.
MANTISSA_BITS = 24


def compute_fingerprints(inputs: Mapping[str, Snapshot]) -> dict[str, str]:
    """Return a digest of each input. Baseline files store them, so the hash must not change."""
    return {name: _compute_digest(inputs[name]) for name in sorted(inputs)}


def _compute_digest(snapshot: Snapshot) -> str:
    if isinstance(snapshot, dict):
        content = repr(compute_fingerprints(snapshot)).encode()
    elif isinstance(snapshot, SparseInput):
        ids = snapshot.ids or [*map(str, range(max(snapshot.shape)))]
        edges = sorted((ids[i], ids[j], weight) for (i, j), weight in snapshot.entries.items())
        content = repr((sorted(ids), [edge[:2] for edge in edges])).encode()
        content += _encode_numbers(np.array([edge[2] for edge in edges]))
    elif snapshot.dtype.kind in "biuf":
        content = repr(snapshot.shape).encode() + _encode_numbers(snapshot)
    else:
        content = repr((snapshot.shape, [*map(str, snapshot.flat)])).encode()
    return hashlib.sha256(content).hexdigest()[:16]


def _encode_numbers(values: Array) -> bytes:
    values = values.astype(np.float64).ravel()
    mantissa, exponent = np.frexp(values)
    with np.errstate(over="ignore"):
        rounded = np.ldexp(np.round(mantissa * 2**MANTISSA_BITS), exponent - MANTISSA_BITS)
    is_integer = (values == np.round(values)) & (np.abs(values) < 2**53)
    # Adding zero normalizes -0.0. NaN also has many bit patterns.
    canonical = np.where(np.isnan(values), np.nan, np.where(is_integer, values, rounded) + 0.0)
    return canonical.astype("<f8").tobytes()
