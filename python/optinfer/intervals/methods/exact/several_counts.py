"""The Neyman construction for one signal that is counted in several unlike bins.

With one parameter nothing has to be searched for: a value's p-value is a sum over the outcomes.
Where those are too many to list, the sum runs over one simulated pool, weighted for each value.
"""

import numpy as np
import scipy.special

from optinfer._calibration.quantiles import TIE
from optinfer._core import fitting
from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.intervals.method import Request
from optinfer.intervals.methods.exact.base import Construction, bisect
from optinfer.models import LinearPoisson
from optinfer.models.functional import Quantity
from optinfer.models.linear_programs import functional_range

#: With more unlike bins a pool would not fit in memory, and the LLR is smooth in any case.
MOST_BINS = 1000
_MOST_LISTED = 300_000
# A pool is drawn at evenly spaced values. It gives an end an error of about 0.3% of the length.
_POOL, _POOL_VALUES, _POOL_ENTRIES = 48_000, 24, 12_000_000
# The accepted values have gaps, so a search scans this many for the last one, and then halves its
# step this many times.
_LISTED_SEARCH, _POOLED_SEARCH = (400, 30), (24, 10)


class SeveralCounts(Construction):
    """A request whose counts `y` (n, g) have the means ``gains * x + offsets``."""

    def __init__(self, request: Request, y: Array, gains: Array, offsets: Array) -> None:
        super().__init__(request)
        self.y, self.gains, self.offsets = y, gains, offsets

    def signal_ends(self, side: int) -> Array:
        tables, known = [], dict[bytes, Array]()
        for i, key in enumerate(y.tobytes() for y in self.y):
            tables.append(known[key] if key in known else _Outcomes(self, i, side).ends())
            # A pool, which has errors, belongs to its observation's seed and is not shared.
            if not tables[-1][2].any():
                known[key] = tables[-1]
        return np.stack(tables, axis=1)

    def signal_pvalue(self, signal: float, side: int) -> Array:
        outcomes = (_Outcomes(self, i, side, signal) for i in range(len(self.y)))
        return np.array([each.pvalue(signal) for each in outcomes])

    def covers(self, truth: Array) -> Array:
        pvalues = [self.pvalue(j, mu) for j, mu in enumerate(truth)]
        return np.asarray(np.column_stack(pvalues) > self.request.miss)


class _Outcomes:
    """The outcomes that matter near observation `i`, or the value `x`. The last is observed."""

    def __init__(self, problem: SeveralCounts, i: int, side: int, x: float | None = None) -> None:
        self._gains, self._offsets, self._side = problem.gains, problem.offsets, side
        request, y = problem.request, problem.y[i]
        self._miss, reach = request.miss, problem.reach + 1
        self._limits = functional_range(request.structure.space, np.eye(1))[0]
        model = LinearPoisson(
            self._gains[:, None], background=self._offsets, bounds=tuple(self._limits)
        )
        self._solver, self._x = model.solver, Quantity(np.ones(1), model.space)
        self._range = self._crossings(y, reach) if x is None else np.clip([x, x], *self._limits)
        means = self._means(self._range)
        width = np.sqrt(reach + 20) * np.sqrt(means) + reach / 4 + 2
        first = np.floor(means - width).min(axis=0).clip(0)
        last = np.ceil(means + width).max(axis=0)
        self.listed = np.log(last - first + 1).sum() <= np.log(_MOST_LISTED)
        if self.listed:
            counts = first + np.indices((last - first + 1).astype(int)).reshape(len(y), -1).T
            log_weights = -scipy.special.gammaln(counts + 1).sum(axis=1)
            # Most corners of the box are too unlikely at every value to matter.
            means = self._means(np.linspace(self._range[0], self._range[1], 16))
            chances = _log_likelihoods(counts, means).max(axis=1) + log_weights
            kept = chances > np.log(1e-3 * self._miss / len(counts))
            counts, self._log_weights = counts[kept], log_weights[kept]
        else:
            rng = np.random.default_rng(request.seeds()[i])
            counts, self._log_weights = self._pool(y, reach, rng, x)
        self._counts = counts = np.vstack([counts, y])
        fit, saturated = self._solver.fit(counts), scipy.special.xlogy(counts, counts) - counts
        self._estimates, self._best = fit.x[:, 0], saturated.sum(axis=1) - fit.deviance / 2

    def pvalue(self, x: float) -> float:
        check_stop()
        if not np.isclose(x, inside := np.clip(x, *self._limits), rtol=1e-12, atol=0):
            return 0.0
        log_likelihood, llr = self._llr(inside)
        chances = np.exp(log_likelihood[:-1] + self._log_weights)
        beyond = chances @ (llr[:-1] >= llr[-1] - TIE)
        # What a list leaves out lies far in the tails. A pool's weights sum to one only on average.
        return float(min(beyond + 1 - chances.sum(), 1) if self.listed else beyond / chances.sum())

    def ends(self) -> Array:
        """Return `signal_ends` for this observation."""
        x = self._range.copy()
        scan, halvings = _LISTED_SEARCH if self.listed else _POOLED_SEARCH
        for end in (0, 1) if not self._side else (int(self._side > 0),):
            grid = np.linspace(x[end], self._estimates[-1], scan)
            k = next(k for k, value in enumerate(grid) if value == grid[-1] or self._accepts(value))
            x[end] = bisect(self._accepts, grid[k], grid[max(k - 1, 0)], halvings)
        llr = np.array([self._llr(value)[1][-1] for value in x])
        # A tenth of a pool weighs in a p-value, whose log falls by one as the LLR rises by two.
        error = 0.0 if self.listed else 2 / np.sqrt(self._size / 10)
        return np.array([x, llr, [error, error], x == self._limits])

    def _accepts(self, x: float) -> bool:
        return self.pvalue(x) > self._miss

    def _pool(
        self, y: Array, reach: float, rng: np.random.Generator, x: float | None
    ) -> tuple[Array, Array]:
        """Return simulated outcomes, and the logs of their weights."""
        # Outcomes as far beyond a value as the observation is before it count too.
        if x is None:
            span = self._crossings(y, 3 * reach)
        else:
            observed = min(self._solver.profile(y[None], self._x, self._range[0]).llr[0], 200)
            span = self._crossings(self._means(self._range)[0], observed + 2)
        means = self._means(np.linspace(span[0], span[1], _POOL_VALUES))
        each = min(_POOL if x is None else _POOL // 4, _POOL_ENTRIES // len(y)) // _POOL_VALUES
        pool = rng.poisson(means, (each, *means.shape)).reshape(-1, len(y)).astype(float)
        first, position = fitting.distinct_rows(pool)
        mixture = scipy.special.logsumexp(_log_likelihoods(pool[first], means), axis=1)
        self._size = len(pool)
        return pool[first], np.log(np.bincount(position)) - mixture

    def _llr(self, x: float) -> tuple[Array, Array]:
        log_likelihood = _log_likelihoods(self._counts, self._means(np.array([x]))[0])
        llr = 2 * np.maximum(self._best - log_likelihood, 0)
        return log_likelihood, np.where(self._side * (x - self._estimates) < 0, 0, llr)

    def _crossings(self, y: Array, level: float) -> Array:
        found = self._solver.extremes(y[None], self._x, level, relative=True)
        return np.asarray(found.values[0, 0])

    def _means(self, x: Array) -> Array:
        return np.asarray(np.maximum(np.outer(x, self._gains) + self._offsets, 0))


def _log_likelihoods(counts: Array, means: Array) -> Array:
    """Return that of each row of `counts` at each row of `means`, without the factorials."""
    means = means.clip(1e-300)
    return np.asarray(counts @ np.log(means).T - means.sum(axis=-1))
