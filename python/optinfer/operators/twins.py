"""Finds inputs that belong together, as the snapshots of one trajectory do.

A pair that is held out while its near twin stays in is predicted too well. All distances here are
between short sketches of the inputs.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from optinfer._typing import Array
from optinfer.operators._arrays import directions, row_norms, shuffled

#: One long trajectory is held out in this many stretches.
N_STRETCHES = 8
_MIN_ROWS = 12
_N_PROBES = 24
_N_NEIGHBOURS = 8
#: Neighbours are linked if they are within one of these multiples of their nearest distances.
_REACHES = (1.5, 2.2, 3.3, 5.0, 10.0, 30.0)
#: Groups that are less apart than this, as the lines of a grid are, make no difference.
_LEAST_SEPARATION = 0.2
#: Groups this far apart are not the fragments of larger ones.
_CLEAR_SEPARATION = 2.5
#: Points whose dimension has an inverse above this lie along a curve.
_CURVE = 0.5


def find_groups(sketch: Array, inputs: Array) -> Array | None:
    """Return a group number for each row, or None if the rows look independent."""
    if (n := len(sketch)) < _MIN_ROWS:
        return None
    probes = shuffled(n)[:_N_PROBES]
    squares = _squares_to_others(sketch, probes)
    ordered = np.sort(squares, axis=1)[:, : max(n // 8, 8)]
    close = (squares[:, None] == ordered[:, :2, None]).argmax(axis=2)
    ordered = np.maximum(ordered, 1e-100)
    in_order = np.count_nonzero(np.abs(close[:, 0] - probes) <= 2) / len(probes)
    if in_order > 0.5 + 3 / n and not _is_sorted(inputs):
        runs = _runs(sketch)
        if _separation(sketch)(runs) < _LEAST_SEPARATION:
            return None
        # Two runs may yet be twins, so their first rows are judged again.
        firsts = np.unique(runs, return_index=True)[1]
        alike = _clusters(sketch[firsts]) if len(firsts) >= _MIN_ROWS else None
        return runs if alike is None else alike[runs]
    # The search is costly. It is worth while if rows are evenly spaced, if the distances to their
    # neighbours have a gap, or if these grow as they do along a curve.
    gaps = (ordered[:, 1:] / ordered[:, :-1]).max(axis=1)
    signs = _lie_between(sketch, probes, close), gaps > 3, ordered[:, 7] > 7 * ordered[:, 1]
    return _clusters(sketch) if max(map(np.count_nonzero, signs)) > 0.2 * len(probes) else None


def successions(inputs: Array, outputs: Array) -> Array | None:
    """Return the trajectories, if many outputs are the very inputs of other pairs."""
    if inputs.shape != outputs.shape:
        return None
    n = len(inputs)
    before, after = inputs.reshape(n, -1), outputs.reshape(n, -1)
    # One column is usually enough to rule that out.
    column = shuffled(before.shape[1])[0]
    if set(before[:, column].tolist()).isdisjoint(after[:, column].tolist()):
        return None
    # A weighted sum finds the candidates, which are then compared in full. The BLAS would round
    # equal rows differently, by their places.
    weights = directions(before.shape[1], 1)[:, 0]
    keys, wanted = (np.einsum("ij,j->i", rows, weights).tolist() for rows in (before, after))
    row_of = dict(zip(reversed(keys), reversed(range(n)), strict=True))
    candidates = ((k, row_of.get(key, k)) for k, key in enumerate(wanted))
    steps = [(k, j) for k, j in candidates if j != k and np.array_equal(after[k], before[j])]
    if len(steps) < n / 3:
        return None
    rows, following = np.transpose(steps)
    labels = _components(rows, following, n)
    if labels.max() > 0:
        return labels
    # One trajectory, perhaps shuffled, is cut in its own order.
    links = coo_array((np.ones(len(rows)), (rows, following)), shape=(n, n))
    start = np.bincount(following, minlength=n).argmin()
    return np.asarray(stretches(n)[np.argsort(breadth_first_order(links, start, False)[0])])


def joined(first: Array, second: Array) -> Array:
    """Return the groups of rows that either of two numberings links."""
    size = first.max() + second.max() + 2
    return np.asarray(_components(first, first.max() + 1 + second, size)[first])


def stretches(n_rows: int) -> Array:
    return np.arange(n_rows) * min(N_STRETCHES, n_rows) // n_rows


def _components(rows: Array, columns: Array, size: int) -> Array:
    links = coo_array((np.ones(len(rows)), (rows, columns)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1])


def _squares_to_others(sketch: Array, rows: Array) -> Array:
    squares: Array = cdist(sketch[rows], sketch, "sqeuclidean")
    squares[np.arange(len(rows)), rows] = np.inf
    return squares


def _is_sorted(inputs: Array) -> bool:
    """Return whether some input value only rises or falls, as in the sweep of a parameter."""
    rows = inputs.reshape(len(inputs), -1)
    for stride in (max(len(rows) // 8, 1), 1):
        steps = np.diff(rows[::stride], axis=0)
        columns = (steps > 0).all(axis=0) | (steps < 0).all(axis=0)
        if not columns.any():
            return False
        rows = rows[:, columns]
    return True


def _lie_between(sketch: Array, rows: Array, neighbours: Array) -> Array:
    """Return whether each row lies about midway between its two nearest neighbours."""
    arms = sketch[neighbours[:, :2]] - sketch[rows, None]
    (near, inner), (_, far) = (arms @ arms.swapaxes(1, 2)).transpose(1, 2, 0)
    return np.asarray((far < 1.5**2 * near) & (inner < -0.4 * np.sqrt(near) * np.sqrt(far)))


def _runs(sketch: Array) -> Array:
    """Split rows that follow one another where a step is long, both for its place and overall."""
    steps = row_norms(np.diff(sketch, axis=0))
    beside = np.pad(steps, 1, mode="reflect")
    usual = np.median(row_norms(sketch - sketch[shuffled(len(sketch))]))
    jumps = (steps > 1.5 * np.maximum(beside[:-2], beside[2:])) & (steps > 0.3 * usual)
    return np.asarray(np.cumsum(np.append(False, jumps)))


def _clusters(sketch: Array) -> Array | None:
    """Return the chains and clumps of neighbours, if they are further apart than chance allows."""
    distances, neighbours = KDTree(sketch).query(sketch, range(2, _N_NEIGHBOURS + 2), eps=0.1)
    nearest, n = distances[:, 0], len(sketch)
    best, record, separation = None, _LEAST_SEPARATION, _separation(sketch)
    # Evenly spaced snapshots give themselves away even if the steps are long.
    if len(inner := np.flatnonzero(_lie_between(sketch, np.arange(n), neighbours))) > 0.4 * n:
        labels = _components(np.repeat(inner, 2), neighbours[inner, :2].ravel(), n)
        if np.bincount(labels).max() <= 0.6 * n and separation(labels) > record:
            best, record = labels, separation(labels)
    are_curves = _inverse_dimension(sketch) > _CURVE
    # Where only some rows have twins, the others set the distance below which rows are linked.
    local = np.minimum(nearest[:, None], nearest[neighbours])
    for limits in (np.quantile(nearest, 0.9) / 4, *(reach * local for reach in _REACHES)):
        rows, ranks = np.nonzero(distances <= limits)
        labels = _components(rows, neighbours[rows, ranks], n)
        sizes = np.bincount(labels)
        if best is not None and record > _CLEAR_SEPARATION and labels.max() == best.max():
            break
        # A few large clumps are regimes, from which new inputs will come too.
        if len(sizes) < (3 if are_curves else 8) or sizes.max() > 0.6 * n:
            break
        # In D dimensions, leaving out any k neighbours moves the nearest k^(1/D) times as far.
        # Random points on one curve have wide gaps besides.
        power = _inverse_dimension(sketch[np.unique(labels, return_index=True)[1]])
        by_chance = 1.3 * power * np.mean(np.log(sizes[labels])) + (3 if power > _CURVE else 0.25)
        to_beat = record if best is None else record + _LEAST_SEPARATION
        if (gained := separation(labels)) > max(by_chance, to_beat):
            best, record = labels, gained
    return best


def _separation(sketch: Array) -> Callable[[Array], float]:
    """Return a measure of groups: the mean log of how much further the nearest row is outside."""
    probes = shuffled(len(sketch))[:200]
    squares = np.maximum(_squares_to_others(sketch, probes), 1e-300)

    def measure(labels: Array) -> float:
        outside = np.where(labels[probes, None] == labels, np.inf, squares).min(axis=1)
        return float(np.mean(np.log(outside) - np.log(squares.min(axis=1))) / 2)

    return measure


def _inverse_dimension(points: Array) -> float:
    """Return one over the dimension, from how the distances to the nearest few points grow."""
    squares = np.sort(_squares_to_others(points, shuffled(len(points))[:100]), axis=1)
    logs = np.log(np.maximum(squares[:, : min(6, len(points) - 1)], 1e-300)) / 2
    return float(np.mean(logs[:, -1:] - logs[:, :-1]))
