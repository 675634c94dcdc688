"""The one Gaussian conditioning: a process given linear measurements, from their Gram matrix.

`Conditioning` knows what was measured, `Posterior` also the values, and a `Projection` is what the
measurements say of some other quantities.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_positive, as_shaped
from optinfer._resources import batches, require_memory
from optinfer._typing import Array
from optinfer.kernels.arrays import as_floats, as_rows
from optinfer.kernels.base import Inputs, Kernel
from optinfer.kernels.cholesky import Cholesky, Factor
from optinfer.kernels.measurements import as_measurements, shared_dimension
from optinfer.kernels.threads import serial_blas


class LeaveOneOut(NamedTuple):
    """Each value less its prediction from the others, and the variance of that difference."""

    residuals: Array
    variances: Array


class Projection:
    """The best linear prediction of m quantities from the measurements, and its error."""

    def __init__(self, given: "Conditioning", cross: Array, trend: Array | None) -> None:
        self._given, self._white = given, given.factor._whiten_in_place(cross)
        # What the prediction misses of each function of the trend, and must make up.
        self._missed: Array | None = None
        if given._trend is not None:
            q, inverse = given._trend
            if trend is None:
                raise ValueError("a process with a trend needs the trend of each quantity")
            self._missed = inverse.T @ trend - q.T @ self._white

    def variance(self, prior: Array | float) -> Array:
        """Return the posterior variances, from the prior ones."""
        variance = np.maximum(prior - _column_squares(self._white), 0.0)
        return variance if self._missed is None else variance + _column_squares(self._missed)

    def covariance(self, prior: Array) -> Array:
        """Turn the prior covariance into the posterior one, in place."""
        prior -= self._white.T @ self._white
        if self._missed is not None:
            prior += self._missed.T @ self._missed
        np.fill_diagonal(prior, np.maximum(prior.diagonal(), 0))
        return prior

    def mean(self, values: Array) -> Array:
        """Return ``gains().T @ values``, which is cheaper so for a few columns of values."""
        return np.asarray(self._whitened_gains().T @ self._given.factor.whiten(values))

    def gains(self, *, overwrite: bool = False) -> Array:
        """Return the weight of each measurement, of shape (n, m). `overwrite` spends `self`."""
        white = self._whitened_gains()
        return self._given.factor._whiten_in_place(white if overwrite else white.copy(), True)

    def multipliers(self) -> Array:
        """Return the Lagrange multipliers that make the prediction exact for the trend."""
        assert self._given._trend is not None
        return np.asarray(self._given._trend[1] @ self._missed)

    def _whitened_gains(self) -> Array:
        trend = self._given._trend
        return self._white if trend is None else self._white + trend[0] @ self._missed


class Conditioning:
    """Measurements of a Gaussian process, before their values are known.

    `trend`, of shape (n, p), holds the measurements of p functions that are added to the process
    with a flat prior on their coefficients.
    """

    #: An orthonormal basis Q of the whitened trend, and the inverse of R in its QR factorization.
    _trend: tuple[Array, Array] | None = None

    def __init__(self, factor: Factor, trend: Array | None = None) -> None:
        self.factor = factor
        if trend is not None:
            self._trend = _orthonormalise(factor.whiten(trend))

    @property
    def nugget(self) -> float:
        """The nugget that was used."""
        return self.factor.nugget

    @property
    def freedom(self) -> int:
        """The number of measurements, less the functions of the trend."""
        return len(self.factor) - (0 if self._trend is None else len(self._trend[1]))

    def project(self, cross: Array, trend: Array | None = None) -> Projection:
        """Return what the measurements say of m quantities.

        `cross`, of shape (n, m) or (n,), holds the prior covariances with them. It must be
        row-major, is not checked, and is overwritten. `trend`, of shape (p, m) or (p,), holds the
        quantities of the trend's functions.
        """
        return Projection(self, cross, trend)

    def variance(self, cross: ArrayLike, prior_variance: ArrayLike) -> Array:
        """Return the posterior variances, of shape (m,), from the prior ones."""
        cross = self._as_cross(cross)
        prior = as_array("prior_variance", prior_variance, ndim=(0, 1))
        if prior.size > 1:
            as_rows("prior_variance", prior, len(cross), "cross")
        return self.project(cross.T.copy()).variance(prior)

    def variance_at(
        self, kernel: Kernel, X: Inputs, measured: Inputs, *, workers: int | None = None
    ) -> Array:
        """Return the variances at `X` if the Gram matrix was ``kernel(measured)``.

        It works in blocks, so memory does not grow with the number of points.
        """
        targets, size = as_measurements("X", X), max(1024, 2**23 // len(self.factor))
        measured = as_measurements("measured", measured)
        if (count := len(measured)) != len(self.factor):
            raise ValueError(f"measured must have {len(self.factor)} rows; got {count}")
        shared_dimension("X and measured", targets, measured)
        blocks = (targets[rows] for rows in batches(len(targets), size))
        with serial_blas(len(targets) * count**2):
            return np.concatenate(
                [
                    self.project(kernel(measured, b, workers=workers)).variance(kernel.diagonal(b))
                    for b in blocks
                ]
            )

    def covariance(self, cross: ArrayLike, prior_covariance: ArrayLike) -> Array:
        """Return the posterior covariance, of shape (m, m), from the prior one."""
        cross = self._as_cross(cross)
        prior = as_shaped("prior_covariance", prior_covariance, (len(cross),) * 2, "to match cross")
        return self.project(cross.T.copy()).covariance(prior.copy())

    def _as_cross(self, cross: ArrayLike) -> Array:
        cross = as_floats("cross", cross, (2,))
        if cross.shape[1] != len(self.factor):
            raise ValueError(f"cross must have {len(self.factor)} columns; got shape {cross.shape}")
        return cross


class Posterior(Conditioning):
    """The conditional law of a centred Gaussian process; its mean is the optimal recovery.

    It needs no kernel and no points. The measurements may be values, derivatives, integrals
    or anything linear, and so may the m quantities asked about: `cross`, of shape (m, n), holds
    their prior covariances with the measurements.

    Parameters
    ----------
    gram : array_like, shape (n, n), or Cholesky
        The prior covariance of the measurements, or its factor.
    values : array_like, shape (n,) or (n, k)
        What was measured. Columns are independent outputs that share the covariance.
    nugget, noise, overwrite, warn
        As in `Cholesky`; not used if `gram` is one.
    trend : ndarray, shape (n, p), optional
        The measurements of p functions that are added to the process, with a flat prior on their
        coefficients. Predictions then go through `project`.

    Attributes
    ----------
    factor : Cholesky
    weights : ndarray, shaped as `values`
        ``Θ⁻¹ values``, less any trend, where Θ includes the noise and the nugget.
    squared_norm : ndarray, shape () or (k,)
        ``valuesᵀ Θ⁻¹ values`` for each output: the squared norm of the mean in the kernel's space.

    Examples
    --------
    Brownian motion that is known to be 2 at time 1 is a Brownian bridge before that.

    >>> from optinfer import kernels
    >>> kernel = kernels.Brownian()
    >>> posterior, cross = Posterior(kernel([1.0]), [2.0]), kernel([0.5], [1.0])
    >>> print(posterior.mean(cross).round(3), posterior.variance(cross, 0.5).round(3))
    [1.] [0.25]
    """

    def __init__(
        self,
        gram: ArrayLike | Factor,
        values: ArrayLike,
        *,
        nugget: float = 1e-10,
        noise: ArrayLike = 0.0,
        overwrite: bool = False,
        warn: bool = True,
        trend: Array | None = None,
    ) -> None:
        if not (isinstance(gram, Factor) or (isinstance(gram, np.ndarray) and gram.ndim == 2)):
            gram = as_floats("gram", gram, (2,))
        # Bad values are refused before the matrix is overwritten.
        values = as_rows("values", values, len(gram), "gram")
        if not isinstance(gram, Factor):
            gram = Cholesky(gram, nugget=nugget, noise=noise, overwrite=overwrite, warn=warn)
        super().__init__(gram, trend)
        white = gram._whiten_in_place(values.copy())
        if self._trend is not None:
            white -= self._trend[0] @ (self._trend[0].T @ white)
        self.squared_norm = _column_squares(white)
        self.weights = gram._whiten_in_place(white, transpose=True)

    @property
    def scale(self) -> float:
        """The multiple of Θ, and so of every variance, under which the values are most likely."""
        return float(self.squared_norm.sum()) / (self.freedom * self.squared_norm.size)

    def mean(self, cross: ArrayLike) -> Array:
        """Return the posterior means, of shape (m,) or (m, k)."""
        cross = self._as_cross(cross)
        if self._trend is not None:
            raise ValueError("a process with a trend is predicted through project")
        size = len(cross) * self.squared_norm.size
        require_memory(8 * size, f"a mean of {size} values", "give fewer rows of cross at a time")
        return np.asarray(cross @ self.weights)

    def log_marginal_likelihood(self, *, scale: float = 1.0) -> float:
        """Return the log density of the values under ``scale * Θ``, summed over outputs.

        With a trend it is the restricted likelihood.
        """
        scale, log_determinant = as_positive("scale", scale), self.factor.log_determinant
        if self._trend is not None:
            log_determinant -= 2 * math.log(abs(math.prod(self._trend[1].diagonal())))
        each = log_determinant + self.freedom * math.log(2 * math.pi * scale)
        return -(float(self.squared_norm.sum()) / scale + self.squared_norm.size * each) / 2

    def leave_one_out(self) -> LeaveOneOut:
        """Return all n leave-one-out residuals in closed form, for the cost of one more fit."""
        precisions = self.factor.inverse_diagonal()
        if self._trend is not None:
            precisions -= _column_squares(self.factor.whiten(self._trend[0], transpose=True).T)
        return LeaveOneOut((self.weights.T / precisions).T, 1 / precisions)


def _column_squares(matrix: Array) -> Array:
    return np.asarray(
        matrix @ matrix if matrix.ndim == 1 else np.einsum("ij,ij->j", matrix, matrix)
    )


def _orthonormalise(columns: Array) -> tuple[Array, Array]:
    if columns.shape[1] > 1:
        q, r = np.linalg.qr(columns)
        return q, np.linalg.inv(r)
    inverse = (columns.T @ columns) ** -0.5
    return columns * inverse, inverse
