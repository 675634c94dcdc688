"""The result of a coverage study."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from optinfer._checks import as_probability
from optinfer._display import format_table
from optinfer._resources import batches
from optinfer._typing import Array
from optinfer.intervals.coverage.records import COVERED, EMPTY, FAILED, PENDING, Layout, Records

_PIECE = 2**14


class Failure(NamedTuple):
    method: str
    truth: str
    replicate: int
    message: str


@dataclass(frozen=True, eq=False, repr=False)
class CoverageStudy:
    """The result of `coverage_study`. Print it for a table, or call `plot`.

    Each figure is a number if the study had one method, one truth and one functional. Otherwise it
    is an array, with an axis for each of the three that was given as several, in that order. Values
    for each replicate have one more axis at the end.
    """

    _layout: Layout
    _records: Records

    @property
    def methods(self) -> tuple[str, ...]:
        """The names of the methods."""
        return self._layout.methods

    @property
    def truths(self) -> tuple[str, ...]:
        """The names of the truths."""
        return self._layout.truths

    @property
    def functionals(self) -> tuple[str, ...]:
        """The names of the functionals."""
        return self._layout.functionals

    @property
    def confidence_level(self) -> float:
        """The nominal level."""
        return self._layout.confidence_level

    @property
    def true_value(self) -> Any:
        """The value that the intervals should cover."""
        return self._shaped(np.broadcast_to(self._layout.true_values, self._layout.shape))

    @property
    def n_replicates(self) -> Any:
        """The number of replicates, failed ones included. An unfinished study gives an array."""
        return int(self._done.flat[0]) if np.ptp(self._done) == 0 else self._shaped(self._done)

    @property
    def coverage(self) -> Any:
        """The fraction of replicates whose interval holds the true value. Failures count as no."""
        return self._share(self._count(COVERED))

    @property
    def joint_coverage(self) -> Any:
        """The fraction of replicates whose intervals hold all the true values at once."""
        hits = np.count_nonzero((self._records.outcome == COVERED).all(2, keepdims=True), axis=-1)
        share = self._share(hits)
        return share[..., 0][()] if self._layout.axes[2] else share

    def coverage_bounds(self, confidence_level: float = 0.95) -> tuple[Any, Any]:
        """Return the two-sided Clopper-Pearson bounds on `coverage`."""
        tail = (1 - as_probability("confidence_level", confidence_level)) / 2
        hits = self._count(COVERED)
        misses = self._done - hits
        low = scipy.special.betaincinv(np.maximum(hits, 1), misses + 1, tail)
        high = scipy.special.betaincinv(hits + 1, np.maximum(misses, 1), 1 - tail)
        return self._shaped(np.where(hits, low, 0.0)), self._shaped(np.where(misses, high, 1.0))

    @property
    def mean_length(self) -> Any:
        """The mean length of the intervals, or None with ``lengths=False``.

        An empty interval has length zero and a failed one is left out. One unbounded interval
        makes the mean infinite.
        """
        return self._over_lengths(0)

    @property
    def mean_length_error(self) -> Any:
        """The standard error of `mean_length`."""
        return self._over_lengths(1)

    @property
    def n_empty(self) -> Any:
        """The number of empty intervals. With ``lengths=False`` it is not known, and is zero."""
        return self._shaped(self._count(EMPTY))

    @property
    def n_failed(self) -> Any:
        """The number of replicates that gave no interval; see `failures`."""
        return self._shaped(self._count(FAILED))

    @property
    def failures(self) -> list[Failure]:
        """The `method`, `truth`, `replicate` and error `message` of each failed replicate."""
        return [
            Failure(self.methods[method], self.truths[truth], replicate, message)
            for (method, truth, replicate), message in sorted(self._records.errors.items())
        ]

    @property
    def covered(self) -> Array:
        """Whether each replicate's interval holds the true value."""
        return np.asarray(self._shaped(self._records.outcome == COVERED))

    @property
    def low(self) -> Any:
        """Each replicate's lower endpoint (NaN if empty or failed); None with ``lengths=False``."""
        return self._shaped(self._records.arrays["low"]) if self._layout.lengths else None

    @property
    def high(self) -> Any:
        """Each replicate's upper endpoint, in the same form as `low`."""
        return self._shaped(self._records.arrays["high"]) if self._layout.lengths else None

    def table(self) -> list[dict[str, Any]]:
        """Return a dict for each method, truth and functional, ready for `pandas.DataFrame`."""
        low, high = self.coverage_bounds()
        columns = {
            "true_value": self.true_value,
            "replicates": self.n_replicates,
            "coverage": self.coverage,
            "coverage_low": low,
            "coverage_high": high,
        }
        if self._layout.lengths:
            columns["mean_length"] = self.mean_length
            columns["mean_length_error"] = self.mean_length_error
            columns["empty"] = self.n_empty
        columns["failed"] = self.n_failed
        figures = [column.ravel().tolist() for column in np.broadcast_arrays(*columns.values())]
        places = product(self.methods, self.truths, self.functionals)
        names = ["method", "truth", "functional", *columns]
        rows = zip(places, *figures, strict=True)
        return [dict(zip(names, (*place, *row), strict=True)) for place, *row in rows]

    def plot(self, axes: Any = None) -> Any:
        """Draw the coverage with its bounds and the mean length; return the one or two axes."""
        from optinfer.plotting.coverage import plot_coverage

        return plot_coverage(self.table(), self.confidence_level, axes)

    def format(self, max_rows: int = 40) -> str:
        """Return the table as text. If it has over `max_rows` rows, the middle is left out."""
        rows = [_printed(row) for row in self.table()]
        finished = isinstance(self.n_replicates, int)
        shown = {name: any(row.get(name) for row in rows) for name in ("empty", "failed")}
        _, shown["truth"], shown["functional"] = self._layout.axes
        shown["replicates"] = not finished
        header = [name for name in rows[0] if shown.get(name, True)]
        kinds = {"two-sided": "intervals", "less": "upper limits", "greater": "lower limits"}
        kind = "simultaneous " * self._layout.simultaneous + kinds[self._layout.alternative]
        count = f"{self.n_replicates:,} replicates" if finished else "unfinished"
        title = f"Coverage of {100 * self.confidence_level:g}% {kind}, {count}"
        cells = [[row[name] for name in header] for row in rows]
        text = format_table(title, header, cells, max_rows=max_rows)
        if self._layout.simultaneous:
            joint = ", ".join(f"{share:.4f}" for share in np.ravel(self.joint_coverage))
            text += f"\nAll functionals at once: {joint}"
        return text

    def __repr__(self) -> str:
        return self.format()

    def _shaped(self, values: Array) -> Any:
        """Drop the axes that the user gave as one item."""
        kept = values[tuple(slice(None) if several else 0 for several in self._layout.axes)]
        return kept.item() if kept.ndim == 0 else kept

    @cached_property
    def _done(self) -> Array:
        return np.asarray(self._records.outcome.shape[-1] - self._count(PENDING))

    def _count(self, outcome: int) -> Array:
        return np.asarray(np.count_nonzero(self._records.outcome == outcome, axis=-1))

    def _share(self, hits: Array) -> Any:
        with np.errstate(invalid="ignore"):
            return self._shaped(hits / self._done)

    def _over_lengths(self, which: int) -> Any:
        if not self._layout.lengths:
            return None
        values = np.empty(self._layout.shape)
        for cell in np.ndindex(values.shape):
            replicates = {name: array[cell] for name, array in self._records.arrays.items()}
            values[cell] = _length_and_error(**replicates)[which]
        return self._shaped(values)


def _length_and_error(outcome: Array, low: Array, high: Array) -> tuple[float, float]:
    """Return the mean length and its standard error, without a copy of all the lengths."""

    def pieces() -> Iterator[Array]:
        for part in batches(len(outcome), _PIECE):
            lengths = np.where(outcome[part] == EMPTY, 0, high[part] - low[part])
            yield lengths[(outcome[part] != PENDING) & (outcome[part] != FAILED)]

    n = sum(map(len, pieces()))
    if n == 0:
        return np.nan, np.nan
    mean = sum(lengths.sum() for lengths in pieces()) / n
    if n == 1 or np.isinf(mean):
        return mean, np.inf
    squares = sum(np.square(lengths - mean).sum() for lengths in pieces())
    return mean, np.sqrt(squares / (n - 1) / n)


def _printed(row: dict[str, Any]) -> dict[str, Any]:
    printed = {name: row[name] for name in ("method", "truth", "functional", "replicates")}
    printed["true value"] = row["true_value"]
    printed["coverage"] = f"{row['coverage']:.4f}"
    printed["95% bounds"] = f"[{row['coverage_low']:.4f}, {row['coverage_high']:.4f}]"
    if "mean_length" in row:
        printed["mean length"] = row["mean_length"]
        printed["error"] = float(f"{row['mean_length_error']:.2g}")
        printed["empty"] = row["empty"]
    return printed | {"failed": row["failed"]}
