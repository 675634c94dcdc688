"""Rows that record the same sample again, exactly or nearly. They are one row of evidence."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from optinfer._typing import Array
from optinfer.graphs.table import MIN_ROWS
from optinfer.kernels.arrays import label_repeats

#: A column tells the distinct rows apart if it has this many values for each of them.
_DISTINCT = 0.8
#: Near repeats are this many times closer to one another than to any other row.
_ISOLATION = 3.0
_N_PROBES = 12


def distinct_rows(values: Array) -> Array:
    """Return the rows that are left without repeats. `values` has a standardised column a row."""
    rows = without_exact_repeats(values)
    near = _without_near_repeats(values if len(rows) == values.shape[1] else values[:, rows])
    return np.asarray(rows[near])


def without_exact_repeats(values: Array) -> Array:
    """Drop the repeats, unless they may be chance meetings of columns with few values."""
    everything = np.arange(values.shape[1])
    if np.diff(np.sort(values[0])).all():
        return everything
    firsts, labels = label_repeats(values.T)
    if (count := len(firsts)) == len(everything):
        return everything
    distinct = values[:, firsts]
    telling = sum(len(np.unique(column)) >= _DISTINCT * count for column in distinct)
    if count < MIN_ROWS:
        # So few rows are more often the levels of an experiment.
        return firsts if telling >= 3 and count >= 5 else everything
    if telling:
        return firsts
    # Chance would also make rows that agree in all columns but one.
    others = (np.delete(distinct, j, axis=0).T for j in range(len(values)))
    if all(len(label_repeats(rest)[0]) >= _DISTINCT * count for rest in others):
        return firsts
    # Nor does it make every count a multiple of one number.
    return np.sort(np.argsort(labels, kind="stable")[:: np.gcd.reduce(np.bincount(labels))])


def _without_near_repeats(values: Array) -> Array:
    """Keep one row of each tight cluster, if most rows lie in one of many."""
    n = values.shape[1]
    everything, points = np.arange(n), values.T
    if (largest := n // 10) < 3:
        return everything
    probes, norms = np.arange(_N_PROBES) * n // _N_PROBES, np.einsum("ij,ij->j", values, values)
    squares = (-2 * points[probes]) @ values
    squares += norms
    squares.partition(largest)
    squares = np.sort(squares[:, : largest + 1])[:, 1:] + norms[probes, None]
    # Equal rows that are still here met by chance.
    with np.errstate(divide="ignore", invalid="ignore"):
        jumps = np.where(squares[:, :-1] > 1e-12, squares[:, 1:] / squares[:, :-1], 0)
    edges = jumps.argmax(axis=1)
    isolated = np.flatnonzero(jumps.max(axis=1) > _ISOLATION**2)
    if len(isolated) < 0.7 * _N_PROBES:
        return everything
    from scipy.spatial import KDTree

    inside, outside = (np.median(squares[isolated, edges[isolated] + k]) for k in (0, 1))
    radius, tree = min((inside * outside) ** 0.25, 3 * inside**0.5), KDTree(points)
    neighbours = tree.query(points, 9, distance_upper_bound=radius)[1]
    rows, ranks = np.nonzero(neighbours < n)
    links = coo_array((np.ones(len(rows)), (rows, neighbours[rows, ranks])), shape=(n, n))
    count, labels = connected_components(links, directed=False)
    if not MIN_ROWS <= count <= 0.75 * n:
        return everything
    return np.sort(np.unique(labels, return_index=True)[1])
