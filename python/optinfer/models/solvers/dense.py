"""Linear Gaussian fits on the C++ active-set engine."""

import functools
from typing import Any

import numpy as np
import scipy.linalg

from optinfer._core import lsq
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.models.functional import Quantity
from optinfer.models.solvers.base import Extremes, Fit, Profile, Solver, require_converged
from optinfer.models.solvers.tails import ChiSquareTail
from optinfer.models.space import ParameterSpace


def require_dense_memory(n_data: int, space: ParameterSpace) -> None:
    require_memory(
        100 * (n_data + space.rows.shape[0]) * space.size,
        f"a dense model with {n_data} data and {space.size} parameters",
        "only LinearGaussian with a scipy.sparse K and sigma goes further",
    )


class EngineSolver(Solver):
    """The calls that the engine's Gaussian and Poisson models share."""

    _engine: Any

    def fit(self, data: Array, *, workers: int = 1) -> Fit:
        fit = Fit(*self._engine.fit(data, workers))
        require_converged(fit.deviance)
        return fit

    def profile(
        self,
        data: Array,
        h: Quantity,
        mu: Array | float,
        *,
        near: Array | None = None,
        points: bool = False,
        workers: int = 1,
    ) -> Profile:
        assert h.matrix is not None
        values = np.full(len(data), mu, dtype=float)
        profile = Profile(*self._engine.profile(data, h.matrix[0], values, points, workers))
        require_converged(profile.llr)
        return profile

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_engine"}


class DenseSolver(EngineSolver):
    """The model ``data = K x + noise``, with independent noise of variance one."""

    def __init__(self, K: Array, space: ParameterSpace) -> None:
        self.K, self.space = np.ascontiguousarray(K), space
        self.tail = ChiSquareTail(len(K))

    @functools.cached_property
    def _engine(self) -> lsq.GaussianModel:
        try:
            return lsq.GaussianModel(self.K, self.space.polyhedron())
        except ValueError as error:
            raise ValueError(f"bounds and constraints are contradictory: {error}") from None

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.K @ x + rng.standard_normal((n, len(self.K))))

    def deviance(self, x: Array, data: Array) -> Array:
        return np.asarray(np.square(data - x @ self.K.T).sum(axis=-1))

    def extremes(
        self,
        data: Array,
        h: Quantity,
        levels: Array | float,
        *,
        relative: bool,
        points: bool = False,
        workers: int = 1,
    ) -> Extremes:
        assert h.matrix is not None
        shape = (len(data), h.size, 2)
        ceilings = np.empty(shape)
        ceilings[:] = levels
        values, slopes, x, deviance, iterations = self._engine.extremes(
            data, h.matrix, ceilings.reshape(len(data), -1), relative, points, workers
        )
        require_converged(deviance)
        x = x.reshape(*shape, -1) if points else x
        return Extremes(values.reshape(shape), slopes.reshape(shape), x, deviance, iterations)

    def tangent(self, x: Array) -> "DenseSolver":
        return self


def linear_program(
    space: ParameterSpace, h: Quantity, levels: Array | float = np.inf, *, points: bool = False
) -> Extremes:
    """Return the ends of a linear `h` over the space alone. A negative level skips an end."""
    blind = DenseSolver(np.zeros((1, space.size)), space)
    return blind.extremes(np.zeros((1, 1)), h, levels, relative=False, points=points)


def range_basis(K: Array, tolerance: float) -> tuple[Array | None, Array]:
    """Return an orthonormal basis of the range of `K`, and `K` in it.

    The basis is None if the range is everything. The rank does not depend on the columns' units.
    """
    norms = np.linalg.norm(K, axis=0)
    norms[norms == 0] = 1
    q, r, order = scipy.linalg.qr(K / norms, mode="economic", pivoting=True, check_finite=False)
    rank = max(np.count_nonzero(np.abs(np.diag(r)) > tolerance), 1)
    if rank == len(K):
        return None, K
    return np.ascontiguousarray(q[:, :rank]), r[:rank, np.argsort(order)] * norms
