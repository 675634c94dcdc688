"""The geometry of the thesis's polytope sampler (Algorithm 5)."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from optinfer._checks import as_array, as_count
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.models.functional import Quantity
from optinfer.models.solvers.dense import DenseSolver, linear_program
from optinfer.models.space import ParameterSpace
from optinfer.sampling.region import Ellipsoid, Region, as_ellipsoid
from optinfer.sampling.rounding import round_region


class InscribedBall(NamedTuple):
    """The largest ball inside a polytope."""

    center: Array
    radius: float


def bounding_polytope(
    ellipsoid: Ellipsoid,
    *,
    A: Any = None,
    b: Any = None,
    n_random: int = 200,
    rng: Seed = None,
) -> tuple[Array, Array]:
    """Return a polytope that holds the part of `ellipsoid` with ``A @ x <= b``.

    Its faces touch that region. They are normal to the d coordinates and to the d principal axes
    of the ellipsoid, on both sides, and to `n_random` random directions. The rows of `A` that are
    more than bounds on a coordinate follow them.

    Returns
    -------
    A, b : ndarray
        The polytope is ``A @ x <= b``.

    Raises
    ------
    ValueError
        If the region is empty, unbounded or flat.
    """
    region = Region.parse(A, b, as_ellipsoid(ellipsoid))
    size, n_random = region.size, as_count("n_random", n_random, minimum=0)
    require_memory(64.0 * (2 * size + n_random) * size, "the polytope", "lower n_random")
    round_region(region)
    general = np.count_nonzero(region.A, axis=1) > 1
    rows, limits = region.A[general], region.b[general]
    space = ParameterSpace(
        *region.coordinate_bounds(), scipy.sparse.csr_array(rows), limits - np.inf, limits
    )
    random = np.random.default_rng(rng).standard_normal((n_random, size))
    normals = np.vstack([np.eye(size), np.linalg.svd(region.K)[2], random])
    # The random directions need one side only, and a negative level skips the other.
    levels = np.full((len(normals), 2), region.radius**2)
    levels[2 * size :, 0] = -1
    solver, directions = DenseSolver(region.K, space), Quantity(normals, space)
    low, high = solver.extremes(region.y[None], directions, levels, relative=False).values[0].T
    low[:size], high[:size] = (
        np.maximum(low[:size], space.lower),
        np.minimum(high[:size], space.upper),
    )
    return (
        np.vstack([-normals[: 2 * size], normals, rows]),
        np.concatenate([-low[: 2 * size], high, limits]),
    )


def chebyshev_center(A: Any, b: Any) -> InscribedBall:
    """Return the centre and radius of the largest ball inside ``A @ x <= b``.

    The centre need not be unique. An empty, unbounded or flat polytope raises ValueError.
    """
    region = Region.parse(A, b)
    # Rounding also checks the region, and keeps the linear program well conditioned.
    frame, norms = round_region(region), np.linalg.norm(region.A, axis=1)
    slacks = region.slacks(frame.center)
    rows = np.column_stack([region.A @ frame.axes, norms * np.min(slacks / norms)])
    free, limits = np.full(region.size + 1, np.inf), np.ones(len(rows))
    space = ParameterSpace(
        -free, free, scipy.sparse.csr_array(rows / slacks[:, None]), limits - np.inf, limits
    )
    radius = Quantity(np.append(np.zeros(region.size), 1), space)
    widest = linear_program(space, radius, np.array([-1, np.inf]), points=True)
    center = frame.center + frame.axes @ widest.x[0, 0, 1, :-1]
    return InscribedBall(center, float(np.min(region.slacks(center) / norms)))


def chain_starts(center: Any, ends: Any, n_chains: int = 14) -> Array:
    """Spread starts evenly along the open segments from `center` to each of two `ends`.

    Parameters
    ----------
    center : array_like, shape (d,)
        A point inside the region, such as its Chebyshev centre.
    ends : array_like, shape (2, d)
        The points of the region where the functional is least and greatest.
    n_chains : int
        An even number.

    Returns
    -------
    ndarray, shape (n_chains, d)
        Rows go to the two ends in turn, moving outward.
    """
    center, ends = as_array("center", center, ndim=1), as_array("ends", ends, ndim=2)
    if ends.shape != (2, len(center)):
        raise ValueError(f"ends must have shape (2, {len(center)}); got {ends.shape}")
    if as_count("n_chains", n_chains) % 2:
        raise ValueError(f"n_chains must be even; got {n_chains}")
    require_memory(16.0 * n_chains * len(center), "keeping the starts", "lower n_chains")
    fractions = np.linspace(0, 1, n_chains // 2 + 2)[1:-1, None, None]
    return np.reshape(center + fractions * (ends - center), (n_chains, -1))
