"""NumPy's formats. Nothing is ever unpickled."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from optinfer._files import decoding
from optinfer._resources import require_memory
from optinfer._typing import Array
from optinfer.io.table import Table


def read_arrays(path: Path, name: str | None) -> dict[str, Table]:
    """Read an array, a record array, or an archive whose vectors are the columns of a table.

    Of any other archive, only the array called `name` is read.
    """
    with (
        path.open("rb") as file,
        decoding(path, "a NumPy file of plain arrays, with no pickled objects"),
    ):
        arrays, names = _load(file, name)
    if not arrays:
        cause = f"no array is named {name!r}; it has {', '.join(names)}" if names else "it is empty"
        raise ValueError(f"{path}: {cause}")
    if len(arrays) > 1:
        return {"": _from_columns(str(path), arrays)}
    ((key, array),) = arrays.items()
    source = f"{path}:{key}" if key == name else str(path)
    if array.dtype.names is None:
        return {key: _from_array(source, array)}
    return {key: _from_columns(source, {field: array[field] for field in array.dtype.names})}


def _load(file: BinaryIO, name: str | None) -> tuple[dict[str, Array], list[str]]:
    """Return the arrays that are asked for, and the names of all."""
    content = np.load(file, allow_pickle=False)
    if isinstance(content, np.ndarray):
        if file.read(1):
            raise ValueError("it holds more data than its header says")
        return {"": content}, []
    # NumPy stops reading where an array's header says it ends, and so may miss the checksum.
    if damaged := content.zip.testzip():
        raise ValueError(f"{damaged} fails its checksum")
    if {"format", "shape", "data"} <= set(content):
        from scipy.sparse import load_npz

        require_memory(8 * content["shape"].prod(dtype=float), "a dense copy", "use Python")
        file.seek(0)
        return {"": load_npz(file).toarray()}, []
    return {key: np.asarray(content[key]) for key in content if name in (None, key)}, list(content)


def _from_array(source: str, array: Array) -> Table:
    if array.dtype.kind not in "biuf" or array.ndim > 2 or array.size == 0:
        raise ValueError(
            f"{source}: expected a vector or matrix of real numbers; "
            f"got shape {array.shape} of {array.dtype}"
        )
    values = np.asarray(array if array.ndim == 2 else array.reshape(-1, 1), dtype=float)
    return Table(source, values, None, ({},) * values.shape[1])


def _from_columns(source: str, columns: dict[str, Array]) -> Table:
    shapes = {column.shape for column in columns.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1:
        raise ValueError(f"{source}: pick one of its arrays as FILE:NAME ({', '.join(columns)})")
    if shape == (0,):
        raise ValueError(f"{source}: there are no rows of data")
    return replace(Table.of_columns(source, list(columns.values())), header=tuple(columns))
