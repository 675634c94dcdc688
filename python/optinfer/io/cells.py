"""From a grid of cells, as in a text file or a sheet, to a table: its header and its numbers."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from optinfer.io.names import KEY_NAME, name_key
from optinfer.io.table import Table, as_text

#: The header is sought among this many rows that are not empty.
HEAD_ROWS = 50

_GAPS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "missing", "-", "?"}
# What programs write for want of a value. Other gaps, such as "Na" and "missing", may be names.
_NO_VALUE = re.compile(r"NA|<NA>|#?N/A|n/a|nan|NaN|NULL|null|[-?]|#[A-Z/0]+[!?]")
# Maps typographic minus signs, full-width characters and Fortran's "D" exponent to plain ones.
_PLAIN = str.maketrans("−－．Dd", "--.ee")


def _number_form(point: str, thousands: str) -> re.Pattern[str]:
    sign, whole = "[-+−－]?", rf"([1-9]\d{{0,2}}([{thousands}'\xa0\u202f]\d{{3}})+|\d*)"
    finite = rf"(?=[{point}]?\d){whole}([{point}]\d*)?([de]{sign}\d+)?"
    return re.compile(f"{sign}(inf(inity)?|{finite})", re.IGNORECASE)


_NUMBER = {".": _number_form(".．", ","), ",": _number_form(",", ".．")}
#: An example cell for each decimal mark: "." and ",", or "?." and "?," if it may mark thousands.
Marks = dict[str, str]


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_number(cell: str) -> bool:
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def only_words(cells: list[str]) -> bool:
    return not any(map(is_number, cells)) and any(cell.lower() not in _GAPS for cell in cells)


def find_header(source: str, rows: list[Row]) -> tuple[list[str] | None, list[Row]]:
    """Return the column names, if any, and the rows of data among the first `rows` of a file.

    The header is the fullest row of words above the numbers. Of equally full ones, it is the first
    after the last empty line. What stands above it is a title.
    """
    if not (data := [row.cells for row in rows if not only_words(row.cells)]):
        if len(rows) < 2:
            raise ValueError(f"{source}: there are no rows of data")
        line, cells = rows[-1]
        raise ValueError(f"{source}: no line has a plain number; line {line} is {cells!r:.80}")
    length, filled = len(data[-1]), [sum(map(bool, row.cells)) for row in rows]
    width = max(sum(map(bool, cells)) for cells in data[len(data) // 2 :])
    # The rows that may be the header, each with its merit, and the first row of data.
    found: dict[int, tuple[int, int]] = {}
    first = None
    for i, (line, cells) in enumerate(rows):
        skipped = line - i  # This grows at each empty line or comment.
        if only_words(cells):
            fits = abs(len(cells) - length) <= 1 and (filled[i] >= min(2, width) or not cells[0])
            # A note such as "Run, 12" is shorter than the header, or set apart from it.
            above = first is None or filled[first] < width - 1 or rows[first].line - first < skipped
            # Below a header or numbers, "C, NA" is a row of data that lacks its value.
            lacking = (found or first is not None) and all(map(_NO_VALUE.fullmatch, cells[1:]))
            if fits and above and not (lacking and length > 1) and i + 1 < len(rows):
                found[i] = min(filled[i], width), skipped
            continue
        # A name and one number may be a note, as "Run, 12" is, or a row of a labelled column.
        lone_value = not is_number(cells[0]) and sum(map(is_number, cells)) == 1
        if first is None and not (lone_value and (len(cells) != length or filled[i] < width - 1)):
            first = i
        if not lone_value:
            break
    first = first or 0
    if _numbers_the_columns(rows[first:]):
        return rows[first].cells, rows[first + 1 :]
    if found:
        best = max(found, key=found.__getitem__)
        return rows[best].cells, rows[best + 1 :]
    if length > 2 and len(data) > 1 and rows[first].cells == [*map(str, range(length))]:
        raise ValueError(
            f"{source}: line {rows[first].line} (0, 1, 2, ...) may be column numbers or data; "
            "delete it, or put a line of column names above it"
        )
    return None, rows[first:]


def _numbers_the_columns(rows: list[Row]) -> bool:
    """Whether the first row is a header such as "bin,10,20", or pandas's ",0,1"."""
    corner, *names = rows[0].cells
    below = [row.cells[0] for row in rows[1:]]
    if not (names and below and all(below)) or is_number(corner):
        return False
    if all(name.lower() in _GAPS for name in names):
        return False
    counts = any(names == [str(first + j) for j in range(len(names))] for first in (0, 1))
    square = len(names) > 1 and names[: len(below)] == below
    if corner:
        # Over names of rows, any other word names a row too.
        numbered = square or (counts and len(names) > 1 and all(map(is_number, below)))
        return only_words([corner]) and (numbered or bool(KEY_NAME.fullmatch(name_key(corner))))
    return counts or square or only_words(below)


def decimal_marks(source: str, cells: Iterable[str]) -> Marks:
    """Return the decimal marks that the cells show, and refuse a mix of the two."""
    shown: Marks = {}
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark, form in _NUMBER.items() if form.fullmatch(cell)]
            if marks:
                shown.setdefault(marks[0] if len(marks) == 1 else "?" + ",."["." in cell], cell)
    if "." in shown and "," in shown:
        raise ValueError(
            f"{source}: decimal points and commas are mixed: {shown['.']!r} and {shown[',']!r}"
        )
    return shown


def ambiguous_mark(source: str, cell: str, or_else: str = "or thousands") -> ValueError:
    return ValueError(
        f"{source}: the {'point' if '.' in cell else 'comma'} of {cell!r} may mark decimals "
        f'{or_else}; name the decimal mark with --decimal (in Python, decimal="." or ",")'
    )


def interpret(
    body: Table, header: list[str] | None, decimal: str | None, numbers: Iterable[str] = ()
) -> Table:
    """Return the rows of data under their header, with the text that spells numbers converted.

    `numbers` are examples of cells that were converted already, and `decimal` is the mark to assume
    if no cell settles it.
    """
    shown = decimal_marks(body.source, chain(numbers, *(cells.values() for cells in body.text)))
    mark = "," if "," in shown else "." if "." in shown else decimal
    if mark is None and "?," in shown:
        raise ambiguous_mark(body.source, shown["?,"])
    names = [" ".join(as_text(name).split()) for name in header or ()] + [""] * len(body.text)
    used = [j for j, count in enumerate(body.n_filled()) if count or names[j]]
    _convert(body, mark or ".")
    table = replace(
        body if len(used) == len(body.text) else body.take(used),
        header=None if header is None else tuple(names[j] or f"column {j + 1}" for j in used),
        decimal_comma=shown.get(","),
        doubtful_point=None if mark else shown.get("?."),
    )
    # pandas and R leave the column of row names without a name.
    if len(used) > 1 and not names[used[0]] and names[used[1]]:
        return replace(table.drop([0]), labels=table.cells(0))
    return table


def _convert(table: Table, mark: str) -> None:
    """Turn the text that spells a number or a gap into its value, in place."""
    digits = str.maketrans(mark, ".", "'\xa0\u202f" + ",."[mark == ","])
    for j, cells in enumerate(table.text):
        for i, cell in list(cells.items()):
            if cell.lower() in _GAPS:
                del cells[i]
            elif _NUMBER[mark].fullmatch(cell):
                table.values[i, j] = float(cell.translate(_PLAIN).translate(digits))
                del cells[i]
