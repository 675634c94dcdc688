"""The global search for the best fit of one observation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optinfer._core import fitting
from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar
from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.models.fitting.charts import with_chart
from optinfer.models.fitting.goodness import goodness_of_fit
from optinfer.models.fitting.local import Fits, fit_batch, refuse_obstacles, settle
from optinfer.models.starts import make_feasible, scatter, spread_points, widest_spread
from optinfer.models.structure import Structure


@dataclass(frozen=True)
class _Scan:
    """One look at the space: spread points, or with no `density` lines through the best fits."""

    density: int = 0  # beside the first scan's
    linear: bool = False
    decades: float = 4


_FIRST_SCAN = _Scan(1)
# Tried in turn while the fit is implausible, or the last one found something new.
_FURTHER_SCANS = (
    _Scan(linear=True),
    _Scan(4, linear=True),
    _Scan(decades=30),
    _Scan(8),
    _Scan(linear=True),
    _Scan(8, linear=True),
    _Scan(4, decades=20),
    _Scan(),
    _Scan(linear=True),
)
_POINTS_A_PARAMETER = 96
# A fit with a smaller p-value may well be a false minimum.
_PLAUSIBLE = 0.01
# This many minima are points of a flat valley or a ripple, of which more would tell nothing.
_MOST_MODES = 100
# Lines pass through this many fits, as a narrow minimum shows only if the other parameters suit it.
_LINE_ORIGINS = 6
_LINE_STARTS = 8
_DENSEST_LINE = 1 << 16
# Finite differences cannot tell so small a share of a parameter's effect from none.
_UNSEEN = 1e-6
_BATCH_ENTRIES = 1 << 18


@dataclass(frozen=True)
class GlobalFit:
    """What a global search found.

    Attributes
    ----------
    structure : Structure
        The one searched, with the sizes that its unbounded parameters proved to have.
    modes : Fits
        The distinct local minima within the margin, the best first.
    samples, sample_deviance : ndarray (n, p) and (n,)
        The points that were scanned.
    """

    structure: Structure
    modes: Fits
    samples: Array
    sample_deviance: Array

    @property
    def x(self) -> Array:
        return np.asarray(self.modes.x[0])

    @property
    def deviance(self) -> float:
        return float(self.modes.deviance[0])

    @property
    def rank(self) -> int:
        """The number of directions that the data see, among the parameters off their bounds."""
        shares = self.modes.independence[0]
        return int(np.count_nonzero((shares > _UNSEEN**2) & (shares < np.inf)))


def fit_global(
    structure: Structure,
    y: Array,
    rng: np.random.Generator,
    *,
    starts: Array | None = None,
    margin: float = 30.0,
    effort: float = 1.0,
) -> GlobalFit:
    """Find the best fit of the observation `y` (m,), and other minima within `margin` of it.

    The space is scanned, and fits start from the points that are better than their neighbours.
    Further scans follow while they find new minima or the fit is implausibly bad. `starts` (k, p)
    are tried too. `effort` multiplies the number of points.
    """
    search = _Search(structure, y, rng, margin, effort)
    given = [x for x in (starts, structure.guess) if x is not None]
    news = search.descend(np.vstack([search.spread(_FIRST_SCAN), *given]))
    charted = search.chart()
    if not charted and (news or not search.is_plausible()):
        search.scan_further()
        charted = search.chart()
    if charted:
        return fit_global(charted, y, rng, starts=search.leaders[:1], margin=margin, effort=effort)
    modes = search.finish()
    if structure.chart is None and (reach := _reach(structure, y, modes)) is not None:
        wider = replace(structure, space=replace(structure.space, reach=reach))
        return fit_global(wider, y, rng, starts=modes.x, margin=margin, effort=effort)
    return GlobalFit(
        structure, modes, np.concatenate(search.samples), np.concatenate(search.values)
    )


class _Search:
    def __init__(
        self, structure: Structure, y: Array, rng: np.random.Generator, margin: float, effort: float
    ) -> None:
        self.structure, self.space, self.y, self.rng = structure, structure.space, y, rng
        self.margin, self.effort = margin, effort
        self.samples: list[Array] = []
        self.values: list[Array] = []
        self.modes: Fits | None = None
        # The ends of the last fits, the best first, however poor.
        self.leaders = np.empty((0, self.space.size))

    def scan_further(self) -> None:
        with progress_bar(len(_FURTHER_SCANS), "search for the best fit") as bar:
            for i, scan in enumerate(_FURTHER_SCANS):
                news = self.descend(self.spread(scan) if scan.density else self.lines(scan))
                bar.update()
                # Lines find what is narrow and spread points what is far, so both have a turn.
                if i and not news and self.is_plausible():
                    break

    def chart(self) -> Structure | None:
        return None if self.modes is None else with_chart(self.structure, self.y, self.modes[:1])

    def spread(self, scan: _Scan) -> Array:
        """Scan the whole space, and return the points from which to fit."""
        effort = self.effort * scan.density
        size = effort * min(self.space.size, 16)
        unit = spread_points(self.space.size, int(_POINTS_A_PARAMETER * size) + 8, self.rng)
        points = scatter(self.space, unit, linear=scan.linear, decades=scan.decades)
        self.samples.append(points)
        self.values.append(self._deviance(points))
        count = int(4 * size + 6 * effort) + 1
        return np.asarray(points[fitting.promising_points(unit, self.values[-1], count)])

    def lines(self, scan: _Scan) -> Array:
        """Scan each parameter alone, as finely as its ripples need, and return the lowest dips."""
        starts = [self.leaders[:0]]
        for j in np.flatnonzero(self.space.upper > self.space.lower).tolist():
            count = 64
            for origin in self.leaders[: _LINE_ORIGINS if self.space.size <= 16 else 1]:
                dips = self._dips(origin, j, count, scan)
                while len(dips) > count / 6 and count < _DENSEST_LINE * self.effort:
                    count *= 4
                    dips = self._dips(origin, j, count, scan)
                starts.append(dips[:_LINE_STARTS])
                if count == 64 and len(dips) <= 1:
                    break
        return np.vstack(starts)

    def descend(self, starts: Array) -> bool:
        """Fit from `starts`. Return whether that found a further minimum, or a better one."""
        if not len(starts):
            return False
        known = self.modes
        starts = starts if known is None else np.vstack([known.x, starts])
        stopping: dict[str, Any] = {"tolerance": 1e-9, "max_iterations": 100, "margin": self.margin}
        fits = fit_batch(self.structure, self.y, starts, rivals=len(starts), **stopping)
        order = np.argsort(fits.deviance, kind="stable")
        kept = ~fits.abandoned & (fits.deviance <= fits.deviance[order[0]] + self.margin)
        kept &= fits.deviance < np.inf
        kept[order[0]] = True
        self.modes = fits[order[kept[order]][:_MOST_MODES]]
        heights = fits.deviance[order]
        self.leaders = fits.x[order[np.append(True, heights[1:] > heights[:-1] + 1e-3)]]
        if not self.modes.converged[0]:
            self._settle_best(rounds=2)
        if known is None:
            return len(self.modes.x) > 1
        gain = known.deviance[0] - self.modes.deviance[0]
        return bool(gain > 0.01 or len(self.modes.x) > len(known.x))

    def is_plausible(self) -> bool:
        if self.modes is None or np.isinf(self.modes.deviance[0]):
            return False
        noise, best = self.structure.noise, self.modes.x[:1]
        if not noise.has_mean:
            return True
        freedom = np.array([min(self.space.size, noise.dof - 1)])
        mean = best if noise.gaussian else self.structure.mean(best)
        return bool(
            goodness_of_fit(noise, self.modes.deviance[:1], freedom, mean).pvalue > _PLAUSIBLE
        )

    def finish(self) -> Fits:
        """Return the minima, or raise an error if the best cannot be trusted."""
        if self.modes is None or np.isinf(self.modes.deviance[0]):
            raise ValueError(
                f"the data have no likelihood at any of the {sum(map(len, self.samples))} points "
                f"tried: {self.structure.describe_undefined(self.samples[0][0], self.y)}"
            )
        self.structure.check_derivatives(self.modes.x[0], self.modes.spread[0])
        if not self.modes.converged[0]:
            self._settle_best(rounds=12)
            refuse_obstacles(self.structure, self.y[None], self.modes[:1])
        if not self.modes.converged[0]:
            raise ConvergenceError(
                "the best fit did not converge; it was last at "
                f"{self.space.describe_point(self.modes.x[0])}. If that is far out, the likelihood "
                "has no maximum: give finite bounds"
            )
        return self.modes

    def _settle_best(self, rounds: int) -> None:
        assert self.modes is not None
        settle(self.structure, self.y[None], self.modes[:1], rounds=rounds)

    def _dips(self, origin: Array, j: int, count: int, scan: _Scan) -> Array:
        """Return the local minima among `count` points of a line, the lowest first."""
        unit = np.full((count, self.space.size), 0.5)
        unit[:, j] = (np.arange(count) + self.rng.random()) / count
        points = np.tile(origin, (count, 1))
        points[:, j] = scatter(self.space.box, unit, linear=scan.linear, decades=scan.decades)[:, j]
        points = make_feasible(self.space, points)
        heights = np.pad(self._deviance(points), 1, constant_values=np.inf)
        before, middle, after = heights[:-2], heights[1:-1], heights[2:]
        # Rounding makes ripples on a plateau, which are no minima.
        deep = np.maximum(before, after) > middle + 1e-3 + 1e-9 * np.abs(middle)
        dips = np.flatnonzero((middle < before) & (middle <= after) & deep)
        return np.asarray(points[dips[np.argsort(middle[dips], kind="stable")]])

    def _deviance(self, points: Array) -> Array:
        size, parts = max(_BATCH_ENTRIES // len(self.y), 1), []
        for begin in range(0, len(points), size):
            check_stop()
            parts.append(self.structure.deviance(points[begin : begin + size], self.y))
        return np.concatenate(parts)


def _reach(structure: Structure, y: Array, modes: Fits) -> Array | None:
    """Return larger sizes for unbounded parameters that act only in much larger units, if any."""
    space, x = structure.space, modes.x[0]
    if not (unbounded := np.isinf(space.upper - space.lower)).any():
        return None
    widest, reach = widest_spread(space, x), space.units.copy()
    for j in np.flatnonzero(unbounded & (modes.spread[0] > 0.1 * widest)):
        sizes = widest[j] * np.geomspace(10, 1e61, 31)
        points = np.tile(x, (len(sizes), 1))
        points[:, j] += sizes if np.isinf(space.upper[j]) else -sizes
        change = np.abs(structure.deviance(make_feasible(space, points), y) - modes.deviance[0])
        # A parameter in the wrong units has an effect that grows without end. A plateau does not.
        if (felt := np.flatnonzero(change > 1)).size and change[-1] > 1e6 and space.reach is None:
            reach[j] = sizes[felt[0]] if np.isfinite(change[felt[0]]) else reach[j]
    return None if np.array_equal(reach, space.units) else reach
