"""Optional libraries, and the command that installs the missing ones."""

import platform
import shlex
import shutil
import sys
from collections.abc import Mapping
from importlib import metadata
from importlib.util import find_spec

from packaging.requirements import Requirement

from .errors import InputError

DISTRIBUTION = "pytest-mcmccheck"


def require_module(module: str, source: str, purpose: str) -> None:
    """Raise InputError unless ``module`` is installed. ``source`` is its extra or its package."""
    if reason := find_missing_modules({module: source}):
        raise InputError(f"{purpose} {reason}")


def find_missing_modules(requires: Mapping[str, str]) -> str | None:
    """Which of these modules are missing and how to install them, or ``None`` if all are there."""
    missing = {module: source for module, source in requires.items() if not _is_installed(module)}
    if not missing:
        return None
    if excluded := [module for module in missing if _is_excluded_by_marker(module)]:
        return (
            f"needs {', '.join(excluded)}, for which there is no build for Python "
            f"{platform.python_version()} on {platform.machine()}. "
            "Use Python 3.14 on x86-64 or ARM64."
        )
    packages = dict.fromkeys(name for source in missing.values() for name in _get_packages(source))
    return f"needs {', '.join(missing)}: {_get_install_command()} {shlex.join(packages)}"


def _is_installed(module: str) -> bool:
    try:
        return sys.modules.get(module) is not None or find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def _is_excluded_by_marker(package: str) -> bool:
    """Whether an extra lists this package, but for other Python versions or platforms only."""
    project = metadata.metadata(DISTRIBUTION)
    extras = project.get_all("Provides-Extra", [])
    return any(
        requirement.name == package
        and requirement.marker
        and not any(requirement.marker.evaluate({"extra": extra}) for extra in extras)
        for requirement in map(Requirement, project.get_all("Requires-Dist", []))
    )


def _get_packages(source: str) -> list[str]:
    """The requirements of one of this package's extras; any other name is returned unchanged.

    The command never names this project, since an index may hold another package of that name.
    """
    packages = []
    for requirement in map(Requirement, metadata.requires(DISTRIBUTION) or ()):
        marker = requirement.marker
        if marker and marker.evaluate({"extra": source}) and not marker.evaluate({"extra": ""}):
            if requirement.name == DISTRIBUTION:
                packages += [
                    name for extra in sorted(requirement.extras) for name in _get_packages(extra)
                ]
            else:
                requirement.marker = None
                packages.append(str(requirement))
    return packages or [source]


def _get_install_command() -> str:
    """The start of a command that installs into the running environment, which may lack pip."""
    python = shlex.quote(sys.executable)
    # Not find_spec, which setuptools intercepts for pip, with a warning.
    if any(metadata.distributions(name="pip")):
        return f"{python} -m pip install"
    if shutil.which("uv"):
        return f"uv pip install --python {python}"
    return f"{python} -m ensurepip && {python} -m pip install"
