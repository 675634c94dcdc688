"""The Berger-Boos test of ``h(x) = mu`` for one observation."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from optinfer._calibration.ascent import Ascent
from optinfer._calibration.plausible import PlausibleSet
from optinfer._calibration.quantiles import TIE, Threshold, draws_for, order_statistic
from optinfer._calibration.screening import Simulations
from optinfer._calibration.settings import SETTINGS
from optinfer._calibration.splitting import Chance
from optinfer._calibration.statistic import Statistic
from optinfer._typing import Array
from optinfer.intervals.method import Request
from optinfer.models.noise.tails import chi_square_level


def is_small(request: Request) -> bool:
    """Return whether the model is a linear Gaussian one that fits in microseconds."""
    entries = request.solver.tail.dof * request.structure.space.size
    return request.is_linear_gaussian and entries <= SETTINGS.small_model_entries


def draws_factor(request: Request) -> float:
    """Return how many times the usual draws a request can afford."""
    return SETTINGS.small_model_factor if is_small(request) else 1.0


def eta_share(request: Request) -> float:
    """Return the share of the error rate that goes to the plausible set."""
    return SETTINGS.eta_share_discrete if request.solver.discrete else SETTINGS.eta_share


class SliceTest:
    """The test of functional `j` on observation `i` of a request.

    Attributes
    ----------
    floor, ceiling : float
        Limits of the threshold: the classical one, and one that holds at every truth.
    shallow : bool
        Whether the endpoint has proved sensitive to a threshold that is not the classical one.
    rugged : bool
        Whether the quantile has proved to have peaks far from the best fit.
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
        solver = request.solver.given(request.data[i])
        solver.require_simulation()
        self._data, self._rng = request.data[i : i + 1], rng
        self._effort, self.miss = effort, request.miss - eta
        self._solver, self._h = solver, request.h.component(j)
        self._side, self._workers = request.side, workers
        # The general solver's gradient takes the noise to be additive.
        self._rough_gradient = not (solver.compiled or request.structure.noise.gaussian)
        self.floor = request.classical_threshold
        # An LLR is at most the deviance of the truth. A simulated bound on that needs some room.
        room = SETTINGS.unproved_bound_factor if solver.tail.relative else 1
        self.ceiling = max(solver.tail.level(self.miss) * room, self.floor)
        fit = solver.fit(self._data)
        best, self._estimate = float(fit.deviance[0]), float(self._h(fit.x)[0, 0])
        self._region = PlausibleSet.of(
            solver, self._data[0], best, eta, reach=self.ceiling + SETTINGS.spare_reach
        )
        self._draws = draws_for(self.miss, SETTINGS.tail_draws * effort * draws_factor(request))
        # The fit of a small linear Gaussian model costs no more than screening its draw would.
        self._pilot = 0 if is_small(request) else round(SETTINGS.first_share * self._draws)
        self._simulations: Simulations | None = None
        freedom = solver.plausible_freedom(fit.x[0], self._h)
        self._slice_reach = np.inf if freedom is None else chi_square_level(freedom, eta)
        self.shallow = self.rugged = False
        self._splits = request.miss < SETTINGS.rare_miss and self.statistic.can_split(fit.x[0])
        self.affordable = self._splits or request.miss >= SETTINGS.least_miss
        self._stage_draws = max(round(SETTINGS.stage_draws * effort), SETTINGS.least_stage_draws)

    @functools.cached_property
    def statistic(self) -> Statistic:
        """Made when it is needed, as the solver simulates to look for modes."""
        modes = self._solver.modes(self._data[0])
        return Statistic(self._solver, self._h, self._side, self._workers, modes)

    def crossing(self, end: int, level: float) -> tuple[float, bool]:
        """Return the value whose LLR is `level`, and whether no value lies beyond it."""
        levels = np.where(np.arange(2) == end, level, -1.0)
        found = self._solver.extremes(self._data, self._h, levels, relative=True)
        mu = float(found.values[0, 0, end])
        return mu, bool(np.isinf(mu) or np.isinf(found.slopes[0, 0, end]))

    def observed(self, mu: float) -> float:
        fits = self._solver.profile(self._data, self._h, mu)
        return float(self.statistic.of(fits, mu)[0])

    def explore(
        self, mu: float, carried: Array | None, depth: Literal["glance", "follow", "afresh", "afar"]
    ) -> tuple[Array, float]:
        """Return the worst point found on a slice, and a rough estimate of its quantile.

        It climbs from the `carried` point of another slice, for only a few steps at a "glance".
        It climbs briefly from the best fit too if "afresh", and from every start if "afar".
        """
        ascent = self.ascent(mu)
        known = [] if carried is None else [ascent.project(carried)]
        if depth == "afar":
            point, values = self.worst_point(ascent, known)
        elif depth == "afresh":
            point, values = ascent.race([*known, ascent.anchor], SETTINGS.brief_legs)[0][:2]
        else:
            steps = SETTINGS.glance_steps if depth == "glance" else SETTINGS.short_steps
            point, values = ascent.race(known, [steps])[0][:2]
        # The quantile is extrapolated from the farthest level that the draws resolve.
        resolved = max(self.miss, SETTINGS.resolved_draws / len(values))
        stretch = float(np.log(self.miss) / np.log(resolved))
        return point, min(order_statistic(values, resolved).value * stretch, self.ceiling)

    def accepts(self, mu: float) -> bool:
        observed = self.observed(mu)
        if observed <= self.floor or observed > self.ceiling or not self.affordable:
            return observed <= self.ceiling
        ascent = self.ascent(mu, enough=observed)
        point = self.worst_point(ascent)[0]
        if ascent.succeeded or observed <= self.threshold(point).value + TIE:
            return True
        return self.is_lumpy(mu, point) and self.accepts_nearby(mu, point)

    def is_lumpy(self, mu: float, point: Array) -> bool:
        """Return whether the data at `point`, or at the best fit on a slice, take few values."""
        if not self._solver.discrete:
            return False
        points = (point, self.ascent(mu).anchor)
        return any(self.statistic.is_lumpy_at(x, self._rng) for x in points)

    def accepts_nearby(self, mu: float, carried: Array) -> bool:
        """Test at many points without a gradient, since that cannot see discrete jumps."""
        ascent = self.ascent(mu)
        around = ascent.surroundings(
            SETTINGS.gap_points, SETTINGS.gap_reach * np.sqrt(self.ceiling)
        )
        points = np.vstack([ascent.anchor, ascent.project(carried), around])
        if self._splits:
            n, observed = self._stage_draws // 2, self.observed(mu)
            found = (self.statistic.rare_chance(x, observed, n, self._rng) for x in points[:2])
            return any(p.value + SETTINGS.error_margin * p.error > self.miss for p in found)
        n = SETTINGS.gap_draws_factor * self._draws
        chances = self.statistic.tail_chances(points, self.observed(mu), n, self._rng)
        return bool(chances.max() > self.miss - SETTINGS.error_margin * np.sqrt(self.miss / n))

    def worst_point(self, ascent: Ascent, known: Sequence[Array] = ()) -> tuple[Array, Array]:
        """Search a slice thoroughly. Return the worst point, and some LLRs simulated there.

        Climbs start from the best fit, which lies near the truth, from the point that imitates the
        other end of the interval, from a random far point and from any `known` points.
        """
        radius = np.sqrt(self.ceiling)
        near = list(known) or [ascent.anchor]
        starts = [*near, *self._opposite(ascent), ascent.scatter(radius)]
        climbers = ascent.race(starts, SETTINGS.long_legs)
        if ascent.rugged and not ascent.succeeded:
            # Where one far peak stands out there are usually more, and they take longer to climb.
            self.rugged, best = True, climbers[0].x
            careful = replace(ascent, draws=SETTINGS.careful_factor * ascent.draws)
            others = [ascent.scatter(radius, best) for _ in range(SETTINGS.rugged_starts)]
            climbers = careful.race([best, *others], SETTINGS.long_legs)
        extras = [ascent.anchor] if self._solver.discrete else []
        if self._rough_gradient:
            extras += [*ascent.surroundings(SETTINGS.scattered_points, radius)]
        if ascent.succeeded or not extras:
            return climbers[0].x, climbers[0].values
        points = [*(climber.x for climber in climbers), *extras]
        return ascent.best_of(points, SETTINGS.comparison_factor * ascent.draws)

    def _opposite(self, ascent: Ascent) -> list[Array]:
        other = int(ascent.mu < self._estimate)
        levels = np.where(np.arange(2) == other, self.floor, -1.0)
        found = self._solver.extremes(self._data, self._h, levels, relative=True, points=True)
        end = found.x[0, 0, other]
        return [ascent.opposite(end)] if np.isfinite(found.values[0, 0, other]) else []

    def is_near(self, end: int, first: float, second: float) -> bool:
        """Return whether two levels give nearly one end, so that they share their threshold."""
        return self._shift(end, first, second) <= SETTINGS.near_share and not self.rugged

    def _shift(self, end: int, first: float, second: float) -> float:
        """Return how far an end moves between two levels, as a share of the length."""
        levels = np.maximum([first, second], self.floor)[:, None, None]
        found = self._solver.extremes(self._data.repeat(2, axis=0), self._h, levels, relative=True)
        values = found.values[:, 0]
        if not np.isfinite(values).all():
            return np.nan
        return float(np.ptp(values[:, end]) / (np.ptp(values[0]) or 1))

    def note_sensitivity(self, found: Threshold, end: int) -> None:
        self.shallow = False
        if found.value > SETTINGS.regular_gain * self.floor:
            shift = self._shift(end, found.value, found.value + found.error)
            self.shallow = shift * found.value > SETTINGS.shallow_shift * found.error

    def steadied(self, found: Threshold, end: int, point: Array) -> Threshold:
        """Simulate more, where a small error in the threshold would move the end too far."""
        shift = self._shift(end, found.value, found.value + found.error)
        wanted = SETTINGS.steady_share / np.sqrt(self._effort)
        if not shift > SETTINGS.steady_slack * wanted:
            return found
        multiple = min((shift / wanted) ** 2, SETTINGS.most_steadying)
        if (
            self.shallow
            and multiple >= SETTINGS.careful_factor
            and not (found.tied or self._splits)
        ):
            ascent = self.ascent(self.statistic.value_of(point))
            careful = replace(ascent, draws=SETTINGS.careful_factor * ascent.draws)
            both = point, careful.climb(point, SETTINGS.polishing_steps)
            point, _ = careful.best_of(both, SETTINGS.comparison_factor * careful.draws)
        return self.threshold(point, multiple)

    def threshold(self, point: Array, multiple: float = 1.0) -> Threshold:
        """Return the quantile from draws that played no part in choosing `point`.

        `multiple` scales their number. Those of an earlier call at the same point count toward it.
        """
        if self._splits:
            n = round(multiple * self._stage_draws)
            found = self.statistic.rare_quantile(point, self.miss, n, self._rng)
        else:
            if self._simulations is None or self._simulations.x is not point:
                self._simulations = Simulations(
                    self.statistic, point, self.miss, self._pilot, self._rng
                )
            found = self._simulations.quantile(round(multiple * self._draws))
        return found._replace(value=min(found.value, self.ceiling))

    def chance(self, mu: float, value: float, n_draws: int) -> Chance:
        """Return the largest chance of reaching `value` among the plausible truths of a slice."""
        ascent, statistic = self.ascent(mu), self.statistic
        point = self.worst_point(ascent)[0]
        beyond = np.count_nonzero(statistic.simulate(point, n_draws, self._rng) >= value - TIE)
        if beyond >= SETTINGS.counted_draws or not statistic.can_split(point):
            share = (beyond + 1) / (n_draws + 1)
            error = float(np.sqrt(share * (1 - share) / n_draws))
            return Chance(share, error, bool(beyond >= SETTINGS.resolved_draws))
        # The ascent aims at a moderate level, whose worst point need not be the worst far out.
        scaled = round(n_draws * SETTINGS.stage_draws / SETTINGS.pvalue_draws)
        n = max(scaled, SETTINGS.least_stage_draws)
        trials = [
            statistic.rare_chance(x, value, n // 3, self._rng) for x in (point, ascent.anchor)
        ]
        clearly = trials[1].value > trials[0].value + SETTINGS.error_margin * trials[0].error
        return statistic.rare_chance(ascent.anchor if clearly else point, value, 2 * n, self._rng)

    def ascent(self, mu: float, enough: float = np.inf) -> Ascent:
        fits = self._solver.profile(self._data, self._h, mu, points=True)
        draws = max(round(SETTINGS.gradient_draws * self._effort), SETTINGS.least_gradient_draws)
        level = min(self._region.level, fits.deviance[0] + fits.llr[0] + self._slice_reach)
        region = replace(self._region, level=float(level))
        return Ascent(
            self.statistic, self.miss, mu, fits.slice_x[0], self._rng, region, draws, enough
        )
