"""The rows that the regression is trained on."""

import math

import numpy as np
import scipy.sparse

from optinfer._typing import Array
from optinfer.kernels.arrays import label_repeats
from optinfer.operators._arrays import CACHED, blocks, directions, magnitude, shuffled
from optinfer.operators.alignment import INPUT, OUTPUT, Alignment

#: Each pair enters in its best few poses, while the rows stay under this number.
MAX_POSED_ROWS = 4000
MAX_POSES = 8
N_HELD_OUT = 256
REPEAT_TOLERANCE = 1e-4


class Pairs:
    """The training pairs in their best poses. Row ``i * n_poses + j`` is pose j of pair i.

    Pairs whose inputs agree to about four digits are averaged: they would make the Gram matrix
    singular, and leave-one-out would predict each from its twin.
    """

    def __init__(self, inputs: Array, outputs: Array, alignment: Alignment | None) -> None:
        self._values, self._alignment = (inputs, outputs), alignment
        n_pairs = len(inputs)
        self.n_poses = 1
        if alignment is not None:
            self.n_poses = max(1, min(alignment.order, MAX_POSES, MAX_POSED_ROWS // n_pairs))
            self._poses = alignment.best_poses(inputs, self.n_poses)
        self.n_rows = n_pairs * self.n_poses
        self.distinct, self._labels = label_repeats(self._cells())
        if len(self.distinct) < 3:
            raise ValueError(f"U must hold at least 3 different inputs; got {len(self.distinct)}")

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

    def held_out(self, n_inducing: int | None) -> Array:
        """Return the merged rows of some pairs to validate on. Inducing points come last."""
        rows = shuffled(len(self.distinct) * self.n_poses)[::-1]
        best_poses = rows[rows % self.n_poses == 0]
        if n_inducing is not None and n_inducing < len(rows):
            best_poses = best_poses[: max((len(rows) - n_inducing) // self.n_poses, 16)]
        return self._rows_of(best_poses[:N_HELD_OUT] // self.n_poses)

    def _rows_of(self, pairs: Array) -> Array:
        return np.asarray(np.add.outer(pairs * self.n_poses, np.arange(self.n_poses)))

    def _cells(self) -> Array:
        """Return the cells of a fine lattice in which random projections of the inputs fall."""
        n_pairs, width = len(self._values[INPUT]), self._values[INPUT][0].size
        sample = self.posed(INPUT, shuffled(n_pairs)[:64]).reshape(-1, width)
        # A column's unit is its typical step from the first row, which outliers do not inflate.
        steps = np.sort(np.abs(sample - sample[0]), axis=0)
        middle = (len(steps) + np.count_nonzero(steps == 0, axis=0)) // 2
        units = steps[np.minimum(middle, len(steps) - 1), np.arange(width)]
        if not units.all():
            ranges = np.ptp(self._values[INPUT], axis=0).ravel()
            units = np.select([units > 0, ranges > 0], [units, ranges], magnitude(sample))
        lattice = directions(width, 4) / (math.sqrt(width) * REPEAT_TOLERANCE)
        cells = np.empty((n_pairs, 4))
        for block in blocks(n_pairs, width, size=CACHED):
            steps = self.posed(INPUT, block).reshape(-1, width) - sample[0]
            steps /= units
            cells[block] = np.rint(steps @ lattice)
        return cells
