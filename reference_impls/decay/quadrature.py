"""The exact posterior, by quadrature on a three-dimensional grid."""

from collections.abc import Sequence

import numpy as np

import pytest_mcmccheck as mc

from .model import NAMES, Array, Counts, log_likelihood, rate

# Contains all but a negligible part of the posterior of the example counts.
EXAMPLE_BOX = ((20, 65), (4, 22), (0, 8))
MAX_RELATIVE_EDGE_DENSITY = 1e-5


def exact_posterior(
    data: Counts, box: Sequence[tuple[float, float]] = EXAMPLE_BOX, nodes: int = 40
) -> dict[str, dict[str, float]]:
    """The mean, sd and 5% and 95% quantiles of each parameter, by Gauss-Legendre quadrature.

    ``box`` gives the range of A, T_half and B to integrate over. It raises InputError if it
    truncates the posterior, or is too wide for the ``nodes`` on each axis to resolve it.
    """
    ranges = np.clip(box, 0, np.array(data.limits)[:, None])
    unit_nodes, weights = np.polynomial.legendre.leggauss(nodes)
    axes = [low + (high - low) * (unit_nodes + 1) / 2 for low, high in ranges]
    amplitudes, half_lives, backgrounds = axes
    slices = (rate(data.t, a, half_lives[:, None, None], backgrounds[:, None]) for a in amplitudes)
    log_density = np.array([log_likelihood(rates, data.y) for rates in slices])
    density = np.exp(log_density - log_density.max())

    summaries = {}
    for index, name in enumerate(NAMES):
        marginal = np.moveaxis(density, index, 0) @ weights @ weights
        is_prior_edge = ranges[index] == (0, data.limits[index])
        if (marginal[[0, -1]] > MAX_RELATIVE_EDGE_DENSITY * marginal.max())[~is_prior_edge].any():
            raise mc.InputError(
                f"the range {box[index]} truncates the posterior of {name}; widen it"
            )
        summaries[name] = _summarize_marginal(axes[index], weights, marginal, ranges[index])
        if summaries[name]["sd"] < np.interp(
            summaries[name]["mean"], axes[index], np.gradient(axes[index])
        ):
            raise mc.InputError(f"the grid is too coarse for {name}; narrow its range or add nodes")
    return summaries


def _summarize_marginal(
    values: Array, weights: Array, density: Array, limits: Array
) -> dict[str, float]:
    mass = weights * density / (weights @ density)
    mean = mass @ values
    # Quantiles fall between the nodes, so integrate the polynomial that passes through them.
    polynomial = np.polynomial.Legendre.fit(values, density, len(values) - 1, domain=limits)
    grid, cumulative = polynomial.integ(lbnd=limits[0]).linspace(4001)
    cdf = np.maximum.accumulate(cumulative / cumulative[-1])
    q5, q95 = (np.interp(probability, cdf, grid) for probability in (0.05, 0.95))
    sd = np.sqrt(mass @ (values - mean) ** 2)
    return {"mean": float(mean), "sd": float(sd), "q5": float(q5), "q95": float(q95)}
