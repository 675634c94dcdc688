"""The test statistic, and its simulation."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from optinfer._calibration.quantiles import TIE, Threshold, is_lumpy
from optinfer._calibration.settings import SETTINGS
from optinfer._calibration.splitting import Chance, Simulator, rare_chance, rare_quantile
from optinfer._core import fitting
from optinfer._stopping import check_stop
from optinfer._typing import Array
from optinfer.models.fitting.solvers import Profile, Solver
from optinfer.models.functional import Quantity
from optinfer.models.noise.base import stack_data

_CHUNK_ENTRIES = 1 << 21


@dataclass(frozen=True, eq=False)
class Statistic:
    """The LLR of a scalar `h`, or with no `h` that of the whole parameter vector.

    For a limit it counts only on the limit's side of the estimate. `modes` (k, p) are further
    starts for the fits of a non-convex model.
    """

    solver: Solver
    h: Quantity | None
    side: int = 0
    workers: int = 1
    modes: Array = field(default_factory=lambda: np.empty((0, 0)))

    def value_of(self, x: Array) -> float:
        return 0.0 if self.h is None else float(np.clip(self.h(x[None])[0, 0], *self._range))

    @functools.cached_property
    def _range(self) -> Array:
        """The range of `h`, as rounding can put a point on a constraint just outside it."""
        if self.h is None or self.h.matrix is None or not self.solver.space.rows.shape[0]:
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
        draws = self.solver.draw(x, n, rng)
        fits = self._fit(x, draws, points)
        return self.of(fits, self.value_of(x)), draws, fits

    def at(self, x: Array, draws: Array) -> Array:
        """Return the statistic at the true value, for some draws at `x`."""
        return self.of(self._fit(x, draws, False), self.value_of(x))

    def is_lumpy_at(self, x: Array, rng: np.random.Generator) -> bool:
        """Return whether the statistic takes few values at the truth `x`."""
        return self.solver.discrete and is_lumpy(self.simulate(x, SETTINGS.lumpy_draws, rng))

    def simulate(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        """Return the statistic alone, in bounded memory."""
        return np.concatenate([self.at(x, self.solver.draw(x, k, rng)) for k in self.chunks(n)])

    @property
    def chunk(self) -> int:
        """The most draws to hold at once."""
        return max(_CHUNK_ENTRIES // self.solver.data_size, 1)

    def chunks(self, n: int) -> list[int]:
        return [min(self.chunk, n - done) for done in range(0, n, self.chunk)]

    def can_split(self, x: Array) -> bool:
        """Return whether rare tails can be simulated at `x`."""
        return self.solver.data_from_scores(x) is not None

    def rare_quantile(self, x: Array, miss: float, n: int, rng: np.random.Generator) -> Threshold:
        return rare_quantile(*self._on_scores(x), miss, n, rng)

    def rare_chance(self, x: Array, value: float, n: int, rng: np.random.Generator) -> Chance:
        return rare_chance(*self._on_scores(x), value, n, rng)

    def _on_scores(self, x: Array) -> tuple[Simulator, int]:
        source = self.solver.data_from_scores(x)
        assert source is not None
        return lambda scores: self.at(x, source.data(scores)), source.size

    def tail_chances(self, points: Array, value: float, n: int, rng: np.random.Generator) -> Array:
        """Return the chance of reaching `value` at each of some points of one slice.

        On a slice the statistic is one function of the data, so all points share `n` draws, each
        weighted by its likelihood.
        """
        pooled = stack_data([self.solver.draw(x, math.ceil(n / len(points)), rng) for x in points])
        first, position = fitting.distinct_rows(pooled)
        draws, repeats = pooled[first], np.bincount(position)
        reached = self.at(points[0], draws) >= value - TIE
        deviance = np.array([self.solver.draw_deviance(x, draws) for x in points])
        likelihood = np.exp((deviance.min(axis=0) - deviance) / 2)
        weights = repeats * likelihood / likelihood.sum(axis=0)
        return np.asarray(weights @ reached / weights.sum(axis=1))

    def _fit(self, x: Array, draws: Array, points: bool) -> Profile:
        check_stop()
        solver, near = self.solver, np.vstack([x, self.modes.reshape(-1, len(x))])
        if self.h is not None:
            mu, workers = self.value_of(x), self.workers
            return solver.profile(
                draws, self.h, mu, near=near, rough=True, points=points, workers=workers
            )
        best, nothing = solver.fit(draws, near=near, workers=self.workers), np.zeros(len(draws))
        llr = np.maximum(solver.deviance(x, draws) - best.deviance, 0)
        return Profile(
            llr, best.deviance, nothing, nothing, best.x, np.broadcast_to(x, best.x.shape)
        )
