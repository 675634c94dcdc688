"""Estimates the error of a kernel solution by a wild bootstrap of its leave-one-out residuals.

An equation that is left out is missed by about as much as the PDE is missed between the points. So
each right-hand side is moved by its own miss, with a random sign, and the error is taken from how
far the solution then moves.
"""

import contextlib
import math

import numpy as np

from optinfer._typing import Array
from optinfer.pde.collocation import System
from optinfer.pde.domains import Box, PointCloud, Sample
from optinfer.pde.fields import Sites
from optinfer.pde.newton import Converged
from optinfer.pde.residuals import rms

# The norms of the solution and of its moves are measured at this many points.
_N_POINTS = 64
# The search for narrow sources tries the first number of points, unless the solver has more than
# that. If it finds a source, it measures its strength at the second number.
_N_SEARCHING, _N_MEASURING = 2048, 2**17


def estimate_error(system: System, result: Converged, seed: int) -> float:
    """Return an estimate of the relative L2 error."""
    rng, recovered = np.random.default_rng(seed), result.recovered
    domain, misses = system.domain, recovered.held_out_misses(rng)
    if domain.dimension == 1:
        # The two ends are the whole boundary, so there is nothing between its points to miss.
        ends = np.repeat([e.part == "boundary" for e in system.equations], system.counts)
        misses = np.where(ends, system.residuals(result.state), misses)
    signs = np.where(rng.random((system.n_rows, recovered.n_draws)) < 0.5, -1.0, 1.0)
    changes = signs * misses[:, None]
    # On a cloud, the residual may be a table for the cloud's own points, and fail at any others.
    with contextlib.suppress(ValueError, LookupError):
        changes += _unseen_sources(system, rng)[:, None]
    if not changes.any():
        return 0.0
    moves = recovered.responses(changes, domain.sample(_N_POINTS, rng=rng).points)
    if not system.is_anchored:
        moves -= moves.mean(axis=0)
    size = system.amplitude(result.state)
    deviation = rms(moves) / size if size > 0 else math.inf
    # These safety factors were set on test problems. Where a solution is poorly resolved, its
    # misses cancel less than random signs do.
    allowance = np.interp(math.log10(deviation + 1e-300), (-2.5, -1.5, -0.7), (1.5, 4.5, 2))
    return min(float(allowance * deviation), 1.0)


def _unseen_sources(system: System, rng: np.random.Generator) -> Array:
    """Return the sources that lie between the points, each spread over its nearest point's cell.

    A source counts as unseen where it is far outside the range that it has at the points.
    """
    inner, unseen = system.equations[0], np.zeros(system.n_rows)
    domain, n = inner.sites.domain, len(inner.sites)
    if n > _N_SEARCHING or (d := domain.dimension) > 3:
        return unseen
    box = Box(domain.lower, domain.lower + domain.extents)
    around = box if isinstance(domain, PointCloud) else domain

    def owners(points: Array) -> Array:
        """Return the nearest collocation point of each, or at least n if it is outside a cloud."""
        from scipy.spatial import KDTree

        parts = domain.parts.values() if isinstance(domain, PointCloud) else [inner.sites]
        known = np.vstack([part.points for part in parts]) / box.extents
        points = points / box.extents
        distances, rows = KDTree(known).query(points, range(1, min(len(known), 12) + 1))
        # Outside, all the neighbours lie to one side.
        pull = np.mean((known[rows] - points[:, None]) / distances[..., None], axis=1)
        return np.where((around is box) & (np.linalg.norm(pull, axis=1) > 0.6), n, rows[:, 0])

    low, high = (seen := inner.source(inner.sites)).min(), seen.max()
    # The most extreme points may lie on the flank of a peak, so the search also looks beside them.
    steps = rng.standard_normal((32, 2, d)) * box.extents * 0.2 * n ** (-1 / d)
    beside = (inner.sites.points[[seen.argmin(), seen.argmax()]] + steps).reshape(-1, d)
    beside = beside[around.contains(beside)]
    for count, more in ((_N_SEARCHING + 1, beside), (_N_MEASURING, beside[:0])):
        points = np.vstack([around.sample(count, rng=rng).points, more])
        found = inner.source(Sites(domain, Sample(points)))
        excess = found - np.clip(found, 2 * low - high, 2 * high - low)
        if not len(rows := np.flatnonzero(np.isfinite(excess) & (excess != 0))):
            return unseen
        if (nearest := owners(points[rows])).min() >= n:
            return unseen
    inside = np.mean(owners(points[:_N_SEARCHING]) < n)
    unseen[:n] = np.bincount(nearest, excess[rows], n)[:n] * n / (count * inside)
    return unseen
