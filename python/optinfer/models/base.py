"""What every model provides."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_count
from optinfer._display import format_value
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.models.space import ParameterSpace


class Model(ABC):
    """A likelihood, a simulator and a parameter space.

    Attributes
    ----------
    space : ParameterSpace
        The parameters that are allowed.
    n_data : int
        The length of one observation.
    guess : ndarray (p,) or None
        A point that searches try besides their own.
    rounding : float
        The relative noise in the deviance, which sizes finite differences.
    """

    space: ParameterSpace
    n_data: int
    guess: Array | None = None
    rounding: float = 0.0

    @property
    def n_parameters(self) -> int:
        """The length of the parameter vector."""
        return self.space.size

    @abstractmethod
    def deviance(self, x: Array, y: Array) -> Array:
        """Return -2 log-likelihood, up to a term that depends on `y` alone.

        `x` has shape (..., p) and `y` has shape (..., m); their leading axes broadcast.
        """

    @abstractmethod
    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        """Return `n` observations, shape (n, m), at parameters that are already checked."""

    def simulate(self, x: Any, n: int | None = None, *, rng: Seed = None) -> Array:
        """Return one observation at the parameters `x`, shape (m,), or `n` of them, (n, m)."""
        count = 1 if n is None else as_count("n", n)
        require_memory(24.0 * count * self.n_data, f"simulating {count:,} observations", "lower n")
        draws = self.draw(self.space.check_point("x", x), count, np.random.default_rng(rng))
        return draws[0] if n is None else draws

    def check_data(self, y: Any) -> Array:
        """Return `y` as an array of shape (m,) or (n, m), or raise an error that says why not."""
        data = np.atleast_1d(as_array("y", y, ndim=(0, 1, 2)))
        if data.shape[-1] != self.n_data:
            m = self.n_data
            raise ValueError(f"y must have shape ({m},) or (n, {m}); got shape {np.shape(y)}")
        return data

    def check_observation(self, y: Any) -> Array:
        """Return `y` as one observation, shape (m,), or raise an error that says why not."""
        data = self.check_data(y)
        if data.ndim != 1:
            raise ValueError(f"y must be one observation, ({self.n_data},); got shape {data.shape}")
        return data

    def failure(self, x: Array, y: Array) -> str | None:
        """Say how the model fails at the point `x`, if it does. A likelihood of 0 is no failure."""
        with np.errstate(all="ignore"):
            undefined = np.isnan(self.deviance(x, y))
        return f"the deviance is NaN at x = {format_value(x)}" if undefined else None

    def check_derivatives(self, x: Array) -> None:  # noqa: B027
        """Raise an error if derivatives that the user gave are plainly wrong at the point `x`."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_data} data, {self.space})"


def as_model(value: Any) -> Model:
    if not isinstance(value, Model):
        got = type(value).__name__
        raise TypeError(f"model must be a model such as models.LinearGaussian; got {got}")
    return value


def as_vectors(name: str, value: Any, size: int) -> Array:
    """Check an array of shape (..., size) cheaply. Searches pass NaN and empty batches."""
    if type(value) is not np.ndarray or value.dtype != float:
        value = as_array(name, value)
    if (value.shape[-1] if value.ndim else 1) != size:
        raise ValueError(f"{name} must have shape (..., {size}); got shape {value.shape}")
    vectors: Array = value if value.ndim else value[None]
    return vectors
