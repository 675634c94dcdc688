"""The kernels that sums and products are built from.

``r`` is the distance after each coordinate is divided by its length scale. `length_scale` is one
number or one for each coordinate read, and `dims` names the columns that a kernel reads.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from optinfer import _core
from optinfer._checks import all_positive, as_array, as_count, as_positive, as_real
from optinfer._labels import aligned, labels_of
from optinfer._resources import resolve_workers
from optinfer._typing import Array
from optinfer.kernels.arrays import as_floats
from optinfer.kernels.base import Family, Inputs, Kernel, compile_node
from optinfer.kernels.measurements import Measurements, as_measurements, as_points

LengthScale = float | Sequence[float] | Array


def spreads(columns: Array) -> Array:
    """Return the standard deviation of each column, and one for a constant column."""
    ranges = np.ptp(columns, axis=0)
    unit = np.where(ranges > 0, ranges, 1.0)
    return np.where(ranges > 0, unit * np.std(columns / unit, axis=0), 1.0)


@dataclass(frozen=True, repr=False)
class _Leaf(Kernel):
    dims: int | Sequence[int] | None = field(default=None, kw_only=True)
    _family: ClassVar[_core.kernels.Family]

    def __post_init__(self) -> None:
        if self.dims is not None:
            dims = tuple(as_count("dims", k, minimum=0) for k in np.atleast_1d(self.dims))
            if not dims or len(set(dims)) < len(dims):
                raise ValueError(f"dims must name at least one column, each once; got {dims}")
            object.__setattr__(self, "dims", dims)

    def __repr__(self) -> str:
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if not f.kw_only}
        if self.dims is not None:
            values["dims"] = self.dims
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in values.items())})"

    @property
    def smoothness(self) -> float:
        """The highest order of derivative that can be measured."""
        return math.inf

    def _columns(self, dimension: int) -> list[int]:
        if self.dims is None:
            return list(range(dimension))
        columns = list(vars(self)["dims"])
        if max(columns) >= dimension:
            raise ValueError(f"{self} reads column {max(columns)}, but points have {dimension}")
        return columns

    def _check(self, measurements: Measurements, order: int, least: float, most: float) -> None:
        if order > self.smoothness:
            order = measurements.orders[self._columns(measurements.dimension)].max()
        if order > self.smoothness:
            raise ValueError(
                f"{self} is too rough for derivatives of order {order}; "
                f"use Matern(nu={order + 0.5}) or a smoother kernel"
            )


@dataclass(frozen=True, repr=False)
class _Scaled(_Leaf):
    """A leaf whose subclass declares `length_scale`, after its own arguments."""

    def __post_init__(self) -> None:
        super().__post_init__()
        given = vars(self)["length_scale"]
        if type(given) is float and 0 < given < math.inf:
            return
        scales = all_positive("length_scale", as_array("length_scale", given, ndim=(0, 1)))
        vars(self)["length_scale"] = tuple(scales.tolist()) if scales.ndim else float(scales)

    def _check(self, measurements: Measurements, order: int, least: float, most: float) -> None:
        super()._check(measurements, order, least, most)
        largest, limit = max(most, -least), self._largest_coordinate()
        if largest / limit > min(self._own_parameters()):
            reach = np.abs(measurements.points).max(axis=0) / limit
            if (reach > self._scales(measurements.dimension)).any():
                raise ValueError(f"{self} overflows at coordinates as large as {largest:g}")

    def _largest_coordinate(self) -> float:
        """Return it in length scales. Fourth powers of distances occur."""
        return 1e70

    def _shape_and_offset(self) -> tuple[float, float]:
        return 1.0, 0.0

    def _compile(self, dimension: int) -> _core.kernels.Kernel:
        columns, scales = self._columns(dimension), self._own_parameters()
        if len(scales) not in (1, len(columns)):
            raise ValueError(f"{self} has {len(scales)} length scales for {len(columns)} columns")
        shape, offset = self._shape_and_offset()
        return _core.kernels.Kernel(self._family, shape, offset, columns, scales, [])

    def _scales(self, dimension: int) -> Array:
        scales = np.full(dimension, np.inf)
        scales[self._columns(dimension)] = self._own_parameters()
        return scales

    def _own_parameters(self) -> tuple[float, ...]:
        scales = vars(self)["length_scale"]
        return scales if isinstance(scales, tuple) else (scales,)

    def _suggested_parameters(self, points: Array) -> Array:
        columns = points[:, self._columns(points.shape[1])]
        scales = spreads(columns if isinstance(self, Radial) else np.r_[columns, -columns])
        if len(self._own_parameters()) > 1:
            return np.asarray(scales * math.sqrt(len(scales)))
        varying = np.ptp(columns, axis=0) > 0
        return np.array([math.hypot(*scales[varying]) or 1.0])

    def _replace_parameters(self, values: Iterator[float]) -> Self:
        old = vars(self)["length_scale"]
        new = next(values) if isinstance(old, float) else tuple(next(values) for _ in old)
        return type(self)(**{**vars(self), "length_scale": new})


class Radial(_Scaled):
    """A kernel that depends on the distance r alone, and is one at distance zero.

    The distance is taken once each coordinate is divided by its `length_scale`, which is one number
    or one for each coordinate. `dims` names the columns that are read; the default is all.

    Examples
    --------
    >>> isinstance(Matern(1.5), Radial), Matern(1.5).diagonal([0.0, 7.0]).tolist()
    (True, [1.0, 1.0])
    """

    @property
    def _isotropic(self) -> bool:
        """Whether it depends on the plain distance in all coordinates."""
        return len(self._own_parameters()) == 1 and self.dims is None

    def diagonal(self, X: Inputs, *, workers: int | None = None) -> Array:
        """Return the diagonal of the Gram matrix of `X`: the prior variances."""
        rows = as_measurements("X", X)
        if not rows.gradient is rows.second is None:
            return super().diagonal(rows, workers=workers)
        self._compile_for(rows)
        resolve_workers(workers)
        return rows.value**2

    def from_squared_distances(self, squares: ArrayLike, *, workers: int | None = None) -> Array:
        """Return the kernel's values at unscaled squared distances. It needs one length scale.

        For wide inputs this makes a search over length scales cheap: see `squared_distances`.
        """
        if not self._isotropic:
            raise ValueError(f"distances determine only a kernel with one length scale; got {self}")
        out = as_floats("squares", squares).copy()
        _core.kernels.apply_profile(self._compile(1), out.reshape(-1), resolve_workers(workers))
        return out


@dataclass(frozen=True, repr=False)
class Gaussian(Radial):
    """The kernel ``exp(−r²/2)``, for very smooth functions. See `Radial` for r and the arguments.

    Examples
    --------
    >>> Gaussian(length_scale=2.0)([0.0], [0.0, 2.0]).round(3).tolist()
    [[1.0, 0.607]]
    """

    length_scale: LengthScale = 1.0
    _family = Family.GAUSSIAN


@dataclass(frozen=True, repr=False)
class Matern(Radial):
    """The Matérn kernel ``2^(1−ν) t^ν K_ν(t) / Γ(ν)``, with ``t = √(2ν) r``.

    The smoothness `nu` is 0.5, 1.5, 2.5, 3.5 or 4.5. See `Radial` for r and the other arguments.

    Derivatives of order below ν can be measured.

    Examples
    --------
    >>> Matern(0.5, length_scale=2.0)([0.0], [0.0, 2.0]).round(3).tolist()  # exp(−r)
    [[1.0, 0.368]]
    """

    nu: float = 2.5
    length_scale: LengthScale = 1.0
    _family = Family.MATERN

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "nu", as_real("nu", self.nu))
        if self.nu not in (0.5, 1.5, 2.5, 3.5, 4.5):
            raise ValueError(f"nu must be 0.5, 1.5, 2.5, 3.5 or 4.5; got {self.nu}")

    @property
    def smoothness(self) -> float:
        return math.floor(self.nu)

    def _shape_and_offset(self) -> tuple[float, float]:
        return self.nu, 0.0


@dataclass(frozen=True, repr=False)
class RationalQuadratic(Radial):
    """The kernel ``(1 + r²/(2α))^(−α)``, a mixture of Gaussian kernels of all length scales.

    See `Radial` for r and the other arguments.

    Examples
    --------
    >>> RationalQuadratic(alpha=0.5)([0.0], [0.0, 1.0]).round(3).tolist()
    [[1.0, 0.707]]
    """

    alpha: float = 1.0
    length_scale: LengthScale = 1.0
    _family = Family.RATIONAL_QUADRATIC

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "alpha", as_positive("alpha", self.alpha))

    def _shape_and_offset(self) -> tuple[float, float]:
        return self.alpha, 0.0


@dataclass(frozen=True, repr=False)
class InverseMultiquadric(Radial):
    """The kernel ``(1 + r²)^(−1/2)``. See `Radial` for r and the arguments.

    Examples
    --------
    >>> InverseMultiquadric()([0.0], [0.0, 0.75]).round(3).tolist()
    [[1.0, 0.8]]
    """

    length_scale: LengthScale = 1.0
    _family = Family.RATIONAL_QUADRATIC

    def _shape_and_offset(self) -> tuple[float, float]:
        return 0.5, 0.0


@dataclass(frozen=True, repr=False)
class Linear(_Scaled):
    """The kernel ``x·y``, after each coordinate is divided by its length scale.

    Examples
    --------
    >>> Linear()([[1.0, 2.0]], [[3.0, 4.0]]).tolist()
    [[11.0]]
    """

    length_scale: LengthScale = 1.0
    _family = Family.POLYNOMIAL


@dataclass(frozen=True, repr=False)
class Polynomial(_Scaled):
    """The kernel ``(offset + x·y)^degree``, with each coordinate divided by its length scale.

    Examples
    --------
    >>> Polynomial(degree=2, offset=1.0)([2.0], [3.0]).tolist()
    [[49.0]]
    """

    degree: int = 2
    offset: float = 1.0
    length_scale: LengthScale = 1.0
    _family = Family.POLYNOMIAL

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "degree", as_count("degree", self.degree))
        object.__setattr__(self, "offset", as_positive("offset", self.offset, allow_zero=True))

    def _shape_and_offset(self) -> tuple[float, float]:
        return self.degree, self.offset

    def _largest_coordinate(self) -> float:
        return math.pow(10, 140 / max(self.degree, 2))


@dataclass(frozen=True, repr=False)
class _Wiener(_Leaf):
    origin: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "origin", as_real("origin", self.origin))

    def _check(self, measurements: Measurements, order: int, least: float, most: float) -> None:
        super()._check(measurements, order, least, most)
        if least < self.origin:
            least = measurements.points[:, self._columns(measurements.dimension)].min()
        if least < self.origin:
            raise ValueError(f"{self} is defined from its origin on; got a point at {least}")

    def _compile(self, dimension: int) -> _core.kernels.Kernel:
        factors = [
            _core.kernels.Kernel(self._family, 1.0, self.origin, [k], [1.0], [])
            for k in self._columns(dimension)
        ]
        return compile_node(Family.PRODUCT, factors) if factors[1:] else factors[0]


class Brownian(_Wiener):
    """The covariance of Brownian motion, ``min(x, y) − origin``.

    In several dimensions it is the product over the coordinates, which gives a Brownian sheet.

    Examples
    --------
    >>> Brownian()([1.0, 3.0]).tolist()
    [[1.0, 1.0], [1.0, 3.0]]
    """

    _family = Family.BROWNIAN
    smoothness = 0


class IntegratedBrownian(_Wiener):
    """``m² (3M − m) / 6``, where m and M are the lesser and greater of x and y, less `origin`.

    It is the covariance of the integral of Brownian motion; in several dimensions, the product.

    Examples
    --------
    >>> IntegratedBrownian().diagonal([3.0]).round(6).tolist()  # the variance is t³/3
    [9.0]
    """

    _family = Family.INTEGRATED_BROWNIAN
    smoothness = 1


@dataclass(frozen=True, repr=False)
class _SquaredDistance(_Scaled):
    length_scale: LengthScale = 1.0
    _family = Family.SQUARED_DISTANCE


def squared_distances(
    X: ArrayLike, Y: ArrayLike | None = None, *, workers: int | None = None
) -> Array:
    """Return the squared Euclidean distances between rows, accurate also for close points.

    Examples
    --------
    >>> squared_distances([[0.0, 0.0]], [[3.0, 4.0], [0.0, 1.0]]).tolist()
    [[25.0, 1.0]]
    """
    other = None if Y is None else as_points("Y", aligned("Y", Y, labels_of(X, 1), 1))
    return _SquaredDistance()(as_points("X", X), other, workers=workers)
