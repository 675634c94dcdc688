"""Cuts time into spans that one solve can manage, and carries the error from each to the next."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.pde.cells.adapt import MOST_ENTRIES, IllPosed, Task, adapt, time_splits
from optinfer.pde.cells.grid import Region
from optinfer.pde.cells.mesh import Cell, Piecewise, order_of
from optinfer.pde.cells.spans import Nudges, Span, overall, summarize
from optinfer.pde.domains import Domain
from optinfer.pde.fields import Field, Sites
from optinfer.pde.residuals import Condition

# The degree in time at which a span starts, by the dimension of space.
_TIME_DEGREE = {1: 8, 2: 6, 3: 5}
# A span is halved if its matrix would hold more numbers than this, by the dimension of space.
_SPAN_ENTRIES = {1: 1e7, 2: 4e7, 3: MOST_ENTRIES}
_SHORTEST_SPAN, _MOST_SPANS, _MOST_MARCHES = 2.0**-14, 1000, 4


class _Handover:
    """The initial condition of a span: go on from the last one, in value and if need be in rate."""

    def __init__(self, last: Span, conditions: Sequence[Condition], domain: Domain) -> None:
        self.last, self.time = last, domain.n_space
        read = {key for c in conditions if c.part == "interior" for key in c.reads}
        self.kept = sorted(
            {(f, 0) for f, name in read if name in ("dt", "dtt")}
            | {(f, 1) for f, name in read if name == "dtt"}
        )
        self._known: tuple[Array, Array] | None = None
        sites = Sites(domain, domain.sample(3, "initial", rng=0))
        own = Condition("handover", "initial", self, sites, conditions[0].n_fields)
        self.conditions = [*(c for c in conditions if c.part != "initial"), own]

    def of(self, u: Piecewise, x: Array) -> Array:
        found = u.derivatives([order_of(x.shape[1]), order_of(x.shape[1], self.time)], x)
        return np.array([found[key] for key in self.kept])

    def __call__(self, x: Array, *fields: Field) -> Any:
        if self._known is None or self._known[0] is not x:
            self._known = x, self.of(self.last.function, x)
        own = [fields[f].dt if rate else fields[f].value for f, rate in self.kept]
        return list(own - self._known[1])

    def guess(self, x: Array) -> Array:
        x = x.copy()
        x[:, self.time] = self.last.function.mesh.high[:, self.time].max()
        return self.last.function.values(x)

    def cells(self, region: Region, task: Task) -> list[Cell] | None:
        """Return cells as long as the span that resolve its start: a fit in space alone."""
        space, end = region.outline.space, region.lower[self.time :]
        if region.domain.dimension > self.time + 1:
            return None

        @functools.lru_cache(1)
        def values(x: bytes) -> Array:
            points = np.frombuffer(x).reshape(-1, self.time)
            return self.last.function.values(np.c_[points, np.full(len(points), end)])

        def match(x: Array, *fields: Field) -> Any:
            return list(np.array([u.value for u in fields]) - values(x.tobytes()))

        sites = Sites(space, space.sample(3, rng=0))
        condition = Condition("interior", "interior", match, sites, len(task.problem.names))
        task = task._replace(conditions=[condition], guess=None, most_entries=MOST_ENTRIES)
        try:
            cells = adapt(Region(space, space.lower, space.upper), task).fit.system.mesh.cells
        except ConvergenceError:
            return None
        stop, degree = region.upper[-1], _TIME_DEGREE[self.time]
        return [Cell((*c.low, *end), (*c.high, stop), (*c.degrees, degree), c.whole) for c in cells]


def march(task: Task, nudges: Nudges | None) -> list[Span]:
    """Return spans whose error over all time is under `tol`. If errors grow, it starts again."""
    local, share, tol = task.tol, 1.0, task.tol
    for _ in range(_MOST_MARCHES):
        spans = _march_once(task._replace(tol=local), share, nudges)
        if (error := np.max(overall(spans, "errors") / overall(spans, "sizes"))) <= tol:
            return spans
        local, share = local * max(0.3 * tol / error, 1e-3), spans[0].share
    raise ConvergenceError(
        f"no convergence: errors grow in time to {error:.1e}, above tol={tol:g}, however finely "
        "each span is solved. The problem may be unstable; try a shorter time or a larger tol"
    )


def _march_once(task: Task, share: float, nudges: Nudges | None) -> list[Span]:
    domain = task.problem.domain
    t, budget = domain.n_space, _SPAN_ENTRIES[domain.dimension - 1]
    spans, done = list[Span](), 0.0
    while done < 1:
        if len(spans) == _MOST_SPANS:
            raise ConvergenceError(
                f"no convergence: {_MOST_SPANS} spans cover {done:.0%} of the time"
            )
        share, lower, upper = min(share, 1 - done), domain.lower.copy(), domain.upper.copy()
        lower[t] += done * domain.extents[t]
        if done + share < 1:
            upper[t] = domain.lower[t] + (done + share) * domain.extents[t]
        # The errors of several spans add up.
        own = task._replace(tol=task.tol if share == 1 else 0.2 * task.tol, most_entries=budget)
        region, cells, before = Region(domain, lower, upper), None, None
        if spans:
            handover, least = _Handover(spans[-1], task.conditions, domain), overall(spans, "sizes")
            own = own._replace(conditions=handover.conditions, guess=handover.guess, least=least)
            cells = handover.cells(region, own)
        try:
            adapted = adapt(region, own, cells)
        except IllPosed:
            raise
        except ConvergenceError as error:
            share, budget = share / 4, min(1.5 * budget, MOST_ENTRIES)
            if share < _SHORTEST_SPAN:
                raise ConvergenceError(f"{error}. That was at time {lower[t]:g}") from None
            continue
        if spans:
            x = adapted.fit.system.parts[-1].sites.points
            before = spans[-1], functools.partial(handover.of, x=x)
        spans.append(summarize(adapted, nudges, share, before))
        done, splits = done + share, time_splits(adapted.fit.system)
        share *= 2 if splits < 0.1 else 0.5 if splits > 1 and before else 1
    return spans
