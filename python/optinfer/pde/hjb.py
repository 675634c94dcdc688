"""Hamilton-Jacobi-Bellman equations in many dimensions, backward along Brownian paths."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from optinfer._checks import as_array, as_callable, as_count, as_positive, as_shaped
from optinfer._display import format_fields
from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar, require_memory, resolve_workers
from optinfer._typing import Array, Seed
from optinfer.kernels import Kernel, Posterior, RationalQuadratic
from optinfer.kernels.base import as_kernel
from optinfer.kernels.cholesky import report_nugget
from optinfer.kernels.search import Place, walk_downhill
from optinfer.pde.collocation import Equation, System
from optinfer.pde.domains import PointCloud, Sample
from optinfer.pde.fields import Field, Sites
from optinfer.pde.linear import LinearizeThenOptimize
from optinfer.pde.newton import iterate, linearize
from optinfer.pde.residuals import rms

Hamiltonian = Callable[[float, Array, Array, Array], Any]

# The kernel and nugget are chosen afresh at about this many time levels.
_SEARCHES = 5


@dataclass(frozen=True, eq=False, repr=False)
class HjbSolution:
    """The solution at the starting point, and a check of it.

    Attributes
    ----------
    value : float
        ``V(x0, 0)``.
    gradient : ndarray
        ``∇V(x0, 0)``; much noisier than the value.
    check, check_error : float
        A second estimate of the value, from paths that no fit has seen, and its standard error. Too
        few paths bias the two differently, so their gap indicates the error.
    iterations : int
        The number of linear problems solved.
    nugget : float
        The largest that was used.
    """

    value: float
    gradient: Array
    check: float
    check_error: float
    iterations: int
    nugget: float

    def __repr__(self) -> str:
        check = f"{self.check:.6g} ± {self.check_error:.2g}"
        fields = {"value": self.value, "on fresh paths": check, "iterations": self.iterations}
        return format_fields("HJB solution", fields | {"nugget": self.nugget})


def solve_hjb(
    hamiltonian: Hamiltonian,
    terminal: Callable[[Array], ArrayLike],
    x0: ArrayLike,
    *,
    horizon: float = 1.0,
    diffusion: float = 1.0,
    n_steps: int = 100,
    n_paths: int = 2000,
    kernel: Kernel | None = None,
    nugget: float | None = None,
    rng: Seed = None,
    workers: int | None = None,
) -> HjbSolution:
    """Solve a Hamilton-Jacobi-Bellman (HJB) equation in many dimensions, at one point.

    The result is ``V(x0, 0)`` for ``∂ₜV + κ ΔV + H(t, x, V, ∇V) = 0`` with ``V(x, horizon)`` given.

    Along a path with ``dX = √(2κ) dW``, Itô's formula gives ``dV = −H dt + ∇V·dX``. Each implicit
    Euler step of that is a first-order equation for V at one time, with the paths as collocation
    points. The cost is linear in the dimension and in `n_steps`, and cubic in `n_paths`.

    Parameters
    ----------
    hamiltonian : callable
        ``(t, x, value, gradient) -> (n,)``, for a number and shapes (n, d), (n,) and (n, d).
    terminal : callable
        ``x -> (n,)``, the solution at `horizon`.
    x0 : array_like, shape (d,)
    horizon, diffusion : float
        The final time, and κ.
    n_steps, n_paths : int
    kernel : Kernel, optional
    nugget : float, optional
        By default the length scale of an inverse quadratic kernel, and the nugget, are chosen by
        leave-one-out. The nugget absorbs the error of a step, so it should not be tiny by habit.
    rng : int or numpy.random.Generator, optional
    workers : int, optional

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 6.

    Examples
    --------
    With ``H = −V`` and a terminal cost of one, the value is discounted to exp(−0.1).

    >>> result = solve_hjb(
    ...     lambda t, x, value, gradient: -value, lambda x: np.ones(len(x)), np.zeros(20),
    ...     horizon=0.1, n_steps=5, n_paths=50, rng=0,
    ... )
    >>> round(result.value, 1)
    0.9
    """
    as_callable("hamiltonian", hamiltonian)
    start = as_array("x0", x0, ndim=(0, 1)).flatten()
    n_steps, n = as_count("n_steps", n_steps), as_count("n_paths", n_paths, minimum=8)
    dt = as_positive("horizon", horizon) / n_steps
    variance = 2 * as_positive("diffusion", diffusion) * dt
    job = f"a backward scheme on {n} paths in {len(start)} dimensions"
    require_memory(16 * n * (n + 10 * len(start)), job, "use fewer paths")
    generator, threads = np.random.default_rng(rng), resolve_workers(workers)
    choice = _Choice(
        None if kernel is None else as_kernel("kernel", kernel),
        None if nugget is None else as_positive("nugget", nugget, allow_zero=True),
    )

    # The paths after the first n are never fitted.
    x = start + math.sqrt(variance * n_steps) * generator.standard_normal((n + n // 2, len(start)))
    ends = as_shaped("terminal(x)", as_callable("terminal", terminal)(x.copy()), (len(x),))
    values, checks, gradients = ends[:n], ends[n:], np.zeros((n, len(start)))
    iterations, largest_nugget = 0, 0.0
    with progress_bar(n_steps, "time steps") as bar:
        for level in reversed(range(n_steps)):
            # A Brownian bridge draws the paths backward, so only two levels are ever held.
            later, shrink = x, level / (level + 1)
            noise = math.sqrt(variance * shrink) * generator.standard_normal(x.shape)
            x = start + shrink * (later - start) + noise
            step = _Step(hamiltonian, level * dt, dt, offset=float(values.mean()))
            domain, moves = PointCloud(x, later), np.asfortranarray(later - x)
            residual = functools.partial(step.residual, moves[:n], values)
            fitted, fresh = Sites(domain, Sample(x[:n])), Sites(domain, Sample(x[n:]))
            system = System([Equation("hamiltonian", "interior", residual, fitted)])
            state = np.r_[values - step.offset, gradients.T.ravel()]

            choice.reach = math.sqrt(len(start) * variance * (level + 1))
            if (n_steps - 1 - level) % math.ceil(n_steps / _SEARCHES) == 0:
                choice.search(system, state, threads)
            solver = LinearizeThenOptimize(system, *choice.at(choice.place), threads)
            try:
                result = iterate(solver, state, tolerance=1e-3 / n_steps, max_iterations=30)
            except ConvergenceError as error:
                message = f"no convergence at time {step.time:g}; use more steps or a larger nugget"
                raise ConvergenceError(message) from error
            iterations += len(result.history)
            largest_nugget = max(largest_nugget, result.recovered.nugget)
            _, fields = next(system.split(result.state))
            values, gradients = step.offset + fields["value"][:, 0], fields["gradient"]

            u = Field(fresh, functools.partial(result.recovered.evaluate, fresh))
            checks = checks - step.increment(moves[n:], fresh.points, u.value, u.gradient)
            bar.update()
    if nugget is not None:
        report_nugget(nugget, largest_nugget)
    error_of_check = float(checks.std(ddof=1)) / math.sqrt(len(checks))
    return HjbSolution(
        float(values[0]), gradients[0].copy(), float(checks.mean()), error_of_check, iterations,
        largest_nugget,
    )  # fmt: skip


@dataclass(frozen=True)
class _Step:
    """One Euler step. The kernel models V less `offset`, so a nugget does not pull V to zero."""

    hamiltonian: Hamiltonian
    time: float
    length: float
    offset: float

    def increment(self, moves: Array, x: Array, value: Array, gradient: Array) -> Array:
        rate = np.asarray(self.hamiltonian(self.time, x, self.offset + value, gradient))
        if rate.shape not in ((), value.shape) or rate.dtype.kind not in "biuf":
            got = f"{rate.dtype} of shape {rate.shape}"
            raise ValueError(f"hamiltonian must return shape {value.shape}, all real; got {got}")
        return np.asarray(np.einsum("ij,ij->i", gradient, moves) - self.length * rate)

    def residual(self, moves: Array, later: Array, x: Array, u: Field) -> Array:
        value = u.value
        change = self.increment(moves, x, value, u.gradient)
        return np.asarray(value + change - (later - self.offset))


@dataclass
class _Choice:
    """A place on a grid of length scales and nuggets. What the user gave stays fixed."""

    kernel: Kernel | None
    nugget: float | None
    #: The typical distance of a path from its start.
    reach: float = 1.0
    place: Place = (2, -4)

    def at(self, place: Place) -> tuple[Kernel, float]:
        length = self.reach * 2.0 ** min(max(place[0], -3), 6)
        nugget = 10.0 ** min(max(place[1], -10), 1) if self.nugget is None else self.nugget
        return self.kernel or RationalQuadratic(1.0, length), nugget

    def search(self, system: System, state: Array, workers: int) -> None:
        """Walk downhill in the leave-one-out error of the linearized step."""
        if self.kernel is not None and self.nugget is not None:
            return
        jacobian, target, _ = linearize(system, state, system.residuals(state))
        measured = system.linearized(jacobian)

        @functools.cache
        def error(kernel: Kernel, nugget: float) -> float:
            gram = kernel(measured, workers=workers)
            fit = Posterior(gram, target, nugget=nugget, overwrite=True, warn=False)
            return math.log(rms(fit.leave_one_out().residuals) + 1e-300)

        # A longer scale and a smaller nugget nearly offset each other, so both may move at once.
        moves = [(1, -1), (-1, 1), (0, -1), (0, 1), (1, 0), (-1, 0)]
        self.place = walk_downhill(lambda place: error(*self.at(place)), self.place, moves, 1e-3)
