"""Fits of templates on the C++ engine, with Gaussian and Poisson rows."""

import functools
from typing import NamedTuple, Self

import numpy as np

from optinfer._core import templates
from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.fitting.solvers.base import Fit, Options, Profile
from optinfer.models.fitting.solvers.dense import DenseSolver, require_dense_memory
from optinfer.models.fitting.solvers.measured import MeasuredSolver
from optinfer.models.fitting.solvers.poisson import HALF_EVENT, count_uphill
from optinfer.models.functional import Quantity
from optinfer.models.means.templates import TemplateMean
from optinfer.models.structure import Structure


class _Effort(NamedTuple):
    patience: int  # scattered starts in a row that must find nothing new
    tolerance: float  # the deviance that a last step may promise


# For observed data; for simulated data; and for those of a model that proved to have other minima.
_THOROUGH, _QUICK, _WARY = _Effort(8, 1e-11), _Effort(0, 1e-6), _Effort(2, 1e-6)
# Few starts lead to some minima, so a small model, whose fits are cheap, gets more than that: this
# work over its bins times its parameters, up to the second number.
_PATIENT_WORK, _MOST_PATIENCE = 12_000, 32
# A quantile needs fewer digits, unless all the data are counts, which can tie with the observation.
_ROUGH_TOLERANCE = 1e-3


class TemplateSolver(MeasuredSolver):
    """`deviations` has one for each row, and zero for a count. `whitening` may be empty."""

    def __init__(
        self, structure: Structure, mean: TemplateMean, deviations: Array, whitening: Array
    ) -> None:
        assert structure.guess is not None
        super().__init__(structure)
        self.measured, self.curved = mean.measured, mean.curved
        self._mean, self._start = mean, structure.guess[None]
        self._deviations, self._whitening = deviations, whitening

    @classmethod
    def of(cls, structure: Structure, mean: TemplateMean) -> Self | None:
        """Return the solver, if the engine knows the noise. All bins are correlated, or none."""
        if (law := structure.noise.for_core()) is None:
            return None
        whitening = np.empty((0, 0))
        for block in law.correlated:
            if len(block.rows) != mean.n_bins:
                return None
            whitening = np.zeros((mean.n_bins, mean.n_bins))
            whitening[: len(block.whitening)] = block.whitening
        return cls(structure, mean, law.deviations, whitening)

    @functools.cached_property
    def core(self) -> templates.Model:
        mean, noise = self._mean, (self._deviations, self._whitening)
        measured = mean.measured.tolist(), mean.gains
        return templates.Model(mean.core, *measured, *noise, self.space.polyhedron())

    def fit(self, data: Array, *, near: Array | None = None, workers: int = 1) -> Fit:
        x, deviance = self.core.fit(data, *self._search(near), workers)
        if near is None:
            self._require_fitted(data, x, deviance)
        return Fit(x, np.where(np.isfinite(deviance), deviance, 0))

    def _profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        near, (starts, patience, tolerance) = options.near, self._search(options.near)
        if options.rough and self._deviations.any():
            tolerance = _ROUGH_TOLERANCE
        flags = options.points or near is None, options.workers
        found = self.core.profile(data, h.weights[0], mu, starts, patience, tolerance, *flags)
        fits = Profile(*found[:-1])
        if near is None:
            self._require_fitted(data, fits.best_x, fits.deviance)
            for i in np.flatnonzero(np.isnan(fits.llr)):
                raise ConvergenceError(f"the fit with h = {mu[i]:.6g} did not converge")
        else:
            self.allow_few_failures(fits.llr, near[0], np.inf)
        return fits

    def tangent(self, x: Array) -> DenseSolver:
        require_dense_memory(self._mean.size, self.space)
        mean = self._mean(x[None])
        slopes = self._mean.slopes(x[None], mean, x[None])[0]
        counts = np.sqrt(np.maximum(mean[0], 0) + HALF_EVENT)
        white = self._whiten(slopes) / np.where(self._deviations > 0, 1, counts)
        return DenseSolver(white.T, self.space)

    def uphill(self, x: Array, draws: Array, fits: Profile, weights: Array) -> Array:
        mean, best, sliced = (self.structure.predict(z) for z in (x, fits.best_x, fits.slice_x))
        move, counts = self._whiten(weights @ (best - sliced)), self._deviations == 0
        if counts.any():
            means = mean[counts], best[:, counts], sliced[:, counts]
            move[counts] = count_uphill(*means, draws[:, counts], weights)
        return move

    def _whiten(self, values: Array) -> Array:
        """Put the Gaussian rows, along the last axis, in units of their noise."""
        m = len(self._whitening)
        white = values / np.where(self._deviations > 0, self._deviations, 1)
        white[..., :m] = values[..., :m] @ self._whitening.T
        return np.asarray(white)

    def _search(self, near: Array | None) -> tuple[Array, int, float]:
        if near is None:
            affordable = _PATIENT_WORK // (self._mean.n_bins * self.space.size)
            patience = min(max(affordable, _THOROUGH.patience), _MOST_PATIENCE)
            starts, effort = self._start, _THOROUGH._replace(patience=patience)
        else:
            starts, effort = near, _QUICK if len(near) == 1 else _WARY
        return starts, effort.patience if self.curved else 0, effort.tolerance

    def _require_fitted(self, data: Array, x: Array, deviance: Array) -> None:
        for i in np.flatnonzero(~np.isfinite(deviance)):
            silent = (self._mean(x[[i]])[0] <= 0) & (data[i] > 0) & (self._deviations == 0)
            if np.isinf(deviance[i]) and silent.any():
                raise ValueError(
                    f"y has counts in bin {silent.argmax()}, where the model allows none; add a "
                    "background or leave the bin out"
                )
            raise ConvergenceError(
                f"the fit of observation {i} did not converge; it was last at "
                f"{self.space.describe_point(x[i])}"
            )
