"""What the core's two solvers of models with measured inputs share."""

import numpy as np

from optinfer._errors import ConvergenceError
from optinfer._typing import Array
from optinfer.models.fitting.solvers.crossing import CrossingSolver
from optinfer.models.functional import Quantity
from optinfer.models.pickling import HoldsCore

# A model has other minima if a quick fit ends too high, by `_MISSED`, in that many of the trials.
_TRIALS, _TOO_MANY_MISSES, _MISSED = 96, 4, 0.01
# A failed fit counts in favour of the hypothesis, which more than this share would decide.
_MOST_FAILURES = 0.05
# A parameter is near a bound that lies within this deviance, or five standard deviations.
_NEAR_A_BOUND = 25.0


class MeasuredSolver(CrossingSolver, HoldsCore):
    """Simulated fits are quick if `near` holds one point, and try more starts if it holds more."""

    crossing_tolerance = 1e-7

    #: The positions of the parameters that have an auxiliary measurement.
    measured: Array
    #: Whether variations may give the deviance several minima.
    curved: bool

    def modes(self, data: Array) -> Array:
        """Return a minimum that a quick fit missed, if it often misses one on such data."""
        if not self.curved:
            return super().modes(data)
        x = self.fit(data[None]).x
        draws = self.draw(x[0], _TRIALS, np.random.default_rng(0))
        quick, wary = (self.fit(draws, near=x.repeat(k, axis=0)) for k in (1, 2))
        gains = np.where(wary.deviance > 0, quick.deviance - wary.deviance, 0)
        often = np.count_nonzero(gains > _MISSED) >= _TOO_MANY_MISSES
        return wary.x[[gains.argmax()]] if often else x[:0]

    def plausible_freedom(self, x: Array, h: Quantity) -> int | None:
        """Count the unmeasured parameters that are near a bound or undetermined, and add one.

        The quantile is a smooth function of all the other parameters, and a confidence bound on one
        smooth function needs one degree of freedom, however many arguments it has.
        """
        if self.space.rows.shape[0]:
            return None
        others = self.space.lower < self.space.upper
        others[self.measured] = False
        if np.count_nonzero(h.weights) == 1:
            others &= h.weights[0] == 0
        if not others.any():
            return 1
        tangent, each = self.tangent(x), Quantity(np.eye(len(x))[others], self.space)
        ends = tangent.extremes((tangent.K @ x)[None], each, _NEAR_A_BOUND, relative=True)
        return 1 + int((np.isinf(ends.values) | np.isinf(ends.slopes)).any(axis=2).sum())

    def allow_few_failures(self, values: Array, truth: Array, instead: float) -> None:
        """Replace the NaN of failed simulated fits by a value on the safe side, if they are few."""
        failed = np.isnan(values)
        if np.count_nonzero(failed) > 3 + _MOST_FAILURES * len(values):
            raise ConvergenceError(
                f"{failed.sum()} of {len(values)} fits of data simulated at "
                f"{self.space.describe_point(truth)} did not converge; is some uncertainty far "
                "larger than the quantity that it belongs to?"
            )
        values[failed] = instead
