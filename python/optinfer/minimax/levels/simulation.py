"""The relation between α and β by Monte Carlo.

Let Q(x) be the quantile of the LLR at the truth x. The set {x : LLR(x) <= Q(x)} covers exactly, so
any region that contains it covers too. It is therefore enough that the threshold be the largest Q
among the parameters that the data make plausible, rather than in the whole space.
"""

import functools
from collections.abc import Callable

import numpy as np
import scipy.special

from optinfer._calibration.ascent import Ascent
from optinfer._calibration.plausible import PlausibleSet
from optinfer._calibration.quantiles import TIE, order_statistic, weights_around
from optinfer._calibration.settings import SETTINGS
from optinfer._calibration.statistic import Statistic
from optinfer._resources import draw_seed, require_memory
from optinfer._tasks import map_on_threads
from optinfer._typing import Array
from optinfer.minimax.problem import Problem
from optinfer.models.fitting.solvers import solver_for
from optinfer.models.starts import make_feasible

_MOST_MODES = 32
_REFINEMENTS = (0.5, 0.25, 0.1, 0.04)


class Simulation:
    """Simulates at every candidate with common random numbers, then afresh at the worst ones."""

    def __init__(self, problem: Problem, candidates: Array, n_draws: int) -> None:
        solver, modes, rng = solver_for(problem.structure), problem.modes[:_MOST_MODES], problem.rng
        data = solver.prepare(problem.y[None])[0]
        solver = solver.given(data)
        self._statistic = Statistic(solver, None, modes=modes if len(modes) > 1 else modes[:0])
        self._region = PlausibleSet(solver, data, solver.deviance(candidates, data).max())
        self._candidates, self._n_given, self._n_draws = candidates, len(candidates), n_draws
        require_memory(
            40.0 * n_draws * len(candidates),
            f"calibration with {n_draws} draws",
            "lower n_draws or the confidence level, or use calibration='asymptotic'",
        )
        self._rng, self._seeds = rng, (draw_seed(rng), draw_seed(rng))
        self._final: dict[int, Array] = {}
        self._pilot = self._pilot_samples(candidates, max(n_draws // 5, 2))
        # With few possible outcomes the quantile has narrow peaks, which must be sought. Fresh
        # draws would move a peak, so every candidate gets a full sample; repeats are cheap.
        self._jagged = np.mean(np.diff(np.nan_to_num(self._pilot)) == 0) > 0.7
        if self._jagged:
            self._pilot = self._pilot_samples(candidates, n_draws)

    def threshold(self, beta: float) -> tuple[float, float]:
        """Return the threshold, and its standard error."""
        if (self._n_draws + 1) * beta < 1 - 1e-9:
            least = np.ceil(1 / beta - 1)
            raise ValueError(f"n_draws must be at least {least:.0f}; got {self._n_draws}")
        weights = weights_around(self._pilot.shape[1], beta, SETTINGS.comparison_width)
        finalists = self._finalists(lambda pilot: np.minimum(pilot, 1e300) @ weights, beta)
        found = max(order_statistic(sample, beta, lumpy=self._jagged) for sample in finalists)
        if np.isinf(found.value):
            raise ValueError("too many fits of simulated data failed; is the model smooth?")
        return found.value, found.error

    def significance(self, threshold: float) -> float:
        """Return the chance of a miss."""
        # A smoothed count still ranks the candidates when few pilot draws exceed the threshold.
        finalists = self._finalists(
            lambda pilot: scipy.special.expit(8 * (pilot - threshold)).mean(axis=1),
            float(np.clip(np.mean(self._pilot > threshold), SETTINGS.least_aim, 0.5)),
        )
        misses = max(np.sum(llr > threshold + TIE) for llr in finalists)
        return float((misses + 1) / (self._n_draws + 1))

    def _finalists(self, score: Callable[[Array], Array], beta: float) -> list[Array]:
        """Return full samples at the candidates that may have the highest score."""
        if self._jagged:
            for length in _REFINEMENTS:
                self._add_candidates(np.argsort(-score(self._pilot))[:3], length)
            return list(self._pilot)
        if not self._final:
            self._climb_from(self._candidates[np.argmax(score(self._pilot))], beta)
        for i in np.argsort(-score(self._pilot), kind="stable")[: max(2, self._n_given // 8)]:
            if i not in self._final:
                self._final[i] = self._sample(self._candidates[i], self._n_draws, self._seeds[1])
        return list(self._final.values())

    def _climb_from(self, x: Array, beta: float) -> None:
        """Add the point to which the quantile rises from `x`, as a further candidate."""
        ascent = Ascent(self._statistic, beta, 0.0, x, self._rng, self._region)
        self._append(ascent.climb(x, SETTINGS.short_steps)[None])

    def _append(self, x: Array) -> None:
        if len(x):
            self._candidates = np.vstack([self._candidates, x])
            self._pilot = np.vstack([self._pilot, self._pilot_samples(x, self._pilot.shape[1])])

    def _add_candidates(self, leaders: Array, length: float) -> None:
        """Step from the leaders towards other candidates, within the region that those span."""
        origins = self._candidates[np.repeat(leaders, 4)]
        others = self._rng.choice(self._candidates[: self._n_given], len(origins))
        steps = length * self._rng.uniform(-1, 1, (len(origins), 1)) * (others - origins)
        x = make_feasible(self._statistic.solver.space, origins + steps)
        self._append(x[self._region.contains(x)])

    def _pilot_samples(self, candidates: Array, n: int) -> Array:
        sample = functools.partial(self._sample, n=n, seed=self._seeds[0])
        return np.array(map_on_threads(sample, list(candidates), 1, "calibration"))

    def _sample(self, x: Array, n: int, seed: int) -> Array:
        """Return the sorted LLRs of `x` for `n` observations simulated there."""
        return np.sort(self._statistic.simulate(x, n, np.random.default_rng(seed)))
