"""cloudpickle for users' functions, whose lazy annotations may be impossible to evaluate."""

import io
from annotationlib import ForwardRef
from types import FunctionType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        # The type of a dataclass field, which would carry all of its module's globals with it.
        if isinstance(obj, ForwardRef):
            return ForwardRef, (obj.__forward_arg__,)
        try:
            return super().reducer_override(obj)
        except Exception:
            # cloudpickle reads __annotations__, which raises for a TYPE_CHECKING-only name.
            if not isinstance(obj, FunctionType) or obj.__annotate__ is None:
                raise
            return super().reducer_override(_copy_without_annotations(obj))


def serialize(value: object) -> bytes:
    """Pickle ``value`` for another process. Protocol 5 keeps read-only arrays read-only."""
    buffer = io.BytesIO()
    _Pickler(buffer, protocol=5).dump(value)
    return buffer.getvalue()


def _copy_without_annotations(function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("name", "qualname", "module", "doc", "defaults", "kwdefaults", "dict"):
        setattr(copy, f"__{name}__", getattr(function, f"__{name}__"))
    return copy
