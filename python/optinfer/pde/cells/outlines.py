"""How the space of a domain meets a box: what is left of the box, and points in it and on its edge.

Weights are fractions of the box, or of one of its faces.
"""

import functools
from typing import NamedTuple, TypeAlias

import numpy as np

from optinfer._typing import Array
from optinfer.pde.domains import Ball, Box, Domain, factors
from optinfer.pde.polygon import Polygon, cross_level

Counts: TypeAlias = tuple[int, ...]

MAX_DIMENSION = 4


class Rule(NamedTuple):
    """Points with quadrature weights and, on a boundary, normals."""

    points: Array
    weights: Array
    normals: Array | None = None


@functools.lru_cache(512)
def gauss(counts: Counts) -> Rule:
    """Return the product Gauss rule on the unit cube."""
    if len(counts) > 1:
        return product(gauss(counts[:1]), gauss(counts[1:]))
    nodes, weights = np.polynomial.legendre.leggauss(counts[0])
    return Rule((nodes[:, None] + 1) / 2, weights / 2)


def in_box(low: Array, high: Array, counts: Counts) -> Rule:
    unit = gauss(counts)
    return Rule(low + unit.points * (high - low), unit.weights)


def product(first: Rule, second: Rule) -> Rule:
    m, n = len(first.weights), len(second.weights)
    points = np.hstack([first.points.repeat(n, axis=0), np.tile(second.points, (m, 1))])
    normals = None if first.normals is None else first.normals.repeat(n, axis=0)
    return Rule(points, np.outer(first.weights, second.weights).ravel(), normals)


def flattened(counts: Counts, axis: int) -> Counts:
    return (*counts[:axis], 1, *counts[axis + 1 :])


def join(rules: list[Rule], dimension: int) -> Rule:
    """Return rules on a boundary as one."""
    empty = Rule(np.empty((0, dimension)), np.empty(0), np.empty((0, dimension)))
    return Rule(*(np.concatenate(arrays) for arrays in zip(empty, *rules, strict=True)))


class BoxOutline:
    def __init__(self, space: Domain) -> None:
        self.space = space

    def clip(self, low: Array, high: Array) -> tuple[Array, Array, bool] | None:
        """Return the box around the domain's part of a box, and whether the domain fills it."""
        return low, high, True

    def middle(self, low: Array, high: Array, axis: int) -> float:
        """Return where to halve a box."""
        return float(low[axis] + high[axis]) / 2

    def edge(self, low: Array, high: Array, counts: Counts) -> Rule:
        rules, d = [], len(low)
        for axis in range(d):
            for own, side, sign in ((low, self.space.lower, -1), (high, self.space.upper, 1)):
                if own[axis] == side[axis] and axis not in self.space.periodic:
                    points, weights, _ = in_box(low, high, flattened(counts, axis))
                    normals = np.zeros(points.shape)
                    points[:, axis], normals[:, axis] = side[axis], sign
                    rules.append(Rule(points, weights, normals))
        return join(rules, d)

    def fill(self, low: Array, high: Array, counts: Counts) -> Rule:
        """Return Gauss points on chords of the domain. The box may be flat along one axis."""
        axis = int(np.flatnonzero(high > low)[-1])
        across = tuple(n + n // 2 for n in flattened(counts, axis))
        lines, along = in_box(low, high, across), gauss((counts[axis],))
        ends = np.nan_to_num(self._crossings(lines.points, axis), nan=low[axis])
        ends = np.hstack([ends, np.tile([low[axis], high[axis]], (len(ends), 1))])
        ends = np.sort(ends.clip(low[axis], high[axis]), axis=1)
        line, piece = np.nonzero(np.diff(ends) > 1e-9 * (high[axis] - low[axis]))
        start, length, middles = ends[line, piece], np.diff(ends)[line, piece], lines.points[line]
        middles[:, axis] = start + length / 2
        kept = self.space._contains(middles)
        if (flat := high == low).any():
            # A face needs the domain on both of its sides.
            step = flat * (1e-11 * self.space.extents + 32 * np.spacing(abs(low)))
            kept &= self.space._contains(middles - step) & self.space._contains(middles + step)
        points = middles[kept].repeat(counts[axis], axis=0)
        points[:, axis] = (start[kept, None] + length[kept, None] * along.points.T).ravel()
        shares = (lines.weights[line] * length)[kept] / (high[axis] - low[axis])
        return Rule(points, np.outer(shares, along.weights).ravel())

    def _crossings(self, points: Array, axis: int) -> Array:
        """Return where the line along `axis` through each point meets the edge; NaN pads rows."""
        return np.empty((len(points), 0))


class BallOutline(BoxOutline):
    space: Ball

    def clip(self, low: Array, high: Array) -> tuple[Array, Array, bool] | None:
        center, radius = self.space.center, self.space.radius
        near = ((center.clip(low, high) - center) / radius) ** 2
        if near.sum() >= 1 - 1e-12:
            return None
        reach = radius * np.sqrt(1 - near.sum() + near)
        whole = np.linalg.norm(np.maximum(high - center, center - low)) < radius
        return center - reach, center + reach, bool(whole)

    def edge(self, low: Array, high: Array, counts: Counts) -> Rule:
        rules = []
        for axis in range(len(low)):
            lines = in_box(low, high, flattened(counts, axis))
            hits = self._crossings(lines.points, axis)
            line, side = np.nonzero((low[axis] <= hits) & (hits <= high[axis]))
            points = lines.points[line]
            points[:, axis] = hits[line, side]
            normals = (points - self.space.center) / self.space.radius
            # The squares of a normal's entries sum to one, so the axes share the surface.
            rules.append(Rule(points, lines.weights[line] * abs(normals[:, axis]), normals))
        return join(rules, len(low))

    def _crossings(self, points: Array, axis: int) -> Array:
        center, radius = self.space.center, self.space.radius
        rest = 1 - np.delete(((points - center) / radius) ** 2, axis, axis=1).sum(axis=1)
        half = radius * np.sqrt(np.where(rest > 0, rest, np.nan))
        return np.asarray(center[axis] + half[:, None] * [-1, 1])


class PolygonOutline(BoxOutline):
    space: Polygon

    def clip(self, low: Array, high: Array) -> tuple[Array, Array, bool] | None:
        starts, ends, _ = self._pieces(low, high)
        if ((starts == ends) & ((starts == low) | (starts == high))).any(axis=1).all():
            return (low, high, True) if self.space._contains((low + high)[None] / 2)[0] else None
        corners = np.array([low, high, [low[0], high[1]], [high[0], low[1]]])
        inside = self.space._contains(corners + 1e-5 * ((low + high) / 2 - corners))
        held = np.concatenate([starts, ends, corners[inside]])
        return held.min(axis=0), held.max(axis=0), False

    def middle(self, low: Array, high: Array, axis: int) -> float:
        """Cut at a vertex if one is near the middle: a singularity does least harm at a corner."""
        vertices, middle = self.space._starts, super().middle(low, high, axis)
        places = vertices[((low <= vertices) & (vertices <= high)).all(axis=1), axis]
        places = places[abs(places - middle) < 0.35 * (high[axis] - low[axis])]
        return float(places[np.argmin(abs(places - middle))]) if len(places) else middle

    def edge(self, low: Array, high: Array, counts: Counts) -> Rule:
        rules = []
        for start, end, normal in zip(*self._pieces(low, high), strict=True):
            shares = abs(end - start) / (high - low)
            unit = gauss((max(int(np.ceil(np.sqrt(shares) @ counts)), 2),))
            points = start + unit.points * (end - start)
            normals = np.full(points.shape, normal)
            rules.append(Rule(points, unit.weights * np.hypot(*shares), normals))
        return join(rules, 2)

    def _pieces(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        """Return the ends and normals of the parts of edges that bound the domain in a box."""
        starts, normals = self.space._starts, self.space._normals
        steps = self.space._ends - starts
        level = steps == 0
        times = (np.array([low, high])[:, None] - starts) / np.where(level, 1, steps)
        first = np.where(level, 0, times.min(axis=0)).max(axis=1).clip(0, 1)[:, None]
        last = np.where(level, 1, times.max(axis=0)).min(axis=1).clip(0, 1)[:, None]
        above = (starts > low) | ((starts == low) & (normals < 0))
        below = (starts < high) | ((starts == high) & (normals > 0))
        kept = ((last - first) * abs(steps) > 1e-9 * (high - low)).any(axis=1)
        kept &= (~level | (above & below)).all(axis=1)
        a, b = ((starts + t * steps)[kept].clip(low, high) for t in (first, last))
        return a, b, normals[kept]

    def _crossings(self, points: Array, axis: int) -> Array:
        order = [axis, 1 - axis]
        starts, ends = self.space._starts[:, order], self.space._ends[:, order]
        # Mirrored, an edge has its upper end in place of its lower one.
        up, down = (
            cross_level(starts * [1, s], ends * [1, s], s * points[:, 1 - axis]) for s in (1, -1)
        )
        return np.where(np.isnan(up), down, up)


def outline_of(domain: Domain) -> BoxOutline | None:
    """Return the outline of a domain's space, or None if the domain cannot be cut into cells."""
    space, *rest = factors(domain)
    if domain.dimension > MAX_DIMENSION or any(type(factor) is not Box for factor in rest):
        return None
    if type(space) is Box or (type(space) is Ball and space.dimension == 1):
        return BoxOutline(space)
    kind = {Ball: BallOutline, Polygon: PolygonOutline}.get(type(space))
    return kind(space) if kind else None
