"""Checks and small jobs on arrays, quick enough for the many small matrices of a search."""

import numpy as np
from numpy.typing import ArrayLike

from optinfer import _core
from optinfer._checks import all_positive, as_array
from optinfer._typing import Array


def as_floats(name: str, value: ArrayLike, ndim: tuple[int, ...] | None = None) -> Array:
    """`as_array`, in one pass of the core over an array that needs no conversion."""
    if type(value) is np.ndarray and value.dtype == float and value.flags.c_contiguous:
        shaped = value.ndim in (ndim or (1, 2)) and value.size
        if shaped and _core.kernels.all_finite(value):
            return value
    return as_array(name, value, ndim=ndim)


def as_rows(
    name: str, value: ArrayLike, count: int, of: str, ndim: tuple[int, ...] = (1, 2)
) -> Array:
    """Return an array with a row for each of the `count` rows of the argument named `of`."""
    array = as_floats(name, value, ndim)
    if len(array) != count:
        raise ValueError(f"{name} must have {count} rows, as {of} has; got shape {array.shape}")
    return array


def as_levels(name: str, value: ArrayLike | None, count: int) -> Array | None:
    """Return a level of noise for each of `count` rows, from one number or one for each."""
    if value is None:
        return None
    levels = as_array(name, value, ndim=(0, 1))
    if levels.ndim and len(levels) != count:
        raise ValueError(f"{name} must be one number or {count}, one a row; got {len(levels)}")
    return np.full(count, all_positive(name, levels, allow_zero=True))


def mirror_lower(matrix: Array) -> Array:
    """Copy the lower triangle onto the upper one, in place."""
    for j in range(0, len(matrix), 64):
        strip, corner = matrix[j:, j : j + 64], matrix[j : j + 64, j : j + 64]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        matrix[j : j + 64, j + 64 :] = strip[64:].T
    return matrix


def label_repeats(points: Array) -> tuple[Array, Array]:
    """Return the rows where a point first occurs, ascending, and each row's place among those."""
    # Repeats are rare, so one number for each row is tried first.
    with np.errstate(over="ignore", invalid="ignore"):
        keys = np.sort((points * (np.arange(points.shape[1]) + np.pi) ** -0.5).sum(axis=1))
    if (keys[1:] > keys[:-1]).all():
        return np.arange(len(points)), np.arange(len(points))
    # Adding zero gives −0 the bytes of 0.
    return _core.fitting.distinct_rows(points + 0.0)
