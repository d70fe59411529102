"""The reader of PyMC's ``MultiTrace``. PyMC's default output is ArviZ's container."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays import from_mapping
from ...container import Draws
from ..sampler_statistics import STATISTIC_BY_SPELLING, normalize_statistics


def read_multi_trace(trace: Any) -> Draws:
    """Return the draws after tuning, without the transformed copies such as ``sigma_log__``."""
    # The report counts tuning steps whether or not the trace has kept them.
    tuning_count = max(0, len(trace) - (trace.report.n_draws or len(trace)))
    options = {"burn": tuning_count, "combine": False, "squeeze": False}
    names = [name for name in trace.varnames if not name.endswith("__")]
    variables = {name: trace.get_values(name, **options) for name in names}
    stats = {
        name: np.stack(trace.get_sampler_stats(name, **options))
        for name in trace.stat_names & STATISTIC_BY_SPELLING.keys()
    }
    return replace(from_mapping(variables, ("chain", "draw")), stats=normalize_statistics(stats))
