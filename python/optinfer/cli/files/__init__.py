"""The one reader of users' files: delimited text, ``.npy`` and ``.npz``.

A source is a path, or ``PATH:NAME`` for one array of an ``.npz`` file or one column of a table.
Every error is a `ValueError` or an `OSError` that names the file.
"""

from pathlib import Path

from optinfer.cli.files.binary import read_binary
from optinfer.cli.files.table import Table
from optinfer.cli.files.text import read_text

__all__ = ["Table", "read_table"]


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
    return table if name is None else table.column(name)
