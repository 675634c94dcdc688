"""A mean whose response was estimated, cell by cell."""

from dataclasses import dataclass

import numpy as np

from optinfer._typing import Array
from optinfer.models.means.base import Mean

#: The column of a background's cells, whose parameter is fixed at one.
BACKGROUND = -1


@dataclass(frozen=True, eq=False)
class Cells:
    """The places (c,) of the estimated cells, and their standard deviations."""

    rows: Array
    columns: Array
    errors: Array

    def __len__(self) -> int:
        return len(self.rows)


class CellMean(Mean):
    """The `nominal` mean, followed by the error that each cell gives to the mean of its bin."""

    def __init__(self, nominal: Mean, cells: Cells) -> None:
        self.nominal, self.cells, self.size = nominal, cells, nominal.size + len(cells)
        self.inner = [(nominal, slice(None))]

    def __call__(self, x: Array) -> Array:
        padded = np.column_stack([x, np.ones(len(x))])
        return np.hstack([self.nominal(x), padded[:, self.cells.columns] * self.cells.errors])

    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        m, cells, slopes = self.nominal.size, self.cells, np.zeros((*x.shape, self.size))
        slopes[..., :m] = self.nominal.slopes(x, values[:, :m], lengths)
        own = np.flatnonzero(cells.columns != BACKGROUND)
        slopes[:, cells.columns[own], m + own] = cells.errors[own]
        return slopes

    def bin_slopes(self, x: Array, distances: Array) -> Array:
        """Return the bins' slopes (p, m) when the cells lie so many errors from nominal."""
        slopes = self.nominal.slopes(x[None], self.nominal(x[None]), x[None])[0]
        padded = np.vstack([slopes, np.zeros(self.nominal.size)])
        padded[self.cells.columns, self.cells.rows] += self.cells.errors * distances
        return padded[:-1]
