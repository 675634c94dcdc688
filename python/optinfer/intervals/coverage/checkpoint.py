"""The checkpoint: an SQLite file, so that a block is either wholly on disk or not there at all.

docs/coverage.md specifies the format. Every later release must open it: change it only by adding
a version and a migration.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.intervals.coverage.records import Block, Layout, Task

APPLICATION_ID = int.from_bytes(b"OPTI")
VERSION = 1

_TABLES = (
    "CREATE TABLE study (layout TEXT NOT NULL, identity TEXT NOT NULL)",
    "CREATE TABLE blocks (method INTEGER, truth INTEGER, start INTEGER, stop INTEGER,"
    " outcome BLOB NOT NULL, low BLOB, high BLOB, errors TEXT NOT NULL)",
)
_TYPES = ("u1", "<f8", "<f8")


class Checkpoint:
    """An open checkpoint. It has no `layout` or `identity` until a study begins in it."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path, self._database = path, database
        self.layout: Layout | None = None
        self.identity: dict[str, Any] = {}
        self._read_study()

    def begin(self, layout: Layout, identity: dict[str, Any]) -> Layout:
        """Describe the study, unless the file describes one already. Return what it describes."""
        if self.layout is None:
            with self._database:
                # With the lock held, look again: another run may have begun in the same file.
                self._database.execute("BEGIN IMMEDIATE")
                self._read_study()
                if self.layout is None:
                    self._write_study(layout, identity)
        return self.layout or layout

    def add(self, block: Block) -> None:
        arrays = (
            None if array is None else array.astype(dtype).tobytes()
            for array, dtype in zip((block.outcome, block.low, block.high), _TYPES, strict=True)
        )
        row = (*block.task, *arrays, json.dumps(block.errors))
        self._database.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def blocks(self) -> Iterator[Block]:
        for *place, outcome, low, high, errors in self._database.execute("SELECT * FROM blocks"):
            task = Task(*place)
            arrays: list[Any] = [
                None if data is None else _decode(data, dtype, task)
                for data, dtype in zip((outcome, low, high), _TYPES, strict=True)
            ]
            messages = {int(i): text for i, text in json.loads(errors).items()}
            yield Block(task, arrays[0], arrays[1], arrays[2], messages)

    def extent(self) -> int:
        """Return the number of replicates that reaches the last one stored."""
        return int(self._value("SELECT coalesce(max(stop), 0) FROM blocks"))

    def _value(self, query: str) -> Any:
        return self._database.execute(query).fetchone()[0]

    def _write_study(self, layout: Layout, identity: dict[str, Any]) -> None:
        for table in _TABLES:
            self._database.execute(table)
        self._database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        self._database.execute(f"PRAGMA user_version = {VERSION}")
        row = json.dumps(asdict(layout)), json.dumps(identity)
        self._database.execute("INSERT INTO study VALUES (?, ?)", row)
        self.layout, self.identity = layout, identity

    def _read_study(self) -> None:
        application = self._value("PRAGMA application_id")
        if application == 0 and self._value("SELECT count(*) FROM sqlite_master") == 0:
            return
        if application != APPLICATION_ID:
            raise ValueError(f"{self.path} is not the checkpoint of a coverage study")
        if (version := self._value("PRAGMA user_version")) != VERSION:
            raise ValueError(
                f"{self.path} has checkpoint format {version}; this release reads {VERSION}. "
                "Upgrade optinfer"
            )
        layout, identity = self._database.execute("SELECT * FROM study").fetchone()
        self.layout = Layout(**{key: _frozen(value) for key, value in json.loads(layout).items()})
        self.identity = json.loads(identity)


@contextmanager
def open_checkpoint(path: str | os.PathLike[str]) -> Iterator[Checkpoint]:
    file = Path(path)
    # SQLite would take a file of one byte for an empty database, and overwrite it.
    if file.is_file() and file.stat().st_size == 1:
        raise ValueError(f"{file} is not the checkpoint of a coverage study")
    try:
        with closing(
            sqlite3.connect(file.absolute(), timeout=60, isolation_level=None)
        ) as database:
            yield Checkpoint(file, database)
    except sqlite3.OperationalError as error:
        raise OSError(f"{file} cannot be used as a checkpoint: {error}") from None
    except sqlite3.DatabaseError as error:
        raise ValueError(
            f"{file} is damaged or is not the checkpoint of a coverage study: {error}"
        ) from None


def _decode(data: bytes, dtype: str, task: Task) -> Array:
    return np.frombuffer(data, dtype).reshape(-1, task.stop - task.start)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
