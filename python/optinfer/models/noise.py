"""Gaussian noise of known covariance, and the map that whitens it."""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from optinfer._checks import as_array
from optinfer._resources import require_memory
from optinfer._typing import Array


class GaussianNoise:
    """Noise given by `sigma` (a scalar or one value a bin) or by a full covariance `cov`.

    `size` may be None for a model that learns it from its first prediction.
    """

    def __init__(self, sigma: Any, cov: Any, size: int | None) -> None:
        if (sigma is None) == (cov is None):
            cause = "neither was given" if sigma is None else "both were given"
            raise ValueError(f"give the noise as either sigma or cov; {cause}")
        # Standard deviations, or the lower Cholesky factor when the bins are correlated.
        self.factor = _check_sigma(sigma, size) if cov is None else _factor_cov(cov, size)

    @property
    def correlated(self) -> bool:
        return bool(self.factor.ndim == 2)

    @property
    def deviations(self) -> Array:
        """The standard deviation of each bin, or one for all."""
        return np.linalg.norm(self.factor, axis=1) if self.correlated else self.factor

    def whiten(self, values: Array) -> Array:
        """Map values in data space, along their last axis, to units of independent noise."""
        if not self.correlated:
            return np.asarray(values / self.factor)
        columns = values.reshape(-1, values.shape[-1]).T
        solved = scipy.linalg.solve_triangular(self.factor, columns, lower=True, check_finite=False)
        return np.ascontiguousarray(solved.T).reshape(values.shape)

    def colour(self, white: Array) -> Array:
        """The inverse of `whiten`."""
        return np.asarray(white @ self.factor.T if self.correlated else white * self.factor)


def _check_sigma(sigma: Any, size: int | None) -> Array:
    values = as_array("sigma", sigma, ndim=(0, 1)).copy()
    if size is not None and values.ndim == 1 and len(values) != size:
        raise ValueError(f"sigma must be a scalar or have shape ({size},); got {values.shape}")
    if values.min() <= 0:
        place = f" at index {values.argmin()}" if values.ndim else ""
        raise ValueError(f"sigma must be positive; got {values.min()}{place}")
    return values


def _factor_cov(cov: Any, size: int | None) -> Array:
    if scipy.sparse.issparse(cov):
        advice = "if the bins are independent, give sigma instead"
        require_memory(40 * cov.shape[0] ** 2, f"a full covariance of shape {cov.shape}", advice)
    matrix = as_array("cov", cov.toarray() if scipy.sparse.issparse(cov) else cov, ndim=2)
    size = len(matrix) if size is None else size
    if matrix.shape != (size, size):
        raise ValueError(f"cov must have shape ({size}, {size}); got {matrix.shape}")
    variances = np.diag(matrix)
    if variances.min() <= 0:
        raise ValueError(
            f"cov must be positive definite; its diagonal is {variances.min()} "
            f"at index {variances.argmin()}"
        )
    sigma = np.sqrt(variances)
    correlation = matrix / np.outer(sigma, sigma)
    asymmetry = np.abs(correlation - correlation.T)
    # Single precision, or a table rounded to six digits, passes.
    if asymmetry.max() > 1e-5:
        i, j = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise ValueError(
            f"cov must be symmetric; cov[{i}, {j}] is {matrix[i, j]} "
            f"but cov[{j}, {i}] is {matrix[j, i]}"
        )
    if np.count_nonzero(matrix) == size:
        return np.asarray(sigma)
    correlation = (correlation + correlation.T) / 2
    factor, failed = scipy.linalg.lapack.dpotrf(correlation, lower=True)
    # Rounding can leave a singular matrix with a tiny positive pivot, which would claim that some
    # combination of the bins has no noise.
    if failed or np.diag(factor).min() ** 2 < 100 * size * np.finfo(float).eps:
        smallest = np.linalg.eigvalsh(correlation)[0]
        raise ValueError(
            "cov must be positive definite; the smallest eigenvalue of its correlation matrix "
            f"is {smallest:.3g}"
        )
    return np.asarray(sigma[:, None] * factor)
