"""The sets that are sampled: a polytope, cut by an ellipsoid if there is one."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array, as_instance, as_positive, as_shaped
from optinfer._labels import Labels, aligned, labels_of, only_count
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.sampling.flat import Flat, opposite_rows, solve_equalities


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The set ``‖K x − y‖ <= radius``, which is a likelihood region of a linear model.

    If `K` has a null space, the set is an infinite cylinder.

    Parameters
    ----------
    K : array_like, shape (m, d)
        The response matrix, with each row divided by the standard deviation of its datum.
    y : array_like, shape (m,)
        The data, divided likewise.
    radius : float
        The square root of the largest chi-square in the set.

    Examples
    --------
    >>> from optinfer import sampling
    >>> ellipse = sampling.Ellipsoid([[1, 0], [0, 2]], [0, 0], radius=1)
    >>> ellipse.contains([[0.9, 0], [0, 0.9]]).tolist()
    [True, False]
    """

    K: Array
    y: Array
    radius: float
    _labels: Labels = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        y, labels = aligned("y", self.y, labels_of(self.K, 0)), labels_of(self.K, 1)
        K = as_array("K", self.K, ndim=2)
        y = as_shaped("y", y, (len(K),), "one for each row of K")
        radius = as_positive("radius", self.radius)
        vars(self).update(K=K.copy(), y=y.copy(), radius=radius, _labels=labels)

    def contains(self, points: Any) -> Any:
        """Return whether each of the `points` (..., d) lies in the set."""
        points = aligned("points", points, self._labels)
        array = as_shaped("points", points, (..., self.K.shape[1]))
        return np.linalg.norm(array @ self.K.T - self.y, axis=-1) <= self.radius


def as_ellipsoid(value: Ellipsoid) -> Ellipsoid:
    return as_instance("ellipsoid", value, Ellipsoid, "an Ellipsoid")


@dataclass(frozen=True, eq=False)
class Region:
    """The checked set ``A x <= b``, ``‖K x − y‖ <= radius``. `K` has from 0 to d rows.

    `rows` gives each row's index in the user's `A`, as rows that limit nothing are dropped.
    Equalities are not among the rows: they give the `flat`. `labels` name the coordinates, if
    pandas objects did.
    """

    A: Array
    b: Array
    K: Array
    y: Array
    radius: float
    rows: Array
    labels: Labels = None
    flat: Flat | None = None

    @classmethod
    def parse(
        cls, A: Any, b: Any, ellipsoid: Ellipsoid | None = None, A_eq: Any = None, b_eq: Any = None
    ) -> "Region":
        ellipsoid = None if ellipsoid is None else as_ellipsoid(ellipsoid)
        if ellipsoid is not None and A is None and b is None:
            A, b = np.empty((0, ellipsoid.K.shape[1])), np.empty(0)
        columns = getattr(ellipsoid, "_labels", None), labels_of(A, 1), labels_of(A_eq, 1)
        labels = min(filter(None, columns), key=only_count, default=None)
        A, b = _as_rows("", A, b, labels, optional=ellipsoid is not None)
        if A_eq is not None or b_eq is not None:
            A_eq, b_eq = _as_rows("_eq", A_eq, b_eq, labels, optional=True)
            as_shaped("A_eq", A_eq, ("k", A.shape[1]), "to match A", allow_empty=True)
            if (unmet := ~A_eq.any(axis=1) & (b_eq != 0)).any():
                raise ValueError(
                    f"the region is empty: no point meets row {unmet.argmax()} of A_eq"
                )
            A, b = np.vstack([A, A_eq, -A_eq]), np.concatenate([b, b_eq, -b_eq])
        constant = ~A.any(axis=1)
        impossible = (b == -np.inf) | (constant & (b < 0))
        if impossible.any():
            raise ValueError(f"the region is empty: no point meets row {impossible.argmax()} of A")
        rows = np.flatnonzero(~constant & np.isfinite(b))
        A, b = _scaled(A[rows], b[rows])
        return cls(A, b, *_reduce(ellipsoid, A.shape[1]), rows, labels)._with_flat()

    def _with_flat(self) -> "Region":
        """Return the region with its pairs of opposite rows as equalities."""
        if not len(equal := opposite_rows(self.A, self.b)):
            return self
        lower, upper = self.coordinate_bounds()
        with np.errstate(divide="ignore"):
            free = self.radius / np.linalg.norm(self.K, axis=0)
        ranges = np.where(np.isfinite(upper - lower), np.abs(upper - lower), free)
        ranges[np.isinf(ranges)] = 1e3 * ranges[np.isfinite(ranges)].max(initial=0) or 1
        while True:
            flat = solve_equalities(self.A[equal], self.b[equal], ranges)
            slopes, excess = flat.restrict(self.A), flat.excess(self.A, self.b)
            varies = slopes.any(axis=1)
            if (broken := ~varies & (excess > 0)).any():
                row = self.rows[broken.argmax()]
                raise ValueError(f"the region is empty: the equalities contradict row {row} of A")
            # Rows may be opposite on the flat alone.
            more = opposite_rows(*_scaled(slopes[varies], -excess[varies]))
            if not len(more):
                A, b, rows = self.A[varies], self.b[varies], self.rows[varies]
                return replace(self, A=A, b=b, rows=rows, flat=flat)
            equal = np.union1d(equal, np.flatnonzero(varies)[more])

    def within(self, flat: Flat | None) -> "Region":
        """Return the region in the coordinates of `flat`, on which all its rows must vary."""
        if flat is None:
            return self
        ellipsoid = None
        if len(self.K):
            ellipsoid = Ellipsoid(flat.restrict(self.K), self.y - self.K @ flat.origin, self.radius)
        A, b = _scaled(flat.restrict(self.A), self.b - self.A @ flat.origin)
        return Region(A, b, *_reduce(ellipsoid, len(flat.free)), self.rows)

    @property
    def fixed(self) -> tuple[int, ...]:
        """The coordinates that the equalities fix."""
        if self.flat is None:
            return ()
        return tuple(np.flatnonzero(~self.flat.basis.any(axis=1)).tolist())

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


def _as_rows(suffix: str, A: Any, b: Any, labels: Labels, *, optional: bool) -> tuple[Array, Array]:
    A, b = aligned(f"A{suffix}", A, labels, 1), aligned(f"b{suffix}", b, labels_of(A, 0))
    if scipy.sparse.issparse(A):
        require_memory(64.0 * A.shape[0] * A.shape[1], "sampling", "use a smaller polytope")
        A = A.toarray()
    A = as_array(f"A{suffix}", A, ndim=2, allow_empty=optional)
    reason = f"one for each row of A{suffix}"
    b = as_shaped(f"b{suffix}", b, (len(A),), reason, allow_inf=not suffix, allow_empty=optional)
    return A, b


def _scaled(A: Array, b: Array) -> tuple[Array, Array]:
    """Scale each row to a largest entry of 1, so that squares cannot overflow."""
    sizes = np.abs(A).max(axis=1, initial=0)
    return A / sizes[:, None], b / sizes


def _reduce(ellipsoid: Ellipsoid | None, size: int) -> tuple[Array, Array, float]:
    """Return the same ellipsoid with at most `size` rows."""
    if ellipsoid is None:
        return np.empty((0, size)), np.empty(0), np.inf
    K, y, radius = ellipsoid.K, ellipsoid.y, ellipsoid.radius
    as_shaped("the ellipsoid's K", K, ("m", size), "to match A")
    if len(K) <= size:
        return K, y, radius
    triangle = np.asarray(np.linalg.qr(np.column_stack([K, y]), mode="r"))
    least = abs(triangle[size, size])
    if least >= radius:
        raise ValueError(
            f"the region is empty: ‖K x − y‖ is at least {least:.6g} but radius is {radius:.6g}"
        )
    return triangle[:size, :size], triangle[:size, size], float(np.sqrt(radius**2 - least**2))
