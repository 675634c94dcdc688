"""Linear Gaussian fits that are too large for the dense engine, by a sparse interior-point solver.

Clarabel takes about 30 factorizations at any condition number. First-order solvers such as OSQP
stall on deconvolution, far short of the accuracy that a difference of two fits needs.
"""

from typing import Any, NoReturn

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.fitting.solvers.base import Extremes, Fit, Options, Profile, Tangent
from optinfer.models.fitting.solvers.conic import ConicProgram, Limits
from optinfer.models.fitting.solvers.crossing import find_crossings
from optinfer.models.functional import Quantity
from optinfer.models.linear_programs import any_point, functional_range
from optinfer.models.noise import GaussianNoise
from optinfer.models.structure import Structure

# A fit is solved again from its own answer while that takes this share off its residual.
_REFINEMENT = 1e-2
# An interior point this many standard deviations from a limit lies on it.
_TOUCHING = 1e-5
# The error allowed in the square root of the LLR at an end that is found by slices.
_CROSSING = 1e-3
# Moving a parameter so little changes no LLR that matters.
_ON_BOUND = 1e-7


class SparseSolver(Tangent):
    """Inside, parameters are scaled so that the columns of `K` have length one."""

    compiled = False
    _last: tuple[Array, Array] | None = None

    def __init__(self, structure: Structure, noise: GaussianNoise) -> None:
        self._background, self._noise = structure.mean.offset, noise
        self.space, self.tail = structure.space, noise.tail
        K = scipy.sparse.csr_array(structure.mean.matrix)
        self.K = scipy.sparse.diags_array(noise.whiten(np.ones(noise.size))) @ K
        norms = scipy.sparse.linalg.norm(self.K, axis=0)
        self._norms = np.where(norms > 0, norms, np.median(norms[norms > 0]) if norms.any() else 1)
        self._unit_K = self.K @ scipy.sparse.diags_array(1 / self._norms)
        self._limits = Limits.of(self.space, self._norms)
        if self.space.rows.shape[0]:
            any_point(self.space)

    def prepare(self, y: Array) -> Array:
        return self._noise.whiten(y - self._background)

    def require_simulation(self) -> NoReturn:
        raise ValueError(
            f"a sparse model with {self.space.size} parameters is too large for a method that "
            "simulates thousands of fits. Use method='ssb' or PriorOptimized(guess), which cover "
            "by proof, or 'osb'"
        )

    def tangent(self, x: Array) -> NoReturn:
        self.require_simulation()

    def fit(self, data: Array, *, near: Array | None = None, workers: int = 1) -> Fit:
        # One interval asks for the fit of its data several times, and each takes seconds.
        last = self._last
        if last is None or not np.array_equal(last[0], data):
            start = np.clip(0, self.space.lower, self.space.upper)
            last = self._last = data.copy(), np.array([self._fit(y, start)[0] for y in data])
        return Fit(last[1].copy(), self.deviance(last[1], data))

    def _profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        best = self.fit(data)
        slices = [self._fit(*row, h.weights[0]) for row in zip(data, best.x, mu, strict=True)]
        x, slope = (np.array(column) for column in zip(*slices, strict=True))
        llr = np.where(np.isnan(slope), np.inf, self.deviance(x, data) - best.deviance)
        return Profile(np.maximum(llr, 0), best.deviance, h(best.x)[:, 0], slope, best.x, x)

    def _extremes(self, data: Array, h: Quantity, levels: Array, options: Options) -> Extremes:
        best = self.fit(data)
        heights = levels - (0 if options.relative else best.deviance[:, None, None])
        found = Extremes.blank(best, h, options)
        for i, j, end in np.argwhere(heights >= 0):
            sign, weights = 2 * end - 1, h.weights[j]
            problem = data[i], best.x[i], sign * weights, heights[i, j, end]
            try:
                point, slope, steps = self._extreme(*problem)
            except ConvergenceError:
                point, slope, steps = self._extreme_by_slices(*problem)
            found.values[i, j, end] = sign * np.inf if point is None else weights @ point
            found.slopes[i, j, end] = sign * slope
            found.iterations[i] += steps
            if options.points and point is not None:
                found.x[i, j, end] = point
        return found._replace(freedom=self._freedom(best.x))

    def _freedom(self, x: Array) -> Array:
        """Count the columns off their bounds that the data can tell apart, less the active rows."""
        space, counts = self.space, []
        for point in x:
            free = np.minimum(point - space.lower, space.upper - point) * self._norms > _TOUCHING
            touched = np.count_nonzero(self._limits.slack(point * self._norms) < _TOUCHING)
            rank = structural_rank(self._unit_K[:, np.flatnonzero(free)])
            counts.append(max(min(rank, space.size - touched), 0))
        return np.array(counts)

    def _fit(
        self, y: Array, start: Array, mu: float = 0.0, h: Array | None = None
    ) -> tuple[Array, float]:
        """Return the best fit and, on a slice, the slope in `mu`; NaN if the slice is empty.

        The unknowns are the move from `start` and the residual, which avoids the normal equations.
        """
        m, p = self._unit_K.shape
        normal = np.zeros(p) if h is None else h / self._norms
        length = float(np.linalg.norm(normal)) or 1.0
        plane = scipy.sparse.csr_array(normal[None] / length)
        rows = scipy.sparse.bmat([[plane, None], [self._unit_K, scipy.sparse.eye_array(m)]])
        P = scipy.sparse.diags_array(np.repeat([0.0, 2.0], [p, m]))
        z, size = start * self._norms, np.inf
        for _ in range(5):
            targets = np.concatenate([[(mu - normal @ z) / length], y - self._unit_K @ z])
            before = size
            size = max(np.abs(targets).max(), -self._limits.slack(z).min(initial=0), 1)
            if before < np.inf and size > _REFINEMENT * before:
                break
            program = ConicProgram(P, np.zeros(p + m), rows, targets, None, self._limits, z, size)
            try:
                solution = program.solve()
            except ConvergenceError:
                # The linear program, not the interior-point solver, says whether a slice is empty.
                if h is not None and not np.ptp(
                    np.sign(functional_range(self.space, h[None]) - mu)
                ):
                    return np.zeros(p), np.nan
                raise
            assert solution is not None
            z, slope = z + solution.x[:p], -size * solution.prices[0] / length
        return self._unscale(z), slope

    def _extreme(
        self, y: Array, best: Array, h: Array, height: float
    ) -> tuple[Array | None, float, int]:
        """Maximise ``h @ x``. Returns the point (None if unbounded), the slope and the steps.

        The unknown is the move d from the best fit, under ``|K d|² <= t = height + 2 r'K d``, so
        the solver's tolerance applies to the LLR and not to the far larger deviance.
        """
        cost, start = h / self._norms, best * self._norms
        length = float(np.linalg.norm(cost)) or 1.0
        pull = scipy.sparse.csr_array(((y - self._unit_K @ start) @ self._unit_K)[None])
        # As a cone, |K d|² <= (t / size) size. It is well scaled if the two factors are alike.
        size = max(np.sqrt(height), 1.0)
        rows = scipy.sparse.vstack([-pull / size, -pull / size, self._unit_K])
        cone = np.concatenate([(height / size + np.array([size, -size])) / 2, np.zeros(len(y))])
        P = scipy.sparse.csc_array((len(h), len(h)))
        program = ConicProgram(P, -cost / length, rows, cone, len(cone), self._limits, start, size)
        if (solution := program.solve()) is None:
            return None, 0.0, 0
        x = self._unscale(start + solution.x)
        slack = height - (self.deviance(x, y) - self.deviance(best, y))
        if slack < -1e-2 * height - 1e-4:
            raise ConvergenceError("the sparse solver ended outside the confidence region")
        price = length * solution.prices[:2].sum() / (2 * size)
        return x, np.inf if slack > 1e-3 * height else 1 / price, solution.iterations

    def _extreme_by_slices(
        self, y: Array, best: Array, h: Array, height: float
    ) -> tuple[Array | None, float, int]:
        """As `_extreme`, by several fits. They succeed where a long functional's cone fails."""
        fits = [(best, 0.0)]

        def llr(_: Array, mu: Array) -> tuple[Array, Array]:
            x, slope = self._fit(y, best, float(mu[0]), h)
            if np.isnan(slope):
                return np.array([np.inf]), np.array([slope])
            fits.append((x, slope))
            rise = max(self.deviance(x, y) - self.deviance(best, y), 0)
            return np.array([rise]), np.array([slope])

        step = np.linalg.norm(h / self._norms) * np.sqrt(height)
        edge = functional_range(self.space, h[None])[:, 1]
        end, at_edge = find_crossings(
            llr, np.array([h @ best]), np.array([step]), edge, np.array([height]), _CROSSING
        )
        point, slope = fits[-1]
        return None if np.isinf(end[0]) else point, np.inf if at_edge[0] else slope, len(fits)

    def _unscale(self, scaled: Array) -> Array:
        """An interior-point solver stops just short of a bound, which is put right here."""
        x, lower, upper = scaled / self._norms, self.space.lower, self.space.upper
        near = _ON_BOUND / self._norms
        return np.asarray(np.where(x < lower + near, lower, np.where(x > upper - near, upper, x)))


def structural_rank(matrix: Any) -> int:
    """Return the most entries that share no row or column, as a flow from rows to columns.

    SciPy's own function can take hours on a square banded matrix.
    """
    (m, p), (rows, columns) = matrix.shape, matrix.nonzero()
    source, sink = m + p, m + p + 1
    tails = np.concatenate([np.full(m, source), rows, m + np.arange(p)]).astype(np.int32)
    heads = np.concatenate([np.arange(m), m + columns, np.full(p, sink)]).astype(np.int32)
    graph = scipy.sparse.csr_matrix((np.ones_like(tails), (tails, heads)), (sink + 1, sink + 1))
    return int(scipy.sparse.csgraph.maximum_flow(graph, source, sink).flow_value)
