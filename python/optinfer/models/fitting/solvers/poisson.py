"""Poisson fits on the C++ engine."""

import numpy as np

from optinfer._core import lsq
from optinfer._typing import Array
from optinfer.models.fitting.solvers.base import Options, Profile
from optinfer.models.fitting.solvers.crossing import CrossingSolver
from optinfer.models.fitting.solvers.dense import DenseSolver, EngineSolver, require_dense_memory
from optinfer.models.fitting.solvers.frame import Frame
from optinfer.models.functional import Quantity
from optinfer.models.means.linear import dense
from optinfer.models.space import ParameterSpace
from optinfer.models.structure import Structure

# An empty bin would have infinite information, so its variance is floored by this count.
HALF_EVENT = 0.5
# With this many entries in K, the interior-point solver fits a whole batch in the time that the
# engine takes for about two targets.
_LARGE_TANGENT = 50_000


class PoissonSolver(EngineSolver, CrossingSolver):
    """The space must keep the means from being negative."""

    def __init__(self, structure: Structure) -> None:
        require_dense_memory(structure.noise.size, structure.space)
        super().__init__(structure)
        self.K = dense(structure.mean.matrix)
        self.frame, self._count_background = Frame.of(self.K, self.space), structure.mean.offset

    def _make_engine(self) -> lsq.PoissonModel:
        source, background = self.frame or self, self.structure.mean.offset
        background = background if self.frame is None else background + self.frame.offset
        return lsq.PoissonModel(source.K, background, source.space.polyhedron())

    def tangent(self, x: Array) -> DenseSolver:
        deviation = np.sqrt(self.structure.predict(x) + HALF_EVENT)
        return _Tangent(self.K / deviation[:, None], self.space, x)

    def uphill(self, x: Array, draws: Array, fits: Profile, weights: Array) -> Array:
        mean, best, sliced = (self.structure.predict(z) for z in (x, fits.best_x, fits.slice_x))
        return count_uphill(mean, best, sliced, draws, weights)


class _Tangent(DenseSolver):
    """The tangent model at `x`, in which the ascent projects batches of nearby targets."""

    def __init__(self, K: Array, space: ParameterSpace, x: Array) -> None:
        super().__init__(K, space)
        self._x = x

    def _exact_profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        if len(data) > 2 and self.K.size > _LARGE_TANGENT and self._interior is not None:
            fits = self._interior.precise_profile(data, h, mu, self._x)
            if not np.isnan(fits.llr).any():
                return fits
        return super()._exact_profile(data, h, mu, options)


def count_uphill(mean: Array, best: Array, sliced: Array, draws: Array, weights: Array) -> Array:
    """Return `Solver.uphill` for counts, from the means at the truth and at each draw's fits."""
    mean, best, sliced = mean + HALF_EVENT, best + HALF_EVENT, sliced + HALF_EVENT
    # A larger mean also spreads its count. Leaving that out would lead down to no counts.
    response = (1 + (draws + HALF_EVENT) / mean) / 2
    change = mean * (weights @ (np.log(best / sliced) * response))
    # The noise is only like the present one while the means stay within a factor.
    change /= max(1, np.max(np.abs(change) / mean))
    return np.asarray(change / np.sqrt(mean))
