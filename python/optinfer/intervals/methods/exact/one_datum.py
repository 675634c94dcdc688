"""The Neyman construction for one Gaussian datum, one Poisson count or one coin."""

from abc import abstractmethod

import numpy as np
import scipy.special

from optinfer._typing import Array
from optinfer.intervals.method import Request
from optinfer.intervals.methods.exact.base import Construction, bisect
from optinfer.models.linear_programs import functional_range
from optinfer.models.noise.poisson import half_deviance

_SCAN = 4000


class OneDatum(Construction):
    """One datum `y` (n,), whose mean ``gain * x + offset`` lies between `low` and `high`."""

    def __init__(self, request: Request, y: Array, gain: float, offset: float = 0.0) -> None:
        super().__init__(request, gain)
        self.y, self.offset, space = y, offset, request.structure.space
        self.low, self.high = functional_range(space, np.array([[gain]]))[0] + offset

    @abstractmethod
    def _llr(self, mean: Array, y: Array) -> Array: ...

    @abstractmethod
    def _tail(self, mean: Array, llr: Array, sign: int) -> Array:
        """Return the chance of data above (1) or below (-1) the mean with at least this LLR."""

    def signal_pvalue(self, signal: float, side: int) -> Array:
        mean = np.full(len(self.y), signal + self.offset)
        inside = np.clip(mean, self.low, self.high)
        found = self._pvalue(inside, self.y, side)
        return np.where(np.isclose(mean, inside, rtol=1e-12, atol=0), found, 0)

    def signal_ends(self, side: int) -> Array:
        y, back = np.unique(self.y, return_inverse=True)
        mean = np.column_stack([self._last_accepted(y, sign, side) for sign in (-1, 1)])
        llr, at_bound = self._llr(mean, y[:, None]), mean == [self.low, self.high]
        return np.array([mean - self.offset, llr, np.zeros(mean.shape), at_bound])[:, back]

    def largest_quantile(self, side: int) -> float:
        """Return the supremum of the LLR's quantile over all means."""
        low, high, counted = self.low, self.high, self.request.structure.noise.discrete
        if not counted and np.isinf(high - low):
            return self.request.classical_threshold
        offsets = np.linspace(0, min((high - low) / 2, 60), 3 * _SCAN)
        mean = np.concatenate([low + offsets, high - offsets, [(low + high) / 2]])
        mean = mean[np.isfinite(mean)]
        below, above = 0.0, self.reach
        for _ in range(40):
            middle = (below + above) / 2
            exceeded = self._tails(mean, np.full(len(mean), middle), side) > self.request.miss
            below, above = (middle, above) if exceeded.any() else (below, middle)
            mean = mean[exceeded] if exceeded.any() else mean
        # The quantile of a count rises by at most twice the spacing between grid points.
        return float(above + (2 * offsets[1] if counted else 0))

    def _tails(self, mean: Array, llr: Array, side: int) -> Array:
        # An upper limit rejects a mean when the data fall below it.
        signs = (-side,) if side else (-1, 1)
        return np.asarray(sum(self._tail(mean, llr, sign) for sign in signs))

    def _pvalue(self, mean: Array, y: Array, side: int) -> Array:
        llr = self._llr(mean, y)
        return np.where((llr == 0) | (side * (mean - y) < 0), 1, self._tails(mean, llr, side))

    def _last_accepted(self, y: Array, sign: int, side: int) -> Array:
        miss, counted = self.request.miss, self.request.structure.noise.discrete
        inner = np.clip(y, self.low, self.high)
        width = np.sqrt(self.reach * inner * counted) + self.reach
        outer = np.clip(inner + sign * (width + 1), self.low, self.high)
        # The accepted means of a count have gaps, so scan for the last one before halving.
        for i in range(len(y) if counted else 0):
            grid = np.linspace(inner[i], outer[i], _SCAN)
            last = np.flatnonzero(self._pvalue(grid, y[i], side) > miss)[-1]
            inner[i], outer[i] = grid[last], grid[min(last + 1, _SCAN - 1)]
        inner = np.where(self._pvalue(outer, y, side) > miss, outer, inner)
        return bisect(lambda mean: self._pvalue(mean, y, side) > miss, inner, outer, 45)


class OneGaussian(OneDatum):
    """A datum with Gaussian noise of variance one."""

    def _llr(self, mean: Array, y: Array) -> Array:
        best = np.clip(y, self.low, self.high)
        return np.asarray(np.maximum((best - mean) * (2 * y - mean - best), 0))

    def _tail(self, mean: Array, llr: Array, sign: int) -> Array:
        room = self.high - mean if sign > 0 else mean - self.low
        with np.errstate(divide="ignore", invalid="ignore"):
            distance = np.where(llr <= room**2, np.sqrt(llr), (llr / room + room) / 2)
        return np.asarray(scipy.special.ndtr(-distance))


class OneCount(OneDatum):
    """A binomial count, or with infinite `trials` a Poisson count."""

    def __init__(
        self, request: Request, y: Array, gain: float, offset: float, trials: float
    ) -> None:
        super().__init__(request, y, gain, offset)
        self.low, self.trials = max(self.low, 0), trials

    def _llr(self, mean: Array, y: Array) -> Array:
        best = np.clip(y, self.low, self.high)
        return np.asarray(np.maximum(self._deviance(mean, y) - self._deviance(best, y), 0))

    def _tail(self, mean: Array, llr: Array, sign: int) -> Array:
        # The LLR grows away from the mean, so the first count that reaches it is found by halving.
        n, near = self.trials, np.floor(mean) if sign > 0 else np.ceil(mean)
        far = np.clip(np.ceil(mean + sign * (12 * np.sqrt(mean) + 50)), -1, n + 1)
        while (gap := np.abs(far - near) > 1).any():
            middle = np.clip(np.floor((near + far) / 2), 0, n)
            reached = self._llr(mean, middle) >= llr * (1 - 1e-10)
            near, far = np.where(gap & ~reached, middle, near), np.where(gap & reached, middle, far)
        # The tail holds the counts from k on, or those below k.
        k = far if sign > 0 else far + 1
        if np.isinf(n):
            chance = (scipy.special.gammainc if sign > 0 else scipy.special.gammaincc)(k, mean)
        elif sign > 0:
            chance = scipy.special.betainc(k, n - k + 1, mean / n)
        else:
            chance = scipy.special.betainc(n - k + 1, k, 1 - mean / n)
        return np.where((far < 0) | (far > n), 0, chance)

    def _deviance(self, mean: Array, y: Array) -> Array:
        half = half_deviance(mean, y)
        if np.isfinite(self.trials):
            half = half + half_deviance(self.trials - mean, self.trials - y)
        return np.asarray(2 * half)
