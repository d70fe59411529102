import subprocess
import sys

import numpy as np
import pytest

import pytest_mcmccheck as mc
from pytest_mcmccheck.core.callbacks import call_user_function


def get_error_message(function, *arguments):
    with pytest.raises(mc.InputError) as caught:
        call_user_function("fit", function, *arguments)
    return str(caught.value)


def test_an_error_describes_the_arguments():
    arguments = np.random.default_rng(0), {"mu": 1}, np.ones((3, 2)), (1, 2), None, np.float64(1)
    assert get_error_message(lambda *_: len(1), *arguments).splitlines()[1:] == [
        "It was given: a NumPy Generator; a dict of mu; an array of shape (3, 2); a tuple of 2; "
        "None; one float64."
    ]


def test_a_wrong_signature_suggests_a_wrapper():
    assert "lambda that takes 2 arguments" in get_error_message(lambda theta, x, y, yerr: 0, 1, 2)


@pytest.mark.parametrize("text", [False, True])
def test_a_failed_command_shows_its_standard_error(text):
    command = [sys.executable, "-c", "raise SystemExit('no data'.upper())"]
    error = get_error_message(
        lambda: subprocess.run(command, capture_output=True, check=True, text=text)
    )
    assert error.endswith("\n  NO DATA")
