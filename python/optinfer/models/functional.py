"""Quantities of interest: linear or nonlinear functions of the parameters."""

import copy
import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.models.callables import BatchFunction, UserFunction
from optinfer.models.space import ParameterSpace


@dataclass(frozen=True)
class Functional:
    """A nonlinear function of the parameters, with what makes it faster to work with.

    Wherever this is accepted, so is a plain callable.

    Parameters
    ----------
    function : callable
        Maps parameters (p,) to a number or to a vector (k,).
    jacobian : callable, optional
        Its derivatives, (p,) or (k, p). By default they are finite differences.
    vectorized : bool
        Whether both take a batch (n, p) and return one result for each row.
    """

    function: UserFunction
    _: KW_ONLY
    jacobian: UserFunction | None = None
    vectorized: bool = False


class Quantity:
    """A user's `h` (a vector, a matrix, a callable or a `Functional`), checked against a space.

    Attributes
    ----------
    matrix : ndarray (k, p) or None
        None if the quantity is nonlinear.
    size : int
        The number of components, k.
    scalar : bool
        Whether the user gave one number rather than a vector of them.
    """

    def __init__(
        self, h: Any, space: ParameterSpace, *, name: str = "h", guess: Array | None = None
    ) -> None:
        self.matrix: Array | None = None
        self.source, self._components = h, slice(None)
        if callable(h):
            h = Functional(h)
        if isinstance(h, Functional):
            self._function = BatchFunction(
                name, h.function, space, jacobian=h.jacobian, vectorized=h.vectorized, guess=guess
            )
            self.size, self.scalar = self._function.size, self._function.shape == ()
            return
        if scipy.sparse.issparse(h):
            job = f"{name} of shape {h.shape}"
            require_memory(16.0 * math.prod(h.shape), job, "pass fewer rows at a time")
        weights = as_array(name, h.toarray() if scipy.sparse.issparse(h) else h, ndim=(0, 1, 2))
        self.matrix = np.array(weights, ndmin=2)
        if self.matrix.shape[1] != space.size:
            p = space.size
            raise ValueError(
                f"{name} must be a callable or have shape ({p},) or (k, {p}); got {weights.shape}"
            )
        self.size, self.scalar = len(self.matrix), weights.ndim < 2

    def __call__(self, x: Array) -> Array:
        """Return the values (n, k) at the points (n, p), with NaN where a callable fails."""
        if self.matrix is not None:
            return np.asarray(x @ self.matrix.T)
        return self._function(x)[:, self._components]

    def jacobian(self, x: Array, spread: Array | None = None) -> Array:
        """Return the derivatives (n, k, p). `spread` is each parameter's uncertainty."""
        if self.matrix is not None:
            return np.broadcast_to(self.matrix, (len(x), *self.matrix.shape))
        return self._function.jacobian(x, self._function(x), spread)[:, self._components]

    def component(self, index: int) -> "Quantity":
        """Return one component as a scalar quantity."""
        if self.size == 1:
            return self
        part = copy.copy(self)
        part.size, part.scalar, part._components = 1, True, slice(index, index + 1)
        if self.matrix is not None:
            part.matrix = self.matrix[index : index + 1]
        return part

    def check_jacobian(self, x: Array) -> None:
        if self.matrix is None:
            self._function.check_jacobian(x)

    def failure(self, x: Array) -> str | None:
        """Say how a callable fails at the point `x`, if it does."""
        return self._function.failure(x) if self.matrix is None else None
