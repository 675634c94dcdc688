"""The rows that the regression is trained on."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse

from optinfer._typing import Array
from optinfer.kernels.arrays import label_repeats
from optinfer.operators._arrays import CACHED, blocks, directions, magnitude, shuffled
from optinfer.operators.alignment import INPUT, OUTPUT, Alignment
from optinfer.operators.holdout import N_HELD_OUT, Holdout
from optinfer.operators.twins import find_groups, joined, stretches, successions

#: Each pair enters in its best few poses, while the rows stay under this number.
MAX_POSED_ROWS = 4000
MAX_POSES = 8
SKETCH_WIDTH = 24
REPEAT_TOLERANCE = 1e-4


class Pairs:
    """The training pairs in their best poses. Row ``i * n_poses + j`` is pose j of pair i.

    Pairs whose inputs agree to about four digits are averaged: they would make the Gram matrix
    singular, and leave-one-out would predict each from its twin. `groups` numbers the distinct
    pairs that are held out together, and is None if each is held out alone.
    """

    def __init__(
        self, inputs: Array, outputs: Array, groups: Array | None, alignment: Alignment | None
    ) -> None:
        self._values, self._alignment = (inputs, outputs), alignment
        n_pairs = len(inputs)
        self.n_poses = 1
        if alignment is not None:
            self.n_poses = max(1, min(alignment.order, MAX_POSES, MAX_POSED_ROWS // n_pairs))
            self._poses = alignment.best_poses(inputs, self.n_poses)
        self.n_rows = n_pairs * self.n_poses
        sketch = _sketch(functools.partial(self.posed, INPUT), inputs)
        self.distinct, self._labels = label_repeats(np.rint(sketch[:, :4] / REPEAT_TOLERANCE))
        if len(self.distinct) < 3:
            raise ValueError(f"U must hold at least 3 different inputs; got {len(self.distinct)}")
        self.groups = _numbered(
            self._find_groups(sketch) if groups is None else groups[self.distinct]
        )

    def rows(self, side: int, rows: Array | slice) -> Array:
        """Return the inputs or outputs of the given rows. It may be a view: never write."""
        if self._alignment is None:
            return self._values[side][rows]
        rows = np.arange(self.n_rows)[rows]
        values = self._values[side][rows // self.n_poses]
        return self._alignment.move(values, self._poses.ravel()[rows], side)

    def posed(self, side: int, pairs: Array | slice) -> Array:
        """Return the inputs or outputs of the given pairs, each in its best pose."""
        if self.n_poses > 1:
            pairs = np.arange(0, self.n_rows, self.n_poses)[pairs]
        return self.rows(side, pairs)

    def mean_output(self, unit: float) -> Array:
        """Return the mean of the outputs in their best poses, divided by `unit`."""
        runs = blocks(len(self._labels), self._values[OUTPUT][0].size, size=CACHED)
        total = sum((self.posed(OUTPUT, run) / unit).sum(axis=0) for run in runs)
        return np.asarray(total / len(self._labels))

    def merge(self, rows: Array) -> Array:
        """Average the rows of pairs that share an input."""
        n_pairs = len(self._labels)
        if len(self.distinct) == n_pairs:
            return rows
        shares = 1 / np.bincount(self._labels)[self._labels]
        average = scipy.sparse.csr_array((shares, (self._labels, np.arange(n_pairs))))
        return np.asarray(average @ rows.reshape(n_pairs, -1)).reshape(-1, rows.shape[1])

    def held_out(self, n_inducing: int | None) -> Holdout:
        """Return merged rows to validate on. Without groups, inducing points come last."""
        if self.groups is not None:
            return Holdout.of_some_groups(self.groups, self.n_poses)
        rows = shuffled(len(self.distinct) * self.n_poses)[::-1]
        best_poses = rows[rows % self.n_poses == 0]
        if n_inducing is not None and n_inducing < len(rows):
            best_poses = best_poses[: max((len(rows) - n_inducing) // self.n_poses, 16)]
        batch = np.add.outer(best_poses[:N_HELD_OUT], np.arange(self.n_poses))
        return Holdout([batch], batch[:, 0])

    def _find_groups(self, sketch: Array) -> Array | None:
        inputs, rows = self._values[INPUT], self.distinct
        found = [find_groups(sketch[rows], inputs)]
        if self._alignment is not None:
            # Poses bring shifted twins together, but a change of pose parts successive snapshots.
            unposed = _sketch(inputs.__getitem__, inputs)
            found.append(find_groups(unposed[rows], inputs))
        if (paths := successions(*self._values)) is not None:
            # These are certain, so other signs count only if they join whole trajectories.
            coarser = [g for g in found if g is not None and g.max() <= paths.max() / 2]
            found = [paths[rows], *coarser]
        groups = None
        for other in (other for other in found if other is not None):
            both = other if groups is None else joined(groups, other)
            groups = both if groups is None or both.max() >= 2 else groups
        return groups


def _numbered(groups: Array | None) -> Array | None:
    """Return groups numbered from zero; None if each has one pair; stretches if there is one."""
    if groups is None:
        return None
    labels, numbers = np.unique(groups, return_inverse=True)
    if len(labels) == len(groups):
        return None
    return numbers if len(labels) > 1 else stretches(len(groups))


def _sketch(take: Callable[[Any], Array], inputs: Array) -> Array:
    """Return random projections of the inputs that `take` makes, free of their units."""
    n_pairs, width = len(inputs), inputs[0].size
    sample = take(shuffled(n_pairs)[:64]).reshape(-1, width)
    # A column's unit is its typical step from the first row, which outliers do not inflate.
    steps = np.abs(sample - sample[0]).T.copy()
    steps.sort()
    middle = (len(sample) + (steps == 0).sum(axis=1)) // 2
    units = steps[np.arange(width), np.minimum(middle, len(sample) - 1)]
    if not units.all():
        ranges = np.ptp(inputs, axis=0).ravel()
        units = np.select([units > 0, ranges > 0], [units, ranges], magnitude(sample))
    axes = directions(width, SKETCH_WIDTH) / (math.sqrt(width) * units[:, None])
    sketch = np.empty((n_pairs, SKETCH_WIDTH))
    for block in blocks(n_pairs, width, size=CACHED):
        sketch[block] = (take(block).reshape(-1, width) - sample[0]) @ axes
    return sketch
