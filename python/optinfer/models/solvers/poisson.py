"""Poisson fits on the C++ engine."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from optinfer._core import lsq
from optinfer._typing import Array
from optinfer.models.functional import Quantity
from optinfer.models.solvers.crossing import CrossingSolver
from optinfer.models.solvers.dense import DenseSolver, EngineSolver, polyhedron
from optinfer.models.solvers.tails import CountTail

if TYPE_CHECKING:
    from optinfer.models.poisson import LinearPoisson


class PoissonSolver(EngineSolver, CrossingSolver):
    may_tie = True

    def __init__(self, model: "LinearPoisson") -> None:
        self._model, self.space = model, model.space
        self.tail = CountTail(np.full(model.n_data, np.inf))

    @functools.cached_property
    def _engine(self) -> lsq.PoissonModel:
        return lsq.PoissonModel(self._model.K, self._model.background, polyhedron(self.space))

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return self._model.draw(x, n, rng)

    def deviance(self, x: Array, data: Array) -> Array:
        return self._model.deviance(x, data)

    def tangent(self, x: Array) -> DenseSolver:
        # The information of an empty bin is infinite, yet one event in it is no surprise.
        deviation = np.sqrt(self._model.predict(x) + 0.5)
        return DenseSolver(self._model.K / deviation[:, None], self.space)

    def outline(self, data: Array, h: Quantity, x: Array) -> tuple[Array, Array]:
        tangent = self.tangent(x)
        centre = np.tile(tangent.K @ x, (2, 1))
        levels = np.array([1, np.inf])[:, None, None]
        near, edges = tangent.extremes(centre, h, levels, relative=True).values[:, 0]
        # Both models are unbounded along the same directions, those that K does not see.
        distance = np.abs(near - h(x[None])[0, 0])
        least = distance[np.isfinite(distance)].max(initial=0) / 10
        return np.maximum(distance, least or 1.0), edges
