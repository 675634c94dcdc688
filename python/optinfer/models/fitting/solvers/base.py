"""What every solver provides.

A solver works on `data`, which `prepare` makes from observations: shape (n, r), in coordinates of
its own choosing. Deviances are those of the prepared data.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.fitting.goodness import GoodnessOfFit, chi_square_test
from optinfer.models.functional import Quantity
from optinfer.models.linear_programs import functional_range
from optinfer.models.noise.base import FromScores
from optinfer.models.noise.tails import Tail
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Structure

#: A misfit is "gross" if, at any true parameters, so large a deviance has at most this probability.
GROSS_MISFIT = 1e-6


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
    estimate: Array  # (n, k), the functionals at the best fit
    freedom: Array | None = None  # (n,), the directions that the best fit is free in, if known

    @classmethod
    def blank(cls, best: Fit, h: Quantity, options: "Options") -> "Extremes":
        """Return the result for these `best` fits, with the ends still to be filled in."""
        (n, p), nan = best.x.shape, np.full((len(best.x), h.size, 2), np.nan)
        x = np.full((*nan.shape, p if options.points else 0), np.nan)
        return cls(nan, nan.copy(), x, best.deviance, np.zeros(n, dtype=int), h(best.x))


class Options(NamedTuple):
    """The keyword arguments of `Solver.profile` and `Solver.extremes`.

    Attributes
    ----------
    points : bool
        Whether to return the parameters of each fit too.
    near : ndarray (k, p) or None
        As for `Solver.fit`.
    rough : bool
        Whether the data are draws at ``near[0]``, whose LLRs may be off by a few thousandths.
    relative : bool
        Whether the levels count from the best deviance.
    """

    points: bool = False
    workers: int = 1
    near: Array | None = None
    rough: bool = False
    relative: bool = False


class Solver(ABC):
    """Fits of one model, for batches of observations. Instances may be shared between threads.

    Attributes
    ----------
    tail : Tail
        A bound on the distribution of the prepared data's deviance at the true parameters.
    compiled : bool
        Whether fits run in the core, without the GIL, so that Python threads speed them up.
    discrete : bool
        Whether the data may take few values, so that the LLR can tie.
    """

    space: ParameterSpace
    tail: Tail
    compiled = True
    discrete = False

    def draw_deviance(self, x: Array, data: Array) -> Array:
        """Return -2 log of the density that `draw` samples from, for importance weights."""
        return self.deviance(x, data)

    def given(self, data: Array) -> Self:
        """Return the solver whose draws calibrate one prepared observation."""
        return self

    @property
    def data_size(self) -> int:
        """About the length of one prepared observation."""
        return self.tail.dof

    def prepare(self, y: Array) -> Array:
        return y

    def unexplained(self, y: Array) -> tuple[Array, int]:
        """Return the deviance (n,) that `prepare` leaves out, and its degrees of freedom."""
        return np.zeros(len(y)), 0

    @property
    def misfit_level(self) -> float:
        """The deviance, with what `prepare` leaves out, past which a misfit is gross."""
        return np.inf if self.tail.relative else self.tail.level(GROSS_MISFIT)

    @abstractmethod
    def assess(self, y: Array, data: Array, found: Extremes | None = None) -> GoodnessOfFit:
        """Return the goodness of fit of each observation. Extremes `found` may save a fit."""

    def require_simulation(self) -> None:  # noqa: B027
        """Raise an error if thousands of fits are out of reach."""

    def functional_range(self, h: Quantity) -> Array:
        """Return the least and greatest values (k, 2) that the constraints allow a linear `h`."""
        return functional_range(self.space, h.weights)

    def uphill(self, x: Array, draws: Array, fits: Profile, weights: Array) -> Array:
        """Return half the gradient in `x` of a weighted sum of simulated LLRs.

        It is a move of the tangent model's data. This one is exact for additive noise.
        """
        return np.asarray(self.tangent(x).K @ (weights @ (fits.best_x - fits.slice_x)))

    def data_from_scores(self, x: Array) -> FromScores | None:
        """Return the prepared data at `x` as a function of normal scores, if they are one."""
        return None

    def refined(self, structure: Structure) -> Structure:
        """Return the solver's `structure` with the units and the chart that its fits have found."""
        return structure

    def plausible_freedom(self, x: Array, h: Quantity) -> int | None:
        """Return the degrees of freedom that the search for a threshold needs around the fit `x`.

        None leaves it the whole plausible set, which has one for each datum.
        """
        return None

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
    def fit(self, data: Array, *, near: Array | None = None, workers: int = 1) -> Fit:
        """Return the best fits.

        `near` (k, p) lets a solver of non-convex problems start there, and skip its global search.
        A fit that then fails has the deviance -inf, which can only raise a simulated threshold.
        """

    def profile(self, data: Array, h: Quantity, mu: Array | float, **options: Any) -> Profile:
        """Fit with and without ``h(x) = mu``, for a scalar `h`."""
        return self._profile(data, h, np.full(len(data), mu, dtype=float), Options(**options))

    def extremes(
        self, data: Array, h: Quantity, levels: Array | float, *, relative: bool, **options: Any
    ) -> Extremes:
        """Return the ends (n, k, 2) of `h` over the points whose deviance is at most `levels`."""
        each = np.empty((len(data), h.size, 2))
        each[:] = levels
        return self._extremes(data, h, each, Options(relative=relative, **options))

    @abstractmethod
    def _profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        """As `profile`, with one `mu` for each observation."""

    @abstractmethod
    def _extremes(self, data: Array, h: Quantity, levels: Array, options: Options) -> Extremes:
        """As `extremes`, with one level for each end."""

    def face_extremes(
        self, data: Array, h: Quantity, levels: Array, floor: float, *, workers: int = 1
    ) -> tuple[Extremes, Array]:
        """Return the ends of `h` under a ceiling that depends on the face, and their LLRs.

        A slice whose fit lies on a face of dimension d may have the deviance ``levels[d]``, and any
        slice may have the LLR `floor`. A solver that cannot follow faces allows the highest level.
        """
        heights = np.maximum(levels[0] - self.fit(data).deviance, floor)[:, None, None]
        return self.extremes(data, h, heights, relative=True, workers=workers), heights

    @abstractmethod
    def tangent(self, x: Array) -> "Tangent":
        """Return the linear Gaussian model that has this model's Fisher information at `x`."""


class Tangent(Solver):
    """A solver of ``data = K @ x + noise``, with independent noise of variance one."""

    K: Array

    def tangent(self, x: Array) -> "Tangent":
        return self

    def data_from_scores(self, x: Array) -> FromScores:
        mean = self.K @ x
        return FromScores(len(mean), lambda scores: mean + scores)

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return np.asarray(self.K @ x + rng.standard_normal((n, self.tail.dof)))

    def deviance(self, x: Array, data: Array) -> Array:
        return np.asarray(np.square(data - x @ self.K.T).sum(axis=-1))

    def assess(self, y: Array, data: Array, found: Extremes | None = None) -> GoodnessOfFit:
        if found is None or found.freedom is None:
            found = self.extremes(data, Quantity.blind(self.space), -1.0, relative=True)
        assert found.freedom is not None
        deviance, (unexplained, dof) = found.deviance, self.unexplained(y)
        deviance = deviance + unexplained if dof else deviance
        return chi_square_test(deviance, dof + self.tail.dof - found.freedom)


def require_converged(values: Array) -> None:
    """The core marks a failed solve with NaN."""
    if np.count_nonzero(np.isnan(values)):
        raise ConvergenceError(
            f"the fit of observation {np.isnan(values).argmax()} did not converge; "
            "are the data and the response of a size that double precision can hold?"
        )
