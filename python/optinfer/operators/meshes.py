"""How a function is measured: on a grid, at scattered points, or by linear functionals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_count, as_shaped
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels import Measurements
from optinfer.kernels.measurements import as_points


@dataclass(frozen=True, init=False)
class Grid:
    """Values on a uniform grid. Axis k of an array runs along coordinate k.

    Parameters
    ----------
    shape : int or sequence of int
        The number of nodes along each axis.
    bounds : (lower, upper)
        The box, as numbers or one for each axis.
    periodic : bool or sequence of bool
        Whether the function repeats along each axis. The upper end is then not a node.
    endpoint : bool or sequence of bool
        Whether the upper end of an axis that is not periodic is a node.

    Examples
    --------
    >>> Grid(4, periodic=True).axes[0].tolist()
    [0.0, 0.25, 0.5, 0.75]
    >>> Grid((3, 5)).points.shape
    (15, 2)
    """

    shape: tuple[int, ...]
    bounds: tuple[tuple[float, ...], tuple[float, ...]]
    periodic: tuple[bool, ...]
    endpoint: tuple[bool, ...]

    def __init__(
        self,
        shape: int | Sequence[int],
        *,
        bounds: tuple[ArrayLike, ArrayLike] = (0.0, 1.0),
        periodic: bool | Sequence[bool] = False,
        endpoint: bool | Sequence[bool] = True,
    ) -> None:
        sizes = tuple(as_count("shape", size) for size in np.atleast_1d(shape).tolist())
        if not sizes:
            raise ValueError("shape must have at least one axis")

        def per_axis(name: str, value: Any) -> Array:
            array = as_array(name, value, ndim=(0, 1))
            if array.size not in (1, len(sizes)):
                raise ValueError(f"{name} must have 1 or {len(sizes)} entries; got {array.size}")
            return np.resize(array, len(sizes))

        if not np.iterable(bounds) or len(bounds) != 2:
            raise ValueError(f"bounds must be (lower, upper); got {bounds!r}")
        lower, upper = (per_axis("bounds", end) for end in bounds)
        if np.any(lower >= upper):
            raise ValueError(f"bounds must be (lower, upper) with lower < upper; got {bounds!r}")
        # Numbers could as well name axes, as they do in `pde.Box`.
        if np.asarray(periodic).dtype != bool:
            raise TypeError(f"periodic must be True or False, or one for each axis; got {periodic}")
        repeats = per_axis("periodic", periodic) != 0
        vars(self).update(
            shape=sizes,
            bounds=(tuple(lower.tolist()), tuple(upper.tolist())),
            periodic=tuple(repeats.tolist()),
            endpoint=tuple(((per_axis("endpoint", endpoint) != 0) & ~repeats).tolist()),
        )

    @property
    def axes(self) -> list[Array]:
        """The coordinates of the nodes along each axis."""
        return list(map(np.linspace, *self.bounds, self.shape, self.endpoint))

    @property
    def points(self) -> Array:
        """The nodes, of shape (n, d), in the order of a flattened array."""
        size = 16 * len(self.shape) * math.prod(self.shape)
        require_memory(size, f"listing the nodes of a {self.shape} grid", "use a coarser one")
        return np.stack(np.meshgrid(*self.axes, indexing="ij"), axis=-1).reshape(
            -1, len(self.shape)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Points:
    """Values at scattered `points`, of shape (n, d) or (n,).

    Wherever a mesh is expected, a plain array of points means the same.

    Examples
    --------
    >>> Points([[0.1, 0.2], [0.5, 0.9], [0.7, 0.3]]).shape
    (3,)
    """

    points: Array

    def __post_init__(self) -> None:
        vars(self)["points"] = as_points("points", self.points).copy()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Points) and np.array_equal(self.points, other.points)

    def __repr__(self) -> str:
        return f"Points({len(self.points)} in {self.points.shape[1]}-D)"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one function's values."""
        return (len(self.points),)


@dataclass(frozen=True, eq=False, repr=False)
class Functionals:
    """Weighted sums of values: averages, integrals, Fourier or Radon coefficients.

    Parameters
    ----------
    weights : array_like, shape (k, *mesh.shape)
        Measurement i of a function u is ``sum(weights[i] * u(mesh))``.
    mesh : Grid, Points or array of points
        The nodes of the quadrature. They need not be those of any data.

    Examples
    --------
    The mean of x² over the unit interval is recovered from ten of its values.

    >>> from optinfer import operators
    >>> coarse, middles = Grid(10), (np.arange(100) + 0.5) / 100
    >>> average = Functionals(np.full((1, 100), 0.01), middles)
    >>> operators.Recovery(coarse, average)([coarse.axes[0] ** 2]).round(2).tolist()
    [[0.33]]
    """

    weights: Array
    mesh: Grid | Points

    def __post_init__(self) -> None:
        mesh = as_mesh("mesh", self.mesh)
        if isinstance(mesh, Functionals):
            raise TypeError("mesh must be a Grid or points; got Functionals")
        weights = as_array("weights", self.weights)
        if weights.shape[1:] != (len(mesh.points),):
            as_shaped("weights", weights, ("k", *mesh.shape), "to match the mesh")
        weights = weights.reshape(len(weights), -1).copy()
        if not weights.any(axis=1).all():
            raise ValueError(
                f"weights[{weights.any(axis=1).argmin()}] is zero: it measures nothing"
            )
        vars(self).update(weights=weights, mesh=mesh)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Functionals):
            return False
        return self.mesh == other.mesh and np.array_equal(self.weights, other.weights)

    def __repr__(self) -> str:
        return f"Functionals({len(self.weights)} on {self.mesh})"

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one function's measurements."""
        return (len(self.weights),)

    @property
    def points(self) -> Array:
        """The nodes of the quadrature."""
        return self.mesh.points


Mesh: TypeAlias = Grid | Points | Functionals
MeshLike: TypeAlias = "Mesh | ArrayLike"


def as_mesh(name: str, value: Any) -> Mesh:
    if isinstance(value, Mesh):
        return value
    if isinstance(value, int | tuple):
        raise TypeError(
            f"{name} must be a mesh or an array of points; for a shape use Grid({value})"
        )
    if isinstance(value, Measurements):
        raise TypeError(f"{name} cannot be Measurements here; use Functionals")
    return Points(as_points(name, value))


def mesh_shape(mesh: Mesh | Measurements) -> tuple[int, ...]:
    return (len(mesh),) if isinstance(mesh, Measurements) else mesh.shape


def nodes(mesh: Mesh | Measurements) -> Grid | Points | Measurements:
    """Return the mesh on which functionals act, or the mesh itself."""
    return mesh.mesh if isinstance(mesh, Functionals) else mesh


def extent(mesh: Mesh | Measurements) -> Array:
    """Return the lower and upper corners of the mesh's box, of shape (2, d)."""
    base = nodes(mesh)
    if isinstance(base, Grid):
        return np.array(base.bounds)
    return np.array([base.points.min(axis=0), base.points.max(axis=0)])


def check_shape(name: str, values: Array, mesh: Mesh | Measurements) -> None:
    """Check that `values` holds functions on `mesh`. Any further axes are channels."""
    shape = mesh_shape(mesh)
    if values.shape[1 : 1 + len(shape)] != shape:
        expected = ", ".join(map(str, shape))
        raise ValueError(
            f"{name} must have shape (n, {expected}), then any channels, to match its mesh; "
            f"got {values.shape}"
        )
