"""The linear model of counts."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import scipy.special

from optinfer._typing import Array
from optinfer.models.counts import check_counts
from optinfer.models.functional import Quantity
from optinfer.models.linear import LinearModel
from optinfer.models.solvers.dense import require_dense_memory
from optinfer.models.solvers.poisson import PoissonSolver


class LinearPoisson(LinearModel):
    """Independent counts ``y ~ Poisson(K @ x + background)``, right at low and zero counts.

    Parameters
    ----------
    K : array_like, DataFrame or sparse matrix, shape (m, p)
        The response, of any shape and rank. It is held as a dense matrix.
    background : float or array_like (m,), optional
        Known expected counts.
    bounds : (lower, upper)
        Limits of the parameters, scalars or arrays. Parameters that would make a mean negative
        are left out in any case.
    constraints : scipy.optimize.LinearConstraint or list of them, optional
        Further inequalities and equalities, such as `monotone` and `convex`.
    """

    def __init__(
        self, K: Any, *, background: Any = None, bounds: Any = (0, np.inf), constraints: Any = None
    ) -> None:
        super().__init__(K, background, bounds, constraints)
        require_dense_memory(self.n_data, self.space)
        self.K = self.dense_response()
        if self.background.min() < 0:
            raise ValueError(
                f"background must not be negative; got {self.background.min()} "
                f"at index {self.background.argmin()}"
            )
        self._forbid_negative_means()
        self.solver = PoissonSolver(self)
        largest = self.solver.functional_range(Quantity(self.K, self.space))[:, 1]
        self._silent = largest + self.background <= 0

    def _forbid_negative_means(self) -> None:
        space = self.space
        corners = np.where(self.K > 0, space.lower, np.where(self.K < 0, space.upper, 0))
        risky = (self.K * corners).sum(axis=1) + self.background < 0
        self.space = replace(
            space,
            rows=scipy.sparse.vstack([space.rows, scipy.sparse.csr_array(self.K[risky])], "csr"),
            row_lower=np.concatenate([space.row_lower, -self.background[risky]]),
            row_upper=np.concatenate([space.row_upper, np.full(risky.sum(), np.inf)]),
        )

    def check_data(self, y: Any) -> Array:
        counts = check_counts(super().check_data(y))
        seen = np.atleast_2d(counts)[:, self._silent].any(axis=0)
        if seen.any():
            raise ValueError(
                f"y has counts in bin {np.flatnonzero(self._silent)[seen][0]}, where K and "
                "background allow none; add a background or leave the bin out"
            )
        return counts

    def predict(self, x: Array) -> Array:
        return np.asarray(np.maximum(super().predict(x), 0))

    def misfit(self, mean: Array, y: Array) -> Array:
        return np.asarray(2 * scipy.special.kl_div(y, mean).sum(axis=-1))

    def misfit_derivatives(
        self, x: Array, y: Array, mean: Array, spread: Array
    ) -> tuple[Array, Array]:
        mean = np.maximum(mean, 1e-100)
        ratio = y / mean
        return 2 * (1 - ratio) @ self.K, 2 * (self.K.T * (ratio / mean)[:, None]) @ self.K

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return rng.poisson(self.predict(x), (n, self.n_data)).astype(float)
