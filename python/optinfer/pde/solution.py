"""What `solve` returns."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array
from optinfer._display import format_fields
from optinfer._typing import Array
from optinfer.kernels import Kernel
from optinfer.pde.collocation import Residual, call_residual
from optinfer.pde.domains import Domain, Sample
from optinfer.pde.fields import Field, Sites
from optinfer.pde.linear import Recovered
from optinfer.pde.newton import Step


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The solution of a PDE. Call it on points of shape (n, d) for its values.

    A pickle holds everything but the residual functions.

    Attributes
    ----------
    domain : Domain
    kernel : Kernel
    method : str
    nugget : float
        The nugget that was used.
    points : dict of ndarray
        The collocation points of each equation.
    history : tuple of Step
    collocation_residual, fresh_residual : float
        The RMS residual over the size of the equation's terms, for the worst equation: at the
        collocation points, and at new random ones. The second is NaN for a point cloud.
    """

    domain: Domain
    kernel: Kernel
    method: str
    nugget: float
    points: dict[str, Array]
    history: tuple[Step, ...]
    collocation_residual: float
    fresh_residual: float
    _recovered: Recovered
    _equations: dict[str, Residual]

    @property
    def iterations(self) -> int:
        """The number of linear problems solved."""
        return len(self.history)

    def __call__(self, x: ArrayLike) -> Array:
        return self.at(x).value.copy()

    def at(self, x: ArrayLike, normals: ArrayLike | None = None) -> Field:
        """Return the solution at `x` as a residual sees it: ``.gradient``, ``.dt`` and so on."""
        points = self.domain._as_points("x", x)
        if normals is not None:
            normals = as_array("normals", normals, ndim=2).copy()
            if normals.shape != (shape := (len(points), self.domain.n_space)):
                raise ValueError(
                    f"normals must have shape {shape}, to match x; got {normals.shape}"
                )
        sites = Sites(self.domain, Sample(points.copy(), normals))
        return Field(sites, functools.cache(functools.partial(self._recovered.evaluate, sites)))

    def gradient(self, x: ArrayLike) -> Array:
        """Return the gradient in space, of shape (n, d)."""
        return self.at(x).gradient.copy()

    def laplacian(self, x: ArrayLike) -> Array:
        """Return the Laplacian in space, of shape (n,)."""
        return self.at(x).laplacian.copy()

    def std(self, x: ArrayLike) -> Array:
        """Return the posterior deviation given the last linearized equations.

        The kernel is scaled to its most likely size, so this has the units of the solution. It
        shows where points are lacking; it is no bound. The sparse method estimates it from 32
        posterior draws, each as costly as a step, and keeps them for later calls.
        """
        variance = self._recovered.variance(self.domain._as_points("x", x))
        return np.sqrt(self._recovered.scale * variance)

    def residual(
        self, x: ArrayLike, equation: str | Residual = "interior", normals: ArrayLike | None = None
    ) -> Array:
        """Return the residual at `x` of an equation: a key of `points`, or a function."""
        if isinstance(equation, str):
            if equation not in self._equations:
                raise ValueError(
                    f"equation must be a function or one of {list(self._equations)} (a pickle "
                    f"keeps none); got {equation!r}"
                )
            equation = self._equations[equation]
        u = self.at(x, normals)
        return call_residual("equation", equation, u._sites, u)

    def plot(self, **options: Any) -> Any:
        """Draw the solution; see `optinfer.plotting.pde.plot_solution`."""
        from optinfer.plotting.pde import plot_solution

        return plot_solution(self, **options)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_equations": {}}

    def __repr__(self) -> str:
        fields = {
            "kernel": self.kernel,
            "points": ", ".join(f"{len(p)} {name}" for name, p in self.points.items()),
            "iterations": self.iterations,
            "nugget": self.nugget,
            "residual at those points": f"{self.collocation_residual:.1e}",
            "residual at fresh points": f"{self.fresh_residual:.1e}",
        }
        return format_fields(f"PDE solution ({self.method})", fields)
