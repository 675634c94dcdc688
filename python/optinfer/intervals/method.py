"""What an interval method is given, and what it returns."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.models.base import Model
from optinfer.models.fitting.solvers import Extremes, Solver
from optinfer.models.functional import Quantity
from optinfer.models.noise.tails import chi_square_level
from optinfer.models.structure import Structure

#: For each alternative, the sign of the one end that is wanted; 0 for both.
SIDES = {"two-sided": 0, "less": 1, "greater": -1}


@dataclass(frozen=True, eq=False)
class Request:
    """The checked arguments of one call, for n observations and k functionals.

    Attributes
    ----------
    y : ndarray (n, m)
        The observations, each followed by its auxiliary data if there are any.
    miss : float
        One minus the confidence level.
    side : int
        1 for an upper limit, -1 for a lower limit, 0 for an interval.
    seeds : callable
        Returns one integer for each observation. A method draws an observation's random numbers
        from its seed alone, so that its result does not depend on the rest of the batch.
    progress : bool
        Whether to show a progress bar.
    """

    model: Model
    structure: Structure
    solver: Solver
    h: Quantity
    y: Array
    miss: float
    seeds: Callable[[], Array]
    side: int = 0
    workers: int = 1
    progress: bool = False

    @functools.cached_property
    def data(self) -> Array:
        """The observations in the solver's own form, such as whitened."""
        return self.solver.prepare(self.y)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.y), self.h.size, 2

    @property
    def is_linear_gaussian(self) -> bool:
        """Whether the mean and the functional are linear, and the noise is Gaussian."""
        return self.structure.linear and self.structure.noise.gaussian and self.h.matrix is not None

    @property
    def is_classical(self) -> bool:
        """Whether the LLR is exactly chi-square: linear and Gaussian, with no constraints."""
        return self.is_linear_gaussian and self.structure.space.unconstrained

    @property
    def classical_threshold(self) -> float:
        """The LLR's quantile when there are no constraints."""
        return chi_square_level(1, 2 * self.miss if self.side else self.miss)

    def require_linear_gaussian(self, method: str) -> None:
        if not self.is_linear_gaussian:
            callable_h = "" if self.h.matrix is not None else " and a callable h"
            raise ValueError(
                f"method {method!r} needs a linear model with Gaussian noise and a linear h; "
                f"got {type(self.model).__name__}{callable_h}. Use 'calibrated' or 'ssb'"
            )

    def extremes(self, levels: Array | float, *, relative: bool = True) -> Extremes:
        return self.solver.extremes(
            self.data, self.h, levels, relative=relative, workers=self.workers
        )


class Ends(NamedTuple):
    """A method's answer. The first four arrays have shape (n, k, 2): low end, high end."""

    values: Array  # NaN for an empty set
    threshold: Array  # the LLR that each end was allowed; NaN if the method has none
    threshold_error: Array  # its Monte Carlo standard error
    at_bound: Array  # whether the constraints alone set the end
    deviance: Array  # (n,), of the best fit
    iterations: Array  # (n,)
    found: Extremes | None = None  # the solver's raw answer, if the ends are just that
    method: str | None = None  # the name of the method really used, if it was another

    @classmethod
    def at(cls, request: Request, threshold: Array | float, error: Array | float = 0.0) -> "Ends":
        """Return the ends where the LLR meets `threshold`."""
        return cls.of(request.extremes(threshold), threshold, error)

    @classmethod
    def of(cls, found: Extremes, threshold: Array | float, error: Array | float = 0.0) -> "Ends":
        thresholds, errors = np.empty(found.values.shape), np.empty(found.values.shape)
        thresholds[:], errors[:] = threshold, error
        bound = np.isinf(found.slopes)
        return cls(found.values, thresholds, errors, bound, found.deviance, found.iterations, found)

    @classmethod
    def given(
        cls, request: Request, values: Array, threshold: Array, error: Array, at_bound: Array
    ) -> "Ends":
        """Return ends that a method found without the solver's `extremes`."""
        deviance = request.solver.fit(request.data, workers=request.workers).deviance
        steps = np.zeros(len(values), dtype=int)
        return cls(values, threshold, error, at_bound.astype(bool), deviance, steps)

    def contain(self, truth: Array) -> Array:
        """Return whether each interval, (n, k), holds `truth` (k,), up to rounding."""
        low, high = self.values[..., 0], self.values[..., 1]
        finite = np.where(np.isfinite(self.values), np.abs(self.values), 0)
        slack = 1e-12 * finite.max(axis=-1)
        return np.asarray((low - slack <= truth) & (truth <= high + slack))


class Method(ABC):
    """The base class of the interval methods, such as `Calibrated` and `SSB`.

    An instance holds a method's options, and is passed as ``method=``. Its own methods are called
    by `confidence_interval` and `coverage_study`, not by users. Subclasses are frozen dataclasses.
    """

    name: ClassVar[str]
    #: Whether it is so fast that a warning about a poor fit can wait until it has finished.
    quick: ClassVar[bool] = False

    @abstractmethod
    def ends(self, request: Request) -> Ends:
        """Return the interval of each observation and functional.

        For a one-sided limit, the other end is ignored.
        """

    def covers(self, request: Request, truth: Array) -> Array:
        """Return whether the method accepts `truth` (k,), shape (n, k).

        A method may test that value alone, which is faster than finding the ends. The interval
        contains every accepted value, so it covers at least as often.
        """
        return self.ends(request).contain(truth)

    def contain(self, request: Request, ends: Ends, truth: Array) -> Array:
        """Return whether the sets that have these `ends` hold `truth` (k,), shape (n, k)."""
        return ends.contain(truth)

    def band(self, request: Request) -> Ends:
        """Return intervals that hold all the functionals at once."""
        return self.ends(replace(request, miss=request.miss / request.h.size))


def tighter_band(method: Method, request: Request) -> Ends:
    """Apply Bonferroni's correction, unless a confidence region for all of `x` is tighter."""
    split = replace(request, miss=request.miss / request.h.size)
    whole = request.solver.tail.level(request.miss)
    if request.solver.tail.relative or whole > split.classical_threshold:
        return method.ends(split)
    return Ends.at(request, whole)
