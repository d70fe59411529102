"""The CPU time and size of plots of large inputs, and the time of their checks."""

from time import process_time

import numpy as np
from scipy import stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.checks.shared.assertion import get_result
from pytest_mcmccheck.report.images import encode_figure

rng = np.random.default_rng(0)
wide, long = rng.normal(size=(4, 500, 3000)), rng.normal(size=(4, 1_000_000))
predictive = rng.normal(size=(500, 20_000))
CASES = {
    "convergence, 4 × 500 × 3,000": (mc.assert_converged, wide),
    "convergence, 4 × 1,000,000": (mc.assert_converged, long),
    "thinning, 4 × 1,000,000": (mc.assert_thinning_sufficient, long),
    "agreement, 2 × 500 × 3,000 each": (mc.assert_agree, wide[:2], wide[2:]),
    "coverage, 500 × 20,000": (mc.assert_band_coverage, rng.normal(size=20_000), predictive),
    "noise, 500 × 20,000": (mc.assert_noise_matches, predictive, stats.norm()),
}

encode_figure(get_result(mc.assert_converged, long[:, :100]).plot())  # imports and fonts
for name, call in CASES.items():
    start = process_time()
    result = get_result(*call)
    check_seconds = process_time() - start
    size_kb = len(encode_figure(result.plot())) / 1000
    plot_seconds = process_time() - start - check_seconds
    print(f"{name:34} check {check_seconds:.1f} s, plot {plot_seconds:.1f} s, {size_kb:.0f} kB")
