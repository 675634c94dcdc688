"""The test statistic, and its quantiles by simulation."""

import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.models.callables import distinct_rows
from optinfer.models.functional import Quantity
from optinfer.models.solvers import Profile, Solver

#: Values of the LLR this close are one value. Discrete data make exact ties, which rounding blurs.
TIE = 1e-6
#: Rarer misses would take too many draws to simulate.
LEAST_MISS = 5e-5
_CHUNK_ENTRIES = 1 << 21


class Threshold(NamedTuple):
    value: float
    error: float  # Monte Carlo standard error
    tied: bool  # whether the quantile is an atom of a discrete distribution


@dataclass(frozen=True, eq=False)
class Statistic:
    """The LLR of a scalar `h`. For a limit it counts only on the limit's side of the estimate.

    `modes` (k, p) are further starts for the fits of a non-convex model.
    """

    solver: Solver
    h: Quantity
    side: int = 0
    workers: int = 1
    modes: Array = field(default_factory=lambda: np.empty((0, 0)))

    def value_of(self, x: Array) -> float:
        return float(np.clip(self.h(x[None])[0, 0], *self._range))

    @functools.cached_property
    def _range(self) -> Array:
        """Rounding can put a point on a constraint row just outside it, and its slice with it."""
        if self.h.matrix is None or not self.solver.space.rows.shape[0]:
            return np.array([-np.inf, np.inf])
        return np.asarray(self.solver.functional_range(self.h)[0])

    def of(self, profile: Profile, mu: Array | float) -> Array:
        if not self.side:
            return profile.llr
        return np.where(self.side * (mu - profile.estimate) > 0, profile.llr, 0)

    def simulate_fits(
        self, x: Array, n: int, rng: np.random.Generator, *, points: bool = True
    ) -> tuple[Array, Array, Profile]:
        """Return the statistic at the true value, for `n` draws at `x`; the draws; their fits."""
        check_stop()
        mu, near = self.value_of(x), self._starts(x)
        draws = self.solver.draw(x, n, rng)
        fits = self.solver.profile(
            draws, self.h, mu, near=near, points=points, workers=self.workers
        )
        return self.of(fits, mu), draws, fits

    def simulate(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        """Return the statistic alone, in bounded memory."""
        chunk = max(_CHUNK_ENTRIES // self.solver.tail.dof, 1)
        sizes = [min(chunk, n - done) for done in range(0, n, chunk)]
        return np.concatenate([self.simulate_fits(x, k, rng, points=False)[0] for k in sizes])

    def tail_chances(self, points: Array, value: float, n: int, rng: np.random.Generator) -> Array:
        """Return the chance of reaching `value` at each of some points of one slice.

        On a slice the statistic is one function of the data, so all points share `n` draws, each
        weighted by its likelihood.
        """
        pooled = np.vstack([self.solver.draw(x, math.ceil(n / len(points)), rng) for x in points])
        first, position = distinct_rows(pooled)
        draws, repeats = pooled[first], np.bincount(position)
        mu, near = self.value_of(points[0]), self._starts(points[0])
        fits = self.solver.profile(draws, self.h, mu, near=near, workers=self.workers)
        deviance = np.array([self.solver.deviance(x, draws) for x in points])
        likelihood = np.exp((deviance.min(axis=0) - deviance) / 2)
        weights = repeats * likelihood / likelihood.sum(axis=0)
        return np.asarray(weights @ (self.of(fits, mu) >= value - TIE) / weights.sum(axis=1))

    def _starts(self, x: Array) -> Array:
        return np.vstack([x, self.modes.reshape(-1, len(x))])


def is_lumpy(values: Array) -> bool:
    """Return whether some positive value of the statistic has a sizeable probability."""
    repeats = np.unique(np.round(values[values > TIE], 9), return_counts=True)[1]
    return bool(repeats.max(initial=0) >= max(0.02 * len(values), 4))


def order_statistic(values: Array, miss: float) -> Threshold:
    """Return the value that a further draw exceeds with probability at most `miss`.

    This holds exactly, over the randomness of `values` too, so Monte Carlo error costs no coverage.
    Where the quantile is an atom, it errs upward by two standard errors. It is infinite if there
    are too few values.
    """
    ordered, n = np.sort(values), len(values)
    rank = math.ceil((n + 1) * (1 - miss) - 1e-9) - 1
    if rank >= n:
        return Threshold(np.inf, 0.0, False)
    value, spread = ordered[rank], math.ceil(math.sqrt(n * miss * (1 - miss)))
    error = (ordered[min(rank + spread, n - 1)] - ordered[max(rank - spread, 0)]) / 2
    tied = value > TIE and np.count_nonzero(np.abs(ordered - value) <= 1e-11 * value) > 1
    if tied:
        # An atom that chance puts on the wrong side would cost its whole mass in coverage.
        value = ordered[min(rank + 2 * spread, n - 1)] + TIE
    return Threshold(float(value), float(error) if np.isfinite(error) else 0.0, bool(tied))


def draws_for(miss: float, tail_draws: float) -> int:
    """Return the number of draws of which about `tail_draws` exceed the quantile, at 68%.

    Further out the LLR's quantile is steadier in relative terms, so fewer need to.
    """
    steadiness = max(min(miss / 0.3, 1) ** 0.6, 0.04)
    return math.ceil(max(tail_draws * steadiness, 2) / miss)
