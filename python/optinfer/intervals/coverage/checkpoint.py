"""The checkpoint: an SQLite file, so that a block is either wholly on disk or not there at all.

docs/coverage.md specifies the format. Every later release must open it: change it only by adding
a version and a migration.

SQLite relies on the file system's locks and on its flushing to disk. Network file systems do not
always provide them, so the manual asks for a local disk.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from optinfer._files import decoding
from optinfer.intervals.coverage.records import COVERED, FAILED, Block, Layout, Task

APPLICATION_ID = int.from_bytes(b"OPTI")
VERSION = 1

Row = tuple[Any, ...]
_KIND = "the checkpoint of a coverage study"

_SCHEMA = (
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {VERSION}",
    "CREATE TABLE study (layout TEXT NOT NULL, identity TEXT NOT NULL)",
    "CREATE TABLE blocks (method INTEGER, truth INTEGER, start INTEGER, stop INTEGER,"
    " outcome BLOB NOT NULL, low BLOB, high BLOB, errors TEXT NOT NULL)",
)
# The columns of `blocks` that hold arrays, and their types.
_ARRAYS = {"outcome": "u1", "low": "<f8", "high": "<f8"}
_FINISHED = bytes(range(COVERED, FAILED + 1))


class Checkpoint:
    """An open checkpoint. It has no `layout` or `identity` until a study begins in it."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path, self._database = path, database
        self.layout: Layout | None = None
        self.identity: dict[str, Any] = {}
        with self._transaction():
            self._read_study()

    def begin(self, layout: Layout, identity: dict[str, Any]) -> Layout:
        """Describe the study, unless the file describes one already. Return what it describes."""
        if self.layout is None:
            # With the lock held, look again: another run may have begun in the same file.
            with self._transaction("IMMEDIATE"):
                self._read_study()
                if self.layout is None:
                    self._write_study(layout, identity)
        return self.layout or layout

    def add(self, block: Block) -> None:
        blobs = {name: block.arrays[name].astype(_ARRAYS[name]).tobytes() for name in block.arrays}
        with self._transaction("IMMEDIATE"):
            self._insert("blocks", *block.task, *map(blobs.get, _ARRAYS), json.dumps(block.errors))

    def blocks(self) -> Iterator[Block]:
        with self._transaction():
            for row in self._database.execute("SELECT * FROM blocks"):
                with decoding(self.path, _KIND):
                    block = self._decode(row)
                yield block

    def extent(self) -> int:
        """Return the number of replicates that reaches the last one stored."""
        return int(self._value("SELECT coalesce(max(stop), 0) FROM blocks"))

    @contextmanager
    def _transaction(self, kind: str = "") -> Iterator[None]:
        with self._database:
            self._database.execute(f"BEGIN {kind}")
            yield

    def _has_checksums(self) -> bool:
        return bool(self._value("SELECT count(*) FROM sqlite_master WHERE name = 'checksums'"))

    def _rows(self) -> Iterator[Row]:
        for table in ("study", "blocks"):
            yield from self._database.execute(f"SELECT * FROM {table}")

    def _insert(self, table: str, *row: Any) -> None:
        """Add a row and its checksum. A file without checksums gains them for all its rows."""
        self._database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        checksums = [(_checksum(r),) for r in ([row] if self._has_checksums() else self._rows())]
        self._database.execute("CREATE TABLE IF NOT EXISTS checksums (crc INTEGER PRIMARY KEY)")
        self._database.executemany("INSERT OR IGNORE INTO checksums VALUES (?)", checksums)

    def _verify(self) -> None:
        """SQLite reads a lost end of the file as zeros, and does not check the bytes of a value."""
        size = self._value("PRAGMA page_count") * self._value("PRAGMA page_size")
        if self.path.stat().st_size < size:
            raise sqlite3.DatabaseError("its end is missing")
        if self._value("PRAGMA quick_check(1)") != "ok":
            raise sqlite3.DatabaseError("its pages do not fit together")
        if self._has_checksums():
            known = {crc for (crc,) in self._database.execute("SELECT * FROM checksums")}
            if not known.issuperset(map(_checksum, self._rows())):
                raise sqlite3.DatabaseError("a record fails its checksum")

    def _decode(self, row: Row) -> Block:
        assert self.layout is not None
        task, (n_methods, n_truths, n_functionals) = Task(*row[:4]), self.layout.shape
        arrays = {
            name: np.frombuffer(blob, dtype).reshape(n_functionals, task.stop - task.start)
            for (name, dtype), blob in zip(_ARRAYS.items(), row[4:7], strict=True)
            if name == "outcome" or self.layout.lengths
        }
        placed = task.method in range(n_methods) and task.truth in range(n_truths)
        finished = not row[4].translate(None, _FINISHED)
        if not (placed and finished and task.start >= 0):
            raise ValueError("a record does not belong to its study")
        return Block(task, arrays, {int(i): text for i, text in json.loads(row[7]).items()})

    def _value(self, query: str) -> Any:
        return self._database.execute(query).fetchone()[0]

    def _write_study(self, layout: Layout, identity: dict[str, Any]) -> None:
        for statement in _SCHEMA:
            self._database.execute(statement)
        self._insert("study", json.dumps(asdict(layout)), json.dumps(identity))
        self.layout, self.identity = layout, identity

    def _read_study(self) -> None:
        application = self._value("PRAGMA application_id")
        if application == 0 and self._value("SELECT count(*) FROM sqlite_master") == 0:
            return
        if application != APPLICATION_ID:
            raise ValueError(f"{self.path} is not {_KIND}")
        if (version := self._value("PRAGMA user_version")) != VERSION:
            raise ValueError(
                f"{self.path} has checkpoint format {version}; this release reads {VERSION}. "
                "Upgrade optinfer"
            )
        self._verify()
        with decoding(self.path, _KIND):
            layout, self.identity = map(json.loads, *self._database.execute("SELECT * FROM study"))
            self.layout = Layout(**{key: _frozen(value) for key, value in layout.items()})


@contextmanager
def open_checkpoint(path: str | os.PathLike[str]) -> Iterator[Checkpoint]:
    file = Path(path)
    # SQLite would take a file of one byte for an empty database, and overwrite it.
    if file.is_file() and file.stat().st_size == 1:
        raise ValueError(f"{file} is not {_KIND}")
    try:
        database = sqlite3.connect(file.absolute(), timeout=60, isolation_level=None)
        with closing(database):
            # Damaged text then fails its checksum, which says more than a decoder's error.
            database.text_factory = lambda data: data.decode(errors="replace")
            yield Checkpoint(file, database)
    except sqlite3.DatabaseError as error:
        cause = " ".join(str(error).split())
        # SQLite's plain error, at a query that is right, means that the tables are not.
        if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorname != "SQLITE_ERROR":
            raise OSError(
                f"{file} cannot be used as a checkpoint: {cause}. A checkpoint needs a writable "
                "folder with free space on a local disk"
            ) from None
        raise ValueError(f"{file} is damaged or is not {_KIND}: {cause}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{file} is damaged: the names of its tables are not text") from None


def _checksum(row: Row) -> int:
    crc = 0
    for value in row:
        crc = zlib.crc32(value if isinstance(value, bytes) else f"{value};".encode(), crc)
    return crc


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
