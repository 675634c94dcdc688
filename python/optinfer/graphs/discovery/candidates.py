"""Which columns may be the ancestors of which, and which come only together."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.discovery.problem import Bundle, Bundles, Workspace
from optinfer.graphs.discovery.samples import Samples
from optinfer.graphs.table import Name, as_names


def read_clusters(data: Samples, clusters: Iterable[Iterable[Name]]) -> list[Bundle]:
    """Return the user's clusters, and the indicators of each category."""
    partition = []
    for cluster in clusters:
        if isinstance(cluster, str) or not isinstance(cluster, Iterable):
            raise TypeError(f"clusters must be a list of lists of names; got {cluster!r} in it")
        partition.append(tuple(sorted(set(data.indices("clusters", cluster)))))
    counts = np.bincount([j for cluster in partition for j in cluster], minlength=1)
    if counts.max() > 1:
        name = data.columns[counts.argmax()].variable
        raise ValueError(f"clusters must not overlap; {name!r} is in several")
    return partition + [tuple(columns) for columns in data.positions.values() if len(columns) > 1]


def possible_edges(
    data: Samples, candidates: Any, allowed: Any, forbidden: Any, clusters: list[Bundle]
) -> Array:
    """Return the matrix whose entry (i, j) says whether column i may be an ancestor of j."""

    def listed(argument: str, edges: Any) -> Array:
        matrix = np.zeros((len(data.columns),) * 2, dtype=bool)
        for pair in as_names(argument, edges):
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise TypeError(f"{argument} must list pairs (ancestor, target); got {pair!r}")
            sources = data.indices(argument, pair[:1], with_lags=True)
            matrix[np.ix_(sources, data.indices(argument, pair[1:]))] = True
        return matrix

    possible = ~listed("forbidden", forbidden)
    np.fill_diagonal(possible, False)
    if allowed is not None:
        possible &= listed("allowed", allowed)
    if candidates is not None:
        named = data.indices("candidates", candidates, with_lags=True)
        possible[~np.isin(range(len(possible)), named)] = False
    for cluster in clusters:
        possible[np.ix_(cluster, cluster)] = False
    return possible


def bundles_for(
    target: int, possible: Array, clusters: list[Bundle], workspace: Workspace
) -> Bundles:
    """Return the possible ancestors, with those of one cluster, and copies, joined."""
    possible = possible & workspace.table.varies & workspace.table.varies[target]
    if copies := tuple(j for j in workspace.copies_of.get(target, ()) if possible[j]):
        return (copies,)
    labels = np.arange(len(possible))
    for bundle in (*clusters, *workspace.copies):
        if members := [j for j in bundle if possible[j]]:
            labels[np.isin(labels, labels[members])] = labels[members].min()
    joined: dict[int, list[int]] = {}
    for j in np.flatnonzero(possible).tolist():
        joined.setdefault(labels[j], []).append(j)
    return tuple(map(tuple, joined.values()))
