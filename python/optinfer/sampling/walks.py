"""Random walks whose points are, in the long run, uniform on a region."""

import contextlib
import functools
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from optinfer import _core
from optinfer._checks import as_count, as_instance, as_positive, as_shaped
from optinfer._labels import aligned
from optinfer._resources import draw_seed, progress_bar, require_memory, resolve_workers
from optinfer._stopping import check_stop
from optinfer._typing import Array, Seed
from optinfer.sampling.region import Ellipsoid, Region
from optinfer.sampling.results import Samples
from optinfer.sampling.rounding import Frame, round_region

_REWEIGHTINGS = 6


def vaidya_walk(
    A: Any,
    b: Any,
    x0: Any,
    n_steps: int,
    *,
    A_eq: Any = None,
    b_eq: Any = None,
    radius: float = 0.5,
    lazy: bool = True,
    thin: int = 1,
    burn_in: int = 0,
    rng: Seed = None,
    workers: int | None = None,
) -> Samples:
    """Sample the polytope ``A @ x <= b`` uniformly, by the Vaidya walk.

    Use it to reproduce the thesis; `hit_and_run` gives far more effective samples per second. The
    proposal is normal with covariance ``radius² V(x)⁻¹ / sqrt(n d)``, where V is the
    volumetric-logarithmic metric, and the Metropolis correction is exact.

    Parameters
    ----------
    A : array_like, shape (n, d)
        The matrix of the inequalities.
    b : array_like, shape (n,)
        Their right-hand sides.
    x0 : array_like, shape (d,) or (n_chains, d), or None
        The starting point of each chain. None gives one chain that starts at a centre of the
        region. A starting point on the boundary is moved halfway to that centre.
    n_steps : int
        The number of steps of each chain, after the burn-in. The starting point is not returned.
    A_eq, b_eq : array_like, shapes (k, d) and (k,), optional
        Equalities ``A_eq @ x == b_eq``. Two opposite rows of `A` also make one.
    radius : float
        The size of the proposals.
    lazy : bool
        Whether to stay put at half of the steps, as the paper does. Without that, the walk mixes
        twice as fast per step.
    thin : int
        Keep every `thin`-th state, ``n_steps // thin`` in all.
    burn_in : int
        Steps to take and discard first.
    rng : int or numpy.random.Generator, optional
        The seed of the random numbers.
    workers : int, optional
        The number of threads, each of which runs whole chains. The points do not depend on it.

    Returns
    -------
    Samples
        The points, with the acceptance rate and the effective sample size.

    Raises
    ------
    ValueError
        If the region is empty, unbounded or flat, or a start lies outside it.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 3.5,
    which follows Chen, Dwivedi, Wainwright and Yu (2018).

    Examples
    --------
    The centroid of a triangle:

    >>> from optinfer import sampling
    >>> run = sampling.vaidya_walk([[-1, 0], [0, -1], [1, 1]], [0, 0, 3], None, 200_000, rng=0)
    >>> run.points.mean(axis=0).round().tolist()
    [1.0, 1.0]
    """
    region, radius = Region.parse(A, b, None, A_eq, b_eq), as_positive("radius", radius)
    chains = _Chains(region, x0, n_steps, thin, burn_in, reweightings=0)
    walk = _core.sampling.VaidyaWalk(region.A, region.b, *chains.frame, radius, bool(lazy))
    return chains.run(walk, "Vaidya walk", rng, workers)


def hit_and_run(
    A: Any,
    b: Any,
    x0: Any,
    n_steps: int,
    *,
    A_eq: Any = None,
    b_eq: Any = None,
    ellipsoid: Ellipsoid | None = None,
    weight: "BoundaryWeight | None" = None,
    thin: int = 1,
    burn_in: int = 0,
    rng: Seed = None,
    workers: int | None = None,
) -> Samples:
    """Sample the polytope ``A @ x <= b`` uniformly by hit-and-run, within `ellipsoid` if given.

    The region is first mapped to coordinates in which it is round, so a thin region mixes as fast
    as a round one. Each step then moves to a uniform point on the chord along one of those d axes,
    taken in turn. Set `thin` to d or more to get points that differ in every direction.

    Parameters
    ----------
    A, b, x0, n_steps, A_eq, b_eq, thin, burn_in, rng, workers
        As for `vaidya_walk`. With an ellipsoid, `A` and `b` may be None.
    ellipsoid : Ellipsoid, optional
        Restricts the region further. Chords end exactly on it, so no step is wasted.
    weight : BoundaryWeight, optional
        Sample this density on the region instead of the uniform one.

    Returns
    -------
    Samples
        The points, with the acceptance rate and the effective sample size.

    Raises
    ------
    ValueError
        If the region is empty, unbounded or flat, or a start lies outside it.

    Examples
    --------
    Three fractions that sum to one:

    >>> import numpy as np
    >>> from optinfer.sampling import hit_and_run
    >>> run = hit_and_run(-np.eye(3), [0, 0, 0], None, 50_000, A_eq=[[1, 1, 1]], b_eq=[1], rng=0)
    >>> run.points.mean(axis=0).round(1).tolist()
    [0.3, 0.3, 0.3]
    """
    region = Region.parse(A, b, ellipsoid, A_eq, b_eq)
    as_instance("weight", weight, BoundaryWeight | None, "a BoundaryWeight")
    chains = _Chains(region, x0, n_steps, thin, burn_in, reweightings=_REWEIGHTINGS)
    rate, order = (0.0, 1.0) if weight is None else (weight.rate, weight.order)
    lower, upper = region.coordinate_bounds()
    if weight is not None and np.isinf([lower, upper]).all():
        raise ValueError("the boundary weight needs a bound on at least one coordinate")
    walk = _core.sampling.HitAndRun(
        region.A,
        region.b,
        *chains.frame,
        region.K,
        region.y,
        region.radius,
        rate,
        order,
        lower,
        upper,
    )
    return chains.run(walk, "hit-and-run" if weight is None else "boundary-weighted", rng, workers)


@dataclass(frozen=True)
class BoundaryWeight:
    """The density ``exp(−rate ‖u‖_order)``, which draws `hit_and_run` toward the bounds.

    ``u_j`` is the distance from ``x_j`` to its nearer bound, which is just ``x_j`` if the only
    bounds are ``x >= 0``. The bounds are the rows of `A` with one non-zero entry. A coordinate
    without a bound does not count.

    Parameters
    ----------
    rate : float
        How fast the density falls, in units of 1 / x. The default suits three parameters that are
        measured with unit noise.
    order : float
        The order of the norm. Below 1, it favours points that lie near several bounds at once.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), Algorithm 6.

    Examples
    --------
    Uniform points on [0, 5] would lie within 0.5 of an end 20% of the time. These do so far more
    often:

    >>> from optinfer import sampling
    >>> weight = sampling.BoundaryWeight(rate=2)
    >>> run = sampling.hit_and_run([[-1], [1]], [0, 5], None, 50_000, weight=weight, rng=0)
    >>> print(f"{(abs(run.points - 2.5) > 2).mean():.1f}")
    0.6
    """

    rate: float = 0.75
    order: float = 0.5

    def __post_init__(self) -> None:
        as_positive("rate", self.rate)
        as_positive("order", self.order)


class _Chains:
    """The checked plan of a run. `starts` holds each chain's start, in the frame's coordinates."""

    def __init__(
        self, region: Region, x0: Any, n_steps: int, thin: int, burn_in: int, reweightings: int
    ) -> None:
        n_steps, self.thin = as_count("n_steps", n_steps), as_count("thin", thin)
        self.burn_in, self.region = as_count("burn_in", burn_in, minimum=0), region
        if self.thin > n_steps:
            raise ValueError(f"thin must be at most n_steps, {n_steps}; got {thin}")
        if (total := n_steps + self.burn_in) > 10**15:
            raise ValueError(f"n_steps + burn_in must be at most 1e15; got {total}")
        size, self.n_kept = region.size, n_steps // self.thin
        x0 = aligned("x0", x0, region.labels)
        starts = np.zeros(size) if x0 is None else as_shaped("x0", x0, (..., size), ndim=(1, 2))
        require_memory(8.0 * starts.size * self.n_kept, "keeping the points", "raise thin")
        guess = np.atleast_2d(starts)[0]
        with np.errstate(all="ignore"):
            inside = np.all(region.slacks(guess) >= 0)
        self.frame = round_region(region, guess if inside else None, reweightings=reweightings)
        central = np.zeros(self.frame.axes.shape[1])
        self.starts = central if x0 is None else _enter_frame(region, self.frame, starts)

    def run(
        self, walk: "_core.sampling.Walk", name: str, rng: Seed, workers: int | None
    ) -> Samples:
        starts, threads = np.atleast_2d(self.starts), resolve_workers(workers)
        total = len(starts) * (self.burn_in + self.n_kept * self.thin)
        seed, began = draw_seed(np.random.default_rng(rng)), time.monotonic()
        with contextlib.ExitStack() as stack:
            bar = functools.cache(lambda: stack.enter_context(progress_bar(total, name)))

            def report(done: int) -> None:
                check_stop()
                # The bar is made late, as importing tqdm would double the time of a short run.
                if time.monotonic() - began >= 0.3:
                    bar().update(done - bar().n)

            points, proposed, accepted = walk.run(
                starts, self.n_kept, self.thin, self.burn_in, seed, threads, report
            )
        points = points.reshape(*self.starts.shape[:-1], self.n_kept, -1)
        acceptance = sum(accepted) / max(sum(proposed), 1)
        return Samples(points, acceptance, name, fixed=self.region.fixed, labels=self.region.labels)


def _enter_frame(region: Region, frame: Frame, starts: Array) -> Array:
    """Return the coordinates of the starts, those on the boundary moved inside."""
    points, central = np.atleast_2d(starts), region.slacks(frame.center)
    with np.errstate(all="ignore"):
        slacks, errors = region.slacks(points), 4 * region.rounding_errors(points)
        outside = ~(slacks + errors >= -1e-7 * central)
    if outside.any():
        chain, row = np.argwhere(outside)[0]
        name = "x0" if starts.ndim == 1 else f"x0[{chain}]"
        face = f"row {region.rows[row]} of A @ x <= b" if row < len(region.A) else "the ellipsoid"
        raise ValueError(f"{name} must lie in the region; it violates {face}")
    free, flat = slice(None) if region.flat is None else region.flat.free, region.flat
    if flat is not None:
        given, points = points, flat.origin + points[:, free] @ flat.basis.T
        extents = np.abs(frame.axes).sum(axis=1)
        # A solver's answer is rounded relative to its largest entry.
        tolerance = 1e-6 * extents + 1e-12 * np.max(np.abs(frame.center) + extents)
        if np.any(np.abs(given - points) > tolerance):
            raise ValueError("x0 must lie in the region; it violates the equalities")
        slacks = np.minimum(slacks, region.slacks(points))
    depth = np.min((slacks - errors) / central, axis=1, keepdims=True)
    # In many dimensions, a chain that starts close to a vertex stays there for thousands of sweeps.
    offsets = (points - frame.center) * np.where(depth < 1e-6, 0.5 / (1 - depth.clip(max=0)), 1)
    coordinates = scipy.linalg.solve_triangular(
        frame.axes[free], offsets.T[free], check_finite=False
    )
    return np.ascontiguousarray(coordinates.T).reshape(*starts.shape[:-1], -1)
