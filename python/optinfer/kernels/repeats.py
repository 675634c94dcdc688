"""Finds repeated points."""

import numpy as np

from optinfer._typing import Array


def label_repeats(points: Array) -> tuple[Array, Array]:
    """Return the rows where a point first occurs, ascending, and each row's place among those."""
    # Sorting rows is slow and repeats are rare, so one number for each row is tried first.
    with np.errstate(over="ignore", invalid="ignore"):
        keys = np.sort(sum(column * (k + np.pi) ** -0.5 for k, column in enumerate(points.T)))
    if (keys[1:] > keys[:-1]).all():
        return np.arange(len(points)), np.arange(len(points))
    _, firsts, labels = np.unique(points, axis=0, return_index=True, return_inverse=True)
    return np.sort(firsts), firsts.argsort().argsort()[labels.ravel()]
