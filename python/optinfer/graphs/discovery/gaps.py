"""Chooses the rows on which each target's relation is sought, in a table with gaps."""

from collections.abc import Callable
from typing import TypeAlias

from optinfer._typing import Array
from optinfer.graphs.discovery.problem import Workspace
from optinfer.graphs.discovery.results import Relation
from optinfer.graphs.discovery.samples import Samples
from optinfer.graphs.table import MIN_ROWS

_MAX_ROUNDS = 4

#: Searches for the ancestors of a target, among a mask of columns.
Search: TypeAlias = Callable[[Workspace, int, Array], Relation]


def search_around_gaps(search: Search, data: Samples, target: int, possible: Array) -> Relation:
    """Return a relation that was found and tested on rows where all its variables are known.

    A gap in another candidate holds a guess, which is enough to draw attention to it. The search
    is then repeated on the rows that have it.
    """
    known, rows, possible = data.known, data.known[target], possible.copy()
    for _ in range(_MAX_ROUNDS):
        found = search(Workspace(data.take(rows)), target, possible)
        wanted, columns = known[target].copy(), data.indices("ancestors", found.activations)
        # The best known come first, in case too few rows have them all.
        for j in sorted(columns, key=lambda j: -known[j].sum()):
            if (wanted & known[j]).sum() >= MIN_ROWS:
                wanted &= known[j]
            else:
                possible[j] = False
        if possible[columns].all() and (wanted == rows).all():
            return found
        rows = wanted
    return search(Workspace(data.take(rows)), target, possible & known[:, rows].all(axis=1))
