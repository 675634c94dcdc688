"""A linear Gaussian model, whitened and reduced to its rank for the dense engine."""

import numpy as np
import scipy.sparse

from optinfer._typing import Array
from optinfer.models.noise import GaussianNoise
from optinfer.models.solvers.dense import DenseSolver, range_basis, require_dense_memory
from optinfer.models.space import ParameterSpace


class GaussianSolver(DenseSolver):
    """Prepared data are whitened and projected on the range of `K`.

    The projection changes no LLR. It makes fits of many data as fast as those of few, and keeps
    confidence regions from shrinking to nothing when there are many more data than unknowns.
    """

    def __init__(
        self, K: Array, background: Array, noise: GaussianNoise, space: ParameterSpace
    ) -> None:
        require_dense_memory(K.shape[0], space)
        self._background, self._noise = background, noise
        dense = K.toarray() if scipy.sparse.issparse(K) else K  # type: ignore[attr-defined]
        # Free parameters would run to 1e12 along such directions, and fit rounding errors there.
        tolerance = 1e-12 if space.unconstrained else 4e-15
        self._basis, reduced = range_basis(noise.whiten(dense.T).T, tolerance)
        super().__init__(reduced, space)
        self.fits_exactly = space.unconstrained
        self.thrift = 4.0 if self.K.size <= 200 else 1.0
        # Contradictory constraints should fail now, not at the first fit.
        _ = self._engine

    def prepare(self, y: Array) -> Array:
        white = self._noise.whiten(y - self._background)
        return white if self._basis is None else white @ self._basis

    def unexplained(self, y: Array) -> tuple[Array, int]:
        if self._basis is None:
            return super().unexplained(y)
        white = self._noise.whiten(y - self._background)
        outside = white - (white @ self._basis) @ self._basis.T
        return np.square(outside).sum(axis=1), len(self._basis) - len(self.K)
