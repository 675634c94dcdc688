"""The sets that are sampled: a polytope, cut by an ellipsoid if there is one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array, as_positive
from optinfer._resources import require_memory
from optinfer._typing import Array


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The set ``‖K x − y‖ <= radius``: a likelihood region of a linear model with unit noise.

    It is a cylinder if `K` has a null space.

    Parameters
    ----------
    K : array_like, shape (m, d)
    y : array_like, shape (m,)
    radius : float
    """

    K: Array
    y: Array
    radius: float

    def __post_init__(self) -> None:
        K, y = as_array("K", self.K, ndim=2), as_array("y", self.y, ndim=1)
        if len(y) != len(K):
            raise ValueError(f"y must have shape ({len(K)},), one for each row of K; got {y.shape}")
        object.__setattr__(self, "K", K.copy())
        object.__setattr__(self, "y", y.copy())
        object.__setattr__(self, "radius", as_positive("radius", self.radius))

    def contains(self, points: Any) -> Any:
        """Say whether each point, along the last axis, lies in the set."""
        array = as_array("points", points)
        if array.shape[-1:] != self.K.shape[1:]:
            raise ValueError(f"points must have shape (..., {self.K.shape[1]}); got {array.shape}")
        return np.linalg.norm(array @ self.K.T - self.y, axis=-1) <= self.radius


def as_ellipsoid(value: Any) -> Ellipsoid:
    if not isinstance(value, Ellipsoid):
        raise TypeError(f"ellipsoid must be an Ellipsoid; got {type(value).__name__}")
    return value


@dataclass(frozen=True, eq=False)
class Region:
    """The checked set ``A x <= b``, ``‖K x − y‖ <= radius``. `K` has from 0 to d rows.

    `rows` gives each row's index in the user's `A`, as rows that limit nothing are dropped.
    """

    A: Array
    b: Array
    K: Array
    y: Array
    radius: float
    rows: Array

    @classmethod
    def parse(cls, A: Any, b: Any, ellipsoid: Ellipsoid | None = None) -> "Region":
        ellipsoid = None if ellipsoid is None else as_ellipsoid(ellipsoid)
        if ellipsoid is not None and A is None and b is None:
            A, b = np.empty((0, ellipsoid.K.shape[1])), np.empty(0)
        if scipy.sparse.issparse(A):
            require_memory(64.0 * A.shape[0] * A.shape[1], "sampling", "use a smaller polytope")
            A = A.toarray()
        optional = ellipsoid is not None
        A = as_array("A", A, ndim=2, allow_empty=optional)
        b = as_array("b", b, ndim=1, allow_inf=True, allow_empty=optional)
        if len(b) != len(A):
            raise ValueError(f"b must have shape ({len(A)},), one for each row of A; got {b.shape}")
        constant = ~A.any(axis=1)
        impossible = (b == -np.inf) | (constant & (b < 0))
        if impossible.any():
            raise ValueError(f"the region is empty: no point meets row {impossible.argmax()} of A")
        rows = np.flatnonzero(~constant & np.isfinite(b))
        # Rows of equal size keep squares from overflowing.
        sizes = np.abs(A[rows]).max(axis=1, initial=0)
        return cls(A[rows] / sizes[:, None], b[rows] / sizes, *_reduce(ellipsoid, A.shape[1]), rows)

    @property
    def size(self) -> int:
        return int(self.A.shape[1])

    def coordinate_bounds(self) -> tuple[Array, Array]:
        """Return the lower and upper bounds that the rows with one non-zero entry set."""
        single = np.count_nonzero(self.A, axis=1) == 1
        A, b = self.A[single], self.b[single, None]
        # Rows are scaled, so these entries are ±1.
        lower = np.where(A < 0, -b, -np.inf).max(axis=0, initial=-np.inf)
        return lower, np.where(A > 0, b, np.inf).min(axis=0, initial=np.inf)

    def slacks(self, x: Array) -> Array:
        """Return ``b − A x`` and then, if there is an ellipsoid, ``radius² − ‖K x − y‖²``."""
        linear = self.b - x @ self.A.T
        if not len(self.K):
            return np.asarray(linear)
        quadratic = self.radius**2 - np.sum((x @ self.K.T - self.y) ** 2, axis=-1, keepdims=True)
        return np.concatenate([linear, quadratic], axis=-1)

    def rounding_errors(self, x: Array) -> Array:
        """Return the size of the rounding error in each of the slacks."""
        sizes = np.abs(self.b) + np.abs(x) @ np.abs(self.A).T
        if len(self.K):
            terms = np.abs(self.y) + np.abs(x) @ np.abs(self.K).T
            residual = np.abs(x @ self.K.T - self.y)
            quadratic = self.radius**2 + np.sum(terms * residual, axis=-1, keepdims=True)
            sizes = np.concatenate([sizes, quadratic], axis=-1)
        return np.asarray(np.finfo(float).eps * sizes)


def _reduce(ellipsoid: Ellipsoid | None, size: int) -> tuple[Array, Array, float]:
    """Return the same ellipsoid with at most `size` rows."""
    if ellipsoid is None:
        return np.empty((0, size)), np.empty(0), np.inf
    K, y, radius = ellipsoid.K, ellipsoid.y, ellipsoid.radius
    if K.shape[1] != size:
        raise ValueError(f"the ellipsoid's K must have {size} columns, as A has; got {K.shape}")
    if len(K) <= size:
        return K, y, radius
    triangle = np.asarray(np.linalg.qr(np.column_stack([K, y]), mode="r"))
    least = abs(triangle[size, size])
    if least >= radius:
        raise ValueError(
            f"the region is empty: ‖K x − y‖ is at least {least:.6g} but radius is {radius:.6g}"
        )
    return triangle[:size, :size], triangle[:size, size], float(np.sqrt(radius**2 - least**2))
