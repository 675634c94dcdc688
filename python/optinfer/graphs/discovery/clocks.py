"""Filters for series whose rows are unevenly spaced in time.

A long interval moves every column further than usual. A filter that only counts rows takes these
moves for surprises that the columns share, and so for a relation. The filters here predict each row
by a Gaussian process in time, from the rows shortly before it (Vecchia's approximation).
"""

import functools
import math

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.discovery.features import median
from optinfer.graphs.discovery.samples import Samples
from optinfer.kernels import Cholesky, Gaussian, Linear, Matern
from optinfer.kernels.search import Place, walk_downhill

#: Rows are filtered in blocks of this many, each given the block before it.
_BLOCK = 64
#: The most blocks on which a kernel is chosen.
_MAX_BLOCKS = 5
# From rough to smooth. The second is a random walk with a drift.
_KERNELS = (Matern(0.5), Matern(0.5) + 100 * Linear(), *map(Matern, (1.5, 2.5, 4.5)), Gaussian())
# A setting numbers a kernel, a length scale in half octaves, and a noise variance in decades.
_STARTS = ((3, 8, -6), (0, 6, -6), (1, 12, -6))
# A smoother kernel needs a shorter length scale, so some moves change both.
_STEPS = (
    (0, 1, 0),
    (0, 0, 1),
    (0, 1, -1),
    (1, 0, 0),
    (2, 0, 0),
    (1, -1, 0),
    (1, -3, 0),
    (1, -6, 0),
)
_MOVES = [tuple(sign * k for k in step) for step in _STEPS for sign in (1, -1)]
#: A column is smooth if this share of its steps have the sign of the step before.
_SMOOTH = 0.6


class TimedFilter:
    """A Gaussian process in time, as a filter. Its errors on `series` have variance one."""

    reach = _BLOCK

    def __init__(self, clock: "Clock", setting: Place, series: Array) -> None:
        self.clock, self.setting = clock, setting
        starts = range(0, len(series), _BLOCK)
        starts = starts[:: -(-len(starts) // _MAX_BLOCKS)]
        white = np.concatenate([clock.whiten(setting, start, series) for start in starts])
        logs = np.concatenate([clock.block(setting, start)[1] for start in starts])
        self.scale = math.sqrt(np.mean(white**2))
        #: The typical standard deviation of what earlier rows do not predict.
        self.surprise = self.scale * math.exp(logs.mean())

    def __call__(self, x: Array, first: int = 0) -> Array:
        """Filter along the last axis as `Filter` does, from the start of a block."""
        result = np.zeros_like(x)
        for start in range(_BLOCK if first else 0, x.shape[-1], _BLOCK):
            white = self.clock.whiten(self.setting, first + start, x.T, first)
            result[..., start : start + _BLOCK] = white.T / self.scale
        return result


class Clock:
    """The uneven times of a table's rows."""

    def __init__(self, times: Array, groups: Array, is_guessed: bool) -> None:
        #: Whether the times were inferred from the columns, and so have errors that these share.
        self.is_guessed = is_guessed
        self._groups = groups
        self.times = times / np.diff(times)[np.diff(groups) == 0].mean()
        self.block = functools.lru_cache(256)(self._block)
        self._last: Place = _STARTS[0]

    def fit(self, series: Array) -> TimedFilter:
        """Choose the kernel, its length scale and the noise by maximum likelihood."""
        series = series - series.mean()

        def loss(setting: Place) -> float:
            kernel, length, noise = setting
            is_allowed = 0 <= kernel < len(_KERNELS) and 0 <= length < 28 and -13 < noise <= 0
            return math.log(TimedFilter(self, setting, series).surprise) if is_allowed else math.inf

        self._last = walk_downhill(loss, min(self._last, *_STARTS, key=loss), _MOVES, 0.005)
        return TimedFilter(self, self._last, series)

    def whiten(self, setting: Place, start: int, x: Array, first: int = 0) -> Array:
        """Return the scaled surprises of the block at `start`. `x` begins at row `first`."""
        earliest = max(start - _BLOCK, 0)
        rows = x[earliest - first : start + _BLOCK - first]
        return self.block(setting, start)[0].whiten(rows)[start - earliest :]

    def _block(self, setting: Place, start: int) -> tuple[Cholesky, Array]:
        """Return the factor for a block and the one before, and the block's log deviations."""
        kernel, length, noise = setting
        rows = slice(earliest := max(start - _BLOCK, 0), start + _BLOCK)
        times, groups = self.times[rows] - self.times[start], self._groups[rows]
        gram = _KERNELS[kernel](times / 2 ** (length / 2), workers=1) * (groups[:, None] == groups)
        factor = Cholesky(gram, nugget=0.0, noise=10.0**noise, overwrite=True, warn=False)
        return factor, np.log(factor._factor.diagonal()[start - earliest :])


def find_clock(table: Samples, target: int) -> Clock | None:
    """Return the times of the rows if they are uneven: as given, or as the columns show them."""
    order = table.order
    if not (within := np.diff(order.groups) == 0).any():
        return None
    guess = None if order.is_timed else _distance_travelled(table, target)
    times = order.times if guess is None else guess
    intervals = np.diff(times)[within]
    is_even = np.ptp(intervals) <= 1e-3 * intervals.max()
    return None if is_even else Clock(times, order.groups, guess is not None)


def _distance_travelled(table: Samples, target: int) -> Array | None:
    """Return the length of the other smooth columns' path, if uneven times seem to drive it.

    The sign of that is that the target and the others all take a step that is longer or shorter
    than both its neighbours.
    """
    steps = np.diff(table.values)
    goes_on = steps[:, 1:] * steps[:, :-1] > 0
    smooth = np.flatnonzero(goes_on.mean(axis=1) > _SMOOTH)
    if target not in smooth or not len(others := smooth[smooth != target]):
        return None
    changes = goes_on * np.diff(np.log(np.abs(steps) + 1e-300)).clip(-1, 1)
    own, shared = changes[target], median(changes[others].T)
    size = np.linalg.norm(own) * np.linalg.norm(shared)
    if own @ shared <= 0.2 * size or own[1:] @ shared[:-1] + own[:-1] @ shared[1:] > -0.1 * size:
        return None
    return np.append(0, np.linalg.norm(steps[others], axis=0).cumsum())
