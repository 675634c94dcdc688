"""Extremes of a functional, by following the LLR outward until it crosses a threshold."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.fitting.goodness import GoodnessOfFit, binned_goodness, goodness_of_fit
from optinfer.models.fitting.simulated_tail import SimulatedTail
from optinfer.models.fitting.solvers.base import Extremes, Options, Profile, Solver
from optinfer.models.functional import Quantity
from optinfer.models.noise.base import FromScores
from optinfer.models.structure import Structure

# A functional that moves this many first steps without a crossing counts as unbounded.
_UNBOUNDED = 1e9
# Batches of observations that differ in length are sized as if each had this many.
_MANY_EVENTS = 2000
# Values of an LLR, and their derivatives in mu, which may be NaN.
_Sloped = tuple[Array, Array]


@dataclass(frozen=True)
class Wanted:
    """Ends to find. Every array has a row for each end."""

    h: Quantity
    functionals: Array  # the component of `h`
    sides: Array  # 0 for the low end, 1 for the high
    heights: Array  # the LLR at the end
    data: Array
    x: Array  # the best fit
    best: Array  # its deviance

    @property
    def signs(self) -> Array:
        return 2.0 * self.sides - 1

    @property
    def lengths(self) -> Array:
        """How many standard errors away a parabolic LLR would put each end, within limits."""
        return np.asarray(np.sqrt(np.clip(self.heights, 1e-6, 1e6)))

    def at(self, x: Array) -> Array:
        """Return each end's functional at a point of its own."""
        return np.asarray(self.h(x)[np.arange(len(x)), self.functionals])

    def profile(
        self, fit: Callable[..., Profile], rows: Array, mu: Array, options: Options
    ) -> Profile:
        """Call a solver's `fit` on a slice for each of some ends, once for each functional."""
        runs = np.flatnonzero(np.diff(self.functionals[rows])) + 1
        parts = [
            fit(self.data[own], self.h.component(self.functionals[own[0]]), values, options)
            for own, values in zip(np.split(rows, runs), np.split(mu, runs), strict=True)
        ]
        return (
            parts[0] if len(parts) == 1 else Profile(*map(np.concatenate, zip(*parts, strict=True)))
        )


class CrossingSolver(Solver):
    """A solver that works on the data as they are, and whose extremes come from its slices."""

    #: The error allowed in the square root of the LLR at an endpoint.
    crossing_tolerance = 1e-8

    def __init__(self, structure: Structure) -> None:
        self.structure, self.space = structure, structure.space
        self.tail = structure.noise.tail or SimulatedTail(structure)
        self.discrete = structure.noise.discrete

    def first_steps(self, ends: Wanted) -> tuple[Array, Array]:
        """For each end, return a value of `h` on its inner side, and the size of a step outward.

        The step should stop near the end. It is infinite only if that side is known to be
        unbounded. This one serves a linear `h`, and takes the step of the tangent model.
        """
        tangent, x = self.tangent(ends.x[0]), ends.x[:1]
        near = tangent.extremes((tangent.K @ x[0])[None], ends.h, 1.0, relative=True).values[0]
        # Both models are unbounded along the same directions, those that K does not see.
        distance = np.abs(near - ends.h(x).T)
        least = distance.max(axis=1, where=np.isfinite(distance), initial=0, keepdims=True) / 10
        steps = np.maximum(distance, np.where(least > 0, least, 1))
        return ends.at(ends.x), steps[ends.functionals, ends.sides] * ends.lengths

    def edges(self, ends: Wanted) -> Array:
        """Return the farthest value that the constraints allow each end."""
        if ends.h.matrix is None:
            return np.asarray(ends.signs * np.inf)
        return np.asarray(self.functional_range(ends.h)[ends.functionals, ends.sides])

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
        fit = self.fit(data, workers=options.workers)
        heights = levels - (0 if options.relative else fit.deviance[:, None, None])
        found = Extremes.blank(fit, h, options)
        functionals, rows, sides = np.nonzero(heights.swapaxes(0, 1) >= 0)
        if not len(rows):
            return found
        where, known = (rows, functionals, sides), (data[rows], fit.x[rows], fit.deviance[rows])
        ends = Wanted(h, functionals, sides, heights[where], *known)

        def llr(which: Array, mu: Array) -> _Sloped:
            np.add.at(found.iterations, rows[which], 1)
            fits = ends.profile(self._profile, which, mu, Options(workers=options.workers))
            return fits.llr, fits.slope

        start, steps = self.first_steps(ends)
        problem = start, ends.signs * steps, self.edges(ends), ends.heights
        values, at_edge = find_crossings(llr, *problem, self.crossing_tolerance)
        slopes = np.full(len(rows), np.nan)
        if options.points and len(own := np.flatnonzero(np.isfinite(values))):
            last = ends.profile(self._profile, own, values[own], options)
            found.x[rows[own], functionals[own], sides[own]], slopes[own] = last.slice_x, last.slope
        found.values[where] = values
        found.slopes[where] = np.where(at_edge, ends.signs * np.inf, slopes)
        return found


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
