"""Fits on a line of values of several functionals."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from optinfer._typing import Array
from optinfer.intervals.method import Request
from optinfer.models.fitting.goodness import GoodnessOfFit
from optinfer.models.fitting.solvers import Extremes, Profile, Solver, Tangent, solver_for
from optinfer.models.fitting.solvers.base import Fit, Options
from optinfer.models.functional import Quantity
from optinfer.models.linear_programs import CONTRADICTION
from optinfer.models.noise.base import FromScores


class Line(Solver):
    """The model restricted to the line ``H @ x = point + t * direction``.

    The functional with index `along` gives the position on the line, and the others become equality
    constraints. So fixing `h` here fixes all k functionals. LLRs are measured from the best fit of
    the unrestricted model.
    """

    def __init__(self, request: Request, point: Array, direction: Array, along: int) -> None:
        H, whole = request.h.matrix, request.solver
        assert H is not None
        self.h, self._rates = request.h.component(along), direction / direction[along]
        self._origin = point - self._rates * point[along]
        others = np.arange(len(H)) != along
        rows, fixed = (H - np.outer(self._rates, H[along]))[others], self._origin[others]
        self.space = whole.space.with_rows(rows, fixed, fixed)
        self._whole, self._held = whole, solver_for(replace(request.structure, space=self.space))
        self.tail, self.compiled, self.discrete = whole.tail, whole.compiled, whole.discrete

    def values(self, mu: Array) -> Array:
        """Return the k functionals (..., k) where `h` is `mu`."""
        return np.asarray(self._origin + self._rates * mu[..., None])

    def observed(self, y: Array, mu: Array | float, workers: int = 1) -> Array:
        """Return the deviance of the slices at `mu`, with what `prepare` leaves out."""
        fits = self._held.profile(self._held.prepare(y), self.h, mu, workers=workers)
        return np.asarray(fits.llr + fits.deviance + self._held.unexplained(y)[0])

    def ends(self, y: Array, levels: Array) -> Extremes:
        """Return the ends of `h` where that deviance meets `levels` (2,), for one observation."""
        held = self._held
        return held.extremes(
            held.prepare(y), self.h, levels - held.unexplained(y)[0], relative=False
        )

    def given(self, data: Array) -> Self:
        line = copy.copy(self)
        line._whole, line._held = self._whole.given(data), self._held.given(data)
        return line

    @property
    def data_size(self) -> int:
        return self._whole.data_size

    def prepare(self, y: Array) -> Array:
        data = self._whole.prepare(y)
        assert np.array_equal(data, self._held.prepare(y)), "both fits must take the same draws"
        return data

    def _profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        # The two fits are subtracted, so they must be equally accurate.
        fits = self._held._profile(data, h, mu, options._replace(rough=False))
        best = self._whole.fit(data, near=options.near, workers=options.workers)
        with np.errstate(invalid="ignore"):
            llr = np.maximum(fits.llr + (fits.deviance - best.deviance), 0)
        # A failed fit can only raise a simulated threshold.
        return fits._replace(llr=np.fmin(llr, np.inf), deviance=best.deviance, best_x=best.x)

    def _extremes(self, data: Array, h: Quantity, levels: Array, options: Options) -> Extremes:
        best = self._whole.fit(data).deviance[:, None, None] if options.relative else 0
        return self._held._extremes(data, h, levels + best, options._replace(relative=False))

    def face_extremes(
        self, data: Array, h: Quantity, levels: Array, floor: float, *, workers: int = 1
    ) -> tuple[Extremes, Array]:
        """For one observation, whose LLR is below `floor` somewhere on the line."""
        least = (self._held.fit(data).deviance - self._whole.fit(data).deviance).item()
        found, heights = self._held.face_extremes(data, h, levels, floor - least, workers=workers)
        return found, heights + least

    def fit(self, data: Array, *, near: Array | None = None, workers: int = 1) -> Fit:
        return self._held.fit(data, near=near, workers=workers)

    def tangent(self, x: Array) -> Tangent:
        return self._held.tangent(x)

    def uphill(self, x: Array, draws: Array, fits: Profile, weights: Array) -> Array:
        return self._held.uphill(x, draws, fits, weights)

    def plausible_freedom(self, x: Array, h: Quantity) -> int | None:
        return self._whole.plausible_freedom(x, h)

    def modes(self, data: Array) -> Array:
        return self._whole.modes(data)

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return self._whole.draw(x, n, rng)

    def data_from_scores(self, x: Array) -> FromScores | None:
        return self._whole.data_from_scores(x)

    def deviance(self, x: Array, data: Array) -> Array:
        return self._whole.deviance(x, data)

    def draw_deviance(self, x: Array, data: Array) -> Array:
        return self._whole.draw_deviance(x, data)

    def assess(self, y: Array, data: Array, found: Extremes | None = None) -> GoodnessOfFit:
        return self._whole.assess(y, data)

    def require_simulation(self) -> None:
        self._held.require_simulation()


def slice_deviance(request: Request, y: Array, values: Array) -> Array:
    """Return the least deviance with ``H @ x = values``, for each row of `y` and of `values`.

    It includes what `prepare` leaves out, and is infinite where no allowed point has those values.
    """
    k, deviance = request.h.size, np.full(len(y), np.inf)
    # The points of a grid share their lines.
    _, first, position = np.unique(values[:, :-1], axis=0, return_index=True, return_inverse=True)
    for number, row in enumerate(first):
        on_line = position.ravel() == number
        try:
            line = Line(request, values[row], np.eye(k)[-1], k - 1)
            deviance[on_line] = line.observed(y[on_line], values[on_line, -1], request.workers)
        except ValueError as error:
            if str(error) != CONTRADICTION:
                raise
    return deviance
