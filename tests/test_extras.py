import sys

import pytest

from pytest_mcmccheck.core.extras import find_missing_modules


@pytest.mark.parametrize(("module", "extra"), [("h5py", "arviz"), ("nutpie", "pymc")])
def test_a_missing_library_gets_install_instructions_for_this_python(module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    reason = find_missing_modules({module: extra})
    has_build = sys.version_info < (3, 15)
    assert reason.startswith(f"needs {module}")
    assert (f"{module}>=" in reason) == has_build
    assert ("Use Python 3.14" in reason) != has_build
