"""The dense Cholesky factor of a Gram matrix, with the adaptive nugget."""

import math
import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from optinfer import _core
from optinfer._checks import as_array, as_positive
from optinfer._typing import Array

MAX_NUGGET = 1e-4


class NuggetWarning(UserWarning):
    """A Gram matrix could be factored only with a larger nugget than was asked for."""


def report_nugget(requested: float, used: float) -> None:
    if used > requested:
        warnings.warn(
            f"the nugget was raised from {requested:g} to {used:g}: the Gram matrix is numerically "
            "singular, as from repeated points or a long length scale",
            NuggetWarning,
            stacklevel=3,
        )


def _as_array_in_own_order(name: str, value: ArrayLike, ndim: tuple[int, ...]) -> Array:
    """Check an array without copying one that is column-major, as LAPACK wants it."""
    if type(value) is np.ndarray and value.dtype == float and value.flags.forc:
        usable = value.ndim in ndim and value.size and _core.kernels.all_finite(value)
        if usable:
            return value
    return as_array(name, value, ndim=ndim)


def _as_variances(noise: ArrayLike, count: int) -> Array | None:
    if isinstance(noise, float) and noise == 0:
        return None
    noise = as_array("noise", noise, ndim=(0, 1))
    if noise.min() < 0 or noise.size not in (1, count):
        raise ValueError(f"noise must be 1 or {count} variances; got {noise}")
    return np.full(count, noise)


def _solve_in_place(lower: Array, b: Array, transpose: bool) -> Array:
    # The core's solve pays only for many columns, and declines a BLAS with 64-bit integers.
    if b.size >= 16 * len(b) and _core.kernels.solve_triangular(lower, b, transpose):
        return b
    solution: Array = lapack.dtrtrs(lower, b, lower=True, trans=transpose, overwrite_b=True)[0]
    return solution


class Cholesky:
    """The factor ``L Lᵀ = Θ + diag(noise) + η diag(Θ)`` of a Gram matrix Θ.

    The nugget η is relative to the diagonal, so it suits measurements of different sizes alike. If
    the factorization fails, η grows tenfold (from zero, to 1e-12) until it succeeds, up to 1e-4.

    Parameters
    ----------
    gram : array_like, shape (n, n)
        Symmetric, with both triangles filled.
    nugget : float
        The first η to try.
    noise : float or array_like, shape (n,)
        Variances added to the diagonal.
    overwrite : bool
        Use the memory of `gram` for the factor, so that only one matrix is held.
    warn : bool
        Emit a `NuggetWarning` if η was raised.

    Attributes
    ----------
    nugget : float
        The η that was used.
    """

    def __init__(
        self,
        gram: ArrayLike,
        *,
        nugget: float = 1e-10,
        noise: ArrayLike = 0.0,
        overwrite: bool = False,
        warn: bool = True,
    ) -> None:
        nugget = as_positive("nugget", nugget, allow_zero=True)
        matrix = _as_array_in_own_order("gram", gram, (2,))
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"gram must be square; got shape {matrix.shape}")
        if not _core.kernels.ends_are_symmetric(matrix):
            raise ValueError("gram must be symmetric, with both triangles filled")
        variances = _as_variances(noise, len(matrix))
        if not (overwrite and matrix.flags.writeable):
            matrix = matrix.copy("K")
        # Column-major for LAPACK. L is the lower triangle; the rest is not used.
        self._factor = matrix if matrix.flags.f_contiguous else matrix.T
        self.nugget: float = _core.kernels.cholesky(self._factor, variances, nugget, MAX_NUGGET)
        if math.isnan(self.nugget):
            raise np.linalg.LinAlgError(
                f"gram is not positive semidefinite: a nugget of {MAX_NUGGET:g} does not mend it"
            )
        if warn:
            report_nugget(nugget, self.nugget)

    def __len__(self) -> int:
        return len(self._factor)

    @property
    def lower(self) -> Array:
        """A copy of ``L``."""
        return np.tril(self._factor)

    @property
    def log_determinant(self) -> float:
        """The logarithm of the determinant of ``L Lᵀ``."""
        return 2 * float(np.log(self._factor.diagonal()).sum())

    def whiten(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        """Return ``L⁻¹ b``, or ``L⁻ᵀ b``, for `b` of shape (n,) or (n, k)."""
        b = _as_array_in_own_order("b", b, (1, 2))
        if len(b) != len(self):
            raise ValueError(f"b must have {len(self)} rows; got shape {b.shape}")
        return self._whiten_in_place(b.copy("F"), transpose)

    def _whiten_in_place(self, b: Array, transpose: bool = False) -> Array:
        """`whiten` a column-major array that needs no checks and may be lost."""
        return _solve_in_place(self._factor, b, transpose)

    def solve(self, b: ArrayLike) -> Array:
        """Return ``(L Lᵀ)⁻¹ b``."""
        return self._whiten_in_place(self.whiten(b), transpose=True)

    def inverse(self) -> Array:
        """Return ``(L Lᵀ)⁻¹``."""
        lower = np.tril(lapack.dpotri(self._factor, lower=True)[0])
        inverse: Array = lower + np.tril(lower, -1).T
        return inverse

    def _invert_in_place(self) -> Array:
        """Return a matrix whose lower triangle is that of the inverse. The factor is lost."""
        inverse: Array = lapack.dpotri(self._factor, lower=True, overwrite_c=True)[0]
        return inverse

    def inverse_diagonal(self) -> Array:
        """Return the diagonal of ``(L Lᵀ)⁻¹``, in half the time of the whole."""
        n = len(self)
        out, width = np.empty(n), max(64, n // 8)
        # A column of L⁻¹ is zero above the diagonal, so it needs only the rest of L.
        for j in range(0, n, width):
            units = np.eye(n - j, min(width, n - j), order="F")
            columns = _solve_in_place(self._factor[j:, j:], units, False)
            out[j : j + width] = np.einsum("ij,ij->j", columns, columns)
        return out
