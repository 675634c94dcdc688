"""The columns of a file, with what is needed to point at a bad cell."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optinfer._display import listed
from optinfer._typing import Array
from optinfer.io.names import Names, name_key

_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?|\d{1,2}:\d\d(:[\d.]+)?")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and columns read from `source`.

    Attributes
    ----------
    values : ndarray, shape (rows, columns)
        The numbers; NaN at a gap or at text.
    header, labels : tuple of str, or None
        The names of the columns and of the rows, if the file has them.
    text : tuple of dict
        For each column, its cells that hold text, by row.
    lines : ndarray or None
        The line of the file on which each row stands.
    keys, errors : tuple of str
        The columns that the format itself marks as naming the rows, and as uncertainties.
    decimal_comma, doubtful_point : str or None
        A cell such as "0,8", and one such as "8.200" if no other cell shows what its point means.
    """

    source: str
    values: Array
    header: Names
    text: tuple[dict[int, str], ...]
    lines: Array | None = None
    labels: Names = None
    keys: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    decimal_comma: str | None = None
    doubtful_point: str | None = None

    @classmethod
    def of_columns(cls, source: str, columns: Sequence[Array], lines: Any = None) -> "Table":
        """Return the table of these arrays, of any types. Text is not converted to numbers."""
        values = np.full((len(columns[0]), len(columns)), np.nan, order="F")
        text: tuple[dict[int, str], ...] = tuple({} for _ in columns)
        for j, column in enumerate(columns):
            if column.dtype.kind in "biuf":
                values[:, j] = column
                continue
            for i, cell in enumerate(column):
                if type(cell) in (int, float):
                    values[i, j] = cell
                elif word := as_text(cell):
                    text[j][i] = word
        return cls(source, values, None, text, lines)

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """The header, or x0, x1, ... for a file without one."""
        return self.header or tuple(f"x{j}" for j in range(self.values.shape[1]))

    def n_filled(self) -> list[int]:
        """Return how many cells of each column hold a number or text."""
        numbers = np.count_nonzero(~np.isnan(self.values), axis=0).tolist()
        return [count + len(cells) for count, cells in zip(numbers, self.text, strict=True)]

    def find(self, name: str) -> list[int]:
        """Return the positions of the columns of this name. Letter case matters only if it must."""
        exact, key = [j for j, known in enumerate(self.names) if known == name], name_key(name)
        return exact or [j for j, known in enumerate(self.names) if name_key(known) == key]

    def index(self, name: str) -> int:
        """Return the position of the one column of this name."""
        if len(found := self.find(name)) != 1:
            cause = "several columns are" if found else "no column is"
            names = listed(self.names, str)
            raise ValueError(f"{self.source}: {cause} named {name!r}; the columns are {names}")
        return found[0]

    def take(self, columns: Sequence[int]) -> "Table":
        """Return the table of the columns at these positions."""
        names = self.names
        return replace(
            self,
            values=self.values[:, list(columns)],
            header=tuple(names[j] for j in columns),
            text=tuple(self.text[j] for j in columns),
        )

    def drop(self, columns: Sequence[int]) -> "Table":
        """Return the table without the columns at these positions."""
        kept = sorted(set(range(len(self.text))) - set(columns))
        return self.take(kept) if columns else self

    def cells(self, j: int) -> tuple[str, ...]:
        """Return a column as text, to name the rows."""
        numbers, places = np.unique(self.values[:, j], return_inverse=True)
        cells = np.array([repr(x).removesuffix(".0") for x in numbers.tolist()], object)[places]
        cells[list(self.text[j])] = list(self.text[j].values())
        return tuple(cells)

    def numbers(self, *, allow_inf: bool = False) -> Array:
        """Return `values`, or raise an error that names the first cell that is no number."""
        for j, cells in enumerate(self.text):
            for i, cell in cells.items():
                kind = "a date or time" if _DATE.fullmatch(cell) else "text"
                raise ValueError(f"{self._place(i, j)}: {cell[:40]!r} is {kind}, not a number")
        if (bad := np.isnan(self.values) if allow_inf else ~np.isfinite(self.values)).any():
            i, j = np.argwhere(bad)[0].tolist()
            cause = "missing" if np.isnan(self.values[i, j]) else "infinite"
            if bad.sum() > 1:
                cause += f" ({bad.sum()} values cannot be used, in all)"
            if i == 0 and self.header and np.isnan(self.values[0]).all():
                cause += "; if this is a line of units, delete it"
            raise ValueError(f"{self._place(i, j)}: the value is {cause}")
        return self.values

    def row_name(self, i: int) -> str:
        """Return the start of a message about a row."""
        place = f"row {i + 1}" if self.lines is None else f"line {self.lines[i]}"
        return f"{self.source}: {place}"

    def _place(self, i: int, j: int) -> str:
        column = repr(self.header[j]) if self.header else j + 1 + (self.labels is not None)
        return f"{self.row_name(i)}, column {column}"


def as_text(cell: Any) -> str:
    return unicodedata.normalize("NFC", str(cell).strip())
