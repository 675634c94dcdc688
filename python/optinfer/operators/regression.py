"""Regression from features to output coordinates: exact, or through a finite feature space."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from optinfer._resources import progress_bar, require_memory
from optinfer._typing import Array
from optinfer.kernels import Cholesky, Kernel, LeaveOneOut, Linear, Posterior
from optinfer.kernels.conditioning import Conditioning, Projection
from optinfer.kernels.measurements import KeptPoints
from optinfer.operators._arrays import CACHED, blocks, row_norms, shuffled
from optinfer.operators.holdout import Holdout

LINEAR = Linear() + 1.0
#: Up to these sizes, the core inverts a group's block alone, or the whole inverse is cheap.
_SMALL_GROUP, _SMALL_FIT = 8, 2000


#: What bounds the error at new inputs, before any scale is applied: the worst error over operators
#: of unit norm, and a bound on the norm of the weights that a prediction gives the known outputs.
Spread: TypeAlias = tuple[Array, Array]
#: From row numbers of shape (groups, size) to their held-out errors, with the same leading axes.
_Solver: TypeAlias = Callable[[Array], LeaveOneOut]


@dataclass(frozen=True)
class _Expansion:
    """A sum of the kernel at some `points` with `weights`, and its `norm` in the kernel's space."""

    kernel: Kernel
    nugget: float
    points: Array | None
    weights: Array
    norm: float

    @property
    def flops(self) -> int:
        """The cost of one prediction."""
        rows, columns = self.weights.shape
        return (0 if self.points is None else 2 * self.points.size) + int(columns * (2 * rows - 1))

    def predict(self, features: Array, workers: int | None) -> Array:
        """Return the output coordinates."""
        if self.points is None:
            return np.asarray(features @ self.weights[:-1] + self.weights[-1])
        return self.kernel.apply(features, self._known, self.weights, workers=workers)

    @functools.cached_property
    def _known(self) -> KeptPoints:
        assert self.points is not None
        return KeptPoints(self.points)


class ExactRegression(_Expansion):
    """The posterior mean given every training pair (thesis 5.25)."""

    points: Array

    @functools.cached_property
    def factor(self) -> Cholesky:
        """The factor of the Gram matrix. It is not saved, so a loaded model makes it when asked."""
        return Cholesky(self.kernel(self.points), nugget=self.nugget, overwrite=True, warn=False)

    def variance(self, features: Array, workers: int | None) -> Array:
        """Return the variance of `predict`, with the nugget."""
        return self._condition(features, workers)[0]

    def spread(self, features: Array, workers: int | None) -> Spread:
        """Return what bounds the error of `predict`."""
        variance, seen = self._condition(features, workers)
        return np.sqrt(variance), row_norms(seen.gains(overwrite=True).T)

    def _condition(self, features: Array, workers: int | None) -> tuple[Array, Projection]:
        prior = self.kernel.diagonal(features)
        cross = self.kernel(self._known, features, workers=workers)
        seen = Conditioning(self.factor).project(cross)
        return seen.variance(prior) + self.nugget * prior, seen

    def leave_out(self, holdout: Holdout, features: Array, targets: Array) -> LeaveOneOut:
        """Predict the picked training rows from the rows outside their groups."""
        return leave_groups_out(self.factor, self.weights, holdout)


@dataclass(frozen=True)
class ProjectedRegression(_Expansion):
    """Ridge regression on a finite basis, in time linear in the number of pairs.

    The basis is the kernel at the inducing `points`, orthonormalised; or, if `points` is None, the
    features and a constant, which is exact for the linear kernel. `lost_variance` is the trace of
    the part of the training Gram matrix that the basis misses.
    """

    normal_matrix: Array
    noise: float
    lost_variance: float

    @functools.cached_property
    def span(self) -> "_Span":
        """The orthonormal basis."""
        return _Span(self.kernel, self.points)

    @functools.cached_property
    def factor(self) -> Cholesky:
        """The factor of the regularised normal equations."""
        return _factor_normal(self.normal_matrix, self.noise)

    def variance(self, features: Array, workers: int | None) -> Array:
        """Return the variance of `predict`, with the nugget."""
        gain, lost = self._condition(features, workers)
        return np.asarray(self.noise * (1 + gain**2) + lost)

    def spread(self, features: Array, workers: int | None) -> Spread:
        """Return what bounds the error of `predict`."""
        gain, lost = self._condition(features, workers)
        outside = np.sqrt(lost) + gain * math.sqrt(self.lost_variance)
        return np.sqrt(self.noise * (1 + gain**2) + outside**2), gain

    def _condition(self, features: Array, workers: int | None) -> tuple[Array, Array]:
        basis, lost = self.span.evaluate(features, workers)
        return row_norms(self.factor._whiten_in_place(basis).T), lost

    def leave_out(self, holdout: Holdout, features: Array, targets: Array) -> LeaveOneOut:
        """Predict the picked training rows from the rows outside their groups."""

        def solve(groups: Array) -> LeaveOneOut:
            rows = groups.ravel()
            basis, lost = self.span.evaluate(features[rows], None)
            whitened = self.factor._whiten_in_place(basis).T.reshape(*groups.shape, -1)
            misfits = targets[rows] - self.predict(features[rows], None)
            residuals, variances = _downdate(whitened, misfits.reshape(*groups.shape, -1))
            return LeaveOneOut(residuals, self.noise * variances + lost.reshape(groups.shape))

        return _picked(solve, holdout, targets.shape, len(self.factor))


Regression: TypeAlias = ExactRegression | ProjectedRegression


def fit_regression(
    kernel: Kernel,
    nugget: float,
    features: Array,
    targets: Array,
    *,
    n_inducing: int | None = None,
    has_twins: bool = False,
    workers: int | None = None,
) -> Regression:
    """Fit by the cheapest method that is exact, or on `n_inducing` of the rows.

    If the rows have near twins, what the inducing points miss counts as noise. Otherwise nearly
    equal inducing points would fit it, with weights that are wild everywhere else.
    """
    n_rows, width = features.shape
    if kernel == LINEAR and (2 * width < n_rows or width < (n_inducing or 0)):
        return _fit_projected(_Span(kernel, None), nugget, features, targets, workers)
    if n_inducing is not None and n_inducing < n_rows:
        span = _Span(kernel, features[shuffled(n_rows)[:n_inducing]])
        return _fit_projected(span, nugget, features, targets, workers, has_twins)
    gram = kernel(features, workers=workers)
    posterior = Posterior(gram, targets, nugget=nugget, overwrite=True, warn=False)
    norm = math.sqrt(posterior.squared_norm.sum())
    exact = ExactRegression(kernel, posterior.nugget, features, posterior.weights, norm)
    vars(exact)["factor"] = posterior.factor
    return exact


class _Span:
    def __init__(self, kernel: Kernel, points: Array | None) -> None:
        self.kernel, self.points = kernel, points
        self.factor: Cholesky | None = None
        if points is not None:
            self.factor = Cholesky(kernel(points), nugget=1e-13, overwrite=True, warn=False)

    def evaluate(self, features: Array, workers: int | None) -> tuple[Array, Array]:
        """Return the orthonormal basis, with a column for each row, and the variance it misses."""
        if self.points is None or self.factor is None:
            basis = np.ones((features.shape[1] + 1, len(features)))
            basis[:-1] = features.T
            return basis, np.zeros(len(features))
        # Projecting whitens the covariances in place, which makes them the basis.
        basis = self.kernel(self.points, features, workers=workers)
        seen = Conditioning(self.factor).project(basis)
        return basis, seen.variance(self.kernel.diagonal(features))


def _factor_normal(normal_matrix: Array, noise: float) -> Cholesky:
    return Cholesky(normal_matrix, nugget=1e-15, noise=noise, warn=False)


def _fit_projected(
    span: _Span,
    nugget: float,
    features: Array,
    targets: Array,
    workers: int | None,
    lost_is_noise: bool = False,
) -> ProjectedRegression:
    size = features.shape[1] + 1 if span.points is None else len(span.points)
    normal, moments = np.zeros((size, size)), np.zeros((size, targets.shape[1]))
    lost_variance = 0.0
    with progress_bar(len(features), "fitting") as bar:
        for rows in blocks(len(features), size, size=max(CACHED, 2 * size**2)):
            basis, lost = span.evaluate(features[rows], workers)
            normal += basis @ basis.T
            moments += basis @ targets[rows]
            lost_variance += float(lost.sum())
            bar.update(len(lost))
    noise = max(nugget, 1e-16) * (float(normal.trace()) + lost_variance) / len(features)
    noise += lost_is_noise * lost_variance / len(features)
    factor = _factor_normal(normal, noise)
    weights = cautious = factor.solve(moments)
    if span.factor is not None:
        # With the lost variance counted as noise, the norm is at most that of the true operator.
        cautious = _factor_normal(normal, noise + lost_variance).solve(moments)
        weights = span.factor.whiten(weights, transpose=True)
    norm = float(np.linalg.norm(cautious))
    projected = ProjectedRegression(
        span.kernel, nugget, span.points, weights, norm, normal, noise, lost_variance
    )
    vars(projected).update(span=span, factor=factor)
    return projected


def leave_groups_out(factor: Cholesky, weights: Array, holdout: Holdout) -> LeaveOneOut:
    """Return the held-out errors of an exact fit, from its factor and its weights."""
    n = len(factor)
    inverse = functools.cache(factor.inverse)

    def solve(groups: Array) -> LeaveOneOut:
        if groups.shape[1] <= _SMALL_GROUP and (groups[:, 1:] == groups[:, :-1] + 1).all():
            precisions = factor._inverse_blocks(groups[:, 0], groups.shape[1])
        elif n <= _SMALL_FIT:
            precisions = inverse()[groups[:, :, None], groups[:, None]]
        else:
            job = f"holding out a group of {groups.shape[1]} pairs"
            require_memory(8 * groups.size * (n + 3 * groups.shape[1]), job, "set n_inducing")
            columns = np.zeros((n, groups.size))
            columns[groups.ravel(), np.arange(groups.size)] = 1
            whitened = factor._whiten_in_place(columns).T.reshape(*groups.shape, n)
            precisions = whitened @ whitened.swapaxes(1, 2)
        return _solve_blocks(precisions, weights[groups])

    return _picked(solve, holdout, weights.shape, n)


def _picked(solve: _Solver, holdout: Holdout, shape: tuple[int, ...], rank: int) -> LeaveOneOut:
    """Solve a few groups at a time, for targets of this shape, and return the wanted rows."""
    residuals, variances = np.empty(shape), np.empty(shape[0])
    for batch in holdout.batches:
        step = max(2**24 // (rank * batch.shape[1]), 1)
        for groups in (batch[first : first + step] for first in range(0, len(batch), step)):
            residuals[groups], variances[groups] = solve(groups)
    return LeaveOneOut(residuals[holdout.rows], variances[holdout.rows])


def _solve_blocks(precisions: Array, weights: Array) -> LeaveOneOut:
    """Apply the closed form ``P⁻¹ w`` to the diagonal blocks P of a precision matrix."""
    if (size := precisions.shape[1]) == 1:
        return LeaveOneOut(weights / precisions, np.abs(1 / precisions[:, 0]))
    # Twins under a tiny nugget can make a block singular in rounding.
    covariances = np.linalg.inv(precisions * (1 + 1e-15 * np.eye(size)))
    return LeaveOneOut(covariances @ weights, np.abs(np.einsum("gii->gi", covariances)))


def _downdate(whitened: Array, misfits: Array) -> LeaveOneOut:
    """Return the same for ``P = I − W Wᵀ``, through the smaller of ``W Wᵀ`` and ``Wᵀ W``."""
    _, size, rank = whitened.shape
    # Rounding can carry a leverage to one, hence the small excess.
    identity, transposed = (1 + 1e-13) * np.eye(min(size, rank)), whitened.swapaxes(1, 2)
    if size <= rank:
        return _solve_blocks(identity - whitened @ transposed, misfits)
    gains = whitened @ np.linalg.inv(identity - transposed @ whitened)
    residuals = misfits + gains @ (transposed @ misfits)
    return LeaveOneOut(residuals, 1 + np.abs(np.einsum("gij,gij->gi", gains, whitened)))
