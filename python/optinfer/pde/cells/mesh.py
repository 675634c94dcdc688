"""Cells, and functions that are a polynomial on each."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from optinfer import _core
from optinfer._typing import Array
from optinfer.pde.cells.outlines import Counts
from optinfer.pde.domains import Domain
from optinfer.pde.fields import Sites

#: How often a function is differentiated along each axis.
Order: TypeAlias = tuple[int, ...]
#: For each component of a field, the derivatives that sum to it, with their factors.
Stencil: TypeAlias = list[list[tuple[Order, Array | float]]]

#: The rival solution, from which the error is estimated, has degrees this much lower.
GAP = 2


class Cell(NamedTuple):
    low: tuple[float, ...]
    high: tuple[float, ...]
    degrees: Counts
    #: Whether the domain fills it.
    whole: bool

    def with_degrees(self, degrees: Array) -> "Cell":
        return self._replace(degrees=tuple(degrees.astype(int).tolist()))


@functools.lru_cache(512)
def modes_of(degrees: Counts) -> tuple[Array, int]:
    """Return the modes in the ellipsoid of these degrees, and how many are the rival's too."""
    modes = np.indices([degree + 1 for degree in degrees]).reshape(len(degrees), -1).T
    own, rival = (((modes / np.add(degrees, 0.5 - gap)) ** 2).sum(axis=1) <= 1 for gap in (0, GAP))
    return np.concatenate([modes[rival], modes[own & ~rival]]), int(rival.sum())


class Mesh:
    """Cells as arrays. Coefficients have a row for each mode of each cell, and a column a field."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells = list(cells)
        self.low, self.high, self.degrees, _ = map(np.array, zip(*cells, strict=True))
        self.widths = self.high - self.low
        tables, rivals = zip(*(modes_of(cell.degrees) for cell in cells), strict=True)
        self.modes, self.rival_sizes = np.concatenate(tables), np.array(rivals)
        self.sizes = np.array([len(table) for table in tables])
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        self.basis = _core.pde.Basis(self.low, self.high, self.modes, self.starts)

    def __len__(self) -> int:
        return len(self.cells)

    def __reduce__(self) -> tuple[type, tuple[list[Cell]]]:
        return Mesh, (self.cells,)

    @functools.cached_property
    def tail(self) -> Array:
        """Which modes the rival lacks."""
        firsts = (self.starts[:-1] + self.rival_sizes).repeat(self.sizes)
        return np.asarray(np.arange(len(self.modes)) >= firsts)


def order_of(dimension: int, *axes: int) -> Order:
    return tuple(axes.count(axis) for axis in range(dimension))


def stencil(name: str, sites: Sites) -> Stencil:
    d = sites.domain.n_space
    order = functools.partial(order_of, sites.domain.dimension)
    if name == "gradient":
        return [[(order(j), 1.0)] for j in range(d)]
    if name == "laplacian":
        return [[(order(j, j), 1.0) for j in range(d)]]
    if name == "hessian":
        return [[(order(i, j), 1.0)] for i in range(d) for j in range(i + 1)]
    if name == "normal_derivative":
        return [[(order(j), sites.normals()[:, j]) for j in range(d)]]
    return [[(order(*{"value": (), "dt": (d,), "dtt": (d, d)}[name]), 1.0)]]


@dataclass(frozen=True)
class Piecewise:
    """Fields that are polynomials on the cells of a mesh."""

    mesh: Mesh
    coefficients: Array
    workers: int = 1

    def values(self, points: Array, cells: Array | None = None) -> Array:
        """Return a row of values for each field."""
        return self.derivatives([order_of(points.shape[1])], points, cells)[:, 0]

    def derivatives(self, orders: list[Order], points: Array, cells: Array | None = None) -> Array:
        """Return an array of shape (fields, orders, points)."""
        shape = self.coefficients.shape[1], len(orders), len(points)
        if not self.coefficients.any():
            return np.zeros(shape)
        if cells is None:
            cells = self.mesh.basis.locate(points)
            back = np.empty_like(together := np.argsort(cells, kind="stable"))
            back[together] = np.arange(len(points))
            return self.derivatives(orders, points[together], cells[together])[..., back]
        arguments = self.coefficients, np.array(orders), points, cells, self.workers
        return self.mesh.basis.evaluate(*arguments).reshape(shape)

    def field(self, index: int, parts: Stencil, points: Array, cells: Array | None = None) -> Array:
        """Return the components of a stencil for one field, of shape (n, components)."""
        one = Piecewise(self.mesh, self.coefficients[:, index : index + 1], self.workers)
        found = iter(one.derivatives([o for part in parts for o, _ in part], points, cells)[0])
        return np.array([sum(factor * next(found) for _, factor in part) for part in parts]).T


def wrapped(domain: Domain, points: Array) -> Array:
    """Return the points, moved by whole periods into the domain."""
    if axes := list(domain.periodic):
        points, low = points.copy(), domain.lower[axes]
        points[:, axes] = low + (points[:, axes] - low) % domain.extents[axes]
    return points
