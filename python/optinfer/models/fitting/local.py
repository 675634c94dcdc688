"""Local fits of any model, for a batch of observations at once.

The method, Levenberg-Marquardt within the parameter space, is in ``fitting/descent.hpp``.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from optinfer._core import fitting
from optinfer._resources import batches
from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.models.functional import Quantity
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import central_point, make_feasible, typical_spread
from optinfer.models.structure import MISJUDGED, Structure

_BATCH_ENTRIES = 4_000_000
#: A fit is at a minimum if it is within this much deviance of its optimality conditions.
SETTLED = 1e-3


@dataclass(frozen=True)
class Fits:
    """One local fit for each of n observations.

    Attributes
    ----------
    x : ndarray (n, p)
    deviance : ndarray (n,)
        Infinite where the slice is empty or has no likelihood.
    shortfall : ndarray (n,)
        The deviance that an undamped step still expects to gain; infinite if the fit never stopped.
    abandoned : ndarray (n,) of bool
        Whether it gave way to a better start on the same problem.
    slope : ndarray (n,)
        On a slice, the derivative of the deviance in `mu`.
    spread : ndarray (n, p)
        Each parameter's uncertainty while the others are held.
    independence : ndarray (n, p)
        In no order, the squared share of each parameter's effect that others cannot mimic. It is
        infinite for those that are on a bound or have no effect.
    obstacle : ndarray (n, p)
        A point of undefined likelihood that stopped the fit; NaN if there was none.
    """

    x: Array
    deviance: Array
    shortfall: Array
    abandoned: Array
    slope: Array
    spread: Array
    independence: Array
    obstacle: Array

    @property
    def blocked(self) -> Array:
        return np.asarray(~np.isnan(self.obstacle[:, 0]))

    @property
    def converged(self) -> Array:
        return np.asarray((self.shortfall <= SETTLED) & ~self.blocked)

    def __getitem__(self, rows: Any) -> "Fits":
        return Fits(*[values[rows] for values in vars(self).values()])

    def __setitem__(self, rows: Any, other: "Fits") -> None:
        for name, values in vars(self).items():
            values[rows] = getattr(other, name)

    @staticmethod
    def join(parts: "list[Fits]") -> "Fits":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return parts[0] if len(parts) == 1 else Fits(*map(np.concatenate, columns))


class Stopping(NamedTuple):
    """When a descent stops.

    Attributes
    ----------
    tolerance : float
        A fit stops once it expects to gain less deviance than this. 1e-4 is enough for a
        quantile and saves calls.
    rivals, margin : int, float
        Each run of `rivals` rows holds starts on one problem. Those that head for a better one's
        minimum, or will not come within `margin` of it, are abandoned.
    """

    tolerance: float = 1e-8
    max_iterations: int = 200
    rivals: int = 1
    margin: float = np.inf


def fit_batch(
    structure: Structure,
    y: Array,
    start: Array,
    h: Quantity | None = None,
    mu: Array | float = 0.0,
    **stopping: Any,
) -> Fits:
    """Minimise the deviance of each observation, from its start to the nearest local minimum.

    Parameters
    ----------
    y, start : ndarray (n, m) or (m,), and (n, p) or (p,)
        Rows with the same start share the first calls of the model.
    h, mu : a scalar Quantity, and a float or ndarray (n,)
        Confine each fit to ``h(x) = mu``. The start need not lie there.
    **stopping
        The fields of `Stopping`.
    """
    y, start = y.reshape(-1, y.shape[-1]), start.reshape(-1, start.shape[-1])
    if (chart := structure.chart) is not None:
        z = chart.coordinates(make_feasible(structure.space, start.astype(float)))
        on_slice = () if h is None else chart.slice(h, mu)
        fits = fit_batch(chart.structure, y, z, *on_slice, **stopping)
        x, spread = chart.points(fits.x), np.tile(chart.spread, (len(fits.x), 1))
        return replace(fits, x=x, spread=spread, obstacle=chart.points(fits.obstacle))
    n, p, rule = max(len(y), len(start), np.size(mu)), structure.space.size, Stopping(**stopping)
    if h is None and (exact := structure.mean.invert(y)) is not None:
        start = exact
    start = make_feasible(structure.space, start.astype(float))
    start, levels = start if len(start) == n else start.repeat(n, axis=0), np.full(n, mu, float)
    size = max(_BATCH_ENTRIES // (p * (y.shape[1] + p) * rule.rivals), 1) * rule.rivals
    with np.errstate(all="ignore"):
        parts = [
            _descend(structure, y if len(y) == 1 else y[rows], start[rows], h, levels[rows], rule)
            for rows in batches(n, size)
        ]
    return Fits.join(parts)


def fit_from_several(
    structure: Structure, y: Array, starts: Array, h: Quantity | None, mu: Array, **stopping: Any
) -> Fits:
    """Fit each observation (n, m) from each of its `starts` (n, k, p), and keep the best."""
    n, k, _ = starts.shape
    fits = fit_batch(structure, y.repeat(k, axis=0), starts, h, mu.repeat(k), rivals=k, **stopping)
    return fits if k == 1 else fits[k * np.arange(n) + fits.deviance.reshape(n, k).argmin(axis=1)]


def settle(
    structure: Structure,
    y: Array,
    fits: Fits,
    h: Quantity | None = None,
    mu: Array | float = 0.0,
    *,
    tolerance: float = 1e-10,
    rounds: int = 12,
    tries: int = 3,
) -> None:
    """Start again, from nearby, the `fits` of `y` (n, m) that miss their optimality conditions.

    Gauss-Newton curvature vanishes at a fold of the model, and there no step meets them. So a fit
    also counts as converged once fresh starts around it find nothing lower.
    """
    for attempt in range(rounds):
        rows = np.flatnonzero((fits.shortfall > SETTLED) & ~fits.blocked & (fits.deviance < np.inf))
        if not len(rows):
            return
        # The same nudges for every row keep a fit from depending on the rest of its batch.
        nudges = np.random.default_rng(attempt).uniform(-0.3, 0.3, (tries, fits.x.shape[1]))
        spread = np.minimum(fits.spread[rows], typical_spread(structure.space, fits.x[rows]))
        starts, levels = fits.x[rows, None] + nudges * spread[:, None], np.full(len(y), mu)[rows]
        stopping = {"tolerance": tolerance, "max_iterations": 100 * (attempt + 2)}
        again = fit_from_several(structure, y[rows], starts, h, levels, **stopping)
        gain = fits.deviance[rows] - again.deviance
        fits[rows[gain > 0]] = again[gain > 0]
        ended = np.isfinite(again.shortfall) | (np.abs(gain) < SETTLED)
        fits.shortfall[rows[ended & (gain < SETTLED)]] = 0


def refuse_obstacles(structure: Structure, y: Array, fits: Fits) -> None:
    """Raise an error if a fit stopped at the edge of where the model is defined."""
    for i in np.flatnonzero(fits.blocked)[:1]:
        raise ValueError(
            "a fit reaches a place where the model is not defined: "
            f"{structure.describe_undefined(fits.obstacle[i], y[i])}. "
            "Give bounds or constraints that leave such parameters out"
        )


def core_deviance(structure: Structure, y: Array) -> fitting.Deviance:
    """Return the deviance as the core calls it. `y` has one row for each fit, or one for all."""

    def expand(rows: Array, x: Array, spread: Array, to_beat: Array) -> tuple[Array, Array, Array]:
        check_stop()
        return structure.expand(x, y.take(rows, axis=0, mode="clip"), spread, to_beat)

    general, forward = fitting.Deviance(expand), structure.mean.bare
    law = structure.noise.for_core() if forward and structure.noise.gaussian else None
    if forward is None or law is None or law.correlated:
        return general

    def mean(x: Array) -> Array:
        check_stop()
        return forward.unguarded(x)

    differences = forward.step, forward.space.lower, forward.space.upper, MISJUDGED
    return fitting.Deviance.squares(mean, y, 1 / law.deviations, *differences, general)


def _descend(
    structure: Structure, y: Array, start: Array, h: Quantity | None, mu: Array, stopping: Stopping
) -> Fits:
    """Run the core's descent on some observations."""
    space, problem = structure.space, (core_deviance(structure, y), _core_slice(h))
    spread = typical_spread(space, start)
    descent = fitting.Descent(space.polyhedron(), space.units, *problem, start, spread, mu)
    entry = _enter(descent, space, start)
    descent.run(*stopping)
    fits = Fits(*descent.results())
    for i in np.flatnonzero(np.isinf(fits.deviance)):
        if h is not None and np.isnan(entry[i, 0]):
            # Only for a linear quantity does a local search prove the slice empty.
            fits.shortfall[i] = np.inf if h.matrix is None else 0
        elif structure.failure(entry[i], y[i % len(y)]):
            fits.obstacle[i] = entry[i]
        elif h is not None:
            fits.shortfall[i] = 0
    return fits


def _enter(descent: fitting.Descent, space: ParameterSpace, start: Array) -> Array:
    """Move each start to a finite deviance on its slice. Return the last points tried there."""
    region, points, rows, entry = space, start, np.arange(len(start)), np.full(start.shape, np.nan)
    # Likelihoods tend to vanish on the bounds, so later tries shrink the space.
    for pull in (0.0, 0.01, 1e-7, 0.5):
        if pull:
            towards = pull * central_point(space)
            lower, upper, points = (
                (1 - pull) * z + towards for z in (space.lower, space.upper, start[rows])
            )
            region = replace(space, lower=lower, upper=upper)
        landed = descent.enter(rows.tolist(), points, region.polyhedron())
        x, deviance = descent.places()
        entry[landed] = x[landed]
        if not len(rows := np.flatnonzero(np.isinf(deviance))):
            break
    return entry


def _core_slice(h: Quantity | None) -> fitting.Slice | None:
    if h is None:
        return None
    if h.matrix is not None:
        return fitting.Slice.linear(h.matrix[0])

    def normal(x: Array, spread: Array) -> Array:
        slopes = h.jacobian(x, spread)[:, 0]
        return np.where(np.isfinite(slopes), slopes, 0)

    return fitting.Slice(lambda x: h(x)[:, 0], normal)
