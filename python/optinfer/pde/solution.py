"""What `solve` returns."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_shaped
from optinfer._display import format_fields
from optinfer._typing import Array
from optinfer.kernels import Kernel
from optinfer.pde.domains import Domain, Sample
from optinfer.pde.fields import Field, Function, Sites
from optinfer.pde.newton import Step
from optinfer.pde.residuals import Residual, call_residual


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The solution of a PDE. Call it on points of shape (n, d) for its values.

    For a system the values have a column for each field, and ``solution["u"]`` or ``solution[0]``
    is the solution for one of them. A pickle holds everything but the residual functions.

    Attributes
    ----------
    error : float
        An estimate of the relative L2 error; for a system, that of the worst field.
    domain : Domain
    kernel : Kernel or None
        None for the method "cells".
    method : str
    nugget : float
        The nugget, or for cells the ridge, that was used.
    cells : ndarray, shape (n, 2, d), or None
        The lower and upper corner of each cell.
    points : dict of ndarray
        The collocation points of each equation.
    history : tuple of Step
    collocation_residual, fresh_residual : float
        The RMS residual over the size of the equation's terms, for the worst equation: at the
        collocation points, and at new random ones. The second is NaN for a point cloud.
    """

    domain: Domain
    kernel: Kernel | None
    method: str
    nugget: float
    points: dict[str, Array]
    history: tuple[Step, ...]
    collocation_residual: float
    fresh_residual: float
    _recovered: Function
    _equations: dict[str, Residual]
    error: float = math.nan
    cells: Array | None = None
    #: For a system, the name, function and error of each field.
    _fields: tuple[tuple[str, Function, float], ...] = ()

    @property
    def iterations(self) -> int:
        """The number of linear problems solved."""
        return len(self.history)

    def __call__(self, x: ArrayLike) -> Array:
        if self._fields:
            return np.stack([self[k](x) for k in range(len(self._fields))], axis=1)
        return self.at(x).value.copy()

    def __getitem__(self, field: str | int) -> "Solution":
        names = [name for name, _, _ in self._fields]
        if isinstance(field, str) and field not in names:
            raise KeyError(f"the fields of this solution are {names or 'not named'}; got {field!r}")
        if not self._fields:
            return [self][int(field)]
        _, function, error = self._fields[names.index(field) if isinstance(field, str) else field]
        return replace(self, _recovered=function, error=error, _fields=(), _equations={})

    def at(self, x: ArrayLike, normals: ArrayLike | None = None) -> Field:
        """Return the solution at `x` as a residual sees it: ``.gradient``, ``.dt`` and so on."""
        self._require_one_field(".at(x)")
        points = self.domain._as_points("x", x)
        if normals is not None:
            shape = len(points), self.domain.n_space
            normals = as_shaped("normals", normals, shape, "to match x").copy()
        sites = Sites(self.domain, Sample(points.copy(), normals))
        return Field(sites, functools.cache(functools.partial(self._recovered.evaluate, sites)))

    def gradient(self, x: ArrayLike) -> Array:
        """Return the gradient in space, of shape (n, d)."""
        return self.at(x).gradient.copy()

    def laplacian(self, x: ArrayLike) -> Array:
        """Return the Laplacian in space, of shape (n,)."""
        return self.at(x).laplacian.copy()

    def std(self, x: ArrayLike) -> Array:
        """Return the likely size of the error at each point, in the units of the solution.

        For cells it is the RMS of the estimated error over the point's cell. For a kernel it is the
        posterior deviation given the last linearized equations, which shows where points are
        lacking but is no bound. The sparse method takes it from 32 posterior draws, each as costly
        as a step, and keeps them for later calls.
        """
        if self._fields:
            return np.stack([self[k].std(x) for k in range(len(self._fields))], axis=1)
        return self._recovered.std(self.domain._as_points("x", x))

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
        fields = [self[k].at(x, normals) for k in range(len(self._fields) or 1)]
        return call_residual("equation", equation, fields[0]._sites, *fields, several=True).T

    def plot(self, **options: Any) -> Any:
        """Draw the solution; see `optinfer.plotting.pde.plot_solution`."""
        from optinfer.plotting.pde import plot_solution

        self._require_one_field(".plot()")
        return plot_solution(self, **options)

    def _require_one_field(self, call: str) -> None:
        if self._fields:
            example = f"solution[{self._fields[0][0]!r}]{call}"
            raise ValueError(f"choose a field of the system first, as in {example}")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_equations": {}}

    def __repr__(self) -> str:
        fields: dict[str, Any] = {"relative error": f"about {self.error:.1e}"}
        fields |= {f"  of {name}": f"about {error:.1e}" for name, _, error in self._fields}
        fields |= {"kernel": self.kernel} if self.cells is None else {"cells": len(self.cells)}
        fields |= {
            "points": ", ".join(f"{len(p)} {name}" for name, p in self.points.items()),
            "iterations": self.iterations,
            "nugget": self.nugget,
            "residual at those points": f"{self.collocation_residual:.1e}",
            "residual at fresh points": f"{self.fresh_residual:.1e}",
        }
        return format_fields(f"PDE solution ({self.method})", fields)
