"""Optimal recovery: from one set of measurements of a function to any other (thesis 5.14)."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from optinfer._checks import as_array
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels import Cholesky, Kernel, Matern, Measurements, Posterior, Product, Radial
from optinfer.operators._arrays import along_axes, blocks, magnitude, row_norms
from optinfer.operators.meshes import (
    Functionals,
    Grid,
    Mesh,
    MeshLike,
    as_mesh,
    check_shape,
    extent,
    mesh_shape,
    nodes,
)

DEFAULT_KERNEL = Matern(2.5, 0.5)
PATCH_SIZE = 200


def as_axis_kernel(name: str, kernel: object) -> Radial:
    if not (isinstance(kernel, Radial) and kernel._isotropic):
        raise TypeError(f"{name} must be a radial kernel with one length scale; got {kernel!r}")
    return kernel


@dataclass(frozen=True)
class Space:
    """Functions on a box, under the product of one kernel along each axis.

    Lengths are in units of the box's sides. A periodic axis is bent into a circle.
    """

    kernel: Radial
    lower: Array
    sides: Array
    periodic: Array

    @classmethod
    def around(cls, kernel: Radial, *meshes: Mesh | Measurements) -> "Space":
        """Return the space on the box that holds the meshes. A periodic grid sets the period."""
        boxes = [extent(mesh) for mesh in meshes]
        if len({box.shape[1] for box in boxes}) > 1:
            got = " and ".join(str(box.shape[1]) for box in boxes)
            raise ValueError(f"source and target must have the same dimension; got {got}")
        corners = np.vstack(boxes)
        sides = np.ptp(corners, axis=0)
        periodic = np.zeros(len(sides), dtype=bool)
        for grid, box in zip(map(nodes, meshes), boxes, strict=True):
            if isinstance(grid, Grid):
                own = np.where(grid.periodic, box[1] - box[0], sides)
                if periodic.any() and not np.allclose(own[periodic], sides[periodic], atol=0):
                    raise ValueError(
                        f"the meshes must have the same periods; got {sides} and {own}"
                    )
                sides, periodic = own, periodic | grid.periodic
        return cls(kernel, corners.min(axis=0), np.where(sides > 0, sides, 1.0), periodic)

    def along(self, axis: int) -> "Space":
        """Return the space of functions of one coordinate."""
        return Space(self.kernel, self.lower[[axis]], self.sides[[axis]], self.periodic[[axis]])

    def gram(self, left: Array | Measurements, right: Array | Measurements | None = None) -> Array:
        """Return the Gram matrix between points of shape (n, d), or derivatives at them."""
        return self._product()(self._embed(left), None if right is None else self._embed(right))

    def apply(self, left: Array | Measurements, right: Array | Measurements, to: Array) -> Array:
        """Return ``gram(left, right) @ to`` without holding the matrix."""
        return self._product().apply(self._embed(left), self._embed(right), to)

    def _product(self) -> Kernel:
        parts = [self.kernel.with_parameters(self.kernel.parameters * side) for side in self.sides]
        if len(parts) == 1:
            return parts[0]
        # The axis to which each column of the embedded points belongs.
        axes = np.append(np.arange(len(parts)), np.flatnonzero(self.periodic))
        columns = (np.flatnonzero(axes == axis).tolist() for axis in range(len(parts)))
        return Product(tuple(replace(p, dims=d) for p, d in zip(parts, columns, strict=True)))

    def _embed(self, points: Array | Measurements) -> Array | Measurements:
        if not self.periodic.any():
            return points
        if isinstance(points, Measurements):
            raise ValueError("Measurements cannot be taken on a periodic domain; use Functionals")
        radii = self.sides[self.periodic] / (2 * np.pi)
        angles, bent = (points - self.lower)[:, self.periodic] / radii, points.copy()
        bent[:, self.periodic] = radii * np.cos(angles)
        return np.hstack([bent, radii * np.sin(angles)])


class Recovery:
    """The linear map from measurements on `source` to those of their optimal recovery on `target`.

    Constants are reproduced exactly. Call it on an array of shape ``(n, *source.shape)``, with any
    channels after. It makes any fixed-mesh method work on other meshes.

    Parameters
    ----------
    source, target : Grid, Points, Functionals, array of points or kernels.Measurements
        From a grid the cost is that of one small solve for each axis; otherwise of one dense solve.
    kernel : kernels.Radial
        Its product over the axes defines the norm that the recovery minimises. The length scale is
        in units of the sides of the domain.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 5.

    Examples
    --------
    >>> grid = Grid(16, periodic=True)
    >>> values = np.sin(2 * np.pi * grid.axes[0])
    >>> Recovery(grid, [1 / 12])([values]).round(3).tolist()  # sin 30°
    [[0.5]]
    """

    def __init__(
        self,
        source: "MeshLike | Measurements",
        target: "MeshLike | Measurements",
        *,
        kernel: Radial = DEFAULT_KERNEL,
    ) -> None:
        self.source = source if isinstance(source, Measurements) else as_mesh("source", source)
        self.target = target if isinstance(target, Measurements) else as_mesh("target", target)
        self._space = Space.around(as_axis_kernel("kernel", kernel), self.source, self.target)
        self._cardinals: list[Array] = []
        if isinstance(self.source, Grid) and not isinstance(self.target, Measurements):
            base = nodes(self.target)
            new_axes = base.axes if isinstance(base, Grid) else list(base.points.T)
            for axis, (old, new) in enumerate(zip(self.source.axes, new_axes, strict=True)):
                line = self._space.along(axis)
                gram, cross = line.gram(old[:, None]), line.gram(old[:, None], new[:, None])
                self._cardinals.append(_factor(gram).solve(cross).T)
        else:
            count = math.prod(mesh_shape(self.source))
            require_memory(8 * count**2, f"a recovery from {count} values", "give a Grid as source")
            sites = _sites(self.source)
            if isinstance(self.source, Functionals):
                gram = self.source.weights @ self._space.apply(sites, sites, self.source.weights.T)
            else:
                gram = self._space.gram(sites)
            self._factor = _factor(gram)

    def __call__(self, values: ArrayLike) -> Array:
        """Return the measurements on the target, of shape ``(n, *target.shape)``, then channels."""
        values = as_array("values", values)
        check_shape("values", values, self.source)
        old, new = mesh_shape(self.source), mesh_shape(self.target)
        channels = values.shape[1 + len(old) :]
        size = len(values) * math.prod((*new, *channels))
        require_memory(16 * size, f"recovering {size} values", "use batches or a coarser target")
        by_channel = values.reshape(len(values), math.prod(old), -1).swapaxes(1, 2)
        rows = by_channel.reshape(-1, math.prod(old))
        ones = _constant(self.source)
        level = rows @ ones / (ones @ ones or 1.0)
        result = self._recover(rows - np.outer(level, ones))
        result += np.outer(level, _constant(self.target))
        result = result.reshape(len(values), -1, math.prod(new)).swapaxes(1, 2)
        return result.reshape(len(values), *new, *channels)

    def _recover(self, rows: Array) -> Array:
        if not self._cardinals:
            weights = self._factor.solve(rows.T)
            if isinstance(self.source, Functionals):
                weights = self.source.weights.T @ weights
            values = self._space.apply(_sites(self.target), _sites(self.source), weights).T
        elif isinstance(nodes(self.target), Grid):
            values = along_axes(rows.reshape(-1, *mesh_shape(self.source)), self._cardinals)
            values = values.reshape(len(rows), -1)
        else:
            values = np.empty((len(rows), len(self._cardinals[0])))
            for part in blocks(values.shape[1], rows.shape[1]):
                columns = (cardinal[part].T for cardinal in self._cardinals)
                values[:, part] = rows @ functools.reduce(scipy.linalg.khatri_rao, columns)
        return values @ self.target.weights.T if isinstance(self.target, Functionals) else values


def choose_kernel(mesh: Mesh, samples: Array) -> Radial:
    """Return the Matérn kernel that best predicts each sampled value from those around it."""
    points = mesh.points
    if isinstance(mesh, Functionals) or len(points) < 4:
        return DEFAULT_KERNEL
    values = np.moveaxis(samples.reshape(len(samples), len(points), -1), 1, 0)
    values = values.reshape(len(points), -1) / magnitude(samples)
    space = Space.around(DEFAULT_KERNEL, mesh)
    # The patch lies where the functions vary most, since they may be flat elsewhere.
    liveliest = points[values.var(axis=1).argmax()]
    patch = np.argsort(row_norms((points - liveliest) / space.sides), kind="stable")[:PATCH_SIZE]
    values = values[patch] - values.mean(axis=0)

    def error(kernel: Radial) -> float:
        gram = replace(space, kernel=kernel).gram(points[patch])
        return float(np.linalg.norm(Posterior(_factor(gram), values).leave_one_out().residuals))

    return min(
        (Matern(nu, length) for nu in (0.5, 1.5, 2.5, 4.5) for length in (0.2, 1)), key=error
    )


def _factor(gram: Array) -> Cholesky:
    return Cholesky(gram, nugget=1e-13, overwrite=True, warn=False)


def _sites(mesh: Mesh | Measurements) -> Array | Measurements:
    return mesh if isinstance(mesh, Measurements) else mesh.points


def _constant(mesh: Mesh | Measurements) -> Array:
    """Return the measurements of the function that is one everywhere."""
    if isinstance(mesh, Functionals):
        sums = mesh.weights.sum(axis=1)
        return np.where(np.abs(sums) > 1e-10 * np.abs(mesh.weights).sum(axis=1), sums, 0.0)
    return mesh.value if isinstance(mesh, Measurements) else np.ones(math.prod(mesh.shape))
