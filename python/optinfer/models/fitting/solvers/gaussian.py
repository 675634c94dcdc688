"""A linear Gaussian model, whitened and reduced to its rank for the dense engine."""

import numpy as np
import scipy.linalg

from optinfer._typing import Array
from optinfer.models.fitting.solvers.base import GROSS_MISFIT
from optinfer.models.fitting.solvers.dense import DenseSolver, require_dense_memory
from optinfer.models.fitting.solvers.frame import Frame
from optinfer.models.means.linear import dense
from optinfer.models.noise import GaussianNoise
from optinfer.models.noise.tails import ChiSquareTail, chi_square_level
from optinfer.models.structure import Structure


class GaussianSolver(DenseSolver):
    """Prepared data are whitened and projected on the range of `K`.

    The projection changes no LLR. It makes fits of many data as fast as those of few, and keeps
    confidence regions from shrinking to nothing when there are many more data than unknowns.
    """

    def __init__(self, structure: Structure, noise: GaussianNoise) -> None:
        self.space = space = structure.space
        require_dense_memory(noise.size, space)
        self._background, self._noise = structure.mean.offset, noise
        K = noise.whiten(dense(structure.mean.matrix).T).T
        self.frame = self._whole_frame = Frame.of(K, space)
        # Free parameters would run to 1e12 along weaker directions, and fit rounding errors there.
        tolerance = 1e-12 if space.unconstrained else 4e-15
        self._basis = _range_basis(K if self.frame is None else self.frame.K, tolerance)
        if self._basis is not None:
            K = self._basis.T @ K
            self.frame = self.frame and self.frame.projected(self._basis)
        self.K, self.tail = np.ascontiguousarray(K), ChiSquareTail(len(K))
        self._most_dof = noise.dof - (len(K) if space.unconstrained else 0)
        # Contradictory constraints should fail now, not at the first fit.
        _ = self.core

    @property
    def misfit_level(self) -> float:
        return chi_square_level(self._most_dof, GROSS_MISFIT) if self._most_dof else np.inf

    def prepare(self, y: Array) -> Array:
        white = self._noise.whiten(y - self._background)
        if self._whole_frame is not None:
            self._whole_frame.require_precision(white)
        return white if self._basis is None else white @ self._basis

    def unexplained(self, y: Array) -> tuple[Array, int]:
        if self._basis is None:
            return super().unexplained(y)
        white = self._noise.whiten(y - self._background)
        white -= 0 if self._whole_frame is None else self._whole_frame.offset
        outside = white - (white @ self._basis) @ self._basis.T
        return np.square(outside).sum(axis=1), len(self._basis) - len(self.K)


def _range_basis(K: Array, tolerance: float) -> Array | None:
    """Return an orthonormal basis of the range of `K`; None if the range is everything.

    The rank does not depend on the columns' units.
    """
    norms = np.linalg.norm(K, axis=0)
    norms[norms == 0] = 1
    q, r, _ = scipy.linalg.qr(K / norms, mode="economic", pivoting=True, check_finite=False)
    rank = max(np.count_nonzero(np.abs(np.diag(r)) > tolerance), 1)
    return None if rank == len(K) else np.ascontiguousarray(q[:, :rank])
