"""The variables of a search as numeric columns: numbers, indicators of categories, and lags."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from optinfer._display import listed
from optinfer._typing import Array
from optinfer.graphs.table import Name, as_numbers, find_gaps

#: A column of text with more values than this is taken for an identifier.
MAX_LEVELS = 50


class Lag(NamedTuple):
    """The variable `name`, `steps` rows earlier in time. It equals the tuple ``(name, steps)``.

    Examples
    --------
    >>> Lag("rain", 2)
    rain[t-2]
    """

    name: Name
    steps: int

    def __repr__(self) -> str:
        return f"{self.name}[t-{self.steps}]"


class Column(NamedTuple):
    """A numeric variable, or the indicator of one `level` of a categorical one."""

    #: The column of the user's table from which this one is made.
    source: Name
    level: Any = None
    #: All the variable's levels. Of two, only the second has a column.
    levels: tuple[Any, ...] = ()
    lag: int = 0

    @property
    def variable(self) -> Name:
        return Lag(self.source, self.lag) if self.lag else self.source

    @property
    def label(self) -> Name:
        return f"[{self.variable}={self.level}]" if self.levels else self.variable

    def read(self, cells: Any) -> Array:
        """Return this column from the cells of its variable, with NaN at the gaps."""
        if not self.levels:
            return as_numbers(self.source, cells, allow_gaps=True)
        gaps = find_gaps(cells)
        known = np.asarray(cells, dtype=object)[~gaps]
        if unknown := set(known) - set(self.levels):
            raise ValueError(
                f"column {self.source!r} holds {unknown.pop()!r}, but its categories are "
                f"{listed(self.levels)}"
            )
        values = np.full(len(gaps), np.nan)
        values[~gaps] = known == self.level
        return values


def columns_of(name: Name, cells: Any) -> list[Column]:
    """Return one column for numbers, and the indicators of text or of a pandas categorical."""
    raw, declared = np.asarray(cells), str(getattr(cells, "dtype", "")) == "category"
    if raw.ndim != 1 or not (declared or raw.dtype.kind in "OUST"):
        return [Column(name)]
    known = np.asarray(cells, dtype=object)[~find_gaps(cells)].tolist()
    is_text = bool(known) and all(isinstance(cell, str | bytes) for cell in known)
    if not (is_text or declared):
        return [Column(name)]
    levels, limit = tuple(sorted(set(known), key=str)), min(MAX_LEVELS, len(raw) // 3)
    if not declared and sum(map(_is_number, levels)) > max(len(levels) / 2, 2):
        raise TypeError(
            f"column {name!r} holds numbers as text, such as {next(filter(_is_number, levels))!r}; "
            "convert it to numbers, or to a pandas categorical"
        )
    if len(levels) > limit:
        if all(isinstance(level, numbers.Real) for level in levels):
            return [Column(name)]
        raise ValueError(
            f"column {name!r} has {len(levels)} categories, and at most {limit} are allowed here; "
            "if it identifies the rows, name it as groups or time, or leave it out"
        )
    return [Column(name, level, levels) for level in levels[len(levels) == 2 :]] or [Column(name)]


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def rank_scores(x: Array, tolerance: float = 0.0) -> Array:
    """Return the ranks, evenly spread over (-1, 1). Values within `tolerance` share theirs."""
    order = np.argsort(x)
    ends = np.append(np.flatnonzero(np.diff(x[order]) > tolerance) + 1, len(x))
    counts = np.diff(ends, prepend=0)
    scores = np.empty(len(x))
    scores[order] = np.repeat((2 * ends - counts) / len(x) - 1, counts)
    return scores


class Units:
    """The map from a column's own values to those of mean zero and variance one, and back."""

    def __init__(self, x: Array, ranks: bool) -> None:
        #: For a column taken by its ranks: its distinct values, and their rank scores.
        self.ranks: tuple[Array, Array] | None = None
        if ranks:
            distinct, first = np.unique(x, return_index=True)
            x = rank_scores(x)
            self.ranks = distinct, x[first]
        # Dividing by a power of two is exact, and keeps the squares of any units finite.
        unit = 2.0 ** (math.frexp(np.abs(x).max())[1] - 1)
        self.mean, self.scale = float(np.mean(x / unit) * unit), float(np.std(x / unit) * unit)

    def standardise(self, x: Array) -> Array:
        return ((np.interp(x, *self.ranks) if self.ranks else x) - self.mean) / self.scale

    def restore(self, z: Array) -> Array:
        x = self.mean + self.scale * z
        return np.interp(x, *self.ranks[::-1]) if self.ranks else x
