"""Users' tables: named columns, checked and standardised."""

import math
import numbers
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array

Name: TypeAlias = Hashable

# With fewer rows, not even an exact relation can be told from chance among several columns.
MIN_ROWS = 20


def named_columns(table: Any) -> dict[Name, Any]:
    """Return the unchecked columns of a DataFrame, a mapping, a record array or a matrix."""
    if isinstance(table, Mapping):
        return dict(table)
    if hasattr(table, "columns"):
        names = list(table.columns)
        for name, count in Counter(names).items():
            if count > 1:
                raise ValueError(f"table has {count} columns named {name!r}; rename them")
        return {name: table[name] for name in names}
    expected = "table must be a DataFrame, a dict of columns or an array of shape (rows, columns)"
    try:
        array = np.asanyarray(table)
    except ValueError:
        raise ValueError(f"{expected}; got rows of different lengths") from None
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim == 0:
        raise TypeError(f"{expected}; got {type(table).__name__}")
    if array.ndim != 2:
        raise ValueError(f"{expected}; got shape {array.shape}")
    return dict(enumerate(array.T))


def read_columns(
    columns: Mapping[Name, Any], names: Iterable[Name], *, allow_gaps: bool = False
) -> Array:
    """Return the named columns as the rows of a new array."""
    rows: dict[Name, Array] = {}
    names = list(names)
    cells = len(names) * max((getattr(column, "size", 0) for column in columns.values()), default=0)
    require_memory(16 * cells, "reading the table", "use fewer rows")
    for name in names:
        if name not in columns:
            raise ValueError(f"table has no column {name!r}; it has {list_names(list(columns))}")
        rows[name] = _as_column(name, columns[name], allow_gaps)
    lengths = {len(row): name for name, row in rows.items()}
    if len(lengths) > 1:
        got = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise ValueError(f"the columns of table must have equally many rows; {got}")
    return np.array(list(rows.values()))


def read_samples(table: Any) -> tuple[tuple[Name, ...], Array]:
    """Return the names and, as rows, the columns of a table in which relations can be sought."""
    columns = named_columns(table)
    names = tuple(columns)
    if len(names) < 2:
        raise ValueError(f"table must have at least 2 columns; got {len(names)}")
    values = read_columns(columns, names)
    if values.shape[1] < MIN_ROWS:
        raise ValueError(
            f"too few rows: columns {list_names(names)} have {values.shape[1]}, "
            f"and at least {MIN_ROWS} are needed"
        )
    size = np.abs(values).max(axis=1)
    constant = np.ptp(values, axis=1) <= 1e-15 * size
    if constant.any():
        listed = list_names([names[j] for j in np.flatnonzero(constant)])
        subject = f"column {listed} is" if constant.sum() == 1 else f"columns {listed} are"
        raise ValueError(f"{subject} constant; a constant has no relations, so leave it out")
    return names, values


def _as_column(name: Name, column: Any, allow_gaps: bool) -> Array:
    raw = np.asarray(column)
    if raw.ndim != 1:
        raise ValueError(f"column {name!r} must be a vector; got shape {raw.shape}")
    gaps = np.asarray(column.isna()) if hasattr(column, "isna") else np.zeros(len(raw), bool)
    if np.ma.is_masked(column):
        gaps = np.ma.getmaskarray(column)
    if raw.dtype.kind not in "biuf":
        gaps = gaps | np.array([cell is None for cell in raw], dtype=bool)
        for row in np.flatnonzero(~gaps):
            cell = raw[row]
            is_time = raw.dtype.kind in "mM" or hasattr(cell, "isoformat")
            is_real = not np.iscomplexobj(cell) and isinstance(cell, numbers.Number | np.bool_)
            if is_time or not is_real:
                kind = "text" if isinstance(cell, str | bytes) else f"a {type(cell).__name__}"
                raise TypeError(
                    f"column {name!r} holds {'a date or time' if is_time else kind} in row {row} "
                    f"({str(cell)[:40]!r}); convert the column to numbers or leave it out"
                )
    elif not gaps.any() and np.isfinite(values := raw.astype(float)).all():
        return values
    values = np.full(len(raw), np.nan)
    values[~gaps] = raw[~gaps]
    for bad, cause in ((np.isinf(values), "infinite"), (np.isnan(values), "missing")):
        if bad.any() and not (allow_gaps and cause == "missing"):
            raise ValueError(
                f"column {name!r} has {bad.sum()} {cause} value(s), the first in row "
                f"{bad.argmax()}; fill them, or remove those rows or the column"
            )
    return values


def list_names(names: Sequence[Name]) -> str:
    return ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")


def as_names(argument: str, value: Any) -> list[Any]:
    """Return the names that an argument lists. A single name stands for a list of one."""
    if isinstance(value, str | numbers.Integral):
        return [value]
    if not isinstance(value, Iterable):
        raise TypeError(f"{argument} must list names of columns; got {value!r}")
    return list(value)


def rank_scores(x: Array, tolerance: float = 0.0) -> Array:
    """Return the ranks, evenly spread over (-1, 1). Values within `tolerance` share theirs."""
    order = np.argsort(x)
    ends = np.append(np.flatnonzero(np.diff(x[order]) > tolerance) + 1, len(x))
    counts = np.diff(ends, prepend=0)
    scores = np.empty(len(x))
    scores[order] = np.repeat((2 * ends - counts) / len(x) - 1, counts)
    return scores


@dataclass(frozen=True, eq=False)
class Units:
    """The map from a column's own values to those of mean zero and variance one, and back."""

    mean: float
    scale: float
    #: For a column taken by its ranks: its distinct values, and their rank scores.
    ranks: tuple[Array, Array] | None = None

    @classmethod
    def fit(cls, x: Array, ranks: bool) -> "Units":
        if ranks:
            distinct, first = np.unique(x, return_index=True)
            scores = rank_scores(x)
            return cls(0.0, float(scores.std()), (distinct, scores[first]))
        # Dividing by a power of two is exact, and keeps the squares of any units finite.
        unit = 2.0 ** (math.frexp(np.abs(x).max())[1] - 1)
        return cls(float(np.mean(x / unit) * unit), float(np.std(x / unit) * unit))

    def standardise(self, x: Array) -> Array:
        return ((np.interp(x, *self.ranks) if self.ranks else x) - self.mean) / self.scale

    def restore(self, z: Array) -> Array:
        x = self.mean + self.scale * z
        return np.interp(x, *self.ranks[::-1]) if self.ranks else x


@dataclass(frozen=True, eq=False)
class Table:
    """Variables of mean zero and variance one, each a row of `values`, and their original units."""

    names: tuple[Name, ...]
    values: Array
    units: tuple[Units, ...]

    @classmethod
    def read(cls, table: Any, *, ranks: bool = False) -> "Table":
        names, values = read_samples(table)
        units = tuple(Units.fit(row, ranks) for row in values)
        for row, unit in zip(values, units, strict=True):
            row[:] = unit.standardise(row)
            # A large offset leaves rounding in the mean, and fits rely on exact moments.
            row -= row.mean()
            row /= row.std()
        return cls(names, values, units)

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[1])

    def indices(self, argument: str, names: Any) -> list[int]:
        """Return the positions of the columns that an argument names."""
        position = {name: j for j, name in enumerate(self.names)}
        listed = as_names(argument, names)
        for name in listed:
            if not isinstance(name, Hashable) or name not in position:
                known = list_names(self.names)
                raise ValueError(f"{argument} names {name!r}, but the columns are {known}")
        return [position[name] for name in listed]
