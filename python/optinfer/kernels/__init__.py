"""Kernels, linear measurements, and Gaussian conditioning on them.

``kernel(X, Y)`` is a Gram matrix between points or `Measurements`. `Posterior` conditions on any
Gram matrix, and `KernelRegressor` wraps both for scikit-learn.
"""

from typing import TYPE_CHECKING

from optinfer._lazy import on_first_use
from optinfer.kernels.base import Constant, Kernel, Product, Sum
from optinfer.kernels.cholesky import Cholesky, NuggetWarning
from optinfer.kernels.conditioning import LeaveOneOut, Posterior
from optinfer.kernels.families import (
    Brownian,
    Gaussian,
    IntegratedBrownian,
    InverseMultiquadric,
    Linear,
    Matern,
    Polynomial,
    Radial,
    RationalQuadratic,
    squared_distances,
)
from optinfer.kernels.measurements import Measurements
from optinfer.kernels.sparse import SparseCholesky
from optinfer.kernels.tuning import Tuned, tune

if TYPE_CHECKING:
    from optinfer.kernels.regressor import KernelRegressor
else:
    # scikit-learn is slow to import, and only the estimator needs it.
    __getattr__, __dir__ = on_first_use(__name__, "regressor")

__all__ = [
    "Brownian",
    "Cholesky",
    "Constant",
    "Gaussian",
    "IntegratedBrownian",
    "InverseMultiquadric",
    "Kernel",
    "KernelRegressor",
    "LeaveOneOut",
    "Linear",
    "Matern",
    "Measurements",
    "NuggetWarning",
    "Polynomial",
    "Posterior",
    "Product",
    "Radial",
    "RationalQuadratic",
    "SparseCholesky",
    "Sum",
    "Tuned",
    "squared_distances",
    "tune",
]
