"""The linear model with Gaussian noise."""

from typing import Any

import numpy as np
import scipy.sparse

from optinfer._typing import Array
from optinfer.models.linear import LinearModel
from optinfer.models.noise import GaussianNoise
from optinfer.models.solvers import Solver
from optinfer.models.solvers.gaussian import GaussianSolver

# Past this many entries in the dense engine's tableau, a sparse K stays sparse.
_LARGEST_TABLEAU = 2_000_000


class LinearGaussian(LinearModel):
    """The model ``y = K @ x + background + noise``, with Gaussian noise of known covariance.

    Parameters
    ----------
    K : array_like, DataFrame or sparse matrix, shape (m, p)
        The response, of any shape and rank. Labels are ignored: rows and columns go by position.
    sigma : float or array_like (m,), optional
        The standard deviation of the noise. Give this or `cov`.
    cov : array_like (m, m), optional
        The covariance of the noise.
    background : float or array_like (m,), optional
        A known part of the mean.
    bounds : (lower, upper), optional
        Limits of the parameters, scalars or arrays. ``(0, np.inf)`` is non-negativity. By default
        there are none.
    constraints : scipy.optimize.LinearConstraint or list of them, optional
        Further inequalities and equalities, such as `monotone` and `convex`.
    """

    def __init__(
        self,
        K: Any,
        *,
        sigma: Any = None,
        cov: Any = None,
        background: Any = None,
        bounds: Any = None,
        constraints: Any = None,
    ) -> None:
        super().__init__(K, background, bounds, constraints)
        self.noise = GaussianNoise(sigma, cov, self.n_data)
        self.solver = self._make_solver()

    def _make_solver(self) -> Solver:
        m, p = self.K.shape
        large = min(m, p) * p > _LARGEST_TABLEAU or m * p > 50 * _LARGEST_TABLEAU
        if large and scipy.sparse.issparse(self.K) and not self.noise.correlated:
            from optinfer.models.solvers.sparse import SparseSolver

            return SparseSolver(self.K, self.background, self.noise, self.space)
        return GaussianSolver(self.K, self.background, self.noise, self.space)

    def misfit(self, mean: Array, y: Array) -> Array:
        return np.asarray(np.square(self.noise.whiten(y - mean)).sum(axis=-1))

    def misfit_derivatives(
        self, x: Array, y: Array, mean: Array, spread: Array
    ) -> tuple[Array, Array]:
        white = self.noise.whiten(self.dense_response().T)
        gradient = 2 * self.noise.whiten(mean - y) @ white.T
        return gradient, np.tile(2 * white @ white.T, (len(x), 1, 1))

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        noise = self.noise.colour(rng.standard_normal((n, self.n_data)))
        return np.asarray(self.predict(x) + noise)
