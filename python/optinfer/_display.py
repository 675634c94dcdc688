"""The text table that results print as."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def format_value(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.6g}"
    if isinstance(value, np.ndarray):
        return np.array2string(
            value, formatter={"float_kind": format_value}, threshold=8, separator=", "
        )
    return str(value)


def format_table(
    title: str, header: Sequence[str], rows: Sequence[Sequence[Any]], *, max_rows: int = 40
) -> str:
    """Return `title` above right-aligned columns. A long table shows only its two ends."""
    if len(rows) > max_rows:
        rows = [*rows[: max_rows // 2], ["..."] * len(header), *rows[-(max_rows // 2) :]]
    cells = [list(header), *([format_value(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(map(str.rjust, row, widths)) for row in cells)
    return "\n".join([title, *lines])


def format_fields(title: str, fields: dict[str, Any]) -> str:
    """Return `title` above one line for each name and value."""
    width = max(map(len, fields))
    lines = (f"  {name:<{width}}  {format_value(value)}" for name, value in fields.items())
    return "\n".join([title, *lines])
