"""The conditional chi-square test of Cox and Shi.

Its threshold depends on the face of the constraints (the set of active ones) where the fit lies.
"""

import functools

import numpy as np
import scipy.special

from optinfer._typing import Array
from optinfer.intervals.method import Ends, Request


def face_ends(request: Request) -> Ends:
    """Return the hull of the values that the test accepts, and of OSB."""
    solver, floor = request.solver, request.classical_threshold
    if request.is_classical:
        return Ends.at(request, floor)
    levels = face_levels(solver.tail.dof, request.miss)
    return Ends.of(
        *solver.face_extremes(request.data, request.h, levels, floor, workers=request.workers)
    )


@functools.lru_cache(maxsize=32)
def face_levels(rank: int, miss: float) -> Array:
    """Return the deviance that is accepted on a face of each dimension, from 0 to `rank`."""
    levels = np.append(scipy.special.chdtri(np.arange(rank, 0, -1), miss), 0.0)
    levels.flags.writeable = False
    return levels
