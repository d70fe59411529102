"""Cases for assert_credible_band and assert_band_code."""

import band_functions as bands

import pytest_mcmccheck as mc

from .study import FAST, MEDIUM, SLOW, Case

LEVEL = 0.95


def make_credible_band_case(draw_count, point_count, method):
    def run(rng, alpha, tail_error=0):
        curves = rng.lognormal(size=(2000, point_count))
        edges = bands.compute_interval(
            rng.lognormal(size=(draw_count, point_count)), LEVEL - 2 * tail_error, method
        )
        return mc.assert_credible_band(*edges, curves, draws=draw_count, alpha=alpha)

    return Case(run, {"tail_error": 0.04}, FAST if point_count < 100 else SLOW)


CREDIBLE_BAND_CASES = {
    "From 2,000 other draws, 1 point": make_credible_band_case(2000, 1, "linear"),
    "From 500 other draws, 10 points, rule `higher`": make_credible_band_case(500, 10, "higher"),
    "From 2,000 other draws, 1,000 points": make_credible_band_case(2000, 1000, "linear"),
}


def make_band_code_case(band, run_counts, **keywords):
    def run(rng, alpha, tail_error=0):
        # Only a fixed level gives tail_error one meaning in all examples.
        level = {} if alpha else {"level": LEVEL}
        faulty_band = bands.with_wider_tails(band, tail_error)
        return mc.assert_band_code(faulty_band, alpha=alpha, rng=rng, **keywords, **level)

    return Case(run, {"tail_error": lambda figures: figures["detectable_tail_error"]}, run_counts)


def compute_min_subsample_band(rng, samples, *rest):
    """The smallest subsample that the check accepts, with a biased quantile method."""
    return bands.vectorized_band(rng, rng.choice(samples, 100), *rest, "higher")


BAND_CODE_CASES = {
    "100 rows, rule `higher`": make_band_code_case(compute_min_subsample_band, MEDIUM),
    "Counts from 300 rows": make_band_code_case(
        bands.subsampled_poisson_band, SLOW, **bands.COUNTS
    ),
}
