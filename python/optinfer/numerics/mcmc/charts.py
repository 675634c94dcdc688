"""Coordinates that follow the constraint.

Lift z to ``q = (z, r(z)/σ)``. The target is then a standard normal restricted to a d-dimensional
surface, which is regular even where the Jacobian J of r is not. A chart at a point takes as its
coordinates ξ the orthogonal projection of q on the tangent space there. If r is linear, ξ is
exactly standard normal however small σ is; if not, nearly so.

With ``J = U S Vᵀ``, the tangent space is turned out of z-space by an angle ``arctan(Sᵢ/σ)`` in each
singular direction, so one decomposition serves every σ.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.numerics.mcmc.target import Batch, Target, squared_norm

_MAX_ITERATIONS = 12
_TOLERANCE = 1e-4


def _times(rows: Array, matrices: Array) -> Array:
    """Multiply each row by its own matrix, or all by one."""
    if matrices.ndim == 2:
        return np.asarray(rows @ matrices)
    return np.asarray((rows[:, None] @ matrices)[:, 0])


@dataclass
class Charts(Batch):
    """A batch of charts or, indexed by an integer, one. Widths σ come as a column or a number."""

    residual: Array
    U: Array
    S: Array
    V: Array

    @staticmethod
    def at(target: Target, z: Array, residual: Array, *, precise: bool = False) -> "Charts":
        jacobian = target.jacobian(z, precise=precise)
        # Any finite matrix gives a chart, so a probe that overflowed need not stop the run.
        jacobian = np.where(np.abs(jacobian) < 1e150, jacobian, 0.0)
        # LAPACK is faster on tall matrices.
        if jacobian.shape[1] < jacobian.shape[2]:
            V, S, Ut = np.linalg.svd(jacobian.swapaxes(1, 2), full_matrices=False)
            return Charts(z, residual, Ut.swapaxes(1, 2), S, V)
        U, S, Vt = np.linalg.svd(jacobian, full_matrices=False)
        return Charts(z, residual, U, S, Vt.swapaxes(1, 2))

    def cosines(self, width: Any) -> Array:
        return np.asarray(width / np.hypot(width, self.S))

    def log_volume(self, width: Any) -> Array:
        """Return ``log |det ∂ξ/∂z|`` at the chart's own point."""
        return np.asarray(-np.log(self.cosines(width)).sum(axis=-1))

    def log_volume_at(self, jacobian: Array, width: Array) -> Array:
        """Return ``log |det ∂ξ/∂z|`` at other points, given the Jacobians there."""
        squared = self.cosines(width) ** 2
        block = self.U.swapaxes(1, 2) @ jacobian @ self.V * (squared * self.S / width**2)[..., None]
        np.einsum("nii->ni", block)[...] += squared
        return np.asarray(np.linalg.slogdet(block)[1] + self.log_volume(width))

    def coordinates(self, z: Array, residual: Array, width: Any) -> Array:
        cosines = self.cosines(width)
        turned = (cosines - 1) * _times(z, self.V)
        turned += cosines * self.S / width**2 * _times(residual, self.U)
        return np.asarray(z + _times(turned, self.V.swapaxes(-1, -2)))

    def stretch(self, rows: Array, factors: Array) -> Array:
        """Multiply the singular components of `rows`; by the cosines, this turns dξ into dz."""
        turned = (factors - 1) * _times(rows, self.V)
        return np.asarray(rows + _times(turned, self.V.swapaxes(-1, -2)))

    def gaussian(self, width: Any) -> tuple[Array, Array]:
        """Return the mean and the log mass of the target with r replaced by its linearization."""
        cosines, along = self.cosines(width), _times(self.residual, self.U)
        across = squared_norm(self.residual - _times(along, self.U.swapaxes(-1, -2)))
        offset = cosines * (along - self.S * _times(self.z, self.V)) / width
        mean = -_times(offset * cosines * self.S / width, self.V.swapaxes(-1, -2))
        misfit = squared_norm(offset) + (across[..., None] / width**2)[..., 0]
        return mean, -misfit / 2 - self.log_volume(width)

    def locate(self, target: Target, goal: Array, width: Array) -> tuple[Array, Array, Array]:
        """Return the points with coordinates `goal`, their residuals, and which were found.

        The iteration keeps the chart's Jacobian, with a secant correction, so a step costs one
        evaluation. It depends on the chart and the goal alone, which lets a move check that it can
        be undone.
        """
        z, residual, found = self.z.copy(), self.residual.copy(), np.zeros(len(self), bool)
        size = np.abs(target.observed).max() + self.S[:, 0] * (1 + np.abs(z).max(axis=1))
        tolerance = _TOLERANCE + 10 * np.finfo(float).eps * size / width[:, 0]
        rows, charts, previous = np.arange(len(z)), self, np.full(len(z), np.inf)
        point, gap = self.z, goal - self.coordinates(z, residual, width)
        last_gap, last_image = gap, point
        for iteration in range(_MAX_ITERATIONS):
            point = image = point + charts.stretch(gap, charts.cosines(width))
            if iteration > 1:
                change = gap - last_gap
                share = np.einsum("ni,ni->n", change, gap) / squared_norm(change)
                point = image - share[:, None] * (image - last_image)
            last_gap, last_image = gap, image
            z[rows], residual[rows] = point, (values := target.residual(point))
            gap = goal - charts.coordinates(point, values, width)
            error = np.sqrt(squared_norm(gap))
            found[rows] = error < tolerance
            going, previous = (error >= tolerance) & (error < 0.9 * previous), error
            if not going.any():
                break
            if not going.all():
                keep = np.flatnonzero(going)
                charts, rows, goal, width = charts[keep], rows[keep], goal[keep], width[keep]
                point, gap, last_gap = point[keep], gap[keep], last_gap[keep]
                last_image, tolerance, previous = last_image[keep], tolerance[keep], previous[keep]
        return z, residual, found

    def reaches(self, target: Target, z: Array, residual: Array, width: Array) -> Array:
        """Return which points `locate` finds from their coordinates, and not another sheet's."""
        goal = self.coordinates(z, residual, width)
        back, back_residual, found = self.locate(target, goal, width)
        gap = squared_norm(back - z) + squared_norm((back_residual - residual) / width)
        # Two sheets may be close in z and equal in r, so the gap is also measured through J.
        gap += squared_norm(_times(back - z, self.V) * self.S / width)
        return np.asarray(found & (gap < 0.1**2))
