"""The one place that picks a solver, from a model's structure."""

import scipy.sparse

from optinfer._typing import Seed
from optinfer.models.cells import cell_parts
from optinfer.models.fitting.solvers.base import Solver
from optinfer.models.fitting.solvers.gaussian import GaussianSolver
from optinfer.models.fitting.solvers.general import GeneralSolver
from optinfer.models.fitting.solvers.poisson import PoissonSolver
from optinfer.models.fitting.solvers.response import ResponseSolver
from optinfer.models.fitting.solvers.templates import TemplateSolver
from optinfer.models.functional import Quantity
from optinfer.models.means.templates import TemplateMean
from optinfer.models.noise import GaussianNoise, PoissonNoise
from optinfer.models.structure import Structure

# Past this many entries in the dense engine's tableau, a sparse K stays sparse.
_LARGEST_TABLEAU = 2_000_000
# Past this many, the engine takes tens of seconds for one fit, so an array counts as sparse too if
# under this share of it is filled. The command line reads every response as an array.
_LARGEST_DENSE, _MOST_FILLED = 5_000_000, 0.05
# Past this min(m, p)² max(m, p), a fit of counts on that engine takes over a tenth of a second.
_LARGEST_COUNTS = 100_000_000


def solver_for(structure: Structure, h: Quantity | None = None, seed: Seed = None) -> Solver:
    """Return the fastest solver that can fit `structure` on slices of `h`.

    `seed` is for a global search, where one is needed; by default the search is always the same.
    """
    if h is None or h.matrix is not None:
        if "solver" not in structure.memo:
            structure.memo["solver"] = _special_solver(structure)
        if (solver := structure.memo["solver"]) is not None:
            return solver  # type: ignore[no-any-return]
    return GeneralSolver(structure, seed)


def _special_solver(structure: Structure) -> Solver | None:
    mean, K, noise = structure.mean, structure.mean.matrix, structure.noise
    if isinstance(mean, TemplateMean):
        return TemplateSolver.of(structure, mean)
    if parts := cell_parts(structure):
        return ResponseSolver(structure, *parts) if parts[0].nominal.for_core() else None
    if K is None:
        return None
    if isinstance(noise, PoissonNoise):
        if K.shape[0] * K.shape[1] * min(K.shape) > _LARGEST_COUNTS:
            from optinfer.models.fitting.solvers.banded import BandedPoissonSolver

            if (banded := BandedPoissonSolver(structure)).gains:
                return banded
        return PoissonSolver(structure)
    if not isinstance(noise, GaussianNoise):
        return None
    m, p = K.shape
    large = min(m, p) * p > _LARGEST_TABLEAU or m * p > 50 * _LARGEST_TABLEAU
    sparse = scipy.sparse.issparse(K) or (
        min(m, p) * p > _LARGEST_DENSE and (K != 0).mean() < _MOST_FILLED
    )
    if large and sparse and not noise.correlated:
        from optinfer.models.fitting.solvers.sparse import SparseSolver

        return SparseSolver(structure, noise)
    return GaussianSolver(structure, noise)
