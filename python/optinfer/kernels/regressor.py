"""Kernel regression as a scikit-learn estimator."""

import warnings
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from optinfer._checks import as_array, as_choice
from optinfer._labels import Labels, aligned, labels_of
from optinfer._resources import require_memory, resolve_workers
from optinfer._typing import Array
from optinfer.kernels.arrays import as_levels, label_repeats
from optinfer.kernels.base import Kernel, as_kernel
from optinfer.kernels.conditioning import LeaveOneOut, Posterior
from optinfer.kernels.families import Matern, spreads
from optinfer.kernels.nested import NestedEstimator
from optinfer.kernels.tuning import CRITERIA, Objective, minimise, tune_default


@dataclass(eq=False, repr=False)
class KernelRegressor(MultiOutputMixin, RegressorMixin, NestedEstimator):  # type: ignore[misc]
    """Gaussian-process regression with any number of outputs, which share one factorization.

    Parameters
    ----------
    kernel : Kernel, optional
        By default Matérn 5/2, tuned to centred and scaled outputs. A kernel that you give is used
        as it is, unless you set `tune` or `normalize_y`.
    nugget : float
        Noise variance relative to the kernel's. It is raised, with a `NuggetWarning`, if the Gram
        matrix cannot be factored. With `tune` it is the least nugget tried.
    tune : bool or {"likelihood", "loo"}, optional
        Choose the kernel's parameters, its variance and the nugget by `tune`. True means
        "likelihood", and is the default if there is no `kernel`.
    normalize_y : bool, optional
        Model each output less its mean, over its deviation; the default if there is no `kernel`.
        Otherwise the prior mean is zero.
    workers : int, optional

    Attributes
    ----------
    kernel_ : Kernel
    nugget_ : float
        The kernel and the nugget that were used.
    log_marginal_likelihood_ : float
        Summed over outputs, after any normalization.
    posterior_ : Posterior

    Examples
    --------
    >>> import numpy as np
    >>> from optinfer.kernels import KernelRegressor
    >>> X = np.linspace(2000, 2020, 100)[:, None]
    >>> y = 300 + 50 * np.sin(X[:, 0] / 2) + np.random.default_rng(0).normal(0, 5, 100)
    >>> mean, std = KernelRegressor().fit(X, y).predict([[2010.0]], True, include_noise=True)
    >>> round(float(std[0]))
    5
    """

    kernel: Kernel | None = None
    nugget: float = 1e-10
    tune: bool | str | None = None
    _: KW_ONLY
    normalize_y: bool | None = None
    workers: int | None = None

    #: For each output, the multiple of the shared covariance that suits it.
    _inflation: Array | float = field(default=1.0, init=False)
    #: The deviation of the known noise, if all rows had the same.
    _sigma: float | None = field(default=0.0, init=False)
    #: The labels of the columns of `X` and of `y`.
    _columns: Labels = field(default=None, init=False)
    _outputs: Labels = field(default=None, init=False)

    def fit(self, X: ArrayLike, y: ArrayLike, *, sigma: ArrayLike | None = None) -> Self:
        """Condition on `y`, of shape (n,) or (n, k), at the rows of `X`.

        `sigma` is the standard deviation of a known noise, in the units of `y`: one number, or one
        for each row. The nugget is then any noise beyond it.
        """
        rows = labels_of(X, 0)
        y, sigma = aligned("y", y, rows, 0), aligned("sigma", sigma, rows or labels_of(y, 0), 0)
        unmasked = _unmasked("X", X), _unmasked("y", y)
        points, values = check_X_y(*unmasked, multi_output=True, y_numeric=True, dtype=float)
        points, values = as_array("X", points).copy(), as_array("y", values)
        deviations, automatic = as_levels("sigma", sigma, len(points)), self.kernel is None
        known = 0.0 if deviations is None else None if np.ptp(deviations) else float(deviations[0])
        offset, unit = np.zeros(values.shape[1:]), np.ones(values.shape[1:])
        if centred := automatic if self.normalize_y is None else self.normalize_y:
            offset, unit = values.mean(axis=0), spreads(values)
        if deviations is not None:
            # Outputs share one factor, so their noise must be the same in its units.
            unit = np.full_like(unit, unit.max())
            deviations = deviations / unit.max()
        values = (values - offset) / unit

        criterion = automatic if self.tune is None else self.tune
        kernel, nugget, copies = self._choose_kernel(criterion, points, values, deviations)
        if automatic and criterion and centred:
            # The mean that was taken off is uncertain too. The noise stays what it was.
            kernel, nugget = kernel + 1.0, nugget / (1 + 1 / kernel.parameters[0])
        gram = kernel(points, workers=self.workers)
        if not criterion:
            _warn_if_uncorrelated(kernel, gram)
        noise = 0.0 if deviations is None else deviations**2
        if copies is not None:
            noise = noise * copies + (copies - 1) * nugget * gram.diagonal()
        posterior = Posterior(gram, values, nugget=nugget, noise=noise, overwrite=True)
        # Nothing is stored before this, so a fit that fails leaves the last one whole.
        validate_data(self, X, y, skip_check_array=True)
        self._columns, self._outputs = labels_of(X, 1), labels_of(y, 1)
        self.posterior_, self.kernel_, self.X_ = posterior, kernel, points
        self.nugget_ = posterior.nugget
        self.log_marginal_likelihood_ = posterior.log_marginal_likelihood()
        self._offset, self._unit, self._sigma, self._inflation = offset, unit, known, 1.0
        norms = posterior.squared_norm
        if automatic and criterion and sigma is None and norms.any():
            self._inflation = norms / norms.mean()
        return self

    def _choose_kernel(
        self, criterion: bool | str, points: Array, values: Array, sigma: Array | None
    ) -> tuple[Kernel, float, Array | None]:
        """Return the kernel, the nugget and, if copies of a row count once, their numbers."""
        kernel = self.kernel
        if kernel is None:
            kernel = Matern(2.5, spreads(points) * np.sqrt(points.shape[1]))
        kernel = as_kernel("kernel", kernel)
        if criterion in (False, None):
            return kernel, self.nugget, None
        name = as_choice("tune", "likelihood" if criterion in (True,) else criterion, CRITERIA)
        objective = Objective(kernel, points, values, sigma, name, resolve_workers(self.workers))
        if self.kernel is not None:
            return *minimise(objective, self.nugget)[0], None
        distinct, copies = _copied_rows(points, values)
        return *tune_default(objective.on(distinct), self.nugget), copies

    def predict(
        self,
        X: ArrayLike,
        return_std: bool = False,
        return_cov: bool = False,
        *,
        include_noise: bool = False,
        sigma: ArrayLike | None = None,
    ) -> Any:
        """Return the posterior mean at the rows of `X`, with its deviation or covariance if asked.

        These describe the function or, with `include_noise`, new observations of it. The known
        noise of those is `sigma`, by default the one number that `fit` was given. With several
        outputs the last axis is the output.
        """
        check_is_fitted(self, "posterior_")
        if return_std and return_cov:
            raise ValueError("ask for return_std or return_cov, not both")
        if sigma is not None and not include_noise:
            raise ValueError("sigma is the noise of new observations; set include_noise=True")
        points = self._new_points(X)
        if return_cov:
            size = len(points) ** 2 * (self._unit.size + 3)
            require_memory(8 * size, f"a covariance of {len(points)} points", "use return_std")
        kernel, posterior, workers = self.kernel_, self.posterior_, self.workers
        mean = kernel.apply(points, self.X_, posterior.weights, workers=workers)
        mean = mean * self._unit + self._offset
        if not (return_std or return_cov):
            return mean
        sigma, unit = aligned("sigma", sigma, labels_of(X, 0), 0), self._unit * self._inflation**0.5
        noise = self._new_noise(points, sigma) if include_noise else 0.0
        if return_std:
            variance = posterior.variance_at(kernel, points, self.X_, workers=workers)
            return mean, np.multiply.outer(np.sqrt(variance + noise), unit)
        prior = kernel(points, workers=workers)
        covariance = posterior.covariance(kernel(points, self.X_, workers=workers), prior)
        covariance[np.diag_indices(len(points))] += noise
        return mean, np.multiply.outer(covariance, unit**2)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the coefficient of determination, R², of the predictions at the rows of `X`."""
        rows, y = labels_of(X, 0), aligned("y", y, self._outputs, 1)
        weights = aligned("sample_weight", sample_weight, rows or labels_of(y, 0), 0)
        return float(super().score(X, aligned("y", y, rows, 0), weights))

    def _new_noise(self, points: Array, sigma: ArrayLike | None) -> Array:
        """Return the variance of the noise at new points, in the units of the kernel."""
        known = as_levels("sigma", self._sigma if sigma is None else sigma, len(points))
        if known is None:
            raise ValueError(
                "each row had its own sigma in fit, so new observations need sigma too"
            )
        noise = self.nugget_ * self.kernel_.diagonal(points)
        return np.asarray(noise + (known / self._unit.max()) ** 2)

    def leave_one_out(self) -> LeaveOneOut:
        """Return each training value less its prediction from the others, and the variances."""
        check_is_fitted(self, "posterior_")
        residuals, variances = self.posterior_.leave_one_out()
        variances = np.multiply.outer(variances, self._unit**2 * self._inflation)
        return LeaveOneOut(residuals * self._unit, variances)

    def _new_points(self, X: Any) -> Any:
        # On a clean array, scikit-learn's checks would take as long as a small prediction.
        plain = type(X) is np.ndarray and X.dtype == float and "feature_names_in_" not in vars(self)
        if plain and X.shape[1:] == self.X_.shape[1:] and len(X) and np.isfinite(X).all():
            return X
        X = aligned("X", X, self._columns, 1)
        return validate_data(self, _unmasked("X", X), reset=False, dtype=np.float64)


def _copied_rows(points: Array, values: Array) -> tuple[Array, Array]:
    """Return the rows to tune on, and how often each row occurs, so that its copies count as one.

    Copies would pass for proof that there is no noise. If the values ever differ at one point, the
    repeats are real measurements instead.
    """
    firsts, labels = label_repeats(points)
    if (values != values[firsts][labels]).any():
        firsts = labels = np.arange(len(points))
    return firsts, np.bincount(labels)[labels]


def _unmasked(name: str, value: Any) -> Any:
    """Refuse masked entries, which scikit-learn would read as numbers."""
    return as_array(name, value) if isinstance(value, np.ma.MaskedArray) else value


def _warn_if_uncorrelated(kernel: Kernel, gram: Array) -> None:
    rows = np.abs(gram[:32])
    np.fill_diagonal(rows, 0)
    if len(gram) > 4 and rows.max() < 1e-12 * gram.diagonal().min():
        warnings.warn(
            f"under {kernel} the points are uncorrelated, so predictions between them are the "
            "prior mean; use a length scale in the units of X, or tune=True",
            stacklevel=3,
        )
