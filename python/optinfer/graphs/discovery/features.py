"""Kernels of finite rank, as weighted products of functions of one variable."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from optinfer._resources import batches
from optinfer._typing import Array
from optinfer.kernels import Gaussian

# The weight of each part of a kernel beside the constant, as in the paper.
WEIGHT = 0.1

_DEGREE = 3
_MAX_MODES, _MAX_ROUGHNESS = 20, 512
_BUMP = Gaussian(length_scale=0.5)
_CHUNK = 2048

# Maps the values of one variable to those of several functions of it, one in each row.
Basis: TypeAlias = Callable[[Array], Array]


def identity(x: Array) -> Array:
    return x[None]


def chunks(n: int) -> list[slice]:
    """Split the rows, so that memory does not grow with them and the work stays in cache."""
    return batches(n, _CHUNK)


def triangular_root(matrix: Array, *, overwrite: bool = False) -> Array:
    """Return R of the QR factorisation: the columns' inner products, without squaring."""
    size = min(matrix.shape)
    # The recursive routine is several times faster than the usual one on tall matrices.
    packed = lapack.dgeqrt(min(size, 16), matrix, overwrite_a=overwrite)[0][:size]
    return np.where(_upper(*packed.shape), packed, 0.0)


@functools.lru_cache(maxsize=16)
def _upper(rows: int, columns: int) -> Array:
    """For small matrices, making this mask is most of the cost of `numpy.triu`."""
    return np.asarray(~np.tri(rows, columns, -1, dtype=bool))


def median(x: Array) -> Array:
    """Return the median along the last axis. A vectorised sort is faster than `numpy.median`."""
    ordered, n = np.sort(x), x.shape[-1]
    return np.asarray(ordered[..., (n - 1) // 2] / 2 + ordered[..., n // 2] / 2)


def middles_and_spreads(x: Array) -> tuple[Array, Array]:
    """Return each row's median, and a standard deviation that neither outliers nor ties distort."""
    middles, (d, n) = median(x), x.shape
    deviations = np.sort(np.abs(x - middles[:, None]))
    ties = np.count_nonzero(deviations <= 1e-12 * deviations[:, -1:], axis=1)
    place = ties + 0.68 * (n - 1 - ties)
    low, high = deviations[np.arange(d), [place.astype(int), np.ceil(place).astype(int)]]
    return middles, low + place % 1 * (high - low)


class SmoothBasis:
    """Orthonormal functions of one variable, smoothest first.

    They are the polynomials up to degree three, which carry trends into the tails, and then the
    principal components of a Gaussian kernel. That kernel sees the tails compressed, or a few
    outliers would leave it no resolution for the other rows. Its components would grow wildly
    beyond the `limits` of the rows, and so keep there the values that they have at the limits.
    """

    def __init__(self, x: Array) -> None:
        (self.median,), (self.spread,) = middles_and_spreads(x[None])
        self.limits = x.min(), x.max()
        low, high = self._compress(np.array(self.limits))
        self.centers = np.linspace(low, high, min(40, 3 + int((high - low) / 0.3)))
        factor = triangular_root(self._raw(x).T) / math.sqrt(len(x))
        # A variable with k values has only k - 1 functions beside the constant.
        independent = np.abs(factor.diagonal()[: _DEGREE + 1]) > 1e-7
        k = int(np.cumprod(independent).sum())
        inverse = np.linalg.inv(factor[:k, :k])
        self.polynomials = inverse.T[1:]
        _, sizes, axes = np.linalg.svd(factor[k:, _DEGREE + 1 :], full_matrices=False)
        modes = (axes[sizes > 1e-6] / sizes[sizes > 1e-6, None])[:_MAX_MODES]
        trend = modes @ (inverse @ factor[:k, _DEGREE + 1 :]).T
        modes = np.hstack([-trend, np.zeros((len(modes), _DEGREE + 1 - k)), modes])
        #: Maps the raw functions to the basis. The first rows leave room for the polynomials.
        self.rotation = np.pad(modes, ((k - 1, 0), (0, 0)))

    def __call__(self, x: Array) -> Array:
        values: Array = self.rotation @ self._raw(x.clip(*self.limits))
        k = len(self.polynomials)
        values[:k] = self.polynomials @ _powers(x)[: k + 1]
        return values

    def _raw(self, x: Array) -> Array:
        """Return the powers, and then the kernel's sections at the centers."""
        bumps = _BUMP(self.centers, self._compress(x), workers=1)
        return np.vstack([_powers(x), bumps])

    def _compress(self, x: Array) -> Array:
        return np.asarray(2 * np.arcsinh((x - self.median) / (2 * self.spread)))


def _powers(x: Array) -> Array:
    return np.array(list(itertools.accumulate([x] * _DEGREE, np.multiply, initial=np.ones(len(x)))))


@dataclass(frozen=True, eq=False)
class Terms:
    """Features, each the product of a few basis functions and a weight.

    The basis functions of all variables are numbered in one list, after the constant, number 0.
    """

    #: Shape (m, order): the numbers of each feature's factors, padded with zeros.
    factors: Array
    weights: Array
    #: The variable of each basis function; -1 for the constant.
    owners: Array

    def __len__(self) -> int:
        return len(self.weights)

    def evaluate(self, bases: Sequence[Array], n: int, rows: slice) -> Array:
        """Return the features, one in each row, from the values of each variable's basis."""
        stacked = np.vstack([np.ones(len(range(n)[rows])), *(basis[:, rows] for basis in bases)])
        features: Array = stacked[self.factors[:, 0]]
        for factor in self.factors.T[1:]:
            features *= stacked[factor]
        features *= self.weights[:, None]
        return features

    def involve(self, variables: Array) -> Array:
        """Return which features depend on any variable of a mask, or of each row of masks."""
        padded = np.zeros((*variables.shape[:-1], variables.shape[-1] + 1), dtype=bool)
        padded[..., :-1] = variables
        return np.asarray(padded[..., self.owners[self.factors.T]].any(axis=-2))


def polynomial_rank(degree: int, d: int) -> int:
    """Return the number of monomials of d variables up to this degree."""
    return math.comb(d + degree, degree)


@functools.lru_cache(maxsize=128)
def polynomial_terms(degree: int, d: int) -> Terms:
    """Return the features of ``1 + 0.1 s`` or ``1 + 0.1 s + 0.1 s²``, where ``s = x·x′``."""
    factors = np.column_stack(np.triu_indices(d + 1)) if degree == 2 else np.arange(d + 1)[:, None]
    variances = np.full(len(factors), WEIGHT)
    variances[(factors[:, 0] > 0) & (factors[:, 0] != factors[:, -1])] *= 2
    variances[0] = 1
    return Terms(factors, np.sqrt(variances), np.arange(-1, d))


@functools.lru_cache(maxsize=128)
def smooth_terms(sizes: tuple[int, ...], budget: int, variables: tuple[int, ...]) -> Terms:
    """Return the smoothest products of the functions of several `SmoothBasis` of these sizes.

    A product of functions number a, b, ... has roughness (1 + a)(1 + b)... All products up to some
    roughness are taken, so that no variable is favoured: as many as `budget` allows, but at least
    the quadratic ones. Neighbours of one number in `variables` are the indicators of a category,
    whose products with one another say nothing new.
    """
    starts, limit = np.cumsum([0, *sizes]).tolist(), _MAX_ROUGHNESS
    found: list[tuple[int, tuple[int, ...]]] = [(1, ())]
    for _, columns in itertools.groupby(range(len(sizes)), key=variables.__getitem__):
        own = [(1 + a, starts[j] + a) for j in columns for a in range(1, sizes[j] + 1)]
        found += [(r * s, (*factors, k)) for r, factors in found for s, k in own if r * s <= limit]
        found.sort()
        if len(found) > budget:
            limit = max(found[budget][0] - 1, 4)
            found = [term for term in found if term[0] <= limit]
    order = max(len(factors) for _, factors in found)
    padded = np.array([factors + (0,) * (order - len(factors)) for _, factors in found])
    weights = np.array([math.sqrt(WEIGHT) * (2 / roughness) ** 2 for roughness, _ in found])
    weights[0] = 1
    return Terms(padded, weights, np.repeat(np.arange(-1, len(sizes)), [1, *sizes]))


@dataclass(frozen=True, eq=False)
class FeatureSum:
    """A linear combination of features, as a function of rows of standardised variables."""

    bases: tuple[Basis, ...]
    terms: Terms
    coefficients: Array

    def __call__(self, x: Array) -> Array:
        # Features that differ only in their first factor are summed by one matrix product.
        first, owners = self.terms.factors[:, 0], self.terms.owners
        others, which = np.unique(self.terms.factors[:, 1:], axis=0, return_inverse=True)
        sums = np.zeros((len(others), len(owners)))
        sums[which.ravel(), first] = self.coefficients * self.terms.weights
        # One buffer serves every chunk, since fresh memory costs as much as the arithmetic.
        result, buffer = np.empty(len(x)), np.ones((len(owners), min(len(x), _CHUNK)))
        for rows in chunks(len(result)):
            values = [basis(row) for basis, row in zip(self.bases, x[rows].T, strict=True)]
            stacked = buffer[:, : len(result[rows])]
            np.concatenate([stacked[:0], *values], out=stacked[1:])
            products = sums @ stacked
            for factor in others.T:
                products *= stacked[factor]
            result[rows] = products.sum(axis=0)
        return result
