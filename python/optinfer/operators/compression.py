"""Orthonormal bases that shorten wide inputs and outputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from optinfer._typing import Array
from optinfer.operators._arrays import CACHED, blocks, row_norms, shuffled

#: The share of the variance that a compression may drop without being asked to.
NEGLIGIBLE = 1e-10
MIN_WIDTH = 256


@dataclass(frozen=True)
class Basis:
    """Orthonormal rows, or None for the identity."""

    vectors: Array | None = None

    @property
    def flops(self) -> int:
        """The cost of `encode` or `decode` for one row."""
        return 0 if self.vectors is None else 2 * self.vectors.size

    def encode(self, rows: Array) -> tuple[Array, Array]:
        """Return the coordinates of each row, and the norm of what they miss."""
        if self.vectors is None:
            return rows, np.zeros(len(rows))
        coordinates = rows @ self.vectors.T
        missed = row_norms(rows) ** 2 - row_norms(coordinates) ** 2
        return coordinates, np.sqrt(np.maximum(missed, 0))

    def decode(self, coordinates: Array) -> Array:
        """Return the rows that have these coordinates."""
        return coordinates if self.vectors is None else coordinates @ self.vectors


def principal_axes(rows: Array) -> tuple[Array, Array]:
    """Return the principal axes of centred rows and their shares of the variance, in order."""
    wide = rows.shape[1] > len(rows)
    variances, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    if variances[-1] <= 0:
        return np.eye(1, rows.shape[1]), np.ones(1)
    kept = np.flatnonzero(variances > 1e-13 * variances[-1])[::-1]
    axes = vectors[:, kept].T
    if wide:
        axes = axes @ rows / np.sqrt(variances[kept, None])
    return axes, variances[kept] / variances[kept].sum()


def count_components(shares: Array, wanted: float) -> int:
    """Return how many axes to keep: `wanted` is a number of them, or a share of the variance."""
    count = wanted if isinstance(wanted, int) else np.searchsorted(np.cumsum(shares), wanted) + 1
    return min(int(count), len(shares))


def compress(
    take: Callable[[Array | slice], Array], n_rows: int, components: float | None = None
) -> tuple[Basis, Array, float]:
    """Return a basis, the coordinates of all rows, and the norm of all that it misses.

    `take` makes the rows with given numbers, so that wide data are never held whole. Without
    `components`, the basis is the identity unless a much shorter one loses nothing that matters.
    """
    count = min(max(n_rows // 5, 1000), 4000)
    sample = take(np.sort(shuffled(n_rows)[:count]) if count < n_rows else slice(None))
    if components is None:
        basis = _spanning_basis(sample)
    else:
        axes, shares = principal_axes(sample)
        basis = Basis(_orthonormal(axes[: count_components(shares, components)]))

    def encode_all(basis: Basis) -> tuple[Basis, Array, float]:
        if len(sample) == n_rows:
            coordinates, missed = basis.encode(sample)
        else:
            width = sample.shape[1] if basis.vectors is None else len(basis.vectors)
            coordinates, missed = np.empty((n_rows, width)), np.empty(n_rows)
            for rows in blocks(n_rows, sample.shape[1], size=CACHED):
                coordinates[rows], missed[rows] = basis.encode(take(rows))
        return basis, coordinates, math.sqrt(missed @ missed)

    _, coordinates, missed = result = encode_all(basis)
    if components is None and missed and missed**2 > NEGLIGIBLE * np.vdot(coordinates, coordinates):
        return encode_all(Basis())
    return result


def rescaled(basis: Basis, coordinates: Array, factors: Array) -> tuple[Basis, Array]:
    """Return a basis and coordinates for the same rows with each column times its factor."""
    if basis.vectors is None:
        return basis, coordinates * factors
    # The factorization keeps the digits of small columns if the large ones come first.
    order = np.argsort(-factors, kind="stable")
    q, r = scipy.linalg.qr((basis.vectors * factors).T[order], mode="economic")
    return Basis(q[np.argsort(order)].T), coordinates @ r.T


def _spanning_basis(sample: Array) -> Basis:
    """Find rows that span the rest by pivoted Cholesky, at a tenth of the cost of a PCA."""
    if sample.shape[1] <= MIN_WIDTH:
        return Basis()
    gram = sample @ sample.T
    tolerance = NEGLIGIBLE / 100 * gram.trace() / len(gram)
    _, pivots, rank, _ = scipy.linalg.lapack.dpstrf(gram.T, tol=tolerance, lower=1, overwrite_a=1)
    if 2 * rank > min(sample.shape):
        return Basis()
    return Basis(_orthonormal(sample[pivots[: max(rank, 1)] - 1]))


def _orthonormal(rows: Array) -> Array:
    return np.asarray(scipy.linalg.qr(rows.T, mode="economic", check_finite=False)[0].T)
