"""Fits of any model and functional, by the global search and local descents in `models`."""

import functools

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models import Binomial, GaussianModel, Model
from optinfer.models.callables import distinct_rows
from optinfer.models.fitting import Fits, fit_batch, refuse_obstacles
from optinfer.models.functional import Quantity
from optinfer.models.linear import LinearModel
from optinfer.models.multistart import GlobalFit, fit_global
from optinfer.models.smooth import information
from optinfer.models.solvers.base import Fit, Profile
from optinfer.models.solvers.crossing import CrossingSolver
from optinfer.models.solvers.dense import DenseSolver
from optinfer.models.solvers.tails import ChiSquareTail, CountTail, Tail
from optinfer.models.starts import sobol_points, widest_spread

_SLICE_STARTS = 4


class GeneralSolver(CrossingSolver):
    """It remembers the best fits of the observations it has seen, so make one for each job."""

    threaded = False
    crossing_tolerance = 1e-7

    def __init__(self, model: Model) -> None:
        self._model, self.space = model, model.space
        self.exact_uphill = isinstance(model, GaussianModel)
        self.may_tie = not self.exact_uphill
        self._searches: dict[bytes, GlobalFit] = {}

    @functools.cached_property
    def tail(self) -> Tail:  # type: ignore[override]
        if isinstance(self._model, Binomial):
            return CountTail(self._model.trials)
        if isinstance(self._model, GaussianModel):
            return ChiSquareTail(self._model.n_data)
        if isinstance(self._model, LinearModel):
            return self._model.solver.tail
        return _SimulatedTail(self._model)

    @property
    def relative_region(self) -> bool:
        return isinstance(self.tail, _SimulatedTail)

    def draw(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        return self._model.draw(x, n, rng)

    def deviance(self, x: Array, data: Array) -> Array:
        return self._model.deviance(x, data)

    def modes(self, data: Array) -> Array:
        x = self._search(data).modes.x
        return x[:_SLICE_STARTS] if len(x) > 1 else x[:0]

    def fit(self, data: Array, *, workers: int = 1) -> Fit:
        searches = [self._search(y) for y in data]
        return Fit(np.array([s.x for s in searches]), np.array([s.deviance for s in searches]))

    def profile(
        self,
        data: Array,
        h: Quantity,
        mu: Array | float,
        *,
        near: Array | None = None,
        points: bool = False,
        workers: int = 1,
    ) -> Profile:
        values = np.full(len(data), mu, dtype=float)
        if near is None:
            best_x, deviance = self.fit(data)
            starts = np.array(
                [self._slice_starts(y, h, m) for y, m in zip(data, values, strict=True)]
            )
            sliced = self._best_of(data, starts, h, values, 1e-12)
        else:
            # Discrete data repeat, and each distinct observation needs fitting only once.
            first, back = distinct_rows(np.column_stack([data, values]))
            y, values = data[first], values[first]
            # A quantile needs few digits, unless it must tie with the observation.
            tolerance = 1e-7 if self.may_tie else 1e-4
            starts = np.broadcast_to(near, (len(y), *near.shape))
            sliced = self._best_of(y, starts, h, values, tolerance)[back]
            best = self._best_of(y, starts, None, values, tolerance)[back]
            if np.mean(best.converged) < 0.9:
                raise ConvergenceError(f"fits of data simulated at x = {near[0]} do not converge")
            best_x, deviance = best.x, best.deviance
        llr = np.maximum(sliced.deviance - deviance, 0)
        return Profile(llr, deviance, h(best_x)[:, 0], sliced.slope, best_x, sliced.x)

    def tangent(self, x: Array) -> DenseSolver:
        # The floor keeps steps finite in directions that the data do not see.
        spread = widest_spread(self.space, x)
        fisher = information(self._model, self._off_the_bounds(x)) * np.outer(spread, spread)
        scale = np.sqrt(np.diag(fisher) + 1)
        values, vectors = np.linalg.eigh((fisher + np.eye(len(x))) / np.outer(scale, scale))
        root = np.sqrt(np.maximum(values, 1e-15))[:, None] * vectors.T
        return DenseSolver(root * scale / spread, self.space)

    def outline(self, data: Array, h: Quantity, x: Array) -> tuple[Array, Array]:
        tangent = self.tangent(x)
        centre = np.tile(tangent.K @ x, (2, 1))
        levels = np.array([1, np.inf])[:, None, None]
        linear = Quantity(np.nan_to_num(h.jacobian(x[None])[0]), self.space)
        ends = tangent.extremes(centre, linear, levels, relative=True, points=True)
        if h.matrix is not None:
            step, edges = np.ptp(ends.values[0, 0]) / 2, ends.values[1, 0]
        else:
            # The gradient may vanish at the best fit, so try a step along every axis too.
            axes = np.diag(1 / np.linalg.norm(tangent.K, axis=0))
            trials = np.clip([*ends.x[0, 0], *(x + axes), *(x - axes)], *self._box)
            step = np.nanmax(np.abs(h(trials) - h(x[None])), initial=0)
            edges = np.array([-np.inf, np.inf])
        return np.full(2, step if 0 < step < np.inf else 1.0), edges

    def inner_points(self, data: Array, h: Quantity, x: Array, levels: Array) -> Array:
        inner = np.stack([x, x], axis=1)
        for i, y in enumerate(data):
            search = self._search(y)
            known = np.vstack([search.modes.x, search.samples])
            deviance = np.concatenate([search.modes.deviance, search.sample_deviance])
            for side, pick in enumerate((np.nanargmin, np.nanargmax)):
                within = known[(deviance <= levels[i, side]) & np.isfinite(deviance)]
                if len(within):
                    inner[i, side] = within[pick(h(within)[:, 0])]
        return inner

    @property
    def _box(self) -> tuple[Array, Array]:
        return self.space.lower, self.space.upper

    def _off_the_bounds(self, x: Array) -> Array:
        """The information of a count is infinite where its chance is zero."""
        if not isinstance(self._model, Binomial):
            return x
        margin = 0.25 / self._model.trials
        return np.asarray(np.clip(x, margin, 1 - margin))

    def _search(self, y: Array) -> GlobalFit:
        key = y.tobytes()
        if (search := self._searches.get(key)) is None:
            if len(self._searches) > 4096:
                self._searches.clear()
            search = self._searches[key] = fit_global(self._model, y, np.random.default_rng(0))
        return search

    def _slice_starts(self, y: Array, h: Quantity, mu: float) -> Array:
        """The best modes, and the best of the scanned points that lie nearest the slice."""
        search = self._search(y)
        modes = search.modes.x
        distance = np.nan_to_num(np.abs(h(modes)[:, 0] - mu), nan=np.inf)
        chosen = [modes[0], modes[distance.argmin()]]
        nearest = np.argsort(np.abs(h(search.samples)[:, 0] - mu))[: len(search.samples) // 8]
        nearest = nearest[np.isfinite(search.sample_deviance[nearest])]
        scanned = search.samples[nearest[np.argsort(search.sample_deviance[nearest])[:1]]]
        return np.resize(np.vstack([*chosen, scanned, modes[1:]]), (_SLICE_STARTS, len(modes[0])))

    def _best_of(
        self, data: Array, starts: Array, h: Quantity | None, mu: Array, tolerance: float
    ) -> Fits:
        """Fit each observation from each of its `starts` (n, k, p), and keep the best."""
        n, k, p = starts.shape
        y, levels = np.repeat(data, k, axis=0), np.repeat(mu, k)
        fits = fit_batch(
            self._model, y, starts.reshape(-1, p), h, levels, tolerance=tolerance, strict=False
        )
        best = fits[np.arange(n) * k + fits.deviance.reshape(n, k).argmin(axis=1)]
        refuse_obstacles(self._model, data, best)
        return best


class _SimulatedTail:
    """For a user's likelihood: the LLR of all the parameters, which is asymptotically chi-square.

    The law is stretched to fit the worst of some points spread over the space. No theorem backs it.
    """

    def __init__(self, model: Model) -> None:
        self.dof = model.n_parameters
        self._law = ChiSquareTail(self.dof)
        rng = np.random.default_rng(0)
        misses = np.array([0.32, 0.05])
        self._stretch = 1.0
        for x in sobol_points(model.space, 8, rng)[1]:
            try:
                y = model.draw(x, 300, rng)
            except (ValueError, TypeError):
                continue
            fits = fit_batch(model, y, x, tolerance=1e-3, max_iterations=30, strict=False)
            with np.errstate(invalid="ignore"):
                llr = model.deviance(x, y) - fits.deviance
            if np.isfinite(llr).all():
                ratios = np.quantile(llr, 1 - misses) / [self._law.level(m) for m in misses]
                self._stretch = max(self._stretch, *ratios)

    def level(self, miss: float) -> float:
        return self._stretch * self._law.level(miss)

    def pvalue(self, deviance: Array) -> Array:
        """A likelihood known only up to a constant says nothing about goodness of fit."""
        return np.full(np.shape(deviance), np.nan)
