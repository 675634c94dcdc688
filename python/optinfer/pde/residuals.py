"""Calling users' residuals, for both solvers."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from optinfer._typing import Array
from optinfer.pde.fields import Field, Sites

Residual: TypeAlias = Callable[..., Any]
#: The components of what a residual reads, by the number of the field and a name such as "dt".
State: TypeAlias = dict[tuple[int, str], Array]

# Relative step of the forward differences. Their error slows Newton's method by this factor and
# does not enter the equations that the solution meets.
DIFFERENCE_STEP = 1e-6


class Condition:
    """A user's residual. A first call, at some `sites`, shows what it reads."""

    #: Whether it may return a list of equations.
    several = True

    def __init__(
        self, name: str, part: str, residual: Residual, sites: Sites, n_fields: int = 1
    ) -> None:
        self.name, self.part, self.residual, self.n_fields = name, part, residual, n_fields
        reads: State = {}
        outputs = self.call(sites, lambda f, key: reads.setdefault((f, key), sites.zeros(key)))
        if not reads:
            raise ValueError(f"{name} does not use u; a condition u = g is written u.value - g(x)")
        self.reads, self.n_outputs = sorted(reads), len(outputs)

    def __call__(self, sites: Sites, state: State) -> Array:
        def lookup(f: int, key: str) -> Array:
            if (f, key) not in state:
                raise ValueError(f"{self.name} must read u.{key} on every call or on none")
            return state[f, key]

        return self.call(sites, lookup)

    def call(self, sites: Sites, lookup: Callable[[int, str], Array]) -> Array:
        """Return a row for each output, where `lookup` gives the components of the fields."""
        fields = [Field(sites, functools.partial(lookup, f)) for f in range(self.n_fields)]
        outputs = call_residual(self.name, self.residual, sites, *fields, several=self.several)
        return outputs if outputs.ndim == 2 else outputs[None]


def rms(values: Array) -> float:
    """Return the root mean square, also where squares would overflow."""
    largest = float(np.abs(values).max())
    if not 0 < largest < np.inf:
        return largest
    scaled = values / largest
    return largest * math.sqrt(np.vdot(scaled, scaled) / scaled.size)


def call_residual(
    name: str, residual: Residual, sites: Sites, *fields: Field, several: bool = False
) -> Array:
    """Return a user's residual, checked for shape but not for NaN: a line search may meet those.

    If there may be `several`, a list of equations gives a row for each.
    """
    with np.errstate(all="ignore"):
        returned = residual(sites.points, *fields)
    listed = isinstance(returned, list | tuple) or np.shape(returned)[1:] == (len(sites),)
    if several and listed and len(returned) and np.ndim(returned[0]):
        return np.array([_as_residual(name, equation, sites) for equation in returned])
    return _as_residual(name, returned, sites)


def _as_residual(name: str, returned: Any, sites: Sites) -> Array:
    values = np.asarray(returned)
    if values.shape != (len(sites),) or values.dtype.kind not in "iuf":
        raise ValueError(
            f"{name} must return one real number for each point, of shape ({len(sites)},); got "
            f"{values.dtype} of shape {values.shape}. A coordinate is x[:, 0], not x[0] or x"
        )
    return values.astype(float)


def require_finite(name: str, sites: Sites, values: Array, *, derivative: bool = False) -> None:
    """Name the first point at which a residual, or its derivative, is not finite."""
    if not (finite := np.isfinite(values)).all():
        point = sites.points[np.argmin(np.atleast_2d(finite).all(axis=0))]
        problem = "is not finite at the start; check it, or give a guess"
        if derivative:
            problem = "has no finite derivative; give a guess away from there"
        raise ValueError(f"{name}, at the point {point}, {problem}")


def natural_size(excess: Callable[[float], float]) -> float:
    """Return a size of u at which its terms match the sources, for a start from zero.

    `excess` gives the ratio of the sources to the terms, for a size.
    """
    size = 1.0
    for _ in range(30):
        if 1e-3 < (ratio := excess(size)) < 1e3:
            break
        size *= math.sqrt(ratio) if ratio > 0 else 1e-6
    return size
