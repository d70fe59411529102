from unittest.mock import Mock

import numpy as np
from decay_plot import TIMES, decay, shade_band, shade_band_with_bug

import pytest_mcmccheck as mc

fitted = np.random.default_rng(0).normal([10, 0.5], [1, 0.05], (2000, 2))  # or your own draws
options = {"band": {"model": decay, "samples": fitted, "x": TIMES, "level": 0.68}}


def create_subject(name, shade, **more):
    def band(rng, samples, model, x, level):
        shade(ax := Mock(), samples)
        return ax.fill_between.call_args.args[1:]  # the edges that were drawn

    return mc.Subject(name, band=band, options=options, **more)


bug = {"band": "not from curves"}
correct = create_subject("shade", shade_band)
wrong = create_subject("corners", shade_band_with_bug, expected_failures=bug)
