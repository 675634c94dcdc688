"""MQ and MQμ."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from optinfer._checks import as_count, as_positive
from optinfer._typing import Array
from optinfer.intervals.method import Ends, Method, Request
from optinfer.intervals.methods.exact import exact_construction
from optinfer.intervals.methods.exact.one_datum import OneDatum
from optinfer.intervals.methods.max_quantile.table import QuantileTable, quantile_table
from optinfer.models.fitting.solvers.crossing import find_crossings
from optinfer.models.functional import Quantity


@dataclass(frozen=True)
class _MaxQuantile(Method):
    effort: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        as_positive("effort", self.effort)
        as_count("seed", self.seed, minimum=0)

    def _tables(self, request: Request) -> list[QuantileTable]:
        if request.structure.noise.profiled:
            raise ValueError(
                f"the method {self.name!r} would treat a response with errors as exact, and so "
                "would undercover; use the default method, or 'ssb'"
            )
        return [quantile_table(request, j, self.effort, self.seed) for j in range(request.h.size)]


@dataclass(frozen=True)
class MQ(_MaxQuantile):
    """The maximum-quantile interval, which uses one threshold for all data.

    The threshold is the largest quantile of the LLR over the whole parameter space. It is found by
    simulation, once for each model, functional and confidence level, and every later interval is as
    fast as `OSB`. Choose it to quote a single threshold; `MQMu` gives shorter intervals. It covers
    provided that the search found the largest quantile. With one parameter it is exact. Pass
    ``method="mq"`` for the default options.

    Parameters
    ----------
    effort : float
        Multiplies the number of simulations.
    seed : int
        Seeds the simulations. The threshold belongs to the model, so `rng` does not affect it.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 2.3.

    Examples
    --------
    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1.0]], sigma=1, bounds=(0, None))
    >>> low, high = intervals.confidence_interval(model, [-1.0], [1], method="mq")
    >>> round(high, 2)
    1.2
    """

    name: ClassVar[str] = "mq"

    def ends(self, request: Request) -> Ends:
        if request.is_classical:
            return Ends.at(request, request.classical_threshold)
        if isinstance(exact := exact_construction(request), OneDatum):
            largest = [exact.largest_quantile(side) for side in exact.sides]
            return Ends.at(request, np.array(largest)[:, None])
        worst = [(t.quantile.max(), t.error[t.quantile.argmax()]) for t in self._tables(request)]
        return Ends.at(request, *np.array(worst).T[..., None])


@dataclass(frozen=True)
class MQMu(_MaxQuantile):
    """The maximum-quantile interval with a threshold for each value of the functional.

    Each threshold is the largest quantile of the LLR among the parameters that have that value. The
    thresholds are simulated once, on a grid of values, and interpolated. Choose it to analyse many
    observations of one model. The interval is never longer than that of `MQ`. With one parameter it
    is the exact interval of Feldman and Cousins. Pass ``method="mq-mu"`` for the default options.

    Parameters
    ----------
    effort : float
        Multiplies the number of simulations.
    seed : int
        Seeds the simulations. The thresholds belong to the model, so `rng` does not affect them.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), section 2.3.

    G. J. Feldman and R. D. Cousins, "A unified approach to the classical statistical analysis of
    small signals", Phys. Rev. D 57, 3873 (1998).

    Examples
    --------
    The Feldman-Cousins interval of a non-negative mean that is measured as -1 ± 1:

    >>> from optinfer import intervals, models
    >>> model = models.LinearGaussian([[1.0]], sigma=1, bounds=(0, None))
    >>> low, high = intervals.confidence_interval(model, [-1.0], [1], method="mq-mu")
    >>> round(high, 2)
    1.1
    """

    name: ClassVar[str] = "mq-mu"

    def ends(self, request: Request) -> Ends:
        if request.is_classical:
            return Ends.at(request, request.classical_threshold)
        if exact := exact_construction(request):
            return exact.ends()
        tables = self._tables(request)
        ends = Ends.at(request, np.array([table.quantile.max() for table in tables])[:, None])
        best = request.solver.fit(request.data, workers=request.workers).x
        for j, table in enumerate(tables):
            h = request.h.component(j)
            estimate = h(best)[:, 0]
            for end in (0, 1):
                outer = ends.values[:, j, end].copy()
                mu = _last_accepted(request, h, table, estimate, outer)
                ends.values[:, j, end], ends.threshold[:, j, end] = mu, table.at(mu)
                ends.threshold_error[:, j, end] = np.interp(mu, table.mu, table.error)
                ends.at_bound[:, j, end] &= mu == outer
        return ends


def _last_accepted(
    request: Request, h: Quantity, table: QuantileTable, estimate: Array, outer: Array
) -> Array:
    """Return the accepted value that is farthest from `estimate` toward `outer`, for each row.

    The threshold is linear between slices and the LLR is convex, so the answer lies just beyond
    the last slice that is accepted.
    """

    def ratio(rows: Array, mu: Array) -> Array:
        fits = request.solver.profile(request.data[rows], h, mu, workers=request.workers)
        return np.asarray(fits.llr / table.at(mu))

    inner, outer = estimate.copy(), outer.copy()
    sign = np.sign(outer - estimate)
    direction = 1 if sign.sum() > 0 else -1
    searching = sign != 0
    for mu in table.mu[::-direction]:
        rows = np.flatnonzero(searching & (sign * (mu - inner) > 0) & (sign * (outer - mu) >= 0))
        if len(rows):
            accepted = ratio(rows, np.full(len(rows), mu)) <= 1
            inner[rows[accepted]], outer[rows[~accepted]] = mu, mu
            searching[rows[accepted]] = False
    rows = np.flatnonzero(np.isfinite(outer) & (outer != inner))
    outer[rows] = find_crossings(
        lambda which, mu: (ratio(rows[which], mu), np.full(len(mu), np.nan)),
        inner[rows],
        (outer - inner)[rows],
        outer[rows],
        np.ones(len(rows)),
        1e-8,
    )[0]
    return outer
