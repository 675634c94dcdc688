"""Where an equation holds. A point lists space first, then time, then parameters."""

import abc
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_count, as_positive, as_shaped
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.kernels.measurements import as_points


class Sample(NamedTuple):
    """Points as rows and, on a boundary, their outward unit normals in space."""

    points: Array
    normals: Array | None = None


class Domain(abc.ABC):
    """A set that points can be drawn from.

    Attributes
    ----------
    lower, upper : ndarray
        The corners of a box around it.
    n_space : int
        The number of leading coordinates that are space.
    has_time : bool
        Whether the coordinate after those is time.
    periodic : tuple of int
        The axes along which it repeats.
    """

    lower: Array
    upper: Array
    n_space: int
    has_time = False
    periodic: tuple[int, ...] = ()

    @property
    def dimension(self) -> int:
        """The number of coordinates of a point."""
        return len(self.lower)

    @property
    def extents(self) -> Array:
        """The side lengths of the box around it; one where that is flat."""
        return np.where(self.upper > self.lower, self.upper - self.lower, 1.0)

    @functools.cached_property
    def _units(self) -> dict[str, Array]:
        """The size of each field of a function that varies by one over the domain."""
        rates, d = 1 / self.extents, self.n_space
        space, time = rates[:d], rates[d : d + 1]
        return {
            "value": np.ones(1), "gradient": space, "laplacian": np.array([space @ space]),
            "normal_derivative": space.mean(keepdims=True), "dt": time, "dtt": time**2,
        }  # fmt: skip

    def sample(self, n: int, part: str = "interior", *, rng: Seed = None) -> Sample:
        """Draw `n` uniform points from the "interior", the "boundary" or the "initial" time."""
        bounded = len(self.periodic) < self.n_space
        parts = ["interior", *["boundary"] * bounded, *["initial"] * self.has_time]
        if part not in parts:
            raise ValueError(f"part must be one of {parts} for this domain; got {part!r}")
        n, generator = as_count("n", n), np.random.default_rng(rng)
        require_memory(16 * n * self.dimension, f"a sample of {n} points", "draw fewer")
        sample = self._draw(n, part, generator)
        if part == "initial":
            sample.points[:, self.n_space] = self.lower[self.n_space]
        return sample

    def contains(self, points: ArrayLike) -> Array:
        """Return which points lie in the domain; for a point cloud, in the box around it."""
        return self._contains(self._as_points("points", points))

    def _as_points(self, name: str, value: ArrayLike) -> Array:
        """Return points as rows. A vector is one point, or many on a line."""
        points, d = as_array(name, value, ndim=(0, 1, 2)), self.dimension
        points = points.reshape(-1, 1) if d == 1 and points.ndim < 2 else np.atleast_2d(points)
        if points.shape[1] != d:
            raise ValueError(f"{name} must have shape (n, {d}); got {np.shape(value)}")
        return points

    def _contains(self, points: Array) -> Array:
        return np.asarray(((self.lower <= points) & (points <= self.upper)).all(axis=1))

    def __repr__(self) -> str:
        return f"{type(self).__name__} within {self.lower.tolist()} to {self.upper.tolist()}"

    @abc.abstractmethod
    def _draw(self, n: int, part: str, rng: np.random.Generator) -> Sample:
        """Return points on the boundary if `part` is that, and otherwise inside."""


def as_domain(name: str, value: Any) -> Domain:
    """Return a domain as it is, and the box of one (low, high) pair for each axis."""
    if isinstance(value, Domain):
        return value
    if not isinstance(value, list | tuple | np.ndarray):
        raise TypeError(f"{name} must be a domain, such as pde.Box([0, 0], [1, 1]); got {value!r}")
    return Box(*_corners(name, value))


def _corners(name: str, value: ArrayLike) -> tuple[Array, Array]:
    """Read one (low, high) pair for each axis, or two corners, whichever gives a box."""
    table = np.atleast_2d(as_array(name, value, ndim=(1, 2)))
    readings = [(t[0], t[1]) for t in (table.T, table) if len(t) == 2 and (t[0] < t[1]).all()]
    if not readings:
        raise ValueError(
            f"{name} must be one (low, high) pair for each axis, with low below high; "
            f"got {table.tolist()}"
        )
    if len(readings) == 2 and not np.array_equal(table, table.T):
        pairs, corners = (f"pde.Box({low.tolist()}, {high.tolist()})" for low, high in readings)
        raise ValueError(
            f"{name} {table.tolist()} is ambiguous: write {pairs} if it is one (low, high) pair "
            f"for each axis, or {corners} if it is two corners"
        )
    return readings[0]


class Box(Domain):
    """The points between the corners `lower` and `upper`; two numbers give an interval.

    One argument is read as a (low, high) pair for each axis, and refused if it could as well be
    the corners of another box. `periodic` lists the axes whose two sides are joined, or is True
    for all of them; no boundary condition holds there.

    Examples
    --------
    >>> Box([0, -1], [2, 1])
    Box within [0.0, -1.0] to [2.0, 1.0]
    >>> Box([(0, 2), (-1, 1)])
    Box within [0.0, -1.0] to [2.0, 1.0]
    """

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike | None = None,
        *,
        periodic: bool | int | Sequence[int] = False,
    ) -> None:
        if upper is None:
            lower, upper = _corners("the box", lower)
        self.lower = as_array("lower", lower, ndim=(0, 1)).flatten()
        self.upper = as_array("upper", upper, ndim=(0, 1)).flatten()
        if self.lower.shape != self.upper.shape or (self.lower >= self.upper).any():
            raise ValueError(
                f"lower must lie below upper in each coordinate; got {self.lower}, {self.upper}. "
                "They are corners: (low, high) pairs go in one list, Box([(0, 1), (0, 2)])"
            )
        self.n_space = self.dimension
        axes = np.ravel(periodic)
        if axes.dtype == bool and axes.size in (1, self.dimension):
            axes = np.flatnonzero(np.broadcast_to(axes, self.dimension))
        if axes.dtype == bool or not set(axes.tolist()) <= set(range(self.dimension)):
            raise ValueError(
                f"periodic must be True, or list axes from 0 to {self.dimension - 1}; "
                f"got {periodic!r}"
            )
        self.periodic = tuple(sorted(set(map(int, axes))))

    def _draw(self, n: int, part: str, rng: np.random.Generator) -> Sample:
        if part != "boundary":
            return Sample(self.lower + self.extents * rng.random((n, self.dimension)))
        # Each face gets one point, and the rest in proportion to its area.
        sides = np.delete(np.arange(self.dimension), self.periodic)
        areas = np.repeat(1 / self.extents[sides], 2)
        spare = max(n - len(areas), 0)
        shares = np.searchsorted(np.cumsum(areas) / areas.sum(), (np.arange(spare) + 0.5) / spare)
        axes, is_upper = np.divmod(np.r_[rng.permutation(len(areas)), shares][:n], 2)
        axes = sides[axes]
        points, normals = self._draw(n, "interior", rng).points, np.zeros((n, self.dimension))
        points[np.arange(n), axes] = np.where(is_upper, self.upper[axes], self.lower[axes])
        normals[np.arange(n), axes] = 2 * is_upper - 1
        return Sample(points, normals)


class Ball(Domain):
    """The points within `radius` of `center`.

    Examples
    --------
    >>> Ball([0, 0], radius=2).contains([(1, 1), (2, 1)]).tolist()
    [True, False]
    """

    def __init__(self, center: ArrayLike, radius: float = 1.0) -> None:
        self.center = as_array("center", center, ndim=(0, 1)).flatten()
        self.radius = as_positive("radius", radius)
        self.lower, self.upper = self.center - self.radius, self.center + self.radius
        self.n_space = self.dimension

    def _contains(self, points: Array) -> Array:
        return np.asarray(np.linalg.norm(points - self.center, axis=1) <= self.radius)

    def _draw(self, n: int, part: str, rng: np.random.Generator) -> Sample:
        shares = 1.0 if part == "boundary" else rng.random((n, 1)) ** (1 / self.dimension)
        directions = rng.standard_normal((n, self.dimension))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        points = self.center + self.radius * shares * directions
        return Sample(points, directions if part == "boundary" else None)


class PointCloud(Domain):
    """A domain of any shape, given by its collocation points.

    Parameters
    ----------
    interior : array_like, shape (n, d)
    boundary : array_like, shape (m, d)
    normals : array_like, shape (m, d), optional
        Outward normals of any length. Neumann and Robin conditions need them.

    Examples
    --------
    >>> from optinfer import pde
    >>> inside, edge = Ball([0, 0]).sample(200, rng=0), Ball([0, 0]).sample(60, "boundary", rng=0)
    >>> cloud = PointCloud(inside.points, edge.points)
    >>> solution = pde.solve(lambda x, u: u.laplacian + 4, lambda x, u: u.value, cloud, rng=0)
    >>> print(solution([0.5, 0.0]).round(3))  # the solution is 1 − r²
    [0.75]
    """

    def __init__(
        self, interior: ArrayLike, boundary: ArrayLike, normals: ArrayLike | None = None
    ) -> None:
        inside = as_points("interior", interior).copy()
        edge = as_points("boundary", boundary).copy()
        as_shaped("boundary", edge, ("n", inside.shape[1]), "to match interior")
        unit = None
        if normals is not None:
            unit = as_points("normals", normals)
            if unit.shape != edge.shape or not unit.any(axis=1).all():
                raise ValueError(
                    f"normals must be nonzero rows, shaped as boundary is, {edge.shape}; "
                    f"got {unit.shape}"
                )
            unit = unit / np.linalg.norm(unit, axis=1, keepdims=True)
        self.parts = {"interior": Sample(inside), "boundary": Sample(edge, unit)}
        both = np.r_[inside, edge]
        self.lower, self.upper, self.n_space = both.min(axis=0), both.max(axis=0), both.shape[1]

    def _draw(self, n: int, part: str, rng: np.random.Generator) -> Sample:
        sample = self.parts.get(part, self.parts["interior"])
        return take(sample, np.resize(rng.permutation(len(sample.points)), n))


def take(sample: Sample, rows: Array) -> Sample:
    return Sample(sample.points[rows], None if sample.normals is None else sample.normals[rows])


class _Product(Domain):
    """A domain with further coordinates, at whose ends no boundary condition holds."""

    def __init__(self, first: Domain, second: Domain) -> None:
        self._first, self._second = first, second
        self.lower, self.upper = np.r_[first.lower, second.lower], np.r_[first.upper, second.upper]
        self.n_space, self.has_time = first.n_space, first.has_time
        self.periodic = first.periodic

    def _contains(self, points: Array) -> Array:
        first, second = np.hsplit(points, [self._first.dimension])
        return np.asarray(self._first._contains(first) & self._second._contains(second))

    def _draw(self, n: int, part: str, rng: np.random.Generator) -> Sample:
        points, normals = self._first._draw(n, part, rng)
        return Sample(np.hstack([points, self._second._draw(n, "interior", rng).points]), normals)


def factors(domain: Domain) -> list[Domain]:
    """Return the space of a domain, and then its time and parameters."""
    if isinstance(domain, _Product):
        return factors(domain._first) + factors(domain._second)
    return [domain]


class SpaceTime(_Product):
    """The domain `space` during the interval ``times = (start, end)``. A point is ``(x, t)``.

    Examples
    --------
    >>> from optinfer import pde
    >>> heat = pde.solve(
    ...     lambda s, u: u.dt - u.laplacian, lambda s, u: u.value, SpaceTime(Box(0, np.pi), (0, 1)),
    ...     initial=lambda s, u: u.value - np.sin(s[:, 0]), rng=0,
    ... )
    >>> print(heat([np.pi / 2, 1.0]).round(3))  # the solution is exp(−t) sin x
    [0.368]
    """

    def __init__(self, space: Domain, times: tuple[float, float]) -> None:
        space = as_domain("space", space)
        if space.n_space < space.dimension:
            raise ValueError("space must have no time or parameters; put Parametric outermost")
        span = as_array("times", times)
        if span.shape != (2,) or span[0] >= span[1]:
            raise ValueError(f"times must be (start, end) with start before end; got {times}")
        super().__init__(space, Box(span[0], span[1]))
        self.has_time = True


class Parametric(_Product):
    """A `domain` for every value of some `parameters`, which range over a second domain.

    A point is ``(x, θ)``. One solve gives the solution for all values of θ.

    Examples
    --------
    >>> from optinfer import pde
    >>> domain = Parametric(Box(0, 1), Box(1, 3))
    >>> rod = pde.solve(lambda s, u: s[:, 1] * u.laplacian + 8, lambda s, u: u.value, domain, rng=0)
    >>> print(rod([0.5, 2.0]).round(3))  # the solution is 4 x (1 − x) / θ
    [0.5]
    """

    def __init__(self, domain: Domain, parameters: Domain) -> None:
        super().__init__(as_domain("domain", domain), as_domain("parameters", parameters))
