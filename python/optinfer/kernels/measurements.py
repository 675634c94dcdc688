"""Linear measurements of a function: values and derivatives at points."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from optinfer import _core
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels.arrays import as_floats

#: A set in the core's form, with its highest order and its least and greatest coordinate.
Prepared: TypeAlias = tuple[_core.kernels.Measurements, tuple[int, float, float]]


def as_points(name: str, value: ArrayLike) -> Array:
    """Return points as rows. A vector is many points on a line."""
    points = as_floats(name, value, (1, 2))
    return points[:, None] if points.ndim == 1 else points


def _repeat(number: float, shape: tuple[int, ...]) -> Array:
    """`numpy.broadcast_to` for a number, in a tenth of its time."""
    return np.ndarray(shape, float, np.float64(number), 0, (0,) * len(shape))


def _coefficients(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return a read-only copy of `value`, broadcast to this shape."""
    if isinstance(value, float) and math.isfinite(value):
        return _repeat(value, shape)
    array = as_floats(name, value).copy()
    array.setflags(write=False)
    try:
        return array if array.shape == shape else np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(
            f"{name} must broadcast to shape {shape}, to match the points; got {array.shape}"
        ) from None


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Measurements:
    """One linear functional at each point: ``u ↦ a u + b·∇u + Σ cₖ ∂ₖ²u + Σ Hₖₗ ∂ₖ∂ₗu``.

    Coefficients broadcast over the points. With none given, these are point values. Join sets of
    different kinds with `concatenate`, and take rows by indexing.

    Parameters
    ----------
    points : array_like, shape (n, d) or (n,)
    value : array_like, shape (n,), optional
        The coefficient ``a`` of the value.
    gradient : array_like, shape (n, d), optional
        The direction ``b`` of a first derivative.
    laplacian : array_like, shape (n,), optional
        The coefficient of the Laplacian.
    second : array_like, shape (n, d), optional
        The coefficients ``c`` of the unmixed second derivatives.
    hessian : array_like, shape (n, d, d), optional
        The coefficients ``H`` of all second derivatives.

    Examples
    --------
    This is the covariance of the slope at 0 with the values at 0 and at 1.

    >>> from optinfer import kernels
    >>> slope = Measurements([0.0], gradient=1.0)
    >>> abs(kernels.Gaussian()(slope, [0.0, 1.0])).round(3).tolist()
    [[0.0, 0.607]]
    """

    points: Array
    value: Array
    gradient: Array | None
    second: Array | None
    #: The symmetric part of ``H`` below the diagonal, row by row.
    mixed: Array | None

    def __init__(
        self,
        points: ArrayLike,
        *,
        value: ArrayLike | None = None,
        gradient: ArrayLike | None = None,
        laplacian: ArrayLike | None = None,
        second: ArrayLike | None = None,
        hessian: ArrayLike | None = None,
    ) -> None:
        points = as_points("points", points).copy()
        n, d = points.shape
        if value is None:
            value = float(gradient is laplacian is second is hessian is None)
        unmixed, mixed = [], None
        if laplacian is not None:
            unmixed.append(_coefficients("laplacian", laplacian, (n,))[:, None].repeat(d, axis=1))
        if second is not None:
            unmixed.append(_coefficients("second", second, (n, d)))
        if hessian is not None:
            job = f"a hessian at {n} points in {d} dimensions"
            advice = "give laplacian or second, which have no mixed terms"
            require_memory(16 * n * d**2, job, advice)
            hessian = _coefficients("hessian", hessian, (n, d, d))
            unmixed.append(np.einsum("nkk->nk", hessian))
            rows, columns = np.tril_indices(d, -1)
            mixed = (hessian[:, rows, columns] + hessian[:, columns, rows]) / 2
        self._set(
            points,
            _coefficients("value", value, (n,)),
            None if gradient is None else _coefficients("gradient", gradient, (n, d)),
            sum(unmixed[1:], unmixed[0]) if unmixed else None,
            mixed,
        )

    def _set(self, *arrays: Array | None) -> "Measurements":
        """Take the fields in their order, without checks. Those that are left out are None."""
        vars(self).update(itertools.zip_longest(self.__dataclass_fields__, arrays))
        return self

    def _arrays(self) -> list[Any]:
        return [self.points, self.value, self.gradient, self.second, self.mixed]

    @classmethod
    def concatenate(cls, sets: Sequence["Measurements"]) -> "Measurements":
        """Return the rows of several sets as one."""
        if len(dimensions := {part.dimension for part in sets}) != 1:
            raise ValueError(f"sets must share one dimension; got {sorted(dimensions)}")

        def join(arrays: Sequence[Any]) -> Any:
            shape = next((array.shape[1:] for array in arrays if array is not None), None)
            if shape is None:
                return None
            pairs = zip(arrays, sets, strict=True)
            return np.concatenate(
                [np.zeros((len(s), *shape)) if a is None else a for a, s in pairs]
            )

        return object.__new__(cls)._set(*map(join, zip(*(s._arrays() for s in sets), strict=True)))

    def __getitem__(self, rows: slice | Array) -> "Measurements":
        if (selected := self.value[rows]).ndim != 1 or not len(selected):
            raise ValueError(
                f"rows must be a slice or an array that takes at least one; got {rows}"
            )
        arrays = [None if array is None else array[rows] for array in self._arrays()]
        return object.__new__(type(self))._set(*arrays)

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"Measurements({len(self)} of order {self.orders.max()} in {self.dimension}-D)"

    @property
    def dimension(self) -> int:
        """The number of coordinates of a point."""
        return int(self.points.shape[1])

    @property
    def orders(self) -> Array:
        """The highest order of derivative taken along each coordinate."""
        orders = np.zeros(self.dimension, dtype=int)
        if self.gradient is not None:
            orders[self.gradient.any(axis=0)] = 1
        if self.second is not None:
            orders[self.second.any(axis=0)] = 2
        if self.mixed is not None:
            for axis in np.tril_indices(self.dimension, -1):
                orders[axis[self.mixed.any(axis=0)]] = 2
        return orders

    def _prepare(self) -> Prepared:
        form = _core.kernels.Measurements(*self._arrays())
        return form, form.survey()


class KeptPoints(Measurements):
    """Points that many calls will read, checked and converted once. They must never change."""

    def __init__(self, points: Array) -> None:
        self._set(points, _repeat(1.0, points.shape[:1]))
        self._prepared = super()._prepare()

    def _prepare(self) -> Prepared:
        return self._prepared

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.points,)


def shared_dimension(names: str, first: Measurements, second: Measurements) -> int:
    if first.dimension != second.dimension:
        got = f"{first.dimension} and {second.dimension}"
        raise ValueError(f"{names} must have the same dimension; got {got}")
    return first.dimension


def as_measurements(name: str, value: "ArrayLike | Measurements") -> Measurements:
    """Return `value`, or the point values at it."""
    if isinstance(value, Measurements):
        return value
    points = as_points(name, value)
    return object.__new__(Measurements)._set(points, _repeat(1.0, points.shape[:1]))
