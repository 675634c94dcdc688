"""Confidence intervals for functionals of a model's parameters."""

from typing import Any

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.intervals.arguments import as_quantity, make_request
from optinfer.intervals.goodness import GROSS_MISFIT, GoodnessOfFit, assess, warn_of_misfit, widen
from optinfer.intervals.method import Ends, Method, Request
from optinfer.intervals.registry import as_method
from optinfer.intervals.result import ConfidenceInterval
from optinfer.models.base import Model

_STATUS = np.array(["ok", "bound", "misfit", "unbounded", "empty"])


def confidence_interval(
    model: Model,
    y: Any,
    h: Any,
    *,
    confidence_level: float = 0.95,
    method: str | Method = "calibrated",
    alternative: str = "two-sided",
    simultaneous: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> ConfidenceInterval:
    """Return confidence intervals for functionals of the parameters.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    y : array_like (m,) or (n, m)
        One observation, or n of them that are analysed separately.
    h : array_like (p,) or (k, p), or callable
        The functional ``h @ x``, k of them, or a function of the parameters.
    confidence_level : float
        A probability, such as 0.95.
    method : str or Method
        ``"calibrated"`` is short and covers. ``"ssb"`` and `PriorOptimized` cover by proof and are
        longer. ``"osb"`` is the fastest and does not always cover. ``"mq"`` and ``"mq-mu"``
        calibrate once for all observations. The four ``"global-"`` and ``"sliced-"`` methods,
        ``"inverted"`` or ``"optimized"``, are the sampled ones of Batlle's thesis. An options
        object, such as ``Calibrated(effort=4)``, may stand for a name.
    alternative : {"two-sided", "less", "greater"}
        ``"less"`` gives an upper limit and ``"greater"`` a lower one. The other end is as far as
        the constraints allow.
    simultaneous : bool
        Whether the k intervals must all cover at once, as a band.
    rng : int or numpy.random.Generator, optional
        Seeds the simulations. The result does not depend on `workers`.
    workers : int, optional
        The number of threads; by default all the cores this process may use.

    Returns
    -------
    ConfidenceInterval

    Warns
    -----
    MisfitWarning
        If no allowed parameters fit the data.
    """
    quantity = as_quantity(model, h)
    observed, chosen = model.check_data(y), as_method(method)
    request = make_request(
        model,
        quantity,
        observed,
        confidence_level=confidence_level,
        alternative=alternative,
        rng=rng,
        workers=workers,
    )
    n, k, _ = request.shape
    if n * k > 10**6:
        job = f"a table of {n} x {k} intervals"
        require_memory(200 * n * k, job, "pass fewer observations at a time")
    ends, fit, factor = evaluate(chosen, request, simultaneous=simultaneous)
    warn_of_misfit(request, fit, factor)

    code = ends.at_bound.astype(np.intp)
    code[fit.pvalue < GROSS_MISFIT] = 2
    code[np.isinf(ends.values)] = 3
    code[np.isnan(ends.values)] = 4
    row: int | slice = 0 if observed.ndim == 1 else slice(None)
    kept = (row, 0 if quantity.scalar else slice(None))
    single = observed.ndim == 1 and quantity.scalar
    low, high = ends.values[(*kept, 0)], ends.values[(*kept, 1)]
    return ConfidenceInterval(
        float(low) if single else low,
        float(high) if single else high,
        _STATUS[code[kept]],
        ends.threshold[kept],
        ends.threshold_error[kept],
        GoodnessOfFit(fit.statistic[row], fit.dof, fit.pvalue[row]),
        ends.iterations[row],
        chosen.name,
        float(confidence_level),
        alternative,
        bool(simultaneous),
        (model, observed.copy(), quantity) if single else None,
    )


def evaluate(
    method: Method, request: Request, *, simultaneous: bool = False
) -> tuple[Ends, GoodnessOfFit, Array]:
    """Return the final ends, the goodness of fit, and the factor of understated variance."""
    ends = method.band(request) if simultaneous else method.ends(request)
    fit, factor = assess(request, ends.deviance)
    misfit = fit.pvalue < GROSS_MISFIT
    if np.count_nonzero(misfit):
        widen(request, ends, misfit, factor)
    if request.side:
        _open_other_end(request, ends)
    return ends, fit, factor


def _open_other_end(request: Request, ends: Ends) -> None:
    other = int(request.side < 0)
    edges = np.full(request.h.size, -request.side * np.inf)
    if request.h.matrix is not None:
        edges = request.solver.functional_range(request.h)[:, other]
    ends.values[..., other] = np.where(np.isnan(ends.values[..., 1 - other]), np.nan, edges)
    ends.threshold[..., other], ends.threshold_error[..., other] = np.inf, 0
    ends.at_bound[..., other] = True
