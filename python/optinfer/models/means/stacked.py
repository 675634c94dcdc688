"""The means of several experiments, one after another, each on some of the parameters."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from optinfer._typing import Array
from optinfer.models.means.base import Mean
from optinfer.models.means.linear import LinearMean

#: A mean, the positions of its parameters among all, and the positions of its values among all.
Part = tuple[Mean, Array, Array]


def stack_means(parts: Sequence[Part], n_parameters: int) -> Mean:
    """Return one mean of all the parameters. It is linear if every part is."""
    if any(mean.matrix is None for mean, _, _ in parts):
        return StackedMean(parts)
    size = sum(mean.size for mean, _, _ in parts)
    matrix, offset = scipy.sparse.csr_array((size, n_parameters)), np.empty(size)
    floor = np.full(size, -np.inf)
    for mean, columns, rows in parts:
        entries = scipy.sparse.coo_array(mean.matrix)
        places = rows[entries.row], columns[entries.col]
        matrix += scipy.sparse.csr_array((entries.data, places), matrix.shape)
        offset[rows], floor[rows] = mean.offset, -np.inf if mean.floor is None else mean.floor
    sparse = any(scipy.sparse.issparse(mean.matrix) for mean, _, _ in parts)
    return LinearMean(matrix if sparse else matrix.toarray(), offset, floor)


class StackedMean(Mean):
    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts, self.size = parts, sum(mean.size for mean, _, _ in parts)
        self.inner = [(mean, columns) for mean, columns, _ in parts]

    def __call__(self, x: Array) -> Array:
        values = np.empty((len(x), self.size))
        for mean, columns, rows in self.parts:
            values[:, rows] = mean(x[:, columns])
        return values

    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        slopes = np.zeros((*x.shape, self.size))
        for mean, columns, rows in self.parts:
            own = mean.slopes(x[:, columns], values[:, rows], lengths[:, columns])
            slopes[:, columns[:, None], rows] = own
        return slopes
