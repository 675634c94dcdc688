"""The edges of a computational graph, and the Gaussian process that stands for an unknown one."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg

from optinfer._typing import Array
from optinfer.graphs.table import Name, as_names
from optinfer.kernels import Constant, Gaussian, Kernel, Measurements
from optinfer.kernels.base import as_kernel

# In standard deviations of the inputs. The data decide how much of each scale a function has.
_LENGTH_SCALES = (2.56, 1.28, 0.64, 0.32, 0.16, 0.08)
_MAX_CENTERS, _SAMPLE = 100, 600


@dataclass(frozen=True)
class _Edge:
    output: Name
    inputs: Name | Sequence[Name]

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(self.sources))
        if not self.sources or len({self.output, *self.sources}) <= len(self.sources):
            raise ValueError(
                f"the inputs of {self.output!r} must be one or more other variables, each once; "
                f"got {self.inputs}"
            )

    @property
    def sources(self) -> list[Name]:
        """The inputs, as a list."""
        return as_names("inputs", self.inputs)


@dataclass(frozen=True)
class Known(_Edge):
    """The edge ``output = function(*inputs)``.

    Parameters
    ----------
    output : name
    inputs : name or list of names
    function : callable
        Takes one vector for each input and returns a vector, row by row.
    """

    function: Callable[..., Any]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.function):
            raise TypeError(f"function must be callable; got {self.function!r}")

    def __call__(self, x: Array) -> Array:
        # A trial step may leave the function's domain; the search then turns back.
        with np.errstate(all="ignore"):
            values = np.asarray(self.function(*x.T.copy()), dtype=float)
        if values.shape != (len(x),):
            raise ValueError(
                f"the function of {self.output!r} must return {len(x)} values, one for each row; "
                f"got shape {values.shape}"
            )
        return values


@dataclass(frozen=True)
class Unknown(_Edge):
    """The edge ``output = f(*inputs)``, for a smooth function to be recovered.

    Parameters
    ----------
    output : name
    inputs : name or list of names
    derivative : name, optional
        A variable that equals the derivative of f by its first input, such as a rate of change.
    kernel : optinfer.kernels.Kernel, optional
        The prior of f, up to a constant and a factor, on inputs in their own units. By default it
        is a sum of Gaussian kernels of several length scales, weighted by the data.
    """

    _: KW_ONLY
    derivative: Name | None = None
    kernel: Kernel | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel is not None:
            as_kernel("kernel", self.kernel)
        if self.derivative in (self.output, *self.sources):
            raise ValueError(f"derivative must name a new variable; got {self.derivative!r}")


@dataclass(frozen=True, eq=False)
class Mode:
    """One kernel's part of a function: features that are orthonormal in the kernel's space."""

    kernel: Kernel
    centers: Measurements
    #: Maps the weights of the features to those of the kernel's sections at the centers.
    whitener: Array
    weights: Array
    #: The prior standard deviation of each weight.
    amplitude: float

    @classmethod
    def spanning(cls, kernel: Kernel, x: Array, amplitude: float) -> "Mode":
        """Return the zero function, with centers among `x` chosen by pivoted Cholesky."""
        x = np.unique(x, axis=0)
        x = x[np.linspace(0, len(x) - 1, min(len(x), _SAMPLE)).astype(int)]
        gram = kernel(x, workers=1)
        factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, tol=1e-9 * gram.max())
        rank = min(rank, _MAX_CENTERS)
        whitener = linalg.solve_triangular(factor[:rank, :rank], np.eye(rank))
        return cls(kernel, Measurements(x[pivots[:rank] - 1]), whitener, np.zeros(rank), amplitude)

    def features(self, at: Array | Measurements) -> Array:
        features: Array = self.kernel(at, self.centers, workers=1) @ self.whitener
        return features

    def __call__(self, at: Array | Measurements) -> Array:
        return self.kernel.apply(at, self.centers, self.whitener @ self.weights, workers=1)

    def moved(self, kernel: Kernel, x: Array) -> "Mode":
        """Return nearly the same function, with features that span the points `x`."""
        new = Mode.spanning(kernel, x, self.amplitude)
        features = new.features(x)
        ridge = 1e-8 * np.sum(features**2) / len(x) * np.eye(len(new.weights))
        weights = np.linalg.solve(features.T @ features + ridge, self(x) @ features)
        return replace(new, weights=weights)


def prior_kernels(edge: Unknown, spread: Array) -> list[Kernel]:
    """Return the kernels of an unknown function's modes, the constant first."""
    if edge.kernel is not None:
        return [Constant(), edge.kernel]
    # A hundred centers cannot cover several dimensions at the finest scales.
    scales = _LENGTH_SCALES[: max(8 - 2 * len(spread), 3)]
    return [Constant(), *(Gaussian(length_scale=scale * spread) for scale in scales)]
