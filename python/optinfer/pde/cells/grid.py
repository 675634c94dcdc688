"""The collocation points of a mesh: in its cells, on the boundary, and on faces between cells."""

import functools
from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.pde.cells.mesh import Cell, Mesh
from optinfer.pde.cells.outlines import Counts, Rule, flattened, in_box, outline_of, product
from optinfer.pde.domains import Domain, Sample
from optinfer.pde.fields import Sites

# Points along an axis beyond the degree.
_SPARE = 2


class Part(NamedTuple):
    """Points, in the order of their cells. A weight is a fraction of the cell or of its face."""

    sites: Sites
    cells: Array
    weights: Array


class Faces(NamedTuple):
    """Points between cells. Across a periodic side, those of the partner lie a period lower."""

    points: Array
    partner_points: Array
    cells: Array
    partners: Array
    axes: Array
    #: The geometric mean of the fractions of the two cells' faces.
    weights: Array


class Region:
    """A domain, or a span of its time, that cells are cut from. It remembers their points."""

    def __init__(self, domain: Domain, lower: Array, upper: Array) -> None:
        outline = outline_of(domain)
        assert outline is not None
        self.domain, self.outline, self.lower, self.upper = domain, outline, lower, upper
        self._rule, self._face = functools.cache(self._new_rule), functools.cache(self._new_face)

    def cell(self, low: Array, high: Array, degrees: Counts) -> Cell | None:
        """Return the cell of a box, shrunk to the domain, or None if it misses the domain."""
        d, low, high = self.domain.n_space, low.copy(), high.copy()
        if (clipped := self.outline.clip(low[:d], high[:d])) is None:
            return None
        # A side that barely moves stays, so that rounding never parts two neighbours.
        slack = 0.05 * (high - low)[:d]
        moves = clipped[0] > low[:d] + slack, clipped[1] < high[:d] - slack
        if moves[0].any() or moves[1].any():
            low[:d], high[:d] = np.where(moves, clipped[:2], [low[:d], high[:d]])
            return self.cell(low, high, degrees) if (low < high).all() else None
        return Cell(tuple(low.tolist()), tuple(high.tolist()), degrees, clipped[2])

    def split(self, cell: Cell, axis: int) -> list[Cell]:
        low, high, d = np.array(cell.low), np.array(cell.high), self.domain.n_space
        middle = (low[axis] + high[axis]) / 2
        if axis < d:
            middle = self.outline.middle(low[:d], high[:d], axis)
        below, above = high.copy(), low.copy()
        below[axis] = above[axis] = middle
        halves = self.cell(low, below, cell.degrees), self.cell(above, high, cell.degrees)
        return [half for half in halves if half]

    def part(self, mesh: Mesh, name: str) -> Part:
        rules = [(k, rule) for k, cell in enumerate(mesh.cells) if (rule := self._rule(cell, name))]
        points, weights, normals = zip(*(rule for _, rule in rules), strict=True)
        cells = np.repeat([k for k, _ in rules], [len(w) for w in weights])
        outward = np.concatenate(normals) if name == "boundary" else None
        sample = Sample(np.concatenate(points), outward)
        return Part(Sites(self.domain, sample), cells, np.concatenate(weights))

    def faces(self, mesh: Mesh) -> Faces:
        low, high, d = mesh.low, mesh.high, self.domain.dimension
        pairs = []
        for axis in range(d if len(mesh) > 1 or self.domain.periodic else 0):
            tops = high[:, axis]
            if axis in self.domain.periodic:
                tops = np.where(tops == self.upper[axis], self.lower[axis], tops)
            a, b = np.nonzero(tops[:, None] == low[:, axis])
            overlap = np.maximum(low[a], low[b]) < np.minimum(high[a], high[b])
            touch = overlap.sum(axis=1) - overlap[:, axis] == d - 1
            pairs += [(i, j, axis) for i, j in zip(a[touch], b[touch], strict=True)]
        rules = [self._face(mesh.cells[i], mesh.cells[j], axis) for i, j, axis in pairs]
        counts = [len(rule.weights) for rule in rules]
        cells, partners, axes = np.array(pairs, dtype=int).reshape(-1, 3).T.repeat(counts, axis=1)
        points = np.concatenate([np.empty((0, d)), *(rule.points for rule in rules)])
        across = points.copy()
        across[np.arange(len(axes)), axes] = low[partners, axes]
        weights = np.concatenate([[], *(rule.weights for rule in rules)])
        return Faces(points, across, cells, partners, axes, weights)

    def _new_rule(self, cell: Cell, name: str) -> Rule | None:
        low, high, d = np.array(cell.low), np.array(cell.high), self.domain.n_space
        counts = tuple(degree + _SPARE for degree in cell.degrees)
        if name == "initial":
            if low[d] > self.lower[d]:
                return None
            high[d], counts = low[d], flattened(counts, d)
        if name in ("interior", "initial"):
            return self._fill(low, high, counts, cell.whole)
        if name == "boundary":
            space = self.outline.edge(low[:d], high[:d], counts[:d])
        elif ((low[:d] <= self._anchor) & (self._anchor < high[:d])).all():
            space = Rule(self._anchor, np.ones(1))
        else:
            return None
        if not len(space.weights):
            return None
        return space if d == len(low) else product(space, in_box(low[d:], high[d:], counts[d:]))

    @functools.cached_property
    def _anchor(self) -> Array:
        """The point of space at which a field with a free level is set to zero."""
        return self.outline.space.sample(1, rng=0).points

    def _new_face(self, a: Cell, b: Cell, axis: int) -> Rule:
        low, high = np.maximum(a.low, b.low), np.minimum(a.high, b.high)
        low[axis] = high[axis] = a.high[axis]
        counts = tuple((np.maximum(a.degrees, b.degrees) + _SPARE).tolist())
        rule = self._fill(low, high, flattened(counts, axis), a.whole and b.whole)
        shares = (high - low) ** 2 / np.subtract(a.high, a.low) / np.subtract(b.high, b.low)
        shares[axis] = 1
        return Rule(rule.points, rule.weights * np.sqrt(shares.prod()))

    def _fill(self, low: Array, high: Array, counts: Counts, whole: bool) -> Rule:
        if whole:
            return in_box(low, high, counts)
        d = self.domain.n_space
        space = self.outline.fill(low[:d], high[:d], counts[:d])
        return space if d == len(low) else product(space, in_box(low[d:], high[d:], counts[d:]))
