"""The likelihood region of one observation, and the searches that every region offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.models.fitting.search import GlobalFit
from optinfer.models.fitting.solvers import Solver, solver_for
from optinfer.models.functional import Quantity
from optinfer.models.structure import Structure

#: A function to maximise, which is a sum of one term for each of s points. It maps their quantity
#: (s, k) and LLR (s,) to the terms (s,), and to the gradients with respect to both arguments.
Objective = Callable[[Array, Array], tuple[Array, Array, Array]]


@dataclass(frozen=True)
class Points:
    """Parameters (n, p), the quantity there (n, k), and their deviance above the best (n,)."""

    x: Array
    values: Array
    llr: Array

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> "Points":
        return Points(self.x[rows], self.values[rows], self.llr[rows])

    @staticmethod
    def join(*parts: "Points") -> "Points":
        return Points(
            *map(np.concatenate, zip(*((p.x, p.values, p.llr) for p in parts), strict=True))
        )


@dataclass(frozen=True)
class Observation:
    """A model, its data, and what the search for the best fit saw.

    `modes` are the local best fits and `samples` other points, each with its deviance above the
    best.
    """

    structure: Structure
    y: Array
    deviance: float
    modes: Array
    mode_llr: Array
    samples: Array
    sample_llr: Array

    @classmethod
    def fit(
        cls,
        structure: Structure,
        y: Array,
        rng: np.random.Generator,
        effort: float = 1.0,
        margin: float = 30.0,
        starts: Array | None = None,
    ) -> "Observation":
        if (solver := convex_solver(structure)) is not None:
            x = solver.fit(solver.prepare(y[None])).x
            best = float(structure.deviance(x[0], y))
            return cls(structure, y, best, x, np.zeros(1), x[:0], np.zeros(0))
        found = GlobalFit(structure, y, rng, margin, effort).run(starts)
        best, modes = found.deviance, found.modes
        scanned = found.samples, found.sample_deviance - best
        return cls(found.structure, y, best, modes.x, modes.deviance - best, *scanned)


def convex_solver(structure: Structure) -> Solver | None:
    """Return the solver that finds the extreme points of a linear model's regions, if any."""
    solver = solver_for(structure)
    return solver if structure.linear and (solver.compiled or structure.noise.gaussian) else None


class Region(ABC):
    """The parameters whose deviance is within `threshold` of the best, and a quantity on them."""

    def __init__(self, observation: Observation, threshold: float, quantity: Quantity) -> None:
        self.observation, self.threshold, self.quantity = observation, threshold, quantity
        self.structure, self.space = observation.structure, observation.structure.space

    @abstractmethod
    def outline(self, rng: np.random.Generator) -> Points:
        """Return the best fit and points on every side of the region."""

    @abstractmethod
    def farthest(
        self, objective: Objective, known: Points, peaks: Points, rng: np.random.Generator
    ) -> Points:
        """Search globally for the point with the largest objective; return the points visited.

        `known` are points of the region. `peaks` are local maxima that need not be found again.
        """

    @abstractmethod
    def ascend(self, objective: Objective, start: Points) -> tuple[Points, bool]:
        """Move several points together to a local maximum; say whether they got there."""

    @abstractmethod
    def ends(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return the least and the greatest value of each component of the quantity."""

    def require_bounded(self, support: Points) -> None:  # noqa: B027
        """Raise an error if these farthest points show that the quantity has no bound."""


def extreme_points(observation: Observation, directions: Array, threshold: float) -> Array:
    """Return the finite ends of a linear model's region along each direction, by its solver."""
    solver = solver_for(observation.structure)
    data, rows = solver.prepare(observation.y[None]), Quantity(directions, solver.space)
    ends = solver.extremes(data, rows, threshold, relative=True, points=True)
    return np.asarray(ends.x[np.isfinite(ends.values)])


def ranked(objective: Objective, points: Points) -> Points:
    """Return the points, those with the largest objective first."""
    return points[np.argsort(-objective(points.values, points.llr)[0], kind="stable")]


def unbounded_error(detail: str) -> ValueError:
    return ValueError(
        f"the quantity is unbounded on the likelihood region, so no ball encloses it: {detail}. "
        "Give the model finite bounds, or estimate a quantity that the data determine"
    )
