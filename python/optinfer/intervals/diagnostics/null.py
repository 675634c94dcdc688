"""The distribution of the LLR at given true parameters, compared with the chi-square."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special

from optinfer._calibration.quantiles import order_statistic
from optinfer._calibration.statistic import Statistic
from optinfer._checks import as_array, as_probability
from optinfer._display import format_fields
from optinfer._resources import resolve_workers
from optinfer._typing import Array, Seed
from optinfer.intervals.arguments import as_draws
from optinfer.models.base import Model, structure_of
from optinfer.models.fitting.solvers import solver_for


@dataclass(frozen=True, eq=False, repr=False)
class NullDistribution:
    """The result of `null_distribution`: the simulated LLR of the true value.

    Attributes
    ----------
    samples : ndarray (n_draws,)
        The simulated values of the LLR, in increasing order.
    excess : float
        The largest amount by which their CDF lies below that of a chi-square with one degree of
        freedom. This is the most by which OSB undercovers here, at any confidence level.
    pvalue : float
        An upper bound on the probability of so large an excess if OSB did cover at every level.
    """

    samples: Array
    excess: float
    pvalue: float

    @property
    def dominated(self) -> bool:
        """Whether the draws are consistent with OSB covering at every level: ``pvalue > 0.001``."""
        return self.pvalue > 1e-3

    @property
    def mean(self) -> float:
        """The mean of the LLR. It would be 1 for a chi-square with one degree of freedom."""
        return float(self.samples.mean())

    def quantile(self, level: float) -> float:
        """Return the threshold whose coverage at these true parameters is `level`."""
        return order_statistic(self.samples, 1 - as_probability("level", level)).value

    def cdf(self, threshold: Any) -> Any:
        """Return the coverage of a fixed `threshold` at these true parameters."""
        limits = as_array("threshold", threshold, allow_inf=True)
        return np.searchsorted(self.samples, limits, side="right") / len(self.samples)

    def plot(self, ax: Any = None) -> Any:
        """Draw the simulated CDF minus the chi-square CDF, with a 95% band. Returns the axes."""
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


def null_distribution(
    model: Model,
    x: Any,
    h: Any,
    *,
    n_draws: int = 20_000,
    rng: Seed = None,
    workers: int | None = None,
) -> NullDistribution:
    """Simulate the LLR of the true value of `h`, to see whether Wilks's theorem holds at `x`.

    The profile-likelihood interval, `OSB`, assumes a chi-square distribution with one degree of
    freedom. It covers at `x` at every confidence level if and only if no quantile of the LLR
    exceeds the chi-square's.

    Parameters
    ----------
    model : Model
        Any model of `optinfer.models`.
    x : array_like (p,) or dict
        The true parameters.
    h : str, array_like (p,), dict or callable
        The quantity of interest: a parameter's name, the weights of ``h @ x``, ``{name: weight}``,
        or a function of the parameters.
    n_draws : int
        The number of simulated data sets.
    rng : int or numpy.random.Generator, optional
        Seeds the simulations. The same seed gives the same result for any `workers`.
    workers : int, optional
        The number of threads. The default is all the cores that this process may use.

    Returns
    -------
    NullDistribution
        The simulated values, and how they compare with the chi-square.

    References
    ----------
    P. Batlle, *Optimization-based Statistical Inference*, PhD thesis, Caltech (2025), chapter 2.

    Examples
    --------
    >>> from optinfer import examples, intervals
    >>> problem = examples.counterexample()
    >>> intervals.null_distribution(problem.model, problem.x_true, problem.h, rng=0).dominated
    False
    """
    quantity, n = structure_of(model).single_quantity(h), as_draws(n_draws)
    structure = structure_of(model)
    statistic = Statistic(solver_for(structure, quantity), quantity, 0, resolve_workers(workers))
    truth = structure.whole_point(model.space.check_point("x", x))
    samples = np.sort(statistic.simulate(truth, n, np.random.default_rng(rng)))
    excess = float(np.max(scipy.special.chdtr(1, samples) - np.arange(n) / n))
    # The one-sided inequality of Dvoretzky, Kiefer and Wolfowitz.
    return NullDistribution(samples, excess, float(np.exp(-2 * n * excess**2)))
