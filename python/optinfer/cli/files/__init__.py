"""The one reader of users' files: delimited text, ``.npy`` and ``.npz``.

A source is a path, or ``PATH:NAME`` for one array of an ``.npz`` file or one column of a table.
Every error is a `ValueError` or an `OSError` that names the file.
"""

from pathlib import Path

from optinfer._typing import Array
from optinfer.cli.files.binary import read_binary
from optinfer.cli.files.table import Table
from optinfer.cli.files.text import read_text

__all__ = ["Table", "read_matrix", "read_table", "read_vector"]


def read_table(source: str | Path) -> Table:
    """Return the file's columns, which may hold text, dates or gaps; see `Table.numbers`."""
    path, name = Path(source), None
    if not path.exists():
        head, _, tail = str(source).rpartition(":")
        if Path(head).is_file():
            path, name = Path(head), tail
    if path.suffix.lower() in (".npy", ".npz"):
        return read_binary(path, name)
    table = read_text(path)
    return table if name is None else table.select([name])


def read_matrix(source: str | Path) -> Array:
    """Return finite numbers in two dimensions, without any header or column of row labels."""
    return read_table(source).without_labels().numbers()


def read_vector(source: str | Path, *, allow_inf: bool = False) -> Array:
    """Return the numbers of a file that has one row or one column."""
    values = read_table(source).without_labels().numbers(allow_inf=allow_inf)
    if 1 not in values.shape:
        raise ValueError(
            f"{source}: expected one row or one column; got {values.shape[0]} rows of "
            f"{values.shape[1]} columns (FILE:NAME picks a column)"
        )
    return values.ravel()
