"""A user's conditional distribution of one block of columns, for all replicas at once."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...core.callbacks import call_user_function
from ...core.errors import InputError
from ...core.formatting import format_names
from ...core.parameters import DEFAULT_VARIABLE_NAME, Array, as_real_array
from ..shared.pointwise_density import PointwiseDensity


class Block:
    """The distributions of one variable or element. Values are matrices (replica, element).

    Attributes:
        columns: The block's indices among all columns.
        shape: The shape of the value that one distribution takes, with the batch's axis if any.
        distributions: One for each replica in ``rows``, or one for the whole batch.
    """

    def __init__(
        self, name: str | int, conditional: Callable[..., Any], density: PointwiseDensity
    ) -> None:
        layout, names, count = density.layout, density.layout.names, density.replicas.count
        self.name = name = name if isinstance(name, str) else f"{DEFAULT_VARIABLE_NAME}[{name}]"
        if name in layout.shapes:
            self.columns, shape = np.r_[layout.columns[name]], layout.shapes[name]
        elif name in names:
            self.columns, shape = np.array([names.index(name)]), ()
        else:
            raise InputError(f"simulate returns no {name!r}; it has {format_names(names)}")
        if not len(self.columns):
            raise InputError(f"{name!r} is empty")
        self.element_names = [names[column] for column in self.columns]
        variable = next(key for key, span in layout.columns.items() if self.columns[0] < span.stop)
        self.dtype = layout.dtypes[variable]
        label = f"the conditional of {name}"
        self.distributions = density.map_replicas(partial(call_user_function, label, conditional))
        for value in self.distributions:
            if not (_has_any(value, "logpdf", "logpmf") and _has_any(value, "rvs", "sample")):
                raise InputError(
                    f"{label} must return a frozen distribution, such as scipy.stats.norm(m, s), "
                    f"not {type(value).__name__}. Return the distribution, and not a draw from it."
                )
        batched = density.replicas.model.batched
        self.shape = (count,) * batched + shape
        self.rows = np.arange(count) if batched else density.valid_rows
        is_integer = not (density.points[density.valid_rows][:, self.columns] % 1).any()
        first = self.distributions[0]
        self.is_discrete = hasattr(first, "logpmf") and (is_integer or not hasattr(first, "logpdf"))

    @property
    def has_loc_only(self) -> bool:
        """Whether a SciPy distribution on [0, inf) was given a positional ``loc`` and no scale."""
        first = self.distributions[0]
        if getattr(getattr(first, "dist", None), "a", None) != 0 or self.is_discrete:
            return False
        ends_in_loc = len(first.args) == first.dist.numargs + 1 and not first.kwds
        return ends_in_loc and bool(np.any(first.args[-1]))

    def compute_log_terms(self, values: Array, *, strict: bool = False) -> Array:
        """The log density of each replica's values: one term for each element, or one in all.

        Unless ``strict``, a value at which a distribution raises gives NaN.
        """
        outputs, label = [], f"the distribution of {self.name}"
        dtype = self.dtype if self.is_discrete else np.float64
        arguments = values.astype(dtype).reshape(-1, *self.shape)
        for distribution, argument in zip(self.distributions, arguments, strict=True):
            method = distribution.logpmf if self.is_discrete else distribution.logpdf
            try:
                outputs.append(call_user_function(label, method, argument))
            except InputError:
                if strict:
                    raise
                outputs.append(np.nan)
        shape = max(map(np.shape, outputs), key=len)
        if np.prod(shape) * len(outputs) not in (values.size, len(values)):
            raise InputError(
                f"the conditional of {self.name} gives log densities of shape {shape} for a value "
                f"of shape {self.shape}. It must give one for each element, or one in all."
            )
        terms = [np.broadcast_to(output, shape) for output in outputs]
        return as_real_array(terms, "a log density").reshape(len(values), -1)

    def sample_values(self, rng: np.random.Generator, *, is_elementwise: bool) -> Array:
        """One draw for each replica."""

        def sample_distribution(distribution: Any) -> Array:
            if hasattr(distribution, "rvs"):
                needs_size = is_elementwise and hasattr(distribution, "dist")
                keywords = {"size": self.shape} if needs_size else {}
                value = distribution.rvs(random_state=rng, **keywords)
            elif not np.ndim(value := distribution.sample(rng=rng)):
                value = distribution.sample(self.shape, rng=rng)
            return np.reshape(value, self.shape)

        draws = [
            call_user_function(f"sampling {self.name}", sample_distribution, distribution)
            for distribution in self.distributions
        ]
        return np.array(draws, dtype=np.float64).reshape(len(self.rows), -1)


def _has_any(value: Any, *attributes: str) -> bool:
    return any(hasattr(value, attribute) for attribute in attributes)
