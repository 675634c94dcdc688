"""Turns the intervals of each functional's smaller model into results for the full model."""

from collections.abc import Sequence

import numpy as np

from optinfer.intervals.method import Ends, Request
from optinfer.intervals.methods.reduction.choice import Part, is_simulable
from optinfer.intervals.misfit import own_inflation, widen

_SIGNS = np.array([-1, 1])


def joined_ends(request: Request, parts: Sequence[Part], found: Sequence[Ends], name: str) -> Ends:
    """Return the ends `found` in the parts, with the fit and the estimates of the whole model.

    Where the whole model is quick to fit, they also hold its OSB interval, and thresholds are its
    LLRs. Otherwise thresholds are those of the parts. `name` is that of the method.
    """
    name = " and ".join(dict.fromkeys(ends.method or name for ends in found))
    for part, ends in zip(parts, found, strict=True):
        if part.request is not request:
            # A misfit may be gross in the window, yet pass among all the data.
            widen(part.request, ends, own_inflation(part.request, ends.deviance))
    values, threshold, error, at_bound = (
        np.concatenate([ends[field] for ends in found], axis=1) for field in range(4)
    )
    # A part may lack constraints that the whole has.
    edges = request.solver.functional_range(request.h)
    at_bound |= _SIGNS * values >= _SIGNS * edges
    values = np.clip(values, edges[:, :1], edges[:, 1:])
    if not is_simulable(request):
        whole = Ends.at(request, -1.0)
        steps = sum((ends.iterations for ends in found), whole.iterations)
        return Ends(values, threshold, error, at_bound, whole.deviance, steps, whole.found, name)

    classical = Ends.at(request, request.classical_threshold)
    outside = _SIGNS * values > _SIGNS * classical.values
    for j in range(request.h.size):
        rows, sides = np.nonzero(outside[:, j] & ~at_bound[:, j] & np.isfinite(values[:, j]))
        if len(rows):
            h, mu = request.h.component(j), values[rows, j, sides]
            fits = request.solver.profile(request.data[rows], h, mu, workers=request.workers)
            threshold[rows, j, sides] = fits.llr
    return classical._replace(
        values=np.where(outside, values, classical.values),
        threshold=np.where(outside, threshold, classical.threshold),
        threshold_error=error,
        at_bound=np.where(outside, at_bound, classical.at_bound),
        method=name,
    )
