"""Cells of text as numbers, with a decimal point or a decimal comma."""

import re
import string
from collections.abc import Sequence

import numpy as np

from optinfer._typing import Array

_GAPS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "missing", "-", "?"}
# Typeset and full-width signs, spaces and apostrophes between thousands, and Fortran's exponent.
_PLAIN = str.maketrans("−－．\xa0\u202f'Dd", "--.___ee")
_NUMBER = r"[-+]?([1-9]\d{0,2}([%s_]\d{3})+|\d*)(%s\d*)?([eE][-+]?\d+)?"
_PATTERNS = {".": re.compile(_NUMBER % (",", r"\.")), ",": re.compile(_NUMBER % (".", ","))}
_STARTS_NO_NUMBER = set(string.ascii_letters) - set("iI")
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def is_gap(cell: str) -> bool:
    return cell.strip().lower() in _GAPS


def is_number(cell: str) -> bool:
    return _parse(cell, ".") is not None or _parse(cell, ",") is not None


def is_text(cell: str) -> bool:
    return not is_gap(cell) and (cell[0] in _STARTS_NO_NUMBER or not is_number(cell))


def _parse(cell: str, decimal: str) -> float | None:
    plain = cell.strip().translate(_PLAIN)
    if not (_PATTERNS[decimal].fullmatch(plain) or _INFINITY.fullmatch(plain)):
        return None
    try:
        return float(plain.replace("," if decimal == "." else ".", "").replace(",", "."))
    except ValueError:
        return None


def _decimal_mark(source: str, rows: Sequence[Sequence[str]], lines: Sequence[int]) -> str:
    """Return the one decimal mark under which the whole file can be read."""
    if not any("," in "".join(row) for row in rows):
        return "."
    evidence: dict[str, str] = {}
    for line, row in zip(lines, rows, strict=True):
        for cell in row:
            marks = "".join(mark for mark in ".," if _parse(cell, mark) is not None)
            if len(marks) == 1 or (marks and "," in cell):
                evidence.setdefault(marks, f"{cell.strip()!r} on line {line}")
    if "." in evidence and "," in evidence:
        raise ValueError(
            f"{source}: decimal points and commas are mixed: {evidence['.']}, {evidence[',']}"
        )
    if list(evidence) == [".,"]:
        raise ValueError(
            f"{source}: the comma of {evidence['.,']} may mark decimals or thousands; "
            "save the file with decimal points and no thousands separators"
        )
    return "," if "," in evidence else "."


def parse_cells(
    source: str, rows: Sequence[Sequence[str]], lines: Sequence[int]
) -> tuple[Array, tuple[dict[int, str], ...]]:
    """Return the numbers, with NaN for gaps and text, and each column's text by row."""
    decimal = _decimal_mark(source, rows, lines)
    values = np.full((len(rows), len(rows[0])), np.nan)
    text: tuple[dict[int, str], ...] = tuple({} for _ in rows[0])
    for i, row in enumerate(rows):
        # Python would read the label 1_2 as twelve.
        if decimal == "." and "_" not in "".join(row):
            try:
                values[i] = list(map(float, row))
                continue
            except ValueError:
                pass
        for j, cell in enumerate(row):
            if "_" not in cell and (number := _parse(cell, decimal)) is not None:
                values[i, j] = number
            elif not is_gap(cell):
                text[j][i] = cell.strip()
    return values, text
