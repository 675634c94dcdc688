"""Recognises the requests that have an exact construction."""

import numpy as np

from optinfer.intervals.method import Request
from optinfer.intervals.methods.exact.base import Construction
from optinfer.intervals.methods.exact.one_datum import OneCount, OneGaussian
from optinfer.intervals.methods.exact.several_counts import MOST_BINS, SeveralCounts
from optinfer.models.noise.counts import require_whole


def exact_construction(request: Request) -> Construction | None:
    """Return the exact construction of a linear model with one parameter, where there is one."""
    structure, h = request.structure, request.h
    if structure.space.size > 1 or not structure.linear or h.matrix is None or not h.matrix.all():
        return None
    noise = structure.noise
    if noise.gaussian and request.solver.compiled:
        gain = request.solver.tangent(np.zeros(1)).K[0, 0]
        return OneGaussian(request, request.data[:, 0], gain) if gain else None
    if noise.discrete and (request.y % 1).any():
        if noise.size == 1:
            require_whole(request.y, "the exact interval of one count", "method='osb'")
        return None
    if (trials := noise.trials) is None:
        return None
    if np.isfinite(trials).any():
        single = noise.size == 1
        return OneCount(request, request.y[:, 0], trials[0], 0.0, trials[0]) if single else None
    # Only the total matters among bins with one ratio of background to signal.
    gains, offsets = structure.mean.matrix[:, 0], structure.mean.offset
    seen = np.flatnonzero(gains)
    if not len(seen):
        return None
    seen = seen[np.argsort(ratios := offsets[seen] / gains[seen], kind="stable")]
    ratios = np.sort(ratios)
    new = (np.diff(ratios) > 1e-9 * np.abs(ratios[1:])) | (np.diff(np.sign(gains[seen])) != 0)
    starts = np.flatnonzero(np.concatenate([[True], new]))
    y, gains, offsets = (
        np.add.reduceat(values[..., seen], starts, axis=-1)
        for values in (request.y, gains, offsets)
    )
    if len(starts) == 1:
        return OneCount(request, y[:, 0], gains[0], offsets[0], np.inf)
    return SeveralCounts(request, y, gains, offsets) if len(starts) <= MOST_BINS else None
