"""The wrapper of every check: bind arguments, assess, render, record, and raise unless passed."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import partial, wraps
from inspect import Signature
from typing import Any

import numpy as np

from ...core import context
from ...core.callbacks import get_signature
from ...core.errors import InputError
from ...core.findings import Assessment, EarlyExit
from ...core.rendering import Templates, render_result
from ...core.result import NotPassed, Result, Verdict, create_error
from ...draws.convert import as_draws
from ..plotting.canvas import PlotFunction, create_figure
from . import messages, resolution


def assertion[**Arguments](
    name: str, templates: Templates, plot: PlotFunction | None = None
) -> Callable[[Callable[Arguments, Assessment]], Callable[Arguments, Result]]:
    """Turn a function that returns an Assessment into one that returns or raises a Result.

    Args:
        name: The check's name.
        templates: The text for each finding code, and for ``"passed"``.
        plot: ``plot(figure, plot_data)`` draws on an empty Matplotlib figure.
    """
    templates = {**messages.TEMPLATES, **resolution.TEMPLATES, **templates}

    def decorate(assess: Callable[Arguments, Assessment]) -> Callable[Arguments, Result]:
        signature = get_signature(assess)

        @wraps(assess)
        def check(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            __tracebackhide__ = True
            arguments = _bind_arguments(assess.__name__, signature, args, kwargs)
            is_nested = context.is_nested.get()
            # Our sums underflow harmlessly, and must not raise where users have asked NumPy to.
            with context.is_nested.set(True), np.errstate(under="ignore"):
                try:
                    assessment = assess(*args, **kwargs)
                except EarlyExit as early_exit:
                    assessment = early_exit.assessment
                except InputError as error:
                    # Our own frames would explain nothing.
                    raise error.with_traceback(None) from error.__cause__
                if not isinstance(assessment, Assessment):
                    actual = type(assessment).__name__
                    raise InputError(f"check {name!r} must return an mc.Assessment, not {actual}")
                result = render_result(name, assessment, templates)
                if not is_nested:
                    figure_factory = _bind_plot(plot, assessment.plot_data)
                    source = (replace(assessment, plot_data=None), templates)
                    result = replace(
                        result,
                        arguments=arguments,
                        create_figure=figure_factory,
                        source=source if result.verdict is Verdict.INCONCLUSIVE else None,
                    )
                    context.get_context().record(result)
            if not result.passed:
                raise create_error(result)
            return result

        check.__signature__ = signature.replace(return_annotation=Result)  # type: ignore[attr-defined]
        return check

    return decorate


def _bind_plot(plot: PlotFunction | None, plot_data: Any) -> Callable[[], Any] | None:
    """A picklable function that draws the plot. An error waits until the plot is requested."""
    if plot is None:
        return None
    try:
        with np.errstate(all="ignore"):
            plot_data = plot_data() if callable(plot_data) else plot_data
    except Exception as error:
        return partial(_raise_error, error.with_traceback(None))
    return None if plot_data is None else partial(create_figure, plot, plot_data)


def _raise_error(error: Exception) -> None:
    raise error


def _bind_arguments(
    name: str, signature: Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> Mapping[str, Any]:
    """The call's arguments by name. If they do not match, the error says how to call the check."""
    __tracebackhide__ = True
    try:
        return signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        reason = str(error)
    parameters = signature.parameters
    keyword = next((key for key in kwargs if key not in parameters), None)
    if keyword is None:
        untyped = [
            parameter.replace(annotation=parameter.empty) for parameter in parameters.values()
        ]
        usage = signature.replace(parameters=untyped, return_annotation=signature.empty)
        raise InputError(f"{reason}, in {name}{usage}")
    takes_draws = next(iter(parameters)) in ("draws", "a")
    completions = [key for key in parameters if key.startswith(keyword)]
    if takes_draws and not completions and keyword in get_signature(as_draws).parameters:
        advice = f"Pass it the draws as mc.as_draws(source, {keyword}=...)."
    elif matches := completions or get_close_matches(keyword, parameters, n=1):
        advice = f"Did you mean {matches[0]}=?"
    else:
        advice = f"It takes {', '.join(parameters)}."
    raise InputError(f"{name} takes no {keyword}=. {advice}")


def get_result[**Arguments](
    check: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    """The result of an assertion, whatever its verdict."""
    try:
        return check(*args, **kwargs)
    except NotPassed as error:
        return error.result
