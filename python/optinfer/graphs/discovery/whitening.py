"""A filter that makes dependent rows independent, by taking away what earlier rows predict."""

import math
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np
from scipy import linalg

from optinfer._typing import Array
from optinfer.graphs.discovery.clocks import TimedFilter
from optinfer.graphs.discovery.features import chunks, triangular_root
from optinfer.graphs.discovery.fits import Design

_MAX_ORDER = 32
#: Means over this many earlier rows stand for a slow trend, or the level of a group.
_WINDOWS = (8, 32, 128)
#: The most rows on which a filter is fitted.
_MAX_ROWS = 4000


def shows_dependence(series: Array, depths: Array) -> bool:
    """Return whether rows go with earlier rows of their group. A false alarm only costs time."""
    n, series = len(series), series - series.mean()
    if not depths.any() or (size := np.abs(series).mean()) < 1e-11:
        return False
    # Bounded scores, so that no outlier decides.
    scores = np.clip(series, -3 * size, 3 * size)
    scores = (scores - scores.mean()) / scores.std()
    deviates = np.correlate(np.append(scores[1:], np.zeros(_MAX_ORDER)), scores) / math.sqrt(n)
    if abs(deviates[0]) > 2.5 or np.abs(deviates).max() > 3.7:
        return True
    if depths[-1] == n - 1:
        return False
    later, sums = np.flatnonzero(depths), np.cumsum(scores) - scores
    earlier = (sums[later] - sums[later - depths[later]]) / np.sqrt(depths[later])
    return bool(scores[later] @ earlier > 2.5 * math.sqrt(len(later)))


class Filter:
    """An autoregression, with errors of variance one.

    A row with too few earlier rows in its group takes the autoregression of that lower order.
    """

    def __init__(self, series: Array, depths: Array) -> None:
        """Choose the order by the Bayesian information criterion, and fit by least squares."""
        n, series = len(series), series - series.mean()
        reach = np.sort(depths)[-max(n // 3, 10)]
        windows = [w for w in _WINDOWS if w < min(4 * reach, n // 2)] if reach > 2 else []

        def regress(order: int, windows: list[int]) -> tuple[Array, int]:
            rows = np.flatnonzero(depths >= order)
            rows = rows[:: -(-len(rows) // _MAX_ROWS)]
            means = [_window_means(series, depths, rows, w) for w in windows]
            lags = series[rows - np.arange(1, order + 1)[:, None]]
            matrix = np.vstack([np.ones(len(rows)), *means, lags, series[rows]])
            # The ridge settles regressors that repeat one another.
            ridge = 1e-7 * series.std() * np.eye(len(matrix))
            return triangular_root(np.vstack([matrix.T, ridge])), len(rows)

        def best_order(windows: list[int]) -> tuple[float, int, list[int]]:
            root, count = regress(longest, windows)
            left = np.cumsum(root[::-1, -1] ** 2)[: longest + 1][::-1]
            sizes = len(windows) + np.arange(longest + 1)
            costs = count * np.log(left) + math.log(count) * sizes
            order = int(bool(windows)) + int(costs[bool(windows) :].argmin())
            return float(costs[order]), order, windows

        def weights(order: int, windows: list[int]) -> tuple[Array, Array]:
            """Return the weights of the row itself and of its lags, and those of the means."""
            root, count = regress(order, windows)
            found = -linalg.solve_triangular(root[:-1, :-1], root[:-1, -1])[1:]
            scale = math.sqrt(count - len(found) - 1) / abs(root[-1, -1])
            means, lags = np.split(scale * found, [len(windows)])
            return np.append(scale, lags), means

        longest = int(min(_MAX_ORDER, n // 8, reach))
        _, order, windows = min(map(best_order, ([], windows)))
        self.depths, self.windows = depths, windows
        self.lags, self.means = weights(order, windows)
        self.lower_orders = [weights(k, [])[0] for k in range(order)]
        #: How far back the filter looks.
        self.reach = max([order, *windows])
        #: The standard deviation of what earlier rows do not predict.
        self.surprise = float(1 / self.lags[0])

    def __call__(self, x: Array, first: int = 0) -> Array:
        """Filter along the last axis, which starts at row `first`.

        Unless that is row zero, the first `reach` results are meaningless.
        """
        n = x.shape[-1]
        depths = np.minimum(self.depths[first : first + n], np.arange(n))
        result: Array = self.lags[0] * x
        for k in range(1, len(self.lags)):
            result[..., k:] += self.lags[k] * x[..., :-k]
        for width, weight in zip(self.windows, self.means, strict=True):
            result += weight * _window_means(x, depths, np.arange(n), width)
        for k, lags in enumerate(self.lower_orders):
            rows = np.flatnonzero(depths == k)
            result[..., rows] = x[..., rows[:, None] - np.arange(k + 1)] @ lags
        return result


AnyFilter: TypeAlias = Filter | TimedFilter


def _window_means(x: Array, depths: Array, rows: Array, width: int) -> Array:
    sums, counts = np.cumsum(x, axis=-1) - x, np.minimum(depths[rows], width)
    return np.asarray((sums[..., rows] - sums[..., rows - counts]) / np.maximum(counts, 1))


class WhitenedDesign(Design):
    """The features after a filter. They are centred, so that no drift passes for a relation."""

    def __init__(self, plain: Design, filter: AnyFilter, scale: float) -> None:
        super().__init__(plain.bases, plain.values, plain.terms, plain.n)
        self.filter, self.scale = filter, scale
        blocks = map(self._filtered, chunks(self.n))
        # Most tables have only this block, so it is kept.
        self._first = next(blocks)
        sums = sum((block.sum(axis=1) for block in blocks), self._first.sum(axis=1))
        self._means = sums[:, None] / self.n

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        for rows in chunks(self.n):
            yield rows, (self._filtered(rows) if rows.start else self._first) - self._means

    def _filtered(self, rows: slice) -> Array:
        first = max(rows.start - self.filter.reach, 0)
        features = self.terms.evaluate(self.values, self.n, slice(first, rows.stop))
        return self.filter(features, first)[:, rows.start - first :] / self.scale
