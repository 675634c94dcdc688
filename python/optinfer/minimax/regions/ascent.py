"""Local ascent within the likelihood region of any model, by SLSQP.

Each point moves in coordinates where the region near it is the unit ball, so that SLSQP's first
guess of the curvature is about right and the parameters' units do not matter.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.linalg

from optinfer._typing import Array
from optinfer.minimax.problem import Problem
from optinfer.minimax.regions.base import Objective, Points, Region, ranked
from optinfer.models.starts import make_feasible, typical_spread, widest_spread

# The share of the threshold by which rounding may put a point outside the region.
_SLACK = 1e-9
# Below this the deviance's rounding would hide the region.
_LEAST_THRESHOLD = 1e-8
_TINY_STEP = 3e-5
_RESTARTS = 10


class _Abandoned(Exception):
    """Ends an ascent from inside SLSQP, without a result."""


class _Stalled(Exception):
    """Ends an ascent from inside SLSQP, where noise in the model keeps it from rising further."""


class Terrain(Region):
    """What an ascent needs of a region: its LLR, slopes and local shape.

    Attributes
    ----------
    spread : ndarray (1, p)
        Each parameter's uncertainty at the best fit.
    failure_pairs : list
        Pairs of a point in the region and a point near it with no finite deviance.
    """

    def __init__(self, problem: Problem, threshold: float) -> None:
        super().__init__(problem, max(threshold, _LEAST_THRESHOLD))
        self.failure_pairs: list[tuple[Array, Array]] = []
        x, self.free = problem.modes[:1], self.space.free_directions()
        self.spread = typical_spread(self.space, x)
        curvature = np.nan_to_num(self.slopes(x, *self.measure(x))[1][0])
        self.spread = (np.diag(curvature) / 2 + widest_spread(self.space, x) ** -2.0) ** -0.5
        # Infinite bounds are replaced by distant ones. A point that nears them signals that the
        # region is unbounded.
        self.horizon = 1e6 * (np.abs(x[0]) + self.spread[0])
        self.lower = np.where(np.isinf(self.space.lower), x[0] - self.horizon, self.space.lower)
        self.upper = np.where(np.isinf(self.space.upper), x[0] + self.horizon, self.space.upper)
        self._A, self._b = replace(self.space, lower=self.lower, upper=self.upper).inequalities()

    def measure(self, x: Array) -> tuple[Array, Array]:
        """Return the LLR and the mean of the data. With no threshold the model is not called."""
        if np.isinf(self.threshold):
            return np.zeros(len(x)), np.empty((len(x), 0))
        deviance, mean = self.problem.structure.evaluate(x, np.tile(self.problem.y, (len(x), 1)))
        return deviance - self.problem.deviance, mean

    def slopes(self, x: Array, llr: Array, mean: Array) -> tuple[Array, Array]:
        """Return the gradient and the curvature of the LLR, given what `measure` returned."""
        if np.isinf(self.threshold):
            return np.zeros(x.shape), np.zeros((*x.shape, x.shape[1]))
        y, spread = np.tile(self.problem.y, (len(x), 1)), self.spread.repeat(len(x), axis=0)
        return self.problem.structure.differentiate(x, y, llr + self.problem.deviance, mean, spread)

    def jacobian(self, x: Array) -> Array:
        return self.quantity.jacobian(x, self.spread.repeat(len(x), axis=0))

    def inside(self, llr: Array) -> Array:
        return np.asarray(llr <= self.threshold * (1 + _SLACK) + 1e-14 * abs(self.problem.deviance))

    def points(self, x: Array, llr: Array, values: Array | None = None) -> Points:
        """Return those of the points that lie in the region."""
        inside = self.inside(llr)
        values = self.quantity(x[inside]) if values is None else values[inside]
        for point in x[inside][~np.isfinite(values).all(axis=1)]:
            raise ValueError(
                "the quantity is undefined or unbounded in the likelihood region: "
                f"{self.quantity.failure(point)}"
            )
        return Points(x[inside], values, llr[inside])

    def chart(self, x: Array, curvature: Array) -> Array:
        """Return the map (p, f) from the unit ball to the shape of the region around `x`."""
        metric = np.nan_to_num(curvature) / (2 * self.threshold)
        metric = self.free.T @ (metric + np.diag(widest_spread(self.space, x) ** -2.0)) @ self.free
        scale = np.diag(metric) ** -0.5
        values, vectors = np.linalg.eigh(metric * np.outer(scale, scale))
        axes = (self.free * scale @ vectors / np.sqrt(np.maximum(values, 1e-14))).T
        # The Gauss-Newton curvature ignores that a valley bends, so each axis is tested and
        # shortened until its end lies near the region.
        long = np.arange(len(axes))
        for attempt in range(24):
            ends = np.clip(x + (-1) ** attempt * axes[long], self.lower, self.upper)
            long = long[~(self.measure(ends)[0] <= 5 * self.threshold)]
            if not len(long):
                break
            axes[long] /= 3 if attempt % 2 else 1
        return np.asarray(axes.T)

    def limits(self, x: Array, chart: Array) -> tuple[Array, Array]:
        """Return `A` and `b` such that ``x + chart @ z`` is allowed if ``A @ z <= b``."""
        rows, room = self._A @ chart, np.maximum(self._b - self._A @ x, 0)
        norms = np.linalg.norm(rows, axis=1)
        # The chart keeps to the equalities, so their rows are zero but for rounding.
        keep = norms > 1e-12 * np.linalg.norm(np.abs(self._A) @ np.abs(chart), axis=1)
        return rows[keep] / norms[keep, None], room[keep] / norms[keep]


def climb(
    terrain: Terrain,
    objective: Objective,
    start: Points,
    tolerance: float,
    abandon: Callable[[Array], bool] | None = None,
) -> tuple[Points, bool]:
    """Ascend from one point. Return the points visited, highest first, and whether it converged.

    In a curved valley the local coordinates of the start soon become poor, so a long ascent
    restarts.
    """
    met = start
    for _ in range(_RESTARTS):
        ascent = Ascent(terrain, objective, met[:1])
        end, converged = ascent.run(tolerance, abandon)
        before, met = met.x[0], ranked(objective, Points.join(met, *ascent.visited))
        if abandon is not None and abandon(met.x[:1]):
            return met, False
        # SLSQP may step over a higher point and then converge to a lower maximum.
        converged = converged and ascent.distance(met.x[0] - end.x[0]) < 0.1
        if ascent.distance(met.x[0] - before) < (2.5 if converged else 1e-3):
            break
    return met, converged


class Ascent:
    """One run of SLSQP on s points. `visited` gathers the points of the region that it meets."""

    def __init__(self, terrain: Terrain, objective: Objective, start: Points) -> None:
        self._terrain, self._objective, self._start = terrain, objective, start
        self.visited, self._safe = [start], start.x.copy()
        self._slopes: tuple[Array, Array] | None = None
        self._visit(start.x)
        curvatures = self._llr_slopes()[1]
        self._charts = np.array([terrain.chart(*p) for p in zip(start.x, curvatures, strict=True)])
        self._at = np.zeros(len(start) * self._charts.shape[2])
        rows, room = zip(*map(terrain.limits, start.x, self._charts), strict=True)
        self._A = scipy.linalg.block_diag(*rows) if len(rows) > 1 else rows[0]
        self._b = np.concatenate(room)

    def run(
        self, tolerance: float, abandon: Callable[[Array], bool] | None = None
    ) -> tuple[Points, bool]:
        """Return the last points, and whether they converged. `abandon` may end the run early."""
        from scipy.optimize import minimize

        # The trail holds SLSQP's latest point, and those that its line search has tried since.
        first, trail, failures = self._at, [self._at], 0
        with np.errstate(all="ignore"), contextlib.suppress(_Abandoned):
            steepness = float(np.linalg.norm(self._gradient(first))) / np.sqrt(len(self._start))
            height = self._height
            if not steepness > 1e-14 * abs(height):
                return self._start, True
            # Near a maximum inside the region the slope says nothing of the objective's scale.
            unit = max(steepness, 1e-3 * abs(height))

            def slope(z: Array) -> Array:
                nonlocal failures
                if abandon is not None and abandon(self._move(z)):
                    raise _Abandoned
                # Repeated failures of the line search mean a discontinuity, as from an adaptive ODE
                # solver.
                failures += len(trail) > 8
                trail[:] = [z.copy()]
                if failures > 2:
                    raise _Stalled
                return -self._gradient(z) / unit

            def depth(z: Array) -> float:
                # If the line search rejects a tiny step, rounding is the cause, so stop there.
                if len(trail) > 1 and 0 < np.abs(trail[1] - trail[0]).max() < _TINY_STEP:
                    raise _Stalled
                if not np.array_equal(z, trail[0]):
                    trail.append(z.copy())
                self._move(z)
                reached = self._height if self._usable else -1e3 * abs(self._height)
                return (height - reached) / unit

            inside = {"type": "ineq", "fun": self._room, "jac": self._room_jacobian}
            options = {"ftol": tolerance, "maxiter": 40 + 4 * len(first)}
            try:
                result = minimize(
                    depth, first, jac=slope, constraints=inside, method="SLSQP", options=options
                )
                # Status 8 (no ascent along the step) is how noisy slopes end a good run.
                last, converged = result.x, result.status in (0, 8)
            except _Stalled:
                last, converged = trail[-1], failures <= 2
            end = self._back_inside(last)
            if len(end) == len(self._start):
                return end, converged
        return self._start, False

    def distance(self, step: Array) -> float:
        """Return the length of a step, in radii of the region's ellipse at the first start."""
        return float(np.linalg.norm(np.linalg.pinv(self._charts[0], 0) @ step))

    def _move(self, z: Array) -> Array:
        if not np.array_equal(z, self._at):
            if not np.isfinite(z).all():
                raise _Abandoned
            self._at = z.copy()
            steps = np.einsum("spf,sf->sp", self._charts, z.reshape(len(self._start), -1))
            self._visit(make_feasible(self._terrain.space, self._start.x + steps))
        return self._here.x

    def _visit(self, x: Array) -> None:
        terrain = self._terrain
        llr, self._mean = terrain.measure(x)
        self._here, self._slopes = Points(x, terrain.quantity(x), llr), None
        self.visited.append(terrain.points(x, llr, self._here.values))
        inside, lost = terrain.inside(llr), np.isinf(llr)
        self._safe[inside] = x[inside]
        terrain.failure_pairs.extend(zip(self._safe[lost], x[lost], strict=True))
        self._usable = not lost.any() and np.isfinite(self._here.values).all()
        if self._usable:
            heights, self._by_value, self._by_llr = self._objective(self._here)
            self._height = float(heights.sum())

    def _llr_slopes(self) -> tuple[Array, Array]:
        if not self._usable:
            raise _Abandoned
        if self._slopes is None:
            self._slopes = self._terrain.slopes(self._here.x, self._here.llr, self._mean)
        return self._slopes

    def _gradient(self, z: Array) -> Array:
        x = self._move(z)
        gradient = self._by_llr[:, None] * self._llr_slopes()[0]
        gradient = gradient + np.einsum("sk,skp->sp", self._by_value, self._terrain.jacobian(x))
        return np.asarray(np.einsum("sp,spf->sf", gradient, self._charts).ravel())

    def _room(self, z: Array) -> Array:
        """The constraints, >= 0 inside. The LLR's are logarithmic outside, to tame huge values."""
        self._move(z)
        ratio = np.minimum(self._here.llr / self._terrain.threshold, 1e30)
        curved = np.where(ratio <= 1, 1 - ratio, -np.log(ratio)) / 2
        return np.concatenate([self._b - self._A @ z, curved])

    def _room_jacobian(self, z: Array) -> Array:
        self._move(z)
        slopes = np.einsum("sp,spf->sf", self._llr_slopes()[0], self._charts)
        slopes /= -2 * np.maximum(self._here.llr, self._terrain.threshold)[:, None]
        curved = (np.eye(len(slopes))[:, :, None] * slopes).reshape(len(slopes), -1)
        return np.concatenate([-self._A, curved])

    def _back_inside(self, z: Array) -> Points:
        """SLSQP ends just outside the region. Move back in by Newton steps of growing length."""
        self._move(z)
        for length in (1, 1.01, 1.1, 2, 2):
            if len(self.visited[-1]) == len(self._start):
                break
            room, slopes = self._room(z), np.nan_to_num(self._room_jacobian(z))
            tight = room < _SLACK
            z = z - length * np.linalg.lstsq(slopes[tight], room[tight].clip(max=0), None)[0]
            self._move(z)
        return self.visited[-1]
