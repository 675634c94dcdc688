"""Users' tables: named columns, and their checks."""

import numbers
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from optinfer._display import listed
from optinfer._labels import Labels, aligned, labels_of
from optinfer._resources import require_memory
from optinfer._typing import Array

Name: TypeAlias = Hashable

# With fewer rows, not even an exact relation can be told from chance among several columns.
MIN_ROWS = 20


def named_columns(table: Any) -> dict[Name, Any]:
    """Return the unchecked columns of a DataFrame, a mapping, a record array or a matrix."""
    if isinstance(table, Mapping):
        labels = row_labels(table, *table.values())
        return {name: aligned(f"column {name!r}", x, labels, 0) for name, x in table.items()}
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


def row_labels(table: Any, *vectors: Any) -> Labels:
    """Return the pandas labels of the rows, if any of the `vectors` has labels to match."""
    if not any(hasattr(vector, "iloc") for vector in vectors):
        return None
    columns = table.values() if isinstance(table, Mapping) else [table]
    return next((labels_of(column, 0) for column in columns if hasattr(column, "iloc")), None)


def count_rows(columns: Mapping[Name, Any]) -> int:
    """Return the length of the columns, once it is known that they agree and fit in memory."""
    lengths: dict[int, Name] = {}
    for name, column in columns.items():
        if len(shape := np.shape(column)) != 1:
            raise ValueError(f"column {name!r} must be a vector; got shape {shape}")
        lengths[shape[0]] = name
    if len(lengths) > 1:
        got = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise ValueError(f"the columns of table must have equally many rows; {got}")
    n_rows = next(iter(lengths), 0)
    require_memory(32 * n_rows * len(columns), "reading the table", "use fewer rows")
    return n_rows


def select(columns: Mapping[Name, Any], names: Iterable[Name]) -> dict[Name, Any]:
    """Return the named columns."""
    for name in (names := list(names)):
        if name not in columns:
            raise ValueError(f"table has no column {name!r}; it has {listed(list(columns))}")
    return {name: columns[name] for name in names}


def read_columns(columns: Mapping[Name, Any], *, allow_gaps: bool = False) -> Array:
    """Return numeric columns as the rows of a new array."""
    count_rows(columns)
    return np.array([as_numbers(*item, allow_gaps=allow_gaps) for item in columns.items()])


def check_size(names: Sequence[Name], n_rows: int) -> None:
    """Refuse a table that is too small for relations to be sought in it."""
    if len(names) < 2:
        raise ValueError(f"table must have at least 2 columns; got {len(names)}")
    if n_rows < MIN_ROWS:
        raise ValueError(
            f"too few rows: columns {listed(names)} have {n_rows}, "
            f"and at least {MIN_ROWS} are needed"
        )


def is_constant(values: Array) -> Array:
    """Return whether each row is constant but for rounding and gaps."""
    low, high = np.fmin.reduce(values, axis=-1), np.fmax.reduce(values, axis=-1)
    return np.asarray(~(high / 2 - low / 2 > 5e-16 * np.maximum(high, -low)))


def refuse_constants(names: Sequence[Name], values: Array) -> None:
    if constant := [names[j] for j in np.flatnonzero(is_constant(values)).tolist()]:
        which = listed(constant)
        subject = f"column {which} is" if len(constant) == 1 else f"columns {which} are"
        raise ValueError(f"{subject} constant; a constant has no relations, so leave it out")


def find_gaps(column: Any) -> Array:
    """Return which cells are masked, None, NaN or missing to pandas."""
    if hasattr(column, "isna"):
        return np.asarray(column.isna())
    raw = np.asarray(column)
    if raw.dtype.kind in "US" and not isinstance(column, np.ndarray):
        # NumPy would turn a NaN among text into the word.
        raw = np.asarray(column, dtype=object)
    if raw.dtype == object:
        gaps = np.array([cell is None or str(cell) == "<NA>" or cell != cell for cell in raw], bool)
    else:
        gaps = raw != raw
    return np.asarray(gaps | np.ma.getmaskarray(column) if np.ma.is_masked(column) else gaps)


def as_numbers(name: Name, column: Any, *, allow_gaps: bool = False) -> Array:
    """Return a column as a new vector of floats, with NaN at any gaps."""
    raw = np.asarray(column)
    is_plain = raw.dtype.kind in "biuf"
    if is_plain and not np.ma.is_masked(column) and np.isfinite(values := raw.astype(float)).all():
        return values
    gaps = find_gaps(column)
    for row in () if is_plain else np.flatnonzero(~gaps):
        cell = raw[row]
        is_time = raw.dtype.kind in "mM" or hasattr(cell, "isoformat")
        is_real = not np.iscomplexobj(cell) and isinstance(cell, numbers.Number | np.bool_)
        if is_time or not is_real:
            kind = "text" if isinstance(cell, str | bytes) else f"a {type(cell).__name__}"
            raise TypeError(
                f"column {name!r} holds {'a date or time' if is_time else kind} in row {row} "
                f"({str(cell)[:40]!r}); convert the column to numbers or leave it out"
            )
    values = np.full(len(raw), np.nan)
    values[~gaps] = raw[~gaps]
    for bad, cause in ((np.isinf(values), "infinite"), (gaps, "missing")):
        if bad.any() and not (allow_gaps and cause == "missing"):
            raise ValueError(
                f"column {name!r} has {bad.sum()} {cause} value(s), the first in row "
                f"{bad.argmax()}; fill them, or remove those rows or the column"
            )
    return values


def as_names(argument: str, value: Any) -> list[Any]:
    """Return the names that an argument lists. A single name stands for a list of one."""
    if isinstance(value, str | numbers.Real):
        return [value]
    if not isinstance(value, Iterable):
        raise TypeError(f"{argument} must list names of columns; got {value!r}")
    return list(value)
