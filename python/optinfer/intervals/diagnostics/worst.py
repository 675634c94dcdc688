"""The search for the true parameters at which a fixed threshold has its lowest coverage."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._calibration.quantiles import TIE, order_statistic
from optinfer._calibration.statistic import Statistic
from optinfer._checks import as_positive
from optinfer._display import format_fields
from optinfer._resources import draw_seed
from optinfer._typing import Array, Seed
from optinfer.intervals.arguments import as_draws, make_request
from optinfer.intervals.methods.max_quantile.table import quantile_table
from optinfer.models.base import Model, structure_of


@dataclass(frozen=True, eq=False, repr=False)
class WorstCase:
    """The result of `worst_case`.

    Attributes
    ----------
    x : ndarray (p,)
        The true parameters with the lowest coverage that the search found.
    value : float
        The functional at `x`.
    threshold : float
        The threshold on the LLR that was tested.
    coverage, error : float
        Its coverage at `x`, from a fresh simulation, and the standard error of that.
    quantile : float
        The threshold that would have the nominal coverage at `x`.
    """

    x: Array
    value: float
    threshold: float
    coverage: float
    error: float
    quantile: float

    def __repr__(self) -> str:
        return format_fields("Worst truth found", vars(self))


def worst_case(
    model: Model,
    h: Any,
    *,
    confidence_level: float = 0.95,
    threshold: float | None = None,
    n_draws: int = 10_000,
    rng: Seed = None,
    workers: int | None = None,
) -> WorstCase:
    """Search for the true parameters at which a fixed LLR threshold has its lowest coverage.

    Use it to find out whether the profile-likelihood interval is safe for your model, or to choose
    a hard truth for `coverage_study`. It needs no data.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    h : str, array_like (p,), dict or callable
        The quantity of interest: a parameter's name, the weights of ``h @ x``, ``{name: weight}``,
        or a function of the parameters.
    confidence_level : float
        The coverage that the threshold is meant to have.
    threshold : float, optional
        The threshold on the LLR. The default is the chi-square quantile, which `OSB` uses.
    n_draws : int
        The number of simulated data sets behind the reported coverage.
    rng : int or numpy.random.Generator, optional
        Seeds the simulations. The same seed gives the same result for any `workers`.
    workers : int, optional
        The number of threads. The default is all the cores that this process may use.

    Returns
    -------
    WorstCase
        The parameters found, and the coverage there.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> problem = examples.counterexample()
    >>> worst = intervals.worst_case(problem.model, problem.h, confidence_level=0.68, rng=0)
    >>> worst.coverage < 0.66
    True
    """
    quantity, n = structure_of(model).single_quantity(h), as_draws(n_draws)
    no_data, generator = np.empty((0, model.n_data)), np.random.default_rng(rng)
    request = make_request(model, quantity, no_data, confidence_level, workers=workers)
    limit = request.classical_threshold
    if threshold is not None:
        limit = as_positive("threshold", threshold)
    table = quantile_table(request, 0, 1.0, draw_seed(generator))
    statistic, seed = Statistic(request.solver, quantity, 0, request.workers), draw_seed(generator)
    # The point with the largest quantile need not have the lowest coverage at this threshold, so
    # the five best candidates are compared directly.
    leaders = table.points[np.argsort(-table.quantile)[:5]]
    trials = (statistic.simulate(x, n // 4 + 1, np.random.default_rng(seed)) for x in leaders)
    x = leaders[np.argmin([np.mean(values <= limit + TIE) for values in trials])]
    values = statistic.simulate(x, n, generator)
    coverage = float(np.mean(values <= limit + TIE))
    error = float(np.sqrt(coverage * (1 - coverage) / n))
    quantile = order_statistic(values, request.miss).value
    return WorstCase(
        x[: model.n_parameters], statistic.value_of(x), limit, coverage, error, quantile
    )
