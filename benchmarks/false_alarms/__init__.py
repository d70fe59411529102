"""The type I error rate and the sensitivity of every check that takes alpha."""

import sys
from pathlib import Path

# Many cases are the tests' own models.
sys.path.append(str(Path(__file__).parents[2] / "tests"))
