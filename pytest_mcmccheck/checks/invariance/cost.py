"""The cost of a transition, counted in operations so that it never depends on the clock.

An operation is one line or one call in the user's Python code. A call of NumPy or of a built-in
function is one operation, whatever runs inside it, and the count is scaled by the largest array
that the code can reach. A call of any other compiled code has an unknown cost, taken as infinite.
So the count does not depend on the speed of the machine, on a JIT compiler's cache, or on NumPy's
internals. It uses its own ``sys.monitoring`` tool id, which debuggers and coverage tools ignore.
"""

import gc
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any

import numpy as np

from ...core.global_state import seed_global_rngs
from ...core.model import Model
from .runs import simulate_runs

# The first transitions are not counted, since they may import modules or fill caches.
WARMUP_REPLICAS, MEASURED_REPLICAS = 4, 16
# The check's own work for each unbatched transition, in operations.
OVERHEAD_OPERATIONS = 25
# An operation on an array of this size takes about twice as long as one on a scalar.
VALUES_PER_OPERATION = 300
# The functions of these packages take about a microsecond on small arguments.
CHEAP_PACKAGES = frozenset(
    {"numpy", "builtins", "math", "random", "_random", "_operator", "itertools"}
    | {"collections", "copy", "dataclasses"}
)
# These packages' code changes between releases, so its lines are never counted.
UNCOUNTED_PACKAGES = CHEAP_PACKAGES | sys.stdlib_module_names | {"scipy"}
# The limits of the search for arrays in containers and attributes.
MAX_SEARCH_DEPTH, MAX_SEARCH_ITEMS = 3, 32
# Those that Python does not reserve for debuggers, coverage tools, profilers and optimizers.
TOOL_IDS = (4, 3)

_monitoring_lock = threading.RLock()


def measure_transition_cost(model: Model, max_cost: float) -> float:
    """The mean operations of one transition with its replica; inf if unknown or over the limit."""
    counter = _OperationCounter(max_cost * MEASURED_REPLICAS)
    names = ("simulate", "log_prob", "step", "init", "position")
    functions: dict[str, Any] = {
        name: partial(counter.call_function, function)
        for name in names
        if callable(function := getattr(model, name))
    }
    # These replicas are discarded, so they take nothing from the check's random stream.
    rng = np.random.default_rng(0)
    with seed_global_rngs(rng):
        simulate_runs(model, rng, WARMUP_REPLICAS, 1)
        with counter.monitor_events():
            for _ in range(MEASURED_REPLICAS):
                if math.isfinite(counter.operation_count):
                    simulate_runs(replace(model, **functions), rng, 1, 1)
    size_factor = 1 + counter.max_array_size / VALUES_PER_OPERATION
    return OVERHEAD_OPERATIONS + counter.operation_count / MEASURED_REPLICAS * size_factor


class _OperationCounter:
    """Counts the operations within ``call_function``. Past ``max_count`` the count is inf."""

    def __init__(self, max_count: float) -> None:
        self.operation_count, self.max_array_size = 0.0, 0
        self._max_count = max_count
        self._active_thread: int | None = None

    def call_function(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self._active_thread = threading.get_ident()
        try:
            return function(*arguments)
        finally:
            self._active_thread = None

    @contextmanager
    def monitor_events(self) -> Iterator[None]:
        monitoring, events = sys.monitoring, sys.monitoring.events
        with _monitoring_lock, ExitStack() as stack:
            tool_id = next((id_ for id_ in TOOL_IDS if monitoring.get_tool(id_) is None), None)
            if tool_id is None:
                self.operation_count = math.inf
            else:
                # A collection could run the finalizers of unrelated objects.
                if gc.isenabled():
                    gc.disable()
                    stack.callback(gc.enable)
                monitoring.use_tool_id(tool_id, "pytest-mcmccheck")
                stack.callback(monitoring.free_tool_id, tool_id)
                monitoring.register_callback(tool_id, events.LINE, self._count_line)
                monitoring.register_callback(tool_id, events.CALL, self._count_call)
                monitoring.register_callback(tool_id, events.PY_RETURN, self._measure_variables)
                monitoring.set_events(tool_id, events.LINE | events.CALL | events.PY_RETURN)
            yield

    def _is_counted(self) -> bool:
        """Whether the event that the calling callback received is in the user's code."""
        if self._active_thread != threading.get_ident() or self.operation_count == math.inf:
            return False
        return _get_package(sys._getframe(2).f_globals.get("__name__")) not in UNCOUNTED_PACKAGES

    def _add_operations(self, count: float) -> None:
        total = self.operation_count + count
        self.operation_count = total if total <= self._max_count else math.inf

    def _count_line(self, code: CodeType, line_number: int) -> None:
        if self._is_counted() and code is not self.call_function.__code__:
            self._add_operations(1)

    def _count_call(self, code: CodeType, offset: int, function: object, argument: object) -> None:
        if self._is_counted():
            self._add_operations(1 if _has_known_cost(function) else math.inf)
            self._measure_arrays([argument])

    def _measure_variables(self, code: CodeType, offset: int, value: object) -> None:
        if self._is_counted():
            frame = sys._getframe(1)
            self._measure_arrays(
                [*frame.f_locals.values(), *map(frame.f_globals.get, code.co_names)]
            )

    def _measure_arrays(self, values: Iterable[object], depth: int = 0) -> None:
        for value in values:
            if isinstance(value, np.ndarray):
                self.max_array_size = max(self.max_array_size, value.size)
            elif depth < MAX_SEARCH_DEPTH and not isinstance(value, type | ModuleType):
                items = getattr(value, "__dict__", None) or value
                if isinstance(items, dict | list | tuple):
                    children = items.values() if isinstance(items, dict) else items
                    self._measure_arrays([*islice(children, MAX_SEARCH_ITEMS)], depth + 1)


def _has_known_cost(function: object) -> bool:
    """Whether this callable is cheap, or is Python code whose own operations are counted."""
    while isinstance(function, partial | MethodType):
        function = function.func if isinstance(function, partial) else function.__func__
    # A class with a metaclass is still judged by its own module.
    call_method = None if isinstance(function, type) else type(function).__call__
    if isinstance(call_method, FunctionType):
        function = call_method
    if isinstance(function, np.ufunc):
        return True
    # A method of a built-in type has no module of its own.
    module_name = getattr(function, "__module__", None)
    if isinstance(function, MethodDescriptorType | WrapperDescriptorType):
        module_name = function.__objclass__.__module__
    elif isinstance(function, BuiltinMethodType) and module_name is None:
        module_name = type(function.__self__).__module__
    package = _get_package(module_name)
    is_python_code = isinstance(function, FunctionType | type)
    return package in CHEAP_PACKAGES or (is_python_code and package not in UNCOUNTED_PACKAGES)


def _get_package(module_name: object) -> str:
    return str(module_name).partition(".")[0]
