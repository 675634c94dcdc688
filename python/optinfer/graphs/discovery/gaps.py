"""Chooses the rows on which each target's relation is sought, in a table with gaps."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.discovery.results import Relation
from optinfer.graphs.discovery.samples import Samples
from optinfer.graphs.table import MIN_ROWS

#: If this share of the rows is complete, all targets use those, and share their work.
_NEARLY_ALL = 0.9
_MAX_ROUNDS = 4

#: Searches on a mask of rows, among a mask of columns.
Search: TypeAlias = Callable[[Array, Array], Relation]


def common_rows(known: Array) -> Array | None:
    """Return the complete rows, if they are enough for every target."""
    complete = np.asarray(known.all(axis=0))
    return complete if complete.sum() >= max(_NEARLY_ALL * len(complete), MIN_ROWS) else None


def search_around_gaps(search: Search, data: Samples, target: int, possible: Array) -> Relation:
    """Return a relation that was found and tested on rows where all its variables are known.

    A gap in another candidate holds a guess, which is enough to draw attention to it. The search
    is then repeated on the rows that have it.
    """
    known, rows, possible = data.known, data.known[target], possible.copy()
    for _ in range(_MAX_ROUNDS):
        found = search(rows, possible)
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
    return search(rows, possible & known[:, rows].all(axis=1))
