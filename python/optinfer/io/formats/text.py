"""Delimited text: its separator, its header, and its rows of data as columns.

One call of NumPy or of pandas splits the data into columns, and all else is common to the two.
Neither is enough alone: NumPy takes twice as long on a large file, and loading pandas would add a
third to the time of a short command.
"""

import csv
import io
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from optinfer.io import cells
from optinfer.io.cells import Marks, Row
from optinfer.io.table import Table

#: Matches an empty line or a comment. Spreadsheet errors such as #DIV/0! are cells, not comments.
is_skipped = re.compile(
    r'\s*("?#(?!N/A|[A-Z/0]+[!?])|%|```|"?sep=.\W*$|[\s,;|]*($|""[\s,;|"]*$))'
).match
# Commas come last, as they may mark decimals.
_SEPARATORS = {"\t": r"\t(?<![,;]\t)", ";": ";", "|": r"\|", ",": ",", " ": " "}
# Up to the first number of characters NumPy parses as fast as pandas. Up to the second, it loses
# less time than pandas takes to load.
_SMALL, _NOT_WORTH_LOADING = 2_000_000, 50_000_000


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as CSV UTF-8 or .xlsx") from None


def parse_lines(source: str, given: list[str], decimal: str | None) -> Table:
    lines = ["" if is_skipped(line) else line for line in given]
    separator = _separator(lines)
    if separator == "," and decimal != "." and (cell := _lone_column_with_commas(lines)):
        if decimal is None:
            raise cells.ambiguous_mark(source, cell, "or separate two columns")
        separator = ";"
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    try:
        head = list(islice(_rows(lines, separator), cells.HEAD_ROWS))
        header, head = cells.find_header(source, head)
        start = head[0].line - 1
        if header is None and start and given[start - 1].startswith("#"):
            header = _header_in_comment(given[start - 1], separator, head[0])
        shown = cells.decimal_marks(source, islice((c for row in head for c in row.cells), 1000))
        body = _split(source, lines[start:], separator, head[0], shown, decimal)
        header = _check_lengths(header, head, body, lines, separator)
    except csv.Error as error:
        raise ValueError(f"{source}: not delimited text: {error}") from None
    table = cells.interpret(body, header, decimal, shown.values())
    if separator == ";" and table.doubtful_point and len(body.text) > 1:
        raise cells.ambiguous_mark(source, table.doubtful_point, "or thousands beside semicolons")
    return table


def _split(
    source: str, lines: list[str], separator: str, first: Row, shown: Marks, decimal: str | None
) -> Table:
    """Return the lines from the `first` row of data on, with their plain numbers converted."""
    text, places = "\n".join(lines), [i for i, line in enumerate(lines, first.line) if line]
    # Where a point or a comma may mark thousands, there is no `mark` and all cells stay text.
    mark = None
    if "." in shown or (separator == "," and '"' not in text and decimal != ","):
        mark = "."
    elif separator != "," and "." not in text and ("," in shown or "," not in text):
        mark = ","
    longest = _SMALL if "pandas" in sys.modules else _NOT_WORTH_LOADING
    if mark == "." and len(text) < longest and '"' not in text and "\0" not in text:
        # NumPy refuses rows of another length, and gaps or words among numbers.
        with suppress(ValueError):
            kinds = [("", object if c and not cells.is_number(c) else float) for c in first.cells]
            delimiter = None if separator == " " else separator
            rows = np.loadtxt(lines, kinds, comments=None, delimiter=delimiter, ndmin=1)
            return Table.of_columns(source, [rows[name] for name in rows.dtype.names or ()], places)

    import pandas as pd

    lengths = (len(x.split()) if separator == " " else x.count(separator) + 1 for x in lines)
    # Before version 3.1, the default converter loses the last digits.
    old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    try:
        frame = pd.read_csv(
            io.BytesIO(text.replace("\0", "\ufffd").encode()),
            sep=separator,
            names=range(max(len(first.cells), *lengths)),
            dtype=None if mark else object,
            decimal=mark or ".",
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            low_memory=False,
            **({"float_precision": "round_trip"} if old else {}),
        )
    except pd.errors.ParserError as error:
        raise csv.Error(error) from None
    # "True" and "False" are words, not the numbers 1 and 0.
    columns = [c.to_numpy(object if c.dtype.kind == "b" else None) for _, c in frame.items()]
    return Table.of_columns(source, columns, places)


def _separator(lines: list[str]) -> str:
    """Return the first separator that most of the last lines, which are data, have."""
    filled = islice(filter(None, reversed(lines)), cells.HEAD_ROWS)
    last = [re.sub(r'"[^"]*"', "0", line).strip() for line in filled]
    data, common = [line for line in last if re.search(r"\d", line)] or last, []
    for separator, pattern in _SEPARATORS.items():
        found = [bool(re.search(pattern, line)) for line in data]
        if 2 * sum(found) >= len(found) > 0 and (separator != " " or any(found[:2])):
            common.append(separator)
            # A tab or an "&amp;" in the labels sets no number apart. A later separator then takes
            # its place, if it is in every line of data and in the header.
            parts = (part.strip() for line in data for part in line.split(separator))
            everywhere = all(separator in line for line in last[: len(data) + 1])
            if (len(common) == 1 or everywhere) and any(map(cells.is_number, parts)):
                return separator
    return common[0] if common else ";"


def _lone_column_with_commas(lines: list[str]) -> str | None:
    """Return an example line if the file may be one named column of numbers such as "8,2"."""
    filled = (i for i in reversed(range(len(lines))) if lines[i])
    top = next((i for i in filled if not re.fullmatch(r"[-+]?\d+(,\d+)?\s*", lines[i])), -1)
    if top < 0 or "," in lines[top] or not cells.only_words([lines[top]]):
        return None
    below = lines[top + 1 :]
    return next((line for line in below if "," in line and below[0]), None)


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    """Yield rows of any length, as titles and headers are."""
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    line = 1
    for row in reader:
        if any(stripped := list(map(str.strip, row))):
            yield Row(line, stripped)
        line = reader.line_num + 1


def _header_in_comment(comment: str, separator: str, first: Row) -> list[str] | None:
    """`numpy.savetxt` writes the header as a comment just above the data."""
    for _, names in _rows([comment.lstrip("# ").rstrip()], separator):
        if cells.only_words(names) and len(names) == len(first.cells):
            return names
    return None


def _check_lengths(
    header: list[str] | None, head: list[Row], body: Table, lines: list[str], separator: str
) -> list[str] | None:
    """Refuse rows of another length, which pandas pads. Return the header of all the columns."""
    source, filled, lengths = body.source, body.n_filled(), [len(row.cells) for row in head]
    length, width = max(lengths, key=lengths.count), 1 + max(np.flatnonzero(filled), default=0)
    if width > length or filled[width - 1] < len(body.values):
        for line, row in _rows(lines, separator):
            if line >= head[0].line and (len(row) < min(width, length) or any(row[length:])):
                raise ValueError(
                    f"{source}: line {line} has {len(row)} values where other lines have {length}, "
                    f"with {separator!r} as the separator"
                )
    if header is None:
        return None
    corner = head[0].cells[0]
    if len(header) == width - 1 and (corner == "1" or not cells.is_number(corner)):
        return ["", *header]  # R gives the column of row names no name.
    if len(header) < width or any(header[length:]):
        raise ValueError(f"{source}: the header has {len(header)} names for {length} columns")
    return header
