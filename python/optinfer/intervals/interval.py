"""Confidence intervals for functionals of a model's parameters."""

from typing import Any

import numpy as np

from optinfer._resources import require_memory
from optinfer._typing import Array, Seed
from optinfer.intervals.arguments import make_request
from optinfer.intervals.method import Ends, Method, Request
from optinfer.intervals.methods.registry import as_method
from optinfer.intervals.misfit import assess, inflation, own_inflation, widen
from optinfer.intervals.result import ConfidenceInterval
from optinfer.models.base import Model, structure_of
from optinfer.models.calls import all_finite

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
    """Return a confidence interval for a quantity of interest, or for each of several.

    The interval holds the values that a likelihood ratio test accepts. Near a bound, or with few
    counts, the usual chi-square threshold of that test can be wrong, so the default method finds
    the right one by simulation.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    y : array_like (m,) or (n, m)
        One observation, or n of them that are analysed separately.
    h : array_like (p,) or (k, p), str, list of str, dict or callable
        The quantity of interest: a parameter's name, the weights of ``h @ x``, ``{name: weight}``,
        or a function of the parameters. For k quantities, give a list of names or a matrix with k
        rows.
    confidence_level : float
        The probability that the interval holds the true value, such as 0.95.
    method : str or Method
        How the threshold is found. Give a name, or an object with options such as
        ``Calibrated(effort=4)``.

        - ``"calibrated"`` (`Calibrated`) suits most problems. It is short, and finds its threshold
          by simulation.
        - ``"conditional"`` (`Conditional`), ``"ssb"`` (`SSB`) and `PriorOptimized` need no
          simulation, and their coverage is proved. They are longer.
        - ``"osb"`` (`OSB`) is the usual profile-likelihood interval. It is the fastest, but does
          not always cover.
        - ``"mq"`` (`MQ`) and ``"mq-mu"`` (`MQMu`) simulate once for all observations of a model.
        - ``"global-inverted"``, ``"global-optimized"``, ``"sliced-inverted"`` and
          ``"sliced-optimized"`` reproduce the sampled intervals of Batlle's thesis.
    alternative : {"two-sided", "less", "greater"}
        ``"less"`` gives an upper limit and ``"greater"`` a lower limit. The other end then lies as
        far out as the constraints allow. Choose before you look at the data.
    simultaneous : bool
        If true, the confidence level is the probability that all k intervals cover at once.
    rng : int or numpy.random.Generator, optional
        Seeds the simulations, and the global search of a nonlinear model. The same seed gives the
        same result for any `workers`.
    workers : int, optional
        The number of threads. The default is all the cores that this process may use.

    Returns
    -------
    ConfidenceInterval
        The ends, the best-fit estimate and diagnostics. It unpacks as ``low, high``.

    Warns
    -----
    MisfitWarning
        If no allowed parameters fit the data.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapters 2
    and 3.

    G. J. Feldman and R. D. Cousins, "A unified approach to the classical statistical analysis of
    small signals", Phys. Rev. D 57, 3873 (1998).

    Examples
    --------
    Six events are seen over a known background of three:

    >>> from optinfer import intervals, models
    >>> model = models.LinearPoisson([[1.0]], background=3, names=["signal"])
    >>> low, high = intervals.confidence_interval(model, [6], "signal", confidence_level=0.9)
    >>> round(low, 2), round(high, 2)
    (0.15, 8.47)
    """
    quantity = structure_of(model).quantity(h)
    observed, chosen = model.check_data(y), as_method(method)
    request = make_request(model, quantity, observed, confidence_level, alternative, rng, workers)
    n, k, _ = request.shape
    if n * k > 10**6:
        job = f"a table of {n} x {k} intervals"
        require_memory(200 * n * k, job, "pass fewer observations at a time")
    fit = None if chosen.quick else assess(request)
    ends = chosen.band(request) if simultaneous else chosen.ends(request)
    fit = fit or assess(request, ends)
    gross = fit.statistic > request.solver.misfit_level
    if any_gross := np.count_nonzero(gross):
        widen(request, ends, inflation(request, fit.statistic))
    _open_other_end(request, ends)

    code = ends.at_bound.astype(np.intp)
    if any_gross:
        code[gross] = 2
    if not all_finite(ends.values):
        code[np.isinf(ends.values)] = 3
        code[np.isnan(ends.values)] = 4
    row: int | slice = 0 if observed.ndim == 1 else slice(None)
    kept = (row, 0 if quantity.scalar else slice(None))
    single = observed.ndim == 1 and quantity.scalar
    low, high = ends.values[(*kept, 0)], ends.values[(*kept, 1)]
    estimate = _estimates(request, ends)[kept]
    return ConfidenceInterval(
        float(low) if single else low,
        float(high) if single else high,
        _STATUS[code[kept]],
        ends.threshold[kept],
        ends.threshold_error[kept],
        fit[row],
        ends.iterations[row],
        ends.method or chosen.name,
        float(confidence_level),
        alternative,
        bool(simultaneous),
        float(estimate) if single else estimate,
        quantity.names,
        (request.structure, observed.copy(), quantity) if single else None,
    )


def final_ends(method: Method, request: Request, *, simultaneous: bool = False) -> Ends:
    """Return the ends that `confidence_interval` would, with no report on the fit."""
    ends = method.band(request) if simultaneous else method.ends(request)
    widen(request, ends, own_inflation(request, ends.deviance))
    _open_other_end(request, ends)
    return ends


def _estimates(request: Request, ends: Ends) -> Array:
    if ends.found is not None:
        return ends.found.estimate
    return request.h(request.solver.fit(request.data, workers=request.workers).x)


def _open_other_end(request: Request, ends: Ends) -> None:
    """A limit's other end is as far as the constraints allow."""
    if not request.side:
        return
    other = int(request.side < 0)
    edges = np.full(request.h.size, -request.side * np.inf)
    if request.h.matrix is not None:
        edges = request.solver.functional_range(request.h)[:, other]
    ends.values[..., other] = np.where(np.isnan(ends.values[..., 1 - other]), np.nan, edges)
    ends.threshold[..., other], ends.threshold_error[..., other] = np.inf, 0
    ends.at_bound[..., other] = True
