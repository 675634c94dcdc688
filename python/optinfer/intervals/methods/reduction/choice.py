"""The choice of the model that one functional is calibrated in."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optinfer._typing import Array
from optinfer.intervals.method import Request
from optinfer.intervals.methods.reduction.pooled import Pooled
from optinfer.intervals.methods.reduction.response import TRIAL_SLACK, Response
from optinfer.intervals.methods.reduction.rows import groupings
from optinfer.intervals.methods.reduction.trials import Trials
from optinfer.models.base import StructuredModel
from optinfer.models.fitting.solvers import solver_for
from optinfer.models.noise import Noise
from optinfer.models.structure import Structure

# Costs are those of `cost`; the 40 x 80 example's is 128,000.
# A request that costs less than this in all takes a few seconds at most, and keeps the whole model.
_SMALL = 2e6
# A fit of counts takes about this many times as long.
_COUNTS_FACTOR = 3
# Simulation in a model that costs more would take many minutes.
_AFFORDABLE = 1e8
# The shares by which merging, and then the window, may lengthen the trial intervals. Intervals of
# noisy data lose about twice as much.
_MERGING_LOSS, _WINDOW_LOSS = 0.01, 0.005
# A small model is reduced only for many functionals at once, and a wider window would save little.
_SMALL_WINDOW_LOSS = 0.015
# A smaller model must cost at most this share of the whole.
_WORTHWHILE = 0.6
# The widths of the windows that are tried, in steps. Bright, resolved spectra need the widest.
_WINDOW_STEPS = (1, 2, 3, 4, 6, 9, 14)
# Rows are grouped only in a response with at most this many entries.
_LARGEST_GROUPED = 2e7
# With this many Gaussian data for each parameter, their projection does all that merging could.
_TALL = 3
# Coverage studies ask for the same functionals again and again.
_MOST_REMEMBERED = 256


class Part(NamedTuple):
    """Where one functional is calibrated: functional number `j` of `request`."""

    request: Request
    j: int
    simulable: bool

    @property
    def searched(self) -> bool:
        """Whether its thresholds come from simulation."""
        return self.simulable and not self.request.is_classical

    @property
    def alone(self) -> Request:
        """The request for this functional only."""
        h = self.request.h
        return self.request if h.size == 1 else replace(self.request, h=h.component(self.j))


def is_simulable(request: Request) -> bool:
    """Return whether thousands of fits are within reach. Only linear models are judged."""
    if request.h.matrix is None or not request.structure.linear:
        return True
    if request.is_linear_gaussian and not request.solver.compiled:
        return False
    return request.structure.noise.pooling_scales is None or cost(request.structure) <= _AFFORDABLE


def part_for(request: Request, j: int) -> Part:
    """Return the request that stands in for functional `j`. It does not depend on the data."""
    h = request.h.matrix
    return part_in(request, j, None if h is None else pooled_for(request.structure, h[j], len(h)))


def pooled_for(whole: Structure, h: Array, count: int) -> Pooled | None:
    """Return the smaller model of `h`, if a job of `count` such functionals needs one."""
    if not (whole.linear and count * _price(whole) > _SMALL):
        return None
    if "reducer" not in whole.memo:
        scales = whole.noise.pooling_scales
        whole.memo["reducer"] = None if scales is None else _Reducer(whole, scales)
    reducer: _Reducer | None = whole.memo["reducer"]
    return reducer.reduce(h) if reducer else None


def part_in(request: Request, j: int, pooled: Pooled | None) -> Part:
    """Return the part of functional `j` in a smaller model, or with none in the whole."""
    if pooled is None:
        return Part(request, j, is_simulable(request))
    structure = pooled.structure
    smaller = replace(
        request,
        model=StructuredModel(structure),
        structure=structure,
        solver=solver_for(structure),
        h=structure.quantity(pooled.h),
        y=(pooled.weights @ request.y.T).T,
    )
    return Part(smaller, 0, is_simulable(smaller))


def cost(structure: Structure) -> float:
    """Return a measure of the time of one fit. Gaussian data are first projected on the range."""
    return _cost(structure.noise, structure.noise.size, structure.space.size)


def _cost(noise: Noise, m: int, p: int) -> float:
    return float(min(m, p)) ** 2 * (max(m, p) if noise.discrete else p)


def _price(structure: Structure) -> float:
    return cost(structure) * (_COUNTS_FACTOR if structure.noise.discrete else 1)


class Chooser(ABC):
    """Chooses the smaller model of each functional of one model, and remembers it."""

    def __init__(self, whole: Structure, scales: Array) -> None:
        self._whole = Response(whole, scales)
        self._known: dict[bytes, Pooled | None] = {}

    def reduce(self, h: Array) -> Pooled | None:
        used = np.flatnonzero(h)
        key = used.tobytes() + h[used].tobytes()
        pooled = self._known[key] if key in self._known else self._choose(h)
        if len(self._known) < _MOST_REMEMBERED:
            self._known[key] = pooled
        return pooled

    @abstractmethod
    def _choose(self, h: Array) -> Pooled | None:
        """Return the smaller model, or None to keep the whole."""


class _Reducer(Chooser):
    """The default's rule: a window with merged bins that can be simulated."""

    def __init__(self, whole: Structure, scales: Array) -> None:
        super().__init__(whole, scales)
        self._cost = cost(whole)
        self._window_loss = _WINDOW_LOSS if _price(whole) > _SMALL else _SMALL_WINDOW_LOSS
        self._last: tuple[Array, list[Array]] = np.empty(0), []

    def _choose(self, h: Array) -> Pooled | None:
        """Return the smallest model that loses little beside the fullest affordable one."""
        whole, affordable = self._whole, self._cost <= _AFFORDABLE
        every = whole.windows(h, _WINDOW_STEPS[-1])
        nested = [every[steps - 1] for steps in _WINDOW_STEPS]
        if not len(nested[0]):
            # The data say nothing directly about the functional.
            return None
        if affordable and np.prod(whole.K.shape) <= _LARGEST_GROUPED:
            nested.append(np.arange(whole.noise.size))
        nested = list({len(rows): rows for rows in nested}.values())
        for count in range(len(nested), 0, -1):
            if merged := self._affordable_mergings(h, nested[count - 1]):
                chosen = self._smallest(h, nested[:count], merged)
                slight = affordable and cost(chosen.structure) > _WORTHWHILE * self._cost
                return None if slight else chosen
        # Nothing can be simulated. A proved interval is shorter too, without the far data.
        rows = nested[min(1, len(nested) - 1)]
        return (
            Pooled.of(whole, h, rows, rows) if len(rows) <= _WORTHWHILE * whole.noise.size else None
        )

    def _affordable_mergings(self, h: Array, rows: Array) -> list[tuple[Array, Pooled]]:
        """Return groups of `rows` with their models, from coarse to fine or not merged at all."""
        whole, used, found = self._whole, np.unique(self._whole.K[rows].indices), []
        for groups in [*self._groupings(rows, used), rows]:
            # Merging may leave fewer columns, but a far too large model is not built to see that.
            if _cost(whole.noise, len(np.unique(groups)), len(used)) > 10 * _AFFORDABLE:
                break
            pooled = Pooled.of(whole, h, rows, groups)
            if cost(pooled.structure) > _AFFORDABLE:
                break
            found.append((groups, pooled))
        return found

    def _groupings(self, rows: Array, used: Array) -> list[Array]:
        projected = self._whole.noise.gaussian and len(rows) > _TALL * len(used)
        if projected or len(rows) * len(used) > _LARGEST_GROUPED:
            return []
        # The functionals of one call often have the same widest window.
        last = self._last
        if not np.array_equal(last[0], rows):
            last = self._last = rows, list(groupings(self._whole.K[rows][:, used].toarray()))
        return last[1]

    def _smallest(
        self, h: Array, nested: list[Array], merged: list[tuple[Array, Pooled]]
    ) -> Pooled:
        """Choose among the mergings of the widest window, and then among the windows."""
        (groups, widest), allowed = merged[-1], self._window_loss
        if len(nested) == len(merged) == 1:
            return widest
        trials = Trials(self._whole.trial_means, widest, TRIAL_SLACK)
        for coarser, pooled in merged[:-1]:
            if (loss := trials.loss(pooled)) <= _MERGING_LOSS:
                groups, widest, allowed = coarser, pooled, allowed + loss
                break
        narrower = (
            Pooled.of(self._whole, h, rows, groups[np.searchsorted(nested[-1], rows)])
            for rows in nested[:-1]
        )
        return next((pooled for pooled in narrower if trials.loss(pooled) <= allowed), widest)
