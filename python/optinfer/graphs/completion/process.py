"""The Gaussian process that stands for an unknown function, in as few features as the data need."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from optinfer._typing import Array
from optinfer.graphs.completion.edges import Unknown
from optinfer.kernels import Constant, Gaussian, Kernel, Measurements, Product, Sum

# In standard deviations of the inputs. Each further length scale is half the last.
_LONGEST_SCALE = 2.56
# Where the data cannot tell, an amplitude is taken to fall by this factor from each length
# scale to the next: a function is about as smooth as it must be to have a slope.
DECAY = 4.0
_MAX_FEATURES, _MAX_SITES = 400, 600
# Rounding hides what is smaller than this share of a Gram matrix.
_PRECISION = 4e-15


def sites(x: Array, is_derivative: bool, length: float = 1.0) -> Measurements:
    """Return the values at `x`, or `length` times the derivatives by the first input."""
    return Measurements(x, gradient=length * np.eye(x.shape[1])[0] if is_derivative else None)


@dataclass(frozen=True, eq=False)
class Function:
    """A constant plus a sum of a kernel's sections."""

    constant: float
    kernel: Kernel
    centers: Measurements
    coefficients: Array

    def __call__(self, at: Measurements) -> Array:
        varying = self.kernel.apply(at, self.centers, self.coefficients, workers=1)
        return np.asarray(self.constant * at.value + varying)


class Scales:
    """The kernels whose weighted sum is a function's prior, and their Gram matrices on the rows."""

    def __init__(self, edge: Unknown, x: Array, spread: Array, count: int | None = None) -> None:
        self.edge, self.x, self.spread = edge, x, spread
        # The features cannot cover several dimensions at fine scales.
        count = count or (1 if edge.kernel else max(8 - 2 * len(spread), 3))
        #: The kernels' length scales, in units of `spread`.
        self.lengths = _LONGEST_SCALE / 2.0 ** np.arange(count)
        self.kernels = [edge.kernel or Gaussian(length_scale=s * spread) for s in self.lengths]
        kinds, self.length = 1 + (edge.derivative is not None), float(self.lengths[-1] * spread[0])
        if len(x) > (limit := _MAX_SITES // kinds):
            x = np.unique(x, axis=0)
            x = x[np.linspace(0, len(x) - 1, min(len(x), limit)).astype(int)]
        #: The values, then any derivatives times `length`, on all rows or an even sample of them.
        self.candidates = Measurements.concatenate(
            [sites(x, k == 1, self.length) for k in range(kinds)]
        )
        self.grams = np.array([kernel(self.candidates, workers=1) for kernel in self.kernels])

    def can_be_finer(self) -> bool:
        """Return whether there are rows and features enough to resolve another length scale."""
        cells = np.prod(np.ptp(self.x, axis=0) / self.spread / (self.lengths[-1] / 2))
        return self.edge.kernel is None and bool(cells <= min(len(self.x), _MAX_FEATURES / 2))


class Process:
    """A prior over functions, as sums of features whose weights are standard normal.

    The first feature is constant. The others are the pivoted Cholesky factor of the whole prior,
    which is far narrower than those of its kernels side by side.
    """

    def __init__(self, scales: Scales, height: float, amplitudes: Array, tolerance: float) -> None:
        self.scales = scales
        #: The prior standard deviations of the constant and of each kernel.
        self.height, self.amplitudes = height, amplitudes
        gram = np.tensordot(amplitudes**2, scales.grams, 1)
        largest = gram.diagonal().max()
        #: The prior variance that the features may leave out.
        self.tolerance = tolerance = min(max(tolerance, _PRECISION * largest), 1e-4 * largest)
        #: A kernel that is out of use stays within sight of the features, so that it can return.
        self.least_amplitude = float(np.sqrt(10 * tolerance))
        factor, order, rank, _ = lapack.dpstrf(gram.T, tol=tolerance, lower=True, overwrite_a=True)
        rank = min(rank, _MAX_FEATURES)
        self.n_weights, self.pivots = 1 + rank, order[:rank] - 1
        #: The features but the first, at the candidates.
        self.factor: Array = np.tril(factor[:, :rank])[np.argsort(order)]
        #: Maps the weights, but the first, to the coefficients of the sections at the pivots.
        self.whitener: Array = lapack.dtrtri(self.factor[self.pivots], lower=True)[0].T
        kinds, n = 1 + (scales.edge.derivative is not None), len(scales.x)
        #: The features of the values on the rows, and of any derivatives.
        self.features = np.zeros((kinds, n, self.n_weights))
        self.features[0, :, 0] = height
        if len(gram) == kinds * n:
            # The candidates are the rows themselves.
            self.features.reshape(len(gram), -1)[:, 1:] = self.factor
            self.features[1:] /= scales.length
        else:
            for k, part in enumerate(self.features):
                sections = self.kernel(sites(scales.x, k == 1), self.centers, workers=1)
                part[:, 1:] = sections @ self.whitener

    @cached_property
    def kernel(self) -> Kernel:
        return _weighted_sum(self.amplitudes**2, self.scales.kernels)

    @cached_property
    def centers(self) -> Measurements:
        return self.scales.candidates[self.pivots]

    def function(self, weights: Array) -> Function:
        coefficients = self.whitener @ weights[1:]
        return Function(self.height * weights[0], self.kernel, self.centers, coefficients)

    def carried_over(self, old: "Process", weights: Array) -> Array:
        """Return the weights of nearly the function that these give under the `old` prior."""
        if self.scales is old.scales:
            values = (old.factor @ weights[1:])[self.pivots]
        else:
            values = old.function(np.append(0, weights[1:]))(self.centers)
        return np.append(weights[0], values @ self.whitener)

    def trimmed(self, weights: Array) -> Function:
        """Return the function without the kernels whose part of it is below the tolerance."""
        variances = self.amplitudes**2
        parts = variances * self.traces(np.outer(weights, weights))[0]
        used = np.flatnonzero(parts >= min(self.tolerance, parts.max()))
        kernel = _weighted_sum(variances[used], [self.scales.kernels[k] for k in used])
        return replace(self.function(weights), kernel=kernel)

    def evaluate(self, weights: Array, x: Array, is_derivative: bool) -> Array:
        if np.array_equal(x, self.scales.x):
            return np.asarray(self.features[int(is_derivative)] @ weights)
        return self.function(weights)(sites(x, is_derivative))

    def summed_slopes(self, directions: Array, is_derivative: bool) -> Array:
        """Return the sum over the rows of the features' derivatives along `directions`."""
        step = 1e-3 / (np.abs(directions / self.scales.spread).max() + 1e-100)
        x = np.vstack([self.scales.x + step * directions, self.scales.x - step * directions])
        signs = np.repeat([1.0, -1.0], len(directions))
        rise = self.kernel.apply(self.centers, sites(x, is_derivative), signs, workers=1)
        return np.append(0, rise @ self.whitener / (2 * step))

    def covariances(self) -> Array:
        """Return each kernel's part of the prior covariance at the pivots."""
        grams = self.scales.grams.take(self.pivots, axis=1).take(self.pivots, axis=2)
        return np.asarray(self.amplitudes[:, None, None] ** 2 * grams)

    def traces(self, *matrices: Array) -> Array:
        """Split the trace of each matrix on the weights among the kernels."""
        pulled = [(self.whitener @ m[1:, 1:] @ self.whitener.T).ravel() for m in matrices]
        parts = self.covariances().reshape(len(self.amplitudes), -1)
        return np.asarray(np.maximum(np.array(pulled) @ parts.T, 0))

    def left_out(self, is_derivative: bool) -> Array:
        """Return each row's prior variance that the features lack, as far from every pivot."""
        whole = self.kernel.diagonal(sites(self.scales.x, is_derivative), workers=1)
        spanned = (self.features[int(is_derivative), :, 1:] ** 2).sum(axis=1)
        return np.asarray(np.maximum(whole - spanned, 0))


def _weighted_sum(variances: Array, kernels: list[Kernel]) -> Kernel:
    pairs = zip(variances.tolist(), kernels, strict=True)
    return Sum(tuple(Product((Constant(variance), kernel)) for variance, kernel in pairs))
