"""Fits with an estimated response on the C++ engine."""

import functools
from typing import cast

import numpy as np

from optinfer._core import response
from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.fitting.solvers.base import Fit, Options, Profile
from optinfer.models.fitting.solvers.crossing import Wanted
from optinfer.models.fitting.solvers.dense import DenseSolver, require_dense_memory
from optinfer.models.fitting.solvers.measured import MeasuredSolver
from optinfer.models.fitting.solvers.poisson import HALF_EVENT, count_uphill
from optinfer.models.functional import Quantity
from optinfer.models.means.cells import CellMean
from optinfer.models.noise.cells import CellNoise
from optinfer.models.structure import Structure

# The deviance that a last step may promise, for observed and for simulated data.
_OBSERVED_TOLERANCE, _SIMULATED_TOLERANCE = 1e-11, 1e-5
# Fits of observed data start again this many times, with the nuisance parameters about this far
# away.
_RESTARTS, _NUDGE = 6, 1.5
# Two fits of one draw are seldom this many standard deviations apart.
_LONGEST_MOVE = 30.0
# This many standard errors away, the LLR is as good as at its limit.
_FAR = 1e4


class ResponseSolver(MeasuredSolver):
    """The nominal mean is linear, or made of templates."""

    def __init__(self, structure: Structure, mean: CellMean, noise: CellNoise) -> None:
        require_dense_memory(noise.exact.size, structure.space)
        super().__init__(structure)
        self._mean, self._noise, space = mean, noise, structure.space
        self._start = structure.whole_point(np.zeros(structure.n_parameters))
        self._start = self._start.clip(space.lower, space.upper)[None]
        # Only a variation can bend both ways, and only its parameter can be negative.
        varied = (np.arange(space.size) >= structure.n_parameters) & (space.lower < 0)
        signs = np.random.default_rng(0).choice([-1, 1], (_RESTARTS // 2, space.size))
        nudges = _NUDGE * varied * np.vstack([signs, -signs])
        self._nudges = np.unique(nudges, axis=0) if varied.any() else nudges[:0]
        self.measured = np.arange(structure.n_parameters, space.size)
        self.curved = bool(varied.any())
        _ = self.core

    @functools.cached_property
    def core(self) -> response.Model:
        mean, cells = self._mean.nominal.for_core(), self._mean.cells
        assert mean is not None
        listed = list(zip(cells.rows.tolist(), cells.columns.tolist(), cells.errors, strict=True))
        return response.Model(*mean, listed, self._noise.core, self.space.polyhedron())

    def fit(self, data: Array, *, near: Array | None = None, workers: int = 1) -> Fit:
        x, deviance = self.core.fit(data, *self._search(near), workers)
        self._settle_failures(deviance, near, 0.0)
        return Fit(x, deviance.clip(0))

    def _profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        fits = self._try_profile(data, h, mu, options)
        self._settle_failures(fits.llr, options.near, np.inf)
        return fits

    def tangent(self, x: Array) -> DenseSolver:
        return DenseSolver(self._whitened(x), self.space)

    def _whitened(self, x: Array) -> Array:
        """Return the response at `x`, in units of the whole noise."""
        mean, noise = self._mean(x[None])[0], cast(CellNoise, self.structure.noise)
        mean[: len(noise.counts)] += HALF_EVENT * noise.counts
        return noise.whitened(mean, self._mean.bin_slopes(x, noise.distances)).T

    def uphill(self, x: Array, draws: Array, fits: Profile, weights: Array) -> Array:
        whitened = self._whitened(x)
        # A fit that failed, or ran off to infinity, shows no way.
        lengths = np.abs((fits.best_x - fits.slice_x) @ whitened.T).max(axis=1)
        usable = np.isfinite(fits.llr) & (lengths < _LONGEST_MOVE)
        best_x, slice_x, weights = fits.best_x[usable], fits.slice_x[usable], weights[usable]
        move: Array = whitened @ (weights @ (best_x - slice_x))
        if len(counts := np.flatnonzero(self._noise.counts)):
            points = x[None], best_x, slice_x
            mean, best, sliced = (self._mean.nominal(z)[:, counts].clip(0) for z in points)
            move[counts] = count_uphill(mean[0], best, sliced, draws[usable][:, counts], weights)
        return move

    def first_steps(self, ends: Wanted) -> tuple[Array, Array]:
        """Far out the errors of the cells dwarf the noise, and the LLR falls to a limit.

        As in Fieller's interval, values out there may be accepted beyond a stretch that is not.
        """
        start, steps = MeasuredSolver.first_steps(self.given(ends.data[0]), ends)
        if not len(rows := np.flatnonzero(np.isfinite(steps))):
            return start, steps
        edges, far = self.edges(ends), start + ends.signs * _FAR * (steps / ends.lengths)
        far = np.where(ends.signs * far < ends.signs * edges, far, edges)[rows]
        llr = ends.profile(self._try_profile, rows, far, Options()).llr
        accepted = rows[llr <= ends.heights[rows]]
        bounded = np.isfinite(edges[accepted])
        start[accepted[bounded]], steps[accepted[~bounded]] = edges[accepted[bounded]], np.inf
        return start, steps

    def _try_profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        """Return the fits, with a NaN for the LLR of any that failed."""
        search, flags = self._search(options.near), (options.points, options.workers)
        return Profile(*self.core.profile(data, h.weights[0], mu, *search, *flags))

    def _search(self, near: Array | None) -> tuple[Array, float]:
        """Simulated fits never start `near` their truth, which would make them unlike real ones."""
        quick = near is not None and len(near) == 1
        starts = self._start if quick else np.vstack([self._start, self._nudges])
        return starts, _OBSERVED_TOLERANCE if near is None else _SIMULATED_TOLERANCE

    def _settle_failures(self, values: Array, near: Array | None, instead: float) -> None:
        if near is not None:
            self.allow_few_failures(values, near[0], instead)
        elif failures := np.count_nonzero(np.isnan(values)):
            raise ConvergenceError(
                f"{failures} of {len(values)} fits of observed data did not converge; is "
                "response_error far larger than the response itself?"
            )
