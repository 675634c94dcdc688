"""Delimited text: the separator, and which lines are titles, the header and data."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from optinfer.cli.files.cells import is_gap, is_number, is_text, parse_cells
from optinfer.cli.files.table import Table

# Spreadsheet errors such as #DIV/0! are cells, not comments.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|%|```|\"?sep=.\W*$)")
_ENCODING = "utf-8-sig"
_SAMPLE, _ROWS_SEEN = 50, 4  # lines
_SHORT_FILE = 2000  # bytes


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def only_words(self) -> bool:
        return not any(map(is_number, self.cells)) and not all(map(is_gap, self.cells))


def read_text(path: Path) -> Table:
    try:
        # A pipe has no size, and could not be read twice.
        long = path.stat().st_size > _SHORT_FILE
        return (long and _read_plain(path)) or _read_cells(path)
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as CSV UTF-8, .npy or .npz") from None
    except csv.Error as error:
        raise ValueError(f"{path}: not delimited text: {error}") from None


def _read_cells(path: Path) -> Table:
    lines, comments = _without_comments(path.read_text(encoding=_ENCODING))
    return _parse(str(path), lines, comments, _find_separator(lines))


def _read_plain(path: Path) -> Table | None:
    """Read a file of numbers, and perhaps row names, in a fraction of the time and memory.

    Its first lines give the layout, and NumPy reads the rest. None if any row is of another form.
    """
    names: list[str] = []

    def keep_name(cell: str) -> float:
        names.append(unicodedata.normalize("NFC", cell.strip()))
        return np.nan

    try:
        with path.open(encoding=_ENCODING) as file:
            opening = _opening(file)
            lines, comments = _without_comments("".join(opening))
            separator = _find_separator(lines[-_ROWS_SEEN:])
            head = _parse(str(path), lines, comments, separator)
            labelled, named = head.labels is not None, len(head.text[0]) == len(head.values)
            values = np.loadtxt(
                chain(opening[head.line_of(0) - 1 :], file),
                delimiter=separator.strip(" ") or None,
                comments=None,
                quotechar='"',
                converters={0: keep_name} if labelled or named else None,
                encoding=None,
                ndmin=2,
            )
    except ValueError:
        return None
    if values.shape[1] != len(head.names) + labelled or any(map(_COMMENT.match, names)):
        return None
    # Only an error needs a line's number.
    table = replace(head, values=values, line_of=lambda row: _read_cells(path).line_of(row))
    if labelled:
        return replace(table, values=values[:, 1:], labels=tuple(names))
    if named and not (len(head.names) > 1 and all(map(is_text, names))):
        return None
    return replace(table, text=(dict(enumerate(names)), *head.text[1:]))


def _opening(file: Iterable[str]) -> list[str]:
    """Return the first lines, up to a few that look like data."""
    lines, run = [], 0
    for line in islice(file, 4 * _SAMPLE):
        lines.append(line)
        run = run + 1 if line.rstrip()[-1:].isdigit() and not _COMMENT.match(line) else 0
        if run == _ROWS_SEEN:
            break
    return lines


def _without_comments(text: str) -> tuple[list[str], dict[int, str]]:
    """Return the lines with the comments blank, and the comments by line number."""
    lines = unicodedata.normalize("NFC", text).split("\n")
    comments = {i + 1: line for i, line in enumerate(lines) if _COMMENT.match(line)}
    for number in comments:
        lines[number - 1] = ""
    return lines, comments


def _parse(source: str, lines: list[str], comments: dict[int, str], separator: str) -> Table:
    header, rows = _find_header(_split(lines, separator))
    if not rows:
        raise ValueError(f"{source}: there are no rows of data")
    if header is None:
        header = _header_in_comment(comments.get(rows[0].line - 1, ""), separator, rows[0])
    return _build_table(source, header, rows)


def _split(lines: list[str], separator: str) -> list[_Row]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for cells in reader:
        if "".join(cells).strip():
            rows.append(_Row(line, cells))
        line = reader.line_num + 1
    return rows


def _find_separator(lines: list[str]) -> str:
    """Judge by the last lines, which are data. Commas come late as they may mark decimals."""
    filled = (line.strip() for line in reversed(lines) if line.strip(" \t,;"))
    sample = list(islice(filled, _SAMPLE))
    unquoted = [re.sub(r'"[^"]*"', "0", line) for line in sample]
    unquoted = [line for line in unquoted if re.search(r"\d", line)] or unquoted
    for separator, pattern in (("\t", r"(?<![,;])\t"), (";", ";"), ("|", r"\|"), (",", ",")):
        found = sum(bool(re.search(pattern, line)) for line in unquoted)
        if found and 2 * found >= len(unquoted):
            return separator
    return " " if any(len(line.split()) > 1 for line in unquoted[:2]) else ";"


def _find_header(rows: list[_Row]) -> tuple[list[str] | None, list[_Row]]:
    """Return the column names, if any, and the rows of data. Titles and notes above are left."""
    if not rows:
        return None, rows
    width = max(row.filled for row in rows[-_SAMPLE:] if row is rows[-1] or not row.only_words)
    start = next((i for i in range(len(rows)) if not _is_preamble(rows, i, width)), len(rows))
    above = [i for i in range(start) if rows[i].only_words and rows[i].filled >= min(2, width)]
    # A title in a spreadsheet's first cell is no header, but ",name" over an index is.
    above += [i for i in range(start) if not rows[i].cells[0].strip() and i not in above]
    above = [i for i in above if abs(len(rows[i].cells) - len(rows[-1].cells)) <= 1]
    if not above:
        first = rows[start].cells if start < len(rows) else []
        if len(first) > 1 and first == ["", *map(str, range(len(first) - 1))]:
            return first, rows[start + 1 :]  # What pandas writes for an unnamed frame.
        return None, rows[start:]
    # Of several candidates take the fullest in the last block; any row below it stays, as data.
    block = max(above)
    while block > 0 and rows[block - 1].line == rows[block].line - 1:
        block -= 1
    best = max((i for i in sorted(above) if i >= block), key=lambda i: min(rows[i].filled, width))
    return rows[best].cells, rows[best + 1 :]


def _is_preamble(rows: list[_Row], i: int, width: int) -> bool:
    """A row with a number is only a note ("Run, 12") if it is a name and a value above a header."""
    row = rows[i]
    if row.only_words:
        return True
    if is_number(row.cells[0]) or is_gap(row.cells[0]):
        return False
    for j in range(i + 1, min(i + _SAMPLE, len(rows))):
        set_apart = rows[j].line - row.line > j - i
        if rows[j].only_words and rows[j].filled >= width - 1:
            return set_apart or row.filled <= min(2, width - 1)
        if is_number(rows[j].cells[0]):
            break
    # With no header below, only a line of another length than the data is a title.
    return sum(map(is_number, row.cells)) <= 1 and len(row.cells) != len(rows[-1].cells)


def _header_in_comment(comment: str, separator: str, first: _Row) -> list[str] | None:
    """`numpy.savetxt` writes the header as a comment just above the data."""
    for row in _split([comment.lstrip("#% ")], separator) if comment.startswith("#") else []:
        if row.only_words and len(row.cells) == len(first.cells):
            return row.cells
    return None


def _build_table(source: str, header: list[str] | None, rows: list[_Row]) -> Table:
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    used = [j for j in range(width) if any("".join(row.cells[j : j + 1]).strip() for row in rows)]
    for line, cells in rows:
        if len(cells) <= max(used, default=0) or "".join(cells[width:]).strip():
            raise ValueError(
                f"{source}: line {line} has {len(cells)} values where other lines have {width}"
            )
    lines, labels, names = [row.line for row in rows], None, None
    if header is not None:
        header = [name.strip().replace("\n", " ") for name in header]
        if len(header) == width - 1 and width - 1 in used:
            if is_number(rows[0].cells[0]) and rows[0].cells[0] != "1":
                raise ValueError(f"{source}: the header has {width - 1} names for {width} columns")
            header = ["", *header]  # R gives the column of row names no name.
        if any(header[width:]):
            raise ValueError(f"{source}: the header has {len(header)} names for {width} columns")
        used = sorted({*used, *(j for j, name in enumerate(header) if name)})
        if not header[0] and used[0] == 0 and len(used) > 1:
            labels, used = tuple(row.cells[0].strip() for row in rows), used[1:]
        names = tuple(header[j] or f"column {j + 1}" for j in used)
    elif len(rows) > 1 and len(used) > 2 and rows[0].cells == [*map(str, range(width))]:
        raise ValueError(
            f"{source}: line {lines[0]} (0, 1, 2, ...) may be column numbers or data; "
            "delete it, or put a line of column names above it"
        )
    body = [row.cells for row in rows]
    if len(used) < width or any(len(cells) != width for cells in body):
        body = [[cells[j] if j < len(cells) else "" for j in used] for cells in body]
    values, text = parse_cells(source, body, lines)
    return Table(source, values, names, text, lines.__getitem__, labels)
