"""What every kernel can do, and their sums and products."""

import abc
import dataclasses
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from optinfer import _core
from optinfer._checks import as_array, as_choice, as_positive
from optinfer._resources import require_memory, resolve_workers
from optinfer._typing import Array
from optinfer.kernels.measurements import Measurements, as_measurements

Inputs: TypeAlias = "ArrayLike | Measurements"
Family = _core.kernels.Family

_KINDS: dict[str, type["Kernel"]] = {}


@dataclass(frozen=True)
class Kernel(abc.ABC):
    """A covariance function. Kernels are immutable, and add and multiply with ``+`` and ``*``.

    Wherever points of shape (n, d) are taken, so are a vector of n points on a line and
    `Measurements`.
    """

    # NumPy scalars then leave `number * kernel` to us.
    __array_ufunc__ = None

    def __init_subclass__(cls) -> None:
        _KINDS[cls.__name__] = cls

    def __call__(
        self, X: Inputs, Y: "Inputs | None" = None, *, workers: int | None = None
    ) -> Array:
        """Return the Gram matrix of `X` with `Y`, or with itself, of shape (len(X), len(Y))."""
        rows = as_measurements("X", X)
        columns = rows if Y is None else as_measurements("Y", Y)
        kernel = self._compile_for(rows, columns)
        shape = len(rows), len(columns)
        advice = "use Kernel.apply or SparseCholesky, or fewer points"
        require_memory(8 * shape[0] * shape[1], f"a {shape[0]} x {shape[1]} Gram matrix", advice)
        out = _aligned_empty(shape)
        # The core is column-major, so it fills the transpose.
        other = None if Y is None else rows._compile()
        _core.kernels.gram(kernel, columns._compile(), other, out.T, resolve_workers(workers))
        return out

    def diagonal(self, X: Inputs, *, workers: int | None = None) -> Array:
        """Return the diagonal of the Gram matrix of `X`: the prior variances."""
        rows = as_measurements("X", X)
        kernel = self._compile_for(rows)
        return _core.kernels.gram_diagonal(kernel, rows._compile(), resolve_workers(workers))

    def apply(
        self, X: Inputs, Y: Inputs, weights: ArrayLike, *, workers: int | None = None
    ) -> Array:
        """Return ``kernel(X, Y) @ weights`` without holding the matrix."""
        rows, columns = as_measurements("X", X), as_measurements("Y", Y)
        weights = as_array("weights", weights, ndim=(1, 2))
        if len(weights) != len(columns):
            raise ValueError(f"weights must have {len(columns)} rows; got shape {weights.shape}")
        product = _core.kernels.gram_times(
            self._compile_for(rows, columns),
            rows._compile(),
            columns._compile(),
            weights.reshape(len(weights), -1),
            resolve_workers(workers),
        )
        return product.reshape(len(rows), *weights.shape[1:])

    def apply_gradient(
        self, X: ArrayLike, Y: Inputs, weights: ArrayLike, *, workers: int | None = None
    ) -> Array:
        """Return the gradient of ``x ↦ kernel(x, Y) @ weights`` at each point of `X`, as rows."""
        rows, columns = Measurements(X, gradient=1.0), as_measurements("Y", Y)
        weights = as_array("weights", weights, ndim=1)
        if len(weights) != len(columns):
            raise ValueError(f"weights must have {len(columns)} rows; got shape {weights.shape}")
        kernel, threads = self._compile_for(rows, columns), resolve_workers(workers)
        return _core.kernels.point_gradient(
            kernel, rows.points, columns._compile(), weights, threads
        )

    @property
    def parameters(self) -> Array:
        """The positive numbers that tuning adjusts: constants and length scales, left to right."""
        return np.concatenate([np.empty(0), *(leaf._own_parameters() for leaf in self._leaves())])

    def with_parameters(self, parameters: ArrayLike) -> Self:
        """Return this kernel with other `parameters`."""
        values = as_array("parameters", parameters, ndim=1, allow_empty=True)
        if len(values) != len(self.parameters):
            raise ValueError(f"{self} has {len(self.parameters)} parameters; got {len(values)}")
        return self._replace_parameters(iter(values.tolist()))

    def to_dict(self) -> dict[str, Any]:
        """Return a description that JSON can hold and `from_dict` reads."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if "parts" in fields:
            fields["parts"] = [part.to_dict() for part in fields["parts"]]
        return {"kind": type(self).__name__, **fields}

    @staticmethod
    def from_dict(description: dict[str, Any]) -> "Kernel":
        """Return the kernel that `to_dict` described."""
        fields = dict(description)
        kind = _KINDS[as_choice("kind", fields.pop("kind", None), _KINDS)]
        if "parts" in fields:
            fields["parts"] = tuple(map(Kernel.from_dict, fields["parts"]))
        return kind(**fields)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return Sum._of(self, other)

    def __radd__(self, other: float) -> "Kernel":
        return Sum._of(other, self) if other != 0 else self

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product._of(self, other)

    def __rmul__(self, other: float) -> "Kernel":
        return Product._of(other, self)

    def _compile_for(self, *sets: Measurements) -> _core.kernels.Kernel:
        """Check that this kernel can take these measurements, and return its form in the core."""
        if len({part.dimension for part in sets}) > 1:
            got = " and ".join(str(part.dimension) for part in sets)
            raise ValueError(f"both sets of points must have the same dimension; got {got}")
        for part in {id(part): part for part in sets}.values():
            for leaf in self._leaves():
                leaf._check(part)
        return self._compile(sets[0].dimension)

    @abc.abstractmethod
    def _compile(self, dimension: int) -> _core.kernels.Kernel: ...

    def _check(self, measurements: Measurements) -> None:
        return

    def _leaves(self) -> Iterator["Kernel"]:
        yield self

    def _scales(self, dimension: int) -> Array:
        """Return a leaf's length scale in each coordinate; infinite where it has none."""
        return np.full(dimension, np.inf)

    def _own_parameters(self) -> Array:
        return np.empty(0)

    def _suggested_parameters(self, points: Array) -> Array:
        return self._own_parameters()

    def _replace_parameters(self, values: Iterator[float]) -> Self:
        return self


def _aligned_empty(shape: tuple[int, int]) -> Array:
    """Return a matrix that starts on a cache line, so that the core can write whole lines."""
    memory = np.empty(shape[0] * shape[1] + 8)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + len(memory) - 8].reshape(shape)


def as_kernel(name: str, value: Any) -> Kernel:
    if not isinstance(value, Kernel):
        raise TypeError(f"{name} must be a kernel of optinfer.kernels; got {value!r}")
    return value


def compile_node(
    family: _core.kernels.Family, parts: Sequence[_core.kernels.Kernel] = (), shape: float = 1.0
) -> _core.kernels.Kernel:
    return _core.kernels.Kernel(family, shape, 0.0, [], np.empty(0), parts)


@dataclass(frozen=True)
class Constant(Kernel):
    """``k(x, y) = value``. A number in a sum or a product becomes one."""

    value: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", as_positive("a kernel's constant", self.value))

    def _compile(self, dimension: int) -> _core.kernels.Kernel:
        return compile_node(Family.CONSTANT, shape=self.value)

    def _own_parameters(self) -> Array:
        return np.array([self.value])

    def _replace_parameters(self, values: Iterator[float]) -> Self:
        return type(self)(next(values))


@dataclass(frozen=True, repr=False)
class _Combination(Kernel):
    parts: tuple[Kernel, ...]
    _family: ClassVar[_core.kernels.Family]

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", tuple(as_kernel("a part", p) for p in self.parts))
        if not self.parts:
            raise ValueError("parts must hold at least one kernel")

    @classmethod
    def _of(cls, *operands: Any) -> Kernel:
        parts: list[Kernel] = []
        for operand in operands:
            if isinstance(operand, numbers.Real):
                operand = Constant(float(operand))
            parts.extend(operand.parts if isinstance(operand, cls) else [operand])
        return cls(tuple(parts))

    def _compile(self, dimension: int) -> _core.kernels.Kernel:
        return compile_node(self._family, [part._compile(dimension) for part in self.parts])

    def _leaves(self) -> Iterator[Kernel]:
        for part in self.parts:
            yield from part._leaves()

    def _replace_parameters(self, values: Iterator[float]) -> Self:
        return type(self)(tuple(part._replace_parameters(values) for part in self.parts))


class Sum(_Combination):
    """The sum of the kernels in `parts`; what ``+`` returns."""

    _family = Family.SUM

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class Product(_Combination):
    """The product of the kernels in `parts`; what ``*`` returns."""

    _family = Family.PRODUCT

    def __repr__(self) -> str:
        return " * ".join(f"({p!r})" if isinstance(p, Sum) else repr(p) for p in self.parts)
