"""Maximum likelihood for any model, for a batch of observations at once.

The method is Levenberg-Marquardt within the parameter space. On a slice ``h(x) = mu`` every trial
point is first moved back onto the slice, which needs no call of the model, so steps are judged by
the deviance alone.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.models.base import Model
from optinfer.models.binomial import Binomial
from optinfer.models.functional import Quantity
from optinfer.models.quadratic import apply, dot, solve_quadratic
from optinfer.models.smooth import describe_undefined, differentiate, evaluate
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import central_point, make_feasible, typical_spread, widest_spread

_LEAST_DAMPING = 1e-12
_BATCH_ENTRIES = 4_000_000


@dataclass(frozen=True)
class Fits:
    """One local fit for each of n observations.

    Attributes
    ----------
    x : ndarray (n, p)
    deviance : ndarray (n,)
        Infinite where the slice is empty or has no likelihood.
    converged : ndarray (n,) of bool
    slope : ndarray (n,)
        On a slice, the derivative of the deviance in `mu`.
    mean : ndarray (n, m)
        The fitted mean of the data; (n, 0) unless the model is a `MeanModel`.
    obstacle : ndarray (n, p)
        A point of undefined likelihood that stopped the fit; NaN if there was none.
    """

    x: Array
    deviance: Array
    converged: Array
    slope: Array
    mean: Array
    obstacle: Array

    def __getitem__(self, rows: Any) -> "Fits":
        return Fits(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def join(parts: "list[Fits]") -> "Fits":
        names = (field.name for field in fields(Fits))
        return Fits(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def fit_batch(
    model: Model,
    y: Array,
    start: Array,
    quantity: Quantity | None = None,
    mu: Array | float = 0.0,
    *,
    tolerance: float = 1e-8,
    max_iterations: int = 200,
    margin: float = np.inf,
    strict: bool = True,
) -> Fits:
    """Minimise the deviance of each observation, from its start to the nearest local minimum.

    Parameters
    ----------
    y, start : ndarray (n, m) or (m,), and (n, p) or (p,)
        Rows with the same start share the first calls of the model.
    quantity, mu : a scalar Quantity, and a float or ndarray (n,)
        Confine each fit to ``quantity(x) = mu``. The start need not lie there.
    tolerance : float
        A fit stops once it expects to gain less deviance than this. 1e-4 is enough for a
        quantile and saves calls.
    margin : float
        For many starts on one observation: give up those that will not come this near the best.
    strict : bool
        Raise an error that names the cause if a failure of the model stops a fit. Otherwise such
        a fit is only marked as not converged.
    """
    y, start = np.atleast_2d(y), np.atleast_2d(start)
    (n,) = np.broadcast_shapes((len(y),), (len(start),), np.shape(mu))
    if quantity is None and isinstance(model, Binomial):
        start = model.best_guess(y)
    y = np.broadcast_to(y, (n, y.shape[1]))
    start = np.broadcast_to(make_feasible(model.space, start.astype(float)), (n, start.shape[1]))
    levels = np.broadcast_to(np.asarray(mu, dtype=float), n)
    p = model.n_parameters
    chunk = max(_BATCH_ENTRIES // (p * (model.n_data + p)), 1)
    parts = []
    for rows in (slice(begin, begin + chunk) for begin in range(0, n, chunk)):
        with np.errstate(all="ignore"):
            descent = _Descent(model, y[rows], start[rows], quantity, levels[rows])
            parts.append(descent.run(tolerance, max_iterations, margin))
    fits = Fits.join(parts)
    if strict:
        refuse_obstacles(model, y, fits)
    return fits


def refuse_obstacles(model: Model, y: Array, fits: Fits) -> None:
    """Raise an error if a fit stopped at the edge of where the model is defined."""
    for i in np.flatnonzero(~np.isnan(fits.obstacle[:, 0]))[:1]:
        raise ValueError(
            "a fit reaches a place where the model is not defined: "
            f"{describe_undefined(model, fits.obstacle[i], y[i])}. "
            "Give bounds or constraints that leave such parameters out"
        )


class _Descent:
    """The state of a batch of fits. Methods take the indices of the rows to work on."""

    def __init__(
        self, model: Model, y: Array, start: Array, quantity: Quantity | None, mu: Array
    ) -> None:
        n, p = start.shape
        self.model, self.space, self.y, self.quantity, self.mu = model, model.space, y, quantity, mu
        self.x = start.copy()
        self.spread = typical_spread(self.space, self.x)
        self.gradient, self.normal = np.zeros((n, p)), np.zeros((n, p))
        self.curvature = np.eye(p) / self.spread[:, None] ** 2
        self.slope, self.damping = np.zeros(n), np.full(n, 1e-4)
        self.converged = np.zeros(n, dtype=bool)
        self.obstacle = np.full((n, p), np.nan)
        self.deviance, self.mean = evaluate(model, self.x, y)

    def run(self, tolerance: float, max_iterations: int, margin: float) -> Fits:
        live = self._enter()
        # How much the damping grows at the next refusal; 4 unless the last step was refused.
        growth = np.full(len(self.x), 4.0)
        earlier = np.full(len(self.x), np.inf)
        for iteration in range(max_iterations):
            check_stop()
            if iteration % 6 == 0:
                # A start that is far behind the best gives up once it merely crawls.
                lag = self.deviance[live] - self.deviance.min() - margin
                live = live[earlier[live] - self.deviance[live] >= 0.15 * lag]
                earlier = self.deviance.copy()
            live = live[np.isfinite(self.gradient[live]).all(axis=1)]
            if not len(live):
                break
            normal = None if self.quantity is None else self.normal[live]
            trial, slope = solve_quadratic(
                self.space, self.x[live], self.gradient[live], self._metric(live), normal
            )
            self.slope[live] = slope
            step = trial - self.x[live]
            hope = -dot(step, self.gradient[live] + apply(self.curvature[live], step) / 2)
            lag = self.deviance[live] - self.deviance.min() - margin
            small = hope <= np.maximum(tolerance + 1e-15 * np.abs(self.deviance[live]), 1e-3 * lag)
            # A step may be small only because it is damped: try it undamped before stopping.
            done = small & ((growth[live] > 4) | (self.damping[live] <= _LEAST_DAMPING))
            self.converged[live[done]] = np.isnan(self.obstacle[live[done], 0])
            self.damping[live[small]] = np.maximum(1e-4 * self.damping[live[small]], _LEAST_DAMPING)

            rows = live[~small]
            if len(rows):
                ratio = self._try(rows, trial[~small], hope[~small])
                shrink = np.maximum(1 - (2 * np.clip(ratio, 0, 1) - 1) ** 3, 0.1)
                refused = np.maximum(self.damping[rows], 1e-8) * growth[rows]
                accepted = np.maximum(self.damping[rows] * shrink, _LEAST_DAMPING)
                self.damping[rows] = np.where(ratio > 0, accepted, refused)
                growth[rows] = np.where(ratio > 0, 4, np.minimum(4 * growth[rows], 64))
            live = live[~done]
        return Fits(self.x, self.deviance, self.converged, self.slope, self.mean, self.obstacle)

    def _enter(self) -> Array:
        """Move each start to a point of finite deviance on its slice; return those that got one."""
        start, entry = self.x.copy(), np.full_like(self.x, np.nan)
        rows, space = np.arange(len(start)), self.space
        # Likelihoods tend to vanish on the bounds, so later tries shrink the space.
        for pull in (0.0, 0.01, 1e-7, 0.5):
            if pull:
                centre = central_point(self.space)
                lower, upper, self.x[rows] = (
                    (1 - pull) * values + pull * centre
                    for values in (self.space.lower, self.space.upper, start[rows])
                )
                space = replace(self.space, lower=lower, upper=upper)
                self._evaluate(rows)
            landed = rows
            if self.quantity is not None:
                self._differentiate(rows[np.isfinite(self.deviance[rows])])
                self.x[rows], arrived = self._onto_slice(rows, self.x[rows], space)
                landed = rows[arrived]
                self.deviance[rows] = np.inf
                self._evaluate(landed)
            entry[landed] = self.x[landed]
            rows = rows[np.isinf(self.deviance[rows])]
            if not len(rows):
                break
        for i in rows:
            if self.quantity is not None and np.isnan(entry[i, 0]):
                # Only for a linear quantity does a local search prove the slice empty.
                self.converged[i] = self.quantity.matrix is not None
            elif self.model.failure(entry[i], self.y[i]):
                self.obstacle[i] = entry[i]
            else:
                self.converged[i] = self.quantity is not None
        live = np.flatnonzero(np.isfinite(self.deviance))
        self._differentiate(live)
        return live

    def _try(self, rows: Array, trial: Array, hope: Array) -> Array:
        """Take the steps that lower the deviance. Return each gain as a share of the hope."""
        landed: Array = np.ones(len(rows), dtype=bool)
        if self.quantity is not None:
            trial, landed = self._onto_slice(rows, trial, self.space)
        deviance, mean = np.full(len(rows), np.inf), self.mean[rows]
        if landed.any():
            deviance[landed], mean[landed] = evaluate(
                self.model, trial[landed], self.y[rows[landed]]
            )
        gain = self.deviance[rows] - deviance
        # Creeping up to an edge alternates refused and tiny steps, so only a real gain clears it.
        self.obstacle[rows[(gain > 1e-3) | (self.damping[rows] < 1e-3)]] = np.nan
        blocked: Array = landed & np.isinf(deviance)
        self.obstacle[rows[blocked]] = trial[blocked]
        better = gain > 0
        moved, step = rows[better], (trial - self.x[rows])[better]
        before = self._lagrangian_gradient(moved)
        self.x[moved], self.deviance[moved] = trial[better], deviance[better]
        self.mean[moved] = mean[better]
        self._differentiate(moved)
        near = gain[better] < 0.1
        change = self._lagrangian_gradient(moved) - before
        self._correct_curvature(moved[near], step[near], change[near])
        return np.asarray(gain / hope)

    def _evaluate(self, rows: Array) -> None:
        if len(rows):
            self.deviance[rows], self.mean[rows] = evaluate(self.model, self.x[rows], self.y[rows])

    def _differentiate(self, rows: Array) -> None:
        if not len(rows):
            return
        x = self.x[rows]
        gradient, curvature = differentiate(
            self.model, x, self.y[rows], self.deviance[rows], self.mean[rows], self.spread[rows]
        )
        usable = np.asarray(np.isfinite(curvature).all(axis=(1, 2)))
        self.gradient[rows] = np.where(usable[:, None], gradient, np.nan)
        self.curvature[rows[usable]] = curvature[usable]
        diagonal = np.diagonal(self.curvature[rows], axis1=1, axis2=2)
        self.spread[rows] = 1 / np.sqrt(diagonal / 2 + widest_spread(self.space, x) ** -2.0)
        if self.quantity is not None:
            self.normal[rows] = self._normal(rows, x)

    def _normal(self, rows: Array, x: Array) -> Array:
        assert self.quantity is not None
        normal = self.quantity.jacobian(x, self.spread[rows])[:, 0]
        return np.where(np.isfinite(normal), normal, 0)

    def _lagrangian_gradient(self, rows: Array) -> Array:
        return np.asarray(self.gradient[rows] - self.slope[rows, None] * self.normal[rows])

    def _correct_curvature(self, rows: Array, step: Array, change: Array) -> None:
        """One BFGS update: Gauss-Newton alone crawls if residuals are large or the slice bends."""
        pushed = apply(self.curvature[rows], step)
        assumed, seen = dot(step, pushed), dot(step, change)
        good = (assumed > 0) & (seen > 1e-3 * assumed)
        for vector, weight in ((change, seen), (pushed, -assumed)):
            outer = vector[good, None] * vector[good, :, None]
            self.curvature[rows[good]] += outer / weight[good, None, None]

    def _metric(self, rows: Array) -> Array:
        curvature = self.curvature[rows]
        diagonal = np.maximum(np.diagonal(curvature, axis1=1, axis2=2), 2 / self.spread[rows] ** 2)
        damping = self.damping[rows, None] * diagonal
        return np.asarray(curvature + damping[:, None] * np.eye(self.space.size))

    def _onto_slice(self, rows: Array, points: Array, space: ParameterSpace) -> tuple[Array, Array]:
        """Newton's method on ``h(x) = mu``. Return the points, and which of them got there."""
        assert self.quantity is not None
        points, mu, spread = points.copy(), self.mu[rows], self.spread[rows]
        error = self.quantity(points)[:, 0] - mu
        metric = self._metric(rows)
        metric *= 1 + 1e-8 * np.eye(self.space.size)
        normal, length = self.normal[rows], np.ones(len(rows))

        def astray(i: Array) -> Array:
            unit = np.linalg.norm(normal[i] * spread[i], axis=1)
            rounding = np.abs(mu[i]) + dot(np.abs(normal[i]), np.abs(points[i]))
            return np.asarray(~(np.abs(error[i]) <= 1e-10 * unit + 1e-14 * rounding))

        live = np.flatnonzero(np.isfinite(error))
        for _ in range(60):
            live = live[astray(live) & (length[live] > 1e-6)]
            if not len(live):
                break
            a = normal[live] = self._normal(rows[live], points[live])
            # A heavy penalty rather than an equality, as the bounds may forbid the whole step.
            weight = 1e6 / np.maximum(dot(a / np.diagonal(metric[live], 0, 1, 2), a), 1e-300)
            pull = weight[:, None] * a
            trial, _ = solve_quadratic(
                space,
                points[live],
                pull * (length * error)[live, None],
                metric[live] + pull[:, None] * a[:, :, None],
            )
            new_error = self.quantity(trial)[:, 0] - mu[live]
            better = np.abs(new_error) < np.abs(error[live])
            stuck = (trial == points[live]).all(axis=1)
            points[live[better]], error[live[better]] = trial[better], new_error[better]
            length[live] = np.where(better, np.minimum(2 * length[live], 1), length[live] / 4)
            live = live[~stuck]
        return points, ~astray(np.arange(len(rows)))
