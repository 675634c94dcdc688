"""The solver of the thesis: one kernel over the whole domain."""

import contextlib
import math
from dataclasses import dataclass, replace

import numpy as np

from optinfer._checks import as_array, as_count
from optinfer._errors import ConvergenceError
from optinfer._resources import draw_seed, progress_bar, require_memory
from optinfer._typing import Array
from optinfer.kernels import Kernel, Matern, Radial
from optinfer.kernels.threads import serial_blas
from optinfer.pde.checks import Fresh, check_collocation, check_fresh, fresh_residuals
from optinfer.pde.collocation import Equation, System
from optinfer.pde.error import estimate_error
from optinfer.pde.fields import Sites
from optinfer.pde.linear import GaussNewton, LinearizeThenOptimize, LinearSolver
from optinfer.pde.newton import Converged, iterate
from optinfer.pde.points import place, point_counts
from optinfer.pde.problem import Guess, Problem
from optinfer.pde.scales import badness, default_kernel, fit_scales
from optinfer.pde.solution import Solution
from optinfer.pde.sparse import SparseGaussNewton

# Above this many equations the sparse factor is the faster, by dimension.
_DENSE_LIMITS = {1: 4000, 2: 4000, 3: 10000}
# Points are doubled to meet a tolerance, up to this many.
_MOST_POINTS = 8000


@dataclass(frozen=True)
class KernelOptions:
    """The arguments of `solve` of the same names."""

    kernel: Kernel | None
    counts: dict[str, int | None]
    spread: bool
    method: str
    nugget: float
    neighbors: int | None
    guess: Guess
    tolerance: float


def solve_to_tolerance(problem: Problem, options: KernelOptions, tol: float) -> Solution:
    """Double the points until the error is under `tol`, or they would be too many."""
    n, least = point_counts(problem.domain, options.counts)["interior"], math.inf
    doublings = int(math.log2(_MOST_POINTS / n))
    for doubling in range(doublings + 1):
        sized = replace(options, counts={"interior": n * 2**doubling})
        try:
            solution, _ = solve_once(problem, sized)
        except ConvergenceError:
            # The first points may be too few for the iteration, but not the next too.
            if doubling:
                raise
            continue
        if solution.error <= tol:
            return solution
        least = min(least, solution.error)
        # No kernel gains more than this from the doublings that are left.
        if least / 30 ** (doublings - doubling) > tol:
            break
    raise ConvergenceError(
        f"no convergence: the error is about {least:.1e}, above tol={tol:g}, with up to "
        f"{n * 2**doubling} points. Raise tol, or set n_interior to get a solution with its error"
    )


def solve_once(problem: Problem, options: KernelOptions) -> tuple[Solution, list[str]]:
    """Return the solution on one set of points, and what is doubtful about its residuals."""
    domain, method, kernel = problem.domain, options.method, options.kernel
    counts = point_counts(domain, options.counts)
    if method == "auto":
        large = sum(counts.values()) > _DENSE_LIMITS.get(domain.dimension, math.inf)
        method = "sparse" if large and (kernel is None or _screens(kernel)) else "linearize"
    adapt = kernel is None
    kernel = default_kernel(domain, method == "sparse") if kernel is None else kernel
    total = sum(counts.values())
    require_memory(
        4000 * total if method == "sparse" else (16 if adapt else 8) * total**2,
        f'method "{method}" on {total} points',
        'use fewer points; method="sparse" with a Matern kernel needs the least',
    )

    sites = {
        part: Sites(domain, place(domain, part, counts[part], options.spread, problem.rng))
        for part in dict.fromkeys(named.part for named in problem.residuals)
    }
    equations = [Equation(*named, sites[named.part]) for named in problem.residuals]
    system, seed = System(equations), draw_seed(problem.rng)
    solver = _linear_solver(method, system, kernel, options, problem.workers)
    with progress_bar(None, "solving") as bar, serial_blas(total**3):

        def attempt(solver: LinearSolver, state: Array, n: int) -> tuple[Converged, Fresh, float]:
            found = iterate(solver, state, options.tolerance, n, bar.update)
            return found, fresh_residuals(system, found, seed), estimate_error(system, found, seed)

        first = _first_state(problem, solver, options.guess)
        result, fresh, error = attempt(solver, first, problem.max_iterations)
        if adapt and (fitted := fit_scales(solver, result, method == "sparse")) != kernel:
            # The fitted kernel replaces the first only if it converges, and to something better.
            with contextlib.suppress(ConvergenceError):
                solver = _linear_solver(method, system, fitted, options, problem.workers)
                second, rival, rival_error = attempt(solver, result.state, len(result.history) + 3)
                if (badness(rival.misses), rival_error) <= (badness(fresh.misses), error):
                    kernel, fresh, error = fitted, rival, rival_error
                    result = second._replace(history=result.history + second.history)
    doubts: list[str] = []
    solution = Solution(
        domain, kernel, method, result.recovered.nugget,
        {equation.name: equation.sites.points for equation in equations}, result.history,
        check_collocation(system, result, method, doubts), check_fresh(fresh, doubts),
        result.recovered, {equation.name: equation.residual for equation in equations}, error,
    )  # fmt: skip
    return solution, doubts


def _screens(kernel: Kernel) -> bool:
    """Say whether near measurements screen off far ones, as the sparse factor needs."""
    radial = [leaf for leaf in kernel._leaves() if isinstance(leaf, Radial)]
    return bool(radial) and all(isinstance(leaf, Matern) for leaf in radial)


def _linear_solver(
    method: str, system: System, kernel: Kernel, options: KernelOptions, workers: int
) -> LinearSolver:
    nugget, neighbors = options.nugget, options.neighbors
    # A kernel that is too rough is refused even if the first linearization hides the derivative.
    kernel._compile_for(system.linearized(np.ones(system.size)))
    if method != "sparse":
        kind = GaussNewton if method == "gauss-newton" else LinearizeThenOptimize
        return kind(system, kernel, nugget, workers)
    if not _screens(kernel):
        raise ValueError(f'method="sparse" needs a Matern kernel; got {kernel}')
    if neighbors is None:
        dimension = system.domain.dimension
        neighbors = round(20 * max(dimension - 1, 1) * max(system.size / system.n_rows, 2))
    return SparseGaussNewton(system, kernel, nugget, workers, as_count("neighbors", neighbors))


def _first_state(problem: Problem, solver: LinearSolver, guess: Guess) -> Array:
    system = solver.system
    if guess is None:
        return np.zeros(system.size)
    if isinstance(guess, Solution):
        return system.state_of(guess._recovered.evaluate)
    if not callable(guess):
        return float(as_array("guess", guess, ndim=0)) * system.is_value
    points = np.concatenate([equation.sites.points for equation in system.equations])
    # Its derivatives are those of its interpolant.
    return solver.solve(system.is_value.astype(float), problem.guessed(guess, points)[0])[0]
