"""A model as the fitting code sees it: a space, a mean and a noise."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from optinfer._core import fitting
from optinfer._typing import Array
from optinfer.models.functional import Functional, Quantity
from optinfer.models.linear_programs import functional_range
from optinfer.models.means import Mean
from optinfer.models.means.linear import dense
from optinfer.models.noise import Noise
from optinfer.models.noise.counts import refuse_counts_in
from optinfer.models.space import ParameterSpace
from optinfer.models.starts import typical_spread, widest_spread

# Finite differences are taken again if the spread that sized them proves this many times too wide.
MISJUDGED = 2e4
# Smaller batches are not searched for equal points.
_LEAST_SHARED = 32


@dataclass(frozen=True, eq=False)
class Structure:
    """The parameters `x` lie in `space`, and the data follow `noise` around ``mean(x)``.

    A nuisance parameter is a parameter, and its auxiliary measurement is one more datum. Those
    that the user need not pass come last, and every method here takes the whole vectors.

    Attributes
    ----------
    guess : ndarray (p,) or None
        A point that searches try besides their own.
    nominal : ndarray
        The values of the last parameters, where the user gives only the others.
    auxiliary : ndarray
        The measured values of the last data, where the user gives only the others.
    chart : Chart or None
        Other coordinates in which to fit, if these parameters are nearly collinear.
    parts : tuple of Structure
        The independent experiments that were joined to make this one, if any.
    memo : dict
        What has been worked out for this structure, such as its solver.
    """

    space: ParameterSpace
    mean: Mean
    noise: Noise
    guess: Array | None = None
    nominal: Array = field(default_factory=lambda: np.empty(0))
    auxiliary: Array = field(default_factory=lambda: np.empty(0))
    chart: "Chart | None" = None
    parts: tuple["Structure", ...] = ()
    memo: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_parameters(self) -> int:
        """The number of parameters that the user passes."""
        return self.space.size - len(self.nominal)

    @property
    def n_data(self) -> int:
        """The number of data that the user passes."""
        return self.noise.size - len(self.auxiliary)

    @property
    def linear(self) -> bool:
        """Whether the expected data are linear in the parameters."""
        return self.noise.has_mean and self.mean.matrix is not None

    def quantity(self, h: Any, *, name: str = "h", guess: Array | None = None) -> Quantity:
        """Check a user's functional."""
        guess = self.guess if guess is None else guess
        return Quantity(
            h, self.space, name=name, guess=guess, visible=self.n_parameters, n_data=self.noise.size
        )

    def single_quantity(self, h: Any) -> Quantity:
        """Check a user's functional where only one is allowed."""
        if (quantity := self.quantity(h)).size > 1:
            raise ValueError(f"h must be a single functional here; got {quantity.size} of them")
        return quantity

    def whole_point(self, x: Array) -> Array:
        """Append the nominal nuisance parameters to points (..., p) that lack them."""
        return _extended(x, self.nominal, self.space.size)

    def whole_data(self, y: Array) -> Array:
        """Append the auxiliary measurements to observations (..., m) that lack them."""
        return _extended(y, self.auxiliary, self.noise.size)

    def predict(self, x: Array) -> Array:
        """Return the mean (..., m) at parameters (..., p); NaN where it is undefined."""
        return self.mean(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], self.mean.size)

    def expected_data(self, x: Array) -> Array:
        """Return the data that equal their expectation. That of a profiled datum is zero."""
        data = self.predict(x)
        data[..., data.shape[-1] - self.noise.profiled :] = 0
        return data

    def deviance(self, x: Array, y: Array) -> Array:
        """Return the deviance, infinite where undefined. The leading axes broadcast."""
        with np.errstate(all="ignore"):
            return np.asarray(np.fmin(self.noise.deviance(self.predict(x), y), np.inf))

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        """Return `n` observations at one point."""
        mean = self.mean(x[None])[0]
        if not np.isfinite(mean).all() or (mean < self.noise.least_mean).any():
            raise ValueError(f"cannot simulate: {self.describe_undefined(x, mean)}")
        return self.noise.draw(mean, n, rng)

    def evaluate(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the deviance (n,), infinite where undefined, and the means, at points (n, p)."""
        with np.errstate(all="ignore"):
            mean = _once_each(self.mean, x)
            return np.fmin(self.noise.deviance(mean, y), np.inf), mean

    def differentiate(
        self, x: Array, y: Array, deviance: Array, mean: Array, spread: Array
    ) -> tuple[Array, Array]:
        """Return the gradient and a positive semidefinite curvature, given `evaluate`'s results.

        `spread` (n, p) is each parameter's uncertainty, as far as it is known.
        """
        with np.errstate(all="ignore"):
            return self._derivatives(_Points(x, y, deviance, mean, spread))

    def expand(
        self, x: Array, y: Array, spread: Array, to_beat: Array
    ) -> tuple[Array, Array, Array]:
        """Return the deviance and, at least where it is below `to_beat`, its two derivatives.

        The caller silences NumPy's floating-point warnings.
        """
        n, p = x.shape
        if n < _LEAST_SHARED and self.mean.batched:
            # A call costs more than its few points do, so one call serves for all.
            mean, slopes = self.mean.with_slopes(x, self._lengths(x, y, spread))
            deviance = np.fmin(self.noise.deviance(mean, y), np.inf)
            return deviance, *self._derivatives(_Points(x, y, deviance, mean, spread), slopes)
        at = _Points(x, y, *self.evaluate(x, y), spread)
        if (better := at.deviance < to_beat).all():
            return at.deviance, *self._derivatives(at)
        gradient, curvature = np.zeros((n, p)), np.zeros((n, p, p))
        if better.any():
            gradient[better], curvature[better] = self._derivatives(at.only(better))
        return at.deviance, gradient, curvature

    def _derivatives(
        self, at: "_Points", slopes: Array | None = None, passes: int = 4
    ) -> tuple[Array, Array]:
        x, y, deviance, mean, spread = at
        if slopes is None:
            slopes = _once_each(self.mean.slopes, x, mean, self._lengths(x, mean, spread))
        gradient, curvature = self.noise.derivatives(mean, y, slopes, deviance, spread)
        excess = curvature.diagonal(0, 1, 2) * spread * spread
        if np.count_nonzero(excess > MISJUDGED**2) and passes > 1 and not self.linear:
            rows = (excess > MISJUDGED**2).any(axis=1)
            narrower = at._replace(spread=spread / np.sqrt(np.clip(excess / 2, 1, 1e24)))
            gradient[rows], curvature[rows] = self._derivatives(
                narrower.only(rows), None, passes - 1
            )
        return gradient, curvature

    def information_root(self, x: Array) -> tuple[Array, Array]:
        """Return W (p, r), with ``W @ W.T`` the Fisher information at a point, and the spreads."""
        if (chart := self.chart) is not None:
            root = chart.structure.information_root(chart.coordinates(x[None])[0])[0]
            return np.linalg.solve(chart.axes.T, root), chart.spread
        point, spread = x[None], typical_spread(self.space, x)
        with np.errstate(all="ignore"):
            mean = self.mean(point)
            if not np.isfinite(mean).all():
                raise ValueError(self.describe_undefined(x, mean[0]))
            for _ in range(4):
                slopes = self.mean.slopes(point, mean, self._lengths(point, mean, spread[None]))
                root = np.nan_to_num(self.noise.information_root(mean[0], slopes[0], spread))
                found = (np.square(root).sum(axis=1) + widest_spread(self.space, x) ** -2.0) ** -0.5
                settled, spread = self.linear or (spread < 30 * found).all(), found
                if settled:
                    break
        return root, spread

    def check_data(self, y: Array) -> None:
        """Raise an error if observations, (m,) or (n, m), are impossible at every allowed point."""
        self.noise.check_data(y)
        if len(self.silent_bins):
            refuse_counts_in(self.silent_bins, y)

    @functools.cached_property
    def silent_bins(self) -> Array:
        """The counts whose linear mean is zero everywhere."""
        if self.mean.floor is None:
            return np.empty(0, dtype=int)
        rows = np.flatnonzero(self.mean.offset <= self.mean.floor)
        if not len(rows):
            return rows
        largest = functional_range(self.space, dense(self.mean.matrix[rows]))[:, 1]
        return rows[largest + self.mean.offset[rows] <= self.mean.floor[rows]]

    def check_derivatives(self, x: Array, spread: Array) -> None:
        """Raise an error if derivatives that the user gave are plainly wrong at the point `x`."""
        lengths = self._lengths(x[None], self.mean(x[None]), spread[None])
        self.mean.check_derivatives(x, lengths[0])

    def failure(self, x: Array, y: Array) -> str | None:
        """Say how the model fails at the point `x`, if it does. A likelihood of 0 is no failure."""
        if cause := self.mean.failure(x):
            return cause
        cause = self.noise.failure(self.mean(x[None])[0], y)
        return self.space.at_point(cause, x) if self.noise.has_mean else cause

    def describe_undefined(self, x: Array, y: Array) -> str:
        place = self.space.describe_point(x)
        return self.failure(x, y) or f"the likelihood drops to zero at {place}"

    def _lengths(self, x: Array, mean: Array, spread: Array) -> Array:
        return fitting.difference_lengths(x, spread, self.noise.signal_to_noise(mean))


@dataclass(frozen=True, eq=False)
class Chart:
    """The same model in coordinates z, where ``x = origin + axes @ z`` lies in `space`.

    `spread` is each parameter's uncertainty while the others are held.
    """

    structure: Structure
    space: ParameterSpace
    origin: Array
    axes: Array
    spread: Array

    def points(self, z: Array) -> Array:
        x, near = self.origin + z @ self.axes.T, 1e-7 * self.spread
        # A bound is a constraint row of the chart, and is met only to within rounding.
        x = np.where(x < self.space.lower + near, self.space.lower, x)
        return np.asarray(np.where(x > self.space.upper - near, self.space.upper, x))

    def coordinates(self, x: Array) -> Array:
        units = self.spread[:, None]
        return np.linalg.solve(self.axes / units, (x - self.origin).T / units).T

    def slice(self, h: Quantity, mu: Array | float) -> tuple[Quantity, Array | float]:
        """Return the functional of z, and its value, that give the slice ``h(x) = mu``."""
        space = self.structure.space
        if h.matrix is not None:
            return Quantity(h.matrix @ self.axes, space), mu - float(h.matrix[0] @ self.origin)
        function = Functional(lambda z: h(self.points(z)), vectorized=True)
        return Quantity(function, space, guess=np.zeros(space.size)), mu


class _Points(NamedTuple):
    """Points (n, p) with their observations, and what is known at each."""

    x: Array
    y: Array
    deviance: Array
    mean: Array
    spread: Array

    def only(self, rows: Array) -> "_Points":
        return _Points(*(values[rows] for values in self))


def _once_each(function: Callable[..., Array], x: Array, *others: Array) -> Array:
    """Call `function` on the distinct points only, as simulated data sets share their first."""
    if len(x) >= _LEAST_SHARED:
        first, position = fitting.distinct_rows(x)
        if len(first) < len(x):
            return np.asarray(function(*(values[first] for values in (x, *others)))[position])
    return function(x, *others)


def _extended(values: Array, rest: Array, size: int) -> Array:
    if not len(rest) or values.shape[-1] == size:
        return values
    return np.concatenate([values, np.broadcast_to(rest, (*values.shape[:-1], len(rest)))], axis=-1)
