"""Kernel regression as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from optinfer.kernels.base import Kernel, as_kernel
from optinfer.kernels.conditioning import Posterior
from optinfer.kernels.families import Matern


class KernelRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Gaussian-process regression with any number of outputs."""

    def __init__(
        self, kernel: Kernel | None = None, nugget: float = 1e-10, *, workers: int | None = None
    ) -> None:
        self.kernel = kernel
        self.nugget = nugget
        self.workers = workers

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on `y`, of shape (n,) or (n, k), at the rows of `X`."""
        self.X_, values = validate_data(
            self, X, y, multi_output=True, y_numeric=True, dtype=np.float64, copy=True
        )
        self.kernel_ = Matern() if self.kernel is None else as_kernel("kernel", self.kernel)
        gram = self.kernel_(self.X_, workers=self.workers)
        self.posterior_ = Posterior(gram, values, nugget=self.nugget, overwrite=True)
        self.nugget_ = self.posterior_.nugget
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """Return the posterior mean at the rows of `X`, and its deviation if asked."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=np.float64)
        mean = self.kernel_.apply(X, self.X_, self.posterior_.weights, workers=self.workers)
        if not return_std:
            return mean
        cross = self.kernel_(X, self.X_, workers=self.workers)
        return mean, np.sqrt(self.posterior_.variance(cross, self.kernel_.diagonal(X)))
