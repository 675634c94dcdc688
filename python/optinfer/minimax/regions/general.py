"""The region of any model, which may be curved or disconnected, searched from many starts."""

import copy

import numpy as np

from optinfer._typing import Array
from optinfer.minimax.problem import Problem
from optinfer.minimax.regions.ascent import Ascent, Terrain, climb
from optinfer.minimax.regions.base import Objective, Points, apart, ranked, unbounded_error
from optinfer.models.fitting.ends import walk_to_edge
from optinfer.models.functional import Quantity
from optinfer.models.starts import make_feasible

# SLSQP's cost is cubic in its variables; past this many, points ascend one at a time.
_JOINT_VARIABLES = 160
_MOST_MAXIMA = 16
_BATCH_ENTRIES = 4_000_000
_SIGNS = np.array([-1.0, 1.0])


class GeneralRegion(Terrain):
    def __init__(self, problem: Problem, threshold: float) -> None:
        super().__init__(problem, threshold)
        self._size, self._modes = self.free.shape[1], self.points(problem.modes, problem.mode_llr)
        self._pieces, self._ellipse = min(len(self._modes), 8), self._chart_at(problem.modes[0])
        self._last_search: tuple[Points, Array] | None = None
        # At a threshold of 0 the region is the best fits, unless the data leave a direction open.
        narrow = (np.abs(self._ellipse) < 0.1 * self.spread.T).all()
        self._isolated = bool(self._size == 0 or (threshold == 0 and narrow))

    def outline(self) -> Points:
        if self._isolated:
            return self._modes
        scanned = self.points(self.problem.samples, self.problem.sample_llr)
        known = Points.join(self._modes, scanned, *map(self._around, self._modes.x))
        for _ in range(2):
            known = Points.join(known, self._random_neighbours(known))
        # The ends of each parameter's range lead into arms that the ellipse at the fit misses.
        axes = self.rng.permutation(np.eye(self.space.size)[self.space.upper > self.space.lower])
        if self.problem.convex:
            x = self.problem.extreme_points(axes, self.threshold)
            # The solver's points may lie just outside.
            x += 1e-7 * (self._modes.x[0] - x)
            return Points.join(known, self.points(x, self.measure(x)[0]))
        along = copy.copy(self)
        for axis in axes[: int(20 * self.effort) + 1]:
            along.quantity = Quantity(axis, self.space)
            for sign in (-1.0, 1.0):
                i = (sign * known.x @ axis).argmax()
                start = along.points(known.x[i : i + 1], known.llr[i : i + 1])
                met = climb(along, _component(0, sign, start.values[0, 0]), start, 1e-4)[0]
                known = Points.join(known, self.points(met.x, met.llr))
        return known

    def farthest(self, objective: Objective, known: Points, peaks: Points) -> Points:
        if self._isolated or self._searched_already(objective, known):
            return known[:0]
        fresh = self._random_neighbours(known)
        points = ranked(objective, Points.join(known, fresh))
        z, white = self._whitened(points.x)
        metric = np.hstack([white, np.linalg.pinv(self._ellipse, 0).T])
        maxima, parts = peaks.x, [fresh]

        def found_before(x: Array) -> bool:
            return bool((np.linalg.norm((maxima - x) @ metric, axis=1) < 0.04).any())

        # A point of the support is stationary but may be a saddle, so its neighbours start too.
        towards = self._modes.x - peaks.x[:, None]
        nearest = np.linalg.norm(towards / self.spread, axis=2).argmin(axis=1)
        inward = towards[np.arange(len(peaks)), nearest]
        beside = self._try(peaks.x, 0.05 * (self._jitter(len(peaks)) + inward))[0]
        starts = Points.join(beside, points[apart(z, 0.3, 200, (peaks.x - points.x[0]) @ white)])
        for i in range(len(starts)):
            # The more maxima there are, the longer the search for further ones goes on.
            if i >= self.effort * (min(self._size, 10) + 3 * max(len(maxima), 2)):
                break
            met, new = climb(self, objective, starts[i : i + 1], 1e-9, found_before)
            if new and len(maxima) < _MOST_MAXIMA:
                maxima = np.vstack([maxima, met.x[0]])
            parts.append(met)
        return Points.join(*parts)

    def ascend(self, objective: Objective, start: Points) -> tuple[Points, bool]:
        if self._isolated or len(start) * self._size > max(_JOINT_VARIABLES, self._size):
            return start, self._isolated
        return Ascent(self, objective, start).run(1e-14)

    def ends(self) -> tuple[Array, Array]:
        known = self.outline()
        if self._isolated:
            return known.values.min(axis=0), known.values.max(axis=0)
        z = self._whitened(known.x)[0]
        # Both rows are to be maximised: minus the least values, and the greatest.
        best = (_SIGNS[:, None, None] * known.values).max(axis=1)
        tasks = []
        for side, j in np.ndindex(best.shape):
            gaps = best[side, j] - _SIGNS[side] * known.values[:, j]
            # Another part of the region gets an ascent too if it is nearly as far out.
            near = np.argsort(gaps, kind="stable")[: np.sum(gaps <= 0.1 * gaps.max())]
            tasks += [(side, j, i) for i in near[apart(z[near], 1.0, 3 * self._pieces)]]
        p = self.space.size
        size = max(_BATCH_ENTRIES // (p * (p + self.quantity.size + len(self.problem.y))), 1)
        for batch in np.array_split(tasks, -(-len(tasks) // size)):
            sides, components, rows = batch.T
            found = self._walk(known.x[rows], components, _SIGNS[sides])
            np.fmax.at(best, (sides, components), found)
            for side, j, i in batch[np.isnan(found)]:
                objective = _component(j, _SIGNS[side], known.values[0, j])
                top = climb(self, objective, known[i : i + 1], 1e-8)[0][:1]
                best[side, j] = max(best[side, j], _SIGNS[side] * top.values[0, j])
                self._require_limit(top, best.sum(axis=0).max())
        self._require_defined()
        return -best[0], best[1]

    def spread_out(self, count: int) -> Array:
        """Return the best fit, and then each time the known point farthest from those chosen."""
        x = self.outline().x
        z = self._whitened(x)[0]
        chosen, distances = [0], np.linalg.norm(z, axis=1)
        while len(chosen) < count and distances.max() > 0:
            chosen.append(int(distances.argmax()))
            distances = np.minimum(distances, np.linalg.norm(z - z[chosen[-1]], axis=1))
        return np.asarray(x[chosen])

    def require_bounded(self, support: Points) -> None:
        self._require_defined()
        self._require_limit(support, np.ptp(support.values, axis=0).max())

    def _walk(self, starts: Array, components: Array, signs: Array) -> Array:
        """Return the local maximum of each signed component; NaN where a walk did not converge."""

        def pull(rows: Array, x: Array) -> Array:
            own = self.jacobian(x)[np.arange(len(x)), components[rows]]
            return np.asarray(signs[rows, None] * own)

        shared = self.problem.y, self.spread[0], self.problem.deviance, self.threshold
        y, *rest = (np.broadcast_to(value, (len(starts), *np.shape(value))) for value in shared)
        ends = walk_to_edge(self.problem.structure, y, starts, *rest, pull=pull)
        found, done = np.full(len(starts), np.nan), ~np.isnan(ends[:, 0])
        found[done] = self.quantity(ends[done])[np.arange(done.sum()), components[done]]
        return np.asarray(found * signs)

    def _searched_already(self, objective: Objective, known: Points) -> bool:
        """Say whether the last global search had nearly this objective, and so the same maxima."""
        if self._last_search is not None:
            points, before = self._last_search
            change = objective(points)[0] - before
            if np.abs(change).max() < 1e-3 * np.abs(before).max():
                return True
        points = ranked(objective, known)[: len(known) // 2 + 1]
        self._last_search = points, objective(points)[0]
        return False

    def _require_limit(self, points: Points, extent: float) -> None:
        best = self._modes.x[0]
        offsets = points.x - best
        endless = np.isinf(np.where(offsets > 0, self.space.upper, self.space.lower))
        away = endless & (np.abs(offsets) > 1e-3 * self.horizon)
        for i, offset in enumerate(offsets if extent > 0 else []):
            nearer = points.x[i] - np.array([0.9 * away[i], np.full(len(best), 1e-3)]) * offset
            changes = np.abs(self.quantity(nearer) - points.values[i]).max(axis=1) / extent
            if changes[0] > 1e-3:
                j = away[i].argmax()
                place = f"{points.x[i, j]:.3g} in {self.space.describe(j)}"
                raise unbounded_error(f"the region reaches {place}")
            if changes[1] > 0.05 and self._has_pole(points.x[i], 1e-3 * offset, extent):
                place = self.space.describe_point(points.x[i])
                raise unbounded_error(f"it has a pole near {place}")

    def _has_pole(self, x: Array, step: Array, extent: float) -> bool:
        """Zoom in on a peak along a line. A smooth maximum stops growing, but a pole does not."""
        middle = self.quantity(self._modes.x[:1])
        for halvings in range(45):
            trials = make_feasible(self.space, x + np.outer([0, -1, 1], step) / 2**halvings)
            distances = np.nan_to_num(np.abs(self.quantity(trials) - middle).max(axis=1))
            x = trials[distances.argmax()]
        inside = self.inside(self.measure(x[None])[0])[0]
        return bool(inside and distances.max() > 1.5 * extent)

    def _require_defined(self) -> None:
        """Raise an error if the region runs into a part of the space where the model fails."""
        if not self.failure_pairs:
            return
        inner, outer = map(np.array, zip(*self.failure_pairs, strict=True))
        self.failure_pairs.clear()
        # A failure only on a bound itself, such as 0/0, cuts nothing off the region.
        interior = np.zeros(len(inner), dtype=bool)
        for _ in range(24):
            middle = (inner + outer) / 2
            llr = self.measure(middle)[0]
            inside, lost = self.inside(llr), np.isinf(llr)
            inner[inside], outer[lost], interior[lost] = middle[inside], middle[lost], True
            inner, outer, interior = (array[inside | lost] for array in (inner, outer, interior))
            if not len(inner):
                return
        for point in outer[interior]:
            if cause := self.problem.structure.failure(point, self.problem.y):
                raise ValueError(
                    "the likelihood region reaches a place where the model is not defined: "
                    f"{cause}. Give bounds or constraints that leave such parameters out"
                )

    def _around(self, x: Array) -> Points:
        """Return points of the region along the axes of its ellipse at `x`, on both sides."""
        axes = self._chart_at(x).T
        steps, parts = 0.9 * np.vstack([axes, -axes]), list[Points]()
        while len(steps) and len(parts) < 12:
            found, inside = self._try(np.tile(x, (len(steps), 1)), steps)
            parts.append(found)
            steps = steps[~inside] / 3
        return Points.join(*parts)

    def _whitened(self, x: Array) -> tuple[Array, Array]:
        """Return ``(x - x[0]) @ white``, which has unit spread in every direction, and `white`."""
        scale = np.ptp(x, axis=0) + 1e-6 * self.spread[0]
        offsets = (x - x.mean(axis=0)) / scale
        values, vectors = np.linalg.eigh(offsets.T @ offsets / len(x))
        white = vectors / np.sqrt(np.maximum(values, 1e-12)) / scale[:, None]
        return (x - x[0]) @ white, white

    def _chart_at(self, x: Array) -> Array:
        return self.chart(x, self.slopes(x[None], *self.measure(x[None]))[1][0])

    def _random_neighbours(self, known: Points) -> Points:
        """Return new points of the region, by random steps away from thinly covered places."""
        count = int(12 * min(self._size, 20) * self._pieces * self.effort) + 1
        x = self.rng.permutation(known.x)
        distinct = x[apart(self._whitened(x)[0], 0.3, 4 * count)]
        origins, first, second = distinct[self.rng.integers(len(distinct), size=(3, count))]
        # Differences of known points follow a long valley, but would overshoot a small piece.
        leaps = (first - second) * (self.rng.random((count, 1)) < 0.6)
        lengths = 10 ** self.rng.uniform(-1, 0, (count, 1))
        return self._try(origins, lengths * (leaps + self._jitter(count)))[0]

    def _jitter(self, count: int) -> Array:
        """Return random steps about as long as the region's ellipse at the best fit."""
        steps = self.rng.normal(size=(count, self._size))
        return np.asarray(steps / np.linalg.norm(steps, axis=1)[:, None] @ self._ellipse.T)

    def _try(self, origins: Array, steps: Array) -> tuple[Points, Array]:
        """Return those of the steps' ends that lie in the region, and which they are."""
        x = make_feasible(self.space, np.clip(origins + steps, self.lower, self.upper))
        llr = self.measure(x)[0]
        self.failure_pairs.extend(zip(origins[np.isinf(llr)], x[np.isinf(llr)], strict=True))
        return self.points(x, llr), self.inside(llr)


def _component(index: int, sign: float, origin: float) -> Objective:
    def objective(points: Points) -> tuple[Array, Array, Array]:
        gradient = np.zeros_like(points.values)
        gradient[:, index] = sign
        return sign * (points.values[:, index] - origin), gradient, np.zeros(len(points))

    return objective
