"""From users' arguments to the solver on cells, and from its result to a `Solution`."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optinfer._resources import progress_bar
from optinfer._typing import Array
from optinfer.kernels.threads import serial_blas
from optinfer.pde.cells.adapt import Task, adapt
from optinfer.pde.cells.grid import Region
from optinfer.pde.cells.march import march
from optinfer.pde.cells.mesh import Piecewise, stencil, wrapped
from optinfer.pde.cells.spans import Nudges, Span, joined, overall, summarize
from optinfer.pde.domains import Domain
from optinfer.pde.fields import Sites
from optinfer.pde.problem import Guess, Named, Problem
from optinfer.pde.residuals import Condition
from optinfer.pde.solution import Solution


@dataclass(frozen=True)
class CellFunction:
    domain: Domain
    function: Piecewise
    index: int
    #: The root mean square of the error in each cell.
    errors: Array

    def evaluate(self, sites: Sites, name: str) -> Array:
        points = wrapped(self.domain, sites.points)
        return self.function.field(self.index, stencil(name, sites), points)

    def std(self, points: Array) -> Array:
        cells = self.function.mesh.basis.locate(wrapped(self.domain, points))
        return np.asarray(self.errors[cells])


class CellSolver:
    """Solves a problem on cells. Its `residuals` are those of the problem, or stand for them."""

    def __init__(self, problem: Problem, residuals: Sequence[Named]) -> None:
        self.problem, self.residuals = problem, residuals
        domain, names = problem.domain, problem.names
        sites = functools.cache(lambda part: Sites(domain, domain.sample(7, part, rng=problem.rng)))
        self.conditions = [Condition(*named, sites(named.part), len(names)) for named in residuals]
        inner = [c for c in self.conditions if c.part == "interior"]
        if (count := sum(c.n_outputs for c in inner)) < len(names):
            raise ValueError(
                f"interior must give an equation for each of {len(names)} fields; got {count}"
            )
        if unused := set(range(len(names))) - {f for c in inner for f, _ in c.reads}:
            raise ValueError(f"interior does not use the field {names[min(unused)]}")
        timed = {f for c in inner for f, name in c.reads if name in ("dt", "dtt")}
        if domain.has_time and not timed:
            raise ValueError("interior must use u.dt or u.dtt on a SpaceTime domain")
        # A field read only by its slopes, like a pressure, is free by a constant at each time.
        held = {f for c in self.conditions for f, name in c.reads if name in ("value", "dt", "dtt")}
        if (free := sorted(set(range(len(names))) - held)) and domain.dimension > domain.n_space:
            anchor = Named("anchor", "anchor", lambda x, *u: [u[f].value for f in free])
            self.conditions.append(Condition(*anchor, sites("interior"), len(names)))

    def solve(self, guess: Guess, tol: float, nudges: Nudges | None = None) -> list[Span]:
        domain = self.problem.domain
        start = None if guess is None else functools.partial(self.problem.guessed, guess)
        with progress_bar(None, "refining") as bar, serial_blas():
            task = Task(self.problem, self.conditions, start, tol, bar.update)
            if domain.has_time:
                return march(task, nudges)
            return [summarize(adapt(Region(domain, domain.lower, domain.upper), task), nudges)]

    def solution(self, spans: list[Span]) -> Solution:
        domain, u = self.problem.domain, joined([span.function for span in spans])
        errors = overall(spans, "errors") / overall(spans, "sizes")
        local = np.concatenate([span.cell_errors for span in spans])
        fields = tuple(
            (name, CellFunction(domain, u, f, local[:, f]), float(errors[f]))
            for f, name in enumerate(self.problem.names)
        )
        # Only the first span has the user's initial conditions.
        points = {
            name: np.concatenate([span.points[name] for span in spans if name in span.points])
            for name, _, _ in self.residuals
        }
        return Solution(
            domain, None, "cells", max(span.ridge for span in spans), points,
            tuple(step for span in spans for step in span.history),
            max(span.collocation_residual for span in spans),
            max(span.fresh_residual for span in spans), fields[0][1],
            {name: residual for name, _, residual in self.residuals}, float(errors.max()),
            np.stack([u.mesh.low, u.mesh.high], axis=1), fields if len(fields) > 1 else (),
        )  # fmt: skip
