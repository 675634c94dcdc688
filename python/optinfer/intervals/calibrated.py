"""The default method: the sliced Berger-Boos interval, with its quantile found by ascent."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from optinfer._checks import as_positive, as_probability
from optinfer._typing import Array
from optinfer.intervals.berger_boos import check_eta
from optinfer.intervals.method import Ends, Method, Request
from optinfer.intervals.one_parameter import OneParameter
from optinfer.intervals.slice_test import SliceTest
from optinfer.intervals.statistic import LEAST_MISS, TIE, Threshold
from optinfer.intervals.tasks import run_tasks


@dataclass(frozen=True)
class Calibrated(Method):
    """The LLR interval whose threshold is the largest quantile among the plausible truths.

    For each candidate value it searches the parameters that have that value and fit the data, by
    gradient ascent, and takes the threshold from fresh simulations at the worst point found. It
    covers wherever the search finds a quantile as large as the truth's: that held in every study in
    the documentation, but a search is not a proof.

    It is never shorter than OSB, except with one parameter, where it is the exact interval of
    Feldman and Cousins. With no constraints it is the classical interval.

    Parameters
    ----------
    eta : float, optional
        The probability that the truth is not among the plausible ones. The default is a sixteenth
        of ``1 - confidence_level``, and an eighth unless the noise is Gaussian.
    effort : float
        Multiplies the number of simulations, and so the time. The endpoints' Monte Carlo error
        falls as its square root.
    """

    eta: float | None = None
    effort: float = 1.0
    name: ClassVar[str] = "calibrated"

    def __post_init__(self) -> None:
        as_positive("effort", self.effort)
        if self.eta is not None:
            as_probability("eta", self.eta)

    def ends(self, request: Request) -> Ends:
        if request.is_classical:
            return Ends.at(request, request.classical_threshold)
        if exact := OneParameter.of(request):
            return exact.ends()
        n, k, _ = request.shape
        sides = (0, 1) if not request.side else (int(request.side > 0),)
        items = [(i, j, end) for i in range(n) for j in range(k) for end in sides]
        seeds = request.seeds()

        def find(item: tuple[int, int, int], workers: int) -> Threshold:
            i, j, end = item
            rng = np.random.default_rng([seeds[i], j, end])
            test = SliceTest(request, i, j, self._eta(request), self.effort, rng, workers)
            return _outermost_threshold(test, end)

        thresholds = np.full(request.shape, request.classical_threshold)
        errors = np.zeros(request.shape)
        for item, found in zip(items, run_tasks(request, find, items), strict=True):
            thresholds[item], errors[item] = found.value, found.error
        return Ends.at(request, thresholds, errors)

    def covers(self, request: Request, truth: Array) -> Array:
        if request.is_classical or OneParameter.of(request):
            return super().covers(request, truth)
        n, k, _ = request.shape
        seeds = request.seeds()

        def accepts(item: tuple[int, int], workers: int) -> bool:
            i, j = item
            rng = np.random.default_rng([seeds[i], j, 2])
            test = SliceTest(request, i, j, self._eta(request), self.effort, rng, workers)
            return test.accepts(float(truth[j]))

        # Most true values pass the classical threshold, and need no search.
        accepted = np.empty((n, k), dtype=bool)
        for j in range(k):
            fits = request.solver.profile(
                request.data, request.h.component(j), truth[j], workers=request.workers
            )
            accepted[:, j] = fits.llr <= request.classical_threshold
        items = [(int(i), int(j)) for i, j in np.argwhere(~accepted)]
        accepted[~accepted] = run_tasks(request, accepts, items)
        return accepted

    def band(self, request: Request) -> Ends:
        """Split the error among the functionals, unless a region for all of `x` is tighter."""
        split = replace(request, miss=request.miss / request.h.size)
        whole = request.solver.tail.level(request.miss)
        simulated = split.miss >= LEAST_MISS or request.is_classical
        if request.solver.relative_region or (simulated and whole > split.classical_threshold):
            return self.ends(split)
        return Ends.at(request, whole)

    def _eta(self, request: Request) -> float:
        check_eta(self.eta, request.miss)
        # The search is less sure with counts. The set seldom misses, so this is mostly a margin.
        return self.eta or request.miss / (8 if request.solver.may_tie else 16)


def _outermost_threshold(test: SliceTest, end: int) -> Threshold:
    """Return the LLR of the outermost accepted value on one side.

    Move to where the LLR meets the threshold, find the threshold there, and repeat. The threshold
    need not be monotone, so then look further out, and start again from any value accepted there.
    """
    floor = Threshold(test.floor, 0.0, False)
    mu, closed = test.crossing(end, test.floor)
    if closed:
        return floor
    if not test.affordable:
        return Threshold(test.ceiling, 0.0, False)
    point, estimate = test.explore(mu, None, afresh=True)
    best, point = _settle(test, end, max(estimate, test.floor), point, floor)
    tried = 0.0
    while further := _look_further(test, end, best.value, tried, point):
        tried, point = further
        best, point = _settle(test, end, tried, point, best, probing=True)
    return _scan_gaps(test, end, best, point)


def _settle(
    test: SliceTest, end: int, level: float, point: Array, held: Threshold, *, probing: bool = False
) -> tuple[Threshold, Array]:
    """Iterate from the value whose LLR is `level` to one that meets its own threshold.

    LLRs up to `held` are accepted already. A probe that finds no more leaves it at that. Else
    the answer is bracketed, because the threshold can drop off a cliff between two values.
    """
    thorough, accepted, rejected = True, held.value, np.inf
    while True:
        mu, closed = test.crossing(end, level)
        if np.isinf(mu):
            # The LLR levels off, so the threshold at the last point decides.
            return max(held, test.threshold(point)), point
        level = min(level, test.observed(mu)) if closed else level
        point, estimate = test.explore(mu, point, afresh=thorough, afar=thorough)
        thorough, last = False, closed or level >= test.ceiling
        if estimate > 1.1 * level and np.isinf(rejected) and not last:
            level = min(1.04 * estimate, test.ceiling)
            continue
        found = test.threshold(point)
        margin = 2 * found.error + TIE
        if found.value < 0.95 * level - margin:
            if probing and found.value < (1.0 if test.shallow else 1.1) * accepted:
                return held, point
            rejected = level
        elif found.value > level + margin and not last:
            accepted, probing = level, False
        else:
            found = test.steadied(found, end, point)
            return found._replace(value=float(np.clip(found.value, accepted, rejected))), point
        if accepted >= 0.9 * rejected:
            return found._replace(value=max(accepted, rejected)), point
        level = min(1.04 * found.value, test.ceiling)
        if np.isfinite(rejected):
            level = float(np.clip(level, *np.quantile([accepted, rejected], [0.4, 0.8])))


def _look_further(
    test: SliceTest, end: int, threshold: float, tried: float, point: Array
) -> tuple[float, Array] | None:
    """Return an LLR beyond `threshold` and `tried` that may be accepted, and the point to test it.

    A threshold that rises outward can keep pace with the LLR for a long way, or overtake it again.
    """
    level, (mu, closed) = threshold, test.crossing(end, threshold)
    for probe, factor in enumerate((1.5, 1.7, 2.5, 3.0)):
        if closed or level >= test.ceiling:
            break
        level = min(factor * level, test.ceiling)
        mu, closed = test.crossing(end, level)
        if np.isinf(mu):
            break
        observed = test.observed(mu)
        point, estimate = test.explore(mu, point, afresh=probe == 0)
        hint = min(1.04 * estimate, observed)
        # Where the LLR is shallow a small gain moves the end far, and is worth a second look.
        if probe == 0 and test.shallow and not tried:
            return min(max(hint, 1.1 * threshold), observed), point
        promising = estimate > min(1.2 * threshold, 0.9 * observed)
        if promising and hint > max(threshold, 1.1 * tried):
            return hint, point
        if estimate < 0.45 * observed:
            break
    return None


def _scan_gaps(test: SliceTest, end: int, best: Threshold, point: Array) -> Threshold:
    """With lumpy data the accepted values have gaps, so step outward well past the last one."""
    level, rejections = best.value, 0
    mu, closed = test.crossing(end, level)
    if closed or not test.is_lumpy(mu, point):
        return best
    while rejections < 9 and level < test.ceiling and np.isfinite(mu):
        level = min(1.1 * level, test.ceiling)
        rejections += 1
        if test.accepts_nearby(mu, point):
            best, rejections = best._replace(value=level), 0
        if closed:
            break
        mu, closed = test.crossing(end, level)
    return best
