"""What every model provides."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from optinfer._checks import as_array, as_count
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
    """

    space: ParameterSpace
    n_data: int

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
        draws = self.draw(self.space.check_point("x", x), count, np.random.default_rng(rng))
        return draws[0] if n is None else draws

    def check_data(self, y: Any) -> Array:
        """Return `y` as an array of shape (m,) or (n, m), or raise an error that says why not."""
        data = np.atleast_1d(as_array("y", y, ndim=(0, 1, 2)))
        if data.shape[-1] != self.n_data:
            m = self.n_data
            raise ValueError(f"y must have shape ({m},) or (n, {m}); got shape {np.shape(y)}")
        return data

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_data} data, {self.space})"
