"""The linearised problem: a Gaussian law of the functions' weights and the missing entries."""

from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.kernels import Cholesky


class Rows(NamedTuple):
    """Each row's residuals, and the QR factors of their derivatives by its missing entries."""

    residuals: Array
    span: Array
    complement: Array
    inverse: Array

    def step(self, residuals: Array) -> Array:
        step: Array = -(self.inverse @ (self.span.swapaxes(1, 2) @ residuals[..., None]))[..., 0]
        return step


class Laplace:
    """Eliminates each row's missing entries, which leaves a ridge regression for the weights.

    `design` holds the derivatives of the misfits by the weights, whose prior is standard normal.
    Only the weights whose squared effect on the misfits is at least `faint` are `active`; the
    others go to zero.
    """

    def __init__(self, rows: Rows, design: Array, weights: Array, faint: float) -> None:
        self.active = np.einsum("nem,nem->m", design, design) >= faint
        self.rows, self.design, self.weights = rows, design.compress(self.active, axis=2), weights
        self._residuals = rows.residuals.copy()
        self._residuals[:, : design.shape[1]] -= design @ np.where(self.active, 0, weights)
        n, e, m = self.design.shape
        self._free = rows.complement[:, :e]
        self._reduced = self._free.swapaxes(1, 2) @ self.design
        self._flat = self._reduced.reshape(n * e, m)
        self.covariance = self._flat.T @ self._flat + np.eye(m)
        if m:
            factor = Cholesky(self.covariance, nugget=1e-15, overwrite=True, warn=False)
            self.covariance = factor.inverse()

    def steps(self) -> tuple[Array, Array]:
        """Return the moves of the weights and of the entries to their means."""
        residuals = (self._residuals[:, None] @ self.rows.complement).ravel()
        gradient = residuals @ self._flat + self.weights[self.active]
        weight_step, moved = -self.weights, self._residuals.copy()
        weight_step[self.active] = -self.covariance @ gradient
        moved[:, : self.design.shape[1]] += self.design @ weight_step[self.active]
        return weight_step, self.rows.step(moved)

    def variances(self) -> Array:
        """Return each entry's variance: what it has given the functions, and through them."""
        span = self.rows.span[:, : self.design.shape[1]]
        pull = self.rows.inverse @ (span.swapaxes(1, 2) @ self.design)
        own = (self.rows.inverse**2).sum(axis=2)
        return np.asarray(np.maximum(own + _quadratic_forms(pull, self.covariance), 0))

    def determined(self) -> Array:
        """Return the share of each weight's prior variance that the data remove."""
        shares = np.zeros(len(self.weights))
        shares[self.active] = 1 - self.covariance.diagonal()
        return shares

    def spare(self) -> Array:
        """Return the share of each misfit's variance that no weight or entry can absorb."""
        absorbed = _quadratic_forms(self._free @ self._reduced, self.covariance)
        return np.asarray((self._free**2).sum(axis=2) - absorbed)


def _quadratic_forms(vectors: Array, matrix: Array) -> Array:
    flat = vectors.reshape(vectors.shape[0] * vectors.shape[1], len(matrix))
    forms: Array = np.einsum("ij,ij->i", flat @ matrix, flat).reshape(vectors.shape[:2])
    return forms
