"""A polygon with holes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_shaped
from optinfer._resources import batches
from optinfer._typing import Array
from optinfer.pde.domains import Domain, Sample

# The pairs of a point and an edge that are examined at a time.
_PAIRS = 2**18


class Polygon(Domain):
    """The points of the plane inside `vertices` and outside every hole.

    Parameters
    ----------
    vertices : array_like, shape (n, 2)
        In order around the outline, either way. The first may be repeated at the end.
    holes : sequence of array_like
        The vertices of each hole. No two edges may cross or touch.

    Examples
    --------
    >>> frame = Polygon([(0, 0), (3, 0), (3, 3), (0, 3)], holes=[[(1, 1), (2, 1), (2, 2), (1, 2)]])
    >>> frame.contains([(0.5, 0.5), (1.5, 1.5)]).tolist()
    [True, False]
    """

    n_space = 2

    def __init__(self, vertices: ArrayLike, holes: Sequence[ArrayLike] = ()) -> None:
        self.vertices = _ring("vertices", vertices, clockwise=False)
        self.holes = [_ring(f"holes[{k}]", hole, clockwise=True) for k, hole in enumerate(holes)]
        self.lower, self.upper = self.vertices.min(axis=0), self.vertices.max(axis=0)
        rings = [self.vertices, *self.holes]
        # The domain lies to the left of each edge.
        self._starts = np.concatenate(rings)
        self._ends = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
        steps = self._ends - self._starts
        self._lengths = np.hypot(*steps.T)
        self._normals = steps[:, ::-1] * [1, -1] / self._lengths[:, None] + 0.0
        _refuse_crossings(self._starts, self._ends, [len(ring) for ring in rings])
        for k, hole in enumerate(self.holes):
            around = [_encloses(r, np.roll(r, -1, axis=0), hole[:1])[0] for r in rings]
            if not around[0] or any(around[1 : k + 1] + around[k + 2 :]):
                raise ValueError(f"holes[{k}] must lie inside vertices and outside the other holes")

    def _contains(self, points: Array) -> Array:
        inside, size = _encloses(self._starts, self._ends, points), self.extents
        rounding = 8 * np.max(np.spacing(np.maximum(abs(self.lower), abs(self.upper))) / size)
        steps, rest = (self._ends - self._starts) / size, np.flatnonzero(~inside)
        for rows in batches(len(rest), _PAIRS // len(steps)):
            offsets = (points[rest[rows], None] - self._starts) / size
            along = np.clip((offsets * steps).sum(axis=2) / (steps**2).sum(axis=1), 0, 1)
            gaps = np.abs(offsets - along[..., None] * steps).max(axis=2)
            inside[rest[rows]] = gaps.min(axis=1) <= rounding
        return inside

    def _draw(self, n: int, part: str, rng: np.random.Generator) -> Sample:
        return self._boundary(n, rng) if part == "boundary" else Sample(self._interior(n, rng))

    def _interior(self, n: int, rng: np.random.Generator) -> Array:
        # Between the heights of the vertices the polygon is a set of trapezoids, however thin.
        levels = np.unique(self._starts[:, 1])
        heights = levels[:-1, None] + np.diff(levels)[:, None] * [0.25, 0.75]
        xs = np.sort(cross_level(self._starts, self._ends, heights.ravel()), axis=1)
        xs = xs[:, : xs.shape[1] // 2 * 2].reshape(len(heights), 2, -1, 2)
        bottom, top = 1.5 * xs[:, 0] - 0.5 * xs[:, 1], 1.5 * xs[:, 1] - 0.5 * xs[:, 0]
        bases = np.maximum(np.nan_to_num(np.diff([bottom, top])[..., 0]), 0)
        # Each is two triangles: one on its lower side, and one on its upper side.
        areas = bases * np.diff(levels)[:, None]
        drawn = rng.choice(areas.size, n, p=areas.ravel() / areas.sum())
        upper, band, piece = np.unravel_index(drawn, areas.shape)
        rise = np.abs(1 - upper - np.sqrt(rng.random(n)))
        left, right = (1 - rise) * bottom[band, piece].T + rise * top[band, piece].T
        y = levels[band] + rise * np.diff(levels)[band]
        return np.stack([left + rng.random(n) * (right - left), y], axis=1)

    def _boundary(self, n: int, rng: np.random.Generator) -> Sample:
        shares = np.cumsum(self._lengths) / self._lengths.sum()
        edges = np.searchsorted(shares[:-1], (rng.permutation(n) + rng.random()) / n)
        steps = (self._ends - self._starts)[edges]
        return Sample(self._starts[edges] + rng.random((n, 1)) * steps, self._normals[edges])


def cross_level(starts: Array, ends: Array, heights: Array) -> Array:
    """Return the x at which each edge crosses each height, or NaN; an edge lacks its upper end."""
    y = heights[:, None]
    with np.errstate(all="ignore"):
        slopes = (ends[:, 0] - starts[:, 0]) / (ends[:, 1] - starts[:, 1])
        x = starts[:, 0] + (y - starts[:, 1]) * slopes
    return np.where((starts[:, 1] > y) != (ends[:, 1] > y), x, np.nan)


def _encloses(starts: Array, ends: Array, points: Array) -> Array:
    inside = np.empty(len(points), dtype=bool)
    for rows in batches(len(points), _PAIRS // len(starts)):
        crossed = cross_level(starts, ends, points[rows, 1]) > points[rows, :1]
        inside[rows] = crossed.sum(axis=1) % 2 == 1
    return inside


def _turn(a: Array, b: Array) -> Array:
    return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])


def _ring(name: str, value: ArrayLike, clockwise: bool) -> Array:
    ring = as_shaped(name, value, ("n", 2))
    ring = ring[(ring != np.roll(ring, -1, axis=0)).any(axis=1)]
    spokes = ring - ring[:1]
    if len(ring) < 3 or not (turns := _turn(spokes[:-1], spokes[1:])).any():
        raise ValueError(f"{name} must hold at least three points that are not on one line")
    return np.array(ring if (turns.sum() < 0) == clockwise else ring[::-1])


def _refuse_crossings(starts: Array, ends: Array, sizes: list[int]) -> None:
    numbers = np.arange(len(starts))
    following = np.concatenate([np.roll(r, -1) for r in np.split(numbers, np.cumsum(sizes)[:-1])])
    low, high = np.minimum(starts, ends), np.maximum(starts, ends)
    for rows in batches(len(starts), _PAIRS // len(starts)):
        i, j = np.nonzero(((low[rows, None] <= high) & (low <= high[rows, None])).all(axis=2))
        i += rows.start
        meet = (i != j) & (following[i] != j) & (following[j] != i)
        for a, b in ((i, j), (j, i)):
            sides = [_turn(ends[a] - starts[a], point[b] - starts[a]) for point in (starts, ends)]
            meet &= np.sign(sides[0]) * np.sign(sides[1]) <= 0
        if meet.any():
            first, second = (
                f"from {starts[k].tolist()} to {ends[k].tolist()}" for k in (i[meet][0], j[meet][0])
            )
            raise ValueError(
                f"the edge {first} meets the edge {second}. List the vertices in order around "
                "the outline, and give a slit some width"
            )
