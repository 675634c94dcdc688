"""The linearised problem: a Gaussian law of the functions' weights and the free entries."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from optinfer._typing import Array
from optinfer.kernels import Cholesky


class Rows:
    """Each row's residuals, and the QR factors of their derivatives by its free entries."""

    def __init__(self, misfits: Array, slopes: Array, deviations: Array, free: Array) -> None:
        self.residuals = np.nan_to_num(misfits / deviations, posinf=0, neginf=0)
        #: The derivatives of the equations' misfits by the entries, in the variables' units.
        self.slopes = slopes
        n, e, d = slopes.shape
        widths = free * deviations[:, e:]
        scaled = slopes * (widths[:, None] / deviations[:, :e, None])
        q, r = np.linalg.qr(np.hstack([scaled, np.tile(np.eye(d), (n, 1, 1))]), mode="complete")
        self.span, self.complement = q[..., :d], q[..., d:]
        self.inverse: Array = np.linalg.inv(r[:, :d]) * widths[..., None]

    def step(self, residuals: Array) -> Array:
        step: Array = -(self.inverse @ (self.span.swapaxes(1, 2) @ residuals[..., None]))[..., 0]
        return step


class Laplace:
    """Eliminates each row's free entries, which leaves a ridge regression for the weights.

    `design` holds the derivatives of each row's first residuals, those of the equations, by the
    weights, whose prior is standard normal.
    """

    def __init__(self, rows: Rows, design: Array, weights: Array) -> None:
        self.rows, self.design, self.weights = rows, design, weights
        self.cost = float(np.sum(rows.residuals**2) + weights @ weights)
        n, e, m = design.shape
        self._reduced = rows.complement[:, :e].swapaxes(1, 2) @ design
        #: The weights' covariance is ``root @ root.T``.
        self.root = _inverse_root(self._reduced.reshape(n * e, m))
        self._whitened = _times_triangle(self._reduced, self.root)

    @cached_property
    def means(self) -> tuple[Array, Array, Array]:
        """The moves of the weights and of the entries to their means, and the residuals there."""
        rows, (n, e, m) = self.rows, self.design.shape
        projected = (rows.residuals[:, None] @ rows.complement).ravel()
        gradient = projected @ self._whitened.reshape(n * e, m) + self.weights @ self.root
        weight_step, moved = -self.root @ gradient, rows.residuals.copy()
        moved[:, :e] += self.design @ weight_step
        left = rows.complement @ (moved[:, None] @ rows.complement).swapaxes(1, 2)
        return weight_step, rows.step(moved), left[..., 0]

    @cached_property
    def variances(self) -> Array:
        """Each entry's variance: what it has given the functions, and through them."""
        span = self.rows.span[:, : self.design.shape[1]]
        pull = _times_triangle(self.rows.inverse @ span.swapaxes(1, 2) @ self.design, self.root)
        return np.asarray((self.rows.inverse**2).sum(axis=2) + (pull**2).sum(axis=2))

    def determined(self, own: slice) -> Array:
        """Return the part of some weights' prior covariance that the data remove."""
        return np.asarray(np.eye(own.stop - own.start) - self.root[own] @ self.root[own].T)

    def determined_by(self, own: slice, counts: Array) -> Array:
        """Return the same, with the contribution of each kind of residual times its count."""
        free = self.rows.complement
        counted = (free.swapaxes(1, 2) * counts) @ free @ self._reduced[..., own]
        tail = slice(own.start, None)  # The root is triangular.
        return np.asarray(
            self.root[own, tail]
            @ np.tensordot(self._whitened[..., tail], counted, ((0, 1), (0, 1)))
        )

    def spare(self) -> Array:
        """Return the share of each residual's variance that no weight or entry can absorb."""
        free, absorbed = self.rows.complement, self._whitened @ self._whitened.swapaxes(1, 2)
        return np.asarray(((free - free @ absorbed) * free).sum(axis=2))

    def information(self, kinds: Array, counted: Array) -> Array:
        """Return the Fisher information on factors of the variances of some kinds of residual.

        It is half the sum of squares of each block of the projection on the residuals, which is
        block diagonal less a matrix of low rank. Only residuals that are `counted` have the factor.
        """
        free = (self.rows.complement * counted[..., None])[:, kinds]
        within, low_rank = free @ free.swapaxes(1, 2), free @ self._whitened
        grams = np.array([(part.T @ part).ravel() for part in low_rank.swapaxes(0, 1)])
        rest = within * (within - 2 * low_rank @ low_rank.swapaxes(1, 2))
        return np.asarray((rest.sum(axis=0) + grams @ grams.T) / 2)


def _inverse_root(design: Array) -> Array:
    """Return the inverse of the upper Cholesky factor of ``designᵀ design + I``."""
    m = design.shape[1]
    if not m:
        return np.zeros((0, 0))
    gram = design.T @ design + np.eye(m)
    # With precise data the squares would round the prior away.
    if gram.diagonal().max() < 1e11:
        return Cholesky(gram, nugget=0.0, overwrite=True, warn=False).whiten(np.eye(m)).T
    factor = lapack.dtpqrt(0, min(m, 32), np.eye(m), design)[0]
    return np.asarray(lapack.dtrtri(factor)[0])


def _times_triangle(stack: Array, upper: Array) -> Array:
    if not stack.size:
        return stack
    product = blas.dtrmm(1.0, upper, stack.reshape(-1, len(upper)).T, trans_a=True)
    return np.asarray(product.T.reshape(stack.shape))
