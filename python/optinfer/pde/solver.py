"""`solve`: from residuals and a domain to a solution that knows its error."""

import warnings
from collections.abc import Sequence

from optinfer._checks import as_choice, as_positive
from optinfer._errors import ConvergenceError
from optinfer._typing import Seed
from optinfer.kernels import Kernel
from optinfer.kernels.base import as_kernel
from optinfer.kernels.cholesky import report_nugget
from optinfer.pde.cells.outlines import outline_of
from optinfer.pde.cells.solver import CellSolver
from optinfer.pde.checks import ResolutionWarning
from optinfer.pde.domains import Domain, PointCloud
from optinfer.pde.kernel_solver import KernelOptions, solve_once, solve_to_tolerance
from optinfer.pde.problem import Guess, Problem, Residuals
from optinfer.pde.residuals import Residual
from optinfer.pde.solution import Solution

_DEFAULT_TOL, _CLOUD_TOL, _LARGE_ERROR, _NUGGET = 1e-3, 1e-2, 2e-2, 1e-12
_LEAST_TOL = 1e-13


def solve(
    interior: Residual | Sequence[Residual],
    boundary: Residuals,
    domain: Domain,
    kernel: Kernel | None = None,
    *,
    initial: Residuals = None,
    fields: int | Sequence[str] = 1,
    tol: float | None = None,
    n_interior: int | None = None,
    n_boundary: int | None = None,
    n_initial: int | None = None,
    spread: bool = True,
    method: str = "auto",
    nugget: float = _NUGGET,
    neighbors: int | None = None,
    guess: Guess = None,
    tolerance: float = 1e-8,
    max_iterations: int = 50,
    rng: Seed = None,
    workers: int | None = None,
) -> Solution:
    """Solve a PDE that is given by its residuals, and estimate the error of the solution.

    By default the solver cuts the domain into cells with a polynomial on each, and refines them
    until the relative error is under `tol`. If you give a kernel, numbers of points or a
    `PointCloud`, it instead finds the function of least kernel norm that meets the equations at
    those points.

    Parameters
    ----------
    interior, boundary : callable
        Residuals ``(x, u) -> (n,)`` in plain NumPy, where `x` has shape (n, d) and `u` is a
        `Field`. Each entry may depend on its own point only. `boundary` may be None, or a list of
        conditions that all hold; use `numpy.where` for different conditions on different sides.
    domain : Domain
        Where the equation holds, such as a `Box`, `Ball`, `Polygon` or `SpaceTime`.
    kernel : Kernel, optional
        Selects the kernel solver. If that runs without a kernel, it uses Matérn 9/2 (7/2 for the
        sparse method) and fits the length scales to a first solution, which doubles the time.
    initial : callable or list of callables
        The conditions at the first time of a `SpaceTime` domain.
    fields : int or sequence of str
        The number of unknown functions, or their names. Each residual of a system takes them all,
        as in ``(x, u, v)``, and may return a list of equations.
    tol : float, optional
        The largest relative L2 error to accept. The default is 1e-3 if neither kernel nor points
        are given, and 1e-2 for a `PointCloud` without a kernel. Otherwise there is no limit by
        default. Points are added to meet the tolerance, unless you have fixed them.
    n_interior, n_boundary, n_initial : int, optional
        Numbers of points for a kernel. By default 1000 inside (200 on a line), and others of like
        spacing. A `PointCloud` uses all of its own.
    spread : bool
        In up to three dimensions, thin a larger random sample to evenly spread points, which
        lowers the error. Otherwise points are independent and uniform.
    method : {"auto", "cells", "linearize", "gauss-newton", "sparse"}
        "cells" is the adaptive solver, for up to four coordinates; systems and periodic sides need
        it. The others use a kernel. "linearize" factors a new Gram matrix, with a row for each
        point, at each step. "gauss-newton" assembles a larger one once, with a row for each
        derivative at each point. "sparse" approximates that one in nearly linear time, and needs a
        Matérn kernel. "auto" is "cells" if no setting of a kernel is given; else "sparse" for large
        problems in up to three dimensions, and "linearize" otherwise.
    nugget : float
        Added to the diagonal of the Gram matrix, relative to it; see `kernels.Cholesky`.
    neighbors : int, optional
        The accuracy of the sparse factor; see `kernels.SparseCholesky`.
    guess : float or callable, optional
        The first iterate: a constant, a function of `x` or an earlier `Solution`. By default zero.
        For a system it has a column for each field.
    tolerance : float
        A kernel's iteration stops when the error of linearizing is below this fraction of the
        equations' terms. For the accuracy of the solution, see `tol`.
    max_iterations : int
        The most steps on one set of points.
    rng : int or numpy.random.Generator, optional
        The seed for the random points.
    workers : int, optional
        The number of threads. By default, all cores are used.

    Returns
    -------
    Solution
        Call it on points for its values. Its `error` is the estimated relative L2 error.

    Raises
    ------
    ValueError
        If the kernel is too rough for a derivative that a residual reads.
    ConvergenceError
        If the error stays above `tol`, if the iteration does not converge, or if the equations do
        not single out one solution.

    Warns
    -----
    ResolutionWarning
        If no `tol` applies and the error is over 2%, or a residual is large beside its terms.

    Examples
    --------
    >>> from optinfer import pde
    >>> ell = pde.Polygon([(0, 0), (1, 0), (1, 1), (-1, 1), (-1, -1), (0, -1)])
    >>> solution = pde.solve(lambda x, u: u.laplacian + 1, lambda x, u: u.value, ell, rng=0)
    >>> print(solution.error < 1e-3, solution([-0.5, 0.5]).round(3))
    True [0.131]

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 6.
    """
    problem = Problem(domain, (interior, boundary, initial), fields, max_iterations, rng, workers)
    domain = problem.domain
    method = as_choice("method", method, ("auto", "cells", "linearize", "gauss-newton", "sparse"))
    if tol is not None and as_positive("tol", tol) < _LEAST_TOL:
        raise ValueError(f"tol must be at least {_LEAST_TOL:g}, for double precision; got {tol}")
    if isinstance(guess, Solution) and guess.domain.dimension != domain.dimension:
        raise ValueError(f"guess must have {domain.dimension} coordinates; got {guess.domain}")
    counts = {"interior": n_interior, "boundary": n_boundary, "initial": n_initial}
    options = KernelOptions(
        None if kernel is None else as_kernel("kernel", kernel), counts, spread, method,
        as_positive("nugget", nugget, allow_zero=True), neighbors, guess,
        as_positive("tolerance", tolerance),
    )  # fmt: skip
    cloud = isinstance(domain, PointCloud)
    fixed = cloud or any(n is not None for n in counts.values())
    if tol is None and kernel is None and (cloud or not fixed):
        tol = _CLOUD_TOL if cloud else _DEFAULT_TOL
    chosen = kernel is not None or fixed or (spread, nugget, neighbors) != (True, _NUGGET, None)
    if not chosen and method in ("auto", "cells") and outline_of(domain):
        cells = CellSolver(problem, problem.residuals)
        return cells.solution(cells.solve(guess, tol or _DEFAULT_TOL))
    if method == "cells" or len(problem.names) > 1 or domain.periodic:
        raise ValueError(
            'systems and periodic sides need method="cells", which takes no kernel, nugget or '
            "numbers of points, and a Box, Ball or Polygon with at most four coordinates in all"
        )

    if tol is not None and not fixed:
        solution, doubts = solve_to_tolerance(problem, options, tol), list[str]()
    else:
        solution, doubts = solve_once(problem, options)
    report_nugget(nugget, solution.nugget)
    error = f"the relative error is about {solution.error:.1e}"
    advice = "Use more points, or give a Box, Ball or Polygon with no kernel and no points"
    if tol is not None and not solution.error <= tol:
        raise ConvergenceError(
            f"no convergence: {error}, above tol={tol:g}. {advice}. To get the solution as it is, "
            "with its error, pass tol=1"
        )
    if tol is None and not solution.error <= _LARGE_ERROR:
        doubts.insert(0, f"{error}. {advice}")
    if doubts:
        warnings.warn(". Also, ".join(doubts), ResolutionWarning, stacklevel=2)
    return solution
