"""The LLR's null distribution, p-values, and the truths at which a fixed threshold fails."""

import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.special

from optinfer._checks import as_count, as_positive, as_probability, as_real
from optinfer._display import format_fields
from optinfer._resources import draw_seed, require_memory, resolve_workers
from optinfer._typing import Array, Seed
from optinfer.intervals.arguments import as_quantity, make_request
from optinfer.intervals.goodness import assess, warn_of_misfit
from optinfer.intervals.one_parameter import OneParameter
from optinfer.intervals.quantile_table import quantile_table
from optinfer.intervals.slice_test import SliceTest
from optinfer.intervals.statistic import TIE, Statistic, order_statistic
from optinfer.models.base import Model
from optinfer.models.solvers import solver_for


@dataclass(frozen=True, eq=False, repr=False)
class NullDistribution:
    """The LLR of the true value, simulated at one truth.

    Attributes
    ----------
    samples : ndarray
        In increasing order.
    excess : float
        The largest shortfall of their distribution function from the chi-square's with one degree
        of freedom: the most by which OSB undercovers here, at any level.
    pvalue : float
        A bound on the chance of that much, if the chi-square law does dominate.
    """

    samples: Array
    excess: float
    pvalue: float

    @property
    def dominated(self) -> bool:
        """Whether stochastic dominance by the chi-square law passes a test at 0.1%."""
        return self.pvalue > 1e-3

    @property
    def mean(self) -> float:
        return float(self.samples.mean())

    def quantile(self, level: float) -> float:
        """Return the threshold that covers here with probability `level`."""
        return order_statistic(self.samples, 1 - as_probability("level", level)).value

    def cdf(self, threshold: Any) -> Any:
        """Return the coverage here of a fixed threshold."""
        return np.searchsorted(self.samples, threshold, side="right") / len(self.samples)

    def plot(self, ax: Any = None) -> Any:
        """Draw the distribution function less the chi-square's, with a 95% band."""
        from optinfer.plotting.intervals import plot_null_distribution

        return plot_null_distribution(self.samples, np.sqrt(np.log(40) / 2 / len(self.samples)), ax)

    def __repr__(self) -> str:
        fields = {
            "mean": self.mean,
            "68% quantile": self.quantile(0.68),
            "95% quantile": self.quantile(0.95),
            "excess over chi-square": self.excess,
            "dominated": self.dominated,
        }
        return format_fields(f"Null distribution of the LLR, {len(self.samples)} draws", fields)


@dataclass(frozen=True, eq=False, repr=False)
class PValue:
    """A test of one value of a functional.

    Attributes
    ----------
    statistic : float
        The LLR.
    pvalue, error : float
        The p-value and its Monte Carlo standard error.
    """

    statistic: float
    pvalue: float
    error: float

    def __repr__(self) -> str:
        return format_fields("Likelihood ratio test", vars(self))


@dataclass(frozen=True, eq=False, repr=False)
class WorstCase:
    """The truth found at which a fixed threshold covers least.

    Attributes
    ----------
    x : ndarray (p,)
    value : float
        The functional there.
    threshold : float
    coverage, error : float
        The threshold's coverage at `x`, from fresh draws, and its standard error.
    quantile : float
        The threshold that would cover there.
    """

    x: Array
    value: float
    threshold: float
    coverage: float
    error: float
    quantile: float

    def __repr__(self) -> str:
        return format_fields("Worst truth found", vars(self))


def null_distribution(
    model: Model,
    x: Any,
    h: Any,
    *,
    n_draws: int = 20_000,
    rng: Seed = None,
    workers: int | None = None,
) -> NullDistribution:
    """Simulate the LLR of the true value of `h` at the truth `x`, and compare it with chi-square.

    OSB covers at `x` at every level if and only if the chi-square law with one degree of freedom
    stochastically dominates this distribution.

    Parameters
    ----------
    model : Model
    x : array_like (p,)
    h : array_like (p,) or callable
    n_draws : int
    rng : int or numpy.random.Generator, optional
    workers : int, optional

    Returns
    -------
    NullDistribution
    """
    quantity, n = as_quantity(model, h, scalar=True), as_count("n_draws", n_draws)
    require_memory(40 * n, f"a sample of {n} draws", "lower n_draws")
    statistic = Statistic(solver_for(model, quantity), quantity, 0, resolve_workers(workers))
    truth = model.space.check_point("x", x)
    samples = np.sort(statistic.simulate(truth, n, np.random.default_rng(rng)))
    excess = float(np.max(scipy.special.chdtr(1, samples) - np.arange(n) / n))
    # The one-sided inequality of Dvoretzky, Kiefer and Wolfowitz.
    return NullDistribution(samples, excess, float(np.exp(-2 * n * excess**2)))


def pvalue(
    model: Model,
    y: Any,
    h: Any,
    mu: float,
    *,
    alternative: str = "two-sided",
    n_draws: int = 10_000,
    rng: Seed = None,
    workers: int | None = None,
) -> PValue:
    """Test the hypothesis ``h(x) = mu`` as the default interval does.

    The p-value is that of Berger and Boos: the largest chance of so large an LLR among the
    plausible truths with that value, plus the chance ``1 / n_draws`` that the truth is not among
    them. It is exact with one parameter or no constraints. Where simulation cannot resolve it, a
    bound that holds at every truth is used.

    Parameters
    ----------
    model : Model
    y : array_like (m,)
    h : array_like (p,) or callable
    mu : float
    alternative : {"two-sided", "less", "greater"}
        Where the true value lies if the hypothesis is false.
    n_draws : int
    rng : int or numpy.random.Generator, optional
    workers : int, optional

    Returns
    -------
    PValue
    """
    quantity, observed = as_quantity(model, h, scalar=True), model.check_data(y)
    mu, n, generator = as_real("mu", mu), as_count("n_draws", n_draws), np.random.default_rng(rng)
    if observed.ndim > 1:
        raise ValueError(f"y must be one observation here; got shape {observed.shape}")
    request = make_request(
        model, quantity, observed, confidence_level=0.95, alternative=alternative, workers=workers
    )
    fits = request.solver.profile(request.data, quantity, mu)
    warn_of_misfit(request, *assess(request, fits.deviance))
    llr = float(Statistic(request.solver, quantity, request.side).of(fits, mu)[0])
    if llr == 0 or np.isinf(llr):
        return PValue(llr, float(llr == 0), 0.0)
    classical = float(scipy.special.chdtrc(1, llr)) / (2 if request.side else 1)
    if request.is_classical:
        return PValue(llr, classical, 0.0)
    if exact := OneParameter.of(request):
        return PValue(llr, float(exact.pvalue(0, mu)[0]), 0.0)

    aimed = replace(request, miss=float(np.clip(2 * classical, 0.01, 0.4)) + 1 / n)
    test = SliceTest(aimed, 0, 0, 1 / n, 1.0, generator, request.workers, threading.Event())
    beyond = np.count_nonzero(
        test.statistic.simulate(test.worst_point(mu), n, generator) >= llr - TIE
    )
    share = (beyond + 1) / (n + 1)
    bound = request.solver.tail.pvalue(np.array(llr))
    return PValue(
        llr,
        float(np.fmin(max(share + 1 / n, classical), np.fmin(bound, 1))),
        np.sqrt(share * (1 - share) / n),
    )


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
    """Search the parameter space for the truth at which a fixed LLR threshold covers least.

    Parameters
    ----------
    model : Model
    h : array_like (p,) or callable
    confidence_level : float
        The level that the threshold is meant to have.
    threshold : float, optional
        By default OSB's, the chi-square quantile.
    n_draws : int
        The draws behind the reported coverage.
    rng : int or numpy.random.Generator, optional
    workers : int, optional

    Returns
    -------
    WorstCase
    """
    quantity, n = as_quantity(model, h, scalar=True), as_count("n_draws", n_draws)
    no_data, generator = np.empty((0, model.n_data)), np.random.default_rng(rng)
    request = make_request(
        model, quantity, no_data, confidence_level=confidence_level, workers=workers
    )
    limit = (
        request.classical_threshold if threshold is None else as_positive("threshold", threshold)
    )
    table = quantile_table(request, 0, 1.0, draw_seed(generator))
    statistic, seed = Statistic(request.solver, quantity, 0, request.workers), draw_seed(generator)
    # The largest quantile need not be the worst for this threshold, so compare the leaders on it.
    leaders = table.points[np.argsort(-table.quantile)[:5]]
    trials = (statistic.simulate(x, n // 4 + 1, np.random.default_rng(seed)) for x in leaders)
    x = leaders[np.argmin([np.mean(values <= limit + TIE) for values in trials])]
    values = statistic.simulate(x, n, generator)
    coverage = float(np.mean(values <= limit + TIE))
    error = float(np.sqrt(coverage * (1 - coverage) / n))
    quantile = order_statistic(values, request.miss).value
    return WorstCase(x, statistic.value_of(x), limit, coverage, error, quantile)
