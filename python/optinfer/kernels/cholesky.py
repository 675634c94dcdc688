"""The dense Cholesky factor of a Gram matrix, with the adaptive nugget."""

import abc
import math
import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from optinfer import _core
from optinfer._checks import as_positive
from optinfer._errors import OptinferWarning
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.kernels.arrays import as_floats, as_levels, as_rows, mirror_lower

MAX_NUGGET = 1e-4


class NuggetWarning(OptinferWarning):
    """A Gram matrix could be factored only with a larger nugget than was asked for."""


def report_nugget(requested: float, used: float) -> None:
    if used > requested:
        warnings.warn(
            f"the nugget was raised from {requested:g} to {used:g}: the Gram matrix is numerically "
            "singular, as from repeated points or a long length scale",
            NuggetWarning,
            stacklevel=3,
        )


class Factor(abc.ABC):
    """A square root ``L`` of a covariance ``L Lᵀ``. Subclass it for a matrix with structure."""

    nugget: float = 0.0

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @property
    @abc.abstractmethod
    def log_determinant(self) -> float:
        """The logarithm of the determinant of ``L Lᵀ``."""

    @abc.abstractmethod
    def inverse_diagonal(self) -> Array:
        """Return the diagonal of ``(L Lᵀ)⁻¹``."""

    @abc.abstractmethod
    def _whiten_in_place(self, b: Array, transpose: bool = False) -> Array:
        """`whiten` a row-major array that needs no checks and may be lost."""

    def whiten(self, b: ArrayLike, *, transpose: bool = False) -> Array:
        """Return ``L⁻¹ b``, or ``L⁻ᵀ b``, for `b` of shape (n,) or (n, k)."""
        return self._whiten_in_place(as_rows("b", b, len(self), "the factor").copy(), transpose)

    def solve(self, b: ArrayLike) -> Array:
        """Return ``(L Lᵀ)⁻¹ b``."""
        return self._whiten_in_place(self.whiten(b), transpose=True)


class Cholesky(Factor):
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

    Examples
    --------
    >>> Cholesky([[4.0, 2.0], [2.0, 2.0]]).solve([6.0, 4.0]).round(6).tolist()
    [1.0, 1.0]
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
        if isinstance(gram, np.ndarray) and gram.flags.fnc:
            matrix = as_floats("gram", gram.T, (2,)).T
        else:
            matrix = as_floats("gram", gram, (2,))
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"gram must be square; got shape {matrix.shape}")
        if not _core.kernels.ends_are_symmetric(matrix):
            raise ValueError("gram must be symmetric, with both triangles filled")
        is_exact = isinstance(noise, float) and noise == 0
        variances = None if is_exact else as_levels("noise", noise, len(matrix))
        if not (overwrite and matrix.flags.writeable):
            job = f"a copy of a {len(matrix)} x {len(matrix)} Gram matrix"
            require_memory(2 * matrix.nbytes, job, "set overwrite=True")
            matrix = matrix.copy("K")
        # Column-major, for the core. L is the lower triangle; the rest is not used.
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

    def _whiten_in_place(self, b: Array, transpose: bool = False) -> Array:
        _core.kernels.solve_triangular(self._factor, b, transpose)
        return b

    def inverse(self) -> Array:
        """Return ``(L Lᵀ)⁻¹``."""
        require_memory(2 * self._factor.nbytes, "the inverse", "use solve or inverse_diagonal")
        return mirror_lower(lapack.dpotri(self._factor, lower=True)[0]).T

    def _invert_in_place(self) -> Array:
        """Return a matrix whose lower triangle is that of the inverse. The factor is lost."""
        inverse: Array = lapack.dpotri(self._factor, lower=True, overwrite_c=True)[0]
        return inverse

    def inverse_diagonal(self) -> Array:
        """Return the diagonal of ``(L Lᵀ)⁻¹``, in half the time of the whole."""
        return _core.kernels.inverse_blocks(self._factor, range(len(self)), 1).ravel()

    def _inverse_blocks(self, starts: Array, size: int) -> Array:
        """Return square blocks from the diagonal of the inverse. Late ones cost the least."""
        order, blocks = np.argsort(starts), np.empty((len(starts), size * size))
        blocks[order] = _core.kernels.inverse_blocks(self._factor, starts[order].tolist(), size)
        return blocks.reshape(-1, size, size)
