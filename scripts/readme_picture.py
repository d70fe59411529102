"""Make docs/report.png: the top of a real report. It needs the report extra and Chromium."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

# In emcee 3.1.6 this move mixes well, to a distribution whose sd is too small.
SUBJECT_SOURCE = """
import emcee
import numpy as np
from scipy import stats

import pytest_mcmccheck as mc


def fit(rng, data):
    sampler = emcee.EnsembleSampler(
        24, 5, lambda x: -(x**2).sum(axis=1) / 2, moves=emcee.moves.DESnookerMove(), vectorize=True
    )
    sampler.random_state = np.random.RandomState(rng.integers(2**32)).get_state()
    sampler.run_mcmc(rng.normal(size=(24, 5)), 4500)
    return mc.as_draws(sampler, discard=300)


snooker = mc.Subject("emcee-snooker", fit=fit, reference=stats.norm())
"""
BROWSER = "chromium --headless --disable-gpu --disable-background-networking --hide-scrollbars"

with TemporaryDirectory() as name:
    directory = Path(name)
    (directory / "test_snooker.py").write_text(SUBJECT_SOURCE)
    pytest_command = [sys.executable, "-m", "pytest", "--mcmccheck", "--mcmccheck-html=report.html"]
    subprocess.run(pytest_command, cwd=directory, check=False)
    browser_command = [*BROWSER.split(), "--user-data-dir=profile", "--window-size=1020,1012"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        browser_command.append("--no-sandbox")
    report_uri = (directory / "report.html").as_uri()
    subprocess.run(
        [*browser_command, "--screenshot=top.png", report_uri], cwd=directory, check=True
    )
    image = Image.open(directory / "top.png").convert("RGB")
    image = image.quantize(256, Image.Quantize.MAXCOVERAGE)
    image.save(Path(__file__).parents[1] / "docs" / "report.png", optimize=True)
