"""Writes a command's rows as a table, CSV or JSON, and saves its plot."""

import argparse
import csv
import errno
import io
import json
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from optinfer._errors import require
from optinfer._files import atomic_write, os_error, write_text
from optinfer.io.reader import split_source

Rows = list[dict[str, Any]]

_OTHER_FORMATS = (
    ".xlsx", ".xls", ".ods", ".npy", ".npz", ".parquet", ".root", ".h5", ".pdf", ".png",
)  # fmt: skip


def prepare(args: argparse.Namespace) -> None:
    """Refuse, before any long work, outputs that could not be written. This sets ``args.format``.

    Options of the type `Path` are outputs. Inputs are text, as they may end in ``:NAME``.
    """
    values = [*vars(args).values(), *(getattr(args, "patch", None) or ())]
    inputs = (split_source(value)[0] for value in values if isinstance(value, str))
    taken = list(filter(os.path.isfile, inputs))
    for path in (value for value in values if isinstance(value, Path)):
        _check_writable(path)
        if any(_same_file(path, other) for other in taken):
            raise ValueError(
                f"{path}: another argument names this file, which would be overwritten"
            )
        taken.append(path)
    if "format" in args:
        args.format = _format(args)
    for path in filter(None, (args.plot, getattr(args, "curves", None))):
        canvas = require("matplotlib.backend_bases", "plot", "plotting").FigureCanvasBase
        if path.suffix[1:].lower() not in canvas.get_supported_filetypes():
            raise ValueError(f"{path}: a plot's name must end in .png, .pdf or .svg")


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise os_error(errno.EISDIR, path)
    if not path.parent.is_dir():
        raise os_error(errno.ENOENT, path.parent)
    # A file is replaced by a new one beside it; a device is written to.
    needed = [path] if path.exists() else []
    if path.is_file() or not path.exists():
        needed.append(path.resolve().parent)
    if not all(os.access(place, os.W_OK) for place in needed):
        raise os_error(errno.EACCES, path)


def _same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def _format(args: argparse.Namespace) -> str:
    """Return the format of the output, or refuse a file extension that we cannot write."""
    suffix = args.output.suffix.lower() if args.output else ""
    kind: str | None = args.format or args.formats.get(suffix)
    if suffix in _OTHER_FORMATS or kind is None:
        raise ValueError(
            f"{args.output}: cannot write {suffix} files; end the name in .csv, .json or .txt"
            + ", or give --format" * (suffix not in _OTHER_FORMATS)
        )
    return kind


def new_axes(panels: int = 1) -> Any:
    """Return the axes of a figure that needs no display."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.2, 3 + 1.3 * panels), dpi=150, layout="constrained")
    return figure.subplots(panels, sharex=True)


def save_figure(figure: Any, path: Path) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def write(
    args: argparse.Namespace, table: Callable[[], str], about: dict[str, Any], name: str, rows: Rows
) -> None:
    """Write `rows` as CSV, or `about` with `rows` under `name` as JSON, or else ``table()``."""
    if args.format == "json":
        text = json.dumps(_strict({**about, name: rows}), indent=2, ensure_ascii=False)
    else:
        text = _csv(rows) if args.format == "csv" else table()
    text = text.removesuffix("\n") + "\n"
    if args.output is None:
        sys.stdout.write(text)
    else:
        write_text(args.output, text)


def _csv(rows: Rows) -> str:
    columns = [[row[name] for row in rows] for name in rows[0]]
    texts = (map(_text_cell, cells) if isinstance(cells[0], str) else cells for cells in columns)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(rows[0])
    writer.writerows(zip(*texts, strict=True))
    return text.getvalue()


def _text_cell(text: str) -> str:
    # A spreadsheet would run such a name as a formula.
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity: write null, "inf" and "-inf"."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_strict, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
