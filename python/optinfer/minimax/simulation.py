"""The relation between α and β by Monte Carlo.

Let Q(x) be the quantile of the LLR at the truth x. The set {x : LLR(x) <= Q(x)} covers exactly, so
any region that contains it covers too. It is therefore enough that the threshold be the largest Q
among the parameters that the data make plausible, rather than in the whole space.
"""

from collections.abc import Callable

import numpy as np
import scipy.special

from optinfer._resources import draw_seed, progress_bar, require_memory
from optinfer._typing import Array
from optinfer.minimax.enumeration import TIE
from optinfer.minimax.region import Observation
from optinfer.models.binomial import Binomial
from optinfer.models.callables import distinct_rows
from optinfer.models.fitting import fit_batch
from optinfer.models.linear import LinearModel
from optinfer.models.smooth import MeanModel, describe_undefined
from optinfer.models.solvers import Solver
from optinfer.models.starts import make_feasible

_MOST_MODES = 32
_OTHER_STARTS = 3
_REFINEMENTS = (0.5, 0.25, 0.1, 0.04)


class Simulation:
    """Simulates at every candidate with common random numbers, then afresh at the worst ones."""

    def __init__(
        self, observation: Observation, candidates: Array, n_draws: int, rng: np.random.Generator
    ) -> None:
        self._observation, self._model = observation, observation.model
        self._candidates, self._n_given, self._n_draws = candidates, len(candidates), n_draws
        require_memory(
            40.0
            * n_draws
            * (self._model.n_data * len(observation.modes[:_MOST_MODES]) + len(candidates)),
            f"calibration with {n_draws} draws",
            "lower n_draws or the confidence level, or use calibration='asymptotic'",
        )
        self._rng, self._seeds = rng, (draw_seed(rng), draw_seed(rng))
        self._final: dict[int, Array] = {}
        self._trouble = ""
        self._pilot = self._pilot_samples(candidates, max(n_draws // 5, 2))
        # With few possible outcomes the quantile is a saw, whose teeth must be searched for. Fresh
        # draws would fall off a tooth, so every candidate gets a full sample; repeats are cheap.
        self._jagged = np.mean(np.diff(np.nan_to_num(self._pilot)) == 0) > 0.7
        if self._jagged:
            self._pilot = self._pilot_samples(candidates, n_draws)

    def threshold(self, beta: float) -> tuple[float, float]:
        """Return the threshold, and its standard error."""
        n = self._n_draws
        # A fresh draw exceeds this order statistic with probability at most beta.
        rank = int(np.ceil((n + 1) * (1 - beta) - 1e-9))
        if rank > n:
            raise ValueError(f"n_draws must be at least {np.ceil(1 / beta - 1):.0f}; got {n}")
        step = int(np.ceil(np.sqrt(n * beta * (1 - beta))))
        # A tooth of the saw is a jump in the threshold, so Monte Carlo error must not hide one.
        rank = min(rank + 2 * step, n) if self._jagged else rank
        # Order statistics around the quantile rank the candidates more steadily than it does.
        low, high = np.array([rank - 1 - step, rank - 1 + step]) * self._pilot.shape[1] // n
        near = slice(max(low, 0), high + 1)
        finalists = self._finalists(lambda pilot: pilot[:, near].mean(axis=1))
        sample = max(finalists, key=lambda llr: llr[rank - 1])
        if np.isinf(sample[rank - 1]):
            raise ValueError(f"too many fits of simulated data failed: {self._trouble}")
        error = (sample[min(rank - 1 + step, n - 1)] - sample[max(rank - 1 - step, 0)]) / 2
        return float(sample[rank - 1]) + TIE, float(error)

    def significance(self, threshold: float) -> tuple[float, float]:
        """Return the chance of a miss, and its standard error."""
        # A smoothed count still ranks the candidates when few pilot draws exceed the threshold.
        finalists = self._finalists(
            lambda pilot: scipy.special.expit(8 * (pilot - threshold)).mean(axis=1)
        )
        misses = max(np.sum(llr > threshold + TIE) for llr in finalists)
        beta = (misses + 1) / (self._n_draws + 1)
        return float(beta), float(np.sqrt(beta * (1 - beta) / self._n_draws))

    def _finalists(self, score: Callable[[Array], Array]) -> list[Array]:
        """Return full samples at the candidates that may have the highest score."""
        if self._jagged:
            for length in _REFINEMENTS:
                self._add_candidates(np.argsort(-score(self._pilot))[:3], length)
            return list(self._pilot)
        for i in np.argsort(-score(self._pilot), kind="stable")[: max(2, self._n_given // 8)]:
            if i not in self._final:
                self._final[i] = self._sample(self._candidates[i], self._n_draws, self._seeds[1])
        return list(self._final.values())

    def _add_candidates(self, leaders: Array, length: float) -> None:
        """Step from the leaders towards other candidates, within the region that those span."""
        origins = self._candidates[np.repeat(leaders, 4)]
        others = self._rng.choice(self._candidates[: self._n_given], len(origins))
        steps = length * self._rng.uniform(-1, 1, (len(origins), 1)) * (others - origins)
        x = make_feasible(self._model.space, origins + steps)
        deviance = self._model.deviance(np.vstack([x, self._candidates]), self._observation.y)
        x = x[deviance[: len(x)] <= deviance[len(x) :].max()]
        if len(x):
            self._candidates = np.vstack([self._candidates, x])
            self._pilot = np.vstack([self._pilot, self._pilot_samples(x, self._n_draws)])

    def _pilot_samples(self, candidates: Array, n: int) -> Array:
        samples = []
        with progress_bar(len(candidates), "calibration") as bar:
            for x in candidates:
                samples.append(self._sample(x, n, self._seeds[0]))
                bar.update()
        return np.array(samples)

    def _sample(self, x: Array, n: int, seed: int) -> Array:
        """Return the sorted LLRs of `x` for `n` observations simulated there."""
        model = self._model
        source = model.solver if isinstance(model, LinearModel) else model
        y = source.draw(x, n, np.random.default_rng(seed))
        first, position = distinct_rows(y)
        y = y[first]
        least = source.fit(y).deviance if isinstance(source, Solver) else self._least_deviance(x, y)
        return np.sort(np.maximum(source.deviance(x, y) - least, 0)[position])

    def _least_deviance(self, x: Array, y: Array) -> Array:
        """A fit that misses the best mode would make the threshold too low, so several start."""
        model, seen = self._model, self._observation
        if isinstance(model, Binomial) and not model.space.rows.shape[0]:
            return model.deviance(model.best_guess(y), y)
        fits = fit_batch(model, y, x, tolerance=1e-3, strict=False)
        least, converged = fits.deviance, fits.converged
        for i in np.flatnonzero(~converged)[:1]:
            self._trouble = f"one at x = {x} did not converge"
            if not np.isnan(fits.obstacle[i, 0]):
                self._trouble = describe_undefined(model, fits.obstacle[i], y[i])
        if len(seen.modes) > 1:
            # A refit at another mode gains about a chi-square with one degree for each parameter.
            modes = seen.modes[:_MOST_MODES]
            behind = model.deviance(modes[:, None], y) - least
            ranks = np.argsort(np.argsort(behind, axis=0), axis=0)
            starts, rows = np.nonzero((behind < 3 * len(x) + 6) & (ranks < _OTHER_STARTS))
            if len(rows):
                fits = fit_batch(
                    model, y[rows], modes[starts], tolerance=1e-3, max_iterations=30, strict=False
                )
                np.minimum.at(least, rows, fits.deviance)
        # A failed fit counts as the best one imaginable, which can only raise the threshold.
        return np.where(converged, least, 0 if isinstance(model, MeanModel) else -np.inf)
