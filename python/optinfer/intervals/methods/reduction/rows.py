"""Which rows of a response are nearly proportional."""

from collections.abc import Iterator

import numpy as np

from optinfer._typing import Array

# A group takes the rows within an angle of its first. At the coarsest, it spans about one width of
# a Gaussian response. The angle then shrinks by this factor, this many times.
_COARSEST_ANGLE, _REFINEMENT, _GROUPINGS = 0.6, 0.65, 12
# Merging that leaves a larger share of the rows, or more groups, is not worth its search.
_MOST_LEFT, _MOST_GROUPS = 0.7, 1500
# The most entries that the search for one grouping may read, in about a second.
_MOST_READ = 4e9


def groupings(K: Array) -> Iterator[Array]:
    """Yield a group for each row of `K`, in ever finer groups of nearly proportional rows.

    Where a row has a background of its own, which one other row measures, those rows are grouped
    alike. The backgrounds of a group then act as one.
    """
    control, partner, private = _controls(K)
    main = np.setdiff1d(np.arange(len(K)), control)
    shapes = np.delete(K[main], private, axis=1)
    shapes /= np.linalg.norm(shapes, axis=0).clip(1e-300)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True).clip(1e-300)
    before, most = 0, min(_MOST_LEFT * len(main), _MOST_GROUPS, _MOST_READ / K.size)
    for angle in _COARSEST_ANGLE * _REFINEMENT ** np.arange(_GROUPINGS):
        found = _group(shapes, np.cos(angle), most)
        if found is None:
            return
        if (count := found.max() + 1) > before:
            groups, before = np.empty(len(K), dtype=int), count
            groups[main] = found
            groups[control] = count + groups[partner]
            yield groups


def _controls(K: Array) -> tuple[Array, Array, Array]:
    """Return rows that measure one parameter, the one other row that it enters, and its column."""
    entered = K != 0
    single = entered.sum(axis=1) == 1
    private = np.flatnonzero((entered.sum(axis=0) == 2) & (entered[single].sum(axis=0) == 1))
    own = entered[:, private].T
    return (own & single).argmax(axis=1), (own & ~single).argmax(axis=1), private


def _group(shapes: Array, cosine: float, most: float) -> Array | None:
    """Let the first row without a group start one, and so on. None if that makes over `most`."""
    groups, left = np.zeros(len(shapes), dtype=int), np.count_nonzero(shapes, axis=1) > 0
    for group in range(int(most)):
        first = left.argmax()
        members = first + np.flatnonzero(left[first:] & (shapes[first:] @ shapes[first] >= cosine))
        groups[members], left[members] = group, False
        if not left.any():
            return groups
    return None
