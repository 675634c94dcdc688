"""Maximum likelihood for any model, for a batch of observations at once.

The method, Levenberg-Marquardt within the parameter space, is in ``fitting/descent.hpp``.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from optinfer._core import fitting
from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.models.base import Model
from optinfer.models.binomial import Binomial
from optinfer.models.functional import Quantity
from optinfer.models.smooth import MeanModel, describe_undefined, differentiate, evaluate
from optinfer.models.starts import central_point, make_feasible, typical_spread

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
            batch = _Batch(model, y[rows], quantity)
            parts.append(batch.fit(start[rows], levels[rows], tolerance, max_iterations, margin))
    fits = parts[0] if len(parts) == 1 else Fits.join(parts)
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


class _Batch:
    """Runs the core's descent on some observations, and answers its calls of the model."""

    def __init__(self, model: Model, y: Array, quantity: Quantity | None) -> None:
        self.model, self.y, self.quantity = model, y, quantity
        shape = (len(y), model.n_data if isinstance(model, MeanModel) else 0)
        # At each fit's last trial point; and the mean at the last one that it accepted.
        self.tried_deviance, self.tried_mean = np.empty(len(y)), np.empty(shape)
        self.mean = np.full(shape, np.nan)

    def fit(self, start: Array, mu: Array, *options: Any) -> Fits:
        space, quantity = self.model.space, self.quantity
        spread = typical_spread(space, start)
        descent = fitting.Descent(
            space.polyhedron(), self._value, self._derivatives, self._slice(), start, spread, mu
        )
        entry = self._enter(descent, start)
        descent.run(*options)
        x, deviance, converged, slope, obstacle = descent.results()
        for i in np.flatnonzero(np.isinf(deviance)):
            if quantity is not None and np.isnan(entry[i, 0]):
                # Only for a linear quantity does a local search prove the slice empty.
                converged[i] = quantity.matrix is not None
            elif self.model.failure(entry[i], self.y[i]):
                obstacle[i] = entry[i]
            else:
                converged[i] = quantity is not None
        return Fits(x, deviance, converged, slope, self.mean, obstacle)

    def _enter(self, descent: fitting.Descent, start: Array) -> Array:
        """Move each start to a finite deviance on its slice. Return the last points tried there."""
        space, rows = self.model.space, np.arange(len(start))
        region, points, entry = space, start, np.full(start.shape, np.nan)
        # Likelihoods tend to vanish on the bounds, so later tries shrink the space.
        for pull in (0.0, 0.01, 1e-7, 0.5):
            if pull:
                centre = central_point(space)
                lower, upper, points = (
                    (1 - pull) * values + pull * centre
                    for values in (space.lower, space.upper, start[rows])
                )
                region = replace(space, lower=lower, upper=upper)
            landed = descent.enter(rows.tolist(), points, region.polyhedron())
            x, deviance = descent.results()[:2]
            entry[landed] = x[landed]
            rows = np.flatnonzero(np.isinf(deviance))
            if not len(rows):
                break
        return entry

    def _value(self, rows: Array, x: Array) -> Array:
        check_stop()
        deviance, self.tried_mean[rows] = evaluate(self.model, x, self.y[rows])
        self.tried_deviance[rows] = deviance
        return deviance

    def _derivatives(self, rows: Array, x: Array, spread: Array) -> tuple[Array, Array]:
        mean = self.mean[rows] = self.tried_mean[rows]
        gradient, curvature = differentiate(
            self.model, x, self.y[rows], self.tried_deviance[rows], mean, spread
        )
        return gradient, curvature.reshape(len(x), -1)

    def _slice(self) -> fitting.Slice | None:
        if (quantity := self.quantity) is None:
            return None
        if quantity.matrix is not None:
            return fitting.Slice.linear(quantity.matrix[0])

        def normal(x: Array, spread: Array) -> Array:
            slopes = quantity.jacobian(x, spread)[:, 0]
            return np.where(np.isfinite(slopes), slopes, 0)

        return fitting.Slice(lambda x: quantity(x)[:, 0], normal)
