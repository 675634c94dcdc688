"""Measures how much longer a smaller model's intervals are, on noise-free trial spectra."""

from contextlib import suppress

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.intervals.methods.reduction.pooled import Pooled
from optinfer.models.fitting.solvers.dense import DenseSolver
from optinfer.models.means.linear import dense

# A typical threshold.
_LEVEL = 6.0


class Trials:
    """Flat spectra, faint to bright, and their intervals in the fullest model that is affordable.

    They only choose among models that are all valid, so a bad choice costs length, not coverage.
    """

    def __init__(self, means: Array, fullest: Pooled, slack: Array | float = 0.0) -> None:
        self._means, self._slack = means, slack
        self._best, estimates = self._ends(fullest)
        self._finite = np.isfinite(self._best)
        self._lengths = np.abs(self._best - estimates[:, None]).sum(axis=1, where=self._finite)

    def loss(self, pooled: Pooled) -> float:
        """Return the largest lengthening of an interval, less its slack. A failed fit gives inf."""
        ends, finite = self._ends(pooled)[0], self._finite
        if np.isnan(ends).any() or np.isnan(self._best).any():
            return np.inf
        shifts = np.subtract(ends, self._best, where=finite, out=np.zeros(ends.shape))
        shares = np.abs(shifts).sum(axis=1) / self._lengths.clip(1e-100)
        return float(np.max(shares - self._slack))

    def _ends(self, pooled: Pooled) -> tuple[Array, Array]:
        """Return the ends and the estimates in the tangent model of each truth."""
        structure, h = pooled.structure, pooled.structure.quantity(pooled.h)
        ends, estimates = np.full((len(self._means), 2), np.nan), np.zeros(len(self._means))
        for i, mean in enumerate((pooled.weights @ self._means.T).T):
            columns = np.vstack([dense(structure.mean.matrix).T, mean - structure.mean.offset])
            white = structure.noise.information_root(mean, columns, np.ones(len(columns))).T
            if len(white) > 2 * len(columns):
                white = np.asarray(np.linalg.qr(white, mode="r"))
            # A window can be too ill-conditioned to fit where the whole model is not.
            with suppress(ConvergenceError, ValueError):
                solver = DenseSolver(white[:, :-1], structure.space)
                found = solver.extremes(white[:, -1][None].copy(), h, _LEVEL, relative=True)
                ends[i], estimates[i] = found.values[0, 0], found.estimate[0, 0]
        return ends, estimates
