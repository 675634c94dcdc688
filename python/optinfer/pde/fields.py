"""The function and its derivatives, as a residual sees them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels import Measurements
from optinfer.pde.domains import Domain, Sample

#: For some fields, an array of shape (n, components).
Components: TypeAlias = Mapping[str, Array]


class Field:
    """The ``u`` of a residual ``(x, u)``: a function and its derivatives at n points.

    Derivatives other than `dt` and `dtt` are in the d coordinates of space. Only what a residual
    reads is computed.

    Examples
    --------
    >>> from optinfer import pde
    >>> solution = pde.solve(lambda x, u: u.laplacian + 2, lambda x, u: u.value, pde.Box(0, 1))
    >>> u = solution.at([0.25])  # the solution is x (1 − x)
    >>> print(u.value.round(4), u.gradient.round(4))
    [0.1875] [[0.5]]
    """

    def __init__(self, sites: "Sites", lookup: Callable[[str], Array]) -> None:
        self._sites, self._lookup = sites, lookup

    def _get(self, name: str) -> Array:
        self._sites.require(name)
        view = self._lookup(name).view()
        view.setflags(write=False)
        return view

    @property
    def value(self) -> Array:
        """``u``, of shape (n,)."""
        return self._get("value")[:, 0]

    @property
    def gradient(self) -> Array:
        """``∇u``, of shape (n, d)."""
        return self._get("gradient")

    @property
    def laplacian(self) -> Array:
        """``Δu``, of shape (n,)."""
        return self._get("laplacian")[:, 0]

    @property
    def hessian(self) -> Array:
        """``∇²u``, of shape (n, d, d)."""
        rows, columns = np.tril_indices(self._sites.domain.n_space)
        places = np.empty((rows[-1] + 1,) * 2, dtype=int)
        places[rows, columns] = places[columns, rows] = np.arange(len(rows))
        return self._get("hessian")[:, places]

    @property
    def dt(self) -> Array:
        """``∂u/∂t``, of shape (n,)."""
        return self._get("dt")[:, 0]

    @property
    def dtt(self) -> Array:
        """``∂²u/∂t²``, of shape (n,)."""
        return self._get("dtt")[:, 0]

    @property
    def normal_derivative(self) -> Array:
        """``∂u/∂n`` along the outward normal of the boundary, of shape (n,)."""
        return self._get("normal_derivative")[:, 0]

    @property
    def normal(self) -> Array:
        """The outward unit normal of the boundary, of shape (n, d)."""
        return self._sites.normals().copy()

    def __array__(self, *args: Any, **options: Any) -> Array:
        raise TypeError("u is not an array; use u.value, u.gradient, u.laplacian and so on")


class Sites:
    """Points of a domain, and the measurement that each field stands for there."""

    def __init__(self, domain: Domain, sample: Sample) -> None:
        self.domain, self._normals = domain, sample.normals
        self.points = sample.points.view()
        self.points.flags.writeable = False

    def __len__(self) -> int:
        return len(self.points)

    def normals(self) -> Array:
        if self._normals is None:
            raise ValueError(
                "normals exist only on a boundary, and a PointCloud must be given them"
            )
        return self._normals

    def in_space(self, space: Domain) -> "Sites":
        """Return the same places without their time and parameters."""
        return Sites(space, Sample(self.points[:, : space.dimension], self._normals))

    def require(self, name: str) -> None:
        if name == "normal_derivative":
            self.normals()
        if name == "hessian":
            n, d = self.points.shape
            job = f"u.hessian at {n} points in {d} dimensions"
            require_memory(32 * n * d**2, job, "use fewer points, or u.laplacian")
        if name in ("dt", "dtt") and not self.domain.has_time:
            raise ValueError(f"u.{name} needs a SpaceTime domain; got {self.domain}")

    def units(self, name: str) -> Array:
        """Return the size of each component for a function that varies by one over the domain."""
        if name != "hessian":
            return self.domain._units[name]
        space = self.domain._units["gradient"]
        return np.asarray(np.outer(space, space)[np.tril_indices(len(space))])

    def zeros(self, name: str) -> Array:
        """Return the components of a field of the function u = 0."""
        return np.zeros((len(self), len(self.units(name))))

    def measure(self, coefficients: Components) -> Measurements:
        """Return, at each point, the sum of the components times their coefficients."""
        n, total = self.points.shape
        d = self.domain.n_space
        terms: dict[str, Any] = {"value": np.zeros(n)}

        def term(kind: str, rank: int = 1) -> Any:
            return terms.setdefault(kind, np.zeros((n, *[total] * rank)))

        for name, weights in coefficients.items():
            if name == "value":
                terms["value"] += weights[:, 0]
            elif name == "gradient":
                term("gradient")[:, :d] += weights
            elif name == "normal_derivative":
                term("gradient")[:, :d] += weights * self.normals()
            elif name == "laplacian":
                term("second")[:, :d] += weights
            elif name == "hessian":
                term("hessian", 2)[:, *np.tril_indices(d)] += weights
            else:
                term("gradient" if name == "dt" else "second")[:, d] += weights[:, 0]
        return Measurements(self.points, **terms)

    def components(self, name: str) -> Iterator[Measurements]:
        """Yield the measurements of each component of a field."""
        for unit in np.eye(len(self.units(name))):
            yield self.measure({name: unit[None]})


class Function(Protocol):
    """One field as a solver found it."""

    def evaluate(self, sites: Sites, name: str) -> Array:
        """Return the components of ``u.name``, of shape (n, components)."""

    def std(self, points: Array) -> Array: ...
