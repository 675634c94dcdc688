"""The Berger-Boos test of ``h(x) = mu`` for one observation."""

from dataclasses import replace

import numpy as np

from optinfer._typing import Array
from optinfer.intervals.ascent import LONG, SHORT, Ascent
from optinfer.intervals.berger_boos import BergerBoosSet
from optinfer.intervals.method import Request
from optinfer.intervals.statistic import (
    LEAST_MISS,
    TIE,
    Statistic,
    Threshold,
    draws_for,
    is_lumpy,
    order_statistic,
)

# The Monte Carlo error to aim for in an endpoint, as a share of the length.
_STEADY = 0.007


class SliceTest:
    """The test of functional `j` on observation `i` of a request.

    Attributes
    ----------
    floor, ceiling : float
        Limits of the threshold: the classical one, and one that holds at every truth.
    shallow : bool
        Whether the endpoint has proved sensitive to its threshold.
    """

    def __init__(
        self,
        request: Request,
        i: int,
        j: int,
        eta: float,
        effort: float,
        rng: np.random.Generator,
        workers: int,
    ) -> None:
        solver = request.solver
        solver.require_simulation()
        self._data, self._rng = request.data[i : i + 1], rng
        self._effort, self.miss = effort, request.miss - eta
        self.statistic = Statistic(
            solver, request.h.component(j), request.side, workers, solver.modes(self._data[0])
        )
        self.floor = request.classical_threshold
        # An LLR is at most the deviance of the truth. A simulated bound on that needs some room.
        bound = solver.tail.level(self.miss) * (2 if solver.relative_region else 1)
        self.ceiling = max(bound, self.floor)
        best = float(solver.fit(self._data).deviance[0])
        self._region = BergerBoosSet.of(solver, self._data[0], best, eta, reach=self.ceiling + 0.5)
        self._draws = draws_for(self.miss, 450 * effort * solver.thrift)
        self.shallow = False
        self.affordable = request.miss >= LEAST_MISS

    def crossing(self, end: int, level: float) -> tuple[float, bool]:
        """Return the value whose LLR is `level`, and whether no value lies beyond it."""
        levels = np.where(np.arange(2) == end, level, -1.0)
        found = self.statistic.solver.extremes(self._data, self.statistic.h, levels, relative=True)
        mu = float(found.values[0, 0, end])
        return mu, bool(np.isinf(mu) or np.isinf(found.slopes[0, 0, end]))

    def observed(self, mu: float) -> float:
        fits = self.statistic.solver.profile(self._data, self.statistic.h, mu)
        return float(self.statistic.of(fits, mu)[0])

    def explore(
        self, mu: float, carried: Array | None, *, afresh: bool = False, afar: bool = False
    ) -> tuple[Array, float]:
        """Return the worst point found on a slice, and a rough estimate of its quantile.

        It climbs from the `carried` point of another slice; if `afresh`, briefly from the best fit
        too; and if `afar`, from every start.
        """
        ascent = self.ascent(mu)
        if not afar:
            ascent = replace(ascent, draws=ascent.draws * 2 // 3)
        points = [] if carried is None else [ascent.climb(ascent.project(carried), SHORT)]
        if afar:
            points += self.fresh_points(ascent)
        elif afresh:
            points.append(ascent.climb(ascent.anchor, LONG[1:5]))
        point, values = ascent.best_of(points, 3 * ascent.draws)
        return point, self._rough_quantile(values)

    def accepts(self, mu: float) -> bool:
        observed = self.observed(mu)
        if observed <= self.floor or observed > self.ceiling or not self.affordable:
            return observed <= self.ceiling
        ascent = self.ascent(mu, enough=observed)
        point = self.worst_point(ascent)
        if ascent.succeeded or observed <= self.threshold(point).value + TIE:
            return True
        return self.is_lumpy(mu, point) and self.accepts_nearby(mu, point)

    def is_lumpy(self, mu: float, point: Array) -> bool:
        """Return whether the data at `point`, or at the best fit on a slice, take few values."""
        if not self.statistic.solver.may_tie:
            return False
        points = (point, self.ascent(mu).anchor)
        return any(is_lumpy(self.statistic.simulate(x, 300, self._rng)) for x in points)

    def accepts_nearby(self, mu: float, carried: Array) -> bool:
        """Test at many points and with no gradient, which cannot see the jumps of lumpy data."""
        ascent = self.ascent(mu)
        around = ascent.surroundings(24, 1.5 * np.sqrt(self.ceiling))
        points = np.vstack([ascent.anchor, ascent.project(carried), around])
        n = 2 * self._draws
        chances = self.statistic.tail_chances(points, self.observed(mu), n, self._rng)
        return bool(chances.max() > self.miss - 2 * np.sqrt(self.miss / n))

    def worst_point(self, ascent: Ascent) -> Array:
        points = self.fresh_points(ascent)
        return points[0] if ascent.succeeded else ascent.best_of(points, 3 * ascent.draws)[0]

    def steadied(self, found: Threshold, end: int, point: Array) -> Threshold:
        """Simulate again, and more, where a shallow LLR turns a small error into a long move."""
        solver, h = self.statistic.solver, self.statistic.h
        levels = np.maximum(found.value + np.array([0, found.error]), self.floor)
        ends = solver.extremes(
            self._data.repeat(2, axis=0), h, levels[:, None, None], relative=True
        )
        values = ends.values[:, 0]
        if not np.isfinite(values).all():
            return found
        shift, wanted = np.ptp(values[:, end]), _STEADY * np.ptp(values[0]) / np.sqrt(self._effort)
        if shift <= 1.25 * wanted:
            return found
        self.shallow = True
        return self.threshold(point, min((shift / wanted) ** 2, 8))

    def threshold(self, point: Array, multiple: float = 1.0) -> Threshold:
        """Return the quantile from draws that played no part in choosing `point`."""
        found = order_statistic(
            self.statistic.simulate(point, round(multiple * self._draws), self._rng), self.miss
        )
        return found._replace(value=min(found.value, self.ceiling))

    def ascent(self, mu: float, enough: float = np.inf) -> Ascent:
        fits = self.statistic.solver.profile(self._data, self.statistic.h, mu, points=True)
        draws = max(round(96 * self._effort), 24)
        return Ascent(
            self.statistic, self.miss, mu, fits.slice_x[0], self._rng, self._region, draws, enough
        )

    def fresh_points(self, ascent: Ascent) -> list[Array]:
        """Climb from the best fit, which lies near the truth, and from a random far point."""
        near = ascent.climb(ascent.anchor, LONG)
        far = ascent.climb(ascent.scatter(np.sqrt(self.ceiling)), LONG)
        points = [near, far, ascent.anchor]
        if not self.statistic.solver.exact_uphill:
            points += [*ascent.surroundings(8, np.sqrt(self.ceiling))]
        return points

    def _rough_quantile(self, values: Array) -> float:
        """Far tails are stretched from the last level that the draws resolve."""
        resolved = max(self.miss, 8 / len(values))
        stretch = np.log(self.miss) / np.log(resolved)
        return min(order_statistic(values, resolved).value * float(stretch), self.ceiling)
