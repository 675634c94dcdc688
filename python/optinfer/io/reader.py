"""Reads the files of one analysis, and matches them with one another."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from optinfer._checks import as_choice
from optinfer._typing import Array
from optinfer.io import margins
from optinfer.io.cells import ambiguous_mark
from optinfer.io.covariance import from_long_form
from optinfer.io.formats import arrays, excel, hepdata, root, text
from optinfer.io.names import Names, match, name_key
from optinfer.io.table import Table

Source = str | os.PathLike[str]


@dataclass
class Axis:
    """The rows or the columns of the response, which every other file must match."""

    size: int
    names: Names
    description: str

    def order(self, source: Source, names: Names) -> list[int] | slice:
        """Return the index that sorts `names` into this order.

        If the response has no names, the first file that has some lends them to the others.
        """
        if names is None:
            return slice(None)
        order = match(str(source), names, self.names)
        self.names = self.names or names
        return order


class Reader:
    """Reads and caches files. `key` and `decimal` resolve ambiguities, as in `read_response`."""

    def __init__(self, key: str | Sequence[str] | None = None, decimal: str | None = None) -> None:
        self._key = [key] if isinstance(key, str) else None if key is None else list(key)
        self._decimal = None if decimal is None else as_choice("decimal", decimal, (".", ","))
        # A pipe can be read only once.
        self._files: dict[tuple[Path, str | None], dict[str, Table]] = {}

    def table(self, source: Source) -> Table:
        """Return all the columns, or the one that `source` picks with the names of its rows."""
        table, column = self._open(source)
        if column is None:
            return table
        labels = margins.without_labels(table, self._key or ()).labels
        return replace(table.take([table.index(column)]), labels=labels, keys=(), errors=())

    def matrix(self, source: Source, keep: Names = None) -> Table:
        """Return the columns of numbers, with the names of the rows."""
        return margins.without_labels(self.table(source), self._key or (), keep or ())

    def response(self, source: Source, beside: Sequence[Source] = ()) -> Table:
        """Return the response matrix. `beside` are the other sources that have the same rows."""
        table = self.table(source)
        margins.refuse_total_row(table)
        # The data and their errors may be columns of the same table.
        whole, in_use = self._open(source)[0], defaultdict(list)
        for other, name in map(self._open, beside):
            if name is not None:
                in_use[other].append(other.index(name))
        others = [other.drop(used) for other, used in in_use.items() if other is not whole]
        for name in self._key or ():
            if not any(other.find(name) for other in others):
                whole.index(name)  # Refuses a key that no file has.
        if table.keys and len(set(table.cells(0))) < len(table.values):
            raise ValueError(
                f"{source}: it lists one entry on each line, and does not say which variable is "
                "the data's; save it with a row for each data bin and a column for each parameter"
            )
        table = margins.without_labels(table.drop(in_use[table]), self._key or ())
        table = margins.without_total_column(table)
        table.numbers()
        if self._key != [] and (doubt := margins.doubtful_key(table, others)):
            raise ValueError(
                f"{source}: {doubt}, so it may name the rows and not be a parameter; give --key "
                'NAME if it does, or --key alone if not (in Python, key="NAME" or key=[])'
            )
        return table

    def rows(
        self, source: Source, axis: Axis, *, allow_inf: bool = False, allow_total: bool = False
    ) -> tuple[Array, Names]:
        """Return the file's rows in the order of `axis`, and their names. A column is one row."""
        table = self.matrix(source, axis.names)
        if not allow_total:
            margins.refuse_total_row(table)
        if len(table.text) == axis.size + 1:
            table = margins.without_total_column(table)
        values, along, names = table.numbers(allow_inf=allow_inf), table.header, table.labels
        n_rows, n_columns = values.shape
        if (n_rows, n_columns) == (axis.size, 1) and axis.size > 1:
            values, along, names = values.T, table.labels, table.header
        elif n_columns != axis.size:
            hint = " (FILE:NAME picks a column)" if n_rows == axis.size else ""
            raise ValueError(
                f"{source}: expected a column or rows of {axis.size} values, {axis.description}; "
                f"got {n_rows} rows of {n_columns}{hint}"
            )
        return values[:, axis.order(source, along)], names

    def vector(self, source: Source, axis: Axis, *, allow_inf: bool = False) -> Array:
        """Return the file's one row or column, along `axis`."""
        rows, _ = self.rows(source, axis, allow_inf=allow_inf)
        if len(rows) > 1:
            raise ValueError(f"{source}: expected one row or one column; got {len(rows)} rows")
        return rows.ravel()

    def square(self, source: Source) -> Table:
        """Return a covariance as a matrix, also if the file has one entry on each line."""
        table, column = self._open(source)
        if column is None and table.header and table.header[1:] == table.cells(0):
            return margins.without_labels(table, table.header[:1])
        return from_long_form(table, column) or self.matrix(source)

    def covariance(self, source: Source, axis: Axis) -> Array:
        """Return a covariance with its rows and columns along `axis`."""
        table = self.square(source)
        if (cov := table.numbers()).shape != (axis.size, axis.size):
            raise ValueError(
                f"{source}: a covariance must have shape {(axis.size, axis.size)}, or list a row, "
                f"a column and a value on each line; got shape {cov.shape}"
            )
        rows = axis.order(source, table.labels or table.header)
        with suppress(ValueError):
            if isinstance(columns := axis.order(source, table.header), list):
                return cov[rows][:, columns]
        # A symmetric matrix lists its columns as it does its rows, whatever they are called.
        return cov[rows][:, rows]

    def histogram(self, source: Source) -> Any:
        """Return the histogram that `source` names, if it is in a ROOT file; else None."""
        path, name = split_source(source)
        return root.read_histogram(path, name) if path.suffix.lower() == ".root" else None

    def _open(self, source: Source) -> tuple[Table, str | None]:
        """Return the sheet, block or array that `source` means, and the column that it picks."""
        path, name = split_source(source)
        tables = self._tables(path, name)
        cause = "it has several tables; pick one as FILE:NAME, or name a column"
        if name is not None:
            having = [title for title, table in tables.items() if table.find(name)]
            if len(having) == 1 and (len(tables) == 1 or name not in tables):
                return tables[having[0]], name
            first, _, column = name.partition(":")
            for title, table in tables.items():
                if name_key(title) in (name_key(name), name_key(first)):
                    return table, None if name_key(title) == name_key(name) else column
            if having:
                choices = " or ".join(f"{path}:{title}:{name}" for title in having[:4])
                raise ValueError(f"{path}: several tables have a column {name!r}; write {choices}")
            cause = f"no table or column is named {name!r}"
        if len(tables) == 1:
            return next(iter(tables.values())), name
        known = "; ".join(f"{title}: {', '.join(t.names[:10])}" for title, t in tables.items())
        raise ValueError(f"{path}: {cause}; it has {known}")

    def _tables(self, path: Path, name: str | None) -> dict[str, Table]:
        suffix = path.suffix.lower()
        # Of an archive, only the part that is named is read.
        part = name if suffix in (".npz", ".root") else None
        if (known := (path.resolve(), part)) not in self._files:
            if suffix in (".npy", ".npz"):
                tables = arrays.read_arrays(path, part)
            elif suffix == ".root":
                tables = {part or "": root.read_table(path, part)}
            elif suffix in (".xlsx", ".xlsm"):
                tables = excel.read_sheets(path, self._decimal)
            elif hepdata.is_hepdata(lines := text.read_lines(path)):
                tables = hepdata.parse_blocks(str(path), lines)
            else:
                tables = {"": text.parse_lines(str(path), lines, self._decimal)}
            self._files[known] = tables
            self._check_decimal_marks()
        return self._files[known]

    def _check_decimal_marks(self) -> None:
        tables = [table for file in self._files.values() for table in file.values()]
        comma = next((table for table in tables if table.decimal_comma), None)
        for table in tables:
            if comma and table.doubtful_point:
                why = f"or thousands, as {comma.source} has decimal commas"
                raise ambiguous_mark(table.source, table.doubtful_point, why)


def split_source(source: Source) -> tuple[Path, str | None]:
    """Return the file and what follows its colon. Either may hold colons of its own."""
    whole = head = os.fspath(source)
    while head and not os.path.exists(head):
        head = head.rpartition(":")[0]
    if head == whole or not head or os.path.isdir(head):
        return Path(whole), None
    return Path(head), whole[len(head) + 1 :]
