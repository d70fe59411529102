"""Counts of values beyond extreme quantiles, which detect a truncated or inflated tail.

A kernel that never enters a tail barely changes any moment. But an indicator of that tail then
only decreases, so that about 15 transitions out of the tail are significant.
"""

import numpy as np

from ...core.parameters import Array
from .pilot import TAIL_DRAW_COUNTS, get_tail_thresholds
from .residuals import ROUNDING_TOLERANCE, ResidualModel, Residuals

# With more free columns than this, only whole variables have counts: the first this many.
MAX_TAIL_GROUPS = 12
# In fitted posterior sds, which may be far smaller than the rounded value.
RESIDUAL_MARGIN = 0.01
TAIL_SIGNS = np.array([-1, 1])[:, None, None]


class TailCounts:
    """The counts in the lower, upper and both tails, by threshold and by column or variable.

    The tails are those of the prior, where a bound on a parameter acts. If the posterior depends on
    data, the tails of the leading residuals are counted too.

    Args:
        pilot_values: The pilot's residuals of the leading free columns.

    Attributes:
        names: The column or variable of each count.
    """

    def __init__(self, model: ResidualModel, pilot_values: Array) -> None:
        self._columns = np.flatnonzero(model.is_free)
        # A threshold may be a point mass, which a kernel in single precision returns rounded.
        prior = model.prior
        scale = np.ptp(prior.quartiles, axis=0) + ROUNDING_TOLERANCE * (prior.high - prior.low)
        margin = ROUNDING_TOLERANCE * (scale + np.abs(prior.tail_thresholds) / 10)
        self._thresholds = (prior.tail_thresholds + TAIL_SIGNS * margin)[..., self._columns]
        self._residual_thresholds: Array | None = None
        if model.is_conditional:
            thresholds = get_tail_thresholds(np.sort(pilot_values, axis=0))
            self._residual_thresholds = thresholds + TAIL_SIGNS * RESIDUAL_MARGIN
        groups = {
            name: slice(*np.searchsorted(self._columns, [span.start, span.stop]).tolist())
            for name, span in model.layout.columns.items()
            if model.is_free[span].any()
        }
        groups = dict(list(groups.items())[:MAX_TAIL_GROUPS])
        if len(self._columns) <= MAX_TAIL_GROUPS:
            names = np.array(model.layout.names)[self._columns].tolist()
            groups = {name: span for name, span in groups.items() if span.stop > span.start + 1}
            groups |= {name: slice(index, index + 1) for index, name in enumerate(names)}
        self._spans = list(groups.values())
        self.names = list(groups) * (3 * len(TAIL_DRAW_COUNTS) * (1 + model.is_conditional))

    def compute_values(self, residuals: Residuals) -> Array:
        """The counts, shaped ``(state, run, feature)``."""
        counts = self._count_values(residuals.points[..., self._columns], self._thresholds)
        if (thresholds := self._residual_thresholds) is not None:
            values = residuals.values[..., self._columns[: thresholds.shape[-1]]]
            counts += self._count_values(values, thresholds)
        return np.stack(counts, axis=-1)

    def _count_values(self, values: Array, thresholds: Array) -> list[Array]:
        # Sums over a leading axis are the fastest.
        values = np.ascontiguousarray(np.moveaxis(values, -1, 0))
        counts = []
        for low, high in zip(*thresholds[..., None, None], strict=True):
            lower, upper = (
                [is_beyond[span].sum(axis=0, dtype=np.int32) for span in self._spans]
                for is_beyond in (values < low, values > high)
            )
            counts += [*lower, *upper, *np.add(lower, upper)]
        return counts
