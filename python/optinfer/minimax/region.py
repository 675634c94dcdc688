"""The likelihood region of one observation, and the searches that every region offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from optinfer._typing import Array
from optinfer.models.base import Model
from optinfer.models.functional import Quantity
from optinfer.models.linear import LinearModel
from optinfer.models.multistart import fit_global
from optinfer.models.space import ParameterSpace

#: Maps the quantity (s, k) and the LLR (s,) at s points to each point's share (s,) of a number to
#: maximise, and that number's gradients in both.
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

    model: Model
    y: Array
    deviance: float
    modes: Array
    mode_llr: Array
    samples: Array
    sample_llr: Array

    @classmethod
    def fit(
        cls,
        model: Model,
        y: Array,
        rng: np.random.Generator,
        effort: float = 1.0,
        margin: float = 30.0,
        starts: Array | None = None,
    ) -> "Observation":
        if isinstance(model, LinearModel):
            x = model.solver.fit(model.solver.prepare(y[None])).x
            return cls(model, y, float(model.deviance(x[0], y)), x, np.zeros(1), x[:0], np.zeros(0))
        found = fit_global(model, y, rng, starts=starts, margin=margin, effort=effort)
        best = found.deviance
        modes, samples = found.modes, found.samples
        return cls(
            model, y, best, modes.x, modes.deviance - best, samples, found.sample_deviance - best
        )


class Region(ABC):
    """The parameters whose deviance is within `threshold` of the best, seen through a quantity."""

    def __init__(self, observation: Observation, threshold: float, quantity: Quantity) -> None:
        self.observation, self.threshold, self.quantity = observation, threshold, quantity
        self.model, self.space = observation.model, observation.model.space

    @abstractmethod
    def outline(self, rng: np.random.Generator) -> Points:
        """Return the best fit and points on every side of the region."""

    @abstractmethod
    def farthest(
        self, objective: Objective, known: Points, peaks: Points, rng: np.random.Generator
    ) -> Points:
        """Search globally for the largest share that one point can have; return the points met.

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
    model = observation.model
    assert isinstance(model, LinearModel)
    data, rows = model.solver.prepare(observation.y[None]), Quantity(directions, model.space)
    ends = model.solver.extremes(data, rows, threshold, relative=True, points=True)
    return np.asarray(ends.x[np.isfinite(ends.values)])


def ranked(objective: Objective, points: Points) -> Points:
    """Return the points, those with the largest objective first."""
    return points[np.argsort(-objective(points.values, points.llr)[0], kind="stable")]


def unbounded_error(detail: str) -> ValueError:
    return ValueError(
        f"the quantity is unbounded on the likelihood region, so no ball encloses it: {detail}. "
        "Give the model finite bounds, or estimate a quantity that the data determine"
    )


def free_directions(space: ParameterSpace) -> Array:
    """Return a basis (p, f) of the moves that fixed parameters and equalities allow."""
    basis = np.eye(space.size)[:, space.upper > space.lower]
    equalities = space.rows.toarray()[space.row_lower == space.row_upper]
    if not len(equalities) or not basis.size:
        return basis
    return np.asarray(basis @ scipy.linalg.null_space(equalities @ basis))
