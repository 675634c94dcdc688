"""Error bars that do not take the fitted noise levels and amplitudes for known.

The likelihood sets to zero every level that the data do not demand, though it may allow a large
one. The Laplace approximation there denies the errors of fine scales and of whole equations.
"""

import copy
from dataclasses import replace

import numpy as np

from optinfer._typing import Array
from optinfer.graphs.completion.solver import FIRST_NOISE, Solver

# Each variance is raised by this many of its standard errors.
_CAUTION = 3.0


def standard_errors(solver: Solver) -> Array:
    """Return the root mean square error of the entries if the levels are on the high side."""
    fitted, cautious = solver.posterior(), copy.copy(solver)
    limits = FIRST_NOISE * solver.size[solver.outputs]
    cautious.noise = _raised(solver.noise, np.linalg.norm(fitted.spare(), axis=0), limits)
    determined = np.eye(len(fitted.weights)) - fitted.covariance
    cautious.functions, start = {}, 0
    for edge, modes in solver.functions.items():
        cautious.functions[edge], limit = [], solver.size[solver.names.index(edge.output)]
        for mode in modes:
            own = slice(start, start := start + len(mode.weights))
            amplitude = _raised(mode.amplitude, float(np.linalg.norm(determined[own, own])), limit)
            cautious.functions[edge].append(replace(mode, amplitude=float(amplitude)))
    posterior = cautious.posterior()
    return np.asarray(np.sqrt(posterior.variances() + posterior.steps()[1] ** 2))


def _raised(level: Array | float, evidence: Array | float, limit: Array | float) -> Array:
    """The Fisher information on the logarithm of the squared level is ``evidence² / 2``."""
    raised = level * np.sqrt(1 + _CAUTION * np.sqrt(2) / np.maximum(evidence, 1e-12))
    return np.asarray(np.maximum(level, np.minimum(raised, limit)))
