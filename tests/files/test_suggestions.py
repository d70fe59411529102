"""Errors and notes suggest keywords in Python, and options on the command line."""

import re
from pathlib import Path

import numpy as np
import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.core.context import Context, use_context

RNG = np.random.default_rng(0)
SHARED_TRAJECTORY = RNG.standard_normal((20, 100)) + 5 * RNG.standard_normal(100)
KEYWORD_FORMS = {
    "--mcmccheck-axes draw ": 'axes=("draw",)',
    "--mcmccheck-axes draw,chain": 'axes=("draw", "chain")',
    "--mcmccheck-axes draw,walker": 'axes=("draw", "walker")',
    "--mcmccheck-axes chain,draw": 'axes=("chain", "draw")',
    "--mcmccheck-discard 9": "discard=9",
}


def get_message(content, keywords):
    """Return the error or the first note for a file with this text or array."""
    path = Path("chain.csv" if isinstance(content, str) else "chain.npy")
    path.write_text(content) if isinstance(content, str) else np.save(path, content)
    try:
        return mc.as_draws(path, **keywords).notes[0]
    except mc.InputError as error:
        return str(error)


@pytest.mark.parametrize(
    ("content", "keywords", "options"),
    [
        (np.zeros((30, 2)), {}, [*KEYWORD_FORMS][:4]),
        (SHARED_TRAJECTORY, {}, [*KEYWORD_FORMS][:4]),
        (np.zeros((4, 3, 100)), {}, ["--mcmccheck-axes chain,draw"]),
        (np.zeros(5), {"discard": 9}, ["--mcmccheck-discard 9"]),
        ("1,0.5\n3,0.6\n", {}, ["--mcmccheck-axes draw "]),
        ("chain,mu\n1,0.5\n", {"axes": ("draw", "chain")}, ["--mcmccheck-axes draw,chain"]),
        ("lp__,mu\n-1,0.5\n", {"axes": ("draw", "chain")}, ["--mcmccheck-axes draw,chain"]),
    ],
    ids=["draws first", "note", "draws last", "discard", "weights", "chain column", "cmdstan"],
)
def test_both_forms(content, keywords, options):
    python_message = get_message(content, keywords)
    with use_context(Context(uses_command_line=True)):
        command_line_message = get_message(content, keywords)
    for option in options:
        assert KEYWORD_FORMS[option] in python_message
        assert option in command_line_message
    assert "--mcmccheck" not in python_message
    assert not re.search("axes=|discard=|as_draws", command_line_message)
