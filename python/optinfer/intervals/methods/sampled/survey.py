"""The LLR's quantiles over a sample of the Berger-Boos set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optinfer._display import format_fields
from optinfer._typing import Array
from optinfer.models.fitting.solvers.dense import DenseSolver
from optinfer.models.functional import Quantity


@dataclass(frozen=True, eq=False, repr=False)
class QuantileSurvey:
    """The sampled points and their quantiles, as a sampled method's ``survey`` returns them.

    Attributes
    ----------
    points : ndarray (n, p)
        The points of the Berger-Boos set, in increasing order of the functional.
    values : ndarray (n,)
        The functional at each point.
    llr : ndarray (n,)
        The observed LLR of each value.
    quantiles, errors : ndarray (n,)
        The estimated quantile of the LLR at each point, and its standard error (NaN for a
        regression).
    """

    points: Array
    values: Array
    llr: Array
    quantiles: Array
    errors: Array
    _problem: tuple[DenseSolver, Array, Quantity]

    def crossings(self, thresholds: Array | float) -> Array:
        """Return the low and the high value where the observed LLR meets one threshold, or two."""
        solver, data, h = self._problem
        return np.asarray(solver.extremes(data, h, thresholds, relative=True).values[0, 0])

    def plot(self, ax: Any = None) -> Any:
        """Draw the quantiles and the observed LLR against the functional."""
        from optinfer.plotting.sampled import plot_survey

        return plot_survey(self.values, self.llr, self.quantiles, ax)

    def __repr__(self) -> str:
        fields = {
            "points": self.points.shape,
            "functional, least and greatest": self.values[[0, -1]],
            "quantile, least, median and greatest": np.percentile(self.quantiles, [0, 50, 100]),
        }
        return format_fields("Quantile survey", fields)
