"""The optimised sort and median, compared with SciPy's and NumPy's."""

import numpy as np
import pytest
from scipy import stats

from pytest_mcmccheck.stats.ranks import compute_medians, sort_and_score

pytestmark = pytest.mark.filterwarnings("error")
TRANSFORMS = {
    "distinct": lambda x: x,
    "tied": lambda x: x.round(1),
    "constant": np.zeros_like,
    "signed zeros": lambda x: np.where(abs(x) < 1, 0 * x, x),
    "near-ties": lambda x: np.where(x < -1, 0, 1 + (50 * x).round() * 2.0**-52),
    "with a huge outlier": lambda x: np.where(x == x.min(), -1e300, x),
    "wider than the largest float": lambda x: np.tanh(x) * 1.7e308,
    "subnormal": lambda x: x * 1e-320,
    "infinite": lambda x: np.where(abs(x) > 1, np.copysign(np.inf, x), x),
    "single precision": lambda x: x.astype(np.float32),
    "integers beyond 2**53": lambda x: (9 * x).astype(np.int64) + 2**60,
    "booleans": lambda x: x > 0,
    "a strided view": lambda x: x[::-1, :, ::-1].swapaxes(1, 2),
}


@pytest.mark.parametrize("shape", [(3, 4, 256), (2, 3, 171), (2, 1, 1)])
@pytest.mark.parametrize("kind", TRANSFORMS)
def test_scores_are_those_of_average_ranks(kind, shape):
    series = TRANSFORMS[kind](np.random.default_rng(0).standard_normal(shape))
    rows = series.reshape(len(series), -1)
    sorted_rows, scores = sort_and_score(series)
    np.testing.assert_array_equal(sorted_rows, np.sort(rows))
    # As floats, SciPy would tie the huge integers.
    ranks = [stats.rankdata(np.unique(row, return_inverse=True)[1]) for row in rows]
    expected = stats.norm.ppf((np.array(ranks) - 3 / 8) / (rows.shape[1] + 1 / 4))
    np.testing.assert_allclose(scores, expected.reshape(series.shape), atol=1e-12)


@pytest.mark.parametrize("shape", [(3, 4, 256), (2, 3, 171), (2, 1, 1)])
@pytest.mark.parametrize("kind", ["distinct", "tied", "a strided view"])
def test_medians_match_numpy(kind, shape):
    series = TRANSFORMS[kind](np.random.default_rng(0).standard_normal(shape))
    np.testing.assert_array_equal(
        compute_medians(series), np.median(series, axis=(1, 2), keepdims=True)
    )
