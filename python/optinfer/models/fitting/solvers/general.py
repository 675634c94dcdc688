"""Fits of any model and functional, by a global search and local descents."""

from dataclasses import dataclass

import numpy as np

from optinfer._core import fitting
from optinfer._errors import ConvergenceError
from optinfer._typing import Array, Seed
from optinfer.models.fitting.ends import walk_to_edge
from optinfer.models.fitting.local import Fits, fit_from_several, refuse_obstacles, settle
from optinfer.models.fitting.search import GlobalFit
from optinfer.models.fitting.solvers.base import Fit, Options, Profile
from optinfer.models.fitting.solvers.crossing import CrossingSolver, Wanted
from optinfer.models.fitting.solvers.dense import DenseSolver
from optinfer.models.functional import Quantity
from optinfer.models.starts import widest_spread
from optinfer.models.structure import Structure

_MOST_MODES = 32
# The slices that are remembered, enough for both ends of many functionals.
_LONGEST_TRAIL = 255
# A simulated fit starts from the truth, and from so many of the modes that suit its data best.
_OTHER_STARTS = 3
# A start gives up on a problem once it crawls this far behind another.
_MARGIN = 3.0
# If more of the simulated fits fail, counting them against the hypothesis would decide the answer.
_MOST_FAILURES = 0.02


@dataclass
class _Memory:
    """What is known of one observation: its search, and its latest best fits on slices."""

    search: GlobalFit
    trail: Array

    def extend(self, x: Array) -> None:
        self.trail = np.concatenate([self.trail[-_LONGEST_TRAIL:], x[None]])


class GeneralSolver(CrossingSolver):
    """It remembers the best fits of the observations it has seen, so make one for each job."""

    compiled = False
    crossing_tolerance = 1e-7

    def __init__(self, structure: Structure, seed: Seed = None) -> None:
        super().__init__(structure)
        self._seed = 0 if seed is None else int(np.random.default_rng(seed).integers(2**63))
        self._memories: dict[bytes, _Memory] = {}

    def refined(self, structure: Structure) -> Structure:
        return self.structure

    def draw_deviance(self, x: Array, data: Array) -> Array:
        structure = self.structure
        with np.errstate(all="ignore"):
            return np.fmin(structure.noise.draw_deviance(structure.predict(x), data), np.inf)

    def modes(self, data: Array) -> Array:
        x = self._memory(data).search.modes.x
        return x[:_MOST_MODES] if len(x) > 1 else x[:0]

    def fit(self, data: Array, *, near: Array | None = None, workers: int = 1) -> Fit:
        if near is None:
            searches = [self._memory(y).search for y in data]
            return Fit(np.array([s.x for s in searches]), np.array([s.deviance for s in searches]))
        fits = self._fit_simulated(data, near, None, np.zeros(len(data)))
        least = 0 if self.structure.noise.has_mean else -np.inf
        return Fit(fits.x, np.where(fits.converged, fits.deviance, least))

    def _profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        best = self.fit(data, near=options.near)
        if options.near is None:
            sliced = self._fit_slices(data, h, mu)
        else:
            # A slice's fit that falls short makes the LLR too large, which is on the safe side.
            sliced = self._fit_simulated(data, options.near, h, mu)
        llr = np.maximum(sliced.deviance - best.deviance, 0)
        return Profile(llr, best.deviance, h(best.x)[:, 0], sliced.slope, best.x, sliced.x)

    def tangent(self, x: Array) -> DenseSolver:
        # The floor keeps steps finite in directions that the data do not see.
        floor = np.diag(1 / widest_spread(self.space, x))
        root = np.vstack([self.structure.information_root(x)[0].T, floor])
        return DenseSolver(np.asarray(np.linalg.qr(root, mode="r")), self.space)

    def freedom(self, x: Array, data: Array) -> Array:
        seen = [self._memory(y).search.rank for y in data]
        return np.asarray(np.minimum(seen, super().freedom(x, data)))

    def first_steps(self, ends: Wanted) -> tuple[Array, Array]:
        memories, h, signs = [self._memory(y) for y in ends.data], ends.h, ends.signs
        spread = np.array([memory.search.modes.spread[0] for memory in memories])
        inner, levels = ends.x.copy(), np.minimum(ends.best + ends.heights, np.finfo(float).max)
        for i, search in enumerate(memory.search for memory in memories):
            modes = search.modes.x[search.modes.deviance <= levels[i]]
            within = np.concatenate([modes, search.samples[search.sample_deviance <= levels[i]]])
            if len(within) > 1:
                inner[i] = within[np.nanargmax(signs[i] * h(within)[:, ends.functionals[i]])]

        def pull(rows: Array, points: Array) -> Array:
            slopes = h.jacobian(points, spread[rows])[np.arange(len(rows)), ends.functionals[rows]]
            return np.asarray(signs[rows, None] * slopes)

        problem = ends.data, inner, spread, ends.best, ends.heights
        outer = walk_to_edge(self.structure, *problem, pull=pull)
        walked, start = ~np.isnan(outer[:, 0]), ends.at(inner)
        steps = signs * (ends.at(np.where(walked[:, None], outer, inner)) - start)
        for i in np.flatnonzero(walked).tolist():
            memories[i].extend(outer[i])
        for i in np.flatnonzero(~(steps > 0)).tolist():
            own = h.component(ends.functionals[i])
            steps[i] = self._typical_step(own, ends.x[i]) * ends.lengths[i]
        return start, steps

    def _typical_step(self, h: Quantity, x: Array) -> float:
        """Return about one standard error of `h` at the best fit `x`."""
        tangent = self.tangent(x)
        linear = Quantity(np.nan_to_num(h.jacobian(x[None])[0]), self.space)
        ends = tangent.extremes((tangent.K @ x)[None], linear, 1.0, relative=True, points=True)
        step = np.ptp(ends.values) / 2
        if h.matrix is None:
            # The gradient may vanish at the best fit, so try a step along every axis too.
            axes = np.diag(1 / np.linalg.norm(tangent.K, axis=0))
            trials = np.array([*ends.x[0, 0], *(x + axes), *(x - axes)])
            changes = h(trials.clip(self.space.lower, self.space.upper)) - h(x[None])
            step = np.nanmax(np.abs(changes), initial=0)
        return float(step) if 0 < step < np.inf else 1.0

    def _memory(self, y: Array) -> _Memory:
        key = y.tobytes()
        if (memory := self._memories.get(key)) is None:
            if len(self._memories) > 4096:
                self._memories.clear()
            search = GlobalFit(self.structure, y, np.random.default_rng(self._seed)).run()
            self.structure, self.space = search.structure, search.structure.space
            memory = self._memories[key] = _Memory(search, search.samples[:0])
        return memory

    def _fit_slices(self, data: Array, h: Quantity, mu: Array) -> Fits:
        """Fit observed data on slices, or raise an error."""
        memories = [self._memory(y) for y in data]
        chosen = [_slice_starts(*row, h) for row in zip(memories, mu, strict=True)]
        most = np.arange(max(map(len, chosen)))
        starts = np.array([points.take(most, axis=0, mode="wrap") for points in chosen])
        fits = fit_from_several(
            self.structure, data, starts, h, mu, tolerance=1e-11, margin=_MARGIN
        )
        if not fits.converged.all():
            settle(self.structure, data, fits, h, mu)
            refuse_obstacles(self.structure, data, fits)
            for i in np.flatnonzero(~fits.converged & np.isfinite(fits.deviance)):
                raise ConvergenceError(
                    f"the fit with h = {mu[i]:.6g} did not converge; it was last at "
                    f"{self.space.describe_point(fits.x[i])}. Is the model smooth there?"
                )
        for i in np.flatnonzero(fits.deviance < np.inf):
            memories[i].extend(fits.x[i])
        return fits

    def _fit_simulated(self, data: Array, near: Array, h: Quantity | None, mu: Array) -> Fits:
        # Discrete data repeat, and each distinct observation needs fitting only once.
        first, back = fitting.distinct_rows(np.column_stack([data, mu]))
        y, mu = data[first], mu[first]
        # A quantile needs few digits, unless it must tie with the observation.
        tolerance = 1e-7 if len(first) < len(data) else 1e-4
        starts = self._starts_near(y, near)
        fits = fit_from_several(
            self.structure, y, starts, h, mu, tolerance=tolerance, margin=_MARGIN
        )
        settle(self.structure, y, fits, h, mu, tolerance=tolerance, rounds=3, tries=1)
        fits = fits[back]
        failures = np.count_nonzero(fits.blocked | (~fits.converged & np.isfinite(fits.deviance)))
        if failures > _MOST_FAILURES * len(data) + 3:
            refuse_obstacles(self.structure, data, fits)
            raise ConvergenceError(
                f"{failures} of {len(data)} fits of data simulated at "
                f"{self.space.describe_point(near[0])} did not converge. Is the model smooth?"
            )
        return fits

    def _starts_near(self, y: Array, near: Array) -> Array:
        """Return starts (n, k, p): the truth `near[0]`, and other modes that may beat it."""
        if len(near) == 1:
            return np.broadcast_to(near, (len(y), *near.shape))
        behind = self.structure.deviance(near[:, None], y).T
        behind = behind - behind[:, :1]
        order = 1 + np.argsort(behind[:, 1:], axis=1)[:, :_OTHER_STARTS]
        # A fit from another mode gains about a chi-square with one degree for each parameter.
        hopeful = np.take_along_axis(behind, order, axis=1) < 3 * self.space.size + 6
        chosen = np.where(hopeful, order, 0)[:, hopeful.any(axis=0)]
        return np.asarray(near[np.column_stack([np.zeros(len(y), int), chosen])])


def _slice_starts(memory: _Memory, mu: float, h: Quantity) -> Array:
    """Return the best modes, and the modes, slices and scanned points that lie near a slice."""
    search = memory.search
    modes, samples = search.modes.x, search.samples
    known = np.concatenate([modes, memory.trail, samples])
    distance = np.fmin(np.abs(h(known)[:, 0] - mu), np.inf)
    close, scanned = distance[: -len(samples)], distance[-len(samples) :]
    near = scanned.argpartition(len(samples) // 8)[: len(samples) // 8 + 1]
    lowest = len(close) + near[search.sample_deviance[near].argmin()]
    # A slice that was fitted before stands in for the only mode, from which it was reached.
    others = [0, 1, int(close[: len(modes)].argmin())] if len(modes) > 1 else []
    return np.asarray(known[sorted({int(i) for i in (close.argmin(), lowest, *others)})])
