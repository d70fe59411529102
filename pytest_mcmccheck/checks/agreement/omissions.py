"""Quantities that a comparison says nothing about: missing from the fit, or frozen in both."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b

import numpy as np

from ...core.findings import Finding, Severity, create_warning
from ...draws.container import Draws
from ...draws.matching import get_variable_name
from ...stats.ranks import compute_normal_scores
from ..shared.constants import find_unexplained_constants
from .inputs import ComparisonInputs


def find_omissions(inputs: ComparisonInputs, constants: Sequence[str]) -> list[Finding]:
    """Inconclusive findings and warnings. ``constants`` have one value on both sides."""
    pairing, reference, labels = inputs.pairing, inputs.reference, inputs.labels
    findings = []
    missing = _find_missing(reference, inputs) if isinstance(reference, Draws) else []
    if missing:
        shared = [*dict.fromkeys(map(get_variable_name, pairing.names))]
        findings.append(
            Finding(
                "missing_quantities",
                tuple(missing),
                severity=Severity.INCONCLUSIVE,
                suggestions={"quantities": shared},
                details={"labels": labels},
            )
        )
    # A table or a distribution states that a quantity is constant, whereas a run may be frozen too.
    if constants and isinstance(reference, Draws):
        unexplained_a = set(find_unexplained_constants(inputs.sample).tolist())
        unexplained_b = set(find_unexplained_constants(reference).tolist())
        constant_names = set(constants)
        if frozen := tuple(
            name
            for name, index_a, index_b in zip(
                pairing.names, pairing.in_a, pairing.in_b, strict=True
            )
            if name in constant_names and index_a in unexplained_a and index_b in unexplained_b
        ):
            findings.append(Finding("frozen_in_both", frozen, severity=Severity.INCONCLUSIVE))
    only_names = pairing.only_a, [] if missing else pairing.only_b
    return findings + [
        create_warning("not_compared", names, label=label)
        for label, names in zip(labels, only_names, strict=True)
        if names
    ]


def _find_missing(reference: Draws, inputs: ComparisonInputs) -> list[str]:
    """The reference's own quantities, except constants and monotone functions of compared ones."""
    # Stan's sampler statistics and PyMC's unconstrained variables have this suffix.
    names = [name for name in inputs.pairing.only_b if not get_variable_name(name).endswith("__")]
    if not names or inputs.is_derived:
        return []
    known = set(_iter_rank_digests(reference, inputs.pairing.in_b))
    digests = _iter_rank_digests(reference, [reference.positions[name][0] for name in names])
    return [name for name, x in zip(names, digests, strict=True) if x and x not in known]


def _iter_rank_digests(draws: Draws, indices: Sequence[int]) -> Iterator[bytes]:
    """A digest that is equal for monotone functions of one quantity, and empty for a constant."""
    for index in indices:
        scores = compute_normal_scores(np.nan_to_num(draws.series([index]))).ravel()
        scores = scores.astype(np.float32).round(5)
        if scores.any():
            yield blake2b((scores * np.sign(scores[scores != 0][0]) + 0).tobytes()).digest()
        else:
            yield b""
