"""`solve`: from residuals and a domain to a checked solution."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_choice, as_count, as_positive
from optinfer._errors import ConvergenceError
from optinfer._resources import draw_seed, progress_bar, require_memory, resolve_workers
from optinfer._typing import Array, Seed
from optinfer.kernels import Kernel, Matern, Radial
from optinfer.kernels.base import as_kernel
from optinfer.kernels.cholesky import report_nugget
from optinfer.kernels.threads import serial_blas
from optinfer.pde.checks import check_collocation, check_fresh, fresh_residuals
from optinfer.pde.collocation import Equation, Residual, System
from optinfer.pde.domains import Domain, as_domain
from optinfer.pde.fields import Sites
from optinfer.pde.linear import GaussNewton, LinearizeThenOptimize, LinearSolver
from optinfer.pde.newton import iterate
from optinfer.pde.points import place, point_counts
from optinfer.pde.scales import badness, default_kernel, fit_scales
from optinfer.pde.solution import Solution
from optinfer.pde.sparse import SparseGaussNewton

# Above this many equations the sparse factor is the faster, by dimension.
_DENSE_LIMITS = {1: 4000, 2: 4000, 3: 10000}


def solve(
    interior: Residual,
    boundary: Residual | Sequence[Residual] | None,
    domain: Domain,
    kernel: Kernel | None = None,
    *,
    initial: Residual | Sequence[Residual] | None = None,
    n_interior: int | None = None,
    n_boundary: int | None = None,
    n_initial: int | None = None,
    spread: bool = True,
    method: str = "auto",
    nugget: float = 1e-12,
    neighbors: int | None = None,
    guess: float | Callable[[Array], ArrayLike] | None = None,
    tolerance: float = 1e-8,
    max_iterations: int = 50,
    rng: Seed = None,
    workers: int | None = None,
) -> Solution:
    """Return the function of least kernel norm whose residuals vanish at collocation points.

    Parameters
    ----------
    interior, boundary : callable
        Residuals ``(x, u) -> (n,)`` in plain NumPy, where `x` has shape (n, d) and `u` is a
        `Field`. Each entry may depend on its own point only. `boundary` may be None, or a list of
        conditions that all hold; use `numpy.where` for different conditions on different sides.
    domain : Domain
    kernel : Kernel, optional
        By default Matérn 9/2, or 7/2 for the sparse method, with length scales fitted to a first
        solution by leave-one-out; that about doubles the time.
    initial : callable or list of callables
        The conditions at the first time of a `SpaceTime` domain.
    n_interior, n_boundary, n_initial : int, optional
        Numbers of points. By default 1000 inside (200 on a line), and others of like spacing. A
        `PointCloud` uses all of its own.
    spread : bool
        In up to three dimensions, thin a larger random sample to evenly spread points, which
        lowers the error. Otherwise points are independent and uniform.
    method : {"auto", "linearize", "gauss-newton", "sparse"}
        "linearize" factors a new Gram matrix, with a row for each point, at each step.
        "gauss-newton" assembles a larger one once, with a row for each derivative at each point.
        "sparse" approximates that one in nearly linear time, and needs a Matérn kernel. "auto" is
        "sparse" for large problems in up to three dimensions, and "linearize" otherwise.
    nugget : float
        Added to the diagonal of the Gram matrix, relative to it; see `kernels.Cholesky`.
    neighbors : int, optional
        The accuracy of the sparse factor; see `kernels.SparseCholesky`.
    guess : float or callable, optional
        The first iterate: a constant, a function of `x` or an earlier `Solution`. By default zero.
    tolerance : float
        Stop when the error of linearizing is below this fraction of the equations' terms.
    max_iterations : int
    rng : int or numpy.random.Generator, optional
    workers : int, optional

    Raises
    ------
    ValueError
        If the kernel is too rough for a derivative that a residual reads.
    ConvergenceError
        If the iteration does not converge, or the equations are not met at or between the points.

    Warns
    -----
    ResolutionWarning
        If a residual is over 2% of its equation's terms at the points, or 25% between them.
    """
    domain, generator = as_domain("domain", domain), np.random.default_rng(rng)
    method = as_choice("method", method, ("auto", "linearize", "gauss-newton", "sparse"))
    nugget = as_positive("nugget", nugget, allow_zero=True)
    tolerance, max_iterations = (
        as_positive("tolerance", tolerance),
        as_count("max_iterations", max_iterations),
    )
    if initial is not None and not domain.has_time:
        raise ValueError("initial conditions need a SpaceTime domain; a first iterate is guess=")
    if domain.has_time and initial is None:
        raise ValueError("a SpaceTime domain needs initial=, such as lambda x, u: u.value - u0(x)")
    counts = point_counts(
        domain, {"interior": n_interior, "boundary": n_boundary, "initial": n_initial}
    )
    if method == "auto":
        large = sum(counts.values()) > _DENSE_LIMITS.get(domain.dimension, math.inf)
        method = "sparse" if large and (kernel is None or _screens(kernel)) else "linearize"
    adapt = kernel is None
    kernel = (
        default_kernel(domain, method == "sparse")
        if kernel is None
        else as_kernel("kernel", kernel)
    )
    total = sum(counts.values())
    require_memory(
        4000 * total if method == "sparse" else (16 if adapt else 8) * total**2,
        f'method "{method}" on {total} points',
        'use fewer points; method="sparse" with a Matern kernel needs the least',
    )

    equations = []
    parts: dict[str, Any] = {"interior": interior, "boundary": boundary, "initial": initial}
    for part, given in parts.items():
        if given is None and part != "interior":
            continue
        residuals = given if isinstance(given, Sequence) else [given]
        sites = Sites(domain, place(domain, part, counts[part], spread, generator))
        for k, residual in enumerate(residuals):
            equations.append(
                Equation(part if len(residuals) == 1 else f"{part}[{k}]", residual, sites)
            )
    system = System(equations)
    options, seed = (nugget, neighbors, resolve_workers(workers)), draw_seed(generator)
    solver = _linear_solver(method, system, kernel, *options)
    with progress_bar(None, "solving") as bar, serial_blas(total**3):
        result = iterate(solver, _first_state(solver, guess), tolerance, max_iterations, bar.update)
        fresh = fresh_residuals(system, result, seed)
        if adapt and (fitted := fit_scales(solver, result, method == "sparse")) != kernel:
            # The fitted kernel replaces the first only if it converges, and to something better.
            with contextlib.suppress(ConvergenceError):
                solver = _linear_solver(method, system, fitted, *options)
                second = iterate(
                    solver, result.state, tolerance, len(result.history) + 3, bar.update
                )
                rival = fresh_residuals(system, second, seed)
                if badness(rival.misses) <= badness(fresh.misses):
                    kernel, fresh = fitted, rival
                    result = second._replace(history=result.history + second.history)
    report_nugget(nugget, result.recovered.nugget)

    return Solution(
        domain, kernel, method, result.recovered.nugget,
        {equation.name: equation.sites.points for equation in equations}, result.history,
        check_collocation(system, result, method), check_fresh(fresh),
        result.recovered, {equation.name: equation.residual for equation in equations},
    )  # fmt: skip


def _screens(kernel: Kernel) -> bool:
    """Say whether near measurements screen off far ones, as the sparse factor needs."""
    radial = [leaf for leaf in as_kernel("kernel", kernel)._leaves() if isinstance(leaf, Radial)]
    return bool(radial) and all(isinstance(leaf, Matern) for leaf in radial)


def _linear_solver(
    method: str, system: System, kernel: Kernel, nugget: float, neighbors: int | None, workers: int
) -> LinearSolver:
    # A kernel that is too rough is refused even if the first linearization hides the derivative.
    kernel._compile_for(system.linearized(np.ones(system.size)))
    if method != "sparse":
        kind = GaussNewton if method == "gauss-newton" else LinearizeThenOptimize
        return kind(system, kernel, nugget, workers)
    if not _screens(kernel):
        raise ValueError(f'method="sparse" needs a Matern kernel; got {kernel}')
    if neighbors is None:
        dimension = system.equations[0].sites.domain.dimension
        neighbors = round(20 * max(dimension - 1, 1) * max(system.size / system.n_rows, 2))
    return SparseGaussNewton(system, kernel, nugget, workers, as_count("neighbors", neighbors))


def _first_state(solver: LinearSolver, guess: float | Callable[[Array], ArrayLike] | None) -> Array:
    system = solver.system
    if guess is None:
        return np.zeros(system.size)
    if isinstance(guess, Solution):
        return system.state_of(guess._recovered.evaluate)
    if not callable(guess):
        return float(as_array("guess", guess, ndim=0)) * system.value_jacobian()
    points = np.concatenate([equation.sites.points for equation in system.equations])
    values = as_array("guess(x)", guess(points))
    if values.shape != (len(points),):
        raise ValueError(f"guess(x) must have shape ({len(points)},); got {values.shape}")
    # Its derivatives are those of its interpolant.
    return solver.solve(system.value_jacobian(), values)[0]
