"""A centred Gaussian process given linear measurements, from their Gram matrix alone."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_positive
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels.arrays import as_floats, as_rows
from optinfer.kernels.base import Inputs, Kernel
from optinfer.kernels.cholesky import Cholesky
from optinfer.kernels.measurements import as_measurements, shared_dimension
from optinfer.kernels.threads import serial_blas


class LeaveOneOut(NamedTuple):
    """Each value less its prediction from the others, and the variance of that difference."""

    residuals: Array
    variances: Array


class Posterior:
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

    Attributes
    ----------
    factor : Cholesky
    weights : ndarray, shaped as `values`
        ``Θ⁻¹ values``, where Θ includes the noise and the nugget.
    squared_norm : ndarray, shape () or (k,)
        ``valuesᵀ Θ⁻¹ values`` for each output: the squared norm of the mean in the kernel's space.
    """

    def __init__(
        self,
        gram: ArrayLike | Cholesky,
        values: ArrayLike,
        *,
        nugget: float = 1e-10,
        noise: ArrayLike = 0.0,
        overwrite: bool = False,
        warn: bool = True,
    ) -> None:
        if isinstance(gram, Cholesky):
            values = as_rows("values", values, len(gram), "gram")
        else:
            # Bad values are refused before the matrix is overwritten.
            if not (isinstance(gram, np.ndarray) and gram.ndim == 2):
                gram = as_floats("gram", gram, (2,))
            values = as_rows("values", values, len(gram), "gram")
            gram = Cholesky(gram, nugget=nugget, noise=noise, overwrite=overwrite, warn=warn)
        self.factor = gram
        whitened = gram._whiten_in_place(values.copy())
        self.squared_norm: Array = np.einsum("i...,i...->...", whitened, whitened)
        self.weights = gram._whiten_in_place(whitened, transpose=True)

    @property
    def nugget(self) -> float:
        """The nugget that was used."""
        return self.factor.nugget

    @property
    def scale(self) -> float:
        """The multiple of Θ, and so of every variance, under which the values are most likely."""
        return float(self.squared_norm.sum()) / self.weights.size

    def mean(self, cross: ArrayLike) -> Array:
        """Return the posterior means, of shape (m,) or (m, k)."""
        cross = self._as_cross(cross)
        size = len(cross) * self.weights[0].size
        require_memory(8 * size, f"a mean of {size} values", "give fewer rows of cross at a time")
        mean: Array = cross @ self.weights
        return mean

    def variance(self, cross: ArrayLike, prior_variance: ArrayLike) -> Array:
        """Return the posterior variances, of shape (m,), from the prior ones."""
        return self._variance(self._as_cross(cross).T.copy(), prior_variance)

    def _variance(self, cross: Array, prior_variance: ArrayLike) -> Array:
        """`variance`, from a transposed `cross` that needs no checks and may be lost."""
        whitened = self.factor._whiten_in_place(cross)
        explained = np.einsum("ij,ij->j", whitened, whitened)
        prior = as_array("prior_variance", prior_variance, ndim=(0, 1))
        if prior.size not in (1, len(explained)):
            raise ValueError(
                f"prior_variance must have {len(explained)} rows, as cross has; got {len(prior)}"
            )
        variance: Array = np.maximum(prior - explained, 0.0)
        return variance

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
        blocks = (targets[start : start + size] for start in range(0, len(targets), size))
        with serial_blas(len(targets) * count**2):
            return np.concatenate(
                [
                    self._variance(kernel(measured, b, workers=workers), kernel.diagonal(b))
                    for b in blocks
                ]
            )

    def covariance(self, cross: ArrayLike, prior_covariance: ArrayLike) -> Array:
        """Return the posterior covariance, of shape (m, m), from the prior one."""
        whitened = self.factor.whiten(self._as_cross(cross).T)
        prior = as_array("prior_covariance", prior_covariance, ndim=2)
        if prior.shape != (shape := whitened.shape[1:] * 2):
            raise ValueError(
                f"prior_covariance must have shape {shape}, to match cross; got {prior.shape}"
            )
        covariance: Array = prior - whitened.T @ whitened
        return covariance

    def log_marginal_likelihood(self, *, scale: float = 1.0) -> float:
        """Return the log density of the values under ``scale * Θ``, summed over outputs."""
        size, scale = self.weights.size, as_positive("scale", scale)
        log_determinant = size / len(self.factor) * self.factor.log_determinant
        misfit = float(self.squared_norm.sum()) / scale
        return -(misfit + log_determinant + size * math.log(2 * math.pi * scale)) / 2

    def leave_one_out(self) -> LeaveOneOut:
        """Return all n leave-one-out residuals in closed form, for the cost of one more fit."""
        variances = 1 / self.factor.inverse_diagonal()
        return LeaveOneOut((self.weights.T * variances).T, variances)

    def _as_cross(self, cross: ArrayLike) -> Array:
        cross = as_floats("cross", cross, (2,))
        if cross.shape[1] != len(self.factor):
            raise ValueError(f"cross must have {len(self.factor)} columns; got shape {cross.shape}")
        return cross
