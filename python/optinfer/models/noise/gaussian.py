"""Gaussian noise of known covariance, and the map that whitens it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse
from scipy.linalg import block_diag, lapack

from optinfer._checks import all_positive, as_array, as_shaped
from optinfer._core import fitting
from optinfer._labels import Labels, aligned, labels_of
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.models.noise.base import (
    CoreLaw,
    CorrelatedRows,
    FromScores,
    Means,
    Noise,
    NoiseChoice,
)
from optinfer.models.noise.tails import ChiSquareTail
from optinfer.models.per_datum import one_or_each

# A correlation matrix that was rounded to three digits has eigenvalues about this far below zero.
_ROUNDED_EIGENVALUE = 3e-3
# A combination of bins that has no noise is given this fraction of the smallest other noise.
_LEAST_NOISE = 1e-4


class GaussianErrors(NoiseChoice):
    """A model's `sigma` or `cov`, as the user gave it."""

    def __init__(self, sigma: Any, cov: Any) -> None:
        self.arguments = {"cov": cov, "sigma": sigma}

    def for_data(self, size: int, labels: Labels, means: Means) -> Noise:
        cov, sigma = self.arguments.values()
        cov = aligned("cov", aligned("cov", cov, labels_of(cov, 0), 1), labels, 0, 1)
        return GaussianNoise(aligned("sigma", sigma, labels), cov, size, means)


class GaussianNoise(Noise):
    """Noise given by `sigma` (a scalar, or one value for each bin) or by a covariance `cov`.

    `cov` may be singular if `means` is given.
    """

    gaussian = True

    def __init__(self, sigma: Any, cov: Any, size: int | None, means: Means | None = None) -> None:
        if (sigma is None) == (cov is None):
            cause = "neither was given" if sigma is None else "both were given"
            raise ValueError(f"give the noise as either sigma or cov; {cause}")
        # `factor` holds the standard deviations or, for correlated bins, an (m, r) root of `cov`.
        self._whitener: Array | None = None
        # Combinations of the data that neither noise nor parameters change, and their values.
        self._constants: tuple[Array, Array] | None = None
        if cov is None:
            self.factor = all_positive("sigma", one_or_each("sigma", sigma, size)).copy()
        else:
            self.factor = self._root(cov, size, means)
        self.size = size or len(np.atleast_1d(self.factor))

    @property
    def correlated(self) -> bool:
        return bool(self.factor.ndim == 2)

    @property
    def dof(self) -> int:
        return int(self.factor.shape[1]) if self.correlated else self.size

    @property
    def deviations(self) -> Array:
        """The standard deviation of each bin, or one for all."""
        return np.linalg.norm(self.factor, axis=1) if self.correlated else self.factor

    @property
    def tail(self) -> ChiSquareTail:
        return ChiSquareTail(self.dof)

    def for_core(self) -> CoreLaw:
        deviations = np.full(self.size, self.deviations)
        if self._whitener is None:
            return CoreLaw(deviations)
        rows = CorrelatedRows(np.arange(self.size), self.factor, self._whitener.T)
        return CoreLaw(deviations, [rows])

    def whiten(self, values: Array) -> Array:
        """Map values in data space, along their last axis, to units of independent noise."""
        return np.asarray(
            values / self.factor if self._whitener is None else values @ self._whitener
        )

    def colour(self, white: Array) -> Array:
        """The inverse of `whiten`."""
        return np.asarray(white @ self.factor.T if self.correlated else white * self.factor)

    def deviance(self, mean: Array, y: Array) -> Array:
        return fitting.squared_norms(self.whiten(y - mean))

    def draw(self, mean: Array, n: int, rng: np.random.Generator) -> Array:
        return np.asarray(mean + self.colour(rng.standard_normal((n, self.dof))))

    def from_scores(self, mean: Array) -> FromScores:
        return FromScores(self.dof, lambda scores: mean + self.colour(scores))

    def derivatives(
        self, mean: Array, y: Array, slopes: Array, deviance: Array | None, spread: Array
    ) -> tuple[Array, Array]:
        return fitting.normal_equations(self.whiten(slopes), self.whiten(mean - y))

    def information_root(self, mean: Array, slopes: Array, spread: Array) -> Array:
        return self.whiten(slopes)

    def residuals(self, mean: Array, y: Array) -> Array:
        return np.asarray((y - mean) / self.deviations)

    def signal_to_noise(self, mean: Array) -> Array:
        return np.asarray(np.sqrt(fitting.squared_norms(self.whiten(mean))))

    def deviance_moments(self, mean: Array) -> tuple[Array, Array]:
        return np.full(len(mean), 1.0 * self.dof), np.full(len(mean), 2.0 * self.dof)

    def check_data(self, y: Array) -> None:
        if self._constants is None:
            return
        weights, values = self._constants
        if (gap := np.abs(y @ weights - values).max()) > 0.3:
            raise ValueError(
                "cov is singular, so some combination of the data has no noise; but there y is "
                f"{gap:.3g} standard deviations of a bin from the model. Are they normalised alike?"
            )

    def widened(self, errors: Array, means: Means) -> "GaussianNoise":
        if not self.correlated:
            return GaussianNoise(np.hypot(self.deviations, errors), None, self.size)
        total = self.factor @ self.factor.T + np.diag(errors**2)
        return GaussianNoise(None, total, self.size, means)

    @property
    def pooling_scales(self) -> Array | None:
        return np.full(self.size, self.deviations) if self.dof == self.size else None

    def pooled(self, weights: Any) -> "GaussianNoise":
        size = weights.shape[0]
        if not self.correlated:
            variances = weights.power(2) @ np.full(self.size, self.factor**2)
            return GaussianNoise(np.sqrt(variances), None, size)
        root = weights @ self.factor
        return GaussianNoise(None, root @ root.T, size)

    @classmethod
    def join(cls, laws: Sequence[Self]) -> Self | None:
        if any(law._constants is not None for law in laws):
            return None
        deviations = np.concatenate([np.full(law.size, law.deviations) for law in laws])
        joined = cls(deviations, None, None)
        if any(law.correlated for law in laws):
            joined.factor = block_diag(*(law.colour(np.eye(law.dof)).T for law in laws))
            joined._whitener = block_diag(*(law.whiten(np.eye(law.size)) for law in laws))
        return joined

    def _root(self, cov: Any, size: int | None, means: Means | None) -> Array:
        sigma, correlation = _check_cov(cov, size)
        if np.count_nonzero(correlation) == len(sigma) == np.count_nonzero(np.diag(correlation)):
            return sigma
        factor, failed = lapack.dpotrf(correlation, lower=True)
        # Rounding can leave a singular matrix with a tiny positive pivot.
        zero = 100 * len(sigma) * np.finfo(float).eps
        if not failed and np.diag(factor).min() ** 2 > zero:
            self._whitener = (lapack.dtrtri(factor, lower=True)[0] / sigma).T
            return np.asarray(sigma[:, None] * factor)
        values, vectors = np.linalg.eigh(correlation)
        if means is None or values[0] < -_ROUNDED_EIGENVALUE:
            raise ValueError(
                f"cov must be positive definite{' or singular' * bool(means)}; the smallest "
                f"eigenvalue of its correlation matrix is {values[0]:.3g}"
            )
        noiseless = values <= max(-3 * values[0], zero)
        moved, constant = _split(vectors[:, noiseless], means() / sigma, np.sqrt(abs(values[0])))
        if constant.size:
            self._constants = constant / sigma[:, None], means()[0] / sigma @ constant
        # Data without noise act as equality constraints. The solvers treat them as very precise
        # measurements.
        least = np.sqrt(max(-3 * values[0], _LEAST_NOISE**2 * values[~noiseless].min()))
        roots = np.concatenate([np.sqrt(values[~noiseless]), np.full(moved.shape[1], least)])
        vectors = np.hstack([vectors[:, ~noiseless], moved])
        self._whitener = vectors / roots / sigma[:, None]
        return np.asarray(sigma[:, None] * vectors * roots)


def _split(directions: Array, means: Array, rounding: float) -> tuple[Array, Array]:
    """Split the span of `directions` into the part along which `means` differ, and the rest."""
    changes = means[1:] - means[0]
    changes /= np.linalg.norm(changes, axis=1, keepdims=True).clip(1e-300)
    _, sizes, turn = np.linalg.svd(changes @ directions)
    count = np.count_nonzero(sizes > max(rounding, 1e-6))
    return directions @ turn[:count].T, directions @ turn[count:].T


def _check_cov(cov: Any, size: int | None) -> tuple[Array, Array]:
    """Return the standard deviations (a zero becomes the smallest other) and the correlations."""
    if scipy.sparse.issparse(cov):
        advice = "if the bins are independent, give sigma instead"
        require_memory(40 * cov.shape[0] ** 2, f"a full covariance of shape {cov.shape}", advice)
    matrix = as_array("cov", cov.toarray() if scipy.sparse.issparse(cov) else cov, ndim=2)
    as_shaped("cov", matrix, (size or len(matrix),) * 2)
    variances = np.diag(matrix)
    if variances.min() < 0 or not variances.any():
        raise ValueError(
            f"cov must be positive definite or singular; its diagonal is {variances.min()} "
            f"at index {variances.argmin()}"
        )
    sigma = np.sqrt(np.maximum(variances, variances[variances > 0].min()))
    correlation = matrix / sigma / sigma[:, None]
    asymmetry = np.abs(correlation - correlation.T)
    # Single precision, or a table rounded to six digits, passes.
    if asymmetry.max() > 1e-5:
        i, j = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise ValueError(
            f"cov must be symmetric; cov[{i}, {j}] is {matrix[i, j]} "
            f"but cov[{j}, {i}] is {matrix[j, i]}"
        )
    return sigma, (correlation + correlation.T) / 2
