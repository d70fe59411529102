"""Complete inputs for a band function."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st

from ..core.errors import InputError
from ..core.parameters import Array
from .curves import GRIDS, MODELS, count_rates, curve_models, levels
from .recipes import Recipe, choose_from
from .samples import DRAW_COUNTS, Posterior, posteriors

# A parameter's coefficient of variation.
RELATIVE_SD = 0.3
# With fewer rows, a random subsample may be too small to cover both ends of a trend.
MIN_DRIFTING_DRAW_COUNT = 1000


@dataclass(frozen=True, repr=False)
class BandExample(Recipe):
    """A recipe for the ``samples``, ``model``, ``x`` and ``level`` of one call of band code.

    Attributes:
        posterior: The shape of the samples. The model sets their number of columns.
        model: A key of ``MODELS``.
        x: The grid.
        level: The band's level.
        scale: The typical magnitude of the curves. Below 0 they are negative.
        drifting: Whether the rows of the lower curves come first, as in a slowly mixing chain.
        reparametrised: Whether the same curves are written in other parameters.
    """

    posterior: Posterior
    model: str = "proportional"
    x: tuple[float, ...] = (1.0,)
    level: float = 0.95
    scale: float = 1
    drifting: bool = False
    reparametrised: bool = False

    def make_positive_samples(self, parameter_count: int) -> Array:
        """The posterior's draws scaled to about 1 ± 0.3, and made positive by a softplus."""
        values = 1 + RELATIVE_SD * replace(self.posterior, parameters=parameter_count).samples()
        return np.logaddexp(0, 10 * values) / 10 + 0.01

    def arguments(self) -> tuple[Array, Callable[..., Array], Array, float]:
        """``samples, model, x, level``, to follow ``rng`` in a call of band code."""
        if self.model not in MODELS:
            raise InputError(f"model must be one of {', '.join(MODELS)}, not {self.model!r}")
        model = MODELS[self.model]
        samples = self.make_positive_samples(model.parameters)
        samples[:, model.amplitudes] *= self.scale
        curve_function = model.function
        if self.reparametrised:
            samples = np.cbrt(samples[:, ::-1])

            def curve_function(x: Array, *row: float) -> Array:
                return model.function(x, *(value**3 for value in row[::-1]))

        x = np.array(self.x, dtype=float)
        if self.drifting:
            samples = samples[np.argsort(curve_function(x[len(x) // 2], *samples.T))]
        return samples, curve_function, x, self.level


def band_examples(*, counts: bool = False, min_draws: int = 2) -> st.SearchStrategy[BandExample]:
    """Inputs for band code. With ``counts`` the curves are rates, many of them near zero."""
    draws = [min_draws, *(size for size in DRAW_COUNTS if size > min_draws)]
    return st.tuples(
        posteriors(draws=draws, parameters=(1,)),
        curve_models().map(lambda model: model.name),
        choose_from(GRIDS),
        levels(),
        count_rates() if counts else choose_from((1, -1, 1e6, 1e-9)),
        st.booleans(),
        choose_from((False, False, False, True)),
    ).map(lambda fields: _reset_unused_fields(BandExample(*fields)))


def _reset_unused_fields(example: BandExample) -> BandExample:
    if MODELS[example.model].parameters == 1:
        example = replace(example, posterior=replace(example.posterior, correlation=0))
    drifting = example.drifting and example.posterior.draws >= MIN_DRIFTING_DRAW_COUNT
    return replace(example, drifting=drifting)
