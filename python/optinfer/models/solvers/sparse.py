"""Linear Gaussian fits that are too large for the dense engine, by a sparse interior-point solver.

Clarabel takes about 30 factorizations at any condition number. First-order solvers such as OSQP
stall on deconvolution, far short of the accuracy that a difference of two fits needs.
"""

from typing import Any, NoReturn

import clarabel
import numpy as np
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.functional import Quantity
from optinfer.models.noise import GaussianNoise
from optinfer.models.solvers.base import Extremes, Fit, Profile, Solver
from optinfer.models.solvers.dense import DenseSolver
from optinfer.models.solvers.tails import ChiSquareTail
from optinfer.models.space import ParameterSpace

_SOLVED = ("Solved", "AlmostSolved")


class SparseSolver(Solver):
    """Inside, parameters are scaled so that the columns of `K` have length one."""

    threaded = False

    def __init__(
        self, K: Any, background: Array, noise: GaussianNoise, space: ParameterSpace
    ) -> None:
        self._background, self._noise, self.space = background, noise, space
        m = K.shape[0]
        self.tail = ChiSquareTail(m)
        self._white = scipy.sparse.diags_array(noise.whiten(np.ones(m))) @ K
        norms = scipy.sparse.linalg.norm(self._white, axis=0)
        self._norms = np.where(norms > 0, norms, 1)
        scale = scipy.sparse.diags_array(1 / self._norms)
        self._K = self._white @ scale

        rows = scipy.sparse.vstack([scipy.sparse.eye_array(space.size), space.rows]) @ scale
        lengths = scipy.sparse.linalg.norm(rows, axis=1)
        lengths[lengths == 0] = 1
        rows = scipy.sparse.csr_array(scipy.sparse.diags_array(1 / lengths) @ rows)
        lower = np.concatenate([space.lower, space.row_lower]) / lengths
        upper = np.concatenate([space.upper, space.row_upper]) / lengths
        equal = lower == upper
        above, below = np.isfinite(upper) & ~equal, np.isfinite(lower) & ~equal
        self._rows = scipy.sparse.vstack([rows[equal], rows[above], -rows[below]])
        self._limits = np.concatenate([upper[equal], upper[above], -lower[below]])
        self._n_equal = int(equal.sum())
        if space.rows.shape[0] and self._linear_program(np.zeros(space.size)).status == 2:
            raise ValueError("bounds and constraints are contradictory: no point meets them all")

    def prepare(self, y: Array) -> Array:
        return self._noise.whiten(y - self._background)

    def require_simulation(self) -> NoReturn:
        raise ValueError(
            f"a sparse model with {self.space.size} parameters is too large for a method that "
            "simulates thousands of fits. Use method='ssb' or PriorOptimized(guess), which cover "
            "by proof, or 'osb'"
        )

    def tangent(self, x: Array) -> DenseSolver:
        self.require_simulation()

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return np.asarray(self._white @ x + rng.standard_normal((n, self.tail.dof)))

    def deviance(self, x: Array, data: Array) -> Array:
        return np.asarray(np.square(data - (self._white @ x.T).T).sum(axis=-1))

    def fit(self, data: Array, *, workers: int = 1) -> Fit:
        x = np.array([self._fit(y)[0] for y in data])
        return Fit(x, self.deviance(x, data))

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
        best, values = self.fit(data), np.full(len(data), mu, dtype=float)
        slices = [self._fit(y, h.matrix[0], m) for y, m in zip(data, values, strict=True)]
        x, slope = (np.array(column) for column in zip(*slices, strict=True))
        llr = np.where(np.isnan(slope), np.inf, self.deviance(x, data) - best.deviance)
        return Profile(np.maximum(llr, 0), best.deviance, h(best.x)[:, 0], slope, best.x, x)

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
        best, shape = self.fit(data), (len(data), h.size, 2)
        heights = np.full(shape, levels) - (0 if relative else best.deviance[:, None, None])
        values, slopes = np.full(shape, np.nan), np.full(shape, np.nan)
        x = np.full((*shape, self.space.size if points else 0), np.nan)
        iterations = np.zeros(len(data), dtype=int)
        for i, j, end in np.argwhere(heights >= 0):
            sign, weights = 2 * end - 1, h.matrix[j]
            point, slope, steps = self._extreme(
                data[i], best.x[i], sign * weights, heights[i, j, end]
            )
            values[i, j, end] = sign * np.inf if point is None else weights @ point
            slopes[i, j, end] = sign * slope
            iterations[i] += steps
            if points and point is not None:
                x[i, j, end] = point
        return Extremes(values, slopes, x, best.deviance, iterations)

    def functional_range(self, h: Quantity) -> Array:
        assert h.matrix is not None
        ends = np.empty((h.size, 2))
        for j, end in np.ndindex(ends.shape):
            sign = 2 * end - 1
            result = self._linear_program(-sign * h.matrix[j])
            ends[j, end] = -sign * result.fun if result.status == 0 else sign * np.inf
        return ends

    def _linear_program(self, cost: Array) -> Any:
        space = self.space
        rows = scipy.optimize.LinearConstraint(space.rows, space.row_lower, space.row_upper)
        return scipy.optimize.milp(
            cost,
            constraints=rows if space.rows.shape[0] else None,
            bounds=(space.lower, space.upper),
        )

    def _fit(self, y: Array, h: Array | None = None, mu: float = 0.0) -> tuple[Array, float]:
        """Return the best fit and, on a slice, the slope in `mu`; NaN if the slice is empty."""
        m, p = self._K.shape
        normal = np.zeros(p) if h is None else h / self._norms
        length = float(np.linalg.norm(normal)) or 1.0
        # The unknowns are the parameters and the residual, which avoids the normal equations.
        A = scipy.sparse.bmat(
            [
                [scipy.sparse.csr_array(normal[None] / length), None],
                [self._K, scipy.sparse.eye_array(m)],
                [self._rows, None],
            ]
        )
        P = scipy.sparse.diags_array(np.repeat([0.0, 2.0], [p, m]))
        b = np.concatenate([[mu / length], y, self._limits])
        solution = _solve(P, np.zeros(p + m), A, b, self._cones(1 + m), "PrimalInfeasible")
        if str(solution.status) not in _SOLVED:
            return np.zeros(p), np.nan
        return self._unscale(np.array(solution.x[:p])), -solution.z[0] / length

    def _extreme(
        self, y: Array, best: Array, h: Array, height: float
    ) -> tuple[Array | None, float, int]:
        """Maximise ``h @ x``. Returns the point (None if unbounded), the slope and the steps.

        The unknown is the move d from the best fit, under ``|K d|² <= t = height + 2 r'K d``, so
        the solver's tolerance applies to the LLR and not to the far larger deviance.
        """
        cost, start = h / self._norms, best * self._norms
        length = float(np.linalg.norm(cost)) or 1.0
        pull = scipy.sparse.csr_array(((y - self._K @ start) @ self._K)[None])
        A = scipy.sparse.vstack([self._rows, -pull, -pull, self._K])
        cone = np.concatenate([[(height + 1) / 2, (height - 1) / 2], np.zeros(len(y))])
        b = np.concatenate([self._limits - self._rows @ start, cone])
        cones = [*self._cones(0), clarabel.SecondOrderConeT(len(cone))]
        P = scipy.sparse.csc_array((len(h), len(h)))
        solution = _solve(P, -cost / length, A, b, cones, "DualInfeasible")
        if str(solution.status) not in _SOLVED:
            return None, 0.0, solution.iterations
        x = self._unscale(start + np.array(solution.x))
        slack = height - (self.deviance(x, y) - self.deviance(best, y))
        price = length * sum(solution.z[-len(cone) :][:2]) / 2
        return x, np.inf if slack > 1e-4 * height else 1 / price, solution.iterations

    def _cones(self, equalities: int) -> list[Any]:
        return [
            clarabel.ZeroConeT(equalities + self._n_equal),
            clarabel.NonnegativeConeT(len(self._limits) - self._n_equal),
        ]

    def _unscale(self, scaled: Array) -> Array:
        return np.asarray(np.clip(scaled / self._norms, self.space.lower, self.space.upper))


def _solve(P: Any, q: Array, A: Any, b: Array, cones: list[Any], allowed: str) -> Any:
    """Raise an error unless the problem is solved or has the status `allowed`."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = settings.reduced_tol_feas = 1e-6
    P, A = scipy.sparse.csc_matrix(P), scipy.sparse.csc_matrix(A)
    solution = clarabel.DefaultSolver(P, q, A, b, cones, settings).solve()
    if str(solution.status) not in (*_SOLVED, allowed, f"Almost{allowed}"):
        raise ConvergenceError(f"the sparse solver stopped with the status {solution.status}")
    return solution
