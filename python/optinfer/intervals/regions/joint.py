"""Regions in coverage studies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._typing import Array
from optinfer.intervals.method import Ends, Method, Request
from optinfer.intervals.regions.base import best_and_floor
from optinfer.intervals.regions.choice import as_region_method, check_request, reduced, region_of
from optinfer.intervals.regions.lines import slice_deviance


@dataclass(frozen=True)
class JointRegion(Method):
    """Pass this as the `method` of a `coverage_study` to check `confidence_region`.

    A replicate counts as covering all its functionals if the region holds the true values, and none
    otherwise. The reported lengths are the widths of the contour along each functional. With more
    than two functionals there is no contour, so pass ``lengths=False``.

    Parameters
    ----------
    method : str or Method
        As in `confidence_region`.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1, 0.5], [0.5, 1]], sigma=1, bounds=(0, None))
    >>> region = intervals.JointRegion("conditional")
    >>> study = intervals.coverage_study(
    ...     model, [0, 1], [[1, 0], [0, 1]], method=region, lengths=False, rng=0
    ... )
    >>> round(float(study.joint_coverage), 1)
    1.0
    """

    method: Any = "calibrated"

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", as_region_method(self.method)[1])

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{as_region_method(self.method)[0]} region"

    def ends(self, request: Request) -> Ends:
        check_request(request, self.method)
        if request.h.size != 2:
            raise ValueError(
                f"only a region of two functionals has a contour; got {request.h.size}. "
                "Pass lengths=False, and leave out simultaneous"
            )
        _one_at_a_time(request)
        columns = []
        for i in range(len(request.y)):
            contour = region_of(reduced(request, self.method), i, self.method).contour
            ends = contour.take(np.argsort(contour.values, axis=0)[[0, -1]].T)
            columns.append((ends.values[[0, 1], :, [0, 1]], *ends[1:]))
        return Ends.given(request, *map(np.array, zip(*columns, strict=True)))

    def band(self, request: Request) -> Ends:
        return self.ends(request)

    def covers(self, request: Request, truth: Array) -> Array:
        return self._judge(request, truth, whole=False)

    def contain(self, request: Request, ends: Ends, truth: Array) -> Array:
        return self._judge(request, truth, whole=True)

    def _judge(self, request: Request, truth: Array, *, whole: bool) -> Array:
        check_request(request, self.method)
        request = reduced(request, self.method)
        if self.method.name == "calibrated" and not request.is_classical:
            _one_at_a_time(request)
        best, floor = best_and_floor(request)
        llr = slice_deviance(request, request.y, np.tile(truth, (len(best), 1))) - best
        inside = llr <= floor
        for i in np.flatnonzero(~inside & np.isfinite(llr)):
            region = region_of(request, int(i), self.method)
            inside[i] = region.contains(truth[None])[0] if whole else region.accepts(truth, llr[i])
        return np.asarray(inside[:, None].repeat(len(truth), axis=1))


def _one_at_a_time(request: Request) -> None:
    """Tell the study that this method is slow. It gives no batches to one that asks for seeds."""
    request.seeds()
