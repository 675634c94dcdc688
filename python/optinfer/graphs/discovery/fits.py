"""The regression of one variable on some others with one kernel."""

import abc
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.linalg import eigh_tridiagonal, lapack

from optinfer._typing import Array
from optinfer.graphs.discovery.features import WEIGHT, Basis, FeatureSum, Terms, chunks
from optinfer.graphs.discovery.spectrum import Spectrum
from optinfer.kernels import Cholesky, Gaussian, Kernel, Linear, Polynomial, Product

# Maps rows of standardised variables to the standardised target.
Function: TypeAlias = Callable[[Array], Array]

N_STRETCHES = 10


def _above_rounding(values: Array, vectors: Array) -> tuple[Array, Array]:
    """Return the eigenvalues, in rising order, that are not zero, and their eigenvectors."""
    first = np.searchsorted(values, 1e-14 * values[-1])
    return values[first:], vectors[:, first:]


class Fit(abc.ABC):
    """Kernel ridge regression of a target on `columns`, for any γ."""

    columns: tuple[int, ...]
    spectrum: Spectrum
    #: Whether the kernel can fit any target, so that its residual says nothing about the noise.
    interpolates: bool

    @property
    def error(self) -> float:
        """The cross-validated mean squared error, as a share of the target's variance."""
        return self.spectrum.error

    def activations(self, gamma: float, bundles: Sequence[Sequence[int]]) -> Array:
        """Return the share of the signal's squared norm that involves each bundle of columns."""
        masks = np.zeros((len(bundles), len(self.columns)), dtype=bool)
        position = {column: k for k, column in enumerate(self.columns)}
        for mask, bundle in zip(masks, bundles, strict=True):
            mask[[position[column] for column in bundle if column in position]] = True
        spectrum = self.spectrum
        total = spectrum.energies @ (spectrum.eigenvalues / (spectrum.eigenvalues + gamma) ** 2)
        shares: Array = self._squared_norms(gamma, masks) / max(total, 1e-300)
        return shares

    @abc.abstractmethod
    def _squared_norms(self, gamma: float, masks: Array) -> Array:
        """Return ``αᵀ (K − K without the masked columns) α`` for each mask."""

    @abc.abstractmethod
    def function(self) -> Function:
        """Return the fitted function at the γ that predicts best."""


@dataclass(eq=False)
class Design:
    """The features of some columns at the rows of the table."""

    bases: tuple[Basis, ...]
    values: Sequence[Array]
    terms: Terms
    n: int

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        return ((rows, self.terms.evaluate(self.values, self.n, rows)) for rows in chunks(self.n))

    def moments(self, targets: Array) -> tuple[Array, Array]:
        """Return the features' inner products with themselves and with each row of `targets`."""
        m = len(self.terms)
        gram, cross = np.zeros((m, m)), np.zeros((m, len(targets)))
        for rows, features in self.blocks():
            gram += features @ features.T
            cross += features @ targets[:, rows].T
        return gram, cross


class FeatureFit(Fit):
    """A regression in feature space, whose cost is linear in the rows."""

    def __init__(
        self, columns: tuple[int, ...], design: Design, y: Array, gram: Array, cross: Array
    ) -> None:
        self.columns, self.design, self._y = columns, design, y
        eigenvalues, self._axes = _above_rounding(*np.linalg.eigh(gram))
        self._cross = cross @ self._axes
        self.spectrum = Spectrum(eigenvalues, self._cross**2 / eigenvalues, len(y))
        self.interpolates = self.spectrum.rank > 0.9 * len(y)
        # The posterior variance along each axis, over that of the noise, at the γ that is best.
        self._variances = 1 / (eigenvalues + self.spectrum.best_gamma)
        self.coefficients: Array = self._axes @ (self._variances * self._cross)

    def _squared_norms(self, gamma: float, masks: Array) -> Array:
        coefficients = self._axes @ (self._cross / (self.spectrum.eigenvalues + gamma))
        return np.asarray(self.design.terms.involve(masks) @ coefficients**2)

    def function(self) -> Function:
        return FeatureSum(self.design.bases, self.design.terms, self.coefficients)

    @functools.cached_property
    def residuals(self) -> tuple[Array, Array]:
        """The residuals, and those that each row would have if it were left out of the fit."""
        if not self.columns:
            return self._y, self._y
        residuals, leverages = self._y.copy(), np.empty(len(self._y))
        for rows, features in self.design.blocks():
            residuals[rows] -= self.coefficients @ features
            leverages[rows] = self._variances @ (self._axes.T @ features) ** 2
        return residuals, residuals / np.maximum(1 - leverages, 1e-9)

    @functools.cached_property
    def stretch_errors(self) -> Array:
        """The mean squared error on each tenth of the rows, when the fit leaves that out."""
        residuals, n = self.residuals[0], len(self._y)
        edges = np.arange(N_STRETCHES + 1) * n // N_STRETCHES
        squares = np.add.reduceat(residuals**2, edges[:-1])
        if not self.columns:
            return np.asarray(squares / np.diff(edges))
        m, gamma = len(self.design.terms), self.spectrum.best_gamma
        grams, pulls = np.zeros((N_STRETCHES, m, m)), np.zeros((N_STRETCHES, m))
        for rows, features in self.design.blocks():
            for k, ends in enumerate(itertools.pairwise(np.maximum(edges - rows.start, 0))):
                if (own := features[:, slice(*ends)]).size:
                    grams[k] += own @ own.T
                    pulls[k] += own @ residuals[rows][slice(*ends)]
        total = grams.sum(axis=0)
        ridge = gamma + 1e-14 * total.diagonal().max()
        for k, (gram, pull) in enumerate(zip(grams, pulls, strict=True)):
            move = Cholesky(total - gram, nugget=0.0, noise=ridge, warn=False).solve(pull)
            squares[k] += move @ (2 * pull + gram @ move)
        return np.asarray(squares / np.diff(edges))

    def explained(self, vectors: Array) -> Array:
        """Return the squared length of the part of each row of `vectors` that the fit can take."""
        cross = sum(features @ vectors[:, rows].T for rows, features in self.design.blocks())
        return np.asarray(self._variances @ (self._axes.T @ cross) ** 2)


class GramFit(Fit):
    """A regression through the Gram matrix: for wide tables and the paper's nonlinear kernel."""

    interpolates = True

    def __init__(self, columns: tuple[int, ...], kernel: str, x: Array, y: Array) -> None:
        self.columns, self._name, self._x = columns, kernel, np.ascontiguousarray(x.T)
        self._kernel = 1 + WEIGHT * Linear()
        if kernel != "linear":
            self._kernel += WEIGHT * Polynomial(degree=2, offset=0)
        if kernel == "nonlinear":
            self._kernel += WEIGHT * _product(range(len(x)))
        # The eigenvectors stay a product of reflections and those of a tridiagonal matrix: only
        # two vectors pass through them, and multiplying them out would add half to the time.
        gram = self._kernel(self._x, workers=1).T
        packed, diagonal, beside, self._scalars, _ = lapack.dsytrd(
            gram, lower=True, lwork=32 * len(y), overwrite_a=True
        )
        self._reflections = np.asfortranarray(packed[1:, :-1])
        eigenvalues, self._axes = _above_rounding(*eigh_tridiagonal(diagonal, beside))
        self._projections = self._reflect(y, "T") @ self._axes
        self.spectrum = Spectrum(eigenvalues, self._projections**2, len(y))

    def _reflect(self, vector: Array, transpose: str) -> Array:
        tail = lapack.dormqr("L", transpose, self._reflections, self._scalars, vector[1:, None], 1)
        return np.append(vector[0], tail[0])

    def _weights(self, gamma: float) -> Array:
        # The part of the target outside the span adds nothing to the function but rounding.
        damped = self._projections / (self.spectrum.eigenvalues + gamma)
        return self._reflect(self._axes @ damped, "N")

    def _squared_norms(self, gamma: float, masks: Array) -> Array:
        x, weights = self._x, self._weights(gamma)
        norms: Array = masks @ (weights @ x) ** 2
        if self._name != "linear":
            # Equation (7.82), with its product taken in the order that avoids a Gram matrix.
            pairs = (x.T @ (weights[:, None] * x)) ** 2
            touching = masks @ pairs
            norms += 2 * touching.sum(axis=1) - (touching * masks).sum(axis=1)
        if self._name == "nonlinear":
            whole = _product(range(x.shape[1]))(x, workers=1)
            total = weights @ whole @ weights
            for k, mask in enumerate(masks):
                rest = _product(np.flatnonzero(mask).tolist())(x, workers=1)
                norms[k] += total - weights @ np.divide(whole, rest, out=rest) @ weights
        return WEIGHT * norms

    def function(self) -> Function:
        weights = self._weights(self.spectrum.best_gamma)
        return functools.partial(self._kernel.apply, Y=self._x, weights=weights)


def _product(columns: Sequence[int]) -> Kernel:
    return Product(tuple(1 + Gaussian(dims=column) for column in columns))
