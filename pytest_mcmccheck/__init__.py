"""Checks that tell you whether your MCMC code is right."""

from functools import cache
from typing import Any


@cache
def _lazy() -> Any:
    # The names are listed in __init__.pyi and load on first use, so that pytest starts quickly.
    import lazy_loader

    return lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    return _lazy()[2] if name == "__all__" else _lazy()[0](name)


def __dir__() -> list[str]:
    return _lazy()[1]()
