"""The paths of baselines, in a directory beside the Python file that they belong to."""

import hashlib
import re
from pathlib import Path

BASELINE_DIRECTORY = "mcmccheck_baselines"
MAX_STEM_LENGTH = 60


def get_baseline_directory(module: Path) -> Path:
    """The directory that holds the baselines of one Python file."""
    return module.parent / BASELINE_DIRECTORY / module.stem


def get_baseline_path(module: Path, name: str) -> Path:
    """The file of a named baseline. A digest prevents collisions between sanitized names."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:MAX_STEM_LENGTH] or "baseline"
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:10]
    return get_baseline_directory(module) / f"{stem}-{digest}.json"
