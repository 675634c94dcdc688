"""The geometry of the thesis's polytope sampler (Algorithm 5)."""

from typing import Any, NamedTuple

import numpy as np

from optinfer._checks import as_array, as_count, as_shaped
from optinfer._core import lsq
from optinfer._errors import ConvergenceError
from optinfer._labels import aligned, labels_of
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.sampling.flat import Flat
from optinfer.sampling.region import Ellipsoid, Region, as_ellipsoid
from optinfer.sampling.rounding import Frame, round_region

# Up to this, the solver copes with a region's elongation, and bounds can stay bounds.
_MOST_ELONGATION = 1e6
# An origin this many of the region's extents from its centre costs no digits that matter.
_NEAR_BOUND = 100


class InscribedBall(NamedTuple):
    """The result of `chebyshev_center`: the `center` and `radius` of a polytope's largest ball."""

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
    """Return a polytope that encloses the part of `ellipsoid` with ``A @ x <= b``.

    Its faces touch that region. They are normal to the d coordinate axes and to the d principal
    axes of the ellipsoid, on both sides, and to `n_random` random directions. After them come the
    rows of `A` that are not simple bounds, and then each equality as two rows.

    Parameters
    ----------
    ellipsoid : Ellipsoid
        The ellipsoid to enclose.
    A, b : array_like, shapes (n, d) and (n,), optional
        Inequalities that cut it.
    n_random : int
        The number of faces with random directions.
    rng : int or numpy.random.Generator, optional
        The seed of the random numbers.

    Returns
    -------
    A, b : ndarray
        The polytope is ``A @ x <= b``.

    Raises
    ------
    ValueError
        If the region is empty, unbounded or flat.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 3.5.

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer import sampling
    >>> disc = sampling.Ellipsoid(np.eye(2), [0, 0], radius=1)
    >>> A, b = sampling.bounding_polytope(disc, n_random=10, rng=0)
    >>> A.shape, bool(np.all(A @ [0.6, 0.7] <= b))
    ((18, 2), True)
    """
    region = Region.parse(A, b, as_ellipsoid(ellipsoid))
    size, n_random = region.size, as_count("n_random", n_random, minimum=0)
    require_memory(64.0 * (2 * size + n_random) * size, "the polytope", "lower n_random")
    chart = _chart(region, round_region(region))
    random = np.random.default_rng(rng).standard_normal((n_random, size))
    normals = np.vstack([np.eye(size), np.linalg.svd(region.K)[2], random])
    directions = chart.restrict(normals)
    # The random directions need one side only.
    wanted = np.repeat(directions.any(axis=1, keepdims=True), 2, axis=1)
    wanted[2 * size :, 0] = False
    ends = np.where(wanted, _extremes(region.within(chart), directions, wanted)[0], 0)
    low, high = ends.T + normals @ chart.origin
    lower, upper = region.coordinate_bounds()
    low[:size], high[:size] = np.maximum(low[:size], lower), np.minimum(high[:size], upper)
    general = np.count_nonzero(region.A, axis=1) > 1
    equal, values = (normals[:0], low[:0]) if region.flat is None else region.flat.equalities()
    return (
        np.vstack([-normals[: 2 * size], normals, region.A[general], equal, -equal]),
        np.concatenate([-low[: 2 * size], high, region.b[general], values, -values]),
    )


def _chart(region: Region, frame: Frame) -> Flat:
    """Return coordinates near the centre, in which the region has a size of about one."""
    free = np.arange(region.size) if region.flat is None else region.flat.free
    basis = np.eye(region.size) if region.flat is None else region.flat.basis
    extents = np.linalg.norm(frame.axes[free], axis=1)
    oblique = np.max(extents / np.abs(np.diag(frame.axes[free]))) > _MOST_ELONGATION
    if oblique:
        return Flat(frame.center, frame.axes, free)
    # The solver starts at the origin, and takes half the steps if that lies on the bounds.
    gaps = (region.coordinate_bounds()[0] - frame.center)[free]
    origin = frame.center + basis @ np.where(gaps > -_NEAR_BOUND * extents, gaps, 0)
    return Flat(origin, basis * extents, free)


def _extremes(region: Region, directions: Array, wanted: Array) -> tuple[Array, Array]:
    """Return the least and greatest value along each direction, and the points that have them."""
    general = np.count_nonzero(region.A, axis=1) > 1
    limits = region.b[general]
    space = lsq.Polyhedron(*region.coordinate_bounds(), region.A[general], limits - np.inf, limits)
    K, y = (region.K, region.y) if len(region.K) else (np.zeros((1, region.size)), np.zeros(1))
    # A negative level skips an end.
    levels = np.where(wanted, region.radius**2, -1).reshape(1, -1)
    found = lsq.GaussianModel(K, space).extremes(y[None], directions, levels, False, True, 1)
    values = found[0].reshape(-1, 2)
    if np.isnan(found[3]).any() or not np.isfinite(values[wanted]).all():
        raise ConvergenceError("the solver did not find the extremes of the region")
    return values, found[2]


def chebyshev_center(A: Any, b: Any) -> InscribedBall:
    """Return the centre and radius of the largest ball inside the polytope ``A @ x <= b``.

    The centre need not be unique. If opposite rows form equalities, the ball lies in the subspace
    where they hold.

    Parameters
    ----------
    A, b : array_like, shapes (n, d) and (n,)
        The inequalities.

    Returns
    -------
    InscribedBall
        The ball, which unpacks as ``center, radius``.

    Raises
    ------
    ValueError
        If the polytope is empty or unbounded, or has no interior.

    Examples
    --------
    The circle inscribed in a right triangle with sides 3, 4 and 5:

    >>> from optinfer import sampling
    >>> center, radius = sampling.chebyshev_center([[-1, 0], [0, -1], [4, 3]], [0, 0, 12])
    >>> center.round(6), round(radius, 6)
    (array([1., 1.]), 1.0)
    """
    region = Region.parse(A, b)
    # Rounding also checks the region, and keeps the linear program well conditioned.
    frame, norms = round_region(region), np.linalg.norm(region.A, axis=1)
    if region.flat is not None:
        # The slope along any one direction is a lower limit that rounding cannot make zero.
        basis = region.flat.basis / np.linalg.norm(region.flat.basis, axis=0)
        norms = np.linalg.norm(region.A @ np.linalg.qr(basis)[0], axis=1)
        norms = np.maximum(norms, np.abs(region.A @ basis).max(axis=1))
    slacks = region.slacks(frame.center)
    # The last variable is the radius.
    rows = np.column_stack([region.A @ frame.axes, norms * np.min(slacks / norms)])
    program = Region.parse(rows, slacks)
    radius = np.eye(program.size)[-1:]
    widest = _extremes(program, radius, np.array([[False, True]]))[1][1]
    center = frame.center + frame.axes @ widest[:-1]
    return InscribedBall(center, float(np.min(region.slacks(center) / norms)))


def chain_starts(center: Any, ends: Any, n_chains: int = 14) -> Array:
    """Return starting points for chains, evenly spaced between `center` and each of two `ends`.

    Parameters
    ----------
    center : array_like, shape (d,)
        A point inside the region, such as its Chebyshev centre.
    ends : array_like, shape (2, d)
        The points of the region where the functional is least and greatest.
    n_chains : int
        The number of points, which must be even.

    Returns
    -------
    ndarray, shape (n_chains, d)
        The points, from the centre outward, alternating between the two ends.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 5.

    Examples
    --------
    >>> from optinfer import sampling
    >>> sampling.chain_starts([0], [[-3], [6]], n_chains=4).ravel()
    array([-1.,  2., -2.,  4.])
    """
    ends = aligned("ends", ends, labels_of(center, 0))
    center = as_array("center", center, ndim=1)
    ends = as_shaped("ends", ends, (2, len(center)))
    if as_count("n_chains", n_chains) % 2:
        raise ValueError(f"n_chains must be even; got {n_chains}")
    require_memory(16.0 * n_chains * len(center), "keeping the starts", "lower n_chains")
    fractions = np.linspace(0, 1, n_chains // 2 + 2)[1:-1, None, None]
    return np.reshape(center + fractions * (ends - center), (n_chains, -1))
