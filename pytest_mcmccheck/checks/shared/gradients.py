"""Calls of a user's ``grad``, whose output must have the form of the parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.callbacks import call_user_function
from ...core.errors import InputError
from ...core.parameters import DEFAULT_VARIABLE_NAME, Array, Layout, as_real_array


def call_gradient(grad: Any, layout: Layout, *arguments: Any) -> dict[str, Array]:
    """The gradient for each floating-point variable that ``grad`` returns."""
    output = call_user_function("grad", grad, *arguments)
    if isinstance(output, Mapping) == layout.is_single_array:
        form = "an array" if layout.is_single_array else "a dict"
        raise InputError(f"grad must return {form}, like params, not {type(output).__name__}")
    arrays = {DEFAULT_VARIABLE_NAME: output} if layout.is_single_array else output
    # Copied at once, since grad may reuse its buffer.
    return {
        name: as_real_array(arrays[name], f"{name!r} from grad").copy()
        for name, dtype in layout.dtypes.items()
        if dtype.kind == "f" and name in arrays
    }


def stack_gradients(
    outputs: Sequence[Mapping[str, Array]], name: str, expected: tuple[int, ...]
) -> Array | None:
    """One row for each output's gradient of ``name``; ``None`` if an output lacks it."""
    if not all(name in output for output in outputs):
        return None
    for shape in {output[name].shape for output in outputs}:
        if shape != expected and not np.prod(shape) == np.prod(expected) == 1:
            raise InputError(f"grad must return {name!r} with shape {expected}, not {shape}")
    return np.array([output[name].ravel() for output in outputs])
