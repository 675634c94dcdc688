"""The four ways to turn a survey of quantiles into an interval."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

import numpy as np

from optinfer._calibration.plausible import check_eta
from optinfer._calibration.quantiles import TIE
from optinfer._calibration.settings import SETTINGS
from optinfer._calibration.statistic import Statistic
from optinfer._checks import as_count, as_instance, as_probability, as_shaped
from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.intervals.arguments import single_request
from optinfer.intervals.method import Ends, Method, Request
from optinfer.intervals.methods.sampled.quantiles import (
    QuantileEstimator,
    QuantileRegression,
    Simulator,
)
from optinfer.intervals.methods.sampled.region import dense_solver, region_of, require_samplable
from optinfer.intervals.methods.sampled.samplers import HitAndRunSampler, Sampler
from optinfer.intervals.methods.sampled.survey import QuantileSurvey
from optinfer.intervals.tasks import run_tasks
from optinfer.models.base import Model

_OPTIONS = """

    This is one of four methods that sample points from the Berger-Boos set and estimate the
    quantile of the LLR at each. Use them to reproduce the thesis. They **do not always cover**,
    because in many dimensions a sample misses the points with large quantiles. They need a linear
    Gaussian model, a linear functional and a confidence level of at most 99.99%.

    Parameters
    ----------
    sampler : Sampler
        How the points are drawn: `HitAndRunSampler` (the default), `PolytopeSampler`,
        `VGSSampler`, `BoundarySampler` or your own.
    quantiles : QuantileRegression or DirectQuantiles
        How the quantiles are estimated. The default is by regression.
    eta : float, optional
        The probability that the Berger-Boos set misses the true parameters. The default is 0.01,
        or a fifth of ``1 - confidence_level`` if that is less.{more}

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 3.3.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> model = examples.difference_of_means().model
    >>> method = intervals.{name}(quantiles=intervals.DirectQuantiles(n_points=50))
    >>> ci = intervals.confidence_interval(model, [9, 1], [1, -1], method=method, rng=0)
    >>> ci.contains([0, 8]).tolist()
    [False, True]
    """
_WINDOW = """
    window : int, optional
        How many points count as nearby, in order of the functional's value. The default is a
        twentieth of all points, and at least 10."""


@dataclass(frozen=True)
class Sampled(Method):
    """What the four intervals share. They differ in the threshold that each value is given."""

    _: KW_ONLY
    sampler: Sampler = field(default_factory=HitAndRunSampler)
    quantiles: QuantileEstimator = field(default_factory=QuantileRegression)
    eta: float | None = None

    def __post_init__(self) -> None:
        as_instance("sampler", self.sampler, Sampler, "one such as HitAndRunSampler()")
        as_instance("quantiles", self.quantiles, QuantileEstimator, "one such as DirectQuantiles()")
        if self.eta is not None:
            as_probability("eta", self.eta)

    def survey(
        self,
        model: Model,
        y: Any,
        h: Any,
        *,
        confidence_level: float = 0.95,
        rng: Seed = None,
        workers: int | None = None,
    ) -> QuantileSurvey:
        """Return the points and quantiles behind the interval of one observation and functional.

        The arguments are those of `confidence_interval`, and the same `rng` gives the same sample.
        """
        request = single_request(model, y, h, confidence_level, "two-sided", rng, workers)
        self._check(request)
        return self._survey(request, 0, 0, request.workers)

    def invert(self, survey: QuantileSurvey) -> tuple[float, float]:
        """Return this method's interval from a survey made by any of the four sampled methods."""
        low, high = self._invert(survey)[0]
        return float(low), float(high)

    def ends(self, request: Request) -> Ends:
        self._check(request)
        request.seeds()  # drawn once, before threads ask for them
        allowed = request.solver.functional_range(request.h)

        def find(item: tuple[int, ...], workers: int) -> Array:
            survey = self._survey(request, item[0], item[1], workers)
            values, deciding = self._invert(survey)
            at_bound = np.abs(values - allowed[item[1]]) <= 1e-9 * np.ptp(survey.values)
            values = np.where(at_bound, allowed[item[1]], values)
            return np.array([values, survey.quantiles[deciding], survey.errors[deciding], at_bound])

        n, k, _ = request.shape
        found = np.reshape(run_tasks(request, find, list(np.ndindex(n, k))), (n, k, 4, 2))
        values, thresholds, errors, at_bound = np.moveaxis(found, 2, 0)
        plain = request.extremes(request.classical_threshold)
        return Ends(values, thresholds, errors, at_bound > 0, plain.deviance, plain.iterations)

    @abstractmethod
    def _deciding_points(self, survey: QuantileSurvey) -> Array:
        """Return, for each point, the index of the point whose quantile is its threshold."""

    def _invert(self, survey: QuantileSurvey) -> tuple[Array, Array]:
        """Return the two ends, and the points whose quantiles set them."""
        deciding = self._deciding_points(survey)
        accepted = np.flatnonzero(survey.llr <= survey.quantiles[deciding] + TIE)
        if not len(accepted):
            return np.full(2, np.nan), deciding[[survey.llr.argmin()] * 2]
        return survey.values[accepted[[0, -1]]], deciding[accepted[[0, -1]]]

    def _check(self, request: Request) -> None:
        dense_solver(request.model)
        if request.h.matrix is None:
            raise TypeError(f'h must be linear for "{self.name}"; "calibrated" takes a callable')
        check_eta(self.eta, request.miss)
        if request.miss - self._eta(request) < SETTINGS.least_miss:
            raise ValueError(
                f'"{self.name}" needs 1 - confidence_level - eta of at least '
                f"{SETTINGS.least_miss:g} for each interval; got "
                f'{request.miss - self._eta(request):g}. Use "calibrated"'
            )

    def _eta(self, request: Request) -> float:
        return min(0.01, request.miss / 5) if self.eta is None else self.eta

    def _survey(self, request: Request, i: int, j: int, workers: int) -> QuantileSurvey:
        solver, eta, h = dense_solver(request.model), self._eta(request), request.h.component(j)
        miss, data, space = request.miss - eta, request.data[[i]], solver.space
        shape = self.quantiles.n_sets, self.quantiles.points_needed(miss), space.size
        require_memory(40.0 * math.prod(shape), "the sample", "lower n_points")
        region = region_of(solver, data[0], eta, request.classical_threshold)
        require_samplable(region)
        level, rng = region.ellipsoid.radius**2, np.random.default_rng([request.seeds()[i], j])
        ends = solver.extremes(data, h, level, relative=False, points=True).x[0, 0]
        drawn = self.sampler.draw(region, ends, *shape[:2], rng, workers)
        sets = as_shaped("the result of the sampler", drawn, shape).copy()
        # No sampler hits a value on the boundary exactly, yet that may be the true one.
        sets[-1, :2] = ends
        sets = np.clip(sets, space.lower, space.upper, out=sets)
        sets[-1] = points = sets[-1, np.argsort(h(sets[-1])[:, 0])]

        simulator = Simulator(solver, h, Statistic(solver, h, request.side, workers), rng)
        quantiles, errors = self.quantiles.estimate(simulator, sets, miss)
        values = np.clip(h(points)[:, 0], *solver.functional_range(h)[0])
        llr = simulator.llr(np.repeat(data, len(values), axis=0), values)
        return QuantileSurvey(points, values, llr, quantiles, errors, (solver, data, h))


@dataclass(frozen=True)
class GlobalInverted(Sampled):
    __doc__ = "The range of the sampled values whose LLR is below the largest sampled quantile."
    __doc__ += _OPTIONS.format(name="GlobalInverted", more="")
    name: ClassVar[str] = "global-inverted"

    def _deciding_points(self, survey: QuantileSurvey) -> Array:
        return np.full(len(survey.values), survey.quantiles.argmax())


@dataclass(frozen=True)
class GlobalOptimized(GlobalInverted):
    __doc__ = "All the values whose LLR is below the largest sampled quantile."
    __doc__ += _OPTIONS.format(name="GlobalOptimized", more="")

    name: ClassVar[str] = "global-optimized"

    def _invert(self, survey: QuantileSurvey) -> tuple[Array, Array]:
        return survey.crossings(survey.quantiles.max()), self._deciding_points(survey)[:2]


@dataclass(frozen=True)
class SlicedInverted(Sampled):
    __doc__ = "The range of the sampled values whose LLR is below their own point's quantile."
    __doc__ += _OPTIONS.format(name="SlicedInverted", more="")
    name: ClassVar[str] = "sliced-inverted"

    def _deciding_points(self, survey: QuantileSurvey) -> Array:
        return np.arange(len(survey.values))


@dataclass(frozen=True)
class SlicedOptimized(Sampled):
    __doc__ = "The range of the values whose LLR is below the largest quantile sampled nearby."
    __doc__ += _OPTIONS.format(name="SlicedOptimized", more=_WINDOW)
    window: int | None = field(default=None, kw_only=True)
    name: ClassVar[str] = "sliced-optimized"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None:
            as_count("window", self.window)

    def _deciding_points(self, survey: QuantileSurvey) -> Array:
        from scipy.ndimage import maximum_filter1d

        n = len(survey.values)
        order = np.argsort(survey.quantiles)
        window = min(self.window or max(n // 20, 10), 2 * n)
        return np.asarray(order[maximum_filter1d(np.argsort(order), window, mode="nearest")])

    def _invert(self, survey: QuantileSurvey) -> tuple[Array, Array]:
        """The threshold of the last accepted point holds as far as the next point."""
        ends, deciding = super()._invert(survey)
        low, high = survey.crossings(survey.quantiles[deciding])
        below = survey.values[survey.values < ends[0]]
        above = survey.values[survey.values > ends[1]]
        low = np.clip(low, below[-1] if len(below) else ends[0], ends[0])
        high = np.clip(high, ends[1], above[0] if len(above) else ends[1])
        return np.array([low, high]), deciding
