"""The likelihood region of one observation, and the searches that every region offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.minimax.problem import Problem

#: A function to maximise, which is a sum of one term for each of s points. It returns the terms
#: (s,), and their gradients with respect to the quantity (s, k) and to the LLR (s,).
Objective = Callable[["Points"], tuple[Array, Array, Array]]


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
        columns = zip(*((part.x, part.values, part.llr) for part in parts), strict=True)
        return Points(*map(np.concatenate, columns))


class Region(ABC):
    """The parameters whose LLR is at most `threshold`, and the problem's quantity on them."""

    def __init__(self, problem: Problem, threshold: float) -> None:
        self.problem, self.threshold, self.quantity = problem, threshold, problem.quantity
        self.space, self.effort, self.rng = problem.structure.space, problem.effort, problem.rng

    @abstractmethod
    def outline(self) -> Points:
        """Return the best fit and points on every side of the region."""

    @abstractmethod
    def farthest(self, objective: Objective, known: Points, peaks: Points) -> Points:
        """Search globally for the point with the largest objective; return the points visited.

        `known` are points of the region. `peaks` are local maxima that need not be found again.
        """

    @abstractmethod
    def ascend(self, objective: Objective, start: Points) -> tuple[Points, bool]:
        """Move several points together to a local maximum; say whether they got there."""

    @abstractmethod
    def ends(self) -> tuple[Array, Array]:
        """Return the least and the greatest value of each component of the quantity."""

    def require_bounded(self, support: Points) -> None:  # noqa: B027
        """Raise an error if these farthest points show that the quantity has no bound."""


def ranked(objective: Objective, points: Points) -> Points:
    """Return the points, those with the largest objective first."""
    return points[np.argsort(-objective(points)[0], kind="stable")]


def apart(z: Array, gap: float, count: int, taken: Iterable[Array] = ()) -> Array:
    """Return the first `count` rows that keep `gap` from each other and from the points `taken`."""
    free, chosen = np.ones(len(z), dtype=bool), list[int]()
    for point in taken:
        free &= np.linalg.norm(z - point, axis=1) > gap
    while free.any() and len(chosen) < count:
        chosen.append(int(free.argmax()))
        free &= np.linalg.norm(z - z[chosen[-1]], axis=1) > gap
    return np.array(chosen, dtype=int)


def unbounded_error(detail: str) -> ValueError:
    return ValueError(
        f"the quantity is unbounded on the likelihood region, so no ball encloses it: {detail}. "
        "Give the model finite bounds, or estimate a quantity that the data determine"
    )
