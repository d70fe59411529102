import pytest

import pytest_mcmccheck as mc


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read_text(tmp_path):
    """A function that writes text to a file, and returns the draws in it."""

    def read_text(text, name="chain.csv", **keywords):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return mc.as_draws(name, **keywords)

    return read_text
