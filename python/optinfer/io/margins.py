"""Finds the parts of a table that are not data: row labels, remarks and totals."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optinfer._typing import Array
from optinfer.io.names import KEY_NAME, name_key
from optinfer.io.table import Table

_TOTAL = re.compile(r"(?<![^\W_])(tot|total[es]?|sum|s[uo]mm?[ae]|gesamt|all|overall|σ)(?![^\W_])")
_AXIS = re.compile(
    r"((reco|true)[ _]?)?(energy|wavelength|mass|p_?t|e(?=[\W_]|lo|hi|min|max))"
    r"([ _]?(low?|hi|high|min|max|mid))?(\W.*|_[kmg]?ev)?|.*(?<![a-z])(edge|cent(er|re))s?\b.*"
)


def without_labels(table: Table, key: Sequence[str] = (), keep: Sequence[str] = ()) -> Table:
    """Remove the columns that label the rows, such as those in `key`, and columns of remarks.

    The columns in `keep` are known to be data.
    """
    n_rows, n_columns = table.values.shape
    # The columns that may name the rows, in order of preference.
    named, kept = [j for name in key for j in table.find(name)], set(map(name_key, keep))
    if len(table.text[0]) == n_rows:
        named.append(0)
    named += [j for j, name in enumerate(table.names) if name in table.keys]
    keys = [j for j in range(n_columns) if _is_key(table, j, kept)]
    # Among parameters called "bin low", "bin high" and the like, none is a key.
    named += keys if len(keys) < n_columns else []
    remarks = [j for j in range(n_columns) if _holds_words(table, j)]
    errors = [j for j, name in enumerate(table.names) if name in table.errors]
    aside = {*named, *remarks, *errors}
    if len(aside) in (0, n_columns):
        return table
    named += [j for j in remarks if len(set(table.text[j].values())) == n_rows]
    rest = table.drop(sorted(aside))
    # With several keys, such as a channel and a bin within it, no one may be enough.
    columns = [table.cells(j) for j in dict.fromkeys(named)]
    joined = tuple(map(" ".join, zip(*columns, strict=True))) or None
    labels = next((cells for cells in columns if len(set(cells)) == n_rows), joined)
    # Names in an unnamed first column take precedence over a remark, but row numbers do not.
    if labels is None or (named[0] in remarks and not "".join(table.labels or "0").isdigit()):
        labels = table.labels
    return replace(rest, labels=labels, header=table.header and rest.header)


def _is_key(table: Table, j: int, kept: set[str]) -> bool:
    """Whether a column labels the rows. "bin" always does; "index" may be a spectral index."""
    name, numbers = name_key(table.names[j]), table.values[:, j]
    if name in kept or not KEY_NAME.fullmatch(name):
        return False
    whole = np.all(np.isnan(numbers) | (numbers == np.round(numbers)))
    return bool("bin" in name or (whole and len(set(table.cells(j))) == len(numbers)))


def _holds_words(table: Table, j: int) -> bool:
    """Whether a named column has words alone. "1.5 kg" or "#DIV/0!" was meant as a number."""
    cells = table.text[j].values()
    words = all(cell[0].isalpha() for cell in cells)
    return bool(table.header and cells and words and np.isnan(table.values[:, j]).all())


def refuse_total_row(table: Table) -> None:
    """Refuse a last row that is a spreadsheet's sum of the others."""
    last = len(table.values) - 1
    words = [cells.get(last, "") for cells in table.text] + list(table.labels or ())[-1:]
    named = last > 1 and _TOTAL.search(name_key(" ".join(words)))
    if named and _is_sum(table.values[last], table.values[:last]):
        raise ValueError(f"{table.row_name(last)} is the total of the rows above; delete it")


def without_total_column(table: Table) -> Table:
    """Set aside a column that is called a total and is the sum of the others."""
    for j, name in enumerate(table.header or ()):
        called = len(table.text) > 2 and _TOTAL.search(name_key(name))
        if called and _is_sum(table.values[:, j], np.delete(table.values, j, axis=1).T):
            return table.drop([j])
    return table


def _is_sum(total: Array, terms: Array) -> bool:
    """Whether `total` is the sum of `terms`, allowing for numbers rounded to two digits."""
    with np.errstate(invalid="ignore", over="ignore"):
        gap, size = np.abs(total - terms.sum(axis=0)), np.abs(terms).sum(axis=0)
    known = np.isfinite(gap)
    return bool(known.any() and gap[known].sum() <= 0.05 * size[known].sum())


def doubtful_key(response: Table, others: Sequence[Table]) -> str | None:
    """Describe a column of the response that may name its rows, or may be a parameter.

    `others` are files with the same rows, without the columns that are in use.
    """
    values, names = response.values, response.names
    if min(values.shape) < 2:
        return None
    for other in others:
        columns = {np.sort(column).tobytes() for column in other.values.T}
        headers = set(map(name_key, other.header or ())) if response.header else set()
        for name, column in zip(names, np.sort(values, axis=0).T, strict=True):
            distinct = np.all(column[1:] > column[:-1])
            if distinct and (name_key(name) in headers or column.tobytes() in columns):
                return f"column {name!r} is also in {other.source}"
    # A constant column is the intercept of a regression, whose other columns are often ordered.
    if response.header is None or np.any(np.ptp(values, axis=0) == 0):
        return None
    axes = [bool(_AXIS.fullmatch(name_key(name))) for name in names]
    for j in (0, len(names) - 1):
        steps = np.diff(values[:, j])
        counts = len(steps) > 1 and np.all(steps == 1) and values[0, j] in (0, 1)
        if (counts and j == 0 and not response.labels) or (
            axes[j] and not all(axes) and (np.all(steps > 0) or np.all(steps < 0))
        ):
            return f"column {names[j]!r} runs in order"
    return None
