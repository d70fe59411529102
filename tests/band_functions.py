"""Band functions: correct in several ways, and with the common bugs."""

from functools import partial

import numpy as np
from scipy import special, stats

import pytest_mcmccheck as mc
from pytest_mcmccheck.reference_impls import decay

COUNTS = {"noise": stats.poisson}
GAUSSIAN = {"noise": lambda curves: stats.norm(curves, 0.5)}


def evaluate_curves(samples, model, x):
    return model(x, *samples.T[..., None])


def compute_interval(values, level, method="linear"):
    return np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0, method=method)


def vectorized_band(rng, samples, model, x, level, method="linear"):
    return compute_interval(evaluate_curves(samples, model, x), level, method)


def order_statistic_band(rng, samples, model, x, level):
    ordered = np.sort(evaluate_curves(samples, model, x), axis=0)
    rank = int(len(ordered) * (1 - level) / 2)
    return list(ordered[rank]), list(ordered[-1 - rank])


def subsampled_band(rng, samples, model, x, level, size=200, method="linear"):
    rows = rng.choice(samples, min(size, len(samples)), replace=False)
    return vectorized_band(rng, rows, model, x, level, method)


def global_rng_band(rng, samples, model, x, level):
    rows = samples[np.random.randint(len(samples), size=100)]  # noqa: NPY002
    return vectorized_band(rng, rows, model, x, level)


def thinned_band(rng, samples, model, x, level):
    return vectorized_band(rng, samples[::10], model, x, level)


def float32_band(rng, samples, model, x, level):
    return compute_interval(evaluate_curves(samples, model, x).astype(np.float32), level)


def poisson_band(rng, samples, model, x, level):
    return compute_interval(rng.poisson(evaluate_curves(samples, model, x)), level)


def subsampled_poisson_band(rng, samples, model, x, level):
    return poisson_band(rng, rng.choice(samples, 300), model, x, level)


def gaussian_band(rng, samples, model, x, level):
    return compute_interval(rng.normal(evaluate_curves(samples, model, x), 0.5), level)


def fixed_seed_gaussian_band(rng, samples, model, x, level):
    return gaussian_band(np.random.default_rng(42), samples, model, x, level)


def exact_mixture_band(rng, samples, model, x, level):
    rates = evaluate_curves(samples, model, x)[:, None]
    probabilities = np.array([[1 - level], [1 + level]]) / 2
    low = np.full((2, len(x)), -1.0)
    high = low + np.ceil(2 * rates.max(axis=0) + 30)
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        is_reached = special.pdtr(middle, rates).mean(axis=0) >= probabilities
        low, high = np.where(is_reached, low, middle), np.where(is_reached, middle, high)
    return high


TIMES = np.linspace(0.5, 59.5, 60)
DECAY_DRAWS = np.random.default_rng(0).multivariate_normal(
    [40, 10, 3], [[9, -1.2, 0.3], [-1.2, 1, -0.42], [0.3, -0.42, 0.25]], 3000
)
FIXED_INPUTS = {"model": decay.rate, "samples": DECAY_DRAWS, "x": TIMES, "level": 0.68}


def plotting_helper(rng, samples, model, x, level):
    return np.percentile(decay.curves(samples, TIMES), [16, 84], axis=0)


CORRECT = {
    "looped (the reference)": (decay.credible_band, {}),
    "looped counts (the reference)": (decay.predictive_band, COUNTS),
    "vectorized": (vectorized_band, {}),
    "order statistics": (order_statistic_band, {}),
    "Hazen's rule": (partial(vectorized_band, method="hazen"), {}),
    "single precision": (float32_band, {}),
    "200 rows, rule 'higher'": (partial(subsampled_band, method="higher"), {}),
    "100 rows from np.random": (global_rng_band, {}),
    "every tenth row": (thinned_band, {}),
    "counts from 300 rows": (subsampled_poisson_band, COUNTS),
    "Gaussian data": (gaussian_band, GAUSSIAN),
    "Gaussian data, fixed seed": (fixed_seed_gaussian_band, GAUSSIAN),
    "exact mixture quantiles": (exact_mixture_band, COUNTS),
    "fixed model and level": (plotting_helper, FIXED_INPUTS),
}


def parameter_percentiles(rng, samples, model, x, level):
    low, high = compute_interval(samples, level)
    return model(x, *low), model(x, *high)


def shuffled_parameters(rng, samples, model, x, level):
    return vectorized_band(rng, rng.permuted(samples, axis=0), model, x, level)


def independent_parameters(rng, samples, model, x, level):
    rows = np.column_stack([rng.choice(column, 1000) for column in samples.T])
    return vectorized_band(rng, rows, model, x, level)


def gaussian_counts(rng, samples, model, x, level):
    rates = evaluate_curves(samples, model, x)
    return compute_interval(rng.normal(rates, np.sqrt(rates)), level)


def rounded_gaussian_counts(rng, samples, model, x, level):
    rates = evaluate_curves(samples, model, x)
    return compute_interval(rng.normal(rates, np.sqrt(rates)).round().clip(0), level)


def median_curve_only(rng, samples, model, x, level):
    curve = model(x, *np.median(samples, axis=0))
    return compute_interval(rng.poisson(curve, (2000, len(x))), level)


def mean_and_sd(rng, samples, model, x, level):
    curves = evaluate_curves(samples, model, x)
    half_width = special.ndtri((1 + level) / 2) * curves.std(axis=0)
    return curves.mean(axis=0) - half_width, curves.mean(axis=0) + half_width


def wrong_axis(rng, samples, model, x, level):
    return compute_interval(evaluate_curves(samples, model, x).T, level)


def fraction_as_percent(rng, samples, model, x, level):
    return np.percentile(
        evaluate_curves(samples, model, x), [(1 - level) / 2, (1 + level) / 2], axis=0
    )


def doubled_tail_probability(rng, samples, model, x, level):
    return vectorized_band(rng, samples, model, x, 2 * level - 1)


def level_ignored(rng, samples, model, x, level):
    return vectorized_band(rng, samples, model, x, 0.95)


def sorted_in_place(rng, samples, model, x, level):
    samples.sort(axis=0)
    return vectorized_band(rng, samples, model, x, level)


def first_rows(rng, samples, model, x, level):
    return vectorized_band(rng, samples[:500], model, x, level)


def level_inverted(rng, samples, model, x, level):
    return vectorized_band(rng, samples, model, x, 1 - level)


def with_wider_tails(band, tail_error):
    return lambda rng, samples, model, x, level: band(
        rng, samples, model, x, level - 2 * tail_error
    )


def fixed_inputs_mean_and_sd(rng, samples, model, x, level):
    return mean_and_sd(rng, samples, decay.rate, TIMES, 0.68)


# The band function, its keywords, and the finding code that must identify its bug.
FAULTY = {
    "percentiles of the parameters": (parameter_percentiles, {}, "parameter_percentiles"),
    "parameters shuffled": (shuffled_parameters, {}, "independent_parameters"),
    "parameters drawn independently": (independent_parameters, {}, "independent_parameters"),
    "Gaussian noise for counts": (gaussian_counts, COUNTS, "gaussian_noise_for_counts"),
    "no noise": (vectorized_band, COUNTS, "missing_noise"),
    "noise around the median curve": (median_curve_only, COUNTS, "median_curve_only"),
    "mean ± z·sd": (mean_and_sd, {}, "normal_approximation"),
    "the wrong axis": (wrong_axis, {}, "wrong_axis"),
    "0.025 passed to percentile": (fraction_as_percent, {}, "fraction_as_percentile"),
    "a 90% band for 95%": (doubled_tail_probability, {}, "wrong_level"),
    "the level ignored": (level_ignored, {}, "level_ignored"),
    "samples sorted in place": (sorted_in_place, {}, "input_modified"),
    "Gaussian noise, rounded and clipped": (
        rounded_gaussian_counts,
        COUNTS,
        "gaussian_noise_for_counts",
    ),
    "the first 500 rows": (first_rows, {}, "depends_on_row_order"),
    "1 - level for level": (level_inverted, {}, "wrong_level"),
    "a 94.5% band for 95%": (with_wider_tails(vectorized_band, 0.0025), {}, "wrong_level"),
    "20 rows": (partial(subsampled_band, size=20), {}, "small_subsample"),
    "fixed inputs, mean ± z·sd": (fixed_inputs_mean_and_sd, FIXED_INPUTS, "normal_approximation"),
    "fixed inputs, percentiles": (parameter_percentiles, FIXED_INPUTS, "parameter_percentiles"),
}
# The headline, where it gives more than the finding code does.
HEADLINES = {
    "a 90% band for 95%": "a 90% band for 95%",
    "1 - level for level": "a 5% band for 95%",
    "a 94.5% band for 95%": "a 94.5% band for 95%",
    "samples sorted in place": "samples sorted in place",
}


def is_identified(result, name):
    """Whether the result identifies the bug ``FAULTY[name]``."""
    has_code = any(finding.code == FAULTY[name][2] for finding in result.findings)
    return has_code and result.headline == HEADLINES.get(name, result.headline)


def is_reproduced(result, band, keywords):
    """Whether a failure's printed code, pasted beside the band function, fails too."""
    functions = {getattr(value, "__name__", ""): value for value in (band, *keywords.values())}
    try:
        exec(result.figures["code"], {"band": band, **keywords, **functions})
    except mc.CheckFailed:
        return True
    return False
