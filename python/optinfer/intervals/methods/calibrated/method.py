"""The default method's options, and its cases."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from optinfer._calibration.plausible import check_eta
from optinfer._calibration.quantiles import Threshold
from optinfer._checks import as_positive, as_probability
from optinfer._typing import Array
from optinfer.intervals.method import Ends, Method, Request, tighter_band
from optinfer.intervals.methods.calibrated.search import outermost_threshold
from optinfer.intervals.methods.calibrated.slice_test import SliceTest, eta_share
from optinfer.intervals.methods.exact import exact_construction
from optinfer.intervals.methods.proved import proved_ends
from optinfer.intervals.methods.reduction import (
    Part,
    is_simulable,
    joined_ends,
    part_for,
)
from optinfer.intervals.tasks import run_tasks


@dataclass(frozen=True)
class Calibrated(Method):
    """The default interval, whose threshold on the LLR is found by simulation.

    For each value of the functional, the threshold is the largest quantile of the LLR among the
    parameters that have that value and are compatible with the data. Gradient ascent searches for
    the worst such parameters, and fresh simulations there give the threshold. The interval covers
    whenever the search finds a quantile at least as large as that of the true parameters. That held
    in every study in the manual, but it is not proved; for a proof, use `Conditional` or `SSB`.

    It is never shorter than `OSB`, except with one parameter, where it is the exact interval of
    Feldman and Cousins. For a linear Gaussian model without constraints, it is the classical
    interval.

    Parameters
    ----------
    eta : float, optional
        The probability that the Berger-Boos set, which the search stays within, misses the true
        parameters. The default is a sixteenth of ``1 - confidence_level`` for Gaussian noise, and
        an eighth otherwise.
    effort : float
        Multiplies the number of simulations, and so the time. Four times the effort halves the
        Monte Carlo error of the ends.
    reduce : bool
        Whether to shrink a large linear model for each functional, by keeping a window of its data
        and merging similar bins. The rules for that never look at the data. If the model is still
        too large to simulate, a method with proved coverage is used instead, and the result names
        it. With False the whole model is simulated, however long that takes.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 3,
    whose sampling is replaced here by gradient ascent.

    Examples
    --------
    The calibrated threshold can lie well above the chi-square's, which is 1 at this level:

    >>> from optinfer import examples, intervals
    >>> problem, method = examples.counterexample(10), intervals.Calibrated(effort=0.5)
    >>> ci = intervals.confidence_interval(
    ...     problem.model, [0] * 9 + [10], problem.h, confidence_level=0.6827, method=method, rng=0
    ... )
    >>> bool(ci.threshold.max() > 2)
    True
    """

    eta: float | None = None
    effort: float = 1.0
    reduce: bool = True
    name: ClassVar[str] = "calibrated"

    def __post_init__(self) -> None:
        as_positive("effort", self.effort)
        if self.eta is not None:
            as_probability("eta", self.eta)

    def ends(self, request: Request) -> Ends:
        if request.is_classical:
            return Ends.at(request, request.classical_threshold)
        if exact := exact_construction(request):
            return exact.ends()
        parts = self._parts(request)
        thresholds, errors = self._thresholds(request, parts)
        if all(part.request is request and part.simulable for part in parts):
            return Ends.at(request, thresholds, errors)
        found = [
            Ends.at(part.alone, thresholds[:, j, None], errors[:, j, None])
            if part.simulable
            else proved_ends(part.alone)
            for j, part in enumerate(parts)
        ]
        return joined_ends(request, parts, found, self.name)

    def covers(self, request: Request, truth: Array) -> Array:
        if request.is_classical:
            return super().covers(request, truth)
        if exact := exact_construction(request):
            return exact.covers(truth)
        parts, seeds = self._parts(request), request.seeds()

        def accepts(item: tuple[int, int], workers: int) -> bool:
            i, j = item
            rng = np.random.default_rng([seeds[i], j, 2])
            return self._test(parts[j], i, rng, workers).accepts(float(truth[j]))

        # Most true values pass the classical threshold, and need no search.
        accepted = np.zeros(request.shape[:2], dtype=bool)
        for j, part in enumerate(parts):
            if not part.simulable:
                accepted[:, j] = proved_ends(part.alone).contain(truth[j])[:, 0]
            elif is_simulable(request):
                accepted[:, j] = _passes(request, j, truth[j])
            if part.request is not request and not accepted[:, j].all():
                accepted[:, j] |= _passes(part.request, part.j, truth[j])
        doubtful = ~accepted & [part.searched for part in parts]
        items = [(int(i), int(j)) for i, j in np.argwhere(doubtful)]
        accepted[doubtful] = run_tasks(_threaded(request, parts), accepts, items)
        return accepted

    def band(self, request: Request) -> Ends:
        """Apply Bonferroni's correction, unless a confidence region for all of `x` is tighter."""
        return tighter_band(self, request)

    def eta_for(self, request: Request) -> float:
        """Return the value of `eta` that a request uses."""
        check_eta(self.eta, request.miss)
        return self.eta or request.miss * eta_share(request)

    def _parts(self, request: Request) -> list[Part]:
        check_eta(self.eta, request.miss)
        if not self.reduce:
            return [Part(request, j, True) for j in range(request.h.size)]
        return [part_for(request, j) for j in range(request.h.size)]

    def _thresholds(self, request: Request, parts: list[Part]) -> tuple[Array, Array]:
        """Return the threshold of each end in its functional's part, and its error."""
        n, k, _ = request.shape
        sides = (0, 1) if not request.side else (int(request.side > 0),)
        items = [(i, j, e) for i in range(n) for j in range(k) for e in sides if parts[j].searched]
        seeds = request.seeds()

        def find(item: tuple[int, int, int], workers: int) -> Threshold:
            i, j, end = item
            rng = np.random.default_rng([seeds[i], j, end])
            return outermost_threshold(self._test(parts[j], i, rng, workers), end)

        thresholds = np.full(request.shape, request.classical_threshold)
        errors = np.zeros(request.shape)
        results = run_tasks(_threaded(request, parts), find, items)
        for item, found in zip(items, results, strict=True):
            thresholds[item], errors[item] = found.value, found.error
        return thresholds, errors

    def _test(self, part: Part, i: int, rng: np.random.Generator, workers: int) -> SliceTest:
        request = part.request
        return SliceTest(request, i, part.j, self.eta_for(request), self.effort, rng, workers)


def _passes(request: Request, j: int, value: float) -> Array:
    """Return whether a value of functional `j` passes the classical threshold."""
    h = request.h.component(j)
    fits = request.solver.profile(request.data, h, value, workers=request.workers)
    return np.asarray(fits.llr <= request.classical_threshold)


def _threaded(request: Request, parts: list[Part]) -> Request:
    """Return a request whose solver says whether the searches gain from threads."""
    return next((part.request for part in parts if part.searched), request)
