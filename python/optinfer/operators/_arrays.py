"""Array helpers for batches of functions."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from optinfer._resources import batches
from optinfer._typing import Array

#: Values in a block that should stay in the cache from one step to the next.
CACHED = 2**19


def blocks(n_rows: int, width: int, *, size: int = 2**22) -> list[slice]:
    """Split rows into runs of about `size` values, which yet keep BLAS efficient."""
    return batches(n_rows, max(size // max(width, 1), min(256, 2**25 // max(width, 1))))


@functools.lru_cache(4)
def shuffled(n_rows: int) -> Array:
    """Return one fixed shuffle, so that subsets of sorted data are fair and fits repeat."""
    order = np.random.RandomState(0).permutation(n_rows)
    order.flags.writeable = False
    return order


@functools.lru_cache(4)
def directions(width: int, count: int) -> Array:
    """Return fixed standard normal columns, on which to project rows of this width."""
    columns = np.random.RandomState(0).standard_normal((width, count))
    columns.flags.writeable = False
    return columns


def row_norms(values: Array) -> Array:
    rows = values.reshape(len(values), -1)
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def magnitude(values: Array) -> float:
    """Return a power of two near the largest entry; dividing by it keeps squares in range."""
    return math.ldexp(0.5, math.frexp(max(values.max(), -values.min()))[1])


def along_axes(values: Array, matrices: Sequence[Array]) -> Array:
    """Apply ``matrices[k]``, of shape (new, old), along axis k + 1 of a batch."""
    for axis, matrix in enumerate(matrices, start=1):
        before, after = values.shape[:axis], values.shape[axis + 1 :]
        if math.prod(after) == 1:
            product = values.reshape(-1, matrix.shape[1]) @ matrix.T
        else:
            product = matrix @ values.reshape(math.prod(before), matrix.shape[1], -1)
        values = product.reshape(*before, len(matrix), *after)
    return values
