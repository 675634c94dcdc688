"""Poisson fits on the C++ engine."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from optinfer._core import lsq
from optinfer._typing import Array
from optinfer.models.functional import Quantity
from optinfer.models.solvers.base import Profile
from optinfer.models.solvers.crossing import CrossingSolver
from optinfer.models.solvers.dense import DenseSolver, EngineSolver
from optinfer.models.solvers.tails import CountTail

if TYPE_CHECKING:
    from optinfer.models.poisson import LinearPoisson

# The information of an empty bin is infinite, yet one event in it is no surprise.
_HALF_EVENT = 0.5


class PoissonSolver(EngineSolver, CrossingSolver):
    may_tie = True

    def __init__(self, model: "LinearPoisson") -> None:
        self._model, self.space = model, model.space
        self.tail = CountTail(np.full(model.n_data, np.inf))

    @functools.cached_property
    def _engine(self) -> lsq.PoissonModel:
        return lsq.PoissonModel(self._model.K, self._model.background, self.space.polyhedron())

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return self._model.draw(x, n, rng)

    def deviance(self, x: Array, data: Array) -> Array:
        return self._model.deviance(x, data)

    def tangent(self, x: Array) -> DenseSolver:
        deviation = np.sqrt(self._model.predict(x) + _HALF_EVENT)
        return DenseSolver(self._model.K / deviation[:, None], self.space)

    def uphill(self, x: Array, draws: Array, fits: Profile, weights: Array) -> Array:
        mean, best, sliced = (
            self._model.predict(z) + _HALF_EVENT for z in (x, fits.best_x, fits.slice_x)
        )
        # A larger mean also spreads its count. Leaving that out would lead down to no counts.
        response = (1 + (draws + _HALF_EVENT) / mean) / 2
        change = mean * (weights @ (np.log(best / sliced) * response))
        # The noise is only like the present one while the means stay within a factor.
        change /= max(1, np.max(np.abs(change) / mean))
        return np.asarray(change / np.sqrt(mean))

    def outline(self, data: Array, h: Quantity, x: Array) -> tuple[Array, Array]:
        tangent = self.tangent(x)
        centre = np.tile(tangent.K @ x, (2, 1))
        levels = np.array([1, np.inf])[:, None, None]
        near, edges = tangent.extremes(centre, h, levels, relative=True).values[:, 0]
        # Both models are unbounded along the same directions, those that K does not see.
        distance = np.abs(near - h(x[None])[0, 0])
        least = distance[np.isfinite(distance)].max(initial=0) / 10
        return np.maximum(distance, least or 1.0), edges
