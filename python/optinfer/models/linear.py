"""What the linear models share: a response matrix, a background and a polyhedron."""

from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array
from optinfer._typing import Array
from optinfer.models.base import as_vectors
from optinfer.models.smooth import MeanModel
from optinfer.models.solvers.base import Solver
from optinfer.models.space import ParameterSpace


class LinearModel(MeanModel):
    """A model whose data have the mean ``K @ x + background``."""

    #: Fits it exactly, for linear quantities.
    solver: Solver

    def __init__(self, K: Any, background: Any, bounds: Any, constraints: Any) -> None:
        self.K: Any
        if scipy.sparse.issparse(K):
            self.K = scipy.sparse.csr_array(K, copy=True)
            self.K.data = as_array("K", self.K.data, allow_empty=True)
            if self.K.ndim != 2 or 0 in self.K.shape:
                raise ValueError(f"K must be a matrix with entries; got shape {self.K.shape}")
        else:
            self.K = as_array("K", K, ndim=2).copy()
        self.n_data, size = self.K.shape
        self.space = ParameterSpace.parse(size, bounds, constraints)
        offset = as_array("background", 0 if background is None else background, ndim=(0, 1))
        if offset.ndim and len(offset) != self.n_data:
            raise ValueError(
                f"background must be a scalar or have shape ({self.n_data},), one value for each "
                f"row of K; got {offset.shape}"
            )
        self.background = np.full(self.n_data, offset)

    def predict(self, x: Array) -> Array:
        x = as_vectors("x", x, self.n_parameters)
        mean = (self.K @ x.reshape(-1, x.shape[-1]).T).T + self.background
        return np.asarray(mean.reshape(*x.shape[:-1], self.n_data))

    def dense_response(self) -> Array:
        return np.asarray(self.K.toarray() if scipy.sparse.issparse(self.K) else self.K)
