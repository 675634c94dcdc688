"""The damped iteration that every method shares."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.pde.collocation import System
from optinfer.pde.linear import LinearSolver, Recovered
from optinfer.pde.residuals import natural_size, require_finite, rms

_SHORTEST_STEP = 1e-6
# A linearization error this far below what the nugget leaves no longer matters.
_NEGLIGIBLE = 1e-3
_ADVICE = "There may be no solution; else try a guess, more points or a shorter length scale"


class Step(NamedTuple):
    """One iteration: the fraction of the full step taken, and the relative error of linearizing."""

    length: float
    error: float


class Converged(NamedTuple):
    recovered: Recovered
    state: Array
    #: The size of the terms in the equation of each row.
    term_sizes: Array
    history: tuple[Step, ...]


def iterate(
    solver: LinearSolver,
    state: Array,
    tolerance: float,
    max_iterations: int,
    on_step: Callable[[], object] = lambda: None,
) -> Converged:
    """Solve linearized problems until the solution of one also meets the nonlinear equations.

    A nugget lets the linear solution miss its equations a little. So both the stopping rule and the
    line search measure the distance to the residuals that the linear model promised, not to zero.
    """
    system, history = solver.system, list[Step]()
    residuals, again = system.residuals(state), None
    while len(history) < max_iterations:
        if not again:
            jacobian, target, typical = linearize(system, state, residuals)
        full, recovered = again or solver.solve(jacobian, target)
        on_step()
        direction, reached = full - state, system.residuals(full)
        promised = residuals + system.times(jacobian, direction)
        sizes = system.term_sizes(jacobian, system.typical(full, system.amplitude(full)))
        error = rms((reached - promised) / sizes)
        enough = max(tolerance, _NEGLIGIBLE * rms(promised / sizes))
        if error <= enough:
            return Converged(recovered, full, sizes, (*history, Step(1.0, error)))
        if again:
            again = None
            del recovered
            continue

        weights, length = 1 / system.term_sizes(jacobian, typical), 1.0
        distance = rms(weights * (residuals - promised))
        while not (left := rms(weights * (reached - promised))) <= (1 - 1e-4 * length) * distance:
            length /= 2
            if length < _SHORTEST_STEP:
                raise ConvergenceError(
                    f"no convergence: the line search stalled at step {len(history) + 1}. {_ADVICE}"
                )
            reached = system.residuals(state + length * direction)
        history.append(Step(length, error))
        state, residuals = state + length * direction, reached

        # With the old Jacobian, a step shrinks the error by about twice the last ratio. If that
        # would finish the job with room to spare, the last factorization is saved.
        if length == 1 and 4 * left * error < enough * distance:
            again = solver.solve_again(recovered, system.times(jacobian, state) - residuals)
        del recovered  # so that two dense factors are never held
    raise ConvergenceError(
        f"no convergence in {max_iterations} iterations: the relative error of the last is "
        f"{history[-1].error:.1e}, above the tolerance {tolerance:g}. {_ADVICE}"
    )


def _require_finite(system: System, rows: Array, derivative: bool = False) -> None:
    for equation, values in zip(system.equations, system.by_equation(rows), strict=True):
        require_finite(equation.name, equation.sites, values, derivative=derivative)


def linearize(system: System, state: Array, residuals: Array) -> tuple[Array, Array, Array]:
    """Return both sides of the linearized equations, and the typical state that sized the steps."""

    @functools.lru_cache(1)
    def differentiate(amplitude: float) -> tuple[Array, Array, Array]:
        typical = system.typical(state, amplitude)
        jacobian = system.jacobian(state, residuals, typical)
        return jacobian, typical, system.times(np.abs(jacobian), typical)

    def excess(amplitude: float) -> float:
        pairs = zip(*map(system.by_equation, (residuals, differentiate(amplitude)[2])), strict=True)
        return max(rms(r) / max(rms(s), 1e-12 * rms(r)) if r.any() else 0.0 for r, s in pairs)

    _require_finite(system, residuals)
    amplitude = system.amplitude(state) or (natural_size(excess) if residuals.any() else 1.0)
    jacobian, typical, slopes = differentiate(amplitude)
    _require_finite(system, slopes, derivative=True)
    return jacobian, system.times(jacobian, state) - residuals, typical
