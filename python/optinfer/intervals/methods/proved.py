"""The proved intervals that replace the default if a model is too large to simulate."""

from dataclasses import replace

import scipy.special

from optinfer.intervals.method import Ends, Request
from optinfer.intervals.methods.faces import face_ends
from optinfer.intervals.methods.fixed import SSB

# A p-value is found by halving this range of significances this many times.
_MOST_SIGMAS, _HALVINGS = 10.0, 10


def proved_ends(request: Request) -> Ends:
    """Return the conditional interval if the solver can follow faces, and else SSB.

    Both are widened to hold OSB, so that neither is ever empty.
    """
    solver = request.solver
    if request.is_linear_gaussian and solver.compiled:
        return face_ends(request)._replace(method="conditional")
    best = solver.fit(request.data, workers=request.workers).deviance
    heights = (solver.tail.level(request.miss) - best).clip(request.classical_threshold)
    return Ends.at(request, heights[:, None, None])._replace(method=SSB.name)


def proved_pvalue(request: Request, mu: float) -> float:
    """Return the least error rate at which `proved_ends` rejects `mu`, rounded up."""
    rejected, accepted = 0.0, _MOST_SIGMAS
    scale = 1 if request.side else 2
    for _ in range(_HALVINGS):
        sigmas = (rejected + accepted) / 2
        ends = proved_ends(replace(request, miss=scale * float(scipy.special.ndtr(-sigmas))))
        low, high = ends.values[0, 0]
        if (mu < low and request.side <= 0) or (mu > high and request.side >= 0):
            rejected = sigmas
        else:
            accepted = sigmas
    return scale * float(scipy.special.ndtr(-rejected)) if rejected else 1.0
