"""Simulated fits by the core's interior-point solver, where that beats the active-set engine."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optinfer._core import lsq
from optinfer._typing import Array
from optinfer.models.fitting.solvers.base import Options, Profile
from optinfer.models.functional import Quantity
from optinfer.models.space import ParameterSpace


class _Accuracy(NamedTuple):
    gap: float  # the error allowed in a deviance
    neglect: float  # how far the entries of K that are left out may move a mean, in deviations


_OBSERVED = _Accuracy(1e-6, 1e-5)
# The Monte Carlo error of a threshold is fifty times this gap.
_SIMULATED = _Accuracy(2e-3, 5e-4)
# The ascent only chooses where to simulate, from quantiles that are uncertain by about a half.
_ROUGH = _Accuracy(0.05, 0.5)
# Only counts are fitted roughly, and only if a step takes over this many multiplications. Cheaper
# fits gain little, and a Gaussian parameter without bounds can move too far for any neglect.
_COSTLY = 100_000

# Parameters without bounds can move far and cancel, so beside them this much less is left out.
_FREE_NEGLECT = 1e-3
#: The solver fits sixteen observations in the time of one, so smaller batches do not gain.
LEAST_BATCH = 12
# Smaller models fit exactly in microseconds.
_LEAST_ENTRIES = 600
# The active-set engine takes as long as this many of the solver's multiplications, for each unit of
# m p² with Gaussian data, and of min(m, p)² max(m, p) with counts. Both were measured on blurs.
_GAUSSIAN_PRICE, _COUNTS_PRICE = 0.04, 0.4
# Columns beyond this many for each row slow that engine only in proportion.
_MOST_CROWDING = 12
# A column is broad if it meets this many times as many rows as most do.
_BROAD = 3
# Discrete data tie. LLRs that may be tied are found exactly, if they are this share of a batch and
# lie above the values near zero, which crowd anyway.
_TIED_SHARE, _LEAST_TIED, _CROWDED = 0.018, 4, 0.1


@dataclass(frozen=True, eq=False)
class InteriorFits:
    """The data are counts if there is a `background`, and else Gaussian with variance one."""

    K: Array
    background: Array | None
    space: ParameterSpace

    @classmethod
    def of(cls, K: Array, background: Array | None, space: ParameterSpace) -> "InteriorFits | None":
        """Return None if the model has constraints beyond bounds, or would not gain."""
        if space.rows.shape[0] or K.size < _LEAST_ENTRIES:
            return None
        (m, p), fits = K.shape, cls(K, background, space)
        price = _GAUSSIAN_PRICE * m * p * min(p, _MOST_CROWDING * m)
        if background is not None:
            price += _COUNTS_PRICE * m * p * min(m, p)
        return fits if fits.work < price else None

    @functools.cached_property
    def work(self) -> int:
        """The multiplications in one step, roughly."""
        zeros = np.zeros(self.space.size)
        return self._problem(zeros, zeros, _OBSERVED).work()

    def precise_profile(self, data: Array, h: Quantity, mu: Array, near: Array) -> Profile:
        """Return fits whose LLRs are right to six decimals, or are NaN."""
        return self._solve(data, h, mu, _OBSERVED, Options(points=True, near=near[None]))

    def rough_profile(
        self, data: Array, h: Quantity, mu: Array, options: Options
    ) -> tuple[Profile, Array]:
        """Return LLRs that lean slightly upward, and the rows that need an exact fit instead.

        Only the ascent asks for points, so with them an LLR may be off by a tenth.
        """
        counts = self.background is not None
        rough = options.points and counts and self.work > _COSTLY
        fits = self._solve(data, h, mu, _ROUGH if rough else _SIMULATED, options)
        doubtful = np.isnan(fits.llr)
        if counts and not rough:
            ordered, gap = np.sort(fits.llr), _SIMULATED.gap
            first, last = np.searchsorted(ordered, [fits.llr - gap, fits.llr + gap])
            tied = last - first >= max(_TIED_SHARE * len(data), _LEAST_TIED)
            doubtful |= tied & (fits.llr > _CROWDED)
        return fits, np.flatnonzero(doubtful)

    def _solve(
        self, data: Array, h: Quantity, mu: Array, accuracy: _Accuracy, options: Options
    ) -> Profile:
        assert options.near is not None
        problem = self._problem(h.weights[0], options.near[0], accuracy)
        fits = Profile(*problem.profile(data, mu, accuracy.gap, options.points, options.workers))
        back = np.argsort(self._ordered[0])
        return fits._replace(best_x=fits.best_x[:, back], slice_x=fits.slice_x[:, back])

    @functools.cached_property
    def _ordered(self) -> tuple[Array, Array]:
        """An order of the columns, and `K` in it. Broad ones fill in nothing if they go last."""
        sizes = np.abs(self.K)
        breadth = np.count_nonzero(sizes > 1e-6 * sizes.max(axis=0), axis=0)
        broad = breadth > _BROAD * np.median(breadth)
        order = np.argsort(broad, kind="stable")
        return order, np.ascontiguousarray(self.K[:, order] if broad.any() else self.K)

    def _problem(self, h: Array, near: Array, accuracy: _Accuracy) -> "lsq.InteriorProblem":
        (order, K), nothing = self._ordered, np.empty(0)
        bounds = self.space.lower[order], self.space.upper[order]
        box = lsq.Polyhedron(*bounds, np.empty((0, len(order))), nothing, nothing)
        free = np.isinf(bounds).all(axis=0).any()
        neglect = accuracy.neglect * (_FREE_NEGLECT if free else 1)
        return lsq.InteriorProblem(K, self.background, box, h[order], near[order], neglect)
