"""What every solver provides.

A solver works on `data`, which `prepare` makes from observations: shape (n, r), in coordinates of
its own choosing. Deviances are those of the prepared data.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.functional import Quantity
from optinfer.models.solvers.tails import Tail
from optinfer.models.space import ParameterSpace

if TYPE_CHECKING:
    from optinfer.models.solvers.dense import DenseSolver


class Fit(NamedTuple):
    x: Array  # (n, p)
    deviance: Array  # (n,)


class Profile(NamedTuple):
    """The best fit and the best fit with ``h(x) = mu``, for each of n observations."""

    llr: Array  # infinite where no allowed point has that value
    deviance: Array  # of the best fit
    estimate: Array  # h at the best fit
    slope: Array  # of the LLR in mu: the multiplier of the slice
    best_x: Array  # (n, p), if points were asked for
    slice_x: Array


class Extremes(NamedTuple):
    """The two ends of each of k functionals under a ceiling on the deviance."""

    values: Array  # (n, k, 2); NaN where the ceiling is below the best deviance
    slopes: Array  # of the deviance; infinite where the constraints alone set the end
    x: Array  # (n, k, 2, p), if points were asked for
    deviance: Array  # (n,), of the best fit
    iterations: Array  # (n,)


class Solver(ABC):
    """Fits of one model, for batches of observations. Instances may be shared between threads.

    Attributes
    ----------
    tail : Tail
        A bound on the distribution of the deviance at the true parameters.
    """

    space: ParameterSpace
    tail: Tail
    #: Whether fits run without the GIL, so that Python threads speed them up.
    threaded = True
    #: Whether the best fit leaves no deviance, as with no constraints.
    fits_exactly = False
    #: Whether the data may be discrete.
    may_tie = False
    #: Whether `uphill` allows for the true form of the noise.
    exact_uphill = True
    #: Scales the simulations behind a threshold: more where fits are cheap, fewer where dear.
    thrift = 1.0

    def prepare(self, y: Array) -> Array:
        return y

    def unexplained(self, y: Array) -> tuple[Array, int]:
        """Return the deviance (n,) that `prepare` leaves out, and its degrees of freedom."""
        return np.zeros(len(y)), 0

    @property
    def relative_region(self) -> bool:
        """Whether `tail` bounds the deviance above the best fit's, not the deviance itself."""
        return False

    def require_simulation(self) -> None:  # noqa: B027
        """Raise an error if thousands of fits are out of reach."""

    def functional_range(self, h: Quantity) -> Array:
        """Return the least and greatest values (k, 2) that the constraints allow a linear `h`."""
        from optinfer.models.solvers.dense import linear_program

        return np.asarray(linear_program(self.space, h).values[0])

    def uphill(self, x: Array, draws: Array, fits: Profile, weights: Array) -> Array:
        """Return half the gradient in `x` of a weighted sum of simulated LLRs.

        It is a move of the tangent model's data. This one is exact for additive noise.
        """
        return np.asarray(self.tangent(x).K @ (weights @ (fits.best_x - fits.slice_x)))

    def modes(self, data: Array) -> Array:
        """Return the local best fits (k, p) of one observation, where there are several."""
        return np.empty((0, self.space.size))

    @abstractmethod
    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        """Return `n` prepared observations simulated at `x`."""

    @abstractmethod
    def deviance(self, x: Array, data: Array) -> Array:
        """Return the deviance of points (..., p) from prepared observations (..., r)."""

    @abstractmethod
    def fit(self, data: Array, *, workers: int = 1) -> Fit: ...

    @abstractmethod
    def profile(
        self,
        data: Array,
        h: Quantity,
        mu: Array | float,
        *,
        near: Array | None = None,
        points: bool = False,
        workers: int = 1,
    ) -> Profile:
        """Fit with and without ``h(x) = mu``, for a scalar `h`.

        `near` (k, p) lets a solver of non-convex problems start there, and skip its global search.
        """

    @abstractmethod
    def extremes(
        self,
        data: Array,
        h: Quantity,
        levels: Array | float,
        *,
        relative: bool,
        points: bool = False,
        workers: int = 1,
    ) -> Extremes:
        """Return the ends of `h` over the points whose deviance is at most `levels`.

        `levels` broadcasts to (n, k, 2). If `relative`, it counts from the best deviance.
        """

    @abstractmethod
    def tangent(self, x: Array) -> "DenseSolver":
        """Return the linear Gaussian model that has this model's Fisher information at `x`."""


def require_converged(values: Array) -> None:
    """The core marks a failed solve with NaN."""
    if np.count_nonzero(np.isnan(values)):
        raise ConvergenceError(
            f"the fit of observation {np.isnan(values).argmax()} did not converge; "
            "are the data and the response of a size that double precision can hold?"
        )
