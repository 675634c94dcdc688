"""A discovered function at the rows of another table."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.discovery.fits import Fit
from optinfer.graphs.discovery.order import Order, default_time
from optinfer.graphs.discovery.samples import Layout, Samples
from optinfer.graphs.discovery.variables import Column
from optinfer.graphs.table import Name, count_rows, named_columns, select


class ColumnFunction:
    """One column as a function of others, in the units of the table."""

    def __init__(self, table: Samples, target: int, fit: Fit) -> None:
        self.inputs = {table.columns[j]: table.units[j] for j in fit.columns}
        self.output, self.units = table.columns[target], table.units[target]
        self.standardised = fit.function()

    def __call__(self, values: dict[Column, Array], n_rows: int) -> Array:
        if not (self.inputs and n_rows):
            return self.units.restore(np.zeros(n_rows))
        x = np.array([units.standardise(values[column]) for column, units in self.inputs.items()])
        gaps = np.isnan(x).any(axis=0)
        x[:, gaps] = 0
        return np.where(gaps, np.nan, self.units.restore(self.standardised(x.T)))


@dataclass(frozen=True, eq=False)
class FittedFunction:
    """A function of named columns, in the units of the table. Call it with a table of new rows."""

    inputs: tuple[Name, ...]
    #: One for a number, and one for each indicator of a category.
    _parts: tuple[ColumnFunction, ...] = field(repr=False)
    _layout: Layout = field(repr=False)

    def __call__(self, table: Any) -> Array:
        cells, names = named_columns(table), self._layout.names
        columns = {column: None for part in self._parts for column in part.inputs}
        if tuple(cells) == tuple(range(len(names))) and any(c.source not in cells for c in columns):
            cells = dict(zip(names, cells.values(), strict=True))
        needed = [c.variable if c.variable in cells else c.source for c in columns]
        n_rows = count_rows(select(cells, needed) or cells)
        values = {c: c.read(cells[name]) for c, name in zip(columns, needed, strict=True)}
        if lagged := [column for column in columns if column.variable not in cells]:
            order = self._order(table, cells, n_rows)
            values |= {column: order.lagged(values[column], column.lag) for column in lagged}
        results = np.array([part(values, n_rows) for part in self._parts])
        if not (levels := self._parts[0].output.levels):
            return np.asarray(results[0])
        shares = np.vstack([1 - results, results]) if len(levels) == 2 else results
        chosen = np.where(np.isnan(shares).any(axis=0), len(levels), shares.argmax(axis=0))
        return np.array([*levels, None], dtype=object)[chosen]

    def _order(self, table: Any, cells: dict[Name, Any], n_rows: int) -> Order:
        """Order the rows by the columns that ordered the first table, where they are present."""
        time = cells.get(self._layout.time, default_time(table, {}))
        return Order.of(n_rows, cells.get(self._layout.groups), time)
