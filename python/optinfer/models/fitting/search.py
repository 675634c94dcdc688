"""The global search for the best fit of one observation."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from optinfer._core import fitting
from optinfer._errors import ConvergenceError
from optinfer._resources import batches, progress_bar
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


@dataclass(eq=False)
class GlobalFit:
    """The search for the best fit of the observation `y` (m,), and what it has found.

    The space is scanned, and fits start from the points that are better than their neighbours.
    Further scans follow while they find new minima or the fit is implausibly bad.

    Attributes
    ----------
    structure : Structure
        The one searched, with the sizes that its unbounded parameters proved to have.
    effort : float
        Multiplies the number of points.
    modes : Fits
        The distinct local minima within `margin` of the best, which comes first.
    samples, sample_deviance : ndarray (n, p) and (n,)
        The points that were scanned.
    """

    structure: Structure
    y: Array
    rng: np.random.Generator
    margin: float = 30.0
    effort: float = 1.0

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

    def run(self, starts: Array | None = None) -> Self:
        """Search, also from any `starts` (k, p). Raises an error if the best is in doubt."""
        self.space = space = self.structure.space
        self.samples, self.sample_deviance = np.empty((0, space.size)), np.empty(0)
        given = [x for x in (starts, self.structure.guess) if x is not None]
        starts = np.vstack([self._spread(_FIRST_SCAN), *given])
        self._descend(starts if len(starts) else self.samples[:1])
        charted = with_chart(self.structure, self.y, self.modes[:1])
        if not charted and (len(self.modes.x) > 1 or not self._is_plausible()):
            self._scan_further()
            charted = with_chart(self.structure, self.y, self.modes[:1])
        if charted:
            self.structure = charted
            return self.run(self.leaders[:1])
        self._require_minimum()
        if self.structure.chart or (reach := _reach(self.structure, self.y, self.modes)) is None:
            return self
        self.structure = replace(self.structure, space=replace(space, reach=reach))
        return self.run(self.modes.x)

    def _scan_further(self) -> None:
        with progress_bar(len(_FURTHER_SCANS), "search for the best fit") as bar:
            for i, scan in enumerate(_FURTHER_SCANS):
                best, count = self.deviance, len(self.modes.x)
                if len(starts := self._spread(scan) if scan.density else self._lines(scan)):
                    self._descend(np.vstack([self.modes.x, starts]))
                bar.update()
                news = self.deviance < best - 0.01 or len(self.modes.x) > count
                # Lines find what is narrow and spread points what is far, so both have a turn.
                if i and not news and self._is_plausible():
                    break

    def _spread(self, scan: _Scan) -> Array:
        """Scan the whole space, and return the points from which to fit."""
        effort = self.effort * scan.density
        size = effort * min(self.space.size, 16)
        unit = spread_points(self.space.size, int(_POINTS_A_PARAMETER * size) + 8, self.rng)
        points = scatter(self.space, unit, linear=scan.linear, decades=scan.decades)
        heights = self._deviance(points)
        self.samples = np.concatenate([self.samples, points])
        self.sample_deviance = np.concatenate([self.sample_deviance, heights])
        count = int(4 * size + 6 * effort) + 1
        return np.asarray(points[fitting.promising_points(unit, heights, count)])

    def _lines(self, scan: _Scan) -> Array:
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

    def _descend(self, starts: Array) -> None:
        """Fit from `starts`, and keep the distinct minima."""
        stopping: dict[str, Any] = {
            "tolerance": 1e-13,
            "max_iterations": 100,
            "margin": self.margin,
        }
        fits = fit_batch(self.structure, self.y, starts, rivals=len(starts), **stopping)
        fits = fits[np.argsort(fits.deviance, kind="stable")]
        heights = fits.deviance
        kept = ~fits.abandoned & (heights <= heights[0] + self.margin) & (heights < np.inf)
        kept[0] = True
        self.modes: Fits = fits[np.flatnonzero(kept)[:_MOST_MODES]]
        # The distinct ends of these fits, the best first, however poor.
        self.leaders: Array = fits.x[np.append(True, heights[1:] > heights[:-1] + 1e-3)]
        settle(self.structure, self.y[None], self.modes[:1], rounds=2)

    def _is_plausible(self) -> bool:
        noise, best = self.structure.noise, self.modes[:1]
        if np.isinf(self.deviance) or not noise.has_mean:
            return self.deviance < np.inf
        freedom = np.array([min(self.space.size, noise.dof - 1)])
        mean = best.x if noise.gaussian else self.structure.mean(best.x)
        return bool(goodness_of_fit(noise, best.deviance, freedom, mean).pvalue > _PLAUSIBLE)

    def _require_minimum(self) -> None:
        if np.isinf(self.deviance):
            raise ValueError(
                f"the data have no likelihood at any of the {len(self.samples)} points tried: "
                f"{self.structure.describe_undefined(self.samples[0], self.y)}"
            )
        self.structure.check_derivatives(self.x, self.modes.spread[0])
        if self.modes.converged[0]:
            return
        settle(self.structure, self.y[None], self.modes[:1], rounds=12)
        refuse_obstacles(self.structure, self.y[None], self.modes[:1])
        if not self.modes.converged[0]:
            raise ConvergenceError(
                f"the best fit did not converge; it was last at {self.space.describe_point(self.x)}"
                ". If that is far out, the likelihood has no maximum: give finite bounds"
            )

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
        parts = []
        for rows in batches(len(points), _BATCH_ENTRIES // len(self.y)):
            check_stop()
            parts.append(self.structure.deviance(points[rows], self.y))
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
