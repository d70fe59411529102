"""The inputs that the band function supports: any, or those with the arguments the user fixed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ...core.callbacks import call_user_function, get_signature
from ...core.errors import InputError
from ...core.parameters import Array, as_real_array
from ...core.validation import validate_range
from ...stats.chunks import iter_slices
from ...strategies import BandExample, Posterior, band_examples
from ..shared.likelihood import Likelihood, as_likelihood
from .case import BandCase
from .curve_summary import CurveSummary, get_chunk_length

MAX_TESTED_POINTS = 8
# The size of the large examples, and the maximum number of the user's rows that are used.
LARGE_DRAW_COUNT = 4000
LONG_EXAMPLE_FACTOR = 3
# These keep a chunk at 40 curves or more, and the samples of the long example within 200 MB.
MAX_POINTS, MAX_PARAMETERS = 100_000, 2000
# A large example has the first scale that the noise supports. Large counts resolve small errors.
LARGE_EXAMPLE_SCALES = (300, 1, 0.05)


class UnsupportedExampleError(InputError):
    """The model or the noise is undefined on an example."""


class InputDomain:
    """Makes a ``BandCase`` of an example, with the arguments that the user has fixed."""

    def __init__(
        self, noise: Any, model: Any, samples: Any, x: Any, level: float | None, min_draws: int
    ) -> None:
        if hasattr(noise, "dist"):
            raise InputError(
                "noise must make a distribution from the curves: pass scipy.stats.poisson, or "
                "lambda curves: scipy.stats.norm(curves, 0.5), not a frozen distribution"
            )
        for name, function in {"noise": noise, "model": model}.items():
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function, not {type(function).__name__}")
        if samples is not None and model is None:
            raise InputError("samples needs the model that they belong to: pass model= too")
        self.noise, self.model = noise, model
        self.samples = None if samples is None else _as_finite_array(samples, "samples")
        if self.samples is not None:
            if self.samples.ndim != 2:
                raise InputError(
                    f"samples must be shaped (draws, parameters), not {self.samples.shape}; "
                    "pool the chains with .reshape(-1, parameters)"
                )
            _validate_size(self.samples.shape[1], MAX_PARAMETERS, "parameters in samples")
        self.x = None if x is None else np.atleast_1d(_as_finite_array(x, "x"))
        if self.x is not None and self.x.ndim == 1:
            _validate_size(len(self.x), MAX_POINTS, "points in x")
        self.level = None if level is None else validate_range("level", level, 0, 1)
        self.min_draws = int(validate_range("min_draws", min_draws, 0.5))
        # For each grid, the result of _sort_by_curve on the user's rows.
        self._sorted_rows: dict[bytes, tuple[Array, Array | None]] = {}

    def create_strategy(self) -> st.SearchStrategy[BandExample]:
        """The Hypothesis strategy to search."""
        examples = band_examples(counts=self.noise is not None, min_draws=self.min_draws)
        return examples.map(self._reset_fixed_fields)

    def make_large_case(
        self, *, level: float = 0.95, skew: float = 0.7, is_long: bool = False
    ) -> BandCase:
        """A large, correlated example, on which each known bug gives a distinct band."""
        draw_count = max(LARGE_DRAW_COUNT, self.min_draws) * (LONG_EXAMPLE_FACTOR if is_long else 1)
        posterior, x = Posterior(draw_count, correlation=-0.9, skew=skew), (0.25, 0.5, 1.0, 3.0)
        for scale in LARGE_EXAMPLE_SCALES:
            example = BandExample(posterior, "decay", x, level, scale, drifting=is_long)
            try:
                return self.make_case(self._reset_fixed_fields(example))
            except UnsupportedExampleError as error:
                last_error = error
        is_fixed = self.samples is not None and self.x is not None
        advice = "" if is_fixed else "\nPass model=, samples= and x= at which it is defined."
        raise InputError(f"{last_error}{advice}") from last_error.__cause__

    def make_low_count_cases(self) -> list[BandCase]:
        """For counts from any model, a large example with rates from near zero to about 16."""
        if self.noise is None or self.model is not None:
            return []
        x = (1.0, 6.0, 12.0, 25.0, 50.0, 100.0, 200.0, 400.0)
        example = BandExample(Posterior(max(LARGE_DRAW_COUNT, self.min_draws)), x=x, scale=0.04)
        try:
            case = self.make_case(self._reset_fixed_fields(example))
        except UnsupportedExampleError:
            return []
        return [case] if case.curves.is_discrete else []

    def _reset_fixed_fields(self, example: BandExample) -> BandExample:
        """Reset the fields that the user's arguments override, so that the repr omits them."""
        default = BandExample(example.posterior)
        names = ["model", "scale", "reparametrised"] if self.model is not None else []
        names += [name for name in ("x", "level") if getattr(self, name) is not None]
        if self.samples is not None:
            example = replace(example, posterior=replace(example.posterior, correlation=0))
        return replace(example, **{name: getattr(default, name) for name in names})

    def make_case(self, example: BandExample) -> BandCase:
        """Generate the example's arguments, and evaluate its curves and noise."""
        x = np.array(example.x, dtype=float) if self.x is None else self.x
        level = validate_range("level", self.level or example.level, 0, 1)
        model, curves = self.model, None
        if model is None:
            if x.ndim != 1:
                raise InputError(f"an x of shape {x.shape} needs its model: pass model= too")
            with np.errstate(all="ignore"):
                samples, model, _, _ = replace(example, x=tuple(x)).arguments()
        else:
            if self.samples is None:
                samples = example.make_positive_samples(self._parameter_count)
            else:
                samples, curves = self._resample_rows(self.samples, example.posterior, x)
            if example.drifting:
                samples, curves = self._sort_by_curve(samples, x, curves)

        def get_curves(rows: slice) -> Array:
            if self.model is None:
                with np.errstate(all="ignore"):
                    chunk = model(x, *samples[rows].T[..., None])
            else:
                chunk = evaluate_curves(model, samples[rows], x) if curves is None else curves[rows]
            if not np.isfinite(chunk).all():
                row = samples[rows][np.isfinite(chunk).all(axis=1).argmin()]
                raise UnsupportedExampleError(f"model returned NaN or inf at the parameters {row}")
            return chunk

        point_count = _count_points(model, samples, x)
        points = _select_tested_points(example.posterior, point_count)
        summary = CurveSummary.from_chunks(get_curves, self.get_noise, samples, points, point_count)
        return BandCase(example, samples, model, x, level, summary)

    def get_noise(self, curves: Array, samples: Array) -> Likelihood | None:
        """The distribution of new data around each of these curves."""
        if self.noise is None:
            return None
        arguments = (curves, samples) if _count_required_arguments(self.noise) == 2 else (curves,)
        with np.errstate(all="ignore"):
            frozen = call_user_function("noise", self.noise, *map(np.array, arguments))
        if not hasattr(frozen, "dist"):
            raise InputError(
                "noise must return a frozen SciPy distribution, as scipy.stats.poisson(curves) "
                f"does, not a {type(frozen).__name__}"
            )
        try:
            return as_likelihood(frozen, curves.shape)
        except InputError as error:
            raise UnsupportedExampleError(error) from None

    @cached_property
    def _parameter_count(self) -> int:
        if (count := _count_required_arguments(self.model) - 1) < 1:
            raise InputError("cannot infer how many parameters model takes: pass samples= too")
        return count

    def _sort_by_curve(
        self, samples: Array, x: Array, curves: Array | None = None
    ) -> tuple[Array, Array | None]:
        """The rows in order of the curve's middle point, and the curves if they fit in a chunk."""
        point_count = _count_points(self.model, samples, x)
        if len(samples) > get_chunk_length(point_count):
            middle = evaluate_points(self.model, samples, x, np.array([point_count // 2]))
            return samples[np.argsort(middle[:, 0])], None
        curves = evaluate_curves(self.model, samples, x) if curves is None else curves
        order = np.argsort(curves[:, point_count // 2])
        return samples[order], curves[order]

    def _resample_rows(
        self, samples: Array, posterior: Posterior, x: Array
    ) -> tuple[Array, Array | None]:
        """The user's rows, resampled to the skew or modes of ``posterior``, and any cached curves.

        No row is synthetic, so each satisfies the bounds and constraints that the model relies on.
        """
        if x.tobytes() not in self._sorted_rows:
            subsample = np.random.default_rng(0).permutation(len(samples))[:LARGE_DRAW_COUNT]
            self._sorted_rows[x.tobytes()] = self._sort_by_curve(samples[subsample], x)
        rows, curves = self._sorted_rows[x.tobytes()]
        if posterior.skew or posterior.separation:
            # The bulk maps to the middle ranks, and the long tail or second mode to one end.
            quantiles = 0.5 + 0.15 * replace(posterior, parameters=1).samples()[:, 0]
            reflected = 1 - np.abs(1 - quantiles % 2)
            indices = (len(rows) * reflected).astype(int).clip(0, len(rows) - 1)
        else:
            permutation = np.random.default_rng(posterior.seed).permutation(len(rows))
            indices = np.resize(permutation, posterior.draws)
        if curves is None or len(indices) > get_chunk_length(curves.shape[1]):
            return rows[indices], None
        return rows[indices], curves[indices]


def evaluate_curves(model: Callable[..., Any], samples: Array, x: Array) -> Array:
    """The curves, shaped (draws, points). ``model`` need not broadcast, so it gets one row."""
    x = x.copy()
    try:
        with np.errstate(all="ignore"):
            rows = [np.array(call_user_function("model", model, x, *row)) for row in samples]
    except InputError as error:
        raise UnsupportedExampleError(error) from error.__cause__
    curves = as_real_array(rows, "the return value of model")
    if curves.ndim != 2 or (x.ndim == 1 and curves.shape[1] != len(x)):
        raise InputError(
            f"model must return one value for each x, not an array of shape {curves.shape[1:]}"
        )
    return curves if curves.dtype.kind == "f" else curves.astype(float)


def evaluate_points(model: Callable[..., Any], samples: Array, x: Array, points: Array) -> Array:
    """The curves at the indices ``points`` alone, evaluated in chunks."""
    chunks = iter_slices(len(samples), get_chunk_length(_count_points(model, samples, x)))
    return np.vstack([evaluate_curves(model, samples[rows], x)[:, points] for rows in chunks])


def _count_points(model: Callable[..., Any], samples: Array, x: Array) -> int:
    point_count = len(x) if x.ndim == 1 else evaluate_curves(model, samples[:1], x).shape[1]
    _validate_size(point_count, MAX_POINTS, "points in a curve")
    return point_count


def _validate_size(size: int, limit: int, label: str) -> None:
    if size > limit:
        raise InputError(
            f"there are {size:,} {label}, and the limit of assert_band_code is {limit:,}. "
            "Test the band code on a smaller input."
        )


def _as_finite_array(values: Any, name: str) -> Array:
    array = as_real_array(values, name)
    if not array.size or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite and not empty")
    return array


def _count_required_arguments(function: Callable[..., Any]) -> int:
    try:
        parameters = get_signature(function).parameters.values()
    except ValueError:
        return 0
    return sum(
        parameter.kind <= parameter.POSITIONAL_OR_KEYWORD and parameter.default is parameter.empty
        for parameter in parameters
    )


def _select_tested_points(posterior: Posterior, point_count: int) -> Array:
    """Both ends of the grid, and interior points that vary with the example."""
    if point_count <= MAX_TESTED_POINTS:
        return np.arange(point_count)
    rng = np.random.default_rng([posterior.seed, posterior.draws])
    interior = 1 + rng.choice(point_count - 2, MAX_TESTED_POINTS - 2, replace=False)
    return np.sort([0, *interior, point_count - 1])
