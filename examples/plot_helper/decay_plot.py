"""A plotting helper that knows one model, one grid and one level."""

import numpy as np

TIMES = np.linspace(0, 5, 40)


def decay(t, amplitude, rate):
    return amplitude * np.exp(-rate * t)


def shade_band(ax, samples):
    curves = decay(TIMES, samples[:, :1], samples[:, 1:])
    ax.fill_between(TIMES, *np.percentile(curves, [16, 84], axis=0), alpha=0.3)


def shade_band_with_bug(ax, samples):
    low, high = np.percentile(samples, [16, 84], axis=0)
    ax.fill_between(TIMES, decay(TIMES, low[0], high[1]), decay(TIMES, high[0], low[1]), alpha=0.3)
