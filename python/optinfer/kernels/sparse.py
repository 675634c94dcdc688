"""The sparse Cholesky factor of a large Gram matrix, by Kullback-Leibler minimisation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer import _core
from optinfer._checks import as_count, as_positive
from optinfer._labels import aligned, labels_of
from optinfer._resources import require_memory, resolve_workers
from optinfer._typing import Array
from optinfer.kernels.arrays import as_rows, label_repeats
from optinfer.kernels.base import Inputs, Kernel, as_kernel
from optinfer.kernels.cholesky import MAX_NUGGET, report_nugget
from optinfer.kernels.measurements import Measurements, as_measurements, shared_dimension


class SparseCholesky:
    """A sparse ``U`` with ``Θ⁻¹ ≈ U Uᵀ``, in time and memory nearly linear in n.

    Measurements are ordered from coarse to fine, point values before derivatives, and each is
    conditioned on its nearest predecessors alone. That is accurate for Matérn kernels in a few
    dimensions, where near measurements screen off far ones; it is not for the Gaussian kernel.

    Parameters
    ----------
    kernel : Kernel
    X : array_like, shape (n, d), or Measurements
    neighbors : int
        The least number of predecessors kept. The error falls quickly with it, and the cost grows
        with its square. With ``n − 1`` the factor is exact.
    nugget, warn
        As in `Cholesky`.
    workers : int, optional

    Attributes
    ----------
    order : ndarray
        The rows of `X` in the order of the factor. Methods take and return the order of `X`.
    nugget : float
        The largest nugget that any column needed.

    References
    ----------
    Y. Chen, H. Owhadi and F. Schäfer, "Sparse Cholesky factorization for solving nonlinear PDEs via
    Gaussian processes", arXiv:2304.01294.

    Examples
    --------
    >>> from optinfer import kernels
    >>> X = np.random.default_rng(0).random((500, 2))
    >>> factor = SparseCholesky(kernels.Matern(2.5, 0.5), X)
    >>> mean, variance = factor.predict([[0.3, 0.4]], X[:, 0] * X[:, 1])
    >>> mean.round(3).tolist()
    [0.12]
    """

    def __init__(
        self,
        kernel: Kernel,
        X: Inputs,
        *,
        neighbors: int = 40,
        nugget: float = 1e-10,
        warn: bool = True,
        workers: int | None = None,
    ) -> None:
        self._kernel, measurements = as_kernel("kernel", kernel), as_measurements("X", X)
        compiled, n = kernel._compile_for(measurements)[0], len(measurements)
        self._neighbors = min(as_count("neighbors", neighbors), n)
        self._nugget = as_positive("nugget", nugget, allow_zero=True)
        self._workers, self._labels = workers, (labels_of(X, 0), labels_of(X, 1))
        job = f"a sparse factor of {n} measurements"
        require_memory(50 * n * self._neighbors, job, "use fewer points or neighbors")
        scales = np.min([leaf._scales(measurements.dimension) for leaf in kernel._leaves()], axis=0)
        self._metric = np.where(np.isfinite(scales), 1 / scales, 1.0)
        coordinates = measurements.points * self._metric
        self.order = _coarse_to_fine(measurements, coordinates)
        self._measurements = measurements[self.order]
        *arrays, self.nugget = _core.kernels.sparse_cholesky(
            compiled,
            self._measurements._prepare()[0],
            coordinates[self.order],
            _core.kernels.SparseOptions(self._neighbors, self._nugget, MAX_NUGGET),
            resolve_workers(workers),
        )
        self._starts, self._rows, self._values = arrays
        if warn:
            report_nugget(self._nugget, self.nugget)

    def __len__(self) -> int:
        return len(self.order)

    @property
    def upper(self) -> Any:
        """``U`` as a `scipy.sparse.csc_array`, for the measurements in `order`."""
        from scipy.sparse import csc_array

        return csc_array((self._values, self._rows, self._starts), copy=True)

    @property
    def log_determinant(self) -> float:
        """The logarithm of the determinant of the approximate Θ."""
        return -2 * float(np.log(self._values[self._starts[1:] - 1]).sum())

    def inverse_diagonal(self) -> Array:
        """Return the diagonal of ``U Uᵀ ≈ Θ⁻¹``."""
        return np.bincount(self.order, np.bincount(self._rows, self._values**2))

    def solve(self, b: ArrayLike) -> Array:
        """Return ``U Uᵀ b ≈ Θ⁻¹ b``, for `b` of shape (n,) or (n, k)."""
        return self._product(_core.kernels.sparse_solve, b)

    def multiply(self, b: ArrayLike) -> Array:
        """Return ``(U Uᵀ)⁻¹ b ≈ Θ b``."""
        return self._product(_core.kernels.sparse_multiply, b)

    def color(self, b: ArrayLike) -> Array:
        """Return ``U⁻ᵀ b``: a sample of the measurements if `b` is standard normal."""
        return self._product(_core.kernels.sparse_color, b)

    def predict(self, X: Inputs, values: ArrayLike) -> tuple[Array, Array]:
        """Return the posterior mean and variance at `X`, given the measurements near each row.

        `values` has shape (n,) or (n, k). Twice `neighbors` measurements are used.
        """
        targets = as_measurements("X", aligned("X", X, self._labels[1], 1))
        values = self._as_rows("values", values)
        shared_dimension("X and the factor", targets, self._measurements)
        size = len(targets) * values[0].size
        require_memory(8 * size, f"a prediction of {size} values", "predict in batches")
        kernel, (known, asked) = self._kernel._compile_for(self._measurements, targets)
        mean, variance = _core.kernels.predict_locally(
            kernel,
            known,
            self._measurements.points * self._metric,
            values[self.order].reshape(len(self), -1),
            asked,
            targets.points * self._metric,
            _core.kernels.SparseOptions(2 * self._neighbors, self._nugget, MAX_NUGGET),
            resolve_workers(self._workers),
        )
        return mean.reshape(len(targets), *values.shape[1:]), variance

    def _as_rows(self, name: str, value: ArrayLike) -> Array:
        return as_rows(name, aligned(name, value, self._labels[0], 0), len(self), "the factor")

    def _product(
        self, product: Callable[[Array, Array, Array, Array], Array], b: ArrayLike
    ) -> Array:
        b = self._as_rows("b", b)
        out = np.empty_like(b)
        for column, result in zip(b.reshape(len(b), -1).T, out.reshape(len(b), -1).T, strict=True):
            result[self.order] = product(self._starts, self._rows, self._values, column[self.order])
        return out


def _coarse_to_fine(measurements: Measurements, coordinates: Array) -> Array:
    """Order the first measurement at each point by maximin; further ones there follow in turn."""
    is_derivative = np.zeros(len(measurements), dtype=bool)
    for coefficients in measurements._arrays()[2:]:
        if coefficients is not None:
            is_derivative |= coefficients.any(axis=1)
    rows = np.argsort(is_derivative, kind="stable")
    first, place = label_repeats(coordinates[rows])
    leaders, n_values = coordinates[rows[first]], (~is_derivative[rows[first]]).sum()
    ranks = np.argsort(_core.kernels.maximin_order(leaders, n_values, len(leaders)))
    follows = first[place] != np.arange(len(rows))
    return rows[np.lexsort((ranks[place], follows))]
