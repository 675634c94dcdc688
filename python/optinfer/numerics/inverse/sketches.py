"""Random matrices S with ``E[SᵀS] = I``, so that ``‖S r‖²`` estimates ``‖r‖²`` without bias."""

import abc
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_count, as_real
from optinfer._resources import require_memory
from optinfer._typing import Seed


@dataclass(frozen=True)
class Sketch(abc.ABC):
    """A law of random matrices with `size` rows."""

    size: int

    def __post_init__(self) -> None:
        as_count("size", self.size)

    @abc.abstractmethod
    def draw(self, n_data: int, *, rng: Seed = None) -> Any:
        """Return a dense or sparse matrix of shape (size, n_data)."""


@dataclass(frozen=True)
class GaussianSketch(Sketch):
    """A sketch with independent Gaussian entries, for `InverseProblem.sample`.

    Every datum enters each projection, so the forward model costs as much as without a sketch. To
    save time, use a `SparseSketch`.

    Parameters
    ----------
    size : int
        The number N of random projections.

    Examples
    --------
    >>> from optinfer import numerics
    >>> numerics.GaussianSketch(20).draw(1000, rng=0).shape
    (20, 1000)
    """

    def draw(self, n_data: int, *, rng: Seed = None) -> Any:
        """Return a random matrix of shape (size, n_data)."""
        shape = self.size, as_count("n_data", n_data)
        require_memory(8.0 * self.size * n_data, f"a sketch of shape {shape}", "use a SparseSketch")
        return np.random.default_rng(rng).normal(0, self.size**-0.5, shape)


@dataclass(frozen=True)
class SparseSketch(Sketch):
    """A sparse sketch, whose entries are zero with probability ℓ and otherwise of random sign.

    Pass it to `InverseProblem.sample`. With ``rowwise=True``, the forward model then predicts only
    the data that the sketch uses.

    Parameters
    ----------
    size : int
        The number N of random projections.
    sparsity : float, optional
        ℓ, in [0, 1). By default each projection holds one datum on average, which is the most
        accurate choice for a given number of data used.

    References
    ----------
    J. Cockayne, M. Girolami, H. C. Lie, C. Oates, T. J. Sullivan and A. Teckentrup, "Bayesian
    probabilistic numerical methods", slides (2018), part 6.

    Examples
    --------
    A sketch keeps the squared length of a residual, on average:

    >>> import numpy as np
    >>> from optinfer import numerics
    >>> sketch = numerics.SparseSketch(5000).draw(100_000, rng=0)
    >>> print(f"{np.sum((sketch @ np.ones(100_000)) ** 2):.0e}")
    1e+05
    """

    sparsity: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sparsity is not None and not 0 <= as_real("sparsity", self.sparsity) < 1:
            raise ValueError(f"sparsity must be at least 0 and less than 1; got {self.sparsity}")

    def draw(self, n_data: int, *, rng: Seed = None) -> Any:
        """Return a random sparse matrix of shape (size, n_data)."""
        generator, cells = np.random.default_rng(rng), self.size * as_count("n_data", n_data)
        density = 1 / n_data if self.sparsity is None else 1 - self.sparsity
        require_memory(48 * cells * density, f"{self} of {n_data} data", "raise its sparsity")
        filled = np.sort(generator.choice(cells, generator.binomial(cells, density), replace=False))
        entries = generator.choice([-1.0, 1.0], len(filled)) / np.sqrt(density * self.size)
        starts = np.searchsorted(filled, np.arange(self.size + 1) * n_data)
        return scipy.sparse.csr_array((entries, filled % n_data, starts), (self.size, n_data))
