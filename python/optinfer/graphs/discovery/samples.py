"""A user's table, made ready for the search: numeric, in order, lagged and without repeats."""

import functools
import numbers
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from optinfer._checks import as_count
from optinfer._display import listed
from optinfer._typing import Array
from optinfer.graphs.discovery.order import Order, default_time, take_vector
from optinfer.graphs.discovery.repeats import distinct_rows
from optinfer.graphs.discovery.variables import Column, Lag, Units, columns_of
from optinfer.graphs.table import (
    MIN_ROWS,
    Name,
    as_names,
    check_size,
    count_rows,
    is_constant,
    named_columns,
    refuse_constants,
    row_labels,
)


class Layout(NamedTuple):
    """What a later table is read by: all names of the first, and which ordered its rows."""

    names: tuple[Name, ...]
    groups: Name | None
    time: Name | None


@dataclass(eq=False)
class Samples:
    """The columns, each a row of `raw` in the user's units and of `values` in standard ones.

    A gap is NaN in `raw`, and holds a guess in `values`. There a constant column is zero, and the
    others have mean zero and variance one.
    """

    columns: list[Column]
    raw: Array
    order: Order
    ranks: bool
    layout: Layout
    n_repeats: int = 0

    def __post_init__(self) -> None:
        self.n_rows: int = self.raw.shape[1]
        self.known, self.varies = ~np.isnan(self.raw), ~is_constant(self.raw)

    @functools.cached_property
    def units(self) -> dict[int, Units]:
        present = np.flatnonzero(self.known.any(axis=1)).tolist()
        return {j: Units(self.raw[j][self.known[j]], self.ranks) for j in present}

    @functools.cached_property
    def values(self) -> Array:
        values = np.zeros(self.raw.shape)
        for j in np.flatnonzero(self.varies).tolist():
            row = values[j]
            row[:] = self.units[j].standardise(self.raw[j])
            if not self.known[j].all():
                _fill(row, ~self.known[j])
            # A large offset leaves rounding in the mean, and fits rely on exact moments.
            row -= row.mean()
            row /= row.std()
        return values

    def take(self, rows: Array) -> "Samples":
        """Return the rows of a mask, standardised among themselves."""
        if rows.all():
            return self
        return replace(self, raw=np.compress(rows, self.raw, axis=1), order=self.order.take(rows))

    def variables(self, columns: Sequence[int]) -> tuple[Name, ...]:
        """Return the variables to which these columns belong, each once."""
        return tuple(dict.fromkeys(self.columns[j].variable for j in columns))

    @functools.cached_property
    def positions(self) -> dict[Name, list[int]]:
        """The columns of each variable. Lags come last."""
        positions: dict[Name, list[int]] = {}
        for j, column in enumerate(self.columns):
            positions.setdefault(column.variable, []).append(j)
        return positions

    def indices(self, argument: str, names: Any, *, with_lags: bool = False) -> list[int]:
        """Return the columns of the variables that an argument names, and perhaps of their lags."""
        given = [names] if isinstance(names, Lag) else as_names(argument, names)
        for name in given:
            if not isinstance(name, Hashable) or name not in self.positions:
                known = listed(self.positions)
                raise ValueError(f"{argument} names {name!r}, but the columns are {known}")
        found = [j for name in given for j in self.positions[name]]
        if with_lags and self.columns[-1].lag:
            found += [j for j, column in enumerate(self.columns) if column.source in given]
        return found


def read_samples(
    table: Any, groups: Any, time: Any, lags: Any, independent: bool, ranks: bool
) -> Samples:
    """Return the samples that these arguments of `discover` describe."""
    cells, labels = named_columns(table), row_labels(table, groups, time)
    names, n_rows = tuple(cells), count_rows(cells)
    time = default_time(table, cells) if time is None else time
    keys = (x if isinstance(x, Hashable) and x in names else None for x in (groups, time))
    layout = Layout(names, *keys)
    groups = take_vector("groups", groups, cells, labels)
    order = Order.of(n_rows, groups, take_vector("time", time, cells, labels))
    check_size(list(cells), n_rows)
    present = [column for name in cells for column in columns_of(name, cells[name])]
    values = [column.read(cells[column.source]) for column in present]
    steps = _as_lags(lags, n_rows)
    columns = present + [column._replace(lag=k) for k in steps for column in present]
    raw = np.array(values + [order.lagged(row, k) for k in steps for row in values])
    raw = raw if order.may_be_sorted else raw.take(order.rows, axis=1)
    _check_columns(columns, raw, len(present))
    if independent:
        # Rows depend only on those of their own group.
        return Samples(columns, raw, replace(order, groups=np.arange(n_rows)), ranks, layout)
    return _without_repeats(Samples(columns, raw, order, ranks, layout), len(present))


def _without_repeats(samples: Samples, n_present: int) -> Samples:
    rows = distinct_rows(samples.values[:n_present])
    if (n_repeats := samples.n_rows - len(rows)) == 0:
        return samples
    if len(rows) < MIN_ROWS:
        raise ValueError(
            f"too few rows: the table repeats {len(rows)} rows, and at least {MIN_ROWS} are "
            "needed. If equal rows are separate samples, set independent=True"
        )
    order = samples.order.take(rows)
    if not order.is_timed:
        order = replace(order, times=samples.order.times[: len(rows)])
    return replace(samples, raw=samples.raw.take(rows, axis=1), order=order, n_repeats=n_repeats)


def _as_lags(lags: Any, n_rows: int) -> list[int]:
    if isinstance(lags, Iterable) and not isinstance(lags, str | numbers.Integral):
        steps: Any = sorted({as_count("lags", k) for k in lags})
    else:
        steps = range(1, as_count("lags", lags, minimum=0) + 1)
    if steps and steps[-1] > n_rows - MIN_ROWS:
        raise ValueError(f"a lag of {steps[-1]} leaves fewer than {MIN_ROWS} of the {n_rows} rows")
    return list(steps)


def _check_columns(columns: list[Column], values: Array, present: int) -> None:
    for column, count in zip(columns, (~np.isnan(values)).sum(axis=1), strict=True):
        if count < MIN_ROWS:
            hint = "; lags need evenly spaced times" if column.lag else ""
            raise ValueError(
                f"too few rows: column {column.variable!r} has {count} values, and at least "
                f"{MIN_ROWS} are needed{hint}"
            )
    refuse_constants([column.variable for column in columns], values[:present])


def _fill(x: Array, gaps: Array) -> None:
    """Put the mean in the gaps of a standardised column, or interpolate if neighbours are alike."""
    known = x[~gaps]
    is_slow = np.mean(known[1:] * known[:-1]) > 0.5
    x[gaps] = np.interp(np.flatnonzero(gaps), np.flatnonzero(~gaps), known) if is_slow else 0
