"""A mean that is a matrix times the parameters, plus a background."""

from typing import Any

import numpy as np
import scipy.sparse

from optinfer._checks import as_array
from optinfer._typing import Array
from optinfer.models.means.base import CoreMean, Mean
from optinfer.models.per_datum import one_or_each


class LinearMean(Mean):
    def __init__(
        self, matrix: Any, offset: Array | None = None, floor: Array | None = None
    ) -> None:
        self.matrix, self.size, self.floor = matrix, matrix.shape[0], floor
        self.offset = np.zeros(self.size) if offset is None else offset

    @classmethod
    def parse(cls, name: str, matrix: Any, background: Any) -> "LinearMean":
        """Build it from a model's arguments. `name` is what the model calls the matrix."""
        if scipy.sparse.issparse(matrix):
            matrix = scipy.sparse.csr_array(matrix, copy=True)
            matrix.data = as_array(name, matrix.data, allow_empty=True)
            if matrix.ndim != 2 or 0 in matrix.shape:
                raise ValueError(f"{name} must be a matrix with entries; got shape {matrix.shape}")
        else:
            matrix = as_array(name, matrix, ndim=2).copy()
        refuse_transposed(name, matrix, background=background)
        m, given = matrix.shape[0], 0 if background is None else background
        return cls(matrix, np.full(m, one_or_each("background", given, m, each=f"row of {name}")))

    def __call__(self, x: Array) -> Array:
        values = np.asarray((self.matrix @ x.T).T + self.offset)
        return values if self.floor is None else np.maximum(values, self.floor)

    def for_core(self) -> CoreMean:
        return CoreMean(dense(self.matrix), self.offset)

    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        return np.broadcast_to(dense(self.matrix).T, (*x.shape, self.size))


def refuse_transposed(name: str, matrix: Any, **arguments: Any) -> None:
    """Raise an error if an argument that needs a value for each row has one for each column."""
    m, p = matrix.shape
    for argument, value in arguments.items():
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        if m != p and shape[:1] == (p,) and p > 1:
            raise ValueError(
                f"{argument} must have an entry for each of the {m} rows of {name}, but has {p}. "
                f"It fits if {name} is transposed: {name} needs a row for each datum"
            )


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix)
