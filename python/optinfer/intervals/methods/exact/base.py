"""What the exact constructions share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.intervals.method import Ends, Request


class Construction(ABC):
    """A Neyman construction for the signal ``gain * x``, of which each functional is a multiple."""

    def __init__(self, request: Request, gain: float = 1.0) -> None:
        self.request, self._multiples = request, request.h.weights[:, 0] / gain
        #: The request's side for each functional, in terms of the signal.
        self.sides: list[int] = (request.side * np.sign(self._multiples)).astype(int).tolist()
        #: By Chernoff's bound no larger LLR is accepted.
        self.reach = 2 * np.log(2 / request.miss)

    @abstractmethod
    def signal_ends(self, side: int) -> Array:
        """Return the signal's ends, their LLRs, the errors of those, and which ends are bounds.

        The shape is (4, n, 2).
        """

    @abstractmethod
    def signal_pvalue(self, signal: float, side: int) -> Array:
        """Return the p-value of one signal for each observation."""

    def ends(self) -> Ends:
        found = {side: self.signal_ends(side) for side in set(self.sides)}
        tables = [
            found[side] if multiple > 0 else found[side][..., ::-1]
            for side, multiple in zip(self.sides, self._multiples, strict=True)
        ]
        signals, *rest = np.stack(tables, axis=2)
        return Ends.given(self.request, signals * self._multiples[:, None], *rest)

    def pvalue(self, j: int, mu: float) -> Array:
        """Return the p-value of each observation for functional `j`."""
        return self.signal_pvalue(mu / self._multiples[j], self.sides[j])

    def covers(self, truth: Array) -> Array:
        return self.ends().contain(truth)


def bisect(accepts: Callable[[Any], Any], inner: Any, outer: Any, halvings: int) -> Array:
    """Return the rejected side of the edge between an accepted `inner` and a rejected `outer`."""
    for _ in range(halvings):
        middle = (inner + outer) / 2
        accepted = accepts(middle)
        inner, outer = np.where(accepted, middle, inner), np.where(accepted, outer, middle)
    return np.asarray(outer)
