"""Points spread over a parameter space, from which searches start."""

import numpy as np

from optinfer._core import fitting
from optinfer._typing import Array
from optinfer.models.quadratic import solve_quadratic
from optinfer.models.space import ParameterSpace


def typical_spread(space: ParameterSpace, x: Array) -> Array:
    """Return a length for each parameter, for use until the likelihood gives a better one."""
    width = np.where(space.upper > space.lower, space.upper - space.lower, 1.0)
    return np.asarray(np.minimum(width, np.maximum(np.abs(x), 0.01 * np.minimum(width, 1))))


def widest_spread(space: ParameterSpace, x: Array) -> Array:
    """Return the length that stands for a parameter on which the data say nothing."""
    return fitting.widest_spread(space.lower, space.upper, x)


def central_point(space: ParameterSpace) -> Array:
    return np.asarray(scatter(space, np.full((1, space.size), 0.5))[0])


def probe_points(space: ParameterSpace, guess: Array | None) -> Array:
    """Return fixed points at which to try a user's function, the likeliest to work first."""
    unit = np.random.default_rng(0).random((256, space.size))
    unit[0] = 0.55
    points = scatter(space, unit)
    return points if guess is None else np.vstack([guess, points])


def sobol_points(
    space: ParameterSpace, n: int, rng: np.random.Generator, *, linear: bool = False
) -> tuple[Array, Array]:
    """Return `n` evenly spread points of the unit cube, and their images in the space."""
    from scipy.stats import qmc

    unit = qmc.Sobol(space.size, scramble=False).random_base2(int(np.ceil(np.log2(n))))
    unit = (unit[:n] + rng.random(space.size)) % 1
    return unit, scatter(space, unit, linear=linear)


def scatter(space: ParameterSpace, unit: Array, *, linear: bool = False) -> Array:
    """Map the unit cube onto the space, each coordinate increasingly.

    Wide or infinite ranges are covered on a roughly logarithmic scale, because users who give
    them know little but the sign. `linear` spreads points evenly over every finite range.
    """
    points = np.empty_like(unit)
    for j, (lower, upper) in enumerate(zip(space.lower, space.upper, strict=True)):
        u = unit[:, j]
        if np.isfinite(lower) and np.isfinite(upper):
            # The knee is where the scale turns from linear to logarithmic.
            reach = max(abs(lower), abs(upper))
            nearest = max(lower, -upper, 0.0)
            knee = 10 * nearest or 1.0
            if linear or reach < 20 * knee:
                points[:, j] = lower + u * (upper - lower)
                continue
            low, high = np.arcsinh(lower / knee), np.arcsinh(upper / knee)
            points[:, j] = knee * np.sinh(low + u * (high - low))
        elif np.isfinite(lower):
            points[:, j] = lower + 10 ** (8 * u - 4)
        elif np.isfinite(upper):
            points[:, j] = upper - 10 ** (4 - 8 * u)
        else:
            points[:, j] = 0.1 * np.sinh(20 * u - 10)
    return make_feasible(space, points)


def make_feasible(space: ParameterSpace, points: Array) -> Array:
    """Return the nearest points of the space."""
    points = np.clip(points, space.lower, space.upper)
    if not space.rows.shape[0]:
        return points
    rows = space.rows.toarray()
    values, slack = points @ rows.T, 1e-10 * np.abs(points) @ np.abs(rows.T)
    outside = ((values < space.row_lower - slack) | (values > space.row_upper + slack)).any(axis=1)
    if outside.any():
        origin = np.tile(_any_point(space), (outside.sum(), 1))
        scale = widest_spread(space, origin)
        metric = np.eye(space.size) / scale[:, None] ** 2
        pull = (origin - points[outside]) / scale**2
        points[outside] = solve_quadratic(space, origin, pull, metric)
    return points


def _any_point(space: ParameterSpace) -> Array:
    from scipy.optimize import linprog

    A, b = space.inequalities()
    result = linprog(np.zeros(space.size), A_ub=A, b_ub=b, bounds=(None, None))
    if result.x is None:
        raise ValueError("bounds and constraints are contradictory: no point satisfies them all")
    return np.asarray(np.clip(result.x, space.lower, space.upper))
