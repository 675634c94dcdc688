"""Which rows are left out together when a fit is validated."""

from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.operators._arrays import shuffled

#: The most pairs whose held-out errors are kept.
N_HELD_OUT = 256
#: Groups are held out until they have this many rows, but never fewer groups than the minimum.
_MAX_ROWS, _MIN_GROUPS = 4000, 20


class Holdout(NamedTuple):
    """Each of the `batches` has a row of row numbers for each group of one size.

    `rows` are those among them whose errors are wanted.
    """

    batches: list[Array]
    rows: Array

    @classmethod
    def of_groups(cls, groups: Array) -> "Holdout":
        """Leave out every group in turn, and pick all rows."""
        rows = np.arange(len(groups))
        return cls(_batches(rows, groups), rows)

    @classmethod
    def of_some_groups(cls, groups: Array, n_poses: int) -> "Holdout":
        """Leave out a fair sample of the groups, and pick some pairs in their best pose."""
        sizes = np.bincount(groups)
        order = shuffled(len(sizes))[:N_HELD_OUT]
        count = max(np.searchsorted(np.cumsum(sizes[order]) * n_poses, _MAX_ROWS), _MIN_GROUPS)
        labels = np.repeat(groups, n_poses)
        rows = np.flatnonzero(np.isin(labels, order[:count]))
        batches = _batches(rows, labels[rows])
        held = np.concatenate(batches, axis=None)
        best = held[held % n_poses == 0]
        picks = np.linspace(0, len(best) - 1, min(len(best), N_HELD_OUT), dtype=int)
        return cls(batches, best[picks])

    def moved_last(self, n_rows: int) -> tuple[Array, "Holdout"]:
        """Return an order of all rows that ends with these, and this holdout in that order.

        The held-out errors of an exact fit cost the least for the last rows of its factor.
        """
        held = np.concatenate(self.batches, axis=None)
        order = np.concatenate([np.delete(np.arange(n_rows), held), held])
        places = np.argsort(order)
        return order, Holdout([places[batch] for batch in self.batches], places[self.rows])

    @property
    def n_groups(self) -> int:
        return sum(map(len, self.batches))


def _batches(rows: Array, groups: Array) -> list[Array]:
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [rows[order[sizes == size]].reshape(-1, size) for size in np.unique(sizes)]
