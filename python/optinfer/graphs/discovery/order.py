"""The order of a table's rows: by group, and by time within a group."""

import datetime
import functools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optinfer._display import listed
from optinfer._labels import Labels, aligned
from optinfer._typing import Array
from optinfer.graphs.table import Name, as_numbers, find_gaps

#: Rows further apart than this many typical intervals have a missing time between them.
_MAX_INTERVAL = 1.5


@dataclass(frozen=True, eq=False)
class Order:
    """The rows of the table in order, and the group and the time of each of those."""

    rows: Array
    #: Numbers, in rising order.
    groups: Array
    #: Unless `is_timed`, these only count the rows.
    times: Array
    is_timed: bool
    #: Whether the order may come from sorting, as neither groups nor time were given.
    may_be_sorted: bool

    @classmethod
    def of(cls, n_rows: int, groups: Any, time: Any) -> "Order":
        """Return the order that vectors of groups and of times give. Either may be None."""
        for argument, cells in (("groups", groups), ("time", time)):
            if cells is not None and np.shape(cells) != (n_rows,):
                raise ValueError(
                    f"{argument} must name a column or have one entry for each of the {n_rows} "
                    f"rows; got shape {np.shape(cells)}"
                )
            if cells is not None and (gaps := find_gaps(cells)).any():
                raise ValueError(f"{argument} is missing in row {gaps.argmax()}")
        codes = np.zeros(n_rows, dtype=int)
        if groups is not None:
            numbers: dict[Hashable, int] = {}
            codes[:] = [numbers.setdefault(g, len(numbers)) for g in np.asarray(groups).tolist()]
        times = np.zeros(n_rows) if time is None else _as_times(time)
        rows = np.lexsort((times, codes))
        times = np.arange(float(n_rows)) if time is None else times[rows]
        return cls(rows, codes[rows], times, time is not None, groups is None and time is None)

    @functools.cached_property
    def depths(self) -> Array:
        return depths(self.groups)

    def take(self, kept: Array) -> "Order":
        return replace(self, rows=self.rows[kept], groups=self.groups[kept], times=self.times[kept])

    def lagged(self, values: Array, steps: int) -> Array:
        """Return the value `steps` earlier for each row, in the table's order; NaN for none."""
        unbroken = np.diff(self.groups) == 0
        if self.is_timed and unbroken.any():
            intervals = np.diff(self.times)
            if not intervals[unbroken].all():
                raise ValueError("lags need one row for each time; give groups for several series")
            unbroken &= intervals <= _MAX_INTERVAL * np.median(intervals[unbroken])
        later = np.flatnonzero(depths(np.cumsum(np.append(False, ~unbroken))) >= steps)
        result = np.full(len(values), np.nan)
        result[self.rows[later]] = values[self.rows[later - steps]]
        return result


def depths(groups: Array) -> Array:
    """Return how many rows of its group precede each row. The groups must be in rising order."""
    return np.asarray(np.arange(len(groups)) - np.searchsorted(groups, groups))


def take_vector(argument: str, value: Any, cells: dict[Name, Any], labels: Labels) -> Any:
    """Return the vector that an argument gives, and remove it from `cells` if it is a column."""
    if value is None:
        return None
    if isinstance(value, Hashable) and value in cells:
        return cells.pop(value)
    if np.ndim(value) == 0:
        raise ValueError(f"{argument} names {value!r}, but the columns are {listed([*cells])}")
    return aligned(argument, value, labels, 0)


def holds_dates(cells: Any) -> bool:
    raw = np.asarray(cells[:1] if hasattr(cells, "__getitem__") and np.ndim(cells) else cells)
    return raw.dtype.kind in "mM" or any(
        isinstance(cell, datetime.date) or hasattr(cell, "to_timestamp")
        for cell in (raw.ravel() if raw.dtype == object else ())
    )


def default_time(table: Any, cells: Mapping[Name, Any]) -> Any:
    """Return the name of the only column of dates, or else an index of dates, or None."""
    dated = [name for name, column in cells.items() if holds_dates(column)]
    if dated:
        return dated[0] if len(dated) == 1 else None
    return table.index if hasattr(table, "iloc") and holds_dates(table.index) else None


def _as_times(cells: Any) -> Array:
    raw = np.asarray(cells)
    if raw.dtype.kind in "OUT" and len(raw):
        if hasattr(first := raw[0], "to_timestamp"):
            return np.array([period.ordinal for period in raw], dtype=float)
        if getattr(first, "tzinfo", None):
            return np.array([moment.timestamp() for moment in raw])
        if isinstance(first, str | datetime.date):
            try:
                raw = raw.astype("datetime64[us]")
            except ValueError as error:
                raise ValueError(f"time must hold numbers or ISO 8601 dates: {error}") from None
    if raw.dtype.kind in "mMi" and len(raw):
        return np.asarray((raw - raw.min()).astype(np.int64), dtype=float)
    return as_numbers("time", raw)
