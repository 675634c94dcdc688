"""The result of `confidence_interval`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optinfer._checks import as_array
from optinfer._display import format_table
from optinfer._typing import Array
from optinfer.intervals.goodness import GoodnessOfFit
from optinfer.models.base import Model
from optinfer.models.functional import Quantity
from optinfer.models.linear import LinearModel


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceInterval:
    """Intervals for n observations and k functionals. It unpacks as ``low, high``.

    Attributes
    ----------
    low, high : float or ndarray
        Of shape (n, k), less the axes that `y` and `h` did not have. NaN if the set is empty.
    status : ndarray of str
        For each end, on a last axis of length 2: ``"ok"``; ``"bound"`` if the constraints alone
        set it; ``"unbounded"`` if it is infinite; ``"empty"``; ``"misfit"`` if the model cannot fit
        the data, and the interval was widened.
    threshold, threshold_error : ndarray
        For each end, the LLR allowed and its Monte Carlo standard error.
    goodness_of_fit : GoodnessOfFit
    iterations : int or ndarray
        The solver's steps for each observation, not counting simulations.
    method, confidence_level, alternative, simultaneous
        As asked for.
    """

    low: Any
    high: Any
    status: Array
    threshold: Array
    threshold_error: Array
    goodness_of_fit: GoodnessOfFit
    iterations: Any
    method: str
    confidence_level: float
    alternative: str
    simultaneous: bool
    # What a plot of the LLR needs. It is not pickled, as a model may hold a lambda.
    _problem: tuple[Model, Array, Quantity] | None = field(default=None)

    @property
    def empty(self) -> Any:
        """Whether no value is accepted."""
        return (self.status[..., 0] == "empty")[()]

    @property
    def length(self) -> Any:
        """``high - low``, and 0 for an empty set."""
        return np.where(self.empty, 0.0, self.high - self.low)[()]

    def contains(self, value: Any) -> Any:
        """Return whether each interval holds `value`."""
        values = as_array("value", value, allow_inf=True)
        return ((self.low <= values) & (values <= self.high))[()]

    def plot(self, ax: Any = None, *, truth: Any = None, edges: Any = None) -> Any:
        """Draw several intervals as a spectrum, or for one the LLR with its threshold.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        truth : float or array_like, optional
            True values to mark.
        edges : array_like (k + 1,), optional
            The bin edges of a spectrum.

        Returns
        -------
        matplotlib Axes
        """
        from optinfer.plotting.intervals import plot_profile, plot_spectrum

        if np.ndim(self.low) or self._problem is None:
            return plot_spectrum(self, ax, truth=truth, edges=edges)
        return plot_profile(self, *self._problem, ax, truth=truth)

    @property
    def title(self) -> str:
        kinds = {"two-sided": "interval", "less": "upper limit", "greater": "lower limit"}
        kind = kinds[self.alternative] + ("s" if np.size(self.low) > 1 else "")
        together = "simultaneous " if self.simultaneous else ""
        return f"{100 * self.confidence_level:.10g}% {together}{kind}, {self.method}"

    def __iter__(self) -> Iterator[Any]:
        return iter((self.low, self.high))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if self._problem is not None:
            model, _, h = self._problem
            if h.matrix is None or not isinstance(model, LinearModel):
                state["_problem"] = None
        return state

    def __repr__(self) -> str:
        low, high = np.asarray(self.low), np.asarray(self.high)
        shown = range(low.size) if low.size <= 40 else [*range(21), *range(low.size - 20, low.size)]
        rows = []
        for index in (np.unravel_index(flat, low.shape) for flat in shown):
            status = "/".join(dict.fromkeys(self.status[index]))
            rows.append([",".join(map(str, index)), low[index], high[index], status])
        fit = self.goodness_of_fit
        table = format_table(self.title, ["", "low", "high", "status"], rows)
        worst = "worst " if np.ndim(fit.statistic) else ""
        if np.isnan(fit.pvalue).all() or not fit.dof:
            return table
        return (
            f"{table}\n{worst}fit: chi-square {np.max(fit.statistic):.4g} for {fit.dof} degrees of "
            f"freedom, p = {np.min(fit.pvalue):.2g}"
        )
