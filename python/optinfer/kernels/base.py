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
from optinfer._checks import as_array, as_choice, as_instance, as_positive
from optinfer._labels import aligned, labels_of
from optinfer._resources import require_memory, resolve_workers
from optinfer._typing import Array
from optinfer.kernels.arrays import as_rows
from optinfer.kernels.measurements import Measurements, as_measurements, as_points, shared_dimension

Inputs: TypeAlias = "ArrayLike | Measurements"
Family = _core.kernels.Family

_KINDS: dict[str, type["Kernel"]] = {}


@dataclass(frozen=True)
class Kernel(abc.ABC):
    """A covariance function. Kernels are immutable, and add and multiply with ``+`` and ``*``.

    Wherever points of shape (n, d) are taken, so are a vector of n points on a line and
    `Measurements`.

    Examples
    --------
    >>> from optinfer import kernels
    >>> kernel = 2 * kernels.Gaussian(0.5) + kernels.Linear()
    >>> kernel([0.0, 1.0]).round(3).tolist()
    [[2.0, 0.271], [0.271, 3.0]]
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
        sets = (rows,) if Y is None else (rows, as_measurements("Y", _like(X, Y)))
        n, m = len(rows), len(sets[-1])
        advice = "use Kernel.apply or SparseCholesky, or fewer points"
        require_memory(8 * n * m, f"a {n} x {m} Gram matrix", advice)
        kernel, compiled = self._compile_for(*sets)
        return _core.kernels.gram(kernel, compiled[0], compiled[-1], resolve_workers(workers))

    def diagonal(self, X: Inputs, *, workers: int | None = None) -> Array:
        """Return the diagonal of the Gram matrix of `X`: the prior variances."""
        kernel, (rows,) = self._compile_for(as_measurements("X", X))
        return _core.kernels.gram_diagonal(kernel, rows, resolve_workers(workers))

    def apply(
        self, X: Inputs, Y: Inputs, weights: ArrayLike, *, workers: int | None = None
    ) -> Array:
        """Return ``kernel(X, Y) @ weights`` without holding the matrix."""
        rows = as_measurements("X", X)
        columns, weights = _weighted(X, Y, weights, (1, 2))
        size = len(rows) * weights[0].size
        require_memory(8 * size, f"a product of {size} entries", "apply to fewer points at a time")
        kernel, (left, right) = self._compile_for(rows, columns)
        product = _core.kernels.gram_times(kernel, left, right, weights, resolve_workers(workers))
        return product.reshape(len(rows), *weights.shape[1:])

    def apply_gradient(
        self, X: ArrayLike, Y: Inputs, weights: ArrayLike, *, workers: int | None = None
    ) -> Array:
        """Return the gradient of ``x ↦ kernel(x, Y) @ weights`` at each point of `X`, as rows."""
        rows = Measurements(as_points("X", X), gradient=1.0)
        columns, weights = _weighted(X, Y, weights, (1,))
        kernel, (_, right) = self._compile_for(rows, columns)
        threads = resolve_workers(workers)
        return _core.kernels.point_gradient(kernel, rows.points, right, weights, threads)

    @property
    def parameters(self) -> Array:
        """The positive numbers that tuning adjusts: constants and length scales, left to right."""
        return np.array([value for leaf in self._leaves() for value in leaf._own_parameters()])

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

    def _compile_for(
        self, *sets: Measurements
    ) -> tuple[_core.kernels.Kernel, list[_core.kernels.Measurements]]:
        """Check that this kernel can take one or two sets, and return their forms in the core."""
        dimension = shared_dimension("X and Y", sets[0], sets[-1])
        kernel, compiled = self._compile(dimension), []
        for part in sets:
            form, survey = part._prepare()
            self._check(part, *survey)
            compiled.append(form)
        return kernel, compiled

    @abc.abstractmethod
    def _compile(self, dimension: int) -> _core.kernels.Kernel: ...

    def _check(self, measurements: Measurements, order: int, least: float, most: float) -> None:
        """Refuse what this kernel cannot take, given bounds on the orders and coordinates."""
        return

    def _leaves(self) -> Iterator["Kernel"]:
        yield self

    def _scales(self, dimension: int) -> Array:
        """Return a leaf's length scale in each coordinate; infinite where it has none."""
        return np.full(dimension, np.inf)

    def _own_parameters(self) -> tuple[float, ...]:
        return ()

    def _suggested_parameters(self, points: Array) -> Array:
        return np.array(self._own_parameters())

    def _replace_parameters(self, values: Iterator[float]) -> Self:
        return self


def _like(X: Any, Y: Any) -> Any:
    """Return `Y` with its columns in the order of those of `X`."""
    return aligned("Y", Y, labels_of(X, 1), 1)


def _weighted(X: Any, Y: Any, weights: Any, ndim: tuple[int, ...]) -> tuple[Measurements, Array]:
    """Return `Y`, matched to `X`, and a row of `weights` for each of its rows."""
    columns = as_measurements("Y", _like(X, Y))
    weights = aligned("weights", weights, labels_of(Y, 0), 0)
    return columns, as_rows("weights", weights, len(columns), "Y", ndim)


def as_kernel(name: str, value: Any) -> Kernel:
    kernel: Kernel = as_instance(name, value, Kernel, "a kernel of optinfer.kernels")
    return kernel


def compile_node(
    family: _core.kernels.Family, parts: Sequence[_core.kernels.Kernel] = (), shape: float = 1.0
) -> _core.kernels.Kernel:
    return _core.kernels.Kernel(family, shape, 0.0, (), (), parts)


@dataclass(frozen=True)
class Constant(Kernel):
    """The kernel ``k(x, y) = value``. A number in a sum or a product of kernels becomes one.

    Examples
    --------
    >>> Constant(3.0)([0.0], [1.0, 2.0]).tolist()
    [[3.0, 3.0]]
    """

    value: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", as_positive("a kernel's constant", self.value))

    def _compile(self, dimension: int) -> _core.kernels.Kernel:
        return compile_node(Family.CONSTANT, shape=self.value)

    def _own_parameters(self) -> tuple[float, ...]:
        return (self.value,)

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

    def _check(self, measurements: Measurements, order: int, least: float, most: float) -> None:
        for part in self.parts:
            part._check(measurements, order, least, most)

    def _leaves(self) -> Iterator[Kernel]:
        for part in self.parts:
            yield from part._leaves()

    def _replace_parameters(self, values: Iterator[float]) -> Self:
        return type(self)(tuple(part._replace_parameters(values) for part in self.parts))


class Sum(_Combination):
    """The sum of the kernels in `parts`. This is what ``+`` returns.

    Examples
    --------
    >>> from optinfer import kernels
    >>> (kernels.Linear() + 1)([2.0], [3.0]).tolist()
    [[7.0]]
    """

    _family = Family.SUM

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))


class Product(_Combination):
    """The product of the kernels in `parts`. This is what ``*`` returns.

    Examples
    --------
    >>> from optinfer import kernels
    >>> (kernels.Linear(dims=0) * kernels.Linear(dims=1))([[1.0, 2.0]], [[3.0, 4.0]]).tolist()
    [[24.0]]
    """

    _family = Family.PRODUCT

    def __repr__(self) -> str:
        return " * ".join(f"({p!r})" if isinstance(p, Sum) else repr(p) for p in self.parts)
