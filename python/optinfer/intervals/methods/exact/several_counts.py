"""The Neyman construction for one signal that is counted in several unlike bins.

With one parameter nothing has to be searched for: a value's p-value is a sum over the outcomes.
Where those are too many to list, the sum runs over one simulated pool, weighted for each value.
"""

from dataclasses import dataclass

import numpy as np
import scipy.special

from optinfer._calibration.quantiles import TIE
from optinfer._core import fitting
from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.intervals.method import Ends, Request
from optinfer.models import LinearPoisson
from optinfer.models.functional import Quantity
from optinfer.models.linear_programs import functional_range
from optinfer.models.noise.tails import log_peak

#: With more unlike bins a pool would not fit in memory, and the LLR is smooth in any case.
MOST_BINS = 1000
_MOST_LISTED = 300_000
# A pool is drawn at evenly spaced values. It gives an end an error of about 0.3% of the length.
_POOL, _POOL_VALUES, _POOL_ENTRIES = 48_000, 24, 12_000_000
# The accepted values have gaps, so this many are scanned for the last one before halving.
_SCAN_LISTED, _SCAN_POOLED, _HALVINGS = 400, 24, 30


@dataclass(frozen=True, eq=False)
class SeveralCounts:
    """A request whose counts `y` (n, g) have the means ``gains * x + offsets``."""

    request: Request
    y: Array
    gains: Array
    offsets: Array

    def ends(self) -> Ends:
        request = self.request
        assert request.h.matrix is not None
        values, thresholds = np.empty(request.shape), np.empty(request.shape)
        at_bound, errors = np.empty(request.shape, dtype=bool), np.empty(request.shape)
        found: dict[tuple[bytes, int], tuple[Array, Array, Array, Array]] = {}
        for i, j in np.ndindex(request.shape[:2]):
            weight, y = request.h.matrix[j, 0], self.y[i]
            key = y.tobytes(), int(request.side * np.sign(weight))
            table = found.get(key) or _Outcomes(self, i, key[1]).ends()
            # A pool belongs to its observation's seed, so only listed outcomes are shared.
            if not table[3].any():
                found[key] = table
            x, thresholds[i, j], at_bound[i, j], errors[i, j] = (
                column if weight > 0 else column[::-1] for column in table
            )
            values[i, j] = weight * x
        deviance = request.solver.fit(request.data).deviance
        return Ends(
            values, thresholds, errors, at_bound, deviance, np.zeros(len(values), dtype=int)
        )

    def pvalue(self, j: int, mu: float) -> Array:
        """Return the p-value of each observation for functional `j`."""
        assert self.request.h.matrix is not None
        weight = self.request.h.matrix[j, 0]
        side, x = int(self.request.side * np.sign(weight)), mu / weight
        return np.array([_Outcomes(self, i, side, x).pvalue(x) for i in range(len(self.y))])

    def covers(self, truth: Array) -> Array:
        pvalues = [self.pvalue(j, mu) for j, mu in enumerate(truth)]
        return np.asarray(np.column_stack(pvalues) > self.request.miss)

    def largest_quantile(self, j: int) -> None:
        """Return None, as the supremum over all values is not known."""


class _Outcomes:
    """The outcomes that matter near observation `i`, or the value `x`. The last is observed."""

    def __init__(self, problem: SeveralCounts, i: int, side: int, x: float | None = None) -> None:
        self._gains, self._offsets, self._side = problem.gains, problem.offsets, side
        request, y = problem.request, problem.y[i]
        self._miss, self._limits = (
            request.miss,
            functional_range(request.structure.space, np.eye(1))[0],
        )
        model = LinearPoisson(
            self._gains[:, None], background=self._offsets, bounds=tuple(self._limits)
        )
        self._solver, self._x = model.solver, Quantity(np.ones(1), model.space)
        # By Chernoff's bound no larger LLR is accepted.
        reach = 2 * np.log(2 / request.miss) + 1
        self._range = self._crossings(y, reach) if x is None else np.clip([x, x], *self._limits)
        means = self._means(self._range)
        width = np.sqrt(reach + 20) * np.sqrt(means) + reach / 4 + 2
        first, last = (
            np.floor(means - width).min(axis=0).clip(0),
            np.ceil(means + width).max(axis=0),
        )
        self.listed = np.log(last - first + 1).sum() <= np.log(_MOST_LISTED)
        if self.listed:
            counts = first + np.indices((last - first + 1).astype(int)).reshape(len(y), -1).T
            self._weigh(counts, y, log_peak(counts).sum(axis=1) - self._saturated(counts))
        else:
            self._pool(y, reach, np.random.default_rng(request.seeds()[i]), x)

    def pvalue(self, x: float) -> float:
        check_stop()
        if not np.isclose(x, inside := np.clip(x, *self._limits), rtol=1e-12, atol=0):
            return 0.0
        log_likelihood, llr = self._llr(inside)
        chances = np.exp(log_likelihood[:-1] + self._log_weights)
        beyond = chances @ (llr[:-1] >= llr[-1] - TIE)
        # What a list leaves out lies far in the tails. A pool's weights sum to one only on average.
        return float(min(beyond + 1 - chances.sum(), 1) if self.listed else beyond / chances.sum())

    def ends(self) -> tuple[Array, Array, Array, Array]:
        """Return the two ends, their LLRs, whether they are limits, and the LLRs' errors."""
        x = self._range.copy()
        for end in (0, 1) if not self._side else (int(self._side > 0),):
            grid = np.linspace(
                x[end], self._estimates[-1], _SCAN_LISTED if self.listed else _SCAN_POOLED
            )
            k = next(k for k, value in enumerate(grid) if value == grid[-1] or self._accepts(value))
            outer, inner = grid[max(k - 1, 0)], grid[k]
            for _ in range(_HALVINGS if self.listed else _HALVINGS // 3):
                middle = (inner + outer) / 2
                inner, outer = (middle, outer) if self._accepts(middle) else (inner, middle)
            x[end] = outer
        llr = np.array([self._llr(value)[1][-1] for value in x])
        # A tenth of a pool weighs in a p-value, whose log falls by one as the LLR rises by two.
        error = 0.0 if self.listed else 2 / np.sqrt(self._size / 10)
        return x, llr, x == self._limits, np.full(2, error)

    def _accepts(self, x: float) -> bool:
        return self.pvalue(x) > self._miss

    def _pool(self, y: Array, reach: float, rng: np.random.Generator, x: float | None) -> None:
        # Outcomes as far beyond a value as the observation is before it count too.
        if x is None:
            span = self._crossings(y, 3 * reach)
        else:
            observed = min(self._solver.profile(y[None], self._x, self._range[0]).llr[0], 200)
            span = self._crossings(self._means(self._range)[0], observed + 2)
        means = self._means(np.linspace(span[0], span[1], _POOL_VALUES)).clip(1e-300)
        each = min(_POOL if x is None else _POOL // 4, _POOL_ENTRIES // len(y)) // _POOL_VALUES
        pool = rng.poisson(means, (each, *means.shape)).reshape(-1, len(y)).astype(float)
        first, position = fitting.distinct_rows(pool)
        mixture = scipy.special.logsumexp(pool[first] @ np.log(means).T - means.sum(axis=1), axis=1)
        self._size = len(pool)
        self._weigh(pool[first], y, np.log(np.bincount(position)) - mixture)

    def _weigh(self, counts: Array, y: Array, log_weights: Array) -> None:
        if self.listed:
            # Most corners of the listed box are too unlikely at every value to matter.
            means = self._means(np.linspace(self._range[0], self._range[1], 16)).clip(1e-300)
            chances = (counts @ np.log(means).T - means.sum(axis=1)).max(axis=1) + log_weights
            kept = chances > np.log(1e-3 * self._miss / len(counts))
            counts, log_weights = counts[kept], log_weights[kept]
        self._counts, self._log_weights = np.vstack([counts, y]), log_weights
        fit = self._solver.fit(self._counts)
        self._estimates, self._best = fit.x[:, 0], self._saturated(self._counts) - fit.deviance / 2

    def _llr(self, x: float) -> tuple[Array, Array]:
        means = self._means(np.array([x]))[0].clip(1e-300)
        log_likelihood = self._counts @ np.log(means) - means.sum()
        llr = 2 * np.maximum(self._best - log_likelihood, 0)
        return log_likelihood, np.where(self._side * (x - self._estimates) < 0, 0, llr)

    def _crossings(self, y: Array, level: float) -> Array:
        return np.asarray(
            self._solver.extremes(y[None], self._x, level, relative=True).values[0, 0]
        )

    def _means(self, x: Array) -> Array:
        return np.asarray(np.maximum(np.outer(x, self._gains) + self._offsets, 0))

    @staticmethod
    def _saturated(counts: Array) -> Array:
        """The log-likelihood of a perfect fit, without the factorials."""
        return np.asarray((scipy.special.xlogy(counts, counts) - counts).sum(axis=1))
