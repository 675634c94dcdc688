"""Counts whose response is large and banded, where the active-set engine would take minutes."""

import numpy as np
import scipy.sparse

from optinfer._typing import Array
from optinfer.models.fitting.solvers.base import Fit, Options, Profile
from optinfer.models.fitting.solvers.crossing import Wanted
from optinfer.models.fitting.solvers.poisson import HALF_EVENT, PoissonSolver
from optinfer.models.fitting.solvers.sparse import structural_rank
from optinfer.models.functional import Quantity

# A fit by the interior-point solver takes as long as this many units of min(m, p)² max(m, p) on the
# active-set engine, for each multiplication in its step.
_STEP_PRICE = 100
# A free parameter can fit the bins where it has this share of its largest entry.
_FEEDS = 0.5


class BandedPoissonSolver(PoissonSolver):
    """Every fit goes to the interior-point solver, and to the engine only if that fails."""

    crossing_tolerance = 1e-5

    @property
    def gains(self) -> bool:
        """Whether it is faster than the plain solver, as it is if `K` is banded."""
        engine_cost = self.K.size * min(self.K.shape)
        return self._interior is not None and _STEP_PRICE * self._interior.work < engine_cost

    def fit(self, data: Array, *, near: Array | None = None, workers: int = 1) -> Fit:
        fits = self.profile(data, Quantity.blind(self.space), 0.0, points=True)
        return Fit(fits.best_x, fits.deviance)

    def _exact_profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        if not len(data):
            return super()._exact_profile(data, h, mu, options)
        assert self._interior is not None
        rows = []
        for y, value in zip(data[:, None], mu[:, None], strict=True):
            fits = self._interior.precise_profile(y, h, value, self._guess(y[0]))
            if np.isnan(fits.llr[0]):
                fits = super()._exact_profile(y, h, value, Options(points=True))
            rows.append(fits)
        return Profile(*map(np.concatenate, zip(*rows, strict=True)))

    def first_steps(self, ends: Wanted) -> tuple[Array, Array]:
        """Step as far as if the columns were orthogonal, which is too short but takes no fit."""
        information = 1 / (self.structure.predict(ends.x[0]) + HALF_EVENT) @ np.square(self.K)
        variances = np.square(ends.h.weights[:, information > 0]) @ (
            1 / information[information > 0]
        )
        steps = np.sqrt(np.where(variances > 0, variances, 1))[ends.functionals]
        return ends.at(ends.x), steps * ends.lengths

    def freedom(self, x: Array, data: Array) -> Array:
        """An interior point frees more columns than the data tell apart, so take their rank."""
        sizes = np.abs(self.K)
        feeds = scipy.sparse.csc_matrix(sizes > _FEEDS * sizes.max(axis=0))
        free = (self.space.lower < x) & (x < self.space.upper)
        return np.array([structural_rank(feeds[:, own]) for own in free])

    def _guess(self, y: Array) -> Array:
        """Share each bin's counts among the parameters that feed it."""
        seen = self.K.sum(axis=0)
        flat = np.divide(1, seen, where=seen > 0, out=np.zeros(len(seen)))
        shares = self.K @ flat
        ratios = np.divide(y, shares, where=shares > 0, out=np.zeros(len(y)))
        return np.asarray(flat * (flat * (ratios @ self.K)))
