"""What `disintegrate` returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from optinfer._checks import as_callable, as_positive
from optinfer._display import format_fields, format_table
from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.numerics.distributions import Sampled
from optinfer.numerics.user_functions import Operator, evaluate


class Estimate(NamedTuple):
    """A Monte Carlo estimate, as its ``value`` and its ``standard_error``."""

    value: Any
    standard_error: Any


@dataclass(frozen=True, eq=False, repr=False)
class Ladder:
    """The tolerances δ that `disintegrate` went through, from the prior at δ = ∞ to the target.

    Each value of δ is called a rung.

    Attributes
    ----------
    deltas : ndarray, shape (n_rungs,)
        The tolerance of each rung.
    samples : ndarray, shape (n_rungs, m, d)
        A few states from each rung.
    acceptance : dict of ndarray, shape (n_rungs,)
        The acceptance rate of each move; NaN on rungs that do not use it.
    swaps : ndarray, shape (n_rungs − 1,), or None
        The acceptance rate of swaps with the next rung, in tempering.
    passages : int or None
        How many times, in tempering, a state travelled down the whole ladder.
    """

    deltas: Array
    samples: Array
    acceptance: dict[str, Array]
    swaps: Array | None
    passages: int | None

    def __repr__(self) -> str:
        columns = {"delta": self.deltas, **{m: a.round(2) for m, a in self.acceptance.items()}}
        if self.swaps is not None:
            columns["swap"] = np.append(self.swaps.round(2), np.nan)
        rows = [["" if np.isnan(v) else v for v in r] for r in zip(*columns.values(), strict=True)]
        return format_table("Ladder, with acceptance rates", list(columns), rows)

    def plot(self, ax: Any = None) -> Any:
        """Plot the acceptance of each move and of the swaps against δ."""
        from optinfer.plotting.numerics import plot_ladder

        return plot_ladder(self.deltas, self.acceptance, self.swaps, ax)


@dataclass(frozen=True, eq=False, repr=False)
class Disintegration(Sampled):
    """The result of `disintegrate`: samples of the conditional distribution, to within δ.

    Attributes
    ----------
    samples : ndarray, shape (n, d)
        The equally weighted samples, one independent run after another. If they come from a
        `BayesianMethod`, they are the values of its quantity.
    mixed : bool
        Whether the runs agree with one another, and the effective sample size is at least 100.
    effective_size : float
        The number of independent draws that the samples are worth, in the worst coordinate.
    r_hat : float
        ``√(1 + variance between runs / variance within)``, in the worst coordinate.
    ladder : Ladder
        The tolerances that were used, and the acceptance rates at each.
    modes : ndarray, shape (n_modes, d)
        The modes that the search found.
    n_evaluations : int
        The number of states at which the information was evaluated.
    delta, method, n_runs
        The arguments of the call.
    """

    ladder: Ladder
    modes: Array
    n_evaluations: int
    delta: float
    method: str
    n_runs: int
    #: A smaller δ, and the log weights that turn the samples into samples there.
    _finer: tuple[float, Array]

    def expectation(self, function: Operator | None = None) -> Estimate:
        """Return the mean of a vectorised `function` of the samples, and its standard error."""
        return _over_runs(self._runs(function).mean(axis=1))

    def extrapolate(self, function: Operator | None = None, *, order: float = 2) -> Estimate:
        """Return the mean of `function` extrapolated to δ = 0, the exact conditional.

        The samples are reweighted to a smaller δ, and the bias is taken to be ``c δ**order``. The
        order is 2 when the conditional varies smoothly with the observed value. The standard error
        is the Monte Carlo error alone.
        """
        finer, log_weights = self._finer
        runs, logs = self._runs(function), log_weights.reshape(self.n_runs, -1)
        if not np.isfinite(logs.max(axis=1)).all():
            raise ConvergenceError("too few samples have a smaller residual; raise n_samples")
        fine = np.einsum("rn,rn...->r...", softmax(logs, axis=1), runs)
        ratio = (finer / self.delta) ** as_positive("order", order)
        return _over_runs((fine - ratio * runs.mean(axis=1)) / (1 - ratio))

    def _runs(self, function: Operator | None) -> Array:
        values = self.samples
        if function is not None:
            values = evaluate("function", as_callable("function", function), values)
        return values.reshape(self.n_runs, -1, *values.shape[1:])

    def plot(self, ax: Any = None) -> Any:
        """Plot the ladder. `optinfer.plotting.numerics.plot_paths` draws the samples."""
        return self.ladder.plot(ax)

    def __repr__(self) -> str:
        fields = {
            **self._summary(),
            "rungs": len(self.ladder.deltas),
            "modes found": len(self.modes),
            "evaluations": self.n_evaluations,
        }
        return format_fields(f"Disintegration at δ = {self.delta:g}, by {self.method}", fields)


def _over_runs(values: Array) -> Estimate:
    return Estimate(values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values)))
