"""Chooses the window of bins on which one functional is tested.

Distant bins say nothing about the functional, but each bound that they make active costs the test a
degree of freedom. The choice never looks at the data, so the proof of coverage still holds.
"""

import numpy as np

from optinfer._typing import Array
from optinfer.intervals.method import Request
from optinfer.intervals.methods.reduction.choice import Chooser, Part, part_for, part_in
from optinfer.intervals.methods.reduction.pooled import Pooled
from optinfer.intervals.methods.reduction.trials import Trials

# With fewer degrees of freedom than this, or a larger share of the data, there is little to save.
_LEAST_RANK, _LARGEST_SHARE = 16, 0.75
_STEPS = 4
# The signal-to-noise ratios of the trial spectra. A window loses more at a strong signal, so the
# last ratio keeps the full model wherever it would give the classical interval.
_STRENGTHS = (1.5, 8.0, 50.0, 1e6)
# The share by which a window may lengthen the noise-free interval of any trial.
_LOSS = 0.015


def window_for(request: Request, j: int) -> Part:
    """Return the request that stands in for functional `j`."""
    whole, scales = request.structure, request.structure.noise.pooling_scales
    if not request.solver.compiled:
        return part_for(request, j)
    if scales is None or request.solver.tail.dof < _LEAST_RANK:
        return part_in(request, j, None)
    if "windows" not in whole.memo:
        whole.memo["windows"] = _Windows(whole, scales)
    return part_in(request, j, whole.memo["windows"].reduce(request.h.weights[j]))


class _Windows(Chooser):
    """The narrowest window that lengthens no trial by much."""

    def _choose(self, h: Array) -> Pooled | None:
        whole, every = self._whole, np.arange(self._whole.noise.size)
        nested = {len(rows): rows for rows in whole.windows(h, _STEPS)}
        small = [rows for size, rows in nested.items() if 0 < size <= _LARGEST_SHARE * len(every)]
        if not small:
            return None
        trials = Trials(whole.flat_means(_STRENGTHS), Pooled.of(whole, h, every, every))
        windows = (Pooled.of(whole, h, rows, rows) for rows in small)
        return next((window for window in windows if trials.loss(window) <= _LOSS), None)
