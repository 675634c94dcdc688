"""A spectrum on a fine grid, folded through a banded response. Simulations call it often."""

from typing import Any

import numpy as np

from optinfer._core import fitting
from optinfer._resources import batches
from optinfer._typing import Array
from optinfer.models.callables import BatchFunction
from optinfer.models.means.base import Mean
from optinfer.models.means.interpolated import Interpolated
from optinfer.models.starts import probe_points

# The response is stored as dense blocks of this many rows, each with only its non-zero columns.
_BLOCK_ROWS = 64
# The spectra of one batch hold about this many values, so that they fit in the cache.
_BATCH_VALUES = 1 << 16


class FoldedMean(Mean):
    """The mean ``response @ spectrum(x)``, for a sparse response.

    Most spectra are proportional to one parameter, the normalisation. Points that differ only in
    that parameter then share one call of the spectrum. If just one other parameter is free, the
    mean is interpolated in it.
    """

    def __init__(self, spectrum: BatchFunction, response: Any) -> None:
        self._spectrum, self.size = spectrum, response.shape[0]
        self.inner, self._blocks = [(spectrum, slice(None))], []
        for block in (response[rows] for rows in batches(self.size, _BLOCK_ROWS)):
            used = np.unique(block.indices)
            whole = len(used) and used[-1] - used[0] < len(used)
            columns = slice(used[0], used[-1] + 1) if whole else used
            self._blocks.append((columns, np.ascontiguousarray(block[:, used].toarray().T)))
        self._norm, space = self._find_norm(), spectrum.space
        self._shapes = np.flatnonzero(space.upper > space.lower)
        self._shapes = self._shapes[self._shapes != (self._norm or [-1])[0]]
        low, high = space.lower[self._shapes], space.upper[self._shapes]
        self._table = None
        if self._norm and len(low) == 1 and np.isfinite(high - low):
            self._table = Interpolated(self._fold_shapes, self.size, low[0], high[0])
        self._folded = BatchFunction(spectrum.name, self.__call__, space, vectorized=True)

    def __call__(self, x: Array) -> Array:
        if self._norm is None or len(x) < 3:
            return self._fold(x)
        shapes, (j, unit) = x[:, self._shapes], self._norm
        if self._table is None:
            first, position = fitting.distinct_rows(np.pad(shapes, ((0, 0), (0, 1))))
            values = self._fold_shapes(shapes[first])[position]
        else:
            values = self._table(shapes[:, 0])
        values *= x[:, [j]] / unit
        # The last point is computed both ways, as the spectrum may branch on its norm.
        exact = self._fold(x[-1:])[0]
        return values if (np.abs(values[-1] - exact) <= 1e-11 * exact).all() else self._fold(x)

    def slopes(self, x: Array, values: Array, lengths: Array) -> Array:
        return self._folded.slopes(x, values, lengths)

    def _fold(self, x: Array) -> Array:
        values, step = np.empty((len(x), self.size)), _BATCH_VALUES // self._spectrum.size + 1
        for rows in batches(len(x), step):
            spectra = self._spectrum(x[rows])
            values[rows] = np.hstack([spectra[:, used] @ block for used, block in self._blocks])
        return values

    def _fold_shapes(self, shapes: Array) -> Array:
        assert self._norm is not None
        x = np.tile(self._spectrum.space.lower, (len(shapes), 1))
        x[:, self._shapes], x[:, self._norm[0]] = shapes.reshape(len(x), -1), self._norm[1]
        return self._fold(x)

    def _find_norm(self) -> tuple[int, float] | None:
        """Return the index of the normalisation, if there is one, and a reference value for it."""
        points = probe_points(self._spectrum.space, None)
        with np.errstate(all="ignore"):
            values = self._fold(points)
            for j, unit in enumerate(points[np.abs(points).argmax(axis=0), range(points.shape[1])]):
                shapes = np.where(np.arange(points.shape[1]) == j, unit, points)
                scaled = self._fold(shapes) * points[:, [j]] / unit
                if np.allclose(scaled, values, 1e-12, 0, equal_nan=True):
                    return j, float(unit)
        return None
