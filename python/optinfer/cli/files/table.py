"""The columns of a file, with what is needed to point at a bad cell."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from optinfer._typing import Array

_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}([ T].*)?|\d{1,2}:\d\d(:[\d.]+)?")
_TOTAL = re.compile(r"\b(totals?|sum)\b", re.IGNORECASE)
_COUNTERS = {"bin", "channel", "id", "index", "row", "unnamed: 0"}


def name_key(name: str) -> str:
    """Return what two spellings of one name share."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


@dataclass(frozen=True, eq=False)
class Table:
    """Rows and columns read from `source`.

    Attributes
    ----------
    values : ndarray, shape (rows, columns)
        The numbers; NaN at a gap or at text.
    header : tuple of str, or None
        The column names, if the file has them.
    text : tuple of dict
        For each column, its cells that hold text, by row.
    line_of : callable
        The line of a text file on which a row stands; 0 in other files.
    labels : tuple of str, or None
        The row names, if the file has them.
    """

    source: str
    values: Array
    header: tuple[str, ...] | None
    text: tuple[dict[int, str], ...]
    line_of: Callable[[int], int] = field(default=lambda row: 0)
    labels: tuple[str, ...] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The header, or x0, x1, ... for a file without one."""
        return self.header or tuple(f"x{j}" for j in range(self.values.shape[1]))

    def index(self, name: str) -> int:
        """Return the position of a column. Letter case matters only where it must."""
        found = [j for j, known in enumerate(self.names) if known == name]
        found = found or [
            j for j, known in enumerate(self.names) if name_key(known) == name_key(name)
        ]
        if len(found) != 1:
            cause = "several columns are" if found else "no column is"
            names = ", ".join(self.names[:20]) + (", ..." if len(self.names) > 20 else "")
            raise ValueError(f"{self.source}: {cause} named {name!r}; the columns are {names}")
        return found[0]

    def select(self, names: Sequence[str]) -> "Table":
        """Return the table of these columns alone."""
        return self._take([self.index(name) for name in names])

    def column(self, name: str) -> "Table":
        """Return one column, with the rows' labels."""
        return replace(self.select([name]), labels=self.without_labels().labels)

    def drop(self, names: Sequence[str]) -> "Table":
        """Return the table without these columns."""
        dropped = {self.index(name) for name in names}
        return self._take([j for j in range(len(self.names)) if j not in dropped])

    def without_labels(self) -> "Table":
        """Set aside the columns that name or number the rows, and named columns of remarks."""
        n_rows, n_columns = self.values.shape
        first = self.values[:, 0]
        text = list(self.text)
        if name_key(self.names[0]) in _COUNTERS and (first == first[0] + np.arange(n_rows)).all():
            text[0] = {i: f"{number:.0f}" for i, number in enumerate(first)}
        aside = [0] if len(text[0]) == n_rows else []
        aside += [j for j in range(len(aside), n_columns) if self._holds_words(j)]
        if len(aside) in (0, n_columns):
            return self
        naming = (tuple(text[j].values()) for j in aside if len(text[j]) == n_rows)
        rest = self._take([j for j in range(n_columns) if j not in aside])
        return replace(rest, labels=next(naming, self.labels), header=self.header and rest.header)

    def refuse_totals(self) -> "Table":
        """Return the table, unless its last row is a spreadsheet's sum of the others."""
        last = len(self.values) - 1
        words = [cells.get(last, "") for cells in self.text] + list(self.labels or ())[-1:]
        if last > 1 and _TOTAL.search(" ".join(words)):
            given, sums = self.values[last], self.values[:last].sum(axis=0)
            known = np.isfinite(given + sums)
            if known.any() and np.allclose(given[known], sums[known], rtol=0.01, atol=0):
                raise ValueError(f"{self._row(last)} is the total of the rows above; delete it")
        return self

    def numbers(self, *, allow_gaps: bool = False, allow_inf: bool = False) -> Array:
        """Return `values`, or raise an error that names the first cell that is no number."""
        for j, cells in enumerate(self.text):
            for i, cell in cells.items():
                kind = "a date or time" if _DATE.fullmatch(cell) else "text"
                raise ValueError(f"{self._place(i, j)}: {cell[:40]!r} is {kind}, not a number")
        for allowed, find, cause in (
            (allow_gaps, np.isnan, "missing"),
            (allow_inf, np.isinf, "infinite"),
        ):
            if not allowed and (bad := find(self.values)).any():
                i, j = np.argwhere(bad)[0].tolist()
                others = f" ({bad.sum()} are, in all)" if bad.sum() > 1 else ""
                if i == 0 and self.header and np.isnan(self.values[0]).all():
                    others += "; if this is a line of units, delete it"
                raise ValueError(f"{self._place(i, j)}: the value is {cause}{others}")
        return self.values

    def _holds_words(self, j: int) -> bool:
        """Whether a named column has words alone. "1.5 kg" or "#DIV/0!" was meant as a number."""
        cells = self.text[j].values()
        words = all(cell[0].isalpha() for cell in cells)
        return bool(self.header and cells and words and np.isnan(self.values[:, j]).all())

    def _take(self, columns: Sequence[int]) -> "Table":
        names = self.names
        return replace(
            self,
            values=self.values[:, list(columns)],
            header=tuple(names[j] for j in columns),
            text=tuple(self.text[j] for j in columns),
        )

    def _row(self, i: int) -> str:
        line = self.line_of(i)
        return f"{self.source}: line {line}" if line else f"{self.source}: row {i + 1}"

    def _place(self, i: int, j: int) -> str:
        column = repr(self.header[j]) if self.header else j + 1 + (self.labels is not None)
        return f"{self._row(i)}, column {column}"
