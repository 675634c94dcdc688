"""The default kernel, and the search for its length scales."""

import math
from collections.abc import Mapping

import numpy as np

from optinfer.kernels import Kernel, Matern, Posterior
from optinfer.kernels.search import Place, walk_downhill
from optinfer.pde.domains import Domain
from optinfer.pde.linear import LinearSolver
from optinfer.pde.newton import Converged, linearize
from optinfer.pde.residuals import rms

# Scales are fitted on at most this many equations.
_SUBSET = 1200


def default_kernel(domain: Domain, sparse: bool) -> Kernel:
    scales = domain.extents * (0.3 if sparse else 0.25 * domain.dimension)
    # Solutions tend to vary less along time and parameters than across space.
    if domain.n_space < domain.dimension:
        scales[: domain.n_space] /= 2
        scales[domain.n_space :] *= 2
    return Matern(3.5 if sparse else 4.5, scales)


def badness(misses: Mapping[str, float]) -> float:
    """Return a proxy for the error, from the relative residual of each equation.

    Inverting a differential operator damps a residual inside; one on the boundary is error itself.
    """
    return sum(miss * (0.03 if name.startswith("interior") else 1) for name, miss in misses.items())


def fit_scales(solver: LinearSolver, result: Converged, sparse: bool) -> Kernel:
    """Move the length scales by factors of two, to predict each equation best from the others."""
    system, base = solver.system, solver.kernel.parameters
    jacobian, target, _ = linearize(system, result.state, system.residuals(result.state))
    rows = np.random.default_rng(0).permutation(system.n_rows)[:_SUBSET]
    measured, target = system.linearized(jacobian)[rows], target[rows]
    equations = np.searchsorted(system.starts, rows, side="right") - 1
    parts = {system.equations[k].name: equations == k for k in np.unique(equations)}

    def loss(place: Place) -> float:
        if not -5 <= min(place) <= max(place) <= 3:
            return np.inf
        kernel = solver.kernel.with_parameters(base * np.exp2(place))
        gram = kernel(measured, workers=solver.workers)
        fit = Posterior(gram, target, nugget=solver.nugget, overwrite=True, warn=False)
        misses = fit.leave_one_out().residuals / result.term_sizes[rows]
        return math.log(badness({name: rms(misses[part]) for name, part in parts.items()}) + 1e-300)

    d = len(base)
    units = np.eye(d, dtype=int)
    if sparse:
        # The sparse factor loses accuracy with long scales, so only their ratios are fitted.
        directions = [a - b for k, a in enumerate(units) for b in units[:k]]
    else:
        directions = [np.ones(d, dtype=int), *(units if 1 < d <= 10 else [])]
    moves = [tuple((sign * move).tolist()) for move in directions for sign in (1, -1)]
    return solver.kernel.with_parameters(base * np.exp2(walk_downhill(loss, (0,) * d, moves, 0.2)))
