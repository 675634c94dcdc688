"""Linear Gaussian fits on the C++ active-set engine."""

import functools
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from optinfer._core import lsq
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.models.fitting.solvers.base import (
    Extremes,
    Fit,
    Options,
    Profile,
    Solver,
    Tangent,
    require_converged,
)
from optinfer.models.fitting.solvers.frame import Frame
from optinfer.models.fitting.solvers.interior import LEAST_BATCH, InteriorFits
from optinfer.models.functional import Quantity
from optinfer.models.linear_programs import CONTRADICTION
from optinfer.models.noise.tails import ChiSquareTail
from optinfer.models.pickling import HoldsCore
from optinfer.models.space import ParameterSpace


def require_dense_memory(n_data: int, space: ParameterSpace) -> None:
    require_memory(
        100 * (n_data + space.rows.shape[0]) * space.size,
        f"a dense model with {n_data} data and {space.size} parameters",
        "only LinearGaussian with a scipy.sparse K and sigma goes further",
    )


class EngineSolver(Solver, HoldsCore):
    """The calls that the engine's Gaussian and Poisson models share.

    Where the parameters' own coordinates would lose digits, the engine works in a `frame`.
    """

    K: Array
    frame: Frame | None
    #: The background, if the data are counts.
    _count_background: Array | None = None

    @functools.cached_property
    def core(self) -> Any:
        try:
            return self._make_engine()
        except ValueError:
            raise ValueError(CONTRADICTION) from None

    @functools.cached_property
    def _interior(self) -> InteriorFits | None:
        return None if self.frame else InteriorFits.of(self.K, self._count_background, self.space)

    @abstractmethod
    def _make_engine(self) -> Any: ...

    def _engine_data(self, data: Array) -> Array:
        return data

    def fit(self, data: Array, *, near: Array | None = None, workers: int = 1) -> Fit:
        x, deviance = self.core.fit(self._engine_data(data), workers)
        require_converged(deviance)
        return Fit(x if self.frame is None else self.frame.points(x), deviance)

    def _profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        if not options.rough or len(data) < LEAST_BATCH or self._interior is None:
            return self._exact_profile(data, h, mu, options)
        fits, doubtful = self._interior.rough_profile(data, h, mu, options)
        if len(doubtful):
            exact = self._exact_profile(data[doubtful], h, mu[doubtful], options)
            for rough, better in zip(fits, exact, strict=True):
                if len(rough):
                    rough[doubtful] = better
        return fits

    def _exact_profile(self, data: Array, h: Quantity, mu: Array, options: Options) -> Profile:
        frame, (weights, shift) = self.frame, self._in_frame(h)
        problem = self._engine_data(data), weights[0], mu - shift
        fits = Profile(*self.core.profile(*problem, options.points, options.workers))
        require_converged(fits.llr)
        if frame is None:
            return fits
        best_x, slice_x = frame.points(fits.best_x), frame.points(fits.slice_x)
        return fits._replace(estimate=fits.estimate + shift, best_x=best_x, slice_x=slice_x)

    def _in_frame(self, h: Quantity) -> tuple[Array, Any]:
        return (h.weights, 0.0) if self.frame is None else self.frame.functionals(h.weights)


class DenseSolver(EngineSolver, Tangent):
    """The model ``data = K x + noise``, with independent noise of variance one."""

    def __init__(self, K: Array, space: ParameterSpace) -> None:
        self.K, self.space = np.ascontiguousarray(K), space
        self.tail, self.frame = ChiSquareTail(len(K)), Frame.of(K, space)

    def _make_engine(self) -> lsq.GaussianModel:
        source = self.frame or self
        return lsq.GaussianModel(source.K, source.space.polyhedron())

    def _engine_data(self, data: Array) -> Array:
        return data if self.frame is None else data - self.frame.offset

    def _extremes(self, data: Array, h: Quantity, levels: Array, options: Options) -> Extremes:
        (weights, shift), ceilings = self._in_frame(h), levels.reshape(len(data), -1)
        flags = options.relative, options.points, options.workers
        found = self.core.extremes(self._engine_data(data), weights, ceilings, *flags)
        return self._unpack(found, levels.shape, shift)

    def face_extremes(
        self, data: Array, h: Quantity, levels: Array, floor: float, *, workers: int = 1
    ) -> tuple[Extremes, Array]:
        (weights, shift), shape = self._in_frame(h), (len(data), h.size, 2)
        allowed, *rest = lsq.conditional_ends(
            self.core, self._engine_data(data), weights, levels, floor, workers
        )
        found = self._unpack(rest, shape, shift)
        return found, allowed.reshape(shape) - found.deviance[:, None, None]

    def _unpack(self, found: Sequence[Any], shape: tuple[int, ...], shift: Any) -> Extremes:
        """Give the engine's flat results their `shape`, and take them out of the frame."""
        values, slopes, x, deviance, steps, estimate, freedom = found
        require_converged(deviance)
        values, x = values.reshape(shape), x.reshape(*shape, -1) if x.size else x
        if self.frame is not None:
            values, estimate, x = values + shift[:, None], estimate + shift, self.frame.points(x)
        return Extremes(values, slopes.reshape(shape), x, deviance, steps, estimate, freedom)
