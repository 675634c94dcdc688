"""Extremes of a functional, by following the LLR outward until it crosses a threshold."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.fitting.goodness import GoodnessOfFit, binned_goodness, goodness_of_fit
from optinfer.models.fitting.simulated_tail import SimulatedTail
from optinfer.models.fitting.solvers.base import Extremes, Options, Solver
from optinfer.models.functional import Quantity
from optinfer.models.noise.base import FromScores
from optinfer.models.structure import Structure

# A functional that moves this many first steps without a crossing counts as unbounded.
_UNBOUNDED = 1e9
# Batches of observations that differ in length are sized as if each had this many.
_MANY_EVENTS = 2000
# Values of an LLR, and their derivatives in mu, which may be NaN.
_Sloped = tuple[Array, Array]


class CrossingSolver(Solver):
    """A solver that works on the data as they are, and whose extremes come from its slices."""

    #: The error allowed in the square root of the LLR at an endpoint.
    crossing_tolerance = 1e-8

    def __init__(self, structure: Structure) -> None:
        self.structure, self.space = structure, structure.space
        self.tail = structure.noise.tail or SimulatedTail(structure)
        self.discrete = structure.noise.discrete

    def first_steps(
        self, data: Array, h: Quantity, x: Array, best: Array, heights: Array, signs: Array
    ) -> tuple[Array, Array]:
        """For each row, return a value of `h` within `heights` of the best fit, and a step outward.

        The step should end near the endpoint on the side of `signs`. It is infinite only if that
        side is known to be unbounded. `x` and `best` are the best fits and their deviances.
        This one serves a linear `h`, and takes the step of the tangent model.
        """
        tangent, estimates = self.tangent(x[0]), h(x)[:, 0]
        near = tangent.extremes((tangent.K @ x[0])[None], h, 1.0, relative=True).values[0, 0]
        # Both models are unbounded along the same directions, those that K does not see.
        distance = np.abs(near - estimates[0])
        least = distance[np.isfinite(distance)].max(initial=0) / 10
        steps = np.maximum(distance, least or 1.0)[(signs > 0).astype(int)]
        return estimates, steps * step_lengths(heights)

    def given(self, data: Array) -> Self:
        if (noise := self.structure.noise.estimated_from(data)) is self.structure.noise:
            return self
        conditional = copy.copy(self)
        conditional.structure = replace(self.structure, noise=noise)
        return conditional

    @property
    def data_size(self) -> int:
        noise = self.structure.noise
        return _MANY_EVENTS if noise.padded else noise.size

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return self.structure.draw(x, n, rng)

    def data_from_scores(self, x: Array) -> FromScores | None:
        return self.structure.noise.from_scores(self.structure.predict(x))

    def deviance(self, x: Array, data: Array) -> Array:
        return self.structure.deviance(x, data)

    def assess(self, y: Array, data: Array, found: Extremes | None = None) -> GoodnessOfFit:
        fit, structure = self.fit(data), self.structure
        if structure.noise.padded:
            return binned_goodness(structure.noise, fit.x, data, self.freedom(fit.x, data))
        freedom = np.minimum(self.freedom(fit.x, data), structure.noise.dof)
        return goodness_of_fit(structure.noise, fit.deviance, freedom, structure.mean(fit.x))

    def freedom(self, x: Array, data: Array) -> Array:
        """Return the number of directions in which each best fit (n, p) is free to move."""
        space = self.space
        if space.rows.shape[0]:
            return np.array([space.free_directions(point).shape[1] for point in x])
        return np.asarray(((space.lower < x) & (x < space.upper)).sum(axis=1))

    def _extremes(self, data: Array, h: Quantity, levels: Array, options: Options) -> Extremes:
        fit, workers = self.fit(data, workers=options.workers), options.workers
        heights = levels - (0 if options.relative else fit.deviance[:, None, None])
        values, slopes = np.full(heights.shape, np.nan), np.full(heights.shape, np.nan)
        x = np.full((*heights.shape, self.space.size if options.points else 0), np.nan)
        iterations = np.zeros(len(data), dtype=int)
        for j in range(h.size):
            part = h.component(j)
            rows, sides = np.nonzero(heights[:, j] >= 0)
            if not len(rows):
                continue
            signs, height = 2.0 * sides - 1, heights[rows, j, sides]
            start, steps = self.first_steps(
                data[rows], part, fit.x[rows], fit.deviance[rows], height, signs
            )
            edges = signs * np.inf if part.matrix is None else self.functional_range(part)[0, sides]

            def llr(which: Array, mu: Array, part: Quantity = part, rows: Array = rows) -> _Sloped:
                np.add.at(iterations, rows[which], 1)
                fits = self.profile(data[rows[which]], part, mu, workers=workers)
                return fits.llr, fits.slope

            ends, at_edge = find_crossings(
                llr, start, signs * steps, edges, height, self.crossing_tolerance
            )
            values[rows, j, sides] = ends
            slopes[rows, j, sides] = np.where(at_edge, signs * np.inf, np.nan)
            if options.points and (found := np.isfinite(ends)).any():
                where = (rows[found], j, sides[found])
                last = self.profile(data[where[0]], part, ends[found], points=True, workers=workers)
                x[where] = last.slice_x
                slopes[where] = np.where(at_edge[found], slopes[where], last.slope)
        return Extremes(values, slopes, x, fit.deviance, iterations, h(fit.x))


def step_lengths(heights: Array) -> Array:
    """Return how many standard errors away a parabolic LLR reaches `heights`, within limits."""
    return np.asarray(np.sqrt(np.clip(heights, 1e-6, 1e6)))


def find_crossings(
    llr: Callable[[Array, Array], _Sloped],
    start: Array,
    step: Array,
    edge: Array,
    height: Array,
    tolerance: float,
) -> tuple[Array, Array]:
    """Solve ``llr(rows, mu) = height`` beyond `start`, in the direction of `step`, for many rows.

    The square root of an LLR is nearly straight, so interpolation converges fast. Returns the
    crossings, and which of them are the end of the functional's range instead.
    """
    sign, target = np.sign(step), np.sqrt(height)
    # Distances from the start, and the gaps sqrt(llr) - target there.
    inner, outer = np.zeros(len(start)), np.full(len(start), np.inf)
    inner_gap, outer_gap = -target, outer.copy()
    reach, trial = np.maximum(sign * (edge - start), 0), np.abs(step)
    last, last_gap = inner.copy(), inner_gap.copy()
    result, at_edge = np.where(np.isinf(step), sign * np.inf, edge), reach == 0
    live = np.flatnonzero(np.isfinite(step) & ~at_edge)
    for iteration in range(300):
        if not len(live):
            return result, at_edge
        at = np.minimum(trial[live], reach[live])
        mu = np.where(at == reach[live], edge[live], start[live] + sign[live] * at)
        value, slope = llr(live, mu)
        root = np.sqrt(value)
        gap = np.where(np.isinf(root), np.inf, root - np.minimum(target[live], 1e300))
        if not iteration and (np.abs(gap) <= tolerance).all():
            result[live], at_edge[live] = mu, at == reach[live]
            return result, at_edge
        inside = gap <= 0
        inner[live[inside]], inner_gap[live[inside]] = at[inside], gap[inside]
        outer[live[~inside]], outer_gap[live[~inside]] = at[~inside], gap[~inside]
        low, high = inner[live], outer[live]

        on_edge = inside & (at == reach[live])
        pinched = high - low <= 1e-11 * np.abs(step[live]) + 1e-15 * (np.abs(mu) + at)
        lost = np.isinf(reach[live]) & (low > _UNBOUNDED * (np.abs(step) + np.abs(start))[live])
        result[live] = np.where(pinched, start[live] + sign[live] * low, mu)
        result[live[lost]] = sign[live[lost]] * np.inf
        at_edge[live] = on_edge | (pinched & np.isinf(outer_gap[live]))

        with np.errstate(all="ignore"):
            chord = (at - last[live]) / (gap - last_gap[live])
            # The slope bends the secant into a parabola, unless a kink makes the two disagree.
            tangent = 2 * root / (sign[live] * slope)
            bend = np.where(np.abs(tangent - chord) < chord / 2, tangent - chord, 0)
            secant = at - gap * (chord + bend * last_gap[live] / (last_gap[live] - gap))
        last[live], last_gap[live] = at, gap
        # Secants may creep; a regular halving bounds the number of steps.
        useful = (secant > low) & (secant < high) & (iteration < 12 or iteration % 2 == 0)
        outward = np.where(useful, np.minimum(secant, 8 * low), 8 * low)
        trial[live] = np.where(np.isinf(high), outward, np.where(useful, secant, (low + high) / 2))
        live = live[~(on_edge | pinched | lost | (np.abs(gap) <= tolerance))]
    raise ConvergenceError("the search for an endpoint did not converge")
