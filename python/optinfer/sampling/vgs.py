"""Independent uniform points in an ellipsoid, by the method of Voelker, Gosmann and Stewart."""

from typing import Any

import numpy as np

from optinfer._checks import as_count
from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar, require_memory
from optinfer._stopping import check_stop
from optinfer._typing import Array, Seed
from optinfer.sampling.region import Ellipsoid, Region, as_ellipsoid
from optinfer.sampling.results import Samples
from optinfer.sampling.rounding import round_region

_BATCH_NUMBERS = 1 << 15
_LEAST_ACCEPTANCE = 1e-4


def vgs_sample(
    ellipsoid: Ellipsoid,
    n_points: int,
    *,
    A: Any = None,
    b: Any = None,
    A_eq: Any = None,
    b_eq: Any = None,
    rng: Seed = None,
) -> Samples:
    """Draw independent uniform points from `ellipsoid`, and keep those with ``A @ x <= b``.

    The fraction that is kept falls exponentially with the number of inequalities that cut the
    ellipsoid. With more than about ten, use `hit_and_run`.

    Parameters
    ----------
    ellipsoid : Ellipsoid
        The ellipsoid. It must be bounded, at least within the subspace where the equalities hold.
    n_points : int
        The number of points to return.
    A, b : array_like, shapes (n, d) and (n,), optional
        Inequalities that the points must satisfy.
    A_eq, b_eq : array_like, shapes (k, d) and (k,), optional
        Equalities ``A_eq @ x == b_eq``. Two opposite rows of `A` also make one.
    rng : int or numpy.random.Generator, optional
        The seed of the random numbers.

    Returns
    -------
    Samples
        The points, and the fraction of the draws that were kept.

    Raises
    ------
    ValueError
        If the region is empty or flat, or the ellipsoid is unbounded.
    ConvergenceError
        If fewer than one draw in 10,000 is kept.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 4,
    which follows Voelker, Gosmann and Stewart (2017).

    Examples
    --------
    A quarter of a disc lies in the positive quadrant:

    >>> import numpy as np
    >>> from optinfer import sampling
    >>> disc = sampling.Ellipsoid(np.eye(2), [0, 0], radius=1)
    >>> run = sampling.vgs_sample(disc, 20_000, A=-np.eye(2), b=[0, 0], rng=0)
    >>> run.points.shape, round(run.acceptance, 2)
    ((20000, 2), 0.25)
    """
    whole = Region.parse(A, b, as_ellipsoid(ellipsoid), A_eq, b_eq)
    region, n_points = whole.within(whole.flat), as_count("n_points", n_points)
    size, generator = region.size, np.random.default_rng(rng)
    require_memory(8.0 * n_points * whole.size, "keeping the points", "lower n_points")
    center, axes = _center_and_axes(region)
    points, kept, accepted, drawn = np.empty((n_points, size)), 0, 0, 0
    largest_batch = 1 + _BATCH_NUMBERS // (size + len(region.A))
    with progress_bar(n_points, "VGS") as bar:
        while kept < n_points:
            check_stop()
            batch = min(largest_batch, (n_points - kept + 16) * (drawn + 1) // (accepted + 1))
            # A uniform point on the sphere in d + 2 dimensions projects to one in the d-ball.
            normal = generator.standard_normal((size + 2, batch))
            draws = axes @ normal[:size]
            draws *= 1 / np.sqrt(np.einsum("ij,ij->j", normal, normal))
            draws += center[:, None]
            draws = draws.compress(np.all(region.A @ draws <= region.b[:, None], axis=0), axis=1)
            new = min(draws.shape[1], n_points - kept)
            points[kept : kept + new] = draws[:, :new].T
            kept, accepted, drawn = kept + new, accepted + draws.shape[1], drawn + batch
            bar.update(new)
            if kept < n_points and accepted + 20 < _LEAST_ACCEPTANCE * drawn:
                round_region(region)  # names the cause if the region is empty or flat
                raise ConvergenceError(
                    f"only {accepted} of {drawn} draws from the ellipsoid met the constraints; "
                    "use hit-and-run, which wastes none"
                )
    if whole.flat is not None:
        points = whole.flat.origin + points @ whole.flat.basis.T
    return Samples(points, accepted / drawn, "VGS", True, whole.fixed, whole.labels)


def _center_and_axes(region: Region) -> tuple[Array, Array]:
    """Return the affine map from the unit ball onto the ellipsoid."""
    norms = np.linalg.norm(region.K, axis=0)
    rank = np.linalg.matrix_rank(region.K / np.where(norms > 0, norms, 1))
    if rank < region.size:
        raise ValueError(
            f"the ellipsoid is unbounded: K has {region.size} columns but rank {rank}; "
            "use hit-and-run, which needs only the whole region to be bounded"
        )
    inverse = np.linalg.inv(region.K)
    return inverse @ region.y, region.radius * inverse
