"""The region whose threshold is the largest quantile among the plausible truths."""

from dataclasses import dataclass, fields, replace

import numpy as np

from optinfer._calibration.quantiles import Threshold
from optinfer._typing import Array
from optinfer.intervals.method import Request
from optinfer.intervals.methods.calibrated import Calibrated
from optinfer.intervals.methods.calibrated.search import outermost_threshold
from optinfer.intervals.methods.calibrated.slice_test import SliceTest
from optinfer.intervals.regions.base import ROUNDING, ChiSquareRegion
from optinfer.intervals.regions.contour import Contour, Fan
from optinfer.intervals.regions.lines import Line
from optinfer.intervals.tasks import run_tasks

# The threshold is simulated along this many rays from the centre, and interpolated between them.
_RAYS = 12
_SECTOR = 2 * np.pi / _RAYS


@dataclass(frozen=True, eq=False)
class _LineRequest(Request):
    floor: float = 0.0

    @property
    def classical_threshold(self) -> float:
        return self.floor


class CalibratedRegion(ChiSquareRegion):
    """Each ray has its own random numbers, so no answer depends on what was asked before."""

    def __init__(self, request: Request, options: Calibrated) -> None:
        super().__init__(request)
        request.solver.require_simulation()
        self._effort, self._eta = options.effort, options.eta_for(request)
        self._thresholds: dict[int, Threshold] = {}

    def accepts(self, values: Array, llr: float) -> bool:
        line, along = self.line(values, values - self.estimate)
        return self._test(line, _RAYS, self.request.workers).accepts(float(values[along]))

    def surrounds(self, values: Array, llr: float) -> bool:
        assert self.fan is not None
        tail = self.request.solver.tail
        if not tail.relative and llr > tail.level(self.request.miss - self._eta):
            return False
        angle, llr = self.fan.angle(values), llr / (1 + ROUNDING)
        # Filling dips takes two more searches, and can only raise the threshold.
        return any(llr <= self._threshold_at(angle, filled)[0] for filled in (False, True))

    def _trace(self, fan: Fan) -> Contour:
        def ends(angle: float) -> Contour:
            both = [self._threshold_at(angle), self._threshold_at(angle + np.pi)]
            return self.crossings(angle, *np.transpose(both))

        self._calibrate(list(range(_RAYS)))
        return fan.trace(ends)

    def _threshold_at(self, angle: float, filled: bool = True) -> Array:
        """Return the threshold in one direction, and its error.

        A ray whose threshold is below the mean of its two neighbours may have missed a peak. If
        `filled`, it is raised to that mean.
        """
        first, share = divmod(angle / _SECTOR, 1)
        rays = [int(first + i) % _RAYS for i in (range(-1, 3) if filled else range(2))]
        self._calibrate(rays)
        found = np.array([self._thresholds[ray][:2] for ray in rays])
        if filled:
            own, beside = found[1:3], (found[:2] + found[2:]) / 2
            found = np.where(beside[:, :1] > own[:, :1], beside, own)
        return np.asarray([1 - share, share] @ found)

    def _calibrate(self, rays: list[int]) -> None:
        if new := [ray for ray in rays if ray not in self._thresholds]:
            found = run_tasks(self.request, self._search, new)
            self._thresholds.update(zip(new, found, strict=True))

    def _search(self, ray: int, workers: int) -> Threshold:
        line, order = self.spoke(ray * _SECTOR)
        test, end = self._test(line, ray, workers), int(order[0])
        mu, closed = test.crossing(end, self.floor)
        if closed and np.isfinite(mu):
            # This ray ends on a constraint, but its neighbours need a threshold to interpolate to.
            found = test.threshold(test.explore(mu, None, "afar")[0])
        else:
            found = outermost_threshold(test, end)
        return found._replace(value=max(found.value, self.floor))

    def _test(self, line: Line, stream: int, workers: int) -> SliceTest:
        given = {field.name: getattr(self.request, field.name) for field in fields(Request)}
        request = replace(_LineRequest(**given), solver=line, h=line.h, floor=self.floor)
        rng = np.random.default_rng([self.request.seeds()[0], stream])
        return SliceTest(request, 0, 0, self._eta, self._effort, rng, workers)
