"""NumPy's formats. Nothing is ever unpickled."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from optinfer._typing import Array
from optinfer.cli.files.table import Table


def read_binary(path: Path, name: str | None) -> Table:
    """Read an array, a record array, or an archive whose vectors are the columns of a table."""
    arrays = _load(path, name)
    source = str(path)
    if len(arrays) == 1:
        ((key, array),) = arrays.items()
        if key and name is not None:
            source, name = f"{path}:{name}", None
        if array.dtype.names is None:
            table = _from_array(source, array)
        else:
            table = _from_columns(source, {field: array[field] for field in array.dtype.names})
        return table if name is None else table.column(name)
    return _from_columns(source, arrays)


def _load(path: Path, name: str | None) -> dict[str, Array]:
    with path.open("rb") as file:
        try:
            content = np.load(file, allow_pickle=False)
            if isinstance(content, np.ndarray):
                return {"": content}
            if {"format", "shape", "data"} <= set(content):
                from scipy.sparse import load_npz

                return {"": load_npz(path).toarray()}
            if name is None or name in content:
                return {key: np.asarray(content[key]) for key in content if name in (None, key)}
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            raise ValueError(
                f"{path}: not a NumPy file of plain arrays; it is damaged, of another format, "
                "or holds pickled objects"
            ) from None
        raise ValueError(f"{path}: no array is named {name!r}; it has {', '.join(content)}")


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
    values = np.full((shape[0], len(columns)), np.nan)
    text: list[dict[int, str]] = []
    for j, column in enumerate(columns.values()):
        numeric = column.dtype.kind in "biuf"
        text.append({} if numeric else dict(enumerate(map(str, column))))
        if numeric:
            values[:, j] = column
    return Table(source, values, tuple(columns), tuple(text))
