"""The pytest plugin: options, collection, the fixture and reporting hooks."""

from .hooks import (
    mcmccheck,
    pytest_addoption,
    pytest_configure,
    pytest_make_collect_report,
    pytest_pycollect_makeitem,
)

__all__ = [
    "mcmccheck",
    "pytest_addoption",
    "pytest_configure",
    "pytest_make_collect_report",
    "pytest_pycollect_makeitem",
]
