"""Solve, estimate and refine, until the tolerance is met."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.pde.cells.estimate import Estimate, estimate
from optinfer.pde.cells.grid import Region
from optinfer.pde.cells.mesh import Cell, Mesh, Piecewise
from optinfer.pde.cells.newton import Fit, gauss_newton
from optinfer.pde.cells.probes import probe
from optinfer.pde.cells.refine import FIRST_DEGREE, halve, refine, resolve_waves
from optinfer.pde.cells.system import System
from optinfer.pde.newton import Step
from optinfer.pde.problem import Problem
from optinfer.pde.residuals import Condition

#: From points to a row of values for each field.
Values: TypeAlias = Callable[[Array], Array]

#: The most numbers in the matrix of one mesh; its factors hold several times as many.
MOST_ENTRIES = 8e7
_MOST_MESHES = 80
#: More steps than this are not worth their cost on one mesh: the next goes on from them.
MOST_STEPS = 15
# A solution with a larger error is a worse start than the guess.
_USELESS = 0.3
# Above this ratio of residuals, two more degrees gain so little that something is not smooth.
_SLOW = 0.4
# If the equations cannot see this share of a trial function, they have many solutions.
_UNDETERMINED = 1e-4
_NOT_UNIQUE = (
    "no convergence: the equations do not single out one solution. A boundary or initial condition "
    "may be missing, or the problem may be at a resonance or very ill-conditioned"
)


class IllPosed(ConvergenceError):
    """A failure that no shorter span of time would mend."""


class Task(NamedTuple):
    """What to solve on a region: the error must be under `tol` times the norm, or times `least`."""

    problem: Problem
    conditions: Sequence[Condition]
    guess: Values | None
    tol: float
    on_mesh: Callable[[], object]
    least: Array | float = 0.0
    most_entries: float = MOST_ENTRIES


class Adapted(NamedTuple):
    fit: Fit
    estimate: Estimate
    fresh_residual: float
    history: list[Step]


def time_splits(system: System) -> float:
    """Return how often the cell of a typical unknown was halved in time."""
    t, mesh, region = system.region.domain.n_space, system.mesh, system.region
    halvings = np.log2((region.upper - region.lower)[t] / mesh.widths[:, t])
    return float(halvings @ mesh.sizes / mesh.sizes.sum())


def adapt(region: Region, task: Task, cells: list[Cell] | None = None) -> Adapted:
    """Return a fit that meets the task's tolerance, starting from these `cells` or from one."""
    problem, tol, least = task.problem, task.tol, task.least
    d, steady = region.domain.dimension, not region.domain.has_time
    max_steps = min(problem.max_iterations, MOST_STEPS)
    if cells is None:
        root = region.cell(region.lower, region.upper, (FIRST_DEGREE[d],) * d)
        assert root is not None
        cells = [root]
    start: Piecewise | None = None
    # A solution that seemed good enough, and by how much the last such was found to be worse.
    suspect, correction = None, 1.0
    sizes, history, progress = None, list[Step](), _Progress(tol, task.most_entries)
    while True:
        system = System(region, Mesh(cells), task.conditions, problem.workers)
        progress.begin(system)
        task.on_mesh()
        coefficients = np.zeros((len(system.mesh.modes), system.n_fields))
        if start is not None:
            coefficients = system.transfer(start)
        elif task.guess is not None:
            coefficients = system.project(task.guess(system.inside.sites.points))
        if sizes is None and coefficients.any():
            norms = system.norms(coefficients)
            sizes, least = np.where(norms > 0, norms, norms.max()), np.maximum(least, 1e-9 * norms)
        fit = gauss_newton(system, coefficients, sizes, least, tol, max_steps)
        found, sizes, history = estimate(fit), fit.sizes, history + fit.history
        if suspect is not None:
            found, correction = _compare(fit, found, suspect, correction)
        elif found.ratio > _SLOW:
            found = found.scaled(correction)
        u, checked, suspect = system.function(fit.coefficients), suspect is not None, None
        start = None if fit.linear or not found.error < _USELESS else u
        first = fit.converged and progress.meshes == 1
        if first and (unseen := fit.linearized.undetermined()) > _UNDETERMINED:
            raise IllPosed(_NOT_UNIQUE)
        progress.end(fit, found)

        if not found.error <= tol:
            if steady and fit.linear and progress.meshes == 1:
                cells = resolve_waves(region, fit.linearized, tol)
            if cells == system.mesh.cells:
                cells = refine(region, fit, found, tol)
        elif (probed := probe(fit, tol, problem.rng)).missed.any():
            pairs, every = zip(cells, probed.missed, strict=True), np.ones(d, dtype=bool)
            cells = [new for c, miss in pairs for new in (halve(region, c, every) if miss else [c])]
        elif checked or found.error < 1e-4 * tol or (found.ratio <= _SLOW and probed.typical):
            if (unseen := unseen if first else fit.linearized.undetermined()) > _UNDETERMINED:
                raise ConvergenceError(_NOT_UNIQUE)
            # This share also measures the rounding error, which the rival solution shares.
            found = found._replace(errors=np.maximum(found.errors, min(unseen, tol)))
            return Adapted(fit, found, probed.residual, history)
        else:
            # Rough data are sampled with an error that the rival shares. Other points show it.
            suspect = u
            cells = [cell.with_degrees(np.add(cell.degrees, 1)) for cell in cells]
        if cells == system.mesh.cells:
            raise progress.failure("the cells are as small as double precision allows")
        del fit  # so that two factors are never held


def _compare(
    fit: Fit, found: Estimate, suspect: Piecewise, correction: float
) -> tuple[Estimate, float]:
    """Raise an estimate to what the difference from a solution on other points shows."""
    system = fit.system
    apart = fit.linearized.centered(fit.coefficients - system.transfer(suspect))
    gaps = 2 * system.norms(apart) / fit.sizes
    # The two may agree by chance, so an earlier disagreement is not wholly forgotten.
    kept = np.sqrt(correction)
    if gaps.max() <= kept * found.error:
        return found.scaled(kept), kept
    shares = estimate(fit, apart).shares
    raised = Estimate(np.maximum(gaps, found.errors), 2 * apart, shares, found.ratios)
    return raised, min(gaps.max() / (found.error + 1e-300), 10)


@dataclass
class _Progress:
    """Ends a refinement that leads nowhere."""

    tol: float
    most_entries: float
    meshes: int = 0
    best: float = np.inf
    #: The error and the size of the matrix when the error was last halved.
    gained: tuple[float, float] = (np.inf, np.inf)
    #: The meshes in a row on which the iteration failed, and on which a higher degree was no help.
    unconverged: int = 0
    unhelped: int = 0

    def begin(self, system: System) -> None:
        self.meshes += 1
        if system.entries > self.most_entries or self.meshes > _MOST_MESHES:
            raise self.failure(f"refinement hit its limit at {len(system.mesh)} cells")

    def end(self, fit: Fit, found: Estimate) -> None:
        system, has_time = fit.system, fit.system.region.domain.has_time
        self.best = min(self.best, found.error)
        self.unconverged = 0 if fit.converged else self.unconverged + 1
        self.unhelped = self.unhelped + 1 if found.ratio > 0.9995 else 0
        if found.error < self.gained[0] / 2:
            self.gained = found.error, system.entries
        if found.error <= self.tol:
            return
        # In time it is cheaper to try a shorter span than to go on.
        if self.unconverged >= (2 if has_time else 6):
            raise self.failure(f"the iteration failed on {self.unconverged} ever finer meshes")
        if has_time and found.error > 0.03 and time_splits(system) > 1.5:
            raise self.failure("the solution changes too fast")
        if self.unhelped >= 3 and len(system.mesh) > 200:
            raise self.failure("the equations seem to contradict each other")
        if system.entries > max(300 * self.gained[1], 1e7):
            raise self.failure("more cells do not help")

    def failure(self, reason: str) -> ConvergenceError:
        reached = f", and the error was at best {self.best:.1e}" if self.best < 1 else ""
        return ConvergenceError(
            f"no convergence to tol={self.tol:g}: {reason}{reached}. Check that there is one "
            "solution, or try a guess or a larger tol"
        )
