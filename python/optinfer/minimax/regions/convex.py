"""The region of a linear model, searched with the extreme points that its solver finds."""

import numpy as np

from optinfer._core import fitting
from optinfer._typing import Array
from optinfer.minimax.regions.base import (
    Objective,
    Points,
    Region,
    apart,
    ranked,
    unbounded_error,
)

_AXES = 256
_STEPS = 400
_GENERATIONS = 20
# Maxima are the same if their gradients differ by less than this share.
_SAME_MAXIMUM = 0.1


class ConvexRegion(Region):
    """The region of a linear model, for a linear quantity.

    A convex loss lies above its tangent, so a step to the extreme point along its gradient never
    lowers it. On an ellipsoid these steps are the power method.
    """

    def outline(self) -> Points:
        k = self.quantity.size
        if k <= _AXES:
            axes = np.eye(k)
        else:
            mixtures = self.quantity.weights @ self.rng.normal(size=(self.space.size, _AXES))
            axes = np.linalg.qr(mixtures)[0].T[: self.space.size]
        low, high = self._extreme_pairs(axes)
        # For an ellipsoid this product is its matrix, whose leading axis is the whole answer.
        chords = (high.values - low.values) @ axes.T
        shape = chords * np.diag(chords)[:, None]
        leading = np.linalg.eigh(shape + shape.T)[1][:, -2:].T @ axes
        self._outline = Points.join(low, high, *self._extreme_pairs(leading))
        return Points.join(self._points(self.problem.modes), self._outline)

    def farthest(self, objective: Objective, known: Points, peaks: Points) -> Points:
        if self.quantity.size == 1 or not np.ptp(known.values, axis=0).any():
            return known[:0]
        count = max(int((6 + 2 * min(self.quantity.size, 40)) * self.effort), 2)
        known = ranked(objective, known)
        chosen = np.unique(np.geomspace(1, len(known), count).astype(int)) - 1
        directions = self.rng.normal(size=(count // 2, self.quantity.size))
        # Bounds give the region spikes along the axes, each with a local maximum of its own.
        spikes = self._outline[: 0 if self.space.unconstrained else None]
        points = Points.join(known[chosen], spikes, *self._extreme_pairs(directions))
        record = objective(known[:1])[0][0]
        maxima = self._climb(objective, points, record)
        # A genetic search, which runs for longer the more local maxima lie near the best.
        for generation in range(int(_GENERATIONS * self.effort) + 1):
            maxima = ranked(objective, maxima)
            heights, slopes, _ = objective(maxima)
            # Climbs that were dropped on their way to one maximum must count as one.
            near = slopes[heights > record - 0.2 * abs(record)]
            gap = _SAME_MAXIMUM * float(np.linalg.norm(slopes[0]))
            best = apart(near, gap, max(count, 3 + generation))
            if heights[0] > record + 1e-8 * abs(record) or len(best) <= 2 + generation:
                break
            children = self._extreme_points(_crossover(slopes[best], 3 * count, self.rng))
            maxima = Points.join(maxima[best], self._climb(objective, children, record))
        return maxima

    def _climb(self, objective: Objective, points: Points, record: float) -> Points:
        points = points[fitting.distinct_rows(points.values)[0]]
        heights, finished = np.full(len(points), -np.inf), []
        for step in range(_STEPS):
            before, (heights, slopes, _) = heights, objective(points)
            gains = heights - before
            record = max(record, heights.max())
            # Drop a point if even many more steps like its last would not beat the best so far.
            hope = heights + 200 / (1 + step / 10) * gains
            going = (gains > 1e-10 * abs(record)) & (hope > record)
            finished.append(points[~going])
            if not going.any():
                return Points.join(*finished)
            points, heights = self._extreme_points(slopes[going]), heights[going]
        return Points.join(points, *finished)

    def ascend(self, objective: Objective, start: Points) -> tuple[Points, bool]:
        shares, slopes, _ = objective(start)
        points, height, directions, streak = start, shares.sum(), slopes, 0
        for _ in range(_STEPS):
            moving = np.abs(slopes).max(axis=1) > 0
            if not moving.any():
                return points, True
            trial = self._extreme_points(directions[moving])
            shares, new_slopes, _ = objective(trial)
            new_height = shares.sum()
            if new_height < height - 1e-12 * abs(height):
                if not streak:
                    return points, new_height > height - 1e-7 * abs(height)
                directions, streak = slopes, 0
                continue
            shift = np.abs(trial.values - points.values[moving]).max()
            if shift <= 1e-9 * np.ptp(trial.values, axis=0).max():
                return trial, True
            # Momentum, dropped whenever it overshoots, matters on nearly round regions.
            stalled = new_height <= height + 1e-14 * abs(height)
            streak = 0 if stalled else streak + 1
            directions = new_slopes + streak / (streak + 3) * (new_slopes - slopes[moving])
            points, height, slopes = trial, new_height, new_slopes
        return points, False

    def ends(self) -> tuple[Array, Array]:
        low, high = (
            self.problem.extremes(self.quantity.weights, self.threshold, points=False).values[0].T
        )
        return low, high

    def _extreme_pairs(self, directions: Array) -> tuple[Points, Points]:
        x = self._extremes(directions, self.threshold)
        return self._points(x[:, 0]), self._points(x[:, 1])

    def _extreme_points(self, directions: Array) -> Points:
        # A negative level skips the low end.
        return self._points(self._extremes(directions, np.array([-1, self.threshold]))[:, 1])

    def _extremes(self, directions: Array, levels: Array | float) -> Array:
        lengths = np.linalg.norm(directions, axis=1, keepdims=True)
        rows = directions / np.where(lengths > 0, lengths, 1) @ self.quantity.weights
        found = self.problem.extremes(rows, levels)
        endless = np.isinf(found.values[0]).any(axis=1)
        if endless.any():
            component = np.abs(directions[endless.argmax()]).argmax()
            raise unbounded_error(f"neither the data nor the bounds limit component {component}")
        return np.asarray(found.x[0])

    def _points(self, x: Array) -> Points:
        return Points(x, self.quantity(x), self.problem.llr(x))


def _crossover(parents: Array, count: int, rng: np.random.Generator) -> Array:
    """Return directions spliced from two parents, with some large entries set to zero."""
    k = parents.shape[1]
    first, second = parents[rng.integers(len(parents), size=(2, count))]
    ends = np.sort(rng.integers(k + 1, size=(2, count, 1)), axis=0)
    children = np.where((ends[0] <= np.arange(k)) & (np.arange(k) < ends[1]), second, first)
    shares = np.square(children) / np.square(children).sum(axis=1, keepdims=True).clip(1e-300)
    children[rng.random(shares.shape) < np.sqrt(shares) / 3] = 0
    # A box has a local maximum toward each corner, so every other child has some signs flipped.
    flipped = children[::2]
    flipped[rng.random(flipped.shape) < rng.uniform(0, 0.5, (len(flipped), 1))] *= -1
    spikes = rng.normal(size=count) * np.linalg.norm(first, axis=1) / 3
    children[np.arange(count), rng.integers(k, size=count)] += spikes
    return np.asarray(children)
